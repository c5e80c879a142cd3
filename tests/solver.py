"""Answers questions about `sma_crossover` from the prompt and the folder's bars alone.

Run as a program, it is a command-line agent: the prompt is its argument or its standard input.
"""

import csv
import re
import sys
from pathlib import Path

TEMPLATES = ["first_close", "net_pnl", "commission", "max_drawdown", "portfolio_value", "roi_percentage"]


def solve(prompt):
    rows = list(csv.DictReader(Path("bars.csv").read_text().splitlines()))
    opens, closes = ([float(row[name]) for row in rows] for name in ("open", "close"))
    entry = re.search(r"- (?:Go long|Open a long|Buy|Enter long).*", prompt)[0]
    fast, slow = map(int, re.findall(r"\d+", entry))
    start = cash = float(re.search(r"starts with \$([\d.]+)", prompt)[1])
    rate = float(re.search(r"commission of ([\d.]+)%", prompt)[1]) / 100
    share = float(re.search(r"is ([\d.]+)% of the cash", prompt)[1]) / 100
    first = int(re.search(r"starting with bar (\d+)", prompt)[1]) - 1

    def gap(bar):
        return sum(closes[bar - fast + 1 : bar + 1]) / fast - sum(closes[bar - slow + 1 : bar + 1]) / slow

    held, order, fees, values = 0, 0, [], {}
    for bar in range(first, len(rows)):
        fee = abs(order) * opens[bar] * rate
        if order and order * opens[bar] + fee <= cash:
            cash, held = cash - order * opens[bar] - fee, held + order
            fees.append(fee)
        order = 0
        if held and gap(bar) < 0 <= gap(bar - 1):
            order = -held
        elif not held and gap(bar) > 0 >= gap(bar - 1):
            order = int(share * cash / closes[bar])
        values[bar + 1] = cash + held * closes[bar]

    series = list(values.values())
    question = prompt.partition("## Question\n")[2].partition("\n")[0]
    if "largest drawdown" in question:
        value = f"${max(max(series[: n + 1]) - each for n, each in enumerate(series)):.2f}"
    elif "the return" in question:
        value = f"{100 * (series[-1] / start - 1):.2f}%"
    elif "net P/L" in question:
        value = f"${series[-1] - start:.2f}"
    elif "commission" in question:
        value = f"${sum(fees):.2f} over {len(fees)} orders"
    elif "account's value" in question:
        bar = int(re.search(r"bar (\d+)", question)[1])
        value = f"${values[bar]:.2f}"
    else:
        value = f"${closes[0]:.2f}"
    option = re.search(rf"^([A-D])\. {re.escape(value)}$", prompt, re.MULTILINE)
    return f"<<< {option[1] if option else value} >>>"


if __name__ == "__main__":
    print(solve(sys.argv[1] if sys.argv[1:] else sys.stdin.read()))
