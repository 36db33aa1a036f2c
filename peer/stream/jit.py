"""The one place that imports numba, which compiles the row-by-row loops."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

from peer.errors import RunError

try:
    import numba
    from numba.core.caching import FunctionCache
except ImportError as error:
    raise RunError(
        f"learning from a stream needs numba ({error}): pip install 'gossiplearn[stream]'"
    ) from error

F = TypeVar("F", bound=Callable[..., object])

_OPTIONS: dict[str, Any] = {
    # Sums may be reordered, so that they use vector instructions. NaN, a gap, keeps its meaning.
    "fastmath": {"reassoc", "contract", "nsz"},
    "error_model": "numpy",
    "nogil": True,
    # Kernels allocate nothing, and counting references to each row would take most of the time.
    "_nrt": False,
    "no_cfunc_wrapper": True,  # Never called from C, and slow to compile.
}


class _Cache(FunctionCache):
    """numba's own cache first loads all of its compiler, which doubles a command's start-up.

    Code that allocates nothing needs none of that, and a compilation loads it for itself.
    """

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with suppress(OSError):
            return self._load_overload(sig, target_context)  # type: ignore[no-untyped-call]


def kernel(function: F) -> F:
    """Compile on the first call, and keep the code on disk for the next process."""
    compiled = numba.njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # Nowhere to write, as in a read-only container.
        compiled._cache = _Cache(function)  # type: ignore[no-untyped-call]
    return cast(F, compiled)


def inline(function: F) -> F:
    """A part of a kernel. It must be in the kernel's file, as the cache watches only that."""
    options: dict[str, Any] = _OPTIONS | {"forceinline": True, "no_cpython_wrapper": True}
    return cast(F, numba.njit(**options)(function))
