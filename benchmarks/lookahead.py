"""`backcheck audit`, as a user runs it, on the labelled strategies in a folder of test data."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from backcheck.market import Market


def main(data, scratch):
    bars = Market(data / "data/market", start="2021-01-01", end="2024-01-01").bars("AAPL", None)
    bars.frame.to_csv(scratch / "AAPL.csv")
    seconds, right = {True: [], False: []}, 0
    for case in map(json.loads, (data / "cases/lookahead.jsonl").read_text().splitlines()):
        (scratch / "strategy.py").write_text(case["code"])
        started = time.perf_counter()
        command = [sys.executable, "-m", "backcheck", "audit", "strategy.py", "--data", "AAPL.csv", "--json"]
        audit = json.loads(subprocess.run(command, cwd=scratch, capture_output=True).stdout)
        seconds[case["leaky"]].append(time.perf_counter() - started)
        right += audit["lookahead"]["verdict"] == ("leak" if case["leaky"] else "none_found")
    both = seconds[True] + seconds[False]
    print(f"{right} of {len(both)} as labelled, in a median of {median(both):.1f} s:", end=" ")
    print(f"{median(seconds[True]):.1f} s with a leak and {median(seconds[False]):.1f} s without")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(sys.argv[1]).resolve(), Path(folder))
