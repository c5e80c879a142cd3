"""Alter one bar, with the past fixed. Nothing earlier may change, and the bar's profit must be honest."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from backcheck.audit._faults import Fault
from backcheck.audit._observation import Observation
from backcheck.audit._subject import RunPair, Trial
from backcheck.audit.experiments._altering import Shape, gap, run, with_bar
from backcheck.audit.experiments._comparison import differing_returns
from backcheck.audit.experiments._detector import compare, record_leak
from backcheck.audit.experiments._evidence import described
from backcheck.audit.experiments._lab import Experiment, Lab, Remark
from backcheck.audit.experiments._no_edge import log_moves
from backcheck.audit.experiments._payoff import NoProfitError, Payoff, Sign
from backcheck.audit.experiments._sites import Site, holding_site, sites, sites_at_the_open
from backcheck.market import Panel

_SITES, _BROKERED_SITES, _SITES_STUDIED = 12, 6, 4
_LONGEST_LEAD = 70
_EXTREME = 0.3


class SingleBars:
    def __init__(self, lab: Lab) -> None:
        self._lab, self._real = lab, lab.subject.observed
        self._move = min(_EXTREME, 0.6 / lab.exposure) if self._is_marked else _EXTREME
        self._seen: dict[tuple[Site, Shape, int], Observation | None] = {}
        self._lead = 0
        """How many returns after its stamp comes the bar that a return covers."""

    def search(self, *, is_thorough: bool = False) -> bool:
        """`is_thorough` when there is known to be something to find."""
        lab, has_broker = self._lab, self._real.has_broker
        if self._screened([holding_site(lab)]):
            return True
        chosen = sites(lab, self._lead, (_BROKERED_SITES if has_broker else _SITES) * (1 + 2 * is_thorough))
        if self._screened(chosen):
            return True
        if has_broker and self._ordered_at_the_open():
            return True
        # With a broker it can choose no price, but it may trade at an open that has passed.
        if has_broker and not is_thorough:
            chosen = [each for each in chosen if each.occasion == "order"]
        suspects = sorted(
            (each for each in chosen if self._unevenness(each) > 0.04), key=self._unevenness, reverse=True
        )
        varied = list({each.occasion: each for each in reversed(suspects)}.values())[::-1]
        suspects = list(dict.fromkeys([*varied, *suspects]))
        return self._judged(suspects, _SITES_STUDIED * (1 + 2 * is_thorough))

    def _ordered_at_the_open(self) -> bool:
        """An order that fills at its own bar's open must not depend on the rest of that bar."""
        lab, shapes = self._lab, (run(self._move), run(-self._move))
        lines = {each.line for each in self._real.fills if each.placed >= each.bar}
        chosen = sites_at_the_open(lab, _BROKERED_SITES)

        def orders(site: Site) -> list[set[tuple[str, bool]] | None]:
            seen = (self._observe(site, shape) for shape in shapes)
            return [
                {
                    (each.symbol, each.size > 0)
                    for each in one.orders
                    if each.bar == site.step and each.line in lines
                }
                if one
                else None
                for one in seen
            ]

        for site, (up, down) in zip(chosen, lab.map("Orders at the open", orders, chosen), strict=True):
            if up is not None and down is not None and up != down:
                evidence = (
                    f"It trades at the open of {lab.panel.label(site.step)}. With that open unchanged, its "
                    "orders "
                    f"differ between a {self._move:.0%} rise and fall of {self._names(site)} later in that "
                    "bar."
                )
                panels = self._panel(site, shapes[0]), self._panel(site, shapes[1])
                fault = Fault(kind="same_bar", evidence=evidence, bar=lab.panel.label(site.step))
                lab.record_fault(fault, RunPair(site.step, panels, cause="open"))
                return True
        return False

    def _screens(self) -> tuple[Shape, Shape]:
        """A rise and a smaller fall, each half in the gap and half in the bar."""
        up, down = self._move, -0.7 * self._move
        return Shape(up / 2, up, up / 2, up, 4), Shape(down / 2, down / 2, down, down, 0.4)

    def _panel(self, site: Site, shape: Shape) -> Panel:
        return with_bar(self._lab.panel, site.step, shape, site.moved, self._calm())

    def _calm(self) -> int:
        return 2 if self._is_coarse else self._lead + 3

    @cached_property
    def _is_coarse(self) -> bool:
        return bool(np.median(np.diff(self._real.steps)) > 3)

    def _observe(self, site: Site, shape: Shape) -> Observation | None:
        if (key := (site, shape, self._calm())) not in self._seen:
            self._seen[key] = self._lab.observe(self._panel(site, shape))
        return self._seen[key]

    def _screened(self, chosen: list[Site]) -> bool:
        trials = [(site, shape) for site in chosen for shape in self._screens()]
        for (site, shape), other in zip(
            trials, self._lab.map("Single bars", lambda each: self._observe(*each), trials), strict=True
        ):
            if self._earlier_change(site, shape, other):
                return True
        return False

    def _settled(self, site: Site, other: Observation) -> int:
        """The last step whose return cannot cover the altered bar."""
        earlier = self._real.steps[self._real.steps < site.step]
        last = int(earlier[-1 - self._lead]) if len(earlier) > self._lead else -1
        if self._lab.has_isolated_returns:  # A trade may be booked on the day that it opens.
            for each in (self._real, other):
                booked = each.steps[(each.returns != 0) & (each.steps < site.step)]
                last = min(last, int(booked[-1]) - 1) if len(booked) and not self._is_marked else last
        return last

    def _earlier_change(self, site: Site, shape: Shape, other: Observation | None) -> bool:
        trial = Trial(site.step - 1, alter=lambda _: self._panel(site, shape), last_return=partial(self._settled, site))
        if not (other and (difference := compare(self._lab, trial, other))):
            return False
        is_far, steps = site.step - difference.step > _LONGEST_LEAD, self._real.steps
        if difference.is_in_a_return and not is_far and self._earns(site, shape, other, difference.step):
            self._lead = int(np.searchsorted(steps, site.step) - np.searchsorted(steps, difference.step))
            return False
        change = f"With {self._names(site)} moving {shape.close:+.0%} on {self._lab.panel.label(site.step)}"
        record_leak(self._lab, trial, replace(difference, is_far=is_far), change)
        return True

    def _earns(self, site: Site, shape: Shape, other: Observation, step: int) -> bool:
        """Whether that step's return follows the size of the move, as a position's does."""
        smaller = self._observe(site, Shape._make([*(0.9 * each for each in shape[:4]), shape.volume]))
        differences = differing_returns(other, smaller, step) if smaller else []
        return bool(differences) and abs(
            differences[-1][1] - differences[-1][2]
        ) > 0.002 * self._lab.exposure * abs(shape.close)

    def _profit(self, site: Site, shape: Shape) -> float:
        other, steps = self._observe(site, shape), self._real.steps
        if other is None:
            raise NoProfitError
        row = int(np.searchsorted(steps, site.step))
        first = max(row - self._lead, 0)
        # Dates that were inferred may be a bar late, and the next bar is calm.
        last = steps[min(row, len(steps) - 1)] + 1 if not self._lead else steps[max(row - 1, 0)]
        if (profit := other.over(steps[first - 1] + 1 if first else 0, last)) < -0.85:
            raise NoProfitError
        return profit

    def _unevenness(self, site: Site) -> float:
        """How far its position seems to differ between the rise, the fall and the real bar."""
        try:
            up, down = (self._profit(site, shape) / shape.close for shape in self._screens())
        except NoProfitError:
            return 0
        scale = max(self._lab.exposure, abs(up), abs(down))
        self._lab.responds_to_prices |= max(abs(up), abs(down)) > 0.05 * scale
        row = max(int(np.searchsorted(self._real.steps, site.step)) - self._lead, 0)
        is_dropped = max(abs(up), abs(down)) < 0.05 * scale and len(site.moved) == len(self._lab.panel.assets)
        return abs(up - down) / max(abs(up), abs(down), 0.15 * scale) + 0.1 * (
            is_dropped and abs(self._real.returns[row]) > 0.005 * scale
        )

    def _signs(self, site: Site) -> list[tuple[Site, Sign]]:
        payoff = Payoff(partial(self._profit, site), self._move, self._lab.exposure if self._is_marked else 1)
        studies: list[Callable[[], Sign | None]] = [
            partial(payoff.of_gaps, is_marked=self._is_marked),
            payoff.of_paths,
            *(partial(payoff.of_volume, shape) for shape in self._screens()),
        ]
        for study in studies:
            with suppress(NoProfitError):
                if (sign := study()) and self._matters(sign, payoff):
                    # Dropping an asset that falls behind in the period that is scored looks like a stop.
                    if (
                        sign.cause == "gap"
                        and self._is_coarse
                        and self._is_marked
                        and len(self._lab.panel.symbols) > 1
                    ):
                        shapes = gap(-self._move), gap(self._move)
                        sign = Sign(
                            "same_bar",
                            "side",
                            shapes,
                            (self._profit(site, shapes[0]), self._profit(site, shapes[1])),
                            sign.is_certain,
                        )
                    return [(site, sign)]
        return []

    def _matters(self, sign: Sign, payoff: Payoff) -> bool:
        """A rule that the user's own bars never put to the test is only remarked on."""
        moves = np.concatenate([log_moves(each.values) for each in self._lab.panel.assets])
        if sign.cause == "gap" and (moves[:, 0] ** 2).sum() < 0.02 * ((moves[:, 0] + moves[:, 3]) ** 2).sum():
            self._lab.remarks["gaps_unpaid"] = Remark("note",
                "It fills an order at its price even if the market opens beyond it. These bars have hardly "
                "any gaps, but others would."
            )
            return False
        if sign.cause == "target_first" and (moves[:, 1] - moves[:, 2] > (payoff.bracket or 0)).sum() < 3:
            self._lab.remarks["target_first"] = Remark("note",
                "On a bar that reaches both its stop and its target, it takes the target. Hardly any of "
                "these bars is that wide."
            )
            return False
        return True

    def _judged(self, suspects: list[Site], count: int) -> bool:
        found: list[tuple[Site, Sign]] = []
        for batch in (suspects[:count], suspects[count : 2 * count]):
            for signs in self._lab.map("Suspect bars", self._signs, batch):
                found += signs
                if self._is_marked and (any(sign.is_certain for _, sign in found) or len(found) > 1):
                    return self._symptom(found)
            if not found:
                break
        return self._symptom(found) if (found := list(self._beyond_doubt(found))) else False

    def _beyond_doubt(self, found: list[tuple[Site, Sign]]) -> Iterator[tuple[Site, Sign]]:
        """An account that books a trade only when it closes bends honestly, by what it had gained so far."""
        fixed = [
            each
            for each in found
            if each[1].cause == "target_first" or (each[1].cause == "gap" and not each[1].level)
        ]
        at_no_price = [each for each in found if each[1].kind == "same_bar" or each[1].cause == "extreme"]
        if len(fixed) > 1:
            yield from fixed
        elif len(at_no_price) == len(found) > 2 and all(
            abs(self._profit(site, gap(0))) < 0.005 for site, _ in found
        ):
            yield from found

    def _symptom(self, found: list[tuple[Site, Sign]]) -> bool:
        site, sign = max(found, key=lambda each: (each[1].kind == "fill", each[1].is_certain))
        first, second = (self._panel(site, shape) for shape in sign.shapes)
        evidence = described(sign, site, self._names(site), self._lab)
        fault = Fault(kind=sign.kind, evidence=evidence, bar=self._lab.panel.label(site.step))
        self._lab.record_fault(fault, RunPair(site.step, (first, second), cause=sign.cause))
        return True

    @cached_property
    def _is_marked(self) -> bool:
        """Whether each return is of its own bar, and not of a whole trade that closes on it."""
        lab, sizes = self._lab, np.abs(self._real.returns)
        if not lab.has_isolated_returns:
            return True
        steps, is_held = self._real.steps, sizes > 1e-3 * sizes.mean()
        moves = np.zeros((len(lab.panel), 3))
        for number, asset in enumerate(lab.panel.assets):
            own = log_moves(asset.values)
            np.add.at(
                moves,
                lab.panel.steps(number),
                np.abs(np.column_stack([own[:, 0], own[:, 3], own[:, 0] + own[:, 3]])),
            )
        columns = np.hstack([moves[np.minimum(steps[is_held] + lead, len(moves) - 1)] for lead in (0, 1)])
        with np.errstate(all="ignore"):
            return is_held.sum() > 10 and bool((np.corrcoef(sizes[is_held], columns.T)[0, 1:] > 0.8).any())

    def _names(self, site: Site) -> str:
        symbols = list(dict.fromkeys(self._lab.panel.assets[each].bars.symbol for each in sorted(site.moved)))
        if len(symbols) > 1 and len(site.moved) == len(self._lab.panel.assets):
            return "all its assets"
        return (
            " and ".join(symbols)
            if len(symbols) < 3
            else f"{', '.join(symbols[:2])} and {len(symbols) - 2} more"
        )


def _run(lab: Lab) -> None:
    if SingleBars(lab).search():
        return
    if lab.failed_runs > lab.runs / 2:
        lab.doubt = f"The strategy fails on {lab.failed_runs} of {lab.runs} altered copies of its prices."
    else:
        lab.passed.append(f"In {lab.runs} runs with one bar altered, none paid more than a real position would.")


EXPERIMENT = Experiment("single bars", lambda lab: lab.subject.keeps_own_books and not lab.faults, _run)
