"""Runs a whole backtest script on the real prices, finds its results, and computes their metrics.

This is the first run. The audit's experiments later rerun the script on altered prices, through a
`ScriptSubject`. A result is an equity curve that the script reports, and has to be found among its variables.
A doubt is a reason why the audit is inconclusive. A panel holds the bars of all assets.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

from backcheck.audit import _findings as findings
from backcheck.audit._findings import Finding
from backcheck.audit._first_run import FirstRun
from backcheck.audit._program import Code, Form
from backcheck.audit._script_findings import (
    UNKNOWN_PAYMENTS,
    as_candidates,
    equity_advice,
    payment_findings,
    result_findings,
    served_findings,
)
from backcheck.audit._script_scoring import score_result, score_without_dates
from backcheck.audit._script_subject import ScriptSubject
from backcheck.audit._shared_runs import SharedRuns
from backcheck.audit._untested_results import doubt_of_selection, untested_results
from backcheck.audit.blame import Edit, Sources
from backcheck.audit.experiments._impossible_prices import without_impossible_prices
from backcheck.audit.results import (
    UNCHECKED,
    UNDATED,
    Attributor,
    Curve,
    Evidence,
    Match,
    Reruns,
    Selection,
    Shortlist,
    find_payments,
    name_results,
    select,
    select_named,
    survey_script,
    traded_assets,
)
from backcheck.engine import Failure, Raised, WholeScript, WholeScriptReport
from backcheck.errors import InputError
from backcheck.guest.location import MAIN_FILE
from backcheck.guest.script.survey import Target
from backcheck.options import AuditOptions

_NEVER_TRADED_MESSAGE = re.compile(r"(?i)(return|(?<!take.)profit)[^\n\d]*\b0\.0+\b|no trades|trades\W+0\b")
# Only the end of the output is searched for a statement that the script never traded.
_OUTPUT_TAIL_CHARACTERS = 300
_SHOWING = re.compile(r"^[^#]*\b(print|display)\(")
_STOPPED_BY_SANDBOX = (
    "The sandbox stopped it before its end, so it may have further results. --equity picks a single result."
)
_MAX_CANDIDATES = 8  # The number of series that the user is offered as choices for --equity.


class NoBacktestError(InputError):
    """The file is not a backtest: it has no strategy, or it runs but keeps no equity curve or returns."""


def run_script(code: Code, script: WholeScript, options: AuditOptions, form: Form = "script") -> FirstRun:
    """Run a script on the real prices, and return its headline result, with the rest in `others`.

    Raises `UnservedError`, `NoBacktestError` or another `InputError`.
    """
    return _ScriptRunner(code, script, options, form).run()


@dataclass
class _ScriptRunner:
    """Makes the first run of one script, or of an edited copy."""

    code: Code
    script: WholeScript
    options: AuditOptions
    form: Form

    def __post_init__(self) -> None:
        self._find_sound_panel = cache(lambda: without_impossible_prices(self.script.panel))

    def run(self) -> FirstRun:
        whole, report, shortlist = self._survey()
        if report is None or shortlist is None:
            return whole
        selection = (select_named if self.script.equity else select)(shortlist, self._start_reruns)
        if failure := self.script.failure(report):
            if not _fails_after_result(selection, shortlist):
                return _failed(whole, failure)
            message = f"After showing its result, the script fails. {failure.detail}"
            update = {"level": "warning", "name": "fails_late", "message": message}
            whole.findings.append(findings.failure_finding(failure).model_copy(update=update))
            whole.untested.append("whatever it would have shown after it fails")
        whole.ran = True
        whole.findings += [
            Finding(level="warning", topic="runs", name="withheld", message=remark)
            for remark in self.script.remarks
        ]
        if not self._has_result(whole, report, shortlist, selection):
            return whole
        headline, *others = self._load_results(whole, shortlist, selection)
        headline.others = others
        headline.findings = [*whole.findings, *headline.findings]
        if not self.script.equity:
            headline.untested += untested_results(selection, shortlist)
            headline.doubt = headline.doubt or doubt_of_selection(selection, shortlist)
            if report.raised and report.raised.type == "PermissionError" and self._shows_more(report.raised):
                headline.doubt = headline.doubt or _STOPPED_BY_SANDBOX
        return headline

    def _survey(self) -> tuple[FirstRun, WholeScriptReport | None, Shortlist | None]:
        """Return what all results share, with the run's report and its shortlist unless it was stopped."""
        script = self.script
        whole = FirstRun(form=self.form, code=self.code, rerun_edited=lambda edit: self._edited(edit).run())
        outcome = survey_script(script, self.options.first_run_seconds)
        if isinstance(outcome, Failure):
            return _failed(whole, outcome), None, None
        report, shortlist = outcome
        _record_inputs(whole, script, report)
        failure = script.failure(report)
        is_stated = any(match.evidence >= Evidence.PLOTTED for match in shortlist.matches)
        if failure and (failure.name in ("timeout", "resource_limit") or not is_stated):
            return _failed(whole, failure), None, None
        return whole, report, shortlist

    def _shows_more(self, raised: Raised) -> bool:
        """Return whether the script may show further figures after the line on which it failed."""
        first_line = 0 if raised.file else raised.line or 0
        return any(map(_SHOWING.search, self.code.padded.split("\n")[first_line:]))

    def _start_reruns(self, targets: Sequence[Target]) -> Reruns:
        return Reruns(self.script.fetch, targets, self.script.panel, self._find_sound_panel)

    def _has_result(
        self, whole: FirstRun, report: WholeScriptReport, shortlist: Shortlist, selection: Selection
    ) -> bool:
        """Return whether the script has a result that can be trusted. If not, record why in `whole`."""
        results = [curve.match for curve in selection.results]
        rivals = [*shortlist.reported, *shortlist.unreported]
        rivals = [match for match in rivals if not match.summary.only_holds and match not in results]
        whole.candidates = as_candidates(rivals[:_MAX_CANDIDATES])
        unexplained = [] if self.script.equity else shortlist.unexplained()
        is_convincing = bool(results) and not selection.holds_only
        is_convincing = is_convincing and (results[0].evidence >= Evidence.FAINT or results[0].is_framework)
        if results and (is_convincing or not unexplained):
            return True
        never_traded = _NEVER_TRADED_MESSAGE.search(report.output[-_OUTPUT_TAIL_CHARACTERS:])
        if never_traded or (shortlist.has_idle_account() and not unexplained):
            sign = f"prints {never_traded[0]!r}" if never_traded else "its account never changes"
            message = f"It never holds a position, and {sign}."
            whole.findings.append(
                Finding(level="problem", topic="runs", name="never_in_position", message=message)
            )
            return False
        whole.candidates = as_candidates([*results, *rivals][:_MAX_CANDIDATES])
        advice = equity_advice(whole.candidates)
        stated = [(match, why) for match, why in selection.rejected if match.evidence == Evidence.STATED]
        if unexplained:
            text = unexplained[-1].figure.text
            whole.doubt = f"It prints {text!r}, and no series that it keeps gives that figure. {advice}"
        elif selection.lost:
            whole.doubt = f"A second run on the same prices did not give {selection.lost[0].reference} again."
        elif unchecked := [(match, why) for match, why in selection.rejected if why in (UNCHECKED, UNDATED)]:
            match, reason = unchecked[0]
            whole.doubt = f"Its result may be {match.reference}, but that {reason}. {advice}"
        elif stated and (printed := stated[0][0].printed) and printed.role in ("return", "value"):
            match, reason = stated[0]
            whole.doubt = (
                f"It prints {printed.figure.text!r}. That comes from {match.reference}, which is no equity "
                f"curve, because it {reason}. {advice}"
            )
        else:
            raise _no_result_error(self.options.equity, self.script.remarks)
        return False

    def _load_results(self, whole: FirstRun, shortlist: Shortlist, selection: Selection) -> list[FirstRun]:
        """Return a scored `FirstRun` for each result, in the selection's order."""
        settled = [self._without_deposits(curve) for curve in selection.results]
        curves = [curve or listed for curve, listed in zip(settled, selection.results, strict=True)]
        matches = [curve.match for curve in curves]
        attributor = Attributor(shortlist, matches)
        reruns = SharedRuns(self.script, [curve.target for curve in curves])
        runs = []
        for index, curve in enumerate(curves):
            first_run = self._result_of(whole, curve, attributor)
            first_run.rerun_edited = partial(self._rerun_edited, first_run, curves, index)
            first_run.findings += result_findings(
                curve.match, is_named=bool(self.options.equity), only_holds=selection.holds_only
            )
            if settled[index] is None:
                first_run.doubt = UNKNOWN_PAYMENTS
            else:
                first_run.traded = traded_assets(selection.results[index])
                first_run.needs_plain_prices = curve.reruns.uses_plain_prices(curve)
                self._score(first_run, curve, reruns, index)
            runs.append(first_run)
        assets = self.script.panel.assets
        symbols = [
            ", ".join(dict.fromkeys(assets[asset].bars.symbol for asset in run.traded)) for run in runs
        ]
        for first_run, name in zip(runs, name_results(matches, symbols), strict=True):
            first_run.name = name
        return runs

    def _result_of(self, whole: FirstRun, curve: Curve, attributor: Attributor) -> FirstRun:
        reference, trading = curve.match.reference, curve.result.trading
        return replace(
            whole,
            findings=[],
            untested=list(whole.untested),
            traded=tuple(range(len(curve.reruns.panel.assets))),
            framework=reference.framework,
            equity=str(reference),
            equity_form=curve.target.form,
            cash=curve.result.start,
            rejections=trading.rejections if trading else 0,
            printed=attributor.printed(curve.match),
        )

    def _without_deposits(self, curve: Curve) -> Curve | None:
        """Return a curve whose returns leave out any payments, or None if those cannot be told exactly."""
        if curve.result.trading or curve.observed is None:
            return curve
        payments = find_payments(
            partial(curve.reruns.on_flat_prices, curve),
            curve.reruns.panel,
            self.script.numbers,
            uses_plain_prices=bool(curve.reruns.uses_plain_prices(curve)),
        )
        if payments is None:
            return curve
        if not (payments.deposits and curve.target.form == "level"):
            return None
        target = curve.target._replace(deposits=payments.deposits)
        return self._start_reruns([target]).curve(curve.match, target)

    def _score(
        self, first_run: FirstRun, curve: Curve, reruns: SharedRuns, index: int, *, is_edited: bool = False
    ) -> None:
        """Set `first_run.metrics` and `first_run.subject` for one of a script's curves."""
        if curve.observed is None:
            score_without_dates(first_run, curve.result.values, has_prices=bool(curve.reruns.panel.assets))
            return
        first_run.findings += payment_findings(curve.result)
        first_run.sources = Sources.of_script(
            self.script.files, curve.target, calls_strategy=self.form == "function"
        )
        first_run.subject = ScriptSubject(reruns, index, curve.observed, first_run.sources)
        reinvested = None if is_edited else curve.reruns.with_dividends(curve)
        score_result(
            first_run, first_run.subject, float(curve.result.values[-1] - 1), self.options, reinvested
        )

    def _edited(self, edit: Edit) -> "_ScriptRunner":
        code = self.code
        if edit.file == MAIN_FILE:
            code = Code(edit.text[code.first_line - 1 :], code.first_line)
        return replace(self, code=code, script=self.script.with_edit(*edit))

    def _rerun_edited(self, original: FirstRun, curves: list[Curve], index: int, edit: Edit) -> FirstRun:
        """Return the same result of an edited copy. What is known of the original is not checked again."""
        runner = self._edited(edit)
        whole, report, shortlist = runner._survey()
        if report is None or shortlist is None:
            return whole
        counterparts = [shortlist.counterpart(curve.target) for curve in curves]
        if (match := counterparts[index]) is None:
            whole.doubt = f"The edited script no longer gives {original.equity}."
            return whole
        target = shortlist.target(match)._replace(deposits=curves[index].target.deposits)
        if (curve := runner._start_reruns([target]).curve(match, target)) is None:
            whole.doubt = f"A second run on the same prices did not give {target.reference} again."
            return whole
        results: list[Match] = [own for own in counterparts if own]
        first_run = runner._result_of(whole, curve, Attributor(shortlist, results))
        first_run.ran, first_run.name, first_run.traded = True, original.name, original.traded
        first_run.needs_plain_prices = original.needs_plain_prices
        first_run.rerun_edited = partial(runner._rerun_edited, original, curves, index)
        runner._score(first_run, curve, SharedRuns(runner.script, [curve.target]), 0, is_edited=True)
        return first_run


