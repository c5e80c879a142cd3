"""`backcheck --help` against a bare Python, and a verified question against one stock backtest."""

import subprocess
import sys
import time
from pathlib import Path
from statistics import median

import backtrader as bt

from backcheck.codegen import BASELINES
from backcheck.engine import tune_this_process
from backcheck.market import Market
from backcheck.quiz import build_block, make_recipe
from backcheck.quiz._bars import FIRST_DAY, synthetic_market

SCENARIOS = 18


def seconds(clock, work, *arguments, **options):
    started = clock()
    work(*arguments, **options)
    return clock() - started


def stock_backtest(frame):
    names = {"__name__": __name__}
    exec(BASELINES["template"], names)
    cerebro = bt.Cerebro()
    cerebro.adddata(bt.feeds.PandasData(dataname=frame))
    cerebro.addstrategy(names["TradingStrategy"])
    cerebro.run()


def main():
    commands = [sys.executable, "-c", ""], [Path(sys.executable).with_name("backcheck"), "--help"]
    runs = [
        [seconds(time.perf_counter, subprocess.run, each, capture_output=True) for each in commands]
        for _ in range(15)
    ]
    bare, helped = map(median, zip(*runs, strict=True))
    print(f"--help {helped:.3f} s, bare Python {bare:.3f} s: {helped / bare:.1f} times")

    recipe = make_recipe(Market(), seed=0, all_templates=True)
    frame = synthetic_market(0, FIRST_DAY, recipe.markets.length).frame
    stock = median(seconds(time.process_time, stock_backtest, frame) for _ in range(7))
    tune_this_process()
    question = sum(seconds(time.process_time, build_block, recipe, each) for each in range(SCENARIOS))
    question /= SCENARIOS * recipe.block_size
    print(f"a question {question:.4f} s of CPU, a stock backtest {stock:.3f} s: 1/{stock / question:.0f}")


if __name__ == "__main__":
    main()
