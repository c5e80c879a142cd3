"""Runs a whole backtest script on the real prices, finds its equity curve, and computes its metrics.

This is the first run. The audit's experiments later rerun the script on altered prices, through a
`ScriptSubject`. The script's result is its equity curve, which has to be found among its variables. A
`Target` says which variable holds the result. A doubt is a reason why the audit is inconclusive. A panel
holds the bars of all assets. Plain prices are not adjusted for dividends.
"""

import re
from dataclasses import replace
from functools import partial

import numpy as np

from backcheck.audit import _findings as findings
from backcheck.audit._findings import Finding
from backcheck.audit._first_run import FirstRun
from backcheck.audit._metrics import compute_metrics
from backcheck.audit._observation import Observation
from backcheck.audit._program import Code, Form
from backcheck.audit._scoring import Scoring
from backcheck.audit._script_findings import (
    UNKNOWN_PAYMENTS,
    as_candidates,
    equity_advice,
    payment_findings,
    result_findings,
    served_findings,
)
from backcheck.audit._script_subject import ScriptSubject
from backcheck.audit._track import script_track
from backcheck.audit.blame import Edit, Sources
from backcheck.audit.claims import format_metric
from backcheck.audit.experiments._impossible_prices import without_impossible_prices
from backcheck.audit.results import Match, Ranking, find_payments, search_result
from backcheck.engine import Failure, WholeScript, WholeScriptReport
from backcheck.errors import InputError
from backcheck.guest.location import MAIN_FILE
from backcheck.guest.script.survey import Target
from backcheck.market import Floats, Window
from backcheck.options import AuditOptions

_TRADING_DAYS_PER_YEAR = 252
# Dividends that change the annual return by less than this are not worth a finding.
_MIN_DIVIDEND_EFFECT = 0.005
_RETURN_TOLERANCE = 1e-4  # A relative tolerance for total returns. Adjusted prices have rounding errors.
_NEVER_TRADED_MESSAGE = re.compile(r"(?i)(return|profit)[^\n\d]*\b0\.0+\b|no trades|trades\W+0\b")
# Only the end of the output is searched for a statement that the script never traded.
_OUTPUT_TAIL_CHARACTERS = 300


class NoBacktestError(InputError):
    """The file is not a backtest: it has no strategy, or it runs but keeps no equity curve or returns."""


def run_script(code: Code, script: WholeScript, options: AuditOptions, form: Form = "script") -> FirstRun:
    """Run a script on the real prices. Raises `UnservedError`, `NoBacktestError` or another `InputError`."""
    first_run = FirstRun(
        form=form, code=code, rerun_edited=partial(_rerun_edited, code, script, options, form)
    )
    outcome = search_result(script, options.first_run_seconds)
    if isinstance(outcome, Failure):
        first_run.findings.append(findings.failure_finding(outcome))
        return first_run
    report, ranking = outcome
    _record_inputs(first_run, script, report)
    failure = script.failure(report)
    if failure and not _fails_after_result(failure, ranking):
        first_run.findings.insert(0, findings.failure_finding(failure))
        return first_run
    first_run.ran = True
    for remark in report.remarks:
        first_run.findings.append(Finding(level="warning", topic="runs", name="withheld", message=remark))
    if failure:
        message = f"After printing its result, the script fails. {failure.detail}"
        update = {"level": "warning", "name": "fails_late", "message": message}
        first_run.findings.append(findings.failure_finding(failure).model_copy(update=update))
    if target := _choose_result(first_run, report, ranking, options.equity):
        _load_result(first_run, script, target, options)
    return first_run


def _rerun_edited(code: Code, script: WholeScript, options: AuditOptions, form: Form, edit: Edit) -> FirstRun:
    if edit.file == MAIN_FILE:
        code = Code(edit.text[code.first_line - 1 :], code.first_line)
    return run_script(code, script.with_edit(*edit), options, form)


