"""The workers that learn one model together: a lone process, or the ranks of an MPI job."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from peer.errors import InputError, RunError
from peer.rows import Array

if TYPE_CHECKING:
    from mpi4py import MPI

T = TypeVar("T")

# Where MPICH and Intel MPI, and Open MPI, say how many processes they have started.
_MPI_SIZES = ("PMI_SIZE", "OMPI_COMM_WORLD_SIZE")

# A waiting rank spins for so long, and then sleeps between looks, for longer and longer.
_SPIN_SECONDS, _LONGEST_SLEEP_SECONDS = 2e-4, 5e-3

_SHARED_ERRORS = (InputError, RunError, OSError)


class Team:
    """One worker alone. With more, every worker must call the same methods in the same order."""

    rank = 0
    size = 1

    def __init__(self, launched: bool = False) -> None:
        self.launched = launched
        """Whether it runs under MPI, even if as the only rank."""

    def total(self, values: Array) -> Array:
        """The sum of every worker's values: the all-reduce."""
        return values

    def gather(self, item: T) -> list[T]:
        """Every worker's item, by rank."""
        return [item]

    def collect(self, item: T) -> list[T]:
        """As `gather` for rank 0, and nothing for the others."""
        return [item]

    def scatter(self, items: list[T]) -> T:
        """This worker's one of the items that rank 0 gave."""
        return items[0]

    def together(self, step: Callable[[], T]) -> T:
        """Run a step that may fail on some workers. If it does, all fail, and none waits."""
        return step()

    def average(self, values: Array, active: bool) -> None:
        """Replace the values by their mean over the active workers, of which there must be one."""
        total = self.total(np.append(values, 1.0) * active)
        np.divide(total[:-1], total[-1], out=values)


class Ranks(Team):
    """The processes of an MPI communicator."""

    def __init__(self, comm: "MPI.Intracomm") -> None:
        super().__init__(launched=True)
        self._comm = comm
        self.rank, self.size = comm.Get_rank(), comm.Get_size()

    def total(self, values: Array) -> Array:
        total = np.empty_like(values)
        _wait(self._comm.Iallreduce(values, total))
        return total

    def gather(self, item: T) -> list[T]:
        _wait(self._comm.Ibarrier())
        return self._comm.allgather(item)

    def collect(self, item: T) -> list[T]:
        _wait(self._comm.Ibarrier())
        return self._comm.gather(item) or []

    def scatter(self, items: list[T]) -> T:
        _wait(self._comm.Ibarrier())
        return self._comm.scatter(items)

    def together(self, step: Callable[[], T]) -> T:
        failure = None
        try:
            result = step()
        except _SHARED_ERRORS as error:
            failure = error
        for error_of_rank in self.gather(failure):
            if error_of_rank is not None:
                raise error_of_rank
        return result


def _wait(request: "MPI.Request") -> None:
    """Wait without hogging a core.

    MPI's own wait spins, which stalls the very rank it waits for when ranks outnumber cores.
    """
    began = time.perf_counter()
    while not request.Test():
        if (waited := time.perf_counter() - began) > _SPIN_SECONDS:
            time.sleep(min(waited / 16, _LONGEST_SLEEP_SECONDS))


def team_of(comm: "MPI.Intracomm | None") -> Team:
    """The team that a communicator stands for. Without one, this process works alone."""
    return Ranks(comm) if comm is not None and comm.Get_size() > 1 else Team(comm is not None)


@contextmanager
def launched_team() -> Iterator[Team]:
    """All the processes of a launcher, if one started this. Otherwise MPI is never loaded."""
    tasks = _launched_tasks()
    if tasks is None:
        yield Team()
        return
    team = team_of(_world(tasks))
    from mpi4py.run import set_abort_status

    try:
        yield team
    except _SHARED_ERRORS as error:
        if team.rank:  # All ranks have the same error, and one saying it is enough.
            sys.exit(2 if isinstance(error, InputError) else 1)
        raise
    except BaseException:
        set_abort_status(1)  # The others would wait for ever, so the exit must end them too.
        raise


def _launched_tasks() -> int | None:
    """The fewest processes that a launcher has started along with this one, if any has."""
    environ = os.environ
    for name in _MPI_SIZES:
        if name in environ:
            return int(environ[name])
    # A batch script has SLURM_NTASKS too, but is one process: task 0, outside any step of srun.
    in_step = "SLURM_STEP_ID" in environ or environ.get("SLURM_PROCID", "0") != "0"
    tasks = int(
        environ.get("SLURM_STEP_NUM_TASKS", environ.get("SLURM_NTASKS", 1) if in_step else 1)
    )
    if "PMIX_RANK" in environ:
        return max(tasks, int(environ["PMIX_RANK"]) + 1)
    return tasks if tasks > 1 else None


def _world(tasks: int) -> "MPI.Intracomm":
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:
        raise RunError(
            f"running under mpiexec or srun needs mpi4py and an MPI library ({error}): "
            "pip install 'gossiplearn[stream]' mpich"
        ) from error
    if MPI.COMM_WORLD.Get_size() < tasks:
        raise RunError(
            f"{tasks} tasks were launched that cannot see each other, and each would learn alone. "
            f"mpi4py loads {MPI.get_vendor()[0]}: use that library's mpiexec, "
            "or srun with the --mpi=pmi2 or --mpi=pmix that it needs"
        )
    return MPI.COMM_WORLD
