"""The one place that imports numba, which compiles the row-by-row loops."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from peer.errors import RunError
from peer.rows import Array

try:
    import numba
    from numba.extending import overload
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
    "no_cfunc_wrapper": True,  # Never called from C, and slow to compile.
}


def kernel(function: F) -> F:
    """Compile on the first call, and keep the code on disk for the next process."""
    try:
        return cast(F, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # Nowhere to write, as in a read-only container: compile every time.
        return cast(F, numba.njit(**_OPTIONS)(function))


def inline(function: F) -> F:
    """A part of a kernel. It must be in the kernel's file, as the cache watches only that."""
    options: dict[str, Any] = _OPTIONS | {"forceinline": True, "no_cpython_wrapper": True}
    return cast(F, numba.njit(**options)(function))


def borrow(array: Array) -> Array:
    """In a kernel, a view of an argument whose references are not counted.

    numba counts them for every array that a part of a kernel is handed, which would take most of
    the time. The kernel's caller keeps the memory alive.
    """
    return array


_VIEW_OPTIONS: Any = {"forceinline": True, "locals": {"address": numba.types.voidptr}}


@overload(borrow, jit_options=_VIEW_OPTIONS)
def _borrow(array: Any) -> Any:
    def view(array: Any) -> Any:
        address = array.ctypes.data  # `ctypes` alone would be cast too, but never released.
        return numba.carray(address, array.shape, array.dtype)  # type: ignore[attr-defined]

    return view if array.layout == "C" else None
