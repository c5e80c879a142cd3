"""Options that several commands share."""

from typing import Annotated, Literal

from typer import Option

FOUND_SOMETHING = 1

Data = Annotated[
    str,
    Option(metavar="D", help="A price file, a folder of SYMBOL_INTERVAL.csv, 'yahoo' or 'synthetic'."),
]
Start = Annotated[str | None, Option(metavar="DATE", help="The first date of the bars.")]
End = Annotated[str | None, Option(metavar="DATE", help="The date before which the bars end.")]
Timeframe = Annotated[str | None, Option(metavar="T", help="Which of a folder's bars.  [default: 1d]")]
Cash = Annotated[float, Option(metavar="X", help="The starting cash.")]
Commission = Annotated[float, Option(metavar="X", help="A fraction of each fill's value: 0.001 is 0.1%.")]
Symbols = Annotated[
    list[str] | None, Option(metavar="NAME", help="Symbols to take from the data.  [default: all]")
]
MaxTokens = Annotated[int | None, Option(metavar="N", help="The limit on one reply.")]
TokenBudget = Annotated[
    int | None, Option(metavar="N", help="Start no call once the run has used this many tokens.")
]
Adjusted = Annotated[bool, Option("--adjusted", help="Apply Adj Close to all four prices.")]
Timezone = Annotated[
    str | None, Option(metavar="ZONE", help="The exchange's zone, for intraday files written in another.")
]
DateOrder = Annotated[
    Literal["dmy", "mdy"] | None, Option(help="Day or month first, for a price file that leaves it open.")
]
Seed = Annotated[int, Option(metavar="S", help="Fixes generated tasks, the synthetic market and sampling.")]
Timeout = Annotated[
    float, Option(metavar="S", help="Seconds of CPU time and sleep allowed for one backtest.")
]
MaxRetries = Annotated[
    int, Option(metavar="N", help="Retries of a call after a rate limit or a server error.")
]
Jobs = Annotated[int | None, Option(metavar="N", help="Backtests at once.  [default: all cores]")]
AllowUnconfined = Annotated[
    bool,
    Option("--allow-unconfined", help="Run model-written code even where this system cannot confine it."),
]
Ray = Annotated[bool, Option("--ray", help="Do the work on Ray: on this machine, or at RAY_ADDRESS.")]
RayAddress = Annotated[str | None, Option(metavar="HOST:PORT", help="Do the work on this Ray cluster.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]


def listed(values: list[str] | None) -> list[str]:
    """An option's values, whether it was repeated or given a list with commas."""
    return [name.strip() for value in values or [] for name in value.split(",")]
