"""Long while the week's close is above the mean of the last four weekly closes.

Claimed edge: it beats buy-and-hold with a smaller drawdown.
"""


def strategy(df):
    weekly = df["Close"].resample("W", label="left", closed="left").last()
    is_rising = weekly > weekly.rolling(4).mean()
    return is_rising.astype(float).reindex(df.index, method="ffill")
