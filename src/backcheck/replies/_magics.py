"""A notebook's own commands, made comments so that what is left is Python, line for line."""

import re

from backcheck.replies._python import tree_of

_MAGIC = re.compile(
    r"^([ \t]*)(%{1,2}[a-zA-Z].*|![^=\n].*|(?:pip|conda) install .*|[\w.]+\?\??)$", re.MULTILINE
)
_TIMED = re.compile(r"^([ \t]*)%time +", re.MULTILINE)
_NOT_PYTHON = re.compile(r"\s*%%(?!time|capture|prun)")


def without_magics(code: str) -> str:
    if tree_of(code):
        return code
    if _NOT_PYTHON.match(code):
        return re.sub(r"(?m)^", "# ", code)
    return _MAGIC.sub(
        lambda found: f"{found[1]}{'pass  ' if found[1] else ''}# {found[2]}", _TIMED.sub(r"\1", code)
    )