def _record_inputs(first_run: FirstRun, script: WholeScript, report: WholeScriptReport) -> None:
    """Record in `first_run` which prices, source files and libraries the script used."""
    first_run.served = served = script.serving.account(report.used)
    panel = script.serving.panel
    first_run.sources = Sources(script.files)
    first_run.versions = report.versions
    first_run.modules = script.modules
    first_run.prices = [(asset.source or asset).bars for asset in panel.assets]
    symbols = dict.fromkeys(symbol for source in served for symbol in source.symbols)
    first_run.symbols = list(symbols) or panel.symbols
    first_run.is_synthetic = any(source.is_synthetic for source in served)
    first_run.findings += served_findings(served)


def _fails_after_result(failure: Failure, ranking: Ranking) -> bool:
    """Return whether the script had printed its result before it failed, as when only a chart fails."""
    best = ranking.best
    has_result = best and best.printed and not best.summary.only_holds and not ranking.unexplained
    return bool(has_result) and failure.name not in ("timeout", "resource_limit")


def _choose_result(
    first_run: FirstRun, report: WholeScriptReport, ranking: Ranking, equity: str | None
) -> Target | None:
    """Return where the script's result is, or None if it has no trustworthy result.

    `equity` is the value of --equity. The reasons for the choice are recorded in `first_run`.
    """
    best = ranking.best
    first_run.candidates = as_candidates(ranking.others)
    if not equity:
        never_traded = _NEVER_TRADED_MESSAGE.search(report.output[-_OUTPUT_TAIL_CHARACTERS:])
        if never_traded and (ranking.unexplained or not best):
            message = f"It never holds a position, and prints {never_traded[0]!r}."
            first_run.findings.append(
                Finding(level="problem", topic="runs", name="never_in_position", message=message)
            )
            return None
        if ranking.unexplained:
            first_run.candidates = as_candidates([best, *ranking.others] if best else [])
            first_run.doubt = (
                f"It prints {ranking.unexplained!r}, and no series that it keeps gives that figure. "
                f"{equity_advice(first_run.candidates)}"
            )
            return None
    if best is None or best.summary.length < 2 or (not equity and _is_only_a_price(best)):
        raise _no_result_error(equity)
    first_run.findings += result_findings(best, is_named=bool(equity))
    if ranking.is_tied and not equity:
        advice = equity_advice(first_run.candidates)
        first_run.doubt = f"It reports several results, and only {best.reference} was tested. {advice}"
    elif printed_candidates := [candidate for candidate in first_run.candidates if candidate.is_printed]:
        message = f"It prints other results too, which were not tested. {equity_advice(printed_candidates)}"
        first_run.findings.append(
            Finding(level="note", topic="result", name="other_results", message=message)
        )
    return ranking.target


def _is_only_a_price(match: Match) -> bool:
    """Return whether a series only tracks an asset's price, and is not printed as a return or a profit."""
    printed = match.printed.figure.text if match.printed else ""
    is_printed_as_result = re.search(r"(?i)return|profit|final", printed)
    return match.summary.only_holds and match.reference.kind != "run" and not is_printed_as_result


def _no_result_error(equity: str | None) -> InputError:
    if equity:
        return InputError(
            f"--equity names {equity}, which is no series of equity or returns when the script ends. "
            "Without --equity, the audit lists those that it finds."
        )
    return NoBacktestError(
        "It runs, but it is no backtest: it keeps no equity curve, no returns of a strategy and no account. "
        "If it does, name that variable with --equity."
    )


