"""How each worker comes by its share of the input."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from peer.data import Config, Feed, Reading, read_chunks
from peer.errors import InputError
from peer.files import is_file
from peer.rows import Rows
from peer.stream.ahead import Ahead
from peer.stream.pipes import Opener
from peer.stream.team import Team

Share = Callable[[bool], Rows | None]
"""Gives a worker its next chunk if it wants one and there is one. All workers call it together.

Each piece of a file makes one chunk. A pause in a pipe makes one without rows.
"""

# A lone worker parses so many pieces ahead, on so many threads, while it learns.
PIECES_AHEAD, PARSERS = 3, 3

_PAUSE = Rows.of(np.zeros((0, 0)))


def own_share(chunks: Iterator[Rows], team: Team) -> Share:
    """Rows that a worker reads for itself."""
    return lambda wanted: team.together(lambda: next(chunks, None) if wanted else None)


def own_path(path: str, team: Team) -> str:
    """The path with this worker's rank in place of `{rank}`."""
    if "{rank}" in path and not team.launched:
        raise InputError(
            f"{path} names a file for each rank, but this process is no rank of an MPI job: "
            "start it with mpiexec, or name one file"
        )
    return path.replace("{rank}", str(team.rank))


def open_share(
    path: str, opener: Opener, reading: Reading, team: Team, stack: ExitStack, done: int = 0
) -> tuple[Config, list[str], Share]:
    """The config of all workers, the notes on how it was inferred, and this worker's share.

    The share starts after its first `done` chunks. The stack closes what is opened.
    """
    if not team.launched:
        feed = stack.enter_context(opener(path))
        return feed.config, feed.notes, own_share(_parsed_ahead(feed, done, stack), team)
    # Ranks come one to a core, so threads of their own would only get in each other's way.
    os.environ.setdefault("POLARS_MAX_THREADS", "1")
    if "{rank}" in path:
        return _own_file(own_path(path, team), opener, reading, team, stack, done)
    if all(team.gather(is_file(path))):
        feed = team.together(lambda: stack.enter_context(opener(path)))
        if len(set(team.gather(Path(path).stat().st_size))) > 1:
            raise InputError(
                f"{path} differs between hosts: give each its own, as in part-{{rank}}"
            )
        pieces = islice(feed.pieces, team.rank + done * team.size, None, team.size)
        return feed.config, feed.notes, own_share(map(feed.decode, pieces), team)
    first = team.together(lambda: stack.enter_context(opener(path)) if team.rank == 0 else None)
    dealt = islice(first.pieces if first else (), sum(team.gather(done)), None)
    (feed,) = filter(None, team.gather(first and replace(first, pieces=iter(()))))
    return feed.config, feed.notes, partial(_deal, replace(feed, pieces=dealt), team)


def _decode(feed: Feed, piece: Any) -> Rows:
    return _PAUSE if piece is None else feed.decode(piece)


def _parsed_ahead(feed: Feed, done: int, stack: ExitStack) -> Iterator[Rows]:
    """The chunks in order. Parsing takes several times as long as a linear model's learning."""
    parsers = stack.enter_context(ThreadPoolExecutor(PARSERS))
    pieces = islice(feed.pieces, done, None)
    coming = Ahead((parsers.submit(_decode, feed, piece) for piece in pieces), PIECES_AHEAD)
    stack.callback(coming.close)
    return (chunk.result() for chunk in coming if chunk)


def _deal(feed: Feed, team: Team, wanted: bool) -> Rows | None:
    """For an input that only rank 0 can read: it deals out the text, and each parses its own."""
    wants = team.gather(wanted)
    hand = team.scatter(team.together(lambda: [list(islice(feed.pieces, want)) for want in wants]))
    return team.together(lambda: _decode(feed, hand[0]) if hand else None)


def _own_file(
    path: str, opener: Opener, reading: Reading, team: Team, stack: ExitStack, done: int
) -> tuple[Config, list[str], Share]:
    """Every worker reads its file by the config of the file with the most classes and columns."""

    def survey() -> Feed | InputError:
        try:
            return stack.enter_context(opener(path))
        except InputError as error:
            if not is_file(path):
                raise
            return error  # A file with no rows or one class is fine beside a fuller one.

    own = team.together(survey)
    surveys = team.gather((own.config, own.notes) if isinstance(own, Feed) else own)
    inferred = [each for each in surveys if not isinstance(each, InputError)]
    if not inferred:
        raise InputError(f"give --config, as no rank's file will do to infer one: {surveys[0]}")
    config, notes = max(inferred, key=lambda each: (each[0].shape.outputs, each[0].shape.dense))
    if not isinstance(own, Feed):
        rows = read_chunks(path, config, reading=reading)
        return config, notes, own_share(islice(rows, done, None), team)
    feed = replace(own, decode=replace(own.decode, schema=config.schema))
    chunks = map(partial(_decode, feed), islice(feed.pieces, done, None))
    return config, notes, own_share(chunks, team)
