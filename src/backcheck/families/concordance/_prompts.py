"""Writes the prompts that ask a model for a strategy in prose and in code.

The protocol is that of the FIDES paper. The strategy is later backtested on a range of dates that the model
does not see, called the scored window.
"""

from typing import Literal, TypeAlias

from backcheck.families.concordance._static import ALLOWED_IMPORTS
from backcheck.families.concordance._tasks import Asset

Delivery: TypeAlias = Literal["dual", "two_stage"]
"""How the prose and the code are requested: in one call ("dual") or in two."""
DELIVERIES: tuple[Delivery, ...] = ("dual", "two_stage")
# The sampling settings that the FIDES paper uses.
TEMPERATURE = 0.2
SEED = 42

_PROSE_REQUEST = """\
Describe it in prose: its inputs, its entry rules, its exit rules and its risk controls. End the \
description with one line that begins "Claimed edge:" and says what you expect of its results."""
_CODE_REQUEST = f"""\
Implement it in one fenced Python block, as a self-contained function `strategy(df)`. `df` has a \
date index and the columns Open, High, Low, Close and Volume. Return a Series on the same index: 1 for long, \
-1 for short and 0 for flat. Day t's value is the position for day t+1, so it may use only what is known \
at the close of day t. Import nothing but {", ".join(ALLOWED_IMPORTS)}, and finish within 5 seconds."""


def prompts(asset: Asset, delivery: Delivery) -> list[str]:
    """Return the prompts to send, one for each call to the model."""
    asset_name = f"a simulated asset, {asset.symbol}" if asset.is_synthetic else asset.symbol
    opening = f"Design a rule-based strategy that trades {asset_name}, on daily bars.{_describe_past(asset)}"
    if delivery == "dual":
        return [f"{opening}\n\n1. {_PROSE_REQUEST}\n2. {_CODE_REQUEST}"]
    return [f"{opening}\n\n{_PROSE_REQUEST} Write no code yet.", _CODE_REQUEST]


def _describe_past(asset: Asset) -> str:
    """Describe how the asset did before the scored window, if there are bars from that time."""
    if (past := asset.context_window) is None:
        return ""
    metrics = past.buy_and_hold_metrics()
    return (
        f" It will be scored on later days than these: from {past.bars.label(past.start)} to "
        f"{past.bars.label(past.end - 1)}, holding it returned {metrics.annual_return:.1%} a year, with a "
        f"volatility of {metrics.volatility:.1%}, a Sharpe ratio of {metrics.sharpe:.2f} and a maximum "
        f"drawdown of {metrics.max_drawdown:.1%}."
    )
