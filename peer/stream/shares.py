"""How each worker comes by its share of the input."""

import os
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

from peer.data import Config, Feed, read_chunks
from peer.errors import InputError
from peer.files import is_file
from peer.rows import Rows
from peer.stream.team import Team

Share = Callable[[bool], Rows | None]
"""Gives a worker its next chunk if it wants one and there is one. All workers call it together."""

Opener = Callable[[str], AbstractContextManager[Feed]]

# A lone worker parses so many pieces ahead, on so many threads, while it learns.
PIECES_AHEAD, PARSERS = 4, 3


def own_share(chunks: Iterator[Rows], team: Team) -> Share:
    """Rows that a worker reads for itself."""
    return lambda wanted: team.together(lambda: next(chunks, None) if wanted else None)


def open_share(
    path: str, opener: Opener, team: Team, stack: ExitStack
) -> tuple[Config, list[str], Share]:
    """The config of all workers, the notes on how it was inferred, and this worker's share.

    `{rank}` in the path stands for the worker's rank. The stack closes what is opened.
    """
    path = path.replace("{rank}", str(team.rank))
    if not team.launched:
        feed = stack.enter_context(opener(path))
        parsers = stack.enter_context(ThreadPoolExecutor(PARSERS))
        chunks = _ahead(feed, parsers) if is_file(path) else feed.chunks()
        return feed.config, feed.notes, own_share(chunks, team)
    # Ranks come one to a core, so threads of their own would only get in each other's way.
    os.environ.setdefault("POLARS_MAX_THREADS", "1")
    if len(set(team.gather(path))) > 1:
        return _own_file(path, opener, team, stack)
    if all(team.gather(is_file(path))):
        feed = team.together(lambda: stack.enter_context(opener(path)))
        if len(set(team.gather(Path(path).stat().st_size))) > 1:
            raise InputError(
                f"{path} differs between hosts: give each its own, as in part-{{rank}}"
            )
        return feed.config, feed.notes, own_share(feed.chunks(team.rank, team.size), team)
    first = team.together(lambda: stack.enter_context(opener(path)) if team.rank == 0 else None)
    pieces = first.pieces if first else iter(())
    (feed,) = filter(None, team.gather(first and replace(first, pieces=iter(()))))
    return feed.config, feed.notes, partial(_deal, replace(feed, pieces=pieces), team)


def _ahead(feed: Feed, parsers: ThreadPoolExecutor) -> Iterator[Rows]:
    """The chunks in order. Parsing takes several times as long as a linear model's learning."""
    coming = deque[Future[Rows]]()
    for chunk in _parsing(feed, parsers):
        coming.append(chunk)
        if len(coming) > PIECES_AHEAD:
            yield coming.popleft().result()
    while coming:
        yield coming.popleft().result()


def _parsing(feed: Feed, parsers: ThreadPoolExecutor) -> Iterator[Future[Rows]]:
    """Each piece's chunk to come. A fault in reading waits its turn, behind the rows before it."""
    try:
        for piece in feed.pieces:
            yield parsers.submit(feed.decode, piece)
    except InputError as error:
        failed = Future[Rows]()
        failed.set_exception(error)
        yield failed


def _deal(feed: Feed, team: Team, wanted: bool) -> Rows | None:
    """For an input that only rank 0 can read: it deals out the text, and each parses its own."""
    wants = team.gather(wanted)
    pieces = team.together(lambda: [next(feed.pieces, None) if want else None for want in wants])
    piece = team.scatter(pieces)
    return team.together(lambda: None if piece is None else feed.decode(piece))


def _own_file(
    path: str, opener: Opener, team: Team, stack: ExitStack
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
    if isinstance(own, Feed):
        chunks = replace(own, decode=replace(own.decode, schema=config.schema)).chunks()
    else:
        chunks = read_chunks(path, config)
    return config, notes, own_share(chunks, team)
