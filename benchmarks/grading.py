"""Times the sandbox against the published grader's way: a fresh Python, `PandasData` and default observers.

Both run every strategy in turn, on the same cores, and nothing is cached. Each time is the median of three.
The argument is a folder with `cases/responses.jsonl`, `data/quantcode_tasks.json` and `data/market`. Without
that argument, generated solutions are run.

With `--check TASKS`, nothing is timed. It checks instead that each generated task's reference passes and that
its mutants fail.
"""

import argparse
import json
import math
import subprocess
import sys
import tempfile
import time
from collections import Counter
from functools import partial
from pathlib import Path
from statistics import median

from backcheck import build_tasks
from backcheck.audit import Budget, ClassSubject, find_lookahead
from backcheck.benchmark import Grading, load_tasks
from backcheck.benchmark.fills._extra_markets import all_mutants, extra_scenarios
from backcheck.engine import Engine
from backcheck.families.codegen import CASH, CODEGEN, COMMISSION
from backcheck.grammars import first_difference, net_fills_of
from backcheck.market import Market
from backcheck.replies import extract_code
from backcheck.storage import map_in_order, no_progress

TRIES = 3
MUTANTS_IN_BACKTRADER = 2
# The search for extra markets is slow, so only one task in this many gets it. The number shares no factor
# with the three levels that take turns.
FULL_CHECK_EVERY = 10
FRESH_PYTHON = f"""
import sys, types
import backtrader as bt
import pandas as pd
code, prices, unit, count = sys.argv[1:]
module = sys.modules["strategy"] = types.ModuleType("strategy")
exec(code, vars(module))
classes = [cls for cls in vars(module).values() if isinstance(cls, type) and issubclass(cls, bt.Strategy)]
cerebro = bt.Cerebro()
frame = pd.read_feather(prices).set_index("datetime")
feed = bt.feeds.PandasData(dataname=frame, timeframe=getattr(bt.TimeFrame, unit), compression=int(count))
cerebro.adddata(feed)
cerebro.addstrategy(getattr(module, "TradingStrategy", None) or classes[-1])
cerebro.addanalyzer(bt.analyzers.TradeAnalyzer)
cerebro.broker.setcash({CASH})
cerebro.broker.setcommission({COMMISSION})
cerebro.run()
print("\\n", cerebro.broker.getvalue())
"""
# Times the strategy's methods and indicators' next(), less Backtrader's work on the orders that they place.
STOPWATCH = """
import time as _time, backtrader as _bt
_spent, _running = [0.0], [False]
def _timed(function, sign):
    def timed(*arguments, **options):
        if _running[0] == (sign > 0):
            return function(*arguments, **options)
        _running[0], started = sign > 0, _time.perf_counter()
        try:
            return function(*arguments, **options)
        finally:
            _running[0] = sign < 0
            _spent[0] += sign * (_time.perf_counter() - started)
    return timed
for _name in ("buy", "sell", "cancel"):
    setattr(_bt.Strategy, _name, _timed(getattr(_bt.Strategy, _name), -1))
for _kind in [_each for _each in list(globals().values()) if getattr(_each, "__module__", "") == __name__]:
    for _name in ("prenext", "nextstart", "next", "once", "notify_order", "notify_trade", "notify_timer"):
        if isinstance(_kind, type) and _name in vars(_kind) and vars(_kind)[_name].__module__ == __name__:
            setattr(_kind, _name, _timed(vars(_kind)[_name], 1))
    if isinstance(_kind, type) and issubclass(_kind, _bt.Strategy):
        _kind.stop = lambda self: exit(str(_spent[0]))
"""


def timed(work, *arguments):
    started = time.perf_counter()
    result = work(*arguments)
    return time.perf_counter() - started, result


def fresh_python(code, bars, prices):
    arguments = [code, prices, bars.timeframe.unit.title(), str(bars.timeframe.count)]
    ran = subprocess.run([sys.executable, "-c", FRESH_PYTHON, *arguments], capture_output=True, text=True)
    return None if ran.returncode else float(ran.stdout.split()[-1])


def sandboxed(engine, code, bars, lookahead=False):
    run = engine.run(code, bars, cash=CASH, commission=COMMISSION, watch=lookahead)
    if lookahead and run.trades:
        subject = ClassSubject(engine, code, bars, run, cash=CASH, commission=COMMISSION)
        find_lookahead(subject, Budget.for_grading(subject))
    return run


def own_seconds(engine, code, bars):
    """Return the seconds spent in the strategy's own code, which `STOPWATCH` reports as it exits."""
    failure = sandboxed(engine, code + "\n" + STOPWATCH, bars).failure
    if failure and failure.detail.startswith("SystemExit: "):
        return float(failure.detail.rpartition(" ")[2])
    return 0


