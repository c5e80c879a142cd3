"""The first run of a class or a function, on bars and terms that Backcheck chooses."""

import numpy as np

from backcheck.audit import _findings as findings
from backcheck.audit._first_run import FirstRun
from backcheck.audit._metrics import BarWindow
from backcheck.audit._program import Code, DefinedForm
from backcheck.audit._scoring import Scoring
from backcheck.audit._subjects import ClassSubject, FunctionSubject
from backcheck.audit.blame import Sources
from backcheck.engine import Backtest, Engine, Failure
from backcheck.errors import InputError, UnscoredError
from backcheck.market import Market, parse_timeframe
from backcheck.options import AuditOptions

_LARGEST_POSITION = 1e6
_USUAL_CASH = 100_000


class OwnResultError(Exception):
    """The function reckons its own returns, in the column that this names, and must be judged on those."""


def run_defined(
    code: Code, form: DefinedForm, scored: BarWindow, engine: Engine, options: AuditOptions
) -> FirstRun:
    bars, cash, commission = scored.bars, options.cash or _USUAL_CASH, options.commission or 0
    found = FirstRun(
        form=form,
        code=code,
        rerun_edited=lambda edit: run_defined(
            Code(edit.text[code.first_line - 1 :], code.first_line), form, scored, engine, options
        ),
        sources=Sources.of_function(code.padded),
        framework="backtrader" if form == "class" else "pandas",
        scoring=Scoring(np.arange(len(bars)), scored),
        symbols=[bars.symbol],
        is_synthetic=options.data in (None, "synthetic"),
        prices=[bars],
        bars_hash=bars.fingerprint,
        cash=cash,
        commission=commission,
    )
    run: Backtest | None = None
    failure = code.syntax_error
    if not failure and form == "class":
        run = engine.run(code.padded, bars, cash=cash, commission=commission, watch=True, unpatched=True)
        if not (failure := run.error):
            found.subject = subject = ClassSubject(
                engine, code.padded, bars, run, cash=cash, commission=commission
            )
            # Its hundreds of reruns may take the fast loop, once that has given the very same run.
            fast = engine.run(code.padded, bars, cash=cash, commission=commission, watch=True)
            subject.is_unpatched = fast.engine == "stock" or (fast.fills, fast.final_value) != (
                run.fills,
                run.final_value,
            )
            found.track = subject.track
            found.rejections = run.reported.rejections
    elif not failure:
        failure = _call(found, scored, engine, commission)
    if failure:
        found.findings.append(findings.of_failure(failure))
    elif found.track:
        found.ran, found.metrics = True, scored.of_strategy(found.track)
        leverage = float(np.abs(scored.cut(found.track.exposure)).max())
        found.findings += findings.of_trading(found.metrics, run, leverage)
    return found


def _call(found: FirstRun, scored: BarWindow, engine: Engine, commission: float) -> Failure | None:
    bars, code = scored.bars, found.code.padded
    [call] = engine.call(code, bars, [len(bars)])
    if call.own_result:
        raise OwnResultError(call.own_result)
    if call.signal is None:
        return call.failure
    if (sizes := np.abs(call.signal)).max() > _LARGEST_POSITION:
        detail = f"On {bars.label(int(sizes.argmax()))} its position is {sizes.max():g}."
        return Failure("invalid_signal", detail, "A position is a share of the account: 1 is fully long.")
    found.subject = subject = FunctionSubject(
        engine, code, bars, call.signal, call.seconds, commission=commission
    )
    found.track = subject.track
    return None


def scored_bars(market: Market, symbol: str | None, timeframe: str | None) -> BarWindow:
    interval = parse_timeframe(timeframe)
    listed = market.symbols(interval)
    if listed is not None and not symbol:
        if len(listed) != 1:
            raise InputError(
                f"An audit is of one asset. Name one in {market.name} with --symbol: "
                f"{', '.join(listed[:20])}."
            )
        [symbol] = listed
    if listed is None and not (symbol or market.is_synthetic or market.is_one_file):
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
