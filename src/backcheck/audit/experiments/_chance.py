"""Run the whole strategy, its own search included, on markets with no edge."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel

from backcheck.audit._observation import Observation
from backcheck.audit._scoring import Scoring
from backcheck.audit.experiments._altering import becalmed
from backcheck.audit.experiments._lab import Lab, OutOfBudgetError, Symptom
from backcheck.audit.experiments._no_edge import NoEdge
from backcheck.market import Floats, Panel

_FEWEST_MARKETS, _MOST_MARKETS = 12, 40
_ENOUGH_AS_GOOD = 4
# Holding an asset gives nearly the same Sharpe ratio on every market, and the last digits are not skill.
_TIE = 0.01
_MARTINGALES = 20
_SUSPECT, _PROOF = 3, 5


class Chance(BaseModel):
    markets: int
    mean_sharpe: float
    p_value: float
    """How likely a Sharpe ratio as high is with no edge."""
    sharpes: list[float]


@dataclass(frozen=True)
class _Run:
    returns: Floats
    moves: Floats


class ChanceTest:
    def __init__(self, lab: Lab, scoring: Scoring) -> None:
        self._lab, self._scoring = lab, scoring
        stretch = scoring.stretch
        self._steps = scoring.steps[stretch.start - 1 : stretch.end]
        self._markets = NoEdge(lab.panel, (int(self._steps[0]), int(self._steps[-1])), lab.seed)
        self._runs: list[_Run] = []

    @property
    def returns(self) -> list[Floats]:
        return [each.returns for each in self._runs]

    def run(self, *, is_brief: bool) -> Chance | None:
        """Stops once enough markets do as well, which keeps the p-value valid (Besag and Clifford, 1991)."""
        real, sharpes, as_good = self._scoring.sharpe(self._cut(self._lab.subject.observed)), [], 0
        try:
            for each in self._on_markets(
                "Markets with no edge", _FEWEST_MARKETS if is_brief else _MOST_MARKETS, True
            ):
                self._runs.append(each)
                sharpes.append(self._scoring.sharpe(each.returns))
                as_good += sharpes[-1] >= real - _TIE
                if as_good >= _ENOUGH_AS_GOOD and len(sharpes) >= _FEWEST_MARKETS:
                    break
        except OutOfBudgetError:
            if len(sharpes) < _FEWEST_MARKETS:
                raise
        if len(sharpes) < _FEWEST_MARKETS // 2:
            return None
        p_value = (as_good + 1) / (len(sharpes) + 1)
        return Chance(
            markets=len(sharpes), mean_sharpe=float(np.mean(sharpes)), p_value=p_value, sharpes=sharpes
        )

    def invented_profit(self) -> Symptom | None:
        """Whether it earns more than its holdings explain, even where prices have no drift."""
        lab = self._lab
        if len(self._runs) < _FEWEST_MARKETS // 2 or self._significance(self._runs, 0) < _SUSPECT:
            return None
        if (calm := lab.observe(becalmed(lab.panel))) is None:
            return None
        # In a calm market it may never trade, and so earn more interest than elsewhere.
        interest = max(float(self._cut(calm).mean()), 0)
        runs = list(self._on_markets("Markets with no drift", _MARTINGALES, False))
        if len(runs) < _FEWEST_MARKETS or self._significance(runs, interest) < _PROOF:
            return None
        # A script that books only its closed trades, and closes only winners, overstates in another way.
        booked = np.concatenate([each.returns[each.returns != 0] for each in runs])
        if lab.persistence < 0.6 and not lab.subject.observed.orders and 0 < (booked < 0).mean() < 0.1:
            return None
        sharpes = [self._scoring.sharpe(each.returns) for each in runs]
        evidence = (
            f"On {len(runs)} markets in which no trade can expect a profit, it reports a mean Sharpe ratio "
            "of "
            f"{np.mean(sharpes):.2f}, and a gain on {sum(each > 0 for each in sharpes)} of them."
        )
        return Symptom(
            "fill" if lab.subject.observed.has_broker else "same_bar", evidence, None, (lab.panel, lab.panel)
        )

    def _cut(self, observation: Observation) -> Floats:
        return observation.at(self._steps)[1:]

    def _on_markets(self, label: str, count: int, drifts: bool) -> Iterator[_Run]:
        size = self._lab.subject.runs_in_a_batch

        def tried(start: int) -> list[tuple[Panel, Observation | None]]:
            panels = [
                self._markets.market(each, drifts=drifts) for each in range(start, min(start + size, count))
            ]
            return list(zip(panels, self._lab.observe_all(panels), strict=True))

        for batch in self._lab.each(label, tried, range(0, count, size)):
            for panel, seen in batch:
                if seen is not None:
                    closes = panel.closes(self._steps)
                    yield _Run(
                        self._cut(seen),
                        np.nan_to_num(closes[1:] / np.where(closes[:-1] > 0, closes[:-1], np.nan) - 1),
                    )

    def _significance(self, runs: list[_Run], interest: float) -> float:
        """The t-statistic of its mean return, less a constant holding's: by bar or by market, the lower."""
        returns = np.clip([each.returns for each in runs], -1, 10)
        moves = np.array([each.moves for each in runs])
        holdings = np.linalg.lstsq(
            moves.reshape(returns.size, -1), (returns - returns.mean()).ravel(), rcond=None
        )[0]
        # A short position in log returns gains its variance, which is an approximation and no fault.
        allowance = np.mean(returns**2) * (1 + 1 / max(self._lab.exposure, 0.2)) / 2
        excess = returns - moves @ holdings - interest - allowance
        return min(
            float(each.mean() / (each.std() or np.inf) * np.sqrt(each.size - 1))
            for each in (excess, excess.mean(axis=1))
        )
