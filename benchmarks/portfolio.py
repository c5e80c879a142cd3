"""Measurements of the family `portfolio`. All times are CPU-seconds, summed over every process.

speed: building, and grading against a fresh Python for each market, with `PandasData` and default observers.
answers FILE: the references, mutants and baselines of the tasks in a file.
mutants: every mutant of generated tasks, on the simulator. One that no graded market catches must trade
  as the reference does on 200 fresh markets; the exit status is 1 if any does not.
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
from backcheck.benchmark import Grading, family_named, load_tasks
from backcheck.benchmark.fills._answer_key import _expectations
from backcheck.benchmark.fills._extra_markets import _cached_expectations, all_mutants, extra_scenarios
from backcheck.benchmark.fills._generation import draw_tasks
from backcheck.engine import Engine, tune_this_process
from backcheck.families.portfolio import PORTFOLIO
from backcheck.families.quiz import Question
from backcheck.families.quiz._shortcuts import shortcut_choice
from backcheck.grammars.portfolio._rules import CASH
from backcheck.market import Market

FRESH_MARKETS = 200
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
                _cached_expectations.cache_clear()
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
    tasks, rewards, kinds = load_tasks(options.file).values(), {}, set()
    with Engine() as engine:
        grading = Grading(engine, Market(), lookahead=False, explains=False)
        for number, task in enumerate(tasks):
            [(kind, mutant)] = PORTFOLIO.mutants(task, 1)
            replies = {"reference": PORTFOLIO.reference(task), "mutant": mutant}
            kinds.add(kind)
            if number % options.every == 0:
                replies |= PORTFOLIO.baselines
            for name, reply in replies.items():
                verdict = PORTFOLIO.grade(task, reply, grading)
                assert verdict.ran, (task.id, name, verdict.detail)
                rewards.setdefault(name, []).append(verdict.reward)
    for name, each in rewards.items():
        print(f"{name}: {each.count(1)} of {len(each)} pass, mean reward {mean(each):.4f}")
    print(f"{len(kinds)} kinds of mutant were run.")
    words = [len(task.description.split()) for task in tasks]
    print(f"words: {min(words)} to {max(words)}, median {median(words)}")


def mutants(options):
    key_type = family_named(options.kind).key_type
    grammar, totals, search_seconds = key_type.grammar, Counter(), []
    for index in range(options.count):
        key = next(draw_tasks(key_type, options.seed, index, options.level or 1 + index % 5, "test")).key
        started = time.process_time()
        extra = extra_scenarios(key)
        search_seconds.append(time.process_time() - started)
        kinds, stored = all_mutants(grammar, key.rules), key.hidden_scenarios()
        past_stored = [mutant for mutant in kinds if not any(market.catches(mutant) for market in stored)]
        passing = [mutant for mutant in past_stored if not any(market.catches(mutant) for market in extra)]
        differing, random = Counter(), Random(f"fresh/{options.seed}/{index}")
        for number in range(FRESH_MARKETS if passing else 0):
            fresh = grammar.simulate(key.rules, grammar.draw_market(key.rules, random, number))
            differing.update(filter(fresh.catches, passing))
        for mutant in passing:
            print(f"task {index}: {kinds[mutant]} passes, and differs on {differing[mutant]} fresh markets")
        totals.update(
            {
                "mutants": len(kinds),
                "pass the stored markets": len(past_stored),
                "pass the extra markets too": len(passing),
                "of which differ on a fresh market": len(differing),
                "extra markets": len(extra),
            }
        )
    print(f"{options.count} tasks: " + "; ".join(f"{count:,} {name}" for name, count in totals.items()))
    print(
        f"The search took {median(search_seconds):.2f} s at the median, {mean(search_seconds):.2f} s on "
        f"average and {max(search_seconds):.1f} s at most. In all: {time.process_time():.0f} s."
    )
    sys.exit(bool(totals["of which differ on a fresh market"]))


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
    of = {run: commands.add_parser(run.__name__) for run in (speed, answers, mutants, quiz)}
    for run, command in of.items():
        command.set_defaults(run=run)
    of[speed].add_argument("--built", type=int, default=10, help="tasks to build at each level")
    of[speed].add_argument("--graded", type=int, default=2, help="how many of them to grade")
    of[answers].add_argument("file")
    of[answers].add_argument("--every", type=int, default=1, help="run the baselines on every nth task")
    of[mutants].add_argument("--kind", default="portfolio", choices=["portfolio", "codegen"])
    of[mutants].add_argument("--count", type=int, default=500)
    of[mutants].add_argument("--seed", type=int, default=17)
    of[mutants].add_argument("--level", type=int, help="by default, levels 1 to 5 take turns")
    of[quiz].add_argument("--count", type=int, default=200)
    options = parser.parse_args()
    options.run(options)


if __name__ == "__main__":
    main()
