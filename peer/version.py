"""The release. Asking importlib.metadata for it would cost a node a megabyte."""

__version__ = "0.1.0"
