"""Interprets the words around a number that a script printed, which is called a figure.

The words give the figure's role, such as a return or a Sharpe ratio, and suggest whether it is the script's
headline result.
"""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

from backcheck.audit.results import _weights as weights
from backcheck.guest.script.survey import Figure, Role

BENCHMARK = re.compile(
    r"buy.{0,5}hold|b&h|(\b|_)bn?h(\b|_)|bench|market(?! (neutral|timing))"
    r"|passive|\bhold(ing)?\b|baseline|s&p"
)
# The first pattern that fits a label decides.
_ROLES: list[tuple[Role, str]] = [
    ("sharpe", r"sharpe"),
    ("drawdown", r"draw.?down|\b(max ?|m)dd\b|trough"),
    ("annual", r"cagr|annual\w* (\w+ )?(ret|gro)|\bann\b.*ret|ret.*\b(ann|p a\b|per (year|annum))"),
    (
        "other",
        r"volat|\bvol\b|sortino|calmar|\bwin|\bhit\b|\bavg\b|average|\bmean\b|median|\bstd\b|exposure|alpha|beta"
        r"|factor|(best|worst|per) (trade|day|month|year)|accuracy|precision|peak|initial|start|duration"
        r"|\b(commissions?|fees|price)\W*$|expectancy|kelly|p value|(trades|orders|days)\W*$",
    ),
    ("return", r"ret|gain|profit|pnl|p&l|p/l|growth|cumul|perf|\broi\b|\bnet\b|result|rendim|rendit|收益"),
    ("value", r"final|\bend|value|balance|equity|capital|wealth|portfolio|cash|account|worth|\bnav\b"),
]
_ROLES_FROM_CONTEXT = [(role, pattern) for role, pattern in _ROLES if role in ("return", "value")]
_HEADLINE_WORDS = [
    (BENCHMARK.pattern, weights.LABELLED_BENCHMARK),
    (r"out.?of.?sample|(\b|_)oos|(?<!back)test|walk|hold.?out|unseen", weights.LABELLED_OUT_OF_SAMPLE),
    (r"in.?sample|train", weights.LABELLED_IN_SAMPLE),
    (r"\bbest|optim|chosen|selected|winner", weights.LABELLED_BEST),
    (r"gross|before|without|\bno (cost|fee)", weights.LABELLED_GROSS),
    (r"strateg|portfolio|combined|\bnet\b|after", weights.LABELLED_STRATEGY),
]


@dataclass(frozen=True, eq=False)
class LabelledFigure:
    """A printed figure with what its words say about it."""

    figure: Figure
    order: int
    """How many figures were printed before it."""
    role: Role
    prominence: float
    """Positive if the words suggest the headline result, and negative if they suggest a side result."""
    is_in_log: bool
    """True if its row begins with a date, as the rows of a printed table of bars or trades do."""

    @classmethod
    def of(cls, figure: Figure, order: int) -> Self:
        role = _role(figure.label, f"{figure.row_label} | {figure.heading}")
        prominence = _prominence(figure.label, figure.row_label, figure.heading)
        return cls(figure, order, role, prominence, bool(re.match(r"\d{4}-\d\d-\d\d", figure.text)))


@lru_cache(1024)  # A log repeats the same words thousands of times.
def _role(label: str, context: str) -> Role:
    for text, roles in ((label, _ROLES), (context, _ROLES_FROM_CONTEXT)):
        for role, pattern in roles:
            if re.search(pattern, text):
                return role
    return "unknown"


@lru_cache(1024)
def _prominence(label: str, row_label: str, heading: str) -> float:
    texts = [(label, 1.0), (row_label, weights.ROW_LABEL_FACTOR)]
    # Under "Strategy vs benchmark", the heading does not say which of the two a figure is about.
    if "strateg" not in label and not re.search(r"\bvs\b|versus|against|compar", heading):
        texts.append((heading, weights.HEADING_FACTOR))
    return sum(
        weight * max((discount for text, discount in texts if re.search(pattern, text)), default=0)
        for pattern, weight in _HEADLINE_WORDS
    )
