"""Measure the CPU time and peak memory of a whole audit, as ratios to a plain run, at six sizes of input.

Usage: python benchmarks/scale.py [SIZE ...], where a size is "25000" for that many bars of one asset, or
"100x" for that many assets with ten years of daily bars each. Every process of the audit is counted. Memory
is the sum of their proportional set sizes, in which a page that several processes share counts once.
"""

import ctypes
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from multiprocessing import Process
from pathlib import Path
from statistics import median
from typing import NamedTuple

import psutil

SIZES = ["2500", "25000", "250000", "10x", "100x", "500x"]
DAILY_BARS = 2520
PLAIN_RUNS = 3
SAMPLING_SECONDS = 0.05
PR_SET_CHILD_SUBREAPER = 36

ONE_ASSET = """import pandas as pd
close = pd.read_csv("prices/S0.csv", index_col="Date", parse_dates=True)["Close"]
is_long = close.rolling(20).mean() > close.rolling(100).mean()
returns = is_long.shift(1, fill_value=False) * close.pct_change().fillna(0)
print(f"Total return: {(1 + returns).prod() - 1:.2%}")
"""
MANY_ASSETS = """from pathlib import Path
import pandas as pd
files = sorted(Path("prices").glob("*.csv"))
closes = pd.DataFrame({f.stem: pd.read_csv(f, index_col="Date", parse_dates=True)["Close"] for f in files})
is_held = closes.pct_change(120).rank(axis=1, pct=True) > 0.7
weights = is_held.div(is_held.sum(axis=1), axis=0).fillna(0)
returns = (weights.shift(1) * closes.pct_change()).sum(axis=1)
print(f"Total return: {(1 + returns).prod() - 1:.2%}")
"""


class Cost(NamedTuple):
    cpu_seconds: float
    megabytes: float
    output: str


def write_project(folder, size):
    """Write a random walk for each asset, and an honest script that trades them."""
    # This runs in its own process. If the measuring process loaded pandas, it would take a share of its
    # pages.
    import numpy as np
    import pandas as pd

    asset_count, bar_count = (int(size[:-1]), DAILY_BARS) if size.endswith("x") else (1, int(size))
    is_daily = bar_count <= DAILY_BARS
    dates = pd.date_range("2015-01-05", periods=bar_count, freq="B" if is_daily else "5min", name="Date")
    deviation, rng = 0.007 if is_daily else 0.0005, np.random.default_rng(0)
    market = rng.standard_normal((bar_count, 4))
    (folder / "prices").mkdir()
    for number in range(asset_count):
        moves = deviation * (0.6 * market + 0.8 * rng.standard_normal(market.shape))
        paths = 100 * np.exp(np.cumsum(moves)).reshape(market.shape)
        columns = {"Open": paths[:, 0], "High": paths.max(axis=1), "Low": paths.min(axis=1)}
        columns |= {"Close": paths[:, -1], "Volume": rng.integers(10**5, 10**6, bar_count)}
        pd.DataFrame(columns, dates).round(4).to_csv(folder / f"prices/S{number}.csv")
    (folder / "main.py").write_text(MANY_ASSETS if asset_count > 1 else ONE_ASSET)


def cpu_seconds_of_children():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def memory_of_children():
    total = 0
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            total += child.memory_full_info().pss
    return total


def measure(arguments, folder):
    """Run Python with those arguments, and return what it and all its descendants cost."""
    started, peak = cpu_seconds_of_children(), 0
    with tempfile.TemporaryFile("w+") as output:
        process = subprocess.Popen([sys.executable, *arguments], cwd=folder, stdout=output)
        while process.poll() is None:
            peak = max(peak, memory_of_children())
            time.sleep(SAMPLING_SECONDS)
        with suppress(ChildProcessError):  # A process's CPU time is counted only once it has been waited for.
            while True:
                os.wait()
        output.seek(0)
        return Cost(cpu_seconds_of_children() - started, peak / 1e6, output.read())


def main(sizes):
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)  # Orphaned workers become children of this process.
    for size in sizes:
        with tempfile.TemporaryDirectory() as name:
            writer = Process(target=write_project, args=(Path(name), size))
            writer.start()
            writer.join()
            plain_runs = [measure(["main.py"], name) for _ in range(PLAIN_RUNS)]
            audit = measure(["-m", "backcheck", "audit", "main.py", "--json"], name)
        seconds = median(run.cpu_seconds for run in plain_runs)
        megabytes = max(run.megabytes for run in plain_runs)
        print(
            f"{size}: {json.loads(audit.output)['verdict']}, "
            f"{audit.cpu_seconds / seconds:.1f} plain runs of CPU "
            f"({audit.cpu_seconds:.1f} s against {seconds:.2f} s), "
            f"{audit.megabytes / megabytes:.1f} times the memory "
            f"({audit.megabytes:.0f} MB against {megabytes:.0f} MB)",
            flush=True,
        )


if __name__ == "__main__":
    main(sys.argv[1:] or SIZES)
