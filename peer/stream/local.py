"""A job in this process, alone or as one rank of an MPI job."""

import time
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from peer.data import Config
from peer.errors import InputError
from peer.stream.checkpoint import Checkpoint, identity_of
from peer.stream.job import Job, Watcher
from peer.stream.pipes import is_pipe, open_input
from peer.stream.shares import Share, open_share, own_path
from peer.stream.snapshot import Snapshot, pack, unpack
from peer.stream.stopping import Stop
from peer.stream.team import Team
from peer.stream.trainer import StreamModel, Trainer

# However large the model, saving at intervals takes no more than this share of the time.
SAVING_SHARE = 0.1


def run(job: Job, team: Team, stop: Stop, watcher: Watcher) -> StreamModel:
    """Learn until the input ends or a stop is asked for. Only rank 0 should have `job.save`."""
    data = str(job.source.path)
    path = own_path(data, team)
    endless = any(team.gather(is_pipe(path)))
    reads_pipe = is_pipe(path) if "{rank}" in data else endless
    checkpoint, state = _resume(job, path, team) if job.checkpoint else (None, None)
    if state and endless:  # The rows to come might suggest other columns or classes.
        job = replace(job, config=Config.from_dict(state["config"]))
    with ExitStack() as stack:
        done = state["counts"]["chunks"] if state and not reads_pipe else 0
        opener = partial(open_input, job.open, stop, job.config is None)
        config, notes, share = open_share(data, opener, job.source.reading, team, stack, done)
        for note in notes:
            watcher.note(note)
        team.together(lambda: watcher.opened(config))
        trainer = Trainer(config, job.settings, team)
        if state:
            trainer.restore(state)
            rows = sum(team.gather(trainer.counts.rows))
            watcher.note(f"Going on after {rows:,} rows, from the checkpoint in {job.checkpoint}.")
        return _Run(job, trainer, team, checkpoint, endless).learn(share, stop, watcher)


def _resume(job: Job, path: str, team: Team) -> tuple[Checkpoint | None, Snapshot | None]:
    """The checkpoint, which rank 0 alone has, and this worker's state in it."""
    contents = team.gather(team.together(lambda: identity_of(path)))
    identity = {"--engine": "local", "the number of ranks": team.size} | job.identity()

    def read() -> tuple[Checkpoint | None, list[bytes] | None]:
        if team.rank or not job.checkpoint:
            return None, None
        checkpoint = Checkpoint(job.checkpoint, identity | {"the content of DATA": contents})
        return checkpoint, checkpoint.read()

    checkpoint, states = team.together(read)
    own = team.scatter(states or [b""] * team.size)
    return checkpoint, unpack(own) if own else None


class _Run:
    """The loop around a trainer that sees to it that nothing learnt is lost."""

    def __init__(
        self, job: Job, trainer: Trainer, team: Team, checkpoint: Checkpoint | None, endless: bool
    ) -> None:
        self._job, self._trainer, self._team = job, trainer, team
        self._checkpoint, self._endless = checkpoint, endless
        self._saving = any(team.gather(job.save is not None))

    def learn(self, share: Share, stop: Stop, watcher: Watcher) -> StreamModel:
        trainer, team = self._trainer, self._team
        try:
            self._follow(share, stop, watcher)
        except InputError as error:
            if not trainer.started:
                raise
            stopped = any(team.gather(stop.asked))
            trainer.end()
            if self._endless:  # Its rows cannot be read again.
                self._write_checkpoint()
            if not (stopped and self._endless):
                raise self._job.with_partial(error, trainer.model()) from None
            # The stop has cut a compressed stream or a quoted cell short.
            watcher.note(f"The last rows before the stop are left out: {error}")
        model = trainer.finish()
        self._save(model)
        return model

    def _follow(self, share: Share, stop: Stop, watcher: Watcher) -> None:
        """A stop ends a file at once, and a pipe when the rows already in it are learnt."""
        job, trainer = self._job, self._trainer
        due, kept, stopping = time.monotonic() + job.save_every, 0, False
        for rows in trainer.run(share):
            watcher.learnt(rows)
            views = self._team.gather((stop.asked, time.monotonic() > due))
            if asked := any(asked for asked, _ in views):
                stop.asked = True
            late = rows > kept and any(late for _, late in views)
            if rows < (trainer.config.k or 1) or not (late or asked > stopping):
                continue
            # A stop saves before all else, as Open MPI kills its ranks a second after the signal.
            began = time.monotonic()
            if self._saving and (asked or self._endless):
                self._save(trainer.model())
            self._write_checkpoint()
            if asked and not self._endless:
                return
            due = began + max(job.save_every, (time.monotonic() - began) / SAVING_SHARE)
            kept, stopping = rows, asked
        self._write_checkpoint()

    def _save(self, model: StreamModel | None) -> None:
        path = self._job.save
        self._team.together(lambda: model.save(path) if model and path else None)

    def _write_checkpoint(self) -> None:
        if self._job.checkpoint:
            trainer, checkpoint = self._trainer, self._checkpoint
            own = pack(trainer.snapshot() | {"config": trainer.config.to_dict()})
            states = self._team.collect(own)
            self._team.together(lambda: checkpoint.write(states) if checkpoint else None)
