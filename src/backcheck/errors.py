"""Defines the errors that Backcheck raises on purpose. Their messages are written for the user."""


class BackcheckError(Exception):
    """The base class of every error that Backcheck raises on purpose."""


class InputError(BackcheckError):
    """A file, option or setting cannot be used. The message names the cause."""


class SandboxError(BackcheckError):
    """The sandbox cannot run code. The code is not to blame, so its answer is left unscored."""


class UnscoredError(BackcheckError):
    """One item cannot be scored for a reason outside the answer, such as a failed call or missing bars."""
