"""The two ways in which a job fails with a message instead of a traceback."""


class InputError(ValueError):
    """The caller's fault: a wrong call, file or request. Exit status 2, HTTP 400."""


class RunError(RuntimeError):
    """The call was right but the work failed, say on a port in use. Exit status 1."""
