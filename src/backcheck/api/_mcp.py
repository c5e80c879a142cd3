"""Serves the audit as a tool for coding agents, over the Model Context Protocol."""

import threading
from collections.abc import Callable
from typing import Any

from backcheck._version import __version__
from backcheck.api._arguments import explain_file_errors, with_options
from backcheck.api._audit import run_audit
from backcheck.audit import Auditor, Form
from backcheck.errors import BackcheckError
from backcheck.options import (
    AuditOptions,
    PathLike,
    ServerOptions,
)
from backcheck.storage import require_extra

# The fields of an `Audit` that the tool returns.
_FIELDS_FOR_AGENTS = {
    "summary",
    "notice",
    "verdict",
    "faults",
    "mend",
    "chance",
    "untested",
    "form",
    "framework",
    "symbols",
    "is_synthetic",
    "equity",
    "candidates",
    "metrics",
    "buy_and_hold",
    "findings",
}


@with_options(ServerOptions)
def serve_mcp(options: ServerOptions) -> None:
    """Serve on standard input and output until the client disconnects. It cannot turn the sandbox off."""
    require_extra("mcp", "`backcheck mcp`")
    from mcp.server.mcpserver import MCPServer

    server = MCPServer("backcheck", version=__version__, log_level="WARNING")
    with Auditor(options) as auditor:
        server.tool()(_audit_tool(auditor, options.data))
        server.run()


def _audit_tool(auditor: Auditor, default_data: PathLike | None) -> Callable[..., dict[str, Any]]:
    from mcp.server.mcpserver.exceptions import ToolError

    lock = threading.Lock()  # Audits share one auditor, so they run one at a time.

    def audit(
        file: str | None = None,
        code: str | None = None,
        data: str | None = None,
        symbol: str | None = None,
        form: Form | None = None,
        equity: str | None = None,
        budget: float | None = None,
    ) -> dict[str, Any]:
        """Run a backtest in a sandbox, and test by experiment how much of its result is real.

        It finds look-ahead, returns earned on the bar of the decision, impossible fills and hindsight, each
        with its line, and says whether the Sharpe ratio could be luck. Use it before reporting any figures.

        Give `file`, the path of a script or notebook, or its `code`: pandas, Backtrader, backtesting.py,
        vectorbt or a function strategy(df). `data` is a price file, a folder of them, "yahoo" or "synthetic".
        `equity` names the variable that holds the result, if that is unclear. `budget` is in seconds.
        """
        try:
            with lock, explain_file_errors():
                options = AuditOptions(
                    text=code,
                    data=data or default_data,
                    symbol=symbol,
                    form=form,
                    equity=equity,
                    budget=budget,
                )
                return run_audit(auditor, options, file).model_dump(mode="json", include=_FIELDS_FOR_AGENTS)
        except BackcheckError as error:
            raise ToolError(str(error)) from None

    return audit
