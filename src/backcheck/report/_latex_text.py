"""Turns any text into ASCII LaTeX that prints as that text, and estimates and limits its printed width.

The result needs no package and no font encoding. A character that plain LaTeX cannot print, such as a Chinese
one, is written as its code point, as in [U+4E2D]. Widths are in em, for the Computer Modern font, which is
wider than the fonts of most journals.
"""

import re
import unicodedata
from functools import cache, lru_cache

from backcheck.benchmark import one_line

_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa mu nu xi pi rho sigma tau upsilon phi chi psi "
    "omega Gamma Delta Theta Xi Pi Sigma Phi Psi Omega"
)
_COMMANDS = {
    **{character: rf"\{character}" for character in "&%$#_{}"},
    # Braces keep these from being read as the argument of a line break, or from forming a ligature.
    **{character: f"{{{character}}}" for character in "[]*`"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "\u2013": r"\textendash{}",
    "\u2014": r"\textemdash{}",
    "\u2018": "{`}",
    "\u2019": "{'}",
    "\u201c": "{``}",
    "\u201d": "{''}",
    "\u2192": r"$\rightarrow$",
    "\u00d7": r"$\times$",
    "\u00b1": r"$\pm$",
    "\u00b7": r"$\cdot$",
    "\u03bb": r"$\lambda$",
    "\u039b": r"$\Lambda$",
    **{
        letter: rf"\{name}{{}}"
        for letter, name in zip("ßæÆœŒøØłŁ", ("ss", "ae", "AE", "oe", "OE", "o", "O", "l", "L"), strict=True)
    },
    **{
        unicodedata.lookup(f"GREEK {'SMALL' if name.islower() else 'CAPITAL'} LETTER {name}"): rf"$\{name}$"
        for name in _GREEK.split()
    },
}
# Maps Unicode's combining accents to the commands that LaTeX has for them in every font encoding.
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327",
        "`'^~=u.\"rHvc",
        strict=True,
    )
)
# Each pair is (some characters, their width). Any other character is a capital, or as wide as a digit.
_WIDTHS = (
    ("il.,:;!'[]|", 0.28),
    ("fj- ", 0.33),
    ("rstI()", 0.39),
    ("cez", 0.45),
    ("bdhknpquvxy", 0.56),
    ("mw%#@&+=<>", 0.83),
    ("MW\u2192\u2014", 1.03),
)
_CAPITAL_WIDTH, _DIGIT_WIDTH = 0.76, 0.5
# Fitting a table measures the same labels many times. This is more texts than a report has.
_CACHED_TEXTS = 2**14
# A line may end after a space, and after the punctuation in a model's name.
_PIECE = re.compile(r".+?(?:[ /@=_-]+|$)")


def escape(text: str) -> str:
    """Return LaTeX that prints the text on one line."""
    escaped = "".join(map(_escape_character, _printable(text)))
    return re.sub(r"-(?=-)", "-{}", escaped)


@lru_cache(maxsize=_CACHED_TEXTS)
def width_of(text: str) -> float:
    return sum(map(_character_width, _printable(text)))


def wrap(text: str, width: float) -> list[str]:
    """Break the text into lines no wider than `width`. A word that is wider by itself is broken anywhere."""
    lines = [""]
    for piece in _PIECE.findall(one_line(text)):
        for part in [piece] if width_of(piece) <= width else piece:
            if lines[-1] and width_of(lines[-1] + part) > width:
                lines.append("")
            lines[-1] += part
    return [line.strip() for line in lines]


def _printable(text: str) -> str:
    """Return the text with a code point in place of each character that LaTeX cannot print."""
    return "".join(
        character if _escape_character(character).isascii() else f"[U+{ord(character):04X}]"
        for character in unicodedata.normalize("NFKC", one_line(text))
    )


@cache
def _escape_character(character: str) -> str:
    if character in _COMMANDS:
        return _COMMANDS[character]
    letter, *accents = list(unicodedata.normalize("NFD", character))
    if letter.isalpha() and len(accents) == 1 and accents[0] in _ACCENTS:
        return rf"\{_ACCENTS[accents[0]]}{{{letter}}}"
    return character


@cache
def _character_width(character: str) -> float:
    usual_width = _CAPITAL_WIDTH if character.isupper() else _DIGIT_WIDTH
    return next((width for characters, width in _WIDTHS if character in characters), usual_width)
