"""One rank of test_ranks.py. Starting MPI is slow, so one job tries every case."""

import pickle
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from click.testing import CliRunner
from mpi4py import MPI

from peer.cli import gossiplearn
from peer.stream import learn_stream, local
from peer.stream.job import Job
from peer.stream.team import team_of
from tests.stream.interrupting import run


def broken_and_unbroken(job):
    """One rank alone is asked to stop, and later all are killed."""
    team, local.SAVING_SHARE = team_of(MPI.COMM_WORLD), np.inf
    stopped, _ = run(replace(job, save_every=60), team, stop_at=2000 if team.rank == 1 else None)
    run(job, team, kill_at=7000)
    resumed, counts = run(replace(job, save_every=60), team)
    unbroken, _ = run(replace(job, checkpoint=None), team)
    return stopped.report.rows, counts[0], resumed.report.rows, resumed.dumps() == unbroken.dumps()


def attempt(case, rank):
    if isinstance(case, list):
        result = CliRunner().invoke(gossiplearn, ["stream", *case], catch_exceptions=False)
        return result.exit_code, result.stdout, result.stderr
    if isinstance(case, Job):
        return broken_and_unbroken(case)
    shares, options = case
    x, y = shares[rank]
    # Chunks of different sizes make the ranks run out of rows at different times.
    cuts = np.array_split(np.arange(len(x)), rank + 1) if len(x) else []
    model = learn_stream([(x[cut], y[cut]) for cut in cuts], comm=MPI.COMM_WORLD, **options)
    return model.published, model.report


if __name__ == "__main__":
    folder, rank = Path(sys.argv[1]), MPI.COMM_WORLD.Get_rank()
    cases = pickle.loads((folder / "cases").read_bytes())
    results = {name: attempt(case, rank) for name, case in cases.items()}
    (folder / f"results-{rank}").write_bytes(pickle.dumps(results))
