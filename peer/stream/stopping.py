"""Ctrl-C, SIGTERM and a closed terminal ask a run to stop, so that it can keep its model."""

import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

_SIGNALS = [each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGHUP")]

# Launchers and `timeout` deliver one signal twice. A Ctrl-C this much later is a second one.
_ECHO_SECONDS = 1.0


@dataclass
class Stop:
    """Whether the run has been asked to stop. A signal's handler may take no lock."""

    asked: bool = False


@contextmanager
def stop_on_signals() -> Iterator[Stop]:
    """Within this, those signals only ask. A second Ctrl-C interrupts as usual."""
    stop, times = Stop(), []

    def ask(number: int, _: object) -> None:
        stop.asked = True
        times.append(time.monotonic())
        if number == signal.SIGINT and times[-1] - times[0] > _ECHO_SECONDS:
            raise KeyboardInterrupt

    usual = {number: signal.getsignal(number) for number in _SIGNALS}
    for number, handler in usual.items():
        if (number.name, handler) != ("SIGHUP", signal.SIG_IGN):  # As under nohup.
            signal.signal(number, ask)
    try:
        yield stop
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)