def _failed(whole: FirstRun, failure: Failure) -> FirstRun:
    whole.findings.insert(0, findings.failure_finding(failure))
    return whole


def _record_inputs(first_run: FirstRun, script: WholeScript, report: WholeScriptReport) -> None:
    """Record in `first_run` which prices, source files and libraries the script used."""
    first_run.served = served = script.served
    panel = script.panel
    first_run.sources = Sources(script.files)
    first_run.versions = report.versions
    first_run.modules = script.modules
    first_run.prices = [(asset.source or asset).bars for asset in panel.assets]
    symbols = dict.fromkeys(symbol for source in served for symbol in source.symbols)
    first_run.symbols = list(symbols) or panel.symbols
    first_run.is_synthetic = any(source.is_synthetic for source in served)
    first_run.findings += served_findings(served)
    first_run.untested += script.untested


def _fails_after_result(selection: Selection, shortlist: Shortlist) -> bool:
    """Return whether the script had shown its result before it failed, as when only a chart fails."""
    if not selection.results or selection.holds_only:
        return False
    headline = selection.results[0].match
    if headline.evidence == Evidence.STATED:
        return True
    is_plotted = headline.evidence == Evidence.PLOTTED and not headline.is_framework
    return is_plotted and not shortlist.unexplained()


def _no_result_error(equity: str | None, remarks: list[str]) -> InputError:
    if equity:
        return InputError(
            f"--equity names {equity}, which is no series of equity or returns when the script ends. "
            "Without --equity, the audit lists those that it finds."
        )
    message = (
        "It runs, but it is no backtest: it keeps no equity curve, no returns of a strategy and no account. "
        "If it does, name that variable with --equity."
    )
    return NoBacktestError(" ".join([message, *remarks]))