def _load_result(first_run: FirstRun, script: WholeScript, target: Target, options: AuditOptions) -> None:
    """Rerun the script to get its equity curve, then set `first_run.metrics` and `first_run.subject`."""
    panel = script.serving.panel
    first_run.framework = target.reference.framework
    first_run.name = first_run.equity = str(target.reference)
    first_run.traded = tuple(range(len(panel.assets)))
    result = script.fetch(panel, target)
    if result is None:
        first_run.doubt = f"A second run on the same prices did not give {target.reference} again."
        return
    first_run.cash = result.start
    first_run.rejections = result.trading.rejections if result.trading else 0
    observed = Observation.of(result, panel) if panel.assets else None
    if observed is None or len(observed.steps) < 2:
        _score_without_dates(first_run, result.values, has_prices=bool(panel.assets))
        return
    reinvested = _run_with_dividends(first_run, script, target, observed)
    if result.trading is None and not target.deposits:
        fetch = partial(script.fetch, target=target)
        # A price of 0 cannot be flattened, and the jump that it leaves would look like a payment.
        sound_panel = without_impossible_prices(panel)
        if payments := find_payments(
            fetch, sound_panel, script.numbers, uses_plain_prices=bool(first_run.needs_plain_prices)
        ):
            if payments.deposits and target.form == "level":
                # Start again, now subtracting the deposits.
                _load_result(first_run, script, target._replace(deposits=payments.deposits), options)
            else:
                first_run.doubt = UNKNOWN_PAYMENTS
            return
    first_run.findings += payment_findings(result)
    first_run.sources = Sources.of_script(script.files, target, calls_strategy=first_run.form == "function")
    subject = first_run.subject = ScriptSubject(script, target, observed, first_run.sources)
    _score(
        first_run, subject, float(result.values[-1] - 1), Window.of(options.start, options.end), reinvested
    )


def _run_with_dividends(
    first_run: FirstRun, script: WholeScript, target: Target, observed: Observation
) -> Observation | None:
    """Run the script with adjusted prices in place of plain ones, and record whether its result changes."""
    panel = script.serving.panel
    if not observed.returns.any() or all(asset.dividend_factors is None for asset in panel.assets):
        return None
    result = script.fetch(replace(panel, reinvests=True), target)
    reinvested = Observation.of(result, panel) if result else None
    if reinvested:
        totals = (reinvested.over(0, len(panel)), observed.over(0, len(panel)))
        first_run.needs_plain_prices = not np.isclose(*totals, rtol=_RETURN_TOLERANCE)
    return reinvested


def _score_without_dates(first_run: FirstRun, curve: Floats, *, has_prices: bool) -> None:
    """Set the metrics of an equity curve that cannot be matched to dates. The audit is then inconclusive."""
    with np.errstate(all="ignore"):
        returns = np.nan_to_num(curve / np.append(1, curve[:-1]) - 1, posinf=0, neginf=0)
    first_run.metrics = compute_metrics(returns, _TRADING_DAYS_PER_YEAR).model_copy(
        update={"total_return": curve[-1] - 1, "exposure": float((returns != 0).mean())}
    )
    reason = "Its result has no dates."
    if not has_prices:
        reason = "It reads no prices by yfinance or from a file, so its prices are made up or out of reach."
    first_run.doubt = f"{reason} Its Sharpe ratio counts each value as one day."


def _score(
    first_run: FirstRun,
    subject: ScriptSubject,
    total_return: float,
    window: Window,
    reinvested: Observation | None,
) -> None:
    """Set `first_run.metrics`. Buy-and-hold includes dividends only if the script's result does.

    `reinvested` is the script's run on dividend-adjusted prices, if such a run was made.
    """
    panel, observed = subject.panel, subject.observed
    with_dividends = not first_run.needs_plain_prices
    scoring = first_run.scoring = Scoring.of_result(observed, panel, window, with_dividends=with_dividends)
    stretch = scoring.stretch
    if len(stretch) < 2:
        raise InputError(
            f"Too few bars to score {window}: its result runs from {stretch.bars.label(1)} to "
            f"{stretch.bars.label(-1)}."
        )
    closes = panel.closes(scoring.steps, with_dividends=with_dividends).T
    symbols = [asset.bars.symbol for asset in panel.assets]
    first_run.track = script_track(observed, scoring.steps, dict(zip(symbols, closes, strict=True)))
    first_run.bars_hash = panel.fingerprint
    metrics = stretch.strategy_metrics(first_run.track)
    # With no --start or --end, report the script's own total return, which may be below -100%.
    if window == Window():
        metrics = metrics.model_copy(update={"total_return": total_return})
    first_run.metrics = metrics
    first_run.findings += findings.trading_findings(metrics, None, 0)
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
