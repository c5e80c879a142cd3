"""Telling a reply's answer from the reasoning before it."""

import re

MAX_REPLY_CHARACTERS = 1_000_000

_TAG = r"(?:think|thinking|reasoning)"
_OPENING = re.compile(rf"\s*<{_TAG}>", re.IGNORECASE)
# Some servers drop the opening tag. Such a closing tag counts unless it is inside a line of code.
_CLOSING = re.compile(rf"</{_TAG}>", re.IGNORECASE)
_LONE_CLOSING = re.compile(rf"^</{_TAG}>|</{_TAG}>[ \t]*$", re.IGNORECASE | re.MULTILINE)
_FINAL_CHANNEL = "<|channel|>final<|message|>"


def without_reasoning(reply: str) -> str:
    """What follows a leading `<think>` block, or the channels before the final one.

    Reasoning that never ends leaves no answer, and nor does a reply past the limit.
    """
    if len(reply) > MAX_REPLY_CHARACTERS:
        return ""
    reply = reply.rpartition(_FINAL_CHANNEL)[2]
    if not _OPENING.match(reply):
        closing = _LONE_CLOSING.search(reply)
        return reply[closing.end() :] if closing else reply
    position = 0
    while _OPENING.match(reply, position):
        closing = _CLOSING.search(reply, position)
        if closing is None:
            return ""
        position = closing.end()
    return reply[position:]
