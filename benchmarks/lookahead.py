"""The audit, with warm workers, on the labelled strategies in a folder of test data.

With a second argument, the Python of an environment that has monte-neo, that tool checks the functions too.
It runs them unconfined.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from backcheck.audit import Auditor
from backcheck.market import Market
from backcheck.options import AuditOptions

MONTE_NEO = """
import json, sys, time
import numpy as np, pandas as pd
from monte_neo.verify import verify_strategy

bars = pd.read_csv("AAPL.csv", index_col=0, parse_dates=True).rename_axis("timestamp").reset_index()
cases, results = json.load(sys.stdin), []
for case in [cases[0], *cases]:
    names = {"np": np, "pd": pd}
    exec(case["code"], names)
    def signal(frame):
        dated = frame.set_index("timestamp") if "timestamp" in frame else frame
        return np.nan_to_num(np.asarray(names["strategy"](dated.rename(columns=str.title)), float))
    started = time.perf_counter()
    report = verify_strategy(bars.copy(), signal_fn=signal, source=case["code"])
    is_leak = any(each["category"] == "lookahead" and each["status"] == "fail" for each in report["checks"])
    results.append((case["leaky"], is_leak, time.perf_counter() - started))
print(json.dumps(results[1:]))
"""


def show(name, results):
    found, alarms = (sum(is_leak for leaky, is_leak, _ in results if leaky == each) for each in (True, False))
    leaks, seconds = sum(each[0] for each in results), [each[2] for each in results]
    print(f"{name}: {found} of {leaks} leaks, {alarms} alarms on {len(results) - leaks} causal,", end=" ")
    print(f"in a median of {median(seconds):.2f} s and {sum(seconds):.0f} s in all")
    return median(seconds)


def main(data, scratch, rival):
    bars = Market(data / "data/market", start="2021-01-01", end="2024-01-01").bars("AAPL", None)
    bars.frame.to_csv(scratch / "AAPL.csv")
    cases = list(map(json.loads, (data / "cases/lookahead.jsonl").read_text().splitlines()))
    options, results = AuditOptions(data=str(scratch / "AAPL.csv")), {"function": [], "class": []}
    with Auditor(options) as auditor:
        auditor.audit(cases[0]["code"], "strategy.py", options)
        for case in cases:
            started = time.perf_counter()
            audit, _ = auditor.audit(case["code"], "strategy.py", options)
            results[audit.form].append(
                (case["leaky"], audit.verdict == "faulty", time.perf_counter() - started)
            )
    show("classes", results["class"])
    ours = show("functions", results["function"])
    if rival:
        functions = json.dumps([each for each in cases if each["form"] == "signal"])
        output = subprocess.check_output([rival, "-c", MONTE_NEO], input=functions, text=True, cwd=scratch)
        print(
            f"The audit takes {ours / show('monte-neo', json.loads(output.splitlines()[-1])):.1f} times as "
            "long."
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(sys.argv[1]).resolve(), Path(folder), next(iter(sys.argv[2:]), None))
