"""Running a user's whole script, again and again: the parent's side."""

import math
import pickle
from collections.abc import Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Self

import numpy as np

from backcheck.engine._corrected_job import correct_job
from backcheck.engine._failures import Failure, failure_of_script
from backcheck.engine._harness import Harness, libraries
from backcheck.engine._harness_report import HarnessReport
from backcheck.engine._own_modules import own_modules
from backcheck.engine._serving import Serving
from backcheck.guest.request import may_read_adj_close
from backcheck.guest.script.job import Job, Variation
from backcheck.market import Asset, Market, Panel, UnservedError
from backcheck.replies import parse_python

_PROTOCOL = 4
_SECONDS_UNCOMPILED = 6


class WholeScript:
    """With `asset`, the code is no script: its `strategy(df)` is called on those bars."""

    def __init__(
        self,
        harness: Harness,
        code: str,
        market: Market,
        *,
        path: Path | None,
        inputs: Sequence[str] = (),
        arguments: Sequence[str] = (),
        equity: str | None = None,
        asset: Asset | None = None,
    ) -> None:
        tree, folder = parse_python(code), path and path.absolute().parent
        modules = own_modules(code, path)
        self._harness, self._compiles, self.seconds = harness, False, 0.0
        self._job = Job(
            code,
            path.name if path else "script.py",
            modules,
            list(inputs),
            asset is not None,
            list(arguments),
        )
        self._trial, trees = Variation(harness.timeout, equity=equity), [tree]
        for text in modules.values():
            with suppress(SyntaxError):
                trees.append(parse_python(text))
        self._libraries = libraries(trees)
        harness.start(self._libraries)
        self.serving = Serving(self._job, market, folder)
        if asset:
            self._job.with_adj_close = may_read_adj_close(code) and asset.bars.adj_close is not None
            self.serving.add(Asset.with_dividends(asset.bars) if self._job.with_adj_close else asset)

    @property
    def code(self) -> str:
        return self._job.code

    @property
    def modules(self) -> list[str]:
        return sorted(self._job.modules)

    @property
    def jobs(self) -> int:
        return self._harness.jobs

    def with_code(self, code: str) -> Self:
        """An edited copy, served the same prices."""
        other = copy(self)
        other._job = replace(self._job, code=code)
        other._trial = replace(self._trial, target=None, follows_loops=False)
        return other

    def first_run(self, seconds: float) -> HarnessReport | Failure:
        """As it stands, with all that it asks for. Raises `UnservedError`."""
        seconds = min(seconds, self._harness.timeout)
        may_compile = not self._compiles and bool(self._libraries & {"vectorbt", "numba", "pandas_ta"})
        self._trial = replace(
            self._trial, seconds=min(seconds, _SECONDS_UNCOMPILED) if may_compile else seconds
        )
        report = self._served_run()
        self._trial = replace(self._trial, seconds=seconds)
        if may_compile and (isinstance(report, Failure) or _needs_compiling(report)):
            self._compiles = True
            report = self._served_run()
        if isinstance(report, HarnessReport) and not report.raised and _is_wanting(report):
            light, self._trial = self._trial, replace(self._trial, follows_loops=True)
            followed = self._served_run()
            result = followed.result if isinstance(followed, HarnessReport) else None
            if result and result.target and "over the loop" in result.target.name:
                report = followed
            else:
                self._trial = light
        if isinstance(report, HarnessReport) and report.result and report.result.target:
            self._trial = replace(self._trial, target=report.result.target.model_dump())
        return report

    def failure(self, report: HarnessReport) -> Failure | None:
        if not report.raised:
            return None
        return failure_of_script(report.raised, report.remarks, report.output, self._trial.seconds)

    def run(
        self,
        panel: Panel,
        *,
        seed: int = 0,
        noted: tuple[np.datetime64, int, int, int] | None = None,
        seconds: float = math.inf,
    ) -> HarnessReport | None:
        """On other prices, after `first_run`. None if it gave no report, or asked for something new."""
        multipliers = (panel.multipliers(asset) for asset in range(len(panel.assets)))
        trial = replace(
            self._trial,
            seed=seed,
            seconds=min(seconds, self._harness.timeout, 10 + 5 * self.seconds),
            packed_multipliers=tuple(None if each is None else each.tobytes() for each in multipliers),
            noted=noted and (int(noted[0].astype("M8[us]").astype(int)), *noted[1:]),
        )
        report, _ = self._run(trial, correct_job(self._job, panel))
        return report if isinstance(report, HarnessReport) and not report.wanted else None

    def _served_run(self) -> HarnessReport | Failure:
        asked: set[tuple[str, str]] = set()
        while True:
            self._packed_job = pickle.dumps(self._job, _PROTOCOL)
            report, self.seconds = self._run(self._trial, self._job)
            if isinstance(report, Failure) or not report.wanted:
                return report
            if asked.issuperset(report.wanted):
                raise UnservedError(f"It asks again and again for {report.wanted[0][1]:.200}.")
            try:
                self.serving.serve(dict.fromkeys(each for each in report.wanted if each not in asked))
            except UnservedError as error:
                raise UnservedError(" ".join([str(error), *report.remarks])) from None
            asked.update(report.wanted)

    def _run(self, trial: Variation, job: Job) -> tuple[HarnessReport | Failure, float]:
        packed_job = self._packed_job if job is self._job else pickle.dumps(job, _PROTOCOL)
        payload = packed_job + pickle.dumps(trial, _PROTOCOL)
        return self._harness.run(payload, trial.seconds, self._libraries, compiles=self._compiles)


def _needs_compiling(report: HarnessReport) -> bool:
    return report.raised is not None and (report.raised.type == "OutOfTime" or report.raised.is_in_numba)


def _is_wanting(report: HarnessReport) -> bool:
    """Whether its loops may hold a better result than its variables."""
    result = report.result
    if result and result.target and result.target.framework != "pandas":
        return False
    return bool(report.used) and (
        not result or not result.times or report.only_holds or bool(report.unexplained)
    )
