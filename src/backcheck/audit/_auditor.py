"""Start an audit, and choose the form in which a file runs: as a script, a class or a function.

A script is a whole backtest, which loads its own prices. A definition is just a Backtrader strategy class or
a function `strategy(df)`. Backcheck runs a definition on the bars that the user's options select. The first
run is the run on the real prices, before any experiment alters them.
"""

import os
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

from backcheck.audit._audit import conclude
from backcheck.audit._benchmark import compare_with
from backcheck.audit._defined_run import OwnResultError, run_defined, scored_bars
from backcheck.audit._exhibits import Exhibits
from backcheck.audit._findings import failure_finding
from backcheck.audit._first_run import FirstRun
from backcheck.audit._metrics import BarWindow
from backcheck.audit._program import DefinedForm, Program
from backcheck.audit._record import Audit
from backcheck.audit._script_run import NoBacktestError, run_script
from backcheck.engine import Engine, Project, WholeScript
from backcheck.errors import InputError
from backcheck.market import Asset, Market, UnservedError
from backcheck.options import AuditOptions, ServerOptions
from backcheck.replies import Judge
from backcheck.sandbox import resolve_python

_FORM_NAMES = {"class": "strategy class", "function": "function strategy(df)"}
# Worker processes are slow to start, and one audit has too few runs to benefit from more than this.
_MAX_WORKERS = 4


