"""A file or a pipe of any length as chunks of rows, with a config inferred from its head."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

from peer.config import Config
from peer.data.inference import Inference
from peer.data.notes import too_few_rows
from peer.data.opening import can_open_again, open_table
from peer.data.options import Source
from peer.data.reading import Decoder
from peer.rows import Rows

# The head, which is held in memory, ends at whichever of these comes first.
HEAD_PIECES = 32
HEAD_ROWS = 20_000
# A pipe cannot be read twice, so the head of one that looks sorted goes on, to about 50 MB.
PIPE_HEAD_PIECES = 160


@dataclass(frozen=True)
class Feed:
    """An open input. `config`, `decode` and each piece can be pickled for another process."""

    config: Config
    notes: list[str]
    decode: Decoder
    pieces: Iterator[Any]

    def chunks(self, rank: int = 0, ranks: int = 1) -> Iterator[Rows]:
        """The rows in order, or one worker's share of them if `ranks` workers read the file."""
        return filter(len, map(self.decode, islice(self.pieces, rank, None, ranks)))


@contextmanager
def open_feed(
    source: Source, learner: str = "svm", k: int | None = None, merge: str | None = None
) -> Iterator[Feed]:
    """Open an input whose schema is not known.

    If the head of a file is sorted by label, or still brings new svmlight indices, the whole file
    is read first. A pipe cannot be, so a class that its head lacks is an error when it comes.
    """
    twice = can_open_again(source.path)
    with open_table(source.path, source.reading, source.named) as (form, pieces):
        inference, head, complete = Inference(source, form, learner, k, merge), [], True
        for piece in pieces:
            inference.add(piece)
            head.append(piece)
            enough = inference.settled or twice or len(head) >= PIPE_HEAD_PIECES
            if enough and (len(head) >= HEAD_PIECES or inference.rows >= HEAD_ROWS):
                complete = False
                break
        whole = complete
        if not complete and not inference.settled and twice:
            with open_table(source.path, source.reading, source.named) as (_, again):
                for piece in islice(again, len(head), None):
                    inference.add(piece)
            complete = True
        config = inference.config(complete)
        decode = Decoder(form, config.schema, reading=source.reading)
        few = too_few_rows(map(decode, head), k if whole else None)
        yield Feed(config, inference.notes + few, decode, chain(head, pieces))
