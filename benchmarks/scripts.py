"""Run `backcheck audit` on labelled scripts, count right verdicts, and time it against a plain run.

Usage: python benchmarks/scripts.py SCRIPTS PRICES [--only s01 s07 ...] [--busy]

With --busy, it instead audits twelve scripts twice, on an idle machine and beside eight busy processes, and
compares the verdicts.

The plain run is not confined, so this is only for scripts that you trust. It gets its prices from a few lines
that stand in for yfinance, and so spends no time on the network or on importing that library.
"""

import argparse
import json
import math
import operator
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from statistics import median
from typing import NamedTuple

from backcheck.audit._program import Program

SCRIPTS_UNDER_LOAD, BUSY_PROCESSES = 12, 8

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


class TimedAudit(NamedTuple):
    record: dict
    seconds_to_verdict: float
    seconds_to_end: float


def time_audit(file, prices, *flags):
    """Audit a script, and note when the line with its verdict on faults is printed."""
    command = [sys.executable, "-m", "backcheck", "audit", file, "--data", prices, "--json", *flags]
    started = time.perf_counter()
    with tempfile.TemporaryFile("w+") as output:
        with subprocess.Popen(command, stdout=output, stderr=subprocess.PIPE, text=True) as process:
            verdict_times = [time.perf_counter() for line in process.stderr if line.startswith("Verdict")]
        ended = time.perf_counter()
        output.seek(0)
        return TimedAudit(json.load(output), min([*verdict_times, ended]) - started, ended - started)


def time_plain_run(file, prices):
    """Return the seconds that a script takes by itself, or None if it fails on the stand-in for yfinance."""
    environment = os.environ | {"PRICES": str(prices), "MPLBACKEND": "Agg"}
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "plain.py").write_text(PRICES + Program.read(file.read_text(), file.name).script.text)
        started = time.perf_counter()
        done = subprocess.run([sys.executable, "plain.py"], capture_output=True, cwd=scratch, env=environment)
        return None if done.returncode else time.perf_counter() - started


def score(audit, label):
    """Return the names of the counts to which one audit adds."""
    printed = label["printed_total_return"]
    reported = (audit["metrics"] or {}).get("return", math.inf)
    outcomes = {
        f"{'faulty' if label['faulty'] else 'honest'}, {audit['verdict']}": True,
        "return as printed": abs(reported - printed) <= 1e-3 * max(abs(printed), 1),
        "right line": any(fault["line"] in label["lines"] for fault in audit["faults"]),
        "right kind": any(fault["kind"] == label["kind"] for fault in audit["faults"]),
        "fixed": audit["mend"] is not None,
    }
    return [name for name, is_met in outcomes.items() if is_met]


def measure_times(labels, scripts, prices):
    counts, to_verdict, to_end, plain_times = Counter(), [], [], []
    for label in labels:
        file = scripts / label["file"]
        plain_seconds, audit = time_plain_run(file, prices), time_audit(file, prices)
        counts.update(score(audit.record, label))
        if plain_seconds:
            plain_times.append(plain_seconds)
            to_verdict.append(audit.seconds_to_verdict / plain_seconds)
            to_end.append(audit.seconds_to_end / plain_seconds)
        print(
            f"{file.name}: {audit.record['verdict']} after {audit.seconds_to_verdict:.1f} s, "
            f"ended after {audit.seconds_to_end:.1f} s, against {plain_seconds or math.nan:.1f} s",
            flush=True,
        )
    print(*(f"{name}: {count}" for name, count in sorted(counts.items())), sep="\n")
    print(f"Over {len(plain_times)} scripts, the median plain run takes {median(plain_times):.1f} s.")
    for name, ratios in (("the verdict", to_verdict), ("the end", to_end)):
        print(f"To {name}: a median of {median(ratios):.1f} plain runs, and at most {max(ratios):.1f}.")


def compare_under_load(labels, scripts, prices):
    def audit_all():
        records = (time_audit(scripts / label["file"], prices, "--verdict-only").record for label in labels)
        return [(record["verdict"], [fault["kind"] for fault in record["faults"]]) for record in records]

    when_idle = audit_all()
    spinners = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(BUSY_PROCESSES)]
    try:
        when_busy = audit_all()
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.wait()
    for label, idle, busy in zip(labels, when_idle, when_busy, strict=True):
        print(f"{label['file']}: {idle} when idle, {busy} when busy")
    print(f"The same verdict and faults: {sum(map(operator.eq, when_idle, when_busy))} of {len(labels)}")


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("scripts", type=Path)
    parser.add_argument("prices", type=Path)
    parser.add_argument("--only", nargs="+", metavar="NAME")
    parser.add_argument("--busy", action="store_true")
    arguments = parser.parse_args()
    scripts, prices = arguments.scripts.resolve(), arguments.prices.resolve()
    labels = list(map(json.loads, (scripts / "labels.jsonl").read_text().splitlines()))
    if arguments.only:
        labels = [label for label in labels if Path(label["file"]).stem in arguments.only]
    if arguments.busy:
        compare_under_load(labels[:SCRIPTS_UNDER_LOAD], scripts, prices)
    else:
        measure_times(labels, scripts, prices)


if __name__ == "__main__":
    main()