class Auditor:
    """Audits one file at a time, reusing the sandbox's worker processes and the loaded prices."""

    def __init__(self, options: ServerOptions) -> None:
        limits = replace(options, jobs=options.jobs or min(options.cores, _MAX_WORKERS)).limits()
        python = resolve_python(options.python) if options.python else None
        self.engine = Engine(**limits, eager=True, python=python)
        self._prices: _Prices | None = None

    def audit(
        self,
        text: str,
        name: str,
        options: AuditOptions,
        *,
        path: Path | None = None,
        judge: Judge | None = None,
    ) -> tuple[Audit, Exhibits]:
        """Audit a program, a notebook or a model's reply. Raises `InputError` if there is no backtest."""
        program = Program.read(text, name)
        if self._prices is None or self._prices.options is not options:
            self._prices = _Prices(options)
        project = program.project(path, options.root, options.module)
        first_run, notice = _FormChooser(self.engine, program, name, project, options, self._prices).run()
        first_run.project = project
        if options.benchmark:
            compare_with(first_run, options.benchmark, self._prices.for_scripts)
        return conclude(
            first_run,
            options,
            file=project.entry_name,
            notice=notice or None,
            prose=program.prose,
            judge=judge,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.engine.close()


@dataclass
class _Prices:
    """The prices that `options` select. They are loaded on first use."""

    options: AuditOptions

    @cached_property
    def for_scripts(self) -> Market:
        """The source of the prices that a script gets when it downloads them or reads a file."""
        options = self.options
        return Market(
            os.fspath(options.data) if options.data else None,
            symbol=options.symbol,
            timezone=options.timezone,
            date_order=options.date_order,
            seed=options.seed,
        )

    @cached_property
    def for_definitions(self) -> BarWindow:
        """The bars of the one asset on which a class or a function runs, with the window to score."""
        options = replace(self.options, data=self.options.data or "synthetic")
        return scored_bars(options.market(), options.symbol, options.timeframe)


@dataclass
class _FormChooser:
    """Chooses whether to run a program as a script, a class or a function, and makes the first run.

    The methods that run the program return the first run and a notice for the user. The notice says how the
    run differs from the file as written, and is empty if there is no difference.
    """

    engine: Engine
    program: Program
    name: str
    project: Project
    options: AuditOptions
    prices: _Prices

    def run(self) -> tuple[FirstRun, str]:
        """Try the program as a script, and fall back on its class or function. Options may force a form."""
        program, requested_form = self.program, self.options.form
        if not program.script.text and not program.definition.text:
            raise NoBacktestError(
                "There is no backtest script, and neither a function strategy(df) nor a subclass of "
                f"backtrader.Strategy, in {self.name}."
            )
        if requested_form and requested_form != "script":
            return self._run_definition(requested_form, f"--form is {requested_form}")
        if requested_form or not (form := program.defined_form):
            return self._run_script()
        flags = self._format_given_flags("symbol", "cash", "commission")
        if not program.runs_itself:
            if program.calls_anything and not flags:
                with suppress(UnservedError, NoBacktestError):
                    first_run, notice = self._run_script()
                    if first_run.served:
                        return first_run, notice
            return self._run_definition(form)
        if flags:
            return self._run_definition(form, f"{flags} was given")
        try:
            first_run, notice = self._run_script()
        except (UnservedError, NoBacktestError) as error:
            return self._fall_back(form, str(error).removeprefix(f"{self.name}: "))
        if first_run.served or program.script.syntax_error:
            return first_run, notice
        if first_run.ran:
            return self._fall_back(form, "The script reads no prices that can be served.")
        failure = first_run.findings[0]
        return self._fall_back(
            form, f"{failure.message} (line {failure.line})" if failure.line else failure.message
        )

    def _run_script(self) -> tuple[FirstRun, str]:
        code, options = self.program.script, self.options
        if code.syntax_error:
            findings = [failure_finding(code.syntax_error)]
            return FirstRun(
                form="script", code=code, rerun_edited=lambda _: self._run_script()[0], findings=findings
            ), ""
        script = WholeScript(
            self.engine,
            code.padded,
            self.prices.for_scripts,
            project=self.project,
            inputs=(options.inputs,) if isinstance(options.inputs, str) else tuple(options.inputs),
            arguments=options.words(),
            equity=options.equity,
            allowed_hosts=options.allow_host,
        )
        try:
            first_run = run_script(code, script, options)
        except (UnservedError, NoBacktestError) as error:
            raise type(error)(f"{self.name}: {error}") from None
        notices = [
            finding.message
            for finding in first_run.findings
            if finding.name in ("equity", "only_holds") and finding.level == "warning"
        ]
        if options.start or options.end:
            notices.append(
                "The script runs on its own dates, and only the part that --start and --end mark is scored."
            )
        if flags := self._format_given_flags("cash", "commission", "timeframe", "adjusted", "cuts"):
            notices.append(f"A script runs on its own terms, so {flags} was ignored.")
        notices += [
            f"{served.source} stands in for {served.asked}."
            for served in first_run.served
            if served.is_stand_in and served.asked.startswith("yfinance")
        ]
        return first_run, " ".join(notices)

    def _fall_back(self, form: DefinedForm, obstacle: str) -> tuple[FirstRun, str]:
        """Run the class or function alone. `obstacle` is a sentence on why the script was not audited."""
        try:
            first_run, notice = self._run_definition(form, "it could not be audited as a script")
        except InputError as error:
            message = f"{self.name}: {obstacle} Nor can its {_FORM_NAMES[form]} be audited alone. {error}"
            raise InputError(message) from None
        return first_run, f"{notice} {obstacle}"

    def _run_definition(self, form: DefinedForm, reason: str = "") -> tuple[FirstRun, str]:
        """Run only the class or function. `reason` completes "Only its class was audited, since ..."."""
        code, options, scored = self.program.without_driver, self.options, self.prices.for_definitions
        notices = []
        if self.program.runs_itself:
            notices.append(
                f"Only its {_FORM_NAMES[form]} was audited, since {reason}: the file's own prices, dates, "
                "cash, sizer, costs and settings were ignored."
            )
        try:
            first_run = run_defined(code, form, scored, self.engine.within(self.project, code.text), options)
        except OwnResultError as error:
            # The function computes its own returns, so audit it like a script whose result is that column.
            column = str(error)
            script = WholeScript(
                self.engine,
                code.padded,
                self.prices.for_scripts,
                project=self.project,
                equity=options.equity or f"returned[{column!r}]",
                asset=Asset(scored.bars),
            )
            first_run = run_script(code, script, options, "function")
            first_run.is_synthetic = options.data in (None, "synthetic")
            if options.commission:
                notices.append("The function computes its own returns, so --commission was ignored.")
        return first_run, " ".join(notices)

    def _format_given_flags(self, *names: str) -> str:
        """Return the named options that the user gave, as in "--cash and --commission"."""
        values = {name: getattr(self.options, name) for name in names}
        return " and ".join(
            f"--{name}" for name, value in values.items() if value is not None and value is not False
        )
