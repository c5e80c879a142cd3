"""Separates a reply's answer from the model's reasoning that comes before it."""

import re

from backcheck.replies._blocks import is_program, split_pieces
from backcheck.replies._escapes import unescape_code
from backcheck.source_code import try_parse, without_magics

MAX_REPLY_CHARACTERS = 1_000_000
"""Longer than any model's output. The limit bounds the time spent reading a reply."""

_TAG = r"(?:think|thinking|reasoning)"
_OPENING = re.compile(rf"\s*<{_TAG}>", re.IGNORECASE)
_CLOSING = re.compile(rf"</{_TAG}>", re.IGNORECASE)
# Some servers drop the opening tag. The closing tag then counts only at the start or end of a line.
_LONE_CLOSING = re.compile(rf"^</{_TAG}>|</{_TAG}>[ \t]*$", re.IGNORECASE | re.MULTILINE)
# Models that use OpenAI's Harmony format put this marker between their reasoning and their answer.
_FINAL_CHANNEL = "<|channel|>final<|message|>"
_MARKER = re.compile(f"{_CLOSING.pattern}|{re.escape(_FINAL_CHANNEL)}", re.IGNORECASE)


def without_reasoning(reply: str) -> str:
    """Return the part of a reply that follows the model's reasoning.

    The reasoning ends at a tag such as `</think>`, or at `_FINAL_CHANNEL`. Return "" if the reasoning never
    ends, or if the reply is longer than `MAX_REPLY_CHARACTERS`.
    """
    if len(reply) > MAX_REPLY_CHARACTERS:
        return ""
    masked = _mask_markers_in_code(reply)
    before, channel, _ = masked.rpartition(_FINAL_CHANNEL)
    start = len(before + channel)
    reply, masked = reply[start:], masked[start:]
    if not _OPENING.match(reply):
        closing = _LONE_CLOSING.search(masked)
        return reply[closing.end() :] if closing else reply
    position = 0
    while _OPENING.match(reply, position):
        # Prefer a closing tag outside code. But reasoning can stop in the middle of a code comment, so accept
        # a tag inside code if there is no other.
        closing = _CLOSING.search(masked, position) or _CLOSING.search(reply, position)
        if closing is None:
            return ""
        position = closing.end()
    return reply[position:]


def _mask_markers_in_code(reply: str) -> str:
    """Blank out each marker, such as `</think>`, that is inside a comment or a string of valid code."""
    if not _MARKER.search(reply):
        return reply
    # Replace each marker with a tag that records its position, such as `</at120>`. Such a tag is a syntax
    # error anywhere but in a comment or a string. So if a block still parses, all of its markers are in
    # comments or strings.
    tagged = _MARKER.sub(lambda marker: f"</at{marker.start()}>", reply)
    if is_program(tagged):
        blocks = [tagged]
    else:
        blocks = [piece.text for piece in split_pieces(unescape_code(tagged)) if piece.kind != "prose"]
    positions_in_code = {
        position
        for block in blocks
        if (positions := re.findall(r"</at(\d+)>", block)) and try_parse(without_magics(block))
        for position in positions
    }
    return _MARKER.sub(
        lambda marker: " " * len(marker[0]) if str(marker.start()) in positions_in_code else marker[0], reply
    )
