"""Write the evidence for a fault that was found by altering one bar, so that a person can check it.

A probe identifies the altered bar by its step (an index into the timeline) and its assets. A shape is one
version of that bar's prices and volume. A counterexample is a pair of shapes with the profit that the
strategy reported on each. No honest strategy could make both profits.
"""

import numpy as np

from backcheck.audit.experiments._lab import Lab
from backcheck.audit.experiments._payoff import Counterexample
from backcheck.audit.experiments._probes import Probe
from backcheck.market import Panel

_MAX_SYMBOLS_NAMED = 2


def name_assets(probe: Probe, panel: Panel) -> str:
    """Return the probe's assets in a few words."""
    symbols = list(dict.fromkeys(panel.assets[number].bars.symbol for number in sorted(probe.assets)))
    if len(symbols) > 1 and len(probe.assets) == len(panel.assets):
        return "all its assets"
    if len(symbols) <= _MAX_SYMBOLS_NAMED:
        return " and ".join(symbols)
    return f"{', '.join(symbols[:_MAX_SYMBOLS_NAMED])} and {len(symbols) - _MAX_SYMBOLS_NAMED} more"


def describe(example: Counterexample, probe: Probe, lab: Lab) -> str:
    """Return the evidence for the fault that a counterexample shows."""
    day, assets = lab.panel.label(probe.step), name_assets(probe, lab.panel)
    first, second = example.shapes
    first_profit, second_profit = (f"{profit:+z.1%}" for profit in example.profits)
    match example.cause:
        case "side":
            return (
                f"Had {assets} moved {first.close:+.0%} on {day}, it would have booked {first_profit} for "
                f"that bar. Had the move been {second.close:+.0%}, it would have booked {second_profit}. "
                "No position that was fixed beforehand gives both."
            )
        case "size":
            return (
                f"Had {assets} moved {first.close:+.0%} on {day}, it would have booked {first_profit} for "
                f"that bar, and for twice that move only {second_profit}. Its size is set with that bar "
                "already known."
            )
        case "volume":
            return (
                f"With {assets} moving {first.close:+.0%} on {day}, it books {first_profit} for that bar on "
                f"heavy volume and {second_profit} on light. A bar's volume is not known until it closes."
            )
        case "gap":
            return (
                f"{_real_gap_text(example, probe, lab.panel)}Had {assets} opened {first.open:+.0%} away on "
                f"{day} and stayed there, it would have booked {first_profit}: it trades at its order's "
                "price, which the market had jumped over."
            )
        case "extreme":
            return (
                f"{_real_fill_text(lab)}Had {assets} touched {first.high + first.low:+.0%} on {day} "
                f"and closed unchanged, it would have booked {first_profit}: it trades at the bar's "
                f"{'high' if first.high else 'low'}."
            )
        case "target_first":
            return (
                f"Had {assets} reached both its stop and its target on {day} and closed beyond the stop, it "
                f"would have booked the target's {first_profit} and not the stop's {second_profit}. A bar "
                "does not tell which came first."
            )
    price = "the open" if example.cause == "open" else f"{example.level:+.1%} from the open"
    return (
        f"Had {assets} run {first.close:+.0%} from the open on {day}, it would have booked {first_profit}, "
        f"by a trade at {price}. Had the price only touched {second.high + second.low:+.1%}, there would "
        "have been no trade. So it takes that price once it knows the rest of the bar."
    )


def _real_gap_text(example: Counterexample, probe: Probe, panel: Panel) -> str:
    """Return a sentence if the real bar also opened beyond the order's price. Otherwise return ""."""
    if len(probe.assets) > 1 or not example.level:
        return ""
    [number] = probe.assets
    bar, values = panel.first_after(number, probe.step - 1), panel.assets[number].values
    real_gap = values[bar, 0] / values[bar - 1, 3] - 1
    if real_gap / example.level <= 1:
        return ""
    return (
        f"On {panel.label(probe.step)} the market opened {real_gap:+.1%} away, and the order was filled at "
        f"{example.level:+.1%}. "
    )


def _real_fill_text(lab: Lab) -> str:
    """Return a sentence about a real purchase at a bar's low or sale at its high, if there is one."""
    for fill in lab.subject.observed.fills:
        verb, extreme, column = ("bought", "low", 2) if fill.size > 0 else ("sold", "high", 1)
        for number, asset in enumerate(lab.panel.assets):
            bar = min(lab.panel.first_after(number, fill.bar - 1), len(asset.values) - 1)
            # The script may have traded on adjusted prices or on unadjusted prices.
            for prices in (asset.values[bar], asset.bars.frame.to_numpy()[bar]):
                matches = np.isclose(prices[:4], fill.price, rtol=1e-6)
                if matches[column] and matches.sum() == 1:
                    day = lab.panel.label(fill.bar)
                    return f"On {day} it {verb} at {fill.price:,.2f}, the bar's {extreme}. "
    return ""
