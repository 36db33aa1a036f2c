"""NewsCast peer sampling over sealed HTTP. `Sampler` is the way in; see docs/python.md."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sampler.standalone import Sampler

__all__ = ["Sampler"]


def __getattr__(name: str) -> Any:
    """Load the network only for those who use it: a simulation needs the views alone."""
    if name != "Sampler":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from sampler.standalone import Sampler

    return Sampler