def measured(engine, code, bars, prices):
    """Return the seconds of a fresh Python, the sandbox, the sandbox with the check, and the code alone."""
    fresh_seconds, value = timed(fresh_python, code, bars, prices)
    sandbox_seconds, run = timed(sandboxed, engine, code, bars)
    assert value == run.final_value or math.isclose(value, run.final_value), code
    checked_seconds, _ = timed(sandboxed, engine, code, bars, True)
    return fresh_seconds, sandbox_seconds, checked_seconds, own_seconds(engine, code, bars)


def strategies(folder, engine):
    if folder is None:
        tasks = load_tasks(build_tasks(count=30, jobs=2)).values()
        return [(CODEGEN.reference(task), task.answer_key.expectations()[0].feeds[0]) for task in tasks]
    tasks, market = load_tasks(folder / "data/quantcode_tasks.json"), Market(folder / "data/market")
    cases = map(json.loads, (folder / "cases/responses.jsonl").read_text().splitlines())
    return [
        (code, tasks[str(case["task_id"])].bars(market))
        for case in cases
        if (code := extract_code(case["response"]))
    ]


def matches_stored_markets(engine, code, key):
    """Return whether the code gives the right fills in the sandbox. Raise if it does not even run."""
    for expected in key.expectations():
        run = engine.run(code, expected.feeds, cash=CASH, commission=COMMISSION)
        assert not run.error, (run.error, code)
        if first_difference(net_fills_of(run.fills), expected.fills) is not None:
            return False
    return True


def outcomes(engine, task, is_full):
    """Yield (what was tried, its kind, whether it passed) for the task's reference and mutants."""
    key, reference = task.answer_key, CODEGEN.reference(task)
    yield "references, in Backtrader", "", matches_stored_markets(engine, reference, key)
    for kind, code in key.wrong_solutions(MUTANTS_IN_BACKTRADER):
        yield "mutants, in Backtrader", kind, matches_stored_markets(engine, code, key)
    scenarios = key.hidden_scenarios()
    required = {
        mutant.rules: mutant.kind for mutant in key.grammar.mutants(key.rules) if not mutant.may_be_equivalent
    }
    for mutant, kind in required.items():
        yield "mutants, simulated", kind, not any(scenario.catches(mutant) for scenario in scenarios)
    if is_full:
        yield (
            "references, by the whole grader",
            "",
            CODEGEN.grade(task, reference, Grading(engine, Market())).passed,
        )
        scenarios += extra_scenarios(key)
        for mutant, kind in all_mutants(key.grammar, key.rules).items():
            if mutant not in required:
                is_caught = any(scenario.catches(mutant) for scenario in scenarios)
                yield "variants that may be equivalent, simulated", kind, not is_caught


def check(path):
    tried, passed = {}, {}
    with Engine(jobs=1) as engine:
        for number, task in enumerate(load_tasks(path).values()):
            for name, kind, has_passed in outcomes(engine, task, number % FULL_CHECK_EVERY == 0):
                tried.setdefault(name, Counter())[kind] += 1
                passed.setdefault(name, Counter())[kind] += has_passed
    for name, kinds in tried.items():
        print(f"{name}: {passed[name].total():,} of {kinds.total():,} pass")
        if "" not in kinds:
            print(f"  {len(kinds)} kinds, of which these pass: {dict(+passed[name])}")


def compare_times(folder):
    rows = []
    with tempfile.TemporaryDirectory() as scratch, Engine(jobs=2) as engine:
        cases = strategies(folder, engine)

        def batch(jobs):
            run_all = partial(map_in_order, jobs=jobs, progress=no_progress, label="")
            return timed(run_all, lambda case: sandboxed(engine, *case), cases)[0]

        cold = batch(2)
        for code, bars in cases:
            bars.frame.reset_index().to_feather(prices := f"{scratch}/prices")
            tries = [measured(engine, code, bars, prices) for _ in range(TRIES)]
            rows.append(list(map(median, zip(*tries, strict=True))))
        one_core, two_cores = map(median, zip(*((batch(1), batch(2)) for _ in range(TRIES)), strict=True))
    columns = list(zip(*rows, strict=True))
    print(
        f"{len(rows)} strategies, with the same final values. Median and total seconds, and the "
        "speed-up over a fresh Python:"
    )
    for name, times in zip(
        ("fresh Python", "sandbox", "with look-ahead check", "strategies' own code"), columns, strict=True
    ):
        ratios = median(columns[0]) / median(times), sum(columns[0]) / sum(times)
        print(f"  {name:22} {median(times):7.3f} {sum(times):7.2f} {ratios[0]:6.1f}x {ratios[1]:6.1f}x")
    print(f"one core {one_core:.2f} s, two {two_cores:.2f} s: {one_core / two_cores:.2f}x")
    print(f"two cores, with the workers' start: {cold:.2f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--check", type=Path, metavar="TASKS")
    arguments = parser.parse_args()
    if arguments.check:
        check(arguments.check)
    else:
        compare_times(arguments.folder)


if __name__ == "__main__":
    main()
