"""Categories, words and wide indices as positions in one sparse block, with no shared vocabulary.

Everything here is part of the model format (docs/model-format.md): a change makes saved models
answer wrongly, so it needs a new format version.
"""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import chain
from typing import Any
from zlib import crc32

import numpy as np

from peer.rows import Array, Sparse, bounds_of, spans
from peer.schema.table import Cells, convert
from peer.schema.values import MISSING, fold, is_gap, tidy, to_text

UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
"""Thai, Lao, kana and Chinese characters: scripts that put no spaces between words."""

_MARKS = "\u0300-\u036f\u0900-\u0dff"  # Accents and Indic vowel signs, which are parts of words.
_TOKEN = re.compile(rf"(?:[^\W\d_{UNSPACED}]|[{_MARKS}])+|\d+|\S")
# Of a number only its length is kept, and a word processor's quotes and dashes are plain ones.
_PLAIN = str.maketrans("123456789‘’“”–—", "000000000''\"\"--")
# The same for ASCII, as bytes, which is quicker. Four control characters are spaces only in text.
_ASCII_TOKEN = re.compile(rb"[a-z]+|0+|\S")
_ASCII_PLAIN = bytes.maketrans(b"123456789\x1c\x1d\x1e\x1f", b"000000000    ")


def slots(hashes: Array, column: str, width: int) -> Array:
    """Where these 32-bit hashes of a column's values fall in a block of this width."""
    return (_mixed(hashes.astype(np.uint64), _salt(column)) % width).astype(np.int32)


def _mixed(hashes: Any, salt: int) -> Any:
    """A CRC is linear, so similar values would collide in step without the multiplication."""
    return (hashes ^ salt) * 0x9E3779B1 >> 16


@lru_cache(maxsize=4096)
def _salt(column: str) -> int:
    return crc32(fold(column).encode())


def category_hash(value: Any) -> int:
    """Equal for spellings of one category. Gaps are a category too: they often tell something."""
    if isinstance(value, str) and len(value) <= 64:
        return _remembered_category_hash(value)
    return _category_hash(value)


def _category_hash(value: Any) -> int:
    text = "" if is_gap(value, MISSING) else to_text(value)
    # In codes as short as Aa and aa, letter case is the meaning.
    return crc32((text.casefold().rstrip(".") if len(text) > 2 else text).encode(errors="replace"))


_remembered_category_hash = lru_cache(maxsize=8192)(_category_hash)


def hash_categories(
    cells: Cells, column: str, listed: Mapping[int, int], width: int, start: int = 0
) -> Array:
    """The one slot that each row sets to 1.

    From `start` come the slots of the listed hashes, and then `width` that all others share.
    """
    hashes, codes = convert(cells, category_hash)
    salt, spare = _salt(column), start + len(listed)
    chosen = [start + listed[h] if h in listed else spare + _mixed(h, salt) % width for h in hashes]
    found = np.array(chosen, np.int32)
    return found if codes is None else found.take(codes)


def _token_hashes(value: Any) -> list[int]:
    if is_gap(value, MISSING):
        return []
    text = fold(value if isinstance(value, str) else to_text(value))
    if text.isascii():
        words = _ASCII_TOKEN.findall(text.encode().translate(_ASCII_PLAIN))
        return list(map(crc32, dict.fromkeys(words)))
    tokens = dict.fromkeys(_TOKEN.findall(text.translate(_PLAIN)))
    return list(map(crc32, " ".join(tokens).encode(errors="replace").split()))


def words(value: Any) -> list[str]:
    """What each of a text's entries stands for, in their order, as the text first spells it."""
    if is_gap(value, MISSING):
        return []
    text = tidy(value if isinstance(value, str) else to_text(value))
    written = {fold(word).translate(_PLAIN): word for word in reversed(_TOKEN.findall(text))}
    tokens = dict.fromkeys(_TOKEN.findall(fold(text).translate(_PLAIN)))
    return [written.get(token, token) for token in tokens]


def word_hash(word: str) -> int:
    """Of one of `words`."""
    return crc32(fold(word).translate(_PLAIN).encode(errors="replace"))


def hash_text(cells: Cells, column: str, width: int) -> Sparse:
    """Which words, signs and lengths of number each row has, as a vector of length 1."""
    hashes, codes = convert(cells, _token_hashes)
    lengths = np.fromiter(map(len, hashes), np.int64, len(hashes))
    flat = np.fromiter(chain.from_iterable(hashes), np.uint32)
    values = np.repeat(np.maximum(lengths, 1).astype(np.float32) ** -0.5, lengths)
    text = Sparse(bounds_of(lengths), slots(flat, column, width), values)
    return text if codes is None else text.take(codes)


def fit_indices(entries: Sparse, column: str, width: int) -> Sparse:
    """Index i stays at slot i - 1, and 0 takes the last. Indices past the width are hashed."""
    indices = (entries.indices - 1) % width
    beyond = entries.indices > width
    indices[beyond] = slots(entries.indices[beyond].astype(np.uint32), column, width)
    return Sparse(entries.bounds, indices.astype(np.int32), entries.values.astype(np.float32))


def side_by_side(categories: Sequence[Array], others: Sequence[Sparse], rows: int) -> Sparse:
    """Several columns' entries as one block."""
    parts = list(others)
    if categories:
        indices = np.stack(categories, axis=1).ravel()
        bounds = np.arange(rows + 1) * len(categories)
        parts.append(Sparse(bounds, indices, np.ones(len(indices), np.float32)))
    if len(parts) <= 1:
        return parts[0] if parts else Sparse.empty(rows)
    bounds = np.sum([part.bounds for part in parts], axis=0)
    indices, values = np.empty(bounds[-1], np.int32), np.empty(bounds[-1], np.float32)
    starts = bounds[:-1].copy()
    for part in parts:
        places = spans(starts, part.lengths)
        indices[places], values[places] = part.indices, part.values
        starts += part.lengths
    return Sparse(bounds, indices, values)
