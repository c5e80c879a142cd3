"""Runs a user's whole script in the sandbox as often as an audit needs, and gives it the prices it asks for.

The first run is called the survey. It uses the real prices, and lists every series that could be the script's
result. The audit chooses some of those series, called the targets. Each later run returns only those. A
later run takes its prices from a panel, which holds the bars of all the script's assets, usually altered.
"""

import ast
import math
import os
from collections.abc import Sequence
from contextlib import closing
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Self

import numpy as np

from backcheck.engine._answers import Answers
from backcheck.engine._clock_shift import ClockShifts
from backcheck.engine._engine import Engine
from backcheck.engine._failures import Failure, failure_of_script
from backcheck.engine._inventory import Served
from backcheck.engine._libraries import script_libraries
from backcheck.engine._own_modules import own_modules
from backcheck.engine._project import Project
from backcheck.engine._report import Raised
from backcheck.engine._serving import Serving
from backcheck.engine._whole_script_report import Result, WholeScriptReport
from backcheck.engine.http import UnrecordedError, Web, hide_secrets
from backcheck.guest.location import MAIN_FILE
from backcheck.guest.request import may_read_adj_close
from backcheck.guest.script.job import Job, Variation
from backcheck.guest.script.survey import Target
from backcheck.market import Asset, Market, Panel, UnservedError
from backcheck.source_code import try_parse

_NUMBA_LIBRARIES = {"vectorbt", "numba", "pandas_ta"}
# Numba takes about this long to compile. A script that runs longer as plain Python is run again with the JIT.
_MAX_SECONDS_WITHOUT_JIT = 6
# A later run may take this multiple of the survey's time, plus the extra seconds. Beyond that it is assumed
# to hang on the altered prices.
_RERUN_TIME_MULTIPLE = 5
_RERUN_EXTRA_SECONDS = 10
# A number in the code may be the starting capital if it is a multiple of this. A capital of 1 or 100 is
# always considered, whether or not it is in the code.
_CAPITAL_MULTIPLE = 250
_MAX_CAPITAL_AMOUNT = 1e13
_MAX_CAPITAL_COUNT = 20


