"""Keeps the books of a plain Python function, which stands for a script and needs no sandbox."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from backcheck.audit._first_run import FirstRun
from backcheck.audit._observation import Observation
from backcheck.audit._position_table import PositionTable
from backcheck.audit._program import Code
from backcheck.audit._scoring import Scoring
from backcheck.audit._subject import Subject
from backcheck.audit._track import script_track
from backcheck.audit.blame import Sources
from backcheck.audit.books import Books, keep_books
from backcheck.audit.experiments._budget import Budget
from backcheck.audit.experiments._lab import Lab
from backcheck.audit.results import Printed, PrintedFigure
from backcheck.guest.location import Location
from backcheck.market import Asset, Bars, Panel, Timeframe, Window


def market(seed=0, assets=1, bars=750, volatility=0.03, dividend=0.0, frequency="B"):
    """Return a panel of random walks with gaps and wicks, in cents. `dividend` is paid every 63 bars."""
    rng = np.random.default_rng(seed)
    index = pd.date_range("2019-01-02", periods=bars, freq=frequency)
    made = []
    for number in range(assets):
        gaps, days = rng.normal(0, volatility, (2, bars)) * [[0.5], [0.85]]
        closes = 200 * np.exp(np.cumsum(gaps + days + volatility / 40))
        opens = closes / np.exp(days)
        wicks = np.exp(np.abs(rng.normal(0, volatility / 2, (2, bars))))
        prices = [opens, np.maximum(opens, closes) * wicks[0], np.minimum(opens, closes) / wicks[1], closes]
        frame = pd.DataFrame(dict(zip(("open", "high", "low", "close"), prices, strict=True)), index).round(2)
        factors = (1 - dividend) ** (np.arange(bars)[::-1] // 63) if dividend else None
        made.append(
            Asset(Bars(f"S{number}", Timeframe.of_times(index), frame.assign(volume=1e6)), None, factors)
        )
    return Panel(tuple(made))


class Program(Subject):
    """`code` sets `equity`, which starts from 1, or else `returns`. It is given tables of prices by asset."""

    seconds, jobs = 0.01, 1

    def __init__(self, code, panel):
        self.code, self.panel = code, panel
        self.observed, self.variables = self._run(panel)

    def observe(self, panels, seed=0):
        return [self._run(panel)[0] for panel in panels]

    def position_tables(self):
        dated = (value for value in self.variables.values() if isinstance(value, pd.Series | pd.DataFrame))
        frames = [pd.DataFrame(value).astype(float) for value in dated]
        return [
            PositionTable(self._steps(frame), list(map(str, frame.columns)), frame.to_numpy())
            for frame in frames
            if frame.abs().max().max() < 50
        ]

    def _steps(self, dated):
        return self.panel.steps_of(dated.index.to_numpy().astype("M8[us]"))

    def _run(self, panel):
        frames = {asset.bars.symbol: panel.bars(number).frame for number, asset in enumerate(panel.assets)}
        closes = pd.DataFrame({symbol: frame["close"] for symbol, frame in frames.items()})
        first, factors = next(iter(frames.values())), panel.assets[0].dividend_factors
        names = {"np": np, "pd": pd, "closes": closes, "moves": closes.pct_change(fill_method=None)}
        names |= {"o": first["open"], "h": first["high"], "l": first["low"], "c": first["close"]}
        names |= {"m": first["close"].pct_change(), "trend": np.sign(first["close"].diff(10))}
        if factors is not None:
            paid = 1 - pd.Series(factors, first.index).shift(1) / factors
            names["adjusted"] = first["close"] * factors
            names["dividends"] = (paid * panel.assets[0].bars.frame["close"].shift(1)).fillna(0)
        given = set(names)
        exec(self.code, names)
        equity = (names["equity"] if "equity" in names else (1 + names["returns"]).cumprod()).dropna()
        returns = (equity / equity.shift(1, fill_value=1) - 1).to_numpy(float)
        return Observation(self._steps(equity), returns), {name: names[name] for name in names.keys() - given}


class Kept(NamedTuple):
    books: Books | None
    lab: Lab

    @property
    def causes(self):
        return [fault.cause for fault in self.lab.faults]

    @property
    def total(self):
        return np.prod(1 + self.books.returns) - 1

    @property
    def own_total(self):
        return np.prod(1 + self.lab.subject.observed.returns) - 1


def keep(code, panel, label="", work=None, **printed):
    """Keep the books of `code`. `printed` gives an expression for each figure that it prints."""
    subject = Program(code, panel)
    printing = "".join(f"\nprint({text})" for text in printed.values())
    printed_at = Location("", len((code + printing).split("\n")))
    observed = subject.observed
    scoring = Scoring.of_result(
        observed, panel, Window(), tuple(range(len(panel.assets))), with_dividends=True
    )
    track = script_track(observed, scoring.steps, {})
    values = {metric: eval(text, {"np": np, **subject.variables}) for metric, text in printed.items()}
    figures = {
        metric: PrintedFigure(value, 0.00005, "%", label, printed_at)
        for metric, value in {"return": observed.over(0, len(panel)), **values}.items()
    }
    first_run = FirstRun(
        form="script",
        code=Code(code, 1),
        rerun_edited=None,
        sources=Sources({"": code + printing}, result_names=frozenset({"equity", "returns"})),
        subject=subject,
        scoring=scoring,
        track=track,
        metrics=scoring.stretch.strategy_metrics(track),
        equity_form="level",
        printed=Printed.of(figures),
        traded=tuple(range(len(panel.assets))),
    )
    lab = Lab(subject, Budget.for_audit(subject, cuts=None), scoring)
    lab.work = work or lab.work
    return Kept(keep_books(lab, first_run), lab)
