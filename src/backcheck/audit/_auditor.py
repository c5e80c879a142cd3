"""Choosing the form in which a file is audited, with workers and prices that are kept between files."""

import os
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from time import monotonic
from typing import Self

from backcheck.audit._audit import Exhibits, conclude
from backcheck.audit._defined_run import OwnResultError, run_defined, scored_bars
from backcheck.audit._findings import of_failure
from backcheck.audit._first_run import FirstRun
from backcheck.audit._metrics import BarWindow
from backcheck.audit._program import DefinedForm, Program
from backcheck.audit._record import Audit
from backcheck.audit._script_run import NoBacktestError, run_script
from backcheck.engine import Engine, WholeScript
from backcheck.errors import InputError
from backcheck.market import Asset, Market, UnservedError
from backcheck.options import AuditOptions, ServerOptions
from backcheck.replies import Judge
from backcheck.sandbox import checked_python

_NOUNS = {"class": "strategy class", "function": "function strategy(df)"}

_MOST_WORKERS_WORTH_STARTING = 4


class Auditor:
    """Audits one file at a time, on up to `jobs` cores."""

    def __init__(self, options: ServerOptions, judge: Judge | None = None) -> None:
        limits = replace(
            options, jobs=options.jobs or min(options.cores, _MOST_WORKERS_WORTH_STARTING)
        ).limits()
        python = checked_python(options.python) if options.python else None
        self._judge, self._held = judge, ExitStack()
        self.engine = self._held.enter_context(Engine(**limits, eager=True, python=python))
        self._prices: _Prices | None = None

    def audit(
        self,
        text: str,
        name: str,
        options: AuditOptions,
        *,
        path: Path | None = None,
    ) -> tuple[Audit, Exhibits]:
        """`text` is a program, a notebook or a reply. Raises `InputError` if it holds nothing to audit."""
        deadline, program = monotonic() + options.budget, Program.read(text, name)
        if self._prices is None or self._prices.options is not options:
            self._prices = _Prices(options)
        first_run, notice = _Choice(self, program, name, path, self._prices).first_run()
        return conclude(
            first_run,
            options,
            file=name if path else None,
            notice=notice,
            prose=program.prose,
            judge=self._judge,
            deadline=deadline,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._held.close()


class _Prices:
    def __init__(self, options: AuditOptions) -> None:
        self.options = options

    @cached_property
    def for_scripts(self) -> Market:
        given = self.options
        return Market(
            os.fspath(given.data) if given.data else None,
            symbol=given.symbol,
            timezone=given.timezone,
            date_order=given.date_order,
            seed=given.seed,
        )

    @cached_property
    def for_definitions(self) -> BarWindow:
        given = replace(self.options, data=self.options.data or "synthetic")
        return scored_bars(given.market(), given.symbol, given.timeframe)


class _Choice:
    """Each way of running gives a first_run, and a notice if that is not quite what the file runs."""

    def __init__(
        self, auditor: Auditor, program: Program, name: str, path: Path | None, prices: _Prices
    ) -> None:
        self._auditor, self._program, self._name, self._path = auditor, program, name, path
        self._prices, self._options = prices, prices.options

    def first_run(self) -> tuple[FirstRun, str | None]:
        program, asked = self._program, self._options.form
        if not program.script.text and not program.definition.text:
            raise NoBacktestError(
                "There is no backtest script, and neither a function strategy(df) nor a subclass of "
                f"backtrader.Strategy, in {self._name}."
            )
        if asked and asked != "script":
            return self._defined(asked, f"--form is {asked}")
        if asked or not (form := program.defined_form):
            return self._script()
        if not program.runs_itself:
            return self._defined(form, "")
        if flags := self._given("symbol", "cash", "commission"):
            return self._defined(form, f"{flags} was given")
        try:
            first_run, notice = self._script()
        except (UnservedError, NoBacktestError) as error:
            return self._instead(form, str(error).removeprefix(f"{self._name}: "))
        if first_run.served or program.script.syntax_error:
            return first_run, notice
        failure = first_run.findings[0] if not first_run.ran else None
        why = (
            f"{failure.message}{f' (line {failure.line})' if failure.line else ''}"
            if failure
            else "It reads no prices that can be served."
        )
        return self._instead(form, why)

    def _script(self) -> tuple[FirstRun, str | None]:
        code, options = self._program.script, self._options
        if failure := code.syntax_error:
            return FirstRun(
                form="script",
                code=code,
                rerun_edited=lambda _: self._script()[0],
                findings=[of_failure(failure)],
            ), None
        script = WholeScript(
            self._auditor.engine,
            code.padded,
            self._prices.for_scripts,
            path=self._path,
            inputs=(options.inputs,) if isinstance(options.inputs, str) else tuple(options.inputs),
            arguments=options.words(),
            equity=options.equity,
        )
        try:
            first_run = run_script(code, script, options)
        except (UnservedError, NoBacktestError) as error:
            raise type(error)(f"{self._name}: {error}") from None
        notices = [
            each.message
            for each in first_run.findings
            if each.name in ("equity", "only_holds") and each.level == "warning"
        ]
        if options.start or options.end:
            notices.append(
                "The script runs on its own dates, and only the part that --start and --end mark is scored."
            )
        if flags := self._given("cash", "commission", "timeframe", "adjusted", "cuts"):
            notices.append(f"A script runs on its own terms, so {flags} was ignored.")
        notices += [
            f"{each.source} stands in for {each.asked}."
            for each in first_run.served
            if each.is_stand_in and each.asked.startswith("yfinance")
        ]
        return first_run, " ".join(notices) or None

    def _instead(self, form: DefinedForm, why: str) -> tuple[FirstRun, str | None]:
        try:
            first_run, notice = self._defined(form, "it could not be audited as a script")
        except InputError as error:
            raise InputError(
                f"{self._name}: {why} Nor can its {_NOUNS[form]} be audited alone. {error}"
            ) from None
        return first_run, f"{notice} {why}"

    def _defined(self, form: DefinedForm, why: str) -> tuple[FirstRun, str | None]:
        program, options, scored = self._program, self._options, self._prices.for_definitions
        code, notices = program.without_driver, []
        if program.runs_itself:
            notices.append(
                f"Only its {_NOUNS[form]} was audited, since {why}: the file's own prices, dates, cash, "
                "sizer, costs and settings were ignored."
            )
        try:
            first_run = run_defined(code, form, scored, self._auditor.engine, options)
        except OwnResultError as column:
            equity = options.equity or f"returned[{str(column)!r}]"
            script = WholeScript(
                self._auditor.engine,
                code.padded,
                self._prices.for_scripts,
                path=self._path,
                equity=equity,
                asset=Asset(scored.bars),
            )
            first_run = run_script(code, script, options, "function")
            first_run.is_synthetic = options.data in (None, "synthetic")
            notices += (
                ["It reckons its own returns, so --commission was ignored."] if options.commission else []
            )
        return first_run, " ".join(notices) or None

    def _given(self, *names: str) -> str:
        values = ((name, getattr(self._options, name)) for name in names)
        return " and ".join(f"--{name}" for name, value in values if value is not None and value is not False)
