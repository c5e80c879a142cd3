""" "Removes LaTeX formatting from a reply, so that `\boxed{\\mathit{C}}` reads as `\boxed{C}`.

Only commands that change appearance are removed. Any other command, such as `\\cancel` or `\\geq`, may change
the meaning. Such a command is kept, so that `\\cancel{C}` is not mistaken for the answer C.
"""

import re

_FONT_STYLES = "rm|bf|it|sf|tt|sl|sc|up|md|cal|bb|frak|scr|normal"
_FORMATTING = re.compile(
    rf"\\(?:(?:math|text|sym)(?:{_FONT_STYLES})*|{_FONT_STYLES}|em|(?:{_FONT_STYLES})(?:series|shape|family|font)"
    r"|emph|bm|bold|boldsymbol|boldmath|pmb|Bbb|underline|uline|[mh]box|operatorname|ensuremath|num"
    r"|(?:display|text|script)style|(?i:large|huge)|small|normalsize|left|right|[bB]igg?[lr]?)(?![a-zA-Z])"
    r"|\\(?:(?:text)?color|colorbox|hspace)\{[^{}]{1,30}\}|\\[()\[\]!]"
)
_BOX = re.compile(r"\\(?:boxed|fbox|framebox)(?: *\{| (?P<unbraced>\w)\b)")
_BRACED_GROUP = re.compile(r"(?<!\\boxed)\{([^{}]*)\}")
_SPACING = r"(?:\\[,;: ]|\\q?quad|(?<=[a-zA-Z])~(?=\w))"
# A dollar sign that is followed by a number is a currency sign, and does not close a formula.
_FORMULA = re.compile(r"(?<!\\)\$\$?((?:\\\$|[^$\n]){1,300}?)(?<!\\)\$\$?(?! ?[-+\u2212]?[\d<]|\.\d)")
# No model nests its formatting more deeply than this.
_MAX_NESTING = 8


def strip_latex(text: str) -> str:
    r"""Return the text without fonts, colours, spacing and formula delimiters. Any box becomes `\boxed`."""
    text = _BOX.sub(lambda box: rf"\boxed{{{box['unbraced']}}}" if box["unbraced"] else r"\boxed{", text)
    text = _FORMATTING.sub("", text)
    for _ in range(_MAX_NESTING):
        text = _BRACED_GROUP.sub(r"\1", text)
    # A spacing command next to a letter becomes a space. Any other is deleted, so that `1\,234` stays whole.
    text = re.sub(rf"(?<=[a-zA-Z]){_SPACING}|{_SPACING}(?=[a-zA-Z])", " ", text)
    return _FORMULA.sub(r"\1", re.sub(_SPACING, "", text))
