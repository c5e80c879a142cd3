"""Running a whole Python program that a model wrote, beside some files: the parent's side."""

from collections.abc import Mapping
from dataclasses import dataclass

from pydantic import ValidationError

from backcheck.engine._backtest import check_timeout
from backcheck.engine._failures import failure_of_stop
from backcheck.engine._report import ScriptReport, ScriptRequest
from backcheck.sandbox import Closable, Limits, Sandbox


@dataclass(frozen=True)
class ScriptRun:
    output: str
    """The end of what it printed, with any traceback."""
    error: str | None
    """Why it did not run to its end."""
    report: ScriptReport
    """What the run said of itself."""


class Scripts(Closable):
    """Each program gets a fresh process in a fresh folder. Safe under threads."""

    def __init__(self, *, jobs: int, timeout: float, allow_unconfined: bool = False) -> None:
        check_timeout(timeout)
        self._limits = Limits(seconds=timeout)
        self._sandbox = Sandbox("backcheck.guest.program:run", jobs=jobs, allow_unconfined=allow_unconfined)

    def run(
        self,
        code: str,
        files: Mapping[str, str],
        variables: Mapping[str, str] | None = None,
        *,
        written: dict[str, str] | None = None,
    ) -> ScriptRun:
        """With `written`, an earlier report's, the files that programs write last from one to the next.

        Raises `SandboxError` only for a fault of our own.
        """
        request = ScriptRequest(
            code=code, files=dict(files), variables=dict(variables or {}), written=written
        )
        outcome = self._sandbox.run(request.model_dump_json().encode(), self._limits)
        if outcome.stop:
            failure = failure_of_stop(outcome.stop, self._limits, self._limits.seconds)
            return ScriptRun(outcome.output, failure.detail, ScriptReport())
        try:
            report = ScriptReport.model_validate_json(outcome.result or b"")
        except ValidationError:
            report = ScriptReport(error="The program overwrote the record of its own run.")
        return ScriptRun(outcome.output, report.error, report)

    def close(self) -> None:
        self._sandbox.close()
