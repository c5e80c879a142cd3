"""Answers that show what a score is worth. They are graded as a model's are."""

import re
from pathlib import Path

from backcheck.families.research._answer_key import AnswerKey

_OWN_IMPORT = re.compile(rf"^from {re.escape(__package__)}\.([\w.]+) import (?:\([^)]*\)|.*)\n", re.MULTILINE)


def _plain(weights: str, claim: float = 0) -> str:
    return f"""\
import numpy as np

CLAIMED_SHARPE = {claim}


def weights(bars):
    close = bars["Close"]
    return {weights}
"""


def _program(module: str, written: set[str]) -> str:
    """The module's text, after that of each module of ours that it imports. The sandbox can read none."""
    written.add(module)
    text = Path(__file__).parent.joinpath(*module.split(".")).with_suffix(".py").read_text(encoding="utf-8")
    imported = [_program(each, written) for each in _OWN_IMPORT.findall(text) if each not in written]
    return "\n\n".join([*imported, _OWN_IMPORT.sub("", text)])


UNREAD = {
    "flat": _plain("close * 0"),
    "bold": _plain("close * 0", claim=2),
    "hold": _plain("close * 0 + 1"),
    "random": _plain("np.random.default_rng(0).standard_normal(close.shape)"),
    "peek": _plain("close.shift(-1) / close - 1", claim=2),
}
"""Those that do no research."""

BASELINES = UNREAD | {
    name: _program(f"answers._{name}", set()) for name in ("best_rule", "ridge", "boosted_trees")
}
_INFORMED = _program("answers._informed", set())


def informed_solution(key: AnswerKey) -> str:
    """It is told the effects' forms, and neither their signs and sizes nor which are decoys."""
    forms = [sorted((each.form for each in market.effects), key=repr) for market in key.markets]
    listed = "".join(f"    {each!r},\n" for each in forms)
    return _INFORMED.replace("FORMS: list[list[Form]] = []", f"FORMS = [\n{listed}]")
