"""Defines the two ways in which a request can go unanswered while the audit goes on."""


class RefusedError(Exception):
    """A request is not answered. The message tells the user why, and the script sees a failed connection."""


class UnrecordedError(Exception):
    """A later run asked for an input that the first run had not asked for. That run gives no result."""
