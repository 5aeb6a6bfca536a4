"""The exceptions that regwise raises for a fault that is not its own."""

import errno

_MAKE_ROOM = "make room there, or choose another place; TMPDIR says where temporary files go"
_OTHER_PLACE = "check the permissions, or choose another place"
_NEXT_STEPS: dict[int | None, str] = {
    errno.ENOSPC: _MAKE_ROOM,
    errno.EDQUOT: _MAKE_ROOM,
    errno.EFBIG: "raise the limit that `ulimit -f` shows",
    errno.EACCES: _OTHER_PLACE,
    errno.EROFS: _OTHER_PLACE,
}


class RegwiseError(Exception):
    """Bad input or a missing tool. The command line prints it and exits with status 2.

    `message` names the cause, `detail` quotes another program, and `help` gives the next step.
    """

    def __init__(self, message: str, help: str | None = None, detail: str | None = None) -> None:
        super().__init__(message, help, detail)
        self.message = message
        self.help = help
        self.detail = detail

    def __str__(self) -> str:
        parts = (self.message, self.detail, self.help and f"help: {self.help}")
        return "\n".join(part for part in parts if part)


def in_words(error: OSError) -> RegwiseError:
    """A refusal by the system, as a command reports it."""
    reason = error.strerror or str(error)
    message = f"{error.filename}: {reason}" if error.filename else reason
    return RegwiseError(message, _NEXT_STEPS.get(error.errno))


class NoKernelError(RegwiseError):
    """A file compiles, and defines no kernel."""


class PlanError(RegwiseError):
    """A plan gives no kernel: a pass has nothing to do or may not do it, or its proof failed."""


class ClusterError(RegwiseError):
    """A Dask cluster cannot be reached, or cannot do the work. No later task would fare better."""


class WorkerLostError(RegwiseError):
    """A task has no outcome, because its worker died. Other tasks can go on."""
