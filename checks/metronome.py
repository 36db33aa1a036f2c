"""What a node's timer is held against. By the clock, a stall of the machine would be its fault."""

import threading
from typing import Self


class Metronome:
    """Counts the periods that a thread with nothing else to do gets, while its `with` lasts."""

    def __init__(self, period: float) -> None:
        self.beats = 0
        self._period = period
        self._stopped = threading.Event()

    def __enter__(self) -> Self:
        threading.Thread(target=self._beat).start()
        return self

    def __exit__(self, *exc_info: object) -> None:
        self._stopped.set()

    def _beat(self) -> None:
        while not self._stopped.wait(self._period):
            self.beats += 1
