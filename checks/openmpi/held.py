"""The `gossiplearn` command, which makes the file `held` in mid-run and waits there for a signal.

SIGSTOP would not hold it: Open MPI sends its ranks SIGCONT a second before the signal.
"""

import math
import signal
import socket
from itertools import count
from pathlib import Path

from peer.cli import main
from peer.stream import local
from peer.stream.checkpoint import Checkpoint

write, writes = Checkpoint.write, count()


def wait_for_a_signal():
    woken, waking = socket.socketpair()
    waking.setblocking(False)
    signal.set_wakeup_fd(waking.fileno())
    Path("held").touch()
    woken.recv(1)
    signal.set_wakeup_fd(-1)


def write_once_released(checkpoint, state):
    """By the third write the checkpoint has moved on, and yet lacks rows that were learnt."""
    if next(writes) == 2:
        wait_for_a_signal()
    write(checkpoint, state)


if __name__ == "__main__":
    Checkpoint.write, local.SAVING_SHARE = write_once_released, math.inf
    main()
