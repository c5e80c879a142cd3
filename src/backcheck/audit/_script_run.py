"""The first run of a whole script: what it was served, and which series is its result."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from backcheck.audit import _findings as findings
from backcheck.audit._findings import Finding
from backcheck.audit._first_run import FirstRun
from backcheck.audit._metrics import figures
from backcheck.audit._observation import Observation
from backcheck.audit._program import Code, Form
from backcheck.audit._scoring import Scoring
from backcheck.audit._script_subject import ScriptSubject
from backcheck.audit._track import script_track
from backcheck.audit.blame import Sources
from backcheck.audit.claims._checking import shown
from backcheck.engine import Candidate, Failure, HarnessReport, Result, Served, WholeScript
from backcheck.errors import InputError
from backcheck.guest.location import MAIN_FILE, Location
from backcheck.market import Window
from backcheck.options import AuditOptions

_DAYS_IN_A_YEAR = 252
_DIVIDENDS_THAT_MATTER = 0.005


class NoBacktestError(InputError):
    """The script ran, and kept no account of any trading."""


def run_script(code: Code, script: WholeScript, options: AuditOptions, form: Form = "script") -> FirstRun:
    """Raises `UnservedError` or `NoBacktestError`."""
    found = FirstRun(
        form=form,
        code=code,
        rerun_edited=lambda edit: run_script(
            Code(edit.text[code.first_line - 1 :], code.first_line),
            script.with_code(edit.text),
            options,
            form,
        ),
    )
    report = script.first_run(options.budget)
    if isinstance(report, Failure):
        found.findings.append(findings.of_failure(report))
        return found
    found.served, found.versions = script.serving.account(report.used), report.versions
    found.modules, found.prices = script.modules, [each.bars for each in script.serving.panel.assets]
    found.symbols = (
        list(dict.fromkeys(symbol for each in found.served for symbol in each.symbols))
        or script.serving.panel.symbols
    )
    found.is_synthetic = any(each.is_synthetic for each in found.served)
    failure, result = script.failure(report), report.result
    if failure and not (
        result
        and result.printed
        and not report.only_holds
        and not report.unexplained
        and failure.name != "timeout"
    ):
        found.findings += [findings.of_failure(failure), *_of_prices(found.served)]
        return found
    found.ran, found.candidates = True, report.others
    found.findings += _of_prices(found.served)
    found.findings += [
        Finding(level="warning", topic="runs", name="withheld", message=each) for each in report.remarks
    ]
    if failure:
        message = f"After printing its result, it fails. {failure.detail}"
        found.findings.append(
            Finding(level="warning", topic="runs", name="fails_late", message=message, line=failure.line)
        )
    idle = re.search(r"(?i)(return|profit)[^\n\d]*\b0\.0+\b|no trades|trades\W+0\b", report.output[-300:])
    if idle and (report.unexplained or not result) and not options.equity:
        message = f"It never holds a position, and prints {idle[0]!r}."
        found.findings.append(
            Finding(level="problem", topic="runs", name="never_in_position", message=message)
        )
    elif report.unexplained and not options.equity:
        found.candidates = [*_as_candidate(result), *report.others]
        found.doubt = (
            f"It prints {report.unexplained!r}, and no series that it keeps gives that "
            f"figure.{_listed(found.candidates)}"
        )
    elif result and len(result.curve) >= 16 and (options.equity or not _is_a_price(result, report)):
        _take(result, report, found, script, options)
    elif options.equity:
        raise InputError(
            f"--equity names {options.equity}, which is no series of equity or returns when the script ends. "
            "Without --equity, the audit lists those that it finds."
        )
    else:
        raise NoBacktestError(
            "It runs, but it is no backtest: it keeps no equity curve, no returns of a strategy and no "
            "account. "
            "If it does, name that variable with --equity."
        )
    return found


def _take(
    result: Result, report: HarnessReport, found: FirstRun, script: WholeScript, options: AuditOptions
) -> None:
    target, panel = result.target, script.serving.panel
    curve = np.nan_to_num(np.frombuffer(result.curve[: len(result.curve) // 8 * 8], "<f8"))
    if target is None:
        return
    found.framework, found.equity, found.cash = target.framework, target.name, result.start
    found.rejections = result.trading.rejections if result.trading else 0
    how = (
        "as --equity says"
        if options.equity
        else f"which gives what it prints: {result.printed!r}"
        if result.printed
        else "though nothing that it prints confirms that"
    )
    message = f"Its result is {target.name}, {how}."
    if target.form in ("summed", "cumulative") and result.start not in (1, 100):
        message += f" That is a profit, and is taken as one on {result.start:,.2f}."
    found.findings.append(
        Finding(
            level="ok" if result.printed or options.equity or result.trading else "warning",
            topic="result",
            name="equity",
            message=message,
        )
    )
    if report.only_holds:
        message = "That series only holds the asset. If the script has another result, name it with --equity."
        found.findings.append(Finding(level="warning", topic="result", name="only_holds", message=message))
    if report.ties and not options.equity:
        found.doubt = (
            f"It reports several results, and only {target.name} was tested.{_listed(report.others)}"
        )
    elif rivals := [each for each in report.others if each.is_printed]:
        found.findings.append(
            Finding(
                level="note",
                topic="result",
                name="other_results",
                message=f"It prints other results too, which were not tested.{_listed(rivals)}",
            )
        )
    observed = Observation.of(result, panel) if panel.assets else None
    if observed is None or len(observed.steps) < 2:
        with np.errstate(all="ignore"):
            returns = np.nan_to_num(curve / np.append(1, curve[:-1]) - 1, posinf=0, neginf=0)
        found.metrics = figures(returns, _DAYS_IN_A_YEAR).model_copy(
            update={"total_return": curve[-1] - 1, "exposure": float((returns != 0).mean())}
        )
        why = (
            "Its result has no dates"
            if panel.assets
            else "It reads no prices by yfinance or from a file, so its prices are made up or out of reach"
        )
        found.doubt = f"{why}. Its Sharpe ratio takes each value for a day's."
        return
    roots = {target.line} if target.line and target.framework != "pandas" else {target.line or 0}
    names = set() if target.framework != "pandas" else _names_in(target.name)
    found.sources = Sources(
        {MAIN_FILE: script.code},
        frozenset(Location(MAIN_FILE, line) for line in roots if line),
        frozenset(names | ({"strategy"} if found.form == "function" and len(names) < 2 else set())),
        Location(MAIN_FILE, target.printed_on) if target.printed_on else None,
    )
    found.subject = subject = ScriptSubject(script, observed, found.sources)
    pays = any(each.dividend_factors is not None for each in panel.assets) and observed.returns.any()
    [reinvested] = subject.observe([replace(panel, reinvests=True)]) if pays else [None]
    is_plain = reinvested is not None and not np.isclose(
        reinvested.over(0, len(panel)), observed.over(0, len(panel)), 1e-4
    )
    found.needs_plain_prices = None if reinvested is None else is_plain
    window = Window.of(options.start, options.end)
    found.scoring = scoring = Scoring.of_result(observed, panel, window, with_dividends=not is_plain)
    stretch = scoring.stretch
    if len(stretch) < 2:
        raise InputError(
            f"Too few bars to score {window}: its result runs from {stretch.bars.label(1)} to "
            f"{stretch.bars.label(-1)}."
        )
    closes = panel.closes(scoring.steps, with_dividends=not is_plain).T
    by_symbol = {each.bars.symbol: own for each, own in zip(panel.assets, closes, strict=True)}
    found.track, found.bars_hash = script_track(observed, scoring.steps, by_symbol), panel.fingerprint
    found.metrics = stretch.of_strategy(found.track)
    if window == Window():
        found.metrics = found.metrics.model_copy(update={"total_return": float(curve[-1] - 1)})
    found.findings += findings.of_trading(found.metrics, None, 0)
    if found.rejections:
        message = f"{found.rejections:,} of its orders were silently rejected for lack of cash."
        found.findings.append(
            Finding(level="warning", topic="orders", name="orders_rejected", message=message)
        )
    if reinvested and is_plain:
        other = stretch.figures(reinvested.at(scoring.steps))
        if abs(other.annual_return - found.metrics.annual_return) > _DIVIDENDS_THAT_MATTER:
            message = (
                "It uses prices that leave out dividends. On adjusted prices it returns "
                f"{shown('return', other.total_return)} "
                f"and not {shown('return', found.metrics.total_return)}."
            )
            found.findings.append(Finding(level="note", topic="prices", name="dividends", message=message))


def _is_a_price(result: Result, report: HarnessReport) -> bool:
    """A series that only follows an asset is a result only if the script prints it as a return."""
    return (
        report.only_holds
        and not result.trading
        and not re.search(r"(?i)return|profit|final", result.printed or "")
    )


def _names_in(name: str) -> set[str]:
    """The variables and columns in the name of a series, as `Flow` spells them."""
    path = re.split(r" in \w+\(|, over the loop", name)[0]
    columns = {
        f".{each.lower()}" for each in re.findall(r"\['([^']*)'\]", path) + re.findall(r"\.(\w+)", path)
    }
    return columns | set(re.findall(r"(?<![.'\w])[A-Za-z_]\w*", path))


def _as_candidate(result: Result | None) -> list[Candidate]:
    if not (result and result.target and len(result.curve) >= 8):
        return []
    return [
        Candidate(
            name=result.target.name, total=np.frombuffer(result.curve[-8:], "<f8")[0] - 1, is_printed=False
        )
    ]


def _listed(candidates: list[Candidate]) -> str:
    if not candidates:
        return " Keep its equity for each bar in a variable, and name that with --equity."
    return (
        " --equity picks one of: "
        + "; ".join(f"{each.name} ({shown('return', each.total)})" for each in candidates)
        + "."
    )


def _of_prices(served: list[Served]) -> Iterator[Finding]:
    """One finding for all that is as asked, and one for each thing that is not."""

    def described(each: Served) -> str:
        return f"{each.asked} from {each.source}" + (
            f", {each.start} to {each.end}" if each.start else ", with no bars"
        )

    plain = [each for each in served if not each.is_synthetic and not each.is_stand_in and each.start]
    if plain:
        more = f"; and {len(plain) - 4} more" if len(plain) > 4 else ""
        yield Finding(
            level="ok",
            topic="prices",
            name="served",
            message=f"Served {'; '.join(map(described, plain[:4]))}{more}.",
        )
    if made_up := [symbol for each in served if each.is_synthetic for symbol in each.symbols]:
        message = (
            f"Served synthetic bars for {', '.join(made_up[:12])}. Its figures say nothing of the real "
            "market."
        )
        yield Finding(level="note", topic="prices", name="synthetic", message=message)
    for each in served:
        if each not in plain and not each.is_synthetic:
            message = f"Served {described(each)}{', which has another name' if each.is_stand_in else ''}."
            yield Finding(level="warning", topic="prices", name="stand_in", message=message)
