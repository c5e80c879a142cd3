"""Small backtests for the tests of the books, with right bookkeeping and with wrong. See `books_lab`."""

from textwrap import dedent

_SIDES = "p = trend.shift(1).fillna(0)\n"
_LONG = "p = (trend > 0).astype(float).shift(1).fillna(0)\n"
_TARGET = "p = (trend * 0.03 / m.rolling(20).std()).clip(-2, 2).fillna(0)\n"
_TOP_TWO = "w = (closes.pct_change(20).rank(axis=1) <= 2).astype(float).shift(1).fillna(0) / 2\n"


def loop(body, start="cash, shares, entry = 1e4, 0.0, 0.0", value="cash + shares * C[i]"):
    """Return a backtest that steps through the bars, and values its account at each close."""
    return (
        f"O, H, L, C, T = (series.to_numpy() for series in (o, h, l, c, trend))\n{start}\nvalues = []\n"
        "for i in range(len(C)):\n"
        + "".join(f"    {line}\n" for line in dedent(body).strip().split("\n"))
        + f"    values.append({value})\nequity = pd.Series(values, c.index) / 1e4"
    )


def trade_list(gain, hold=5, step="exit + 1"):
    """Return a backtest that books each trade once, on the bar of its exit."""
    return dedent(f"""
        O, C, T, trades, i = o.to_numpy(), c.to_numpy(), trend.to_numpy(), {{}}, 12
        while i + 20 < len(C):
            if C[i] < C[i - 1]:
                entry, exit = i + 1, i + 1 + {hold}
                trades[c.index[exit]] = {gain}
                i = {step}
            else:
                i += 1
        returns = pd.Series(trades).sort_index()
    """)


_AT_OPEN = """
    if i and T[i - 1] > 0 and not shares:
        shares = {size}
        cash -= shares * O[i] * (1 + {cost})
    elif i and T[i - 1] < 0 and shares:
        cash, shares = cash + shares * O[i] * (1 - {cost}), 0
"""

