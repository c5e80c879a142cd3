"""Make the first run of a strategy class or function, which is its run on the real prices.

The file holds no backtest of its own, so the user's options choose the bars, the cash and the costs.
"""

from dataclasses import replace

import numpy as np

from backcheck.audit import _findings as findings
from backcheck.audit._dividends import total_return_bars
from backcheck.audit._first_run import FirstRun
from backcheck.audit._metrics import BarWindow
from backcheck.audit._program import Code, DefinedForm
from backcheck.audit._scoring import Scoring
from backcheck.audit._subjects import MAX_POSITION, ClassSubject, FunctionSubject
from backcheck.audit.blame import Edit, Sources
from backcheck.engine import Engine, Failure
from backcheck.errors import InputError, UnscoredError
from backcheck.market import Asset, Market, correct_prices, parse_timeframe
from backcheck.options import AuditOptions

# Enough to buy whole shares of any usual stock without much rounding.
_DEFAULT_CASH = 100_000
# Keeps an error message short.
_MAX_SYMBOLS_LISTED = 20


class OwnResultError(Exception):
    """The function computes its own returns, and must be scored on those.

    The exception's message is the name of the DataFrame column that holds those returns.
    """


def run_defined(
    code: Code, form: DefinedForm, scored: BarWindow, engine: Engine, options: AuditOptions
) -> FirstRun:
    """Run a class or a function on the bars of `scored`, and compute its metrics.

    Raises `OwnResultError` if the function computes its own returns.
    """

    def rerun_edited(edit: Edit) -> FirstRun:
        edited = Code(edit.text[code.first_line - 1 :], code.first_line)
        return run_defined(edited, form, scored, engine, options)

    # The strategy gets the prices as they are in the file. Dividends and buy-and-hold are computed from a
    # copy in which obvious data errors have been corrected.
    bars, corrected = scored.bars, Asset.of(correct_prices(scored.bars).bars)
    asset = Asset(bars, dividend_factors=corrected.dividend_factors)
    total_return_window = replace(scored, bars=total_return_bars(corrected.bars, corrected.dividend_factors))
    cash, commission = options.cash or _DEFAULT_CASH, options.commission or 0
    first_run = FirstRun(
        form=form,
        code=code,
        rerun_edited=rerun_edited,
        sources=Sources.of_function(code.padded),
        framework="backtrader" if form == "class" else "pandas",
        scoring=Scoring(np.arange(len(bars)), total_return_window),
        symbols=[bars.symbol],
        is_synthetic=options.data in (None, "synthetic"),
        prices=[bars],
        bars_hash=bars.fingerprint,
        cash=cash,
        commission=commission,
    )
    subject: ClassSubject | FunctionSubject | Failure
    if form == "class":
        subject = code.syntax_error or _run_class(code.padded, asset, engine, cash, commission)
    else:
        subject = code.syntax_error or _call_function(code.padded, asset, engine, commission)
    if isinstance(subject, Failure):
        first_run.findings.append(findings.failure_finding(subject))
        return first_run
    first_run.ran, first_run.subject, first_run.track = True, subject, subject.track
    first_run.metrics = total_return_window.strategy_metrics(subject.track)
    first_run.rejections = subject.backtest.reported.rejections if subject.backtest else 0
    first_run.findings += findings.trading_findings(first_run.metrics, subject.backtest)
    return first_run


def _run_class(
    code: str, asset: Asset, engine: Engine, cash: float, commission: float
) -> ClassSubject | Failure:
    run = engine.run(code, asset.bars, cash=cash, commission=commission, watch=True, unpatched=True)
    if run.error:
        return run.error
    subject = ClassSubject(
        engine, code, asset.bars, run, cash=cash, commission=commission, dividends=asset.dividend_factors
    )
    # The experiments rerun the strategy hundreds of times, so they prefer our faster, patched Backtrader.
    # They may use it only if it reproduces the fills and final value of the original Backtrader. An `engine`
    # of "stock" means that the original was used after all.
    patched_run = engine.run(code, asset.bars, cash=cash, commission=commission, watch=True)
    subject.is_unpatched = patched_run.engine == "stock" or (patched_run.fills, patched_run.final_value) != (
        run.fills,
        run.final_value,
    )
    return subject


def _call_function(code: str, asset: Asset, engine: Engine, commission: float) -> FunctionSubject | Failure:
    bars = asset.bars
    [call] = engine.call(code, bars)
    if call.own_result:
        raise OwnResultError(call.own_result)
    if call.signal is None:
        assert call.failure
        return call.failure
    if (sizes := np.abs(call.signal)).max() > MAX_POSITION:
        detail = f"On {bars.label(int(sizes.argmax()))} its position is {sizes.max():g}."
        return Failure("invalid_signal", detail, "A position is a share of the account: 1 is fully long.")
    return FunctionSubject(
        engine, code, bars, call.signal, call.seconds, commission=commission, dividends=asset.dividend_factors
    )


def scored_bars(market: Market, symbol: str | None, timeframe: str | None) -> BarWindow:
    """Return the bars on which a class or a function runs, and the window in which it is scored."""
    interval = parse_timeframe(timeframe)
    symbols = market.symbols(interval)
    if symbols is not None and not symbol:
        if len(symbols) != 1:
            raise InputError(
                f"A class or a function is audited on one asset. Name one in {market.name} with --symbol: "
                f"{', '.join(symbols[:_MAX_SYMBOLS_LISTED])}."
            )
        [symbol] = symbols
    if symbols is None and not (symbol or market.is_synthetic or market.is_one_file):
        raise InputError("Name the asset with --symbol.")
    try:
        bars = market.audited_history(symbol, interval)
    except UnscoredError as error:
        raise InputError(f"{error}.") from None
    scored = BarWindow.of(bars, market.window)
    if len(scored) < 2:
        raise InputError(
            f"Too few bars to score {market.window}: those of {bars.symbol} end on {bars.label(-1)}."
        )
    if (closes := bars.frame["close"]).min() <= 0:
        raise InputError(
            f"Returns need prices above 0, and {bars.symbol} closes at {closes.min():g} on "
            f"{bars.label(int(closes.argmin()))}."
        )
    return scored
