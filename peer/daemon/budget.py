"""Keeps the privacy budget across restarts: no row is ever perturbed a second time.

Two perturbed copies of a row would tell twice as much. So each copy is stored under its row's
digest, and survives the row being moved within the data file, or taken out and put back.
"""

import hashlib
from collections import Counter

import numpy as np

from peer.daemon.folder import Folder
from peer.daemon.stored import arrays_of, rows_of
from peer.data import Config
from peer.data.privacy import privatise
from peer.rows import Rows

FILE = "perturbed"


def perturb_once(rows: Rows, config: Config, epsilon: float, folder: Folder) -> Rows:
    """The stored copies of the rows. New ones are made and stored before anything can see them."""
    digests, copies = [], rows[:0]
    if (values := folder.read(FILE)) is not None:
        with folder.checking(FILE):
            digests = list(map(bytes, values["digests"]))
            copies = rows_of(values["rows"], config)
            if len(digests) != len(copies):
                raise ValueError("rows without digests")
    places = {digest: place for place, digest in enumerate(digests)}
    wanted = _digests(rows)
    if new := [row for row, digest in enumerate(wanted) if digest not in places]:
        fresh = privatise(rows[np.array(new)], config, epsilon, np.random.default_rng())
        places |= {wanted[row]: place for place, row in enumerate(new, len(digests))}
        digests += [wanted[row] for row in new]
        copies = Rows.join([copies, fresh])
        folder.write(FILE, {"digests": digests, "rows": arrays_of(copies)})
    return copies[np.array([places[digest] for digest in wanted], np.int64)]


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
