"""Keeps the privacy budget across restarts: no row is ever perturbed a second time.

Two perturbed copies of a row would tell twice as much. So each copy is stored under its row's
digest, and survives the row being moved within the data file, or taken out and put back.
The digests are keyed with a secret, which the folder holds only under the cluster's keys, and those
are never in it.
"""

import hashlib
import os
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import product
from typing import Any

import numpy as np
from nacl.exceptions import CryptoError
from nacl.secret import SecretBox

from peer.daemon.digests import keyed
from peer.daemon.folder import Folder
from peer.daemon.stored import arrays_of, rows_of
from peer.data import Config
from peer.data.privacy import privatise
from peer.errors import InputError
from peer.rows import Rows

FILE = "perturbed"
_BYTES = 16


def perturb_once(
    rows: Rows, config: Config, epsilon: float, folder: Folder, keys: Sequence[bytes]
) -> Rows:
    """The stored copies of the rows. New ones are made and stored before anything can see them."""
    digests, copies, secret = [], rows[:0], os.urandom(32)
    if (values := folder.read(FILE)) is not None:
        with folder.checking(FILE):
            digests = list(map(bytes, values["digests"]))
            copies = rows_of(values["rows"], config)
            if len(digests) != len(copies):
                raise ValueError("rows without digests")
            if values["version"] == 1:
                digests = [keyed(secret, digest, size=_BYTES) for digest in digests]
            else:
                secret = _unwrap(values["secrets"], keys)
    places = {digest: place for place, digest in enumerate(digests)}
    wanted = [keyed(secret, digest, size=_BYTES) for digest in _digests(rows)]
    if new := [row for row, digest in enumerate(wanted) if digest not in places]:
        fresh = privatise(rows[np.array(new)], config, epsilon, np.random.default_rng())
        places |= {wanted[row]: place for place, row in enumerate(new, len(digests))}
        digests += [wanted[row] for row in new]
        copies = Rows.join([copies, fresh])
    secrets = _wrap(secret, keys)
    folder.write(FILE, {"secrets": secrets, "digests": digests, "rows": arrays_of(copies)})
    return copies[np.array([places[digest] for digest in wanted], np.int64)]


def follow_keys(folder: Folder, old: Sequence[bytes], new: Sequence[bytes]) -> None:
    """Put the secret under the cluster's new keys. Raises InputError or RunError."""
    if (values := folder.read(FILE)) is not None:
        del values["version"]
        folder.write(FILE, values | {"secrets": _wrap(_unwrap(values["secrets"], old), new)})


def _wrap(secret: bytes, keys: Sequence[bytes]) -> list[bytes]:
    return [bytes(_box(key).encrypt(secret)) for key in keys]


def _unwrap(wrapped: Any, keys: Sequence[bytes]) -> bytes:
    for sealed, key in product(wrapped, keys):
        with suppress(CryptoError):
            return _box(key).decrypt(sealed)
    raise InputError("needs a key that the node had when it stopped: add it to the key file once")


def _box(key: bytes) -> SecretBox:
    return SecretBox(keyed(key, b"perturbed", size=SecretBox.KEY_SIZE))


def _digests(rows: Rows) -> list[bytes]:
    """Equal rows are numbered, since they are different people's and need noise of their own."""
    seen: Counter[bytes] = Counter()
    sparse, digests = rows.sparse, []
    for row in range(len(rows)):
        entries = slice(sparse.bounds[row], sparse.bounds[row + 1])
        parts = rows.dense[row], rows.y[row], sparse.indices[entries], sparse.values[entries]
        digest = hashlib.blake2b(b"".join(p.tobytes() for p in parts), digest_size=16).digest()
        seen[digest] += 1
        digests.append(digest + seen[digest].to_bytes(4))
    return digests
