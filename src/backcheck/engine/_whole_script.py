"""Runs a user's whole script in the sandbox as often as an audit needs, and serves it prices."""

import ast
import math
from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Self

import numpy as np

from backcheck.engine._corrected_job import correct_job, lift_zero_prices
from backcheck.engine._engine import Engine
from backcheck.engine._failures import Failure, failure_of_script
from backcheck.engine._libraries import script_libraries
from backcheck.engine._own_modules import own_modules
from backcheck.engine._serving import Serving
from backcheck.engine._whole_script_report import Result, WholeScriptReport
from backcheck.guest.location import MAIN_FILE
from backcheck.guest.request import may_read_adj_close
from backcheck.guest.script.job import Job, Variation
from backcheck.guest.script.survey import Target
from backcheck.market import Asset, Market, Panel, UnservedError
from backcheck.source_code import try_parse

_USES_NUMBA = {"vectorbt", "numba", "pandas_ta"}
_SECONDS_UNCOMPILED = 6  # About what compiling takes. A script that needs longer without it is run with it.
# A rerun that takes this much longer than the first run is taken to hang on the altered prices.
_RERUN_FACTOR = 5
_RERUN_EXTRA_SECONDS = 10
# A starting capital is a round number above 100, since 1 and 100 are always tried.
_CAPITAL_STEP = 250
_LARGEST_CAPITAL = 1e13
_MAX_CAPITALS = 20


class WholeScript:
    """A script with its modules and prices. Call `survey` first, and then `run` for each experiment.

    With `asset`, the code defines `strategy(df)`, which is called on that asset's bars.
    """

    def __init__(
        self,
        engine: Engine,
        code: str,
        market: Market,
        *,
        path: Path | None,
        inputs: Sequence[str] = (),
        arguments: Sequence[str] = (),
        equity: str | None = None,
        asset: Asset | None = None,
    ) -> None:
        modules = own_modules(code, path)
        trees = list(filter(None, map(try_parse, [code, *modules.values()])))
        self._engine = engine
        self._libraries = script_libraries(trees)
        self._compiles = False
        self._time_limit = engine.timeout
        self.equity = equity
        self.seconds = 0.0
        """How long the last survey took."""
        self.numbers = _numbers_in(trees)
        """The numbers that are typed into the script and its modules."""
        self.capitals = [
            number for number in self.numbers if 0 < number < _LARGEST_CAPITAL and number % _CAPITAL_STEP == 0
        ][:_MAX_CAPITALS]
        self._job = Job(
            code,
            path.name if path else "script.py",
            modules,
            list(inputs),
            calls_strategy=asset is not None,
            arguments=list(arguments),
            capitals=self.capitals,
        )
        engine.start_script_workers(self._libraries)
        self.serving = Serving(self._job, market, path and path.absolute().parent)
        if asset:
            self._job.with_adj_close = may_read_adj_close(code) and asset.bars.adj_close is not None
            self.serving.add(Asset.of(asset.bars) if self._job.with_adj_close else asset)

    @property
    def files(self) -> dict[str, str]:
        """The text of the script, under `MAIN_FILE`, and of each of its modules."""
        return {MAIN_FILE: self._job.code, **self._job.modules}

    @property
    def modules(self) -> list[str]:
        return sorted(self._job.modules)

    @property
    def jobs(self) -> int:
        return self._engine.jobs

    def with_edit(self, file: str, text: str) -> Self:
        """Return a copy that has new text for one file, and is served the same prices."""
        edited = copy(self)
        if file == MAIN_FILE:
            edited._job = replace(self._job, code=text)
        else:
            edited._job = replace(self._job, modules=self._job.modules | {file: text})
        return edited

    def survey(self, seconds: float, *, follows_loops: bool = False) -> WholeScriptReport | Failure:
        """Run the script on the real prices, and report all its series and printed figures.

        Raises `UnservedError` if it asks for something that cannot be served.
        """
        self._time_limit = min(seconds, self._engine.timeout)
        variation = Variation(self._time_limit, expression=self.equity, follows_loops=follows_loops)
        if not self._compiles and self._libraries & _USES_NUMBA:
            report = self._run_until_served(
                replace(variation, seconds=min(self._time_limit, _SECONDS_UNCOMPILED))
            )
            if isinstance(report, WholeScriptReport) and not _needs_compiling(report):
                return report
            self._compiles = True
        return self._run_until_served(variation)

    def lift_zero_prices(self) -> bool:
        """Serve a tiny price in place of each impossible 0 from now on, and return whether there was any."""
        return lift_zero_prices(self._job, self.serving.panel)

    def failure(self, report: WholeScriptReport) -> Failure | None:
        """Explain the error that ended a survey, if there was one."""
        if not report.raised:
            return None
        if report.raised.type == "TooMuchOutput":
            detail = f"It passed the limit on output: {report.raised.message}."
            hint = "Print less, and check that its loops end."
            return Failure("resource_limit", detail, hint, report.raised.line, report.raised.file)
        return failure_of_script(report.raised, report.remarks, report.output, self._time_limit)

    def run(
        self,
        panel: Panel,
        target: Target,
        *,
        seed: int = 0,
        noted: tuple[np.datetime64, int, int, int] | None = None,
        seconds: float = math.inf,
    ) -> WholeScriptReport | None:
        """Run the script on a panel's prices, and fetch `target`. `noted` holds the arguments of `Notes`.

        Return None if the run gave no report, or asked for something that the survey did not.
        """
        multipliers = [panel.multipliers(asset) for asset in range(len(panel.assets))]
        variation = Variation(
            seconds=min(seconds, self._engine.timeout, _RERUN_EXTRA_SECONDS + _RERUN_FACTOR * self.seconds),
            seed=seed,
            packed_multipliers=tuple(None if array is None else array.tobytes() for array in multipliers),
            target=target,
            noted=noted and (int(noted[0].astype("M8[us]").astype(int)), *noted[1:]),
        )
        report, _ = self._run(correct_job(self._job, panel), variation)
        return report if isinstance(report, WholeScriptReport) and not report.wanted else None

    def fetch(self, panel: Panel, target: Target, seed: int = 0) -> Result | None:
        """Run the script on a panel's prices, and return just its result, or None if it gives none."""
        report = self.run(panel, target, seed=seed)
        return report.result if report else None

    def _run_until_served(self, variation: Variation) -> WholeScriptReport | Failure:
        """Run the script again each time that it stops to ask for prices, after adding them to the job."""
        served: set[tuple[str, str]] = set()
        while True:
            report, self.seconds = self._run(self._job, variation)
            if isinstance(report, Failure) or not report.wanted:
                return report
            if served.issuperset(report.wanted):
                raise UnservedError(f"It asks again and again for {report.wanted[0][1]:.200}.")
            try:
                self.serving.serve(
                    dict.fromkeys(request for request in report.wanted if request not in served)
                )
            except UnservedError as error:
                raise UnservedError(" ".join([str(error), *report.remarks])) from None
            served.update(report.wanted)

    def _run(self, job: Job, variation: Variation) -> tuple[WholeScriptReport | Failure, float]:
        return self._engine.run_script(
            job, variation, seconds=variation.seconds, libraries=self._libraries, compiles=self._compiles
        )


def _needs_compiling(report: WholeScriptReport) -> bool:
    return report.raised is not None and (report.raised.type == "OutOfTime" or report.raised.is_in_numba)


def _numbers_in(trees: list[ast.Module]) -> list[float]:
    constants = (node.value for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Constant))
    return sorted({float(value) for value in constants if isinstance(value, int | float) and value < 1e300})
