"""A sign of a fault on one bar, in words that a person can check."""

import numpy as np

from backcheck.audit.experiments._lab import Lab
from backcheck.audit.experiments._payoff import Sign
from backcheck.audit.experiments._sites import Site


def described(sign: Sign, site: Site, names: str, lab: Lab) -> str:
    day, (first, second) = lab.panel.label(site.step), sign.shapes
    one, other = (f"{profit + 0:+.1%}".replace("-0.0", "+0.0") for profit in sign.profits)
    if sign.cause == "side":
        return (
            f"Had {names} moved {first.close:+.0%} on {day}, it would have booked {one} for that bar; had "
            "the move "
            f"been {second.close:+.0%}, {other}. No position that was fixed beforehand gives both."
        )
    if sign.cause == "size":
        return (
            f"Had {names} moved {first.close:+.0%} on {day}, it would have booked {one} for that bar, and "
            "for twice "
            f"that move only {other}. Its size is set with that bar already known."
        )
    if sign.cause == "volume":
        return (
            f"With {names} moving {first.close:+.0%} on {day}, it books {one} for that bar on heavy volume "
            "and "
            f"{other} on "
            "light. A bar's volume is not known until it closes."
        )
    if sign.cause == "gap":
        return (
            f"{_real_gap(sign, site, lab)}Had {names} opened {first.open:+.0%} away on {day} and stayed "
            "there, it "
            f"would have booked {one}: it trades at its order's price, which the market had jumped over."
        )
    if sign.cause == "extreme":
        extreme = "high" if first.high else "low"
        return (
            f"{_real_extreme(lab)}Had {names} touched {first.high + first.low:+.0%} on {day} and closed "
            "unchanged, "
            f"it would have booked {one}: it trades at the bar's {extreme}."
        )
    if sign.cause == "target_first":
        return (
            f"Had {names} reached both its stop and its target on {day} and closed beyond the stop, it "
            "would have "
            f"booked {one}, the target, and not the stop's {other}. A bar does not tell which came first."
        )
    price = "the open" if sign.cause == "open" else f"{sign.level:+.1%} from the open"
    return (
        f"Had {names} run {first.close:+.0%} from the open on {day}, it would have booked {one}, by a trade "
        "at "
        f"{price}. Had it only touched {second.high + second.low:+.1%}, there would have been no trade. So "
        "it takes "
        "that price once it knows the rest of the bar."
    )


def _real_gap(sign: Sign, site: Site, lab: Lab) -> str:
    """If the real bar opened beyond the order too."""
    if len(site.moved) > 1 or not sign.level:
        return ""
    [number] = site.moved
    bar, values = lab.panel.first_after(number, site.step - 1), lab.panel.assets[number].values
    real = values[bar, 0] / values[bar - 1, 3] - 1
    if real / sign.level <= 1:
        return ""
    return (
        f"On {lab.panel.label(site.step)} the market opened {real:+.1%} away, and it was filled at "
        f"{sign.level:+.1%}. "
    )


def _real_extreme(lab: Lab) -> str:
    for fill in lab.subject.observed.fills:
        for number, asset in enumerate(lab.panel.assets):
            bar = min(lab.panel.first_after(number, fill.bar - 1), len(asset.values) - 1)
            for prices in (asset.values[bar], asset.bars.frame.to_numpy()[bar]):
                is_there = np.isclose(prices[:4], fill.price, rtol=1e-6)
                if is_there[2 if fill.size > 0 else 1] and is_there.sum() == 1:
                    verb, extreme = ("bought", "low") if fill.size > 0 else ("sold", "high")
                    return (
                        f"On {lab.panel.label(fill.bar)} it {verb} at {fill.price:,.2f}, the bar's "
                        f"{extreme}. "
                    )
    return ""
