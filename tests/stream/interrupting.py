"""Jobs that are killed or stopped at a chosen moment, without a process of their own."""

from contextlib import suppress

from peer.data import Source
from peer.stream import local
from peer.stream.job import Job
from peer.stream.settings import Settings
from peer.stream.stopping import Stop
from peer.stream.team import Team


class Killed(BaseException):
    """Nothing catches this, so nothing is written after it, as after kill -9."""


class Watcher:
    def __init__(self, on_rows):
        self.learnt, self.notes = on_rows, []
        self.note = self.notes.append

    def opened(self, config):
        pass


def job_of(path, k=None, save=None, checkpoint=None, **settings):
    folder = checkpoint and str(checkpoint)
    job = {"save": save and str(save), "checkpoint": folder, "save_every": 0}
    return Job(Source(str(path)), Settings(**settings), k, **job)


def run(job, team=None, *, kill_at=None, stop_at=None):
    """The model, unless the job is killed, and each count of rows that was reported."""
    stop, counts = Stop(), []

    def on_rows(rows):
        counts.append(rows)
        if kill_at is not None and rows >= kill_at:
            raise Killed
        stop.asked |= stop_at is not None and rows >= stop_at

    with suppress(Killed):
        return local.run(job, team or Team(), stop, Watcher(on_rows)), counts
    return None, counts
