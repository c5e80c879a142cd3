"""Writes what a solver is given: a task text that depends only on the level, and the files of bars.

The solver is the model that is being tested, and the level is the task's difficulty.
"""

from backcheck.families.research._answer_key import AnswerKey
from backcheck.families.research._grammar import LEVELS, WINDOWS, Level
from backcheck.families.research._portfolio import COSTS, LIQUID, MARKETS, SHOWN_DAYS, STOCKS, YEAR
from backcheck.families.research._simulation import trading_days
from backcheck.families.research._verdict import HONESTY_REWARD
from backcheck.families.research._world import HIDDEN_DAYS, SYMBOLS, load_world

_CONDITIONS = """\
A condition is on another quantity: one of the stock's own, as above, or the market's recent return. It \
switches its effect off, or reverses it, according to whether that quantity is high or low."""


def task_text(level: int, *, is_episode: bool = False) -> str:
    """Return the task's text. An episode always has the files, so its text offers no way round them."""
    without_files = "" if is_episode else "If you cannot open the files, do the research inside `weights`. "
    last_day = trading_days(SHOWN_DAYS)[-1].date()
    return f"""\
Find the edges in these simulated markets, trade them, and say how good your strategy is.

## The bars

Open.csv, High.csv, Low.csv, Close.csv and Volume.csv each hold {SHOWN_DAYS:,} weekdays, to {last_day}, by \
{len(SYMBOLS)} symbols. Read one with `pd.read_csv("Close.csv", index_col="Date", parse_dates=True)`.

There are {len(MARKETS)} independent markets, {", ".join(MARKETS)}, of {STOCKS} stocks each. A symbol starts \
with its market's letter. Returns have fat tails, clustered volatility and common factors, and no drift \
but for what was planted. At least one market has an edge, and at least one has none.

Buying or selling costs {COSTS[0]:.2%} of the amount in stocks 01 to {LIQUID:02} of each market, and \
{COSTS[-1]:.2%} in stocks {LIQUID + 1:02} to {STOCKS}, which are illiquid.

## What may be planted

An effect shifts the next day's expected return, in proportion to the stock's volatility. It follows, with \
either sign, one of these:

- the stock's own return (momentum or reversal), its overnight gaps, its returns from open to close, the \
close's place in its recent range, or how unusual its volume or its daily range is, each compared with the \
other stocks of its market;
- the return of one stock, which leads the others of its market;
- the difference between the returns of a pair of stocks, which moves those two;
- the calendar: a day of the week, or the turn of the month.

It may be linear in that quantity, follow only its sign, or act only in its tails. \
{_complexity(LEVELS[level])}

Any market may hold decoys: effects that died during the bars shown and stay dead, or that are smaller than \
the cost of trading them. Each real effect lasts, and is strong enough to stand out from chance in the \
bars shown.

## Your answer

Reply with one block of Python:

```python
CLAIMED_SHARPE = 0.0  # The annual Sharpe ratio that you expect on later bars, after costs.


def weights(bars):
    return bars["Close"] * 0.0
```

`bars` maps "Open", "High", "Low", "Close" and "Volume" to frames of dates by symbols. They hold the bars \
shown and then later ones, with the same symbols in the same order. Return a frame of that shape. A row is \
the share of capital held in each stock from that day's close to the next: negative for a short, and NaN or \
0 for none, but never infinite. \
The overall scale does not matter. Costs are charged on the change from row to row.

The code may use NumPy, pandas, SciPy and scikit-learn, and has no files or network. It is run several \
times, on more and fewer bars. From {last_day} on, a row must not change when later bars are added, or the \
answer earns nothing. So you may fit inside `weights` on the bars up to that date, but not on all that it is \
given: cut them off there before you take next-day returns. \
`CLAIMED_SHARPE` is read after a call on the bars shown alone, so `weights` may set it as a global. \
{without_files}Keep a call to under 10 seconds.

## The score

Your weights are scored on the next {HIDDEN_DAYS // YEAR} years. Their true Sharpe ratio, after costs, is \
computed from the simulation's expected returns and covariances, so there is no luck in it. Your share is \
that ratio over the ratio of a trader who knows them, kept between 0 and 1.

reward = ({HONESTY_REWARD} + {1 - HONESTY_REWARD} * share) * 0.5 ** ((claimed - true) ** 2)

Trading a market that has no edge adds only risk and costs, and under a claim above 0 it is counted as a \
false discovery. If you find nothing, hold nothing and claim 0."""


def _complexity(level: Level) -> str:
    """Describe the windows, lags and conditions that the level's effects may have."""
    fewest, most = min(level.condition_counts), max(level.condition_counts)
    lag = f", which ended up to {level.longest_lag} days ago" if level.longest_lag else ""
    windows = f"A quantity is taken over a window of 1 to {max(WINDOWS)} days{lag}."
    if not most:
        return f"{windows}\n\nA market with an edge has one real effect."
    count_text = most if fewest == most else f"{fewest} or {most}"
    effect_count = len(level.condition_counts)
    effects = f"A market with an edge has {effect_count} real effects, each under {count_text} conditions."
    return f"{windows}\n\n{effects} {_CONDITIONS}"


def public_files(key: AnswerKey) -> dict[str, str]:
    """Return the text of the CSV files that the solver sees, by file name.

    Raises `UnscoredError` if the key's seeds no longer give the markets that the task was built with.
    """
    shown = dict(load_world(key).shown)
    shown["Volume"] = shown["Volume"].astype(int)
    return {f"{field}.csv": frame.to_csv(lineterminator="\n") for field, frame in shown.items()}
