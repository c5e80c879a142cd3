"""Runs a tiny backtest on import, so that Numba compiles vectorbt's functions.

The sandbox imports this in the process from which it forks each run, so no run has to compile them again.
"""

import importlib

import numpy as np
import pandas as pd


def _compile_vectorbt() -> None:
    vbt = importlib.import_module("vectorbt")
    close = pd.Series(10 + np.sin(np.arange(40.0)), pd.date_range("2020-01-01", periods=40))
    for prices in (close, pd.concat([close, close + 1], axis=1)):
        portfolio = vbt.Portfolio.from_signals(prices, prices > 10.5, prices < 10.5, fees=0.001, freq="1D")
        portfolio.total_return(), portfolio.sharpe_ratio(), portfolio.max_drawdown(), portfolio.value()


_compile_vectorbt()
