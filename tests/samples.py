"""Strategies, tasks and files for tests."""

import json
import textwrap


def strategy(next="pass", init="pass", top="", methods=""):
    """With a one-line `init` and no `top`, `init` is on line 5 and `next` starts on line 7."""

    def indented(code, depth):
        return textwrap.indent(textwrap.dedent(code).strip("\n"), " " * depth)

    return (
        f"import backtrader as bt\n{indented(top, 0)}\nclass TradingStrategy(bt.Strategy):\n"
        f"    def __init__(self):\n{indented(init, 8)}\n    def next(self):\n{indented(next, 8)}\n"
        f"{indented(methods, 4)}"
    ).strip()


BUY_ONCE = "if len(self) == 3: self.buy()"
TRADES = strategy(BUY_ONCE)
IDLE = strategy()
BROKEN = strategy("self.nothing")


def tasks(count=3, **fields):
    return [{"id": n, "description": f"Task number {n}.", "timeframe": "1wk", **fields} for n in range(count)]


def write_lines(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def read_lines(path):
    return [json.loads(line) for line in path.read_text().split("\n") if line]
