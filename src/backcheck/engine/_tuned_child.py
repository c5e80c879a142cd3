"""The sandbox's handler for tuned backtests."""

from backcheck.engine._child import run_backtest
from backcheck.engine._shortcuts import install_shortcuts

install_shortcuts()


def run(payload: bytes) -> bytes:
    return run_backtest(payload, tuned=True)