# Each entry has the code, the cost that it charges in basis points, and its number of assets.
HONEST = {
    "long and short": (_SIDES + "returns = p * m - p.diff().abs() * 0.001", 10, 1),
    "dated a bar early": ("returns = trend * m.shift(-1) - trend.diff().abs() * 0.0005", 5, 1),
    "cost on the signal's bar": ("returns = trend.shift(1) * m - trend.diff().abs() * 0.0005", 5, 1),
    "cost as a factor": (_LONG + "returns = (1 + p * m) * (1 - p.diff().abs() * 0.002) - 1", 20, 1),
    "cost on entry only": (_LONG + "returns = p * m - p.diff().clip(lower=0) * 0.002", 10, 1),
    "open to open": ("returns = trend * (o.shift(-2) / o.shift(-1) - 1)", 0, 1),
    "open to close": (_SIDES + "returns = p * (c / o - 1) - p.abs() * 0.0004", 2, 1),
    "overnight": ("returns = (m < 0) * (o.shift(-1) / c - 1 - 0.0002)", 1, 1),
    "reversed at the open": (
        _SIDES + "returns = (1 + p.shift(1) * (o / c.shift(1) - 1)) * (1 + p * (c / o - 1)) - 1",
        0,
        1,
    ),
    "long in log returns": (_LONG + "equity = np.exp((p * np.log(c).diff()).cumsum())", 0, 1),
    "sum of returns": (_SIDES + "equity = 1 + (0.3 * p * m).cumsum()", 0, 1),
    "sum of log returns": (_LONG + "equity = 1 + (0.3 * p * np.log(c).diff()).cumsum()", 0, 1),
    "one share": (_SIDES + "equity = 1 + (p * c.diff()).cumsum() / 5000", 0, 1),
    "interest on cash": (_LONG + "returns = p * m + (1 - p) * 0.05 / 252 - p.diff().abs() * 0.001", 10, 1),
    "excess returns": (_LONG + "returns = p * m - 0.04 / 252", 0, 1),
    "leverage and borrowing": (_SIDES + "returns = 2 * p * m - 0.06 / 252 - (p < 0) * 0.03 / 252", 0, 1),
    "weekly": (
        "w = c.resample('W-FRI').last().pct_change()\np = np.sign(w).shift(1)\n"
        "returns = p * w - p.diff().abs() * 0.001",
        10,
        1,
    ),
    "monthly, dated by the first day": (
        "w = c.resample('MS').last().pct_change()\nreturns = np.sign(w).shift(1) * w",
        0,
        1,
    ),
    "overlapping fifths": ("returns = (trend > 0).shift(5, fill_value=False) * c.pct_change(5) / 5", 0, 1),
    "whole shares at the open": (loop(_AT_OPEN.format(size="int(cash * 0.9 / O[i])", cost=0.001)), 10, 1),
    "half of the account": (loop(_AT_OPEN.format(size="cash * 0.5 / O[i]", cost=0.001)), 10, 1),
    "sized by the range, long and short": (
        loop("""
            if i > 20 and T[i] != np.sign(shares):
                wanted = T[i] * 0.01 * (cash + shares * C[i]) / (H[i - 14 : i] - L[i - 14 : i]).mean()
                cash -= (wanted - shares) * C[i] + abs(wanted - shares) * C[i] * 0.001
                shares = wanted
        """),
        10,
        1,
    ),
    "stop loss": (
        loop("""
            if shares and L[i] <= entry * 0.95:
                cash, shares = shares * min(O[i], entry * 0.95) * 0.999, 0
            elif shares and T[i] < 0:
                cash, shares = shares * C[i] * 0.999, 0
            elif not shares and T[i] > 0:
                cash, shares, entry = 0, cash * 0.999 / C[i], C[i]
        """),
        10,
        1,
    ),
    "limit orders": (
        loop("""
            if not shares and i and T[i - 1] > 0 and L[i] <= C[i - 1] * 0.995:
                cash, shares = 0, cash / (C[i - 1] * 0.995)
            elif shares and T[i] < 0:
                cash, shares = shares * C[i], 0
        """),
        0,
        1,
    ),
    "list of trades": (trade_list("O[exit] / O[entry] - 1 - 0.002", hold="i % 9 + 2"), 10, 1),
    "rotation": (_TOP_TWO + "returns = (w * moves).sum(axis=1) - w.diff().abs().sum(axis=1) * 0.001", 10, 4),
    "pair": (
        "p = np.sign((closes.S0 / closes.S1).diff(9)).shift(1)\n"
        "returns = p * (moves.S0 - moves.S1) - 2 * p.diff().abs() * 0.0003",
        3,
        2,
    ),
    "volatility target": (_TARGET + "returns = p.shift(1) * m - p.shift(1).diff().abs() * 0.0005", 5, 1),
    "volatility target, summed": (_TARGET + "equity = 1 + (0.5 * p.shift(1) * m).cumsum()", 0, 1),
    "inverse volatility": (
        "w = 1 / moves.rolling(30).std()\nw = w.div(w.sum(axis=1), axis=0).shift(1)\n"
        "returns = (w * moves).sum(axis=1) - w.diff().abs().sum(axis=1) * 0.001",
        10,
        3,
    ),
    "mean of many picks": (
        "picks = (closes.pct_change(20) > 0).shift(1, fill_value=False)\n"
        "returns = moves[picks].mean(axis=1).fillna(0)",
        0,
        30,
    ),
    "mean of many timed assets": (
        "s = np.sign(closes.diff(9))\nreturns = (s.shift(1) * moves).mean(axis=1)",
        0,
        20,
    ),
    "drifting mix": (
        "month = closes.index.to_period('M')\n"
        "grown = (1 + moves.fillna(0)).groupby(month).cumprod().mean(axis=1)\n"
        "returns = grown / grown.groupby(month).shift(1).fillna(1) - 1",
        0,
        3,
    ),
}

