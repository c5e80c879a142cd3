"""Interprets the words around a figure, which is a number that a script printed.

The words give the figure's role, such as a return or a Sharpe ratio. They also suggest whether the figure is
the script's main result. They come from three places: the label just before the figure, the label of its row,
and the heading above it.

Words are only hints. They are mostly English, and a figure whose words say nothing is matched by its value.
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
_OUT_OF_SAMPLE = re.compile(r"out.?of.?sample|(\b|_)oos|(?<!back)test|walk|hold.?out|unseen")
# Words and numbers that tie a figure to a part of the backtest's period.
_PART_OF_PERIOD = re.compile(
    r"(?i)\b(19|20)\d\d\b|in.?sample|train|\b(half|fold|last|ytd|mtd|since|recent|regime|crisis|bull|bear)\b"
)
# A row of a table of bars or trades. A line of a log begins with a date too, and then has the time of day.
_PORTFOLIO_TITLE = "portfolio"  # As a column's title, it names the strategy and not its value.
_DATED_ROW = re.compile(r"[\d│| ]*\d{4}-\d\d-\d\d(?![ T]\d\d:\d\d:\d\d[,.]\d{3}\b|.*\bINFO\b)")
# Each role with the pattern of its labels. The first pattern that matches a label gives the role.
_ROLES: list[tuple[Role, str]] = [
    (
        "other",
        r"sortino|calmar|(rolling|probabilistic|deflated|smart|prob) sharpe|\b(avg|average|current) draw",
    ),
    ("other", r"draw.?down (\w+ )?(duration|days|length|period)|(longest|recovery) (\w+ )?(draw|dd)"),
    ("sharpe", r"sharpe|샤프|夏普|シャープ|шарп"),
    ("drawdown", r"draw.?down|\b(max ?|m)dd\b|trough|回撤|낙폭|ドローダウン|просадк"),
    ("annual", r"cagr|annual\w* (\w+ )?(ret|gro)|\bann\b.*ret|ret.*\b(ann|p a\b|per (year|annum))"),
    (
        "annual",
        r"(rend|retorno|rentab)\w* (\w+ )?ann?u[aeo]|jährliche rendite|годовая доходность",
    ),
    ("annual", r"年化.*(收益|回报|回報|報酬)|연평균 ?수익|年率.*リターン"),
    # These come before "other", so that a strategy may be called "mean reversion" or "moving average".
    ("return", r"(?<!avg )(?<!average )(?<!mean )(total|cumulative) returns?$"),
    ("value", r"final (portfolio |account )?(value|balance|equity|capital)$"),
    (
        "other",
        r"volat|\bvol\b|sortino|calmar|\bwin|\bhit\b|\bavg\b|average|\bmean\b|median|\bstd\b|exposure|alpha|beta"
        r"|factor|(best|worst|per) (trade|day|month|year)|accuracy|precision|peak|initial|start|duration"
        r"|\b(commissions?|fees|price)\W*$|expectancy|kelly|p value|(trades|orders|days)\W*$"
        r"|at risk|\bpain\b",
    ),
    ("return", r"ret|gain|profit|pnl|p&l|p/l|growth|cumul|perf|\broi\b|\bnet\b|result"),
    ("return", r"rend[ei]m|rendit|rentab|lucro|ganancia|beneficio|gewinn|getiri|доходност|прибыл|收益|수익"),
    ("value", r"final|\bend|value|balance|equity|capital|wealth|portfolio|cash|account|worth|\bnav\b"),
]
# If a figure's own label gives no role, its row label and heading may give one of these roles.
_ROLES_FROM_CONTEXT = [(role, pattern) for role, pattern in _ROLES if role in ("return", "value")]
# Each pattern, with the weight that it adds to a figure's `headline_score`.
_HEADLINE_WEIGHTS = [
    (BENCHMARK.pattern, weights.LABELLED_BENCHMARK),
    (_OUT_OF_SAMPLE.pattern, weights.LABELLED_OUT_OF_SAMPLE),
    (r"in.?sample|train", weights.LABELLED_IN_SAMPLE),
    (r"\bbest|optim|chosen|selected|winner", weights.LABELLED_BEST),
    (r"gross|before|without|\bno (cost|fee)", weights.LABELLED_GROSS),
    (r"strateg|portfolio|combined|\bnet\b|after", weights.LABELLED_STRATEGY),
]


@dataclass(frozen=True, eq=False)
class LabelledFigure:
    """A printed figure, with the interpretation of the words around it."""

    figure: Figure
    order: int
    """How many figures were printed before it."""
    role: Role
    headline_score: float
    """Positive if the words suggest the main result. Negative if they suggest, say, a benchmark."""
    is_in_dated_row: bool
    """True if the figure's row begins with a date, as in a printed table of bars or trades."""

    @classmethod
    def of(cls, figure: Figure, order: int) -> Self:
        role = _role(figure.label, f"{figure.row_label} | {figure.heading}")
        # A table with a column for each strategy has the name of the statistic at the start of the row.
        has_title = any(figure.captions[2:3])
        if has_title and (_role(figure.label, "") == "unknown" or figure.label == _PORTFOLIO_TITLE):
            role = _role(figure.row_label, "")
        headline_score = _headline_score(figure.label, figure.row_label, figure.heading)
        return cls(figure, order, role, headline_score, bool(_DATED_ROW.match(figure.text)))

    @property
    def is_benchmark(self) -> bool:
        return bool(BENCHMARK.search(self._own_words))

    @property
    def is_extreme(self) -> bool:
        """True if the words may name the best or the worst of some trades."""
        return bool(re.search(r"\b(max|min|largest|biggest|highest|lowest|best|worst)", self.figure.label))

    @property
    def is_net(self) -> bool:
        return bool(re.search(r"\bnet\b|after", self._own_words))

    @property
    def is_out_of_sample(self) -> bool:
        return bool(_OUT_OF_SAMPLE.search(f"{self._own_words} {self.figure.heading}"))

    @property
    def is_of_part(self) -> bool:
        """True if the figure's line says that it is about a part of the period, such as one year."""
        return bool(_PART_OF_PERIOD.search(" ".join(self.figure.captions[:3])))

    @property
    def _own_words(self) -> str:
        """The figure's label, with its row's label unless that belongs to a figure before it."""
        return self.figure.label if self.figure.heading else f"{self.figure.label} {self.figure.row_label}"


@lru_cache(1024)  # A printed table may repeat the same label thousands of times.
def _role(label: str, context: str) -> Role:
    for text, roles in ((label, _ROLES), (context, _ROLES_FROM_CONTEXT)):
        for role, pattern in roles:
            if re.search(pattern, text):
                return role
    return "unknown"


@lru_cache(1024)
def _headline_score(label: str, row_label: str, heading: str) -> float:
    texts = [(label, 1.0), (row_label, weights.ROW_LABEL_FACTOR)]
    # Under "Strategy vs benchmark", the heading does not say which of the two a figure is about.
    if "strateg" not in label and not re.search(r"\bvs\b|versus|against|compar", heading):
        texts.append((heading, weights.HEADING_FACTOR))
    return sum(
        weight * max((discount for text, discount in texts if re.search(pattern, text)), default=0)
        for pattern, weight in _HEADLINE_WEIGHTS
    )
