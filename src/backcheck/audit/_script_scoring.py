"""Computes the metrics of one result of a whole script, which is an equity curve that the script reports.

A doubt is a reason why the audit is inconclusive. Plain prices are not adjusted for dividends.
"""

import numpy as np

from backcheck.audit import _findings as findings
from backcheck.audit._findings import Finding
from backcheck.audit._first_run import FirstRun
from backcheck.audit._metrics import compute_metrics
from backcheck.audit._observation import Observation
from backcheck.audit._scoring import Scoring
from backcheck.audit._subject import Subject
from backcheck.audit._track import script_track
from backcheck.audit.claims import format_metric
from backcheck.errors import InputError
from backcheck.market import Floats, Window
from backcheck.options import AuditOptions

_TRADING_DAYS_PER_YEAR = 252
# Dividends that change the annual return by less than this are not worth a finding.
_MIN_DIVIDEND_EFFECT = 0.005


def score_without_dates(first_run: FirstRun, curve: Floats, *, has_prices: bool) -> None:
    """Set the metrics of an equity curve that cannot be matched to dates. The audit is then inconclusive."""
    with np.errstate(all="ignore"):
        returns = np.nan_to_num(curve / np.append(1, curve[:-1]) - 1, posinf=0, neginf=0)
    first_run.metrics = compute_metrics(returns, _TRADING_DAYS_PER_YEAR).model_copy(
        update={"total_return": curve[-1] - 1, "exposure": float((returns != 0).mean())}
    )
    reason = "Its result has no dates."
    if not has_prices:
        reason = "It reads no prices from a file or a service, so its prices are made up or out of reach."
    first_run.doubt = f"{reason} Its Sharpe ratio counts each value as one day."


def score_result(
    first_run: FirstRun,
    subject: Subject,
    total_return: float,
    options: AuditOptions,
    reinvested: Observation | None,
) -> None:
    """Set `first_run.metrics`. Buy-and-hold includes dividends only if the script's result does.

    `reinvested` is the script's run on dividend-adjusted prices, if such a run was made.
    """
    panel, observed, window = subject.panel, subject.observed, Window.of(options.start, options.end)
    with_dividends = not first_run.needs_plain_prices
    scoring = first_run.scoring = Scoring.of_result(
        observed, panel, window, first_run.traded, with_dividends=with_dividends
    )
    stretch = scoring.stretch
    if len(stretch) < 2:
        raise InputError(
            f"Too few bars to score {window}: its result runs from {stretch.bars.label(1)} to "
            f"{stretch.bars.label(-1)}."
        )
    closes = panel.closes(scoring.steps, with_dividends=with_dividends).T
    symbols = [asset.bars.symbol for asset in panel.assets]
    traded_closes = {symbols[asset]: closes[asset] for asset in first_run.traded}
    first_run.track = script_track(observed, scoring.steps, traded_closes)
    first_run.bars_hash = panel.fingerprint
    metrics = stretch.strategy_metrics(first_run.track)
    # With no --start or --end, report the script's own total return, which may be below -100%.
    if window == Window():
        metrics = metrics.model_copy(update={"total_return": total_return})
    first_run.metrics = metrics
    first_run.findings += findings.trading_findings(metrics, None, is_script=True)
    if first_run.rejections:
        message = f"{first_run.rejections:,} of its orders were silently rejected for lack of cash."
        first_run.findings.append(
            Finding(level="warning", topic="orders", name="orders_rejected", message=message)
        )
    if reinvested and not with_dividends:
        adjusted = stretch.metrics(reinvested.at(scoring.steps))
        if abs(adjusted.annual_return - metrics.annual_return) > _MIN_DIVIDEND_EFFECT:
            message = (
                "It uses prices that leave out dividends. On adjusted prices it returns "
                f"{format_metric('return', adjusted.total_return)} "
                f"and not {format_metric('return', metrics.total_return)}."
            )
            first_run.findings.append(
                Finding(level="note", topic="prices", name="dividends", message=message)
            )
