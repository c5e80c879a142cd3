"""Runs `backcheck audit` on labelled scripts, counts right verdicts, and times it against a plain run.

The plain run is not confined, so this is only for scripts that you trust. It gets its prices from a few lines
that stand in for yfinance, and so spends no time on the network or on importing that library.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from statistics import median

from backcheck.audit._program import Program

PRICES = """
import os, re, sys, types
import pandas as pd

read_csv = pd.read_csv

def path(symbol, interval="1d"):
    return f"{os.environ['PRICES']}/{symbol}_{interval}.csv"

def history(symbol, start=None, end=None, interval="1d", auto_adjust=True, **_):
    bars = read_csv(path(symbol, interval), index_col=0, parse_dates=True).loc[start:end]
    if auto_adjust and "Adj Close" in bars:
        factor = bars.pop("Adj Close") / bars["Close"]
        bars = bars.assign(**{name: bars[name] * factor for name in ("Open", "High", "Low", "Close")})
    return bars

def download(symbols, group_by="column", multi_level_index=True, **options):
    symbols = symbols.split() if isinstance(symbols, str) else symbols
    table = pd.concat({name: history(name, **options) for name in symbols}, axis=1, names=["Ticker", "Price"])
    table = table.swaplevel(axis=1) if group_by == "column" else table
    return table if multi_level_index else table.droplevel("Ticker", axis=1)

def Ticker(symbol):
    return types.SimpleNamespace(history=lambda **options: history(symbol, **options).tz_localize("UTC"))

def by_name(file, **options):
    return read_csv(path(*re.split(r"[/\\\\]", str(file))[-1].removesuffix(".csv").split("_")[:1]), **options)

pd.read_csv, display = by_name, print
sys.modules["yfinance"] = types.SimpleNamespace(download=download, Ticker=Ticker, __spec__=None)
"""


def timed(command, **options):
    started = time.perf_counter()
    done = subprocess.run([sys.executable, *command], capture_output=True, **options)
    return done, time.perf_counter() - started


def main(scripts, prices, scratch):
    counts, plain_seconds, audit_seconds = Counter(), [], []
    environment = os.environ | {"PRICES": str(prices), "MPLBACKEND": "Agg"}
    for label in map(json.loads, (scripts / "labels.jsonl").read_text().splitlines()):
        file = scripts / label["file"]
        (scratch / "plain.py").write_text(PRICES + Program.read(file.read_text(), file.name).script.text)
        plain, plain_time = timed(["plain.py"], cwd=scratch, env=environment)
        done, seconds = timed(["-m", "backcheck", "audit", file, "--data", prices, "--json"])
        audit = json.loads(done.stdout)
        if plain.returncode == 0:
            plain_seconds.append(plain_time)
            audit_seconds.append(seconds)
        kind = "faulty" if label["faulty"] else "honest"
        printed = label["printed_total_return"]
        counts[f"{kind}, {audit['verdict']}"] += 1
        counts["return as printed"] += abs(audit["metrics"]["return"] - printed) <= 1e-3 * max(
            abs(printed), 1
        )
        for fault in audit["faults"]:
            counts.update(
                {"right line": fault["line"] in label["lines"], "right kind": fault["kind"] == label["kind"]}
            )
        counts["fixed"] += audit["mend"] is not None
        print(f"{file.name}: {audit['verdict']}, {seconds:.1f} s against {plain_time:.1f} s", flush=True)
    print(*(f"{name}: {count}" for name, count in sorted(counts.items())), sep="\n")
    ratios = [audit / plain for audit, plain in zip(audit_seconds, plain_seconds, strict=True)]
    print(
        f"Over {len(ratios)} scripts, the median audit takes {median(audit_seconds):.1f} s "
        f"and the median run {median(plain_seconds):.1f} s. "
        f"The median ratio is {median(ratios):.1f}, and the highest {max(ratios):.1f}."
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve(), Path(folder))
