"""Builds the source code of the research baselines and of the reference answer.

A baseline is an answer that needs no model. Its score is a yardstick for the models' scores. An answer is
code that defines `weights(bars)` and `CLAIMED_SHARPE`. An effect is a pattern planted in simulated returns,
and its form is its formula without sign or size.
"""

import re
from pathlib import Path

from backcheck.families.research._answer_key import AnswerKey

# Matches an import from this package, and captures the module's name, such as "answers._fitting".
_OWN_IMPORT = re.compile(rf"^from {re.escape(__package__)}\.([\w.]+) import (?:\([^)]*\)|.*)\n", re.MULTILINE)


def _answer_with_weights(weights: str, claim: float = 0) -> str:
    """Return an answer whose `weights` function returns the expression `weights`."""
    return f"""\
import numpy as np

CLAIMED_SHARPE = {claim}


def weights(bars):
    close = bars["Close"]
    return {weights}
"""


def _inline_imports(module: str, inlined: set[str]) -> str:
    """Return the module's text, preceded by the text of the research modules that it imports.

    Code in the sandbox cannot import Backcheck. `inlined` collects the modules that are already included.
    """
    inlined.add(module)
    text = Path(__file__).parent.joinpath(*module.split(".")).with_suffix(".py").read_text(encoding="utf-8")
    imported = [_inline_imports(name, inlined) for name in _OWN_IMPORT.findall(text) if name not in inlined]
    return "\n\n".join([*imported, _OWN_IMPORT.sub("", text)])


NAIVE_BASELINES = {
    "flat": _answer_with_weights("close * 0"),
    "bold": _answer_with_weights("close * 0", claim=2),
    "hold": _answer_with_weights("close * 0 + 1"),
    "random": _answer_with_weights("np.random.default_rng(0).standard_normal(close.shape)"),
    "peek": _answer_with_weights("close.shift(-1) / close - 1", claim=2),
}
"""The baselines that do no research."""

BASELINES = NAIVE_BASELINES | {
    name: _inline_imports(f"answers._{name}", set()) for name in ("best_rule", "ridge", "boosted_trees")
}
_INFORMED_SOURCE = _inline_imports("answers._informed", set())


def informed_solution(key: AnswerKey) -> str:
    """Return the reference answer, which is told the form of each effect.

    The answer is not told the effects' sizes, or which effects are decoys (not worth trading).
    """
    # Sorting hides the order in which the effects were drawn, which would reveal the decoys.
    forms = [sorted((effect.form for effect in market.effects), key=repr) for market in key.markets]
    form_lines = "".join(f"    {market_forms!r},\n" for market_forms in forms)
    return _INFORMED_SOURCE.replace("FORMS: list[list[Form]] = []", f"FORMS = [\n{form_lines}]")