class WholeScript:
    """A script with its modules and prices. Call `survey` first, and then `run` for each experiment.

    `market` finds the prices that the script asks for. `inputs` are the answers to the script's calls of
    `input()`, and `arguments` are its command line. `equity` is the user's `--equity` option, which says
    where the script's result is. If `asset` is given, the code only defines `strategy(df)`, which is called
    on that asset's bars. `allowed_hosts` are the values of `--allow-host`.
    """

    def __init__(
        self,
        engine: Engine,
        code: str,
        market: Market,
        *,
        project: Project,
        inputs: Sequence[str] = (),
        arguments: Sequence[str] = (),
        equity: str | None = None,
        allowed_hosts: Sequence[str] = (),
        asset: Asset | None = None,
    ) -> None:
        self.project = project
        self._engine = engine
        self._clock_shifts = ClockShifts()
        self._uses_jit = False
        self._survey_error: Raised | None = None
        self._time_limit = engine.timeout
        self.equity = equity
        self.seconds = 0.0
        """The CPU seconds of the last survey."""
        self.served: list[Served] = []
        """A description of each input with prices that the last survey read."""
        self.remarks: list[str] = []
        """Sentences for the user about what the last survey asked for and did not get."""
        self._job = Job(
            code,
            os.path.relpath(project.entry, project.folder) if project.entry else "script.py",
            {},
            list(inputs),
            calls_strategy=asset is not None,
            arguments=list(arguments),
            folder=str(project.folder or Job.folder),
            import_path=list(map(str, project.import_path)),
            module=project.module,
        )
        self._modules = own_modules(code, project)
        self._read_code()
        self._serving = Serving(self._job, market, project)
        self._web = Web(self._serving, market, "\n".join([*self.files.values(), *arguments]), allowed_hosts)
        self._answers = Answers(self._serving, project, self._web)
        if asset:
            self._job.with_adj_close = may_read_adj_close(code) and asset.bars.adj_close is not None
            self._serving.add(Asset.of(asset.bars) if self._job.with_adj_close else asset)

    @property
    def files(self) -> dict[str, str]:
        """The text of the script, under `MAIN_FILE`, and of each of its modules."""
        return {MAIN_FILE: self._job.code, **self._modules, **self._job.modules}

    @property
    def modules(self) -> list[str]:
        return sorted(self._modules)

    @property
    def panel(self) -> Panel:
        """The assets as the script received them in the last survey."""
        return self._serving.inventory.panel

    @property
    def untested(self) -> list[str]:
        """A phrase for each input whose timing cannot be tested, or that could not be altered."""
        return self._serving.inventory.untested("\n".join(self.files.values()))

    @property
    def jobs(self) -> int:
        return self._engine.jobs

    def with_edit(self, file: str, text: str) -> Self:
        """Return a copy that has new text for one file, and is served the same prices."""
        edited = copy(self)
        if file == MAIN_FILE:
            edited._job = replace(self._job, code=text, late_imports=None)
        else:
            edited._job = replace(self._job, modules=self._job.modules | {file: text}, late_imports=None)
        return edited

    def survey(self, seconds: float, *, follows_loops: bool = False) -> WholeScriptReport | Failure:
        """Run the script on the real prices, and report all its series and printed figures.

        Raises `UnservedError` if it asks for something that cannot be served.
        """
        self._time_limit = min(seconds, self._engine.timeout)
        variation = Variation(self._time_limit, expression=self.equity, follows_loops=follows_loops)
        with closing(self._web):  # Only the first survey may send requests.
            if not self._uses_jit and self._libraries & _NUMBA_LIBRARIES:
                report = self._run_survey(
                    replace(variation, seconds=min(self._time_limit, _MAX_SECONDS_WITHOUT_JIT))
                )
                if isinstance(report, WholeScriptReport) and not _needs_compiling(report):
                    return report
                self._uses_jit = True
            return self._run_survey(variation)

    def lift_zero_prices(self) -> bool:
        """Replace each impossible price of 0 with a tiny one in later runs. Return whether there was any."""
        return self._serving.lift_zero_prices()

    def failure(self, report: WholeScriptReport) -> Failure | None:
        """Explain the error that ended a survey, if there was one."""
        if not report.raised:
            return None
        if report.raised.type == "TooMuchOutput":
            detail = f"It passed the limit on output: {report.raised.message}."
            hint = "Print less, and check that its loops end."
            return Failure("resource_limit", detail, hint, report.raised.line, report.raised.file)
        failure = failure_of_script(report.raised, self.remarks, report.output, self._time_limit)
        return replace(failure, detail=hide_secrets(failure.detail))

    def run(
        self,
        panel: Panel,
        targets: Sequence[Target],
        *,
        seed: int = 0,
        noted: tuple[np.datetime64, int, int, int] | None = None,
        lists_positions: bool = False,
        seconds: float = math.inf,
    ) -> WholeScriptReport | None:
        """Run the script on a panel's prices, and fetch `targets`.

        If `noted` is given, the run also hashes the values that the script assigns. The tuple holds the four
        arguments of `guest.notes.Notes`. The first is the time of the last bar to hash, and the second the
        number of bars after it. The last two are the minimum and maximum length at which a series counts as
        having one row for each bar.

        Return None if the run gave no report, or asked for prices that the survey did not.
        """
        if noted:
            noted = (noted[0] + self._clock_shifts.of(targets[0]), *noted[1:])
        variation = Variation(
            seconds=min(
                seconds, self._engine.timeout, _RERUN_EXTRA_SECONDS + _RERUN_TIME_MULTIPLE * self.seconds
            ),
            seed=seed,
            targets=tuple(targets),
            lists_positions=lists_positions,
            noted=noted and (int(noted[0].astype("M8[us]").astype(int)), *noted[1:]),
        )
        try:
            report, _ = self._run(self._job, variation, panel)
        except UnrecordedError:
            return None
        return report if isinstance(report, WholeScriptReport) else None

    def fetch(self, panel: Panel, targets: Sequence[Target], seed: int = 0) -> list[Result | None]:
        """Run the script once on a panel's prices, and return each target's curve, or None if it has none."""
        report = self.run(panel, targets, seed=seed)
        if report is None or len(report.results) != len(targets):
            return [None] * len(targets)
        return list(map(partial(self._clock_shifts.undo, panel=panel), targets, report.results))

    def _read_code(self) -> None:
        """Note the numbers and libraries in the script's files, and start workers for those libraries."""
        trees = list(filter(None, map(try_parse, self.files.values())))
        self.numbers = _numbers_in(trees)
        """The numeric literals in the script and its modules, sorted."""
        self.capitals = self._job.capitals = [
            number
            for number in self.numbers
            if 0 < number < _MAX_CAPITAL_AMOUNT and number % _CAPITAL_MULTIPLE == 0
        ][:_MAX_CAPITAL_COUNT]
        """The literals that could be the starting capital."""
        self._libraries = script_libraries(trees)
        self._engine.start_script_workers(self._libraries)

    def _run_survey(self, variation: Variation) -> WholeScriptReport | Failure:
        try:
            report, self.seconds = self._run(self._job, variation, None)
        except UnservedError as error:
            raise UnservedError(" ".join([str(error), *self._answers.remarks])) from None
        if not self._answers.modules.keys() <= self._modules.keys():
            # The run imported modules that the import statements did not reveal.
            known = self._libraries, self.capitals
            self._modules = self._modules | self._answers.modules
            self._read_code()
            if (self._libraries, self.capitals) != known:
                return self._run_survey(variation)
        refusals = list(self._answers.refusals.values())
        if isinstance(report, Failure):
            return report
        self._survey_error = report.raised
        if refusals and (report.raised or not report.used):
            raise UnservedError(" ".join([refusals[0], *self._answers.remarks]))
        # A script that has printed a result may fail on a refused order, and can still be audited.
        if self._web.refusals and (not report.used or (report.raised and not report.survey.figures)):
            raise UnservedError(" ".join(self._web.refusals))
        problems = [] if report.raised else self._serving.inventory.problems(report.used)
        self.remarks = [*self._answers.remarks, *refusals[:1], *problems[:1]]
        if not variation.follows_loops:  # That survey is slower, and may run out of time before an input.
            self.served = self._serving.inventory.account(report.used)
        return report

    def _run(
        self, job: Job, variation: Variation, panel: Panel | None
    ) -> tuple[WholeScriptReport | Failure, float]:
        """Run the script once, and return its report and its CPU seconds. A survey has no `panel`."""
        reply = partial(self._answers.reply, panel=panel)
        # The first rerun shows what the others import. Notes and other seeds are for single runs.
        is_single = variation.noted or variation.seed
        is_repeated = panel is not None and job.late_imports is not None and not is_single
        report, cpu_seconds = self._engine.run_script(
            job,
            variation,
            seconds=variation.seconds,
            libraries=self._libraries,
            compiles=self._uses_jit,
            answerer=reply,
            template_answerer=partial(reply, is_shared=True) if is_repeated else None,
        )
        if isinstance(report, WholeScriptReport):
            report = report.model_copy(update={"cpu_seconds": cpu_seconds})
            if panel is not None and job.late_imports is None:
                if job.skips_drawing and report.raised not in (None, self._survey_error):
                    job.skips_drawing = False
                    return self._run(job, variation, panel)
                job.late_imports = report.late_imports
        return report, cpu_seconds


def _needs_compiling(report: WholeScriptReport) -> bool:
    """Return whether a run without Numba's JIT timed out, or failed in a function meant for the JIT."""
    return report.raised is not None and (report.raised.type == "OutOfTime" or report.raised.is_in_numba)


def _numbers_in(trees: list[ast.Module]) -> list[float]:
    constants = (node.value for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Constant))
    return sorted({float(value) for value in constants if isinstance(value, int | float) and value < 1e300})
