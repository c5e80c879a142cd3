"""The errors that Backcheck raises on purpose. Their messages are written for the user."""


class BackcheckError(Exception):
    """Base of every error that Backcheck raises on purpose."""


class InputError(BackcheckError):
    """A file, option or setting cannot be used. The message names the cause."""


class SandboxError(BackcheckError):
    """The sandbox cannot run code. This says nothing about the code, so it is never a score."""


class UnscoredError(BackcheckError):
    """One item cannot be scored for a reason outside the answer: a failed call, missing bars."""
