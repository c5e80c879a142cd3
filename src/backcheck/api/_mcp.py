"""Serves the audit as a tool for coding agents, over the Model Context Protocol."""

import asyncio
import inspect
import itertools
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from backcheck._version import __version__
from backcheck.api._arguments import explain_file_errors, with_options
from backcheck.api._audit import audit_and_write
from backcheck.audit import Auditor
from backcheck.errors import BackcheckError
from backcheck.options import AuditOptions, ServerOptions, plain_type
from backcheck.storage import Progress, require_extra

# An agent may not set these. They choose a program that starts outside the sandbox, open the network or
# replace the user's files, or else they belong to the worker processes that all calls share.
_OPTIONS_OF_THE_USER = {
    "python",
    "allow_host",
    "allow_unconfined",
    "force",
    "jobs",
    "timeout",
    "ray",
    "ray_address",
}
# These fields of an `Audit` are long, and tell an agent nothing that it needs.
_FIELDS_LEFT_OUT = {"code", "first_line", "versions", "bars_hash", "robustness", "lookahead", "project_paths"}
_DESCRIPTION = """Run a backtest in a sandbox, and test by experiment how much of its result is real.

It finds look-ahead, returns earned on the bar of the decision, impossible fills, hindsight and errors of
bookkeeping, each with its file and line. It restates the result without them, gives the cost at which the
strategy breaks even, and says whether the Sharpe ratio could be luck. Use it before reporting any figures.

Give `file`, or `module`, or `code`. The backtest may use pandas, polars, Backtrader, backtesting.py, vectorbt
or bt, or be a function strategy(df). The other arguments are the options of the command `backcheck audit`."""


@with_options(ServerOptions)
def serve_mcp(options: ServerOptions) -> None:
    """Serve on standard input and output until the client disconnects. It cannot turn the sandbox off."""
    require_extra("mcp", "`backcheck mcp`")
    from mcp.server.mcpserver import Context, MCPServer
    from mcp.server.mcpserver.exceptions import ToolError

    audits = _Audits(options)

    async def audit(context: Context, **arguments: Any) -> dict[str, Any]:
        loop, reports = asyncio.get_running_loop(), itertools.count(1)

        def send_progress(label: str, done: int, total: int) -> None:
            # The protocol wants one number that only rises, but each stage of an audit counts from 0.
            report = context.report_progress(next(reports), message=f"{label}: {done}/{total}")
            asyncio.run_coroutine_threadsafe(report, loop)

        try:
            return await audits.run(arguments, send_progress)
        except BackcheckError as error:
            raise ToolError(str(error)) from None

    # The server builds the tool's schema from the function's signature.
    parameters = [inspect.Parameter("context", inspect.Parameter.KEYWORD_ONLY, annotation=Context)]
    parameters += _tool_parameters()
    audit.__signature__ = inspect.Signature(parameters, return_annotation=dict[str, Any])  # type: ignore[attr-defined]
    audit.__annotations__ |= {parameter.name: parameter.annotation for parameter in parameters}
    server = MCPServer("backcheck", version=__version__, log_level="WARNING")
    server.tool(description=_DESCRIPTION)(audit)
    try:
        server.run()
    finally:
        audits.close()


class _Audits:
    """Runs one audit at a time, on worker processes that stay warm between calls."""

    def __init__(self, options: ServerOptions) -> None:
        self._options = options
        self._auditor = Auditor(options)
        self._lock = asyncio.Lock()

    async def run(self, arguments: dict[str, Any], progress: Progress) -> dict[str, Any]:
        """Return the audit that a call of the tool asks for. Cancelling the call ends the sandbox's runs."""
        given = {name: value for name, value in arguments.items() if value is not None}
        if "code" in given:
            given["text"] = given.pop("code")
        shared = {name: getattr(self._options, name) for name in ("data", "allow_host", "timeout")}
        options = AuditOptions(**shared | given, progress=progress)
        async with self._lock:
            try:
                return await asyncio.to_thread(_audit, self._auditor, options)
            except asyncio.CancelledError:
                # A thread cannot be cancelled. Without its sandbox, the audit fails at its next step.
                self.close()
                self._auditor = Auditor(self._options)
                raise

    def close(self) -> None:
        self._auditor.engine.close()


def _audit(auditor: Auditor, options: AuditOptions) -> dict[str, Any]:
    with explain_file_errors():
        return audit_and_write(auditor, options).model_dump(mode="json", exclude=_FIELDS_LEFT_OUT)


def _tool_parameters() -> list[inspect.Parameter]:
    """Return a parameter for the program, and one for each flag of the command that an agent may set."""
    described: dict[str, tuple[Any, str]] = {
        "file": (str, f"The path of a script or a notebook, which may be relative to {Path.cwd()}."),
        "code": (str, "The text of a script or a strategy. It can read no file but those of `data`."),
    }
    for option in fields(AuditOptions):
        if option.metadata and option.name not in _OPTIONS_OF_THE_USER:
            described[option.name] = plain_type(option), option.metadata["flag"].help
    return [
        inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=None,
            annotation=Annotated[value_type | None, Field(description=description)],
        )
        for name, (value_type, description) in described.items()
    ]
