"""`backcheck --help` against a bare Python, and a verified question against one unpatched backtest."""

import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path
from statistics import fmean, median

import backtrader as bt

from backcheck.engine import tune_this_process
from backcheck.families.quiz import build_block, make_recipe
from backcheck.grammars.single import backtrader_source
from backcheck.market import Market
from backcheck.options import QuestionOptions

SCENARIOS = 18
# Four different answers to these take a search: for fills on one bar, or for counts that differ.
WAIT_FOR_RARE_EVENTS = (
    "strategy_action_on_date", "win_rate", "crossovers", "buy_sell_signals", "trade_outcomes",
    "golden_cross_count",
)  # fmt: skip


def seconds(clock, work, *arguments, **options):
    started = clock()
    work(*arguments, **options)
    return clock() - started


def unpatched_seconds(setup):
    names = {"__name__": __name__}
    exec(backtrader_source(setup.scenario.rules, cash=setup.scenario.cash), names)
    cerebro = bt.Cerebro()
    cerebro.adddata(bt.feeds.PandasData(dataname=setup.bars.load(Market(), "").frame))
    cerebro.addstrategy(names["TradingStrategy"])
    cerebro.broker.setcash(setup.scenario.cash)
    return seconds(time.process_time, cerebro.run)


def main():
    commands = [sys.executable, "-c", ""], [Path(sys.executable).with_name("backcheck"), "--help"]
    runs = [
        [seconds(time.perf_counter, subprocess.run, command, capture_output=True) for command in commands]
        for _ in range(15)
    ]
    bare, helped = map(median, zip(*runs, strict=True))
    print(f"--help {helped:.3f} s, bare Python {bare:.3f} s: {helped / bare:.1f} times")

    complete = make_recipe(QuestionOptions(seed=0, all_templates=True))
    usual = replace(
        complete, templates=[name for name in complete.templates if name not in WAIT_FOR_RARE_EVENTS]
    )
    setups = [build_block(usual, block)[0].setup for block in range(SCENARIOS)]
    unpatched = fmean(map(unpatched_seconds, setups))
    tune_this_process()
    for recipe in (usual, complete):
        question = fmean(seconds(time.process_time, build_block, recipe, block) for block in range(SCENARIOS))
        question /= recipe.block_size
        print(
            f"{recipe.block_size} templates: a question {question:.4f} s of CPU, an unpatched backtest of "
            f"its strategy {unpatched:.3f} s: 1/{unpatched / question:.0f}"
        )


if __name__ == "__main__":
    main()
