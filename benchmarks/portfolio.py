"""Measurements of the family `portfolio`. All times are CPU-seconds, summed over every process.

speed: building, and grading against a fresh Python for each market, with `PandasData` and default observers.
answers FILE: the references, mutants and baselines of the tasks in a file.
quiz: solvers that see a question's text and options, and never its bars.
"""

import argparse
import math
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from random import Random
from statistics import mean, median

import psutil

import backcheck
from backcheck.benchmark import Grading, load_tasks
from backcheck.benchmark.fills._answer_key import _expectations
from backcheck.engine import Engine, tune_this_process
from backcheck.families.portfolio import PORTFOLIO
from backcheck.families.quiz import Question
from backcheck.families.quiz._shortcuts import shortcut_choice
from backcheck.grammars.portfolio._mutants import mutants
from backcheck.grammars.portfolio._rules import CASH
from backcheck.market import Market

FRESH_PYTHON = f"""
import sys, types
import backtrader as bt
import pandas as pd
code, prices, commission = sys.argv[1:]
module = sys.modules["strategy"] = types.ModuleType("strategy")
exec(code, vars(module))
cerebro = bt.Cerebro()
table = pd.read_csv(prices, index_col="date", parse_dates=True)
for symbol, frame in table.groupby("symbol", sort=False):
    cerebro.adddata(bt.feeds.PandasData(dataname=frame.drop(columns="symbol")), name=symbol)
cerebro.addstrategy(module.TradingStrategy)
cerebro.broker.setcash({CASH})
cerebro.broker.setcommission(float(commission))
cerebro.run()
print(cerebro.broker.getvalue())
"""


def cpu_seconds():
    own = psutil.Process()
    total = time.process_time() + sum(own.cpu_times()[2:4])
    for child in own.children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            total += sum(child.cpu_times()[:4])
    return total


def timed(work, *arguments):
    started = cpu_seconds()
    result = work(*arguments)
    time.sleep(0.2)  # A run's process is torn down after it has replied.
    return cpu_seconds() - started, result


def fresh_python(task, prices):
    arguments = [PORTFOLIO.reference(task), prices, str(task.answer_key.rules.commission / 100)]
    return float(subprocess.check_output([sys.executable, "-c", FRESH_PYTHON, *arguments]))


def speed(options):
    tune_this_process()
    PORTFOLIO.built(0, 0, 1)
    with Engine() as engine, tempfile.TemporaryDirectory() as scratch:
        grading, prices = Grading(engine, Market()), Path(scratch, "bars.csv")
        print("level  build: mean, highest  stock  first answer  later answers")
        totals = []
        for level in PORTFOLIO.levels:
            builds = [timed(PORTFOLIO.built, 1, index, level) for index in range(options.built)]
            rows = []
            for _, task in builds[: options.graded]:
                reference = PORTFOLIO.reference(task)
                if not totals and not rows:
                    PORTFOLIO.grade(task, reference, grading)  # It starts the worker.
                _expectations.cache_clear()
                first, verdict = timed(PORTFOLIO.grade, task, reference, grading)
                later, _ = timed(PORTFOLIO.grade, task, reference, grading)
                runs = []
                for each in task.answer_key.hidden_scenarios():
                    prices.write_text(each.market.table)
                    runs.append(timed(fresh_python, task, prices))
                assert verdict.passed
                assert math.isclose(verdict.final_value, mean(value for _, value in runs))
                rows.append((sum(seconds for seconds, _ in runs), first, later))
            totals += rows
            seconds = [each for each, _ in builds]
            print(f"{level:5}  {mean(seconds):11.2f} {max(seconds):8.2f}  {compared(rows)}", flush=True)
        print(f"{'all':27}  {compared(totals)}")


def compared(rows):
    stock, *ours = map(mean, zip(*rows, strict=True))
    return f"{stock:5.2f}  " + "  ".join(f"{each:.3f} {stock / each:5.1f}x" for each in ours)


def answers(options):
    tasks, rewards, counts, kinds = load_tasks(options.file).values(), {}, Counter(), set()
    with Engine() as engine:
        grading = Grading(engine, Market(), lookahead=False, explains=False)
        for number, task in enumerate(tasks):
            [(kind, mutant)] = PORTFOLIO.mutants(task, 1)
            replies = {"reference": PORTFOLIO.reference(task), "mutant": mutant}
            kinds.add(kind)
            if number % options.every == 0:
                replies |= PORTFOLIO.baselines
                markets = task.answer_key.hidden_scenarios()
                for each in mutants(task.answer_key.rules):
                    is_caught = any(market.catches(each.rules) for market in markets)
                    counts[each.kind if each.may_be_equivalent else "all others", is_caught] += 1
            for name, reply in replies.items():
                verdict = PORTFOLIO.grade(task, reply, grading)
                assert verdict.ran, (task.id, name, verdict.detail)
                rewards.setdefault(name, []).append(verdict.reward)
    for name, each in rewards.items():
        print(f"{name}: {each.count(1)} of {len(each)} pass, mean reward {mean(each):.4f}")
    print(f"{len(kinds)} kinds of mutant were run. Caught in simulation:")
    for kind in sorted({kind for kind, _ in counts}):
        print(f"  {kind}: {counts[kind, True]} of {counts[kind, True] + counts[kind, False]}")
    words = [len(task.description.split()) for task in tasks]
    print(f"words: {min(words)} to {max(words)}, median {median(words)}")


def quiz(options):
    records = backcheck.build_questions(portfolio=True, count=options.count, seed=5, jobs=1)
    draw, right = Random(0), Counter()
    for question in map(Question.model_validate, records):
        values = {option: float(option.rstrip("%")) for option in question.options}
        centre = mean(values.values())
        guesses = {
            "shortcuts": question.options[shortcut_choice(question.stem, question.options, draw)],
            "nearest the mean": min(values, key=lambda option: abs(values[option] - centre)),
            "lowest": min(values, key=values.get),
            "highest": max(values, key=values.get),
        }
        right.update(name for name, guess in guesses.items() if guess == question.value)
    print({name: f"{count / options.count:.1%}" for name, count in right.items()})


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    commands = parser.add_subparsers(required=True)
    of = {run: commands.add_parser(run.__name__) for run in (speed, answers, quiz)}
    for run, command in of.items():
        command.set_defaults(run=run)
    of[speed].add_argument("--built", type=int, default=10, help="tasks to build at each level")
    of[speed].add_argument("--graded", type=int, default=2, help="how many of them to grade")
    of[answers].add_argument("file")
    of[answers].add_argument(
        "--every", type=int, default=1, help="baselines and all mutants on every nth task"
    )
    of[quiz].add_argument("--count", type=int, default=200)
    options = parser.parse_args()
    options.run(options)


if __name__ == "__main__":
    main()
