"""What `gossiplearn stream` is asked to do, whichever engine does it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Protocol

from peer.data import Config, Feed, Source, open_feed, open_rows
from peer.errors import InputError
from peer.files import STDIN
from peer.stream.settings import Settings
from peer.stream.trainer import StreamModel

SAVE_SECONDS = 5.0


@dataclass(frozen=True)
class Job:
    """An input, how to read it and learn from it, and where to keep what is learnt."""

    source: Source
    settings: Settings
    k: int | None = None
    config: Config | None = None
    """None to infer one."""
    test: str | None = None
    save: str | None = None
    checkpoint: str | None = None
    save_every: float = SAVE_SECONDS

    @contextmanager
    def open(self, path: str) -> Iterator[Feed]:
        """The input, or one rank's part of it."""
        if self.config is None:
            source = replace(self.source, path=path)
            with open_feed(source, self.settings.saved_learner, self.k) as feed:
                yield replace(feed, config=self.settings.saved_config(feed.config))
        else:
            reading = self.source.reading
            with open_rows(path, self.config.schema, reading=reading) as (decode, pieces):
                yield Feed(self.config, [], decode, pieces)

    def identity(self) -> dict[str, Any]:
        """The options that a checkpoint's run must have had too."""
        options = asdict(self.settings) | asdict(self.source) | {"k": self.k}
        options["config"] = self.config and self.config.fingerprint
        options |= asdict(self.source.reading)
        del options["path"], options["reading"]
        return {f"--{name.replace('_', '-')}": value for name, value in options.items()}

    def check_paths(self) -> None:
        """Find out now what would otherwise fail after the whole stream has been read."""
        data, save = str(self.source.path), self.save
        if data == self.test == STDIN:
            raise InputError("DATA and --test cannot both be standard input")
        if save is None:
            return
        target = Path(save)
        if target.is_dir() or not target.parent.is_dir() or not os.access(target.parent, os.W_OK):
            raise InputError(
                f"--save {save}: name a file in a folder that exists and can be written"
            )
        if target.resolve() in [Path(path).resolve() for path in (data, self.test) if path]:
            raise InputError(f"--save {save} would overwrite the data: name another file")

    def with_partial(self, error: InputError, model: StreamModel | None) -> InputError:
        """Keep what was learnt before a bad row, but not under the name asked, and say so."""
        if not (model and self.save):
            return error
        model.save(f"{self.save}.partial")
        kept = f"The model of {model.report.rows:,} earlier rows is in {self.save}.partial"
        return InputError(f"{error}\n{kept}")


class Watcher(Protocol):
    """Whom an engine tells how it is getting on."""

    def opened(self, config: Config) -> None:
        """Learning is about to start. An InputError refuses the job."""

    def note(self, text: str) -> None:
        """Something that the user should know."""

    def learnt(self, rows: int) -> None:
        """So many rows are learnt by now."""
