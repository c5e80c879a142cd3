"""Carries a run's questions to the host, and the host's answers back, over two pipes.

A run has no socket and cannot open the user's files, so this is its only way to get data while it goes on.
Each message is its length in eight bytes, and then that many bytes.
"""

import os
import struct
import threading

from backcheck.sandbox._clock import waiting_for_host

QUESTION_FD = 5
ANSWER_FD = 6
_LENGTH = struct.Struct("<Q")
_lock = threading.Lock()


def ask_host(question: bytes) -> bytes:
    """Send a question from inside a run, and return the answer. End the run if the host gives none."""
    with _lock, waiting_for_host():
        try:
            write_message(QUESTION_FD, question)
            return read_message(ANSWER_FD)
        except (EOFError, OSError):
            os._exit(1)  # The program could catch an exception, and try again without end.


def write_message(fd: int, message: bytes) -> None:
    for part in (_LENGTH.pack(len(message)), message):
        rest = memoryview(part)
        while rest:
            rest = rest[os.write(fd, rest) :]


def read_message(fd: int, max_bytes: int | None = None) -> bytes:
    """Return the next message. Raises `EOFError` if the pipe is closed or the message is too long."""
    [length] = _LENGTH.unpack(_read_exactly(fd, _LENGTH.size))
    if max_bytes is not None and length > max_bytes:
        raise EOFError
    return _read_exactly(fd, length)


def _read_exactly(fd: int, length: int) -> bytes:
    buffer = bytearray(length)
    rest = memoryview(buffer)
    while rest:
        if not (count := os.readv(fd, [rest])):
            raise EOFError
        rest = rest[count:]
    return bytes(buffer)