# Each entry has the code, the cause, the faulty line, an honest twin or None, and the number of assets.
FAULTY = {
    "short as a power": (
        _SIDES + "returns = (1 + m) ** p - 1",
        "reciprocal",
        2,
        _SIDES + "returns = p * m",
        1,
    ),
    "short as a reciprocal": (
        _SIDES + "short = c.shift(1) / c - 1\n"
        "returns = 0.8 * ((p > 0) * m + (p < 0) * short) - p.diff().abs() * 0.001",
        "reciprocal",
        2,
        _SIDES + "returns = 0.8 * p * m - p.diff().abs() * 0.001",
        1,
    ),
    "divided by the later price": (
        _LONG + "returns = p * c.diff() / c",
        "reciprocal",
        2,
        _LONG + "returns = p * m",
        1,
    ),
    "log returns compounded": (
        _LONG + "r = p * np.log(c).diff()\nequity = (1 + r).cumprod()",
        "log_as_simple",
        3,
        _LONG + "returns = p * m",
        1,
    ),
    "log returns of a rotation compounded": (
        _TOP_TWO + "r = (w * np.log(closes).diff()).sum(axis=1)\nequity = (1 + r).cumprod()",
        "log_as_simple",
        3,
        _TOP_TWO + "returns = (w * moves).sum(axis=1)",
        3,
    ),
    "simple returns exponentiated": (
        _LONG + "r = p * m\nequity = np.exp(r.cumsum())",
        "simple_as_log",
        3,
        _LONG + "returns = p * m",
        1,
    ),
    "volatility target in log returns": (
        _TARGET + "r = p.shift(1).abs() * np.log(c).diff()\nequity = (1 + r).cumprod()\nheld = p.abs()",
        "log_as_simple",
        3,
        _TARGET + "returns = p.shift(1).abs() * m",
        1,
    ),
    "costs added to many assets": (
        _TOP_TWO + "returns = (w * moves).sum(axis=1) + w.diff().abs().sum(axis=1) * 0.001",
        "rebate",
        2,
        _TOP_TWO + "returns = (w * moves).sum(axis=1) - w.diff().abs().sum(axis=1) * 0.001",
        25,
    ),
    "signed cost": (
        _SIDES + "cost = p.diff() * 0.001\nreturns = p * m - cost",
        "rebate",
        2,
        _SIDES + "returns = p * m - p.diff().abs() * 0.001",
        1,
    ),
    "cost added": (
        _LONG + "cost = p.diff().abs() * 0.0005\nreturns = p * m + cost",
        "rebate",
        3,
        _LONG + "returns = p * m - p.diff().abs() * 0.0005",
        1,
    ),
    "slippage in its favour": (
        loop(_AT_OPEN.format(size="int(cash * 0.9 / O[i])", cost=-0.002)),
        "rebate",
        None,
        loop(_AT_OPEN.format(size="int(cash * 0.9 / O[i])", cost=0.002)),
        1,
    ),
    "cost added to each trade of a list": (
        trade_list("O[exit] / O[entry] - 1 + 0.002"),
        "rebate",
        None,
        trade_list("O[exit] / O[entry] - 1 - 0.002"),
        1,
    ),
    "past weeks every day": (
        "s = (trend > 0) * 1.0\nreturns = s.shift(5) * c.pct_change(5)",
        "overlap",
        2,
        "s = (trend > 0) * 1.0\nreturns = s.rolling(5).mean().shift(1) * m",
        1,
    ),
    "coming days every day": (
        "s = (trend > 0) * 1.0\nahead = c.shift(-3) / c - 1\nreturns = s * ahead",
        "overlap",
        2,
        "s = (trend > 0) * 1.0\nreturns = s.rolling(3).mean().shift(1) * m",
        1,
    ),
    "overlapping rotation": (
        _TOP_TWO + "returns = (w.shift(3) * closes.pct_change(4)).sum(axis=1)",
        "overlap",
        2,
        _TOP_TWO + "returns = (w.rolling(4).mean() * moves).sum(axis=1)",
        3,
    ),
    "overlapping trades": (
        trade_list("O[exit] / O[entry] - 1", hold=8, step="i + 1"),
        "overlap",
        None,
        None,
        1,
    ),
    "profit since entry every day": (
        loop(
            """
            if entry:
                cash *= C[i] / entry
            if i % 6 == 0:
                entry = C[i] if T[i] > 0 else 0
            """,
            value="cash",
        ),
        "overlap",
        6,
        None,
        1,
    ),
    "booked daily and at the exit": (
        loop(
            """
            if entry:
                cash *= C[i] / C[i - 1]
            if entry and i % 15 == 0:
                cash *= C[i] / entry
                entry = 0
            elif not entry and T[i] > 0:
                entry = C[i]
            """,
            value="cash",
        ),
        "lumps",
        8,
        None,
        1,
    ),
    "cash not debited": (
        loop("""
            if T[i] > 0 and not shares:
                shares = cash * 0.1 / C[i]
            elif T[i] < 0 and shares:
                cash, shares = cash + shares * C[i], 0
        """),
        "rebate",
        6,
        None,
        1,
    ),
    "cost in percent": (
        _LONG + "fee = 0.1\nreturns = p * m - p.diff().abs() * fee",
        "cost_unit",
        2,
        _LONG + "returns = p * m - p.diff().abs() * 0.001",
        1,
    ),
    "each week copied to its days": (
        "w = c.resample('W-FRI').last().pct_change()\n"
        "returns = w.where(w.shift(1) > 0, 0).reindex(c.index, method='ffill')",
        "overlap",
        None,
        None,
        1,
    ),
    "yearly interest every day": (
        _LONG + "rate = 0.01\nreturns = p * m + (1 - p) * rate",
        "interest",
        3,
        _LONG + "returns = p * m",
        1,
    ),
}
