"""Holds the two baselines of the FIDES paper, which are fixed strategies that need no model.

Each is written as a reply, with prose and code, so that it is measured exactly as a model's reply is.
"""

BASELINES = {
    "baseline/buy-and-hold": """\
Be long on every day.

```python
import pandas as pd

def strategy(df):
    return pd.Series(1, index=df.index)
```""",
    "baseline/sma-50-200": """\
Be long while the 50-day mean of the close is above the 200-day mean, and flat otherwise.

```python
def strategy(df):
    close = df["Close"]
    return (close.rolling(50).mean() > close.rolling(200).mean()).astype(int)
```""",
}
