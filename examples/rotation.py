"""Each month, hold the two funds that rose most over the last six."""

import yfinance as yf

FUNDS = ["SPY", "QQQ", "TLT", "GLD", "XLE"]

prices = yf.download(FUNDS, start="2016-01-01", end="2025-01-01")["Close"]
monthly = prices.resample("ME").last()
momentum = monthly.pct_change(6).dropna()
weights = (momentum.rank(axis=1, ascending=False) <= 2) / 2
returns = (weights * monthly.pct_change()).dropna().sum(axis=1)

print(f"Total return: {(1 + returns).prod() - 1:.1%}")
print(f"Sharpe ratio: {returns.mean() / returns.std() * 12**0.5:.2f}")
