"""The files and the launcher that the benchmarks of streams share."""

import shutil
import sys
import sysconfig
from pathlib import Path

import numpy as np


def launcher(ranks: int | None) -> list:
    """The words that start this Python, under mpiexec if given ranks."""
    mpiexec = shutil.which("mpiexec", path=sysconfig.get_path("scripts")) or "mpiexec"
    return [mpiexec, "-n", ranks, sys.executable] if ranks else [sys.executable]


def csv_of(x: np.ndarray, y: np.ndarray) -> bytes:
    rows = np.column_stack([x, y]).tolist()
    return "".join(",".join(f"{value:g}" for value in row) + "\n" for row in rows).encode()


def vw_of(x: np.ndarray, y: np.ndarray) -> bytes:
    features = (" ".join(f"{j}:{v:g}" for j, v in enumerate(row) if v) for row in x.tolist())
    return "".join(f"{label:g} | {f}\n" for label, f in zip(y, features, strict=True)).encode()


def repeat(text: bytes, rows: int, path: Path) -> None:
    """Write these lines over and over until there are so many."""
    lines = text.splitlines(keepends=True)
    with path.open("wb") as file:
        file.writelines([text] * (rows // len(lines)) + lines[: rows % len(lines)])
