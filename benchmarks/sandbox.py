"""A backtest in a warm, confined worker against the same one in a fresh, unconfined Python."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from backcheck.codegen import BASELINES, CASH, COMMISSION
from backcheck.engine import Engine
from backcheck.market import Market, Timeframe

REPEATS = 10
STRATEGY = BASELINES["template"]
FRESH_PYTHON = f"""{STRATEGY}
import sys
import pandas as pd
cerebro = bt.Cerebro()
cerebro.adddata(bt.feeds.PandasData(dataname=pd.read_csv(sys.argv[1], index_col=0, parse_dates=True)))
cerebro.addstrategy(TradingStrategy)
cerebro.run()
"""


def seconds(work: Callable[[], object]) -> float:
    work()
    started = time.perf_counter()
    for _ in range(REPEATS):
        work()
    return (time.perf_counter() - started) / REPEATS


def main() -> None:
    bars = Market().bars("SYN", Timeframe.parse("1d"))
    with tempfile.TemporaryDirectory() as folder, Engine() as engine:
        prices = Path(folder, "prices.csv")
        bars.frame.to_csv(prices)
        fresh = seconds(lambda: subprocess.run([sys.executable, "-c", FRESH_PYTHON, prices], check=True))
        warm = seconds(lambda: engine.run(STRATEGY, bars, cash=CASH, commission=COMMISSION))
    print(f"{len(bars)} bars: fresh Python {fresh:.3f} s, sandbox {warm:.3f} s, ratio {fresh / warm:.1f}")


if __name__ == "__main__":
    main()
