"""Auditing one strategy."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from backcheck.api._arguments import (
    MAX_JOBS,
    PathLike,
    check_range,
    file_errors_explained,
    output_file,
    versions,
)
from backcheck.api._judges import as_judge
from backcheck.audit import MAX_CLAIM_CHARACTERS, Options, Stretch, audit_strategy
from backcheck.engine import DEFAULT_TIMEOUT, Engine
from backcheck.errors import InputError, UnscoredError
from backcheck.market import DateLike, DateOrder, Market, parse_timeframe
from backcheck.runs import as_text, available_cores, read_text

_MAX_FILE_BYTES = 2**20
_MOST_WORKERS_WORTH_STARTING = 4


@file_errors_explained()
def audit_file(
    file: PathLike | None = None,
    *,
    text: str | None = None,
    data: PathLike = "synthetic",
    symbol: str | None = None,
    timeframe: str | None = None,
    start: DateLike | None = None,
    end: DateLike | None = None,
    adjusted: bool = False,
    timezone: str | None = None,
    date_order: DateOrder | None = None,
    cash: float = 100_000,
    commission: float = 0,
    claim: str | None = None,
    judge: str | Callable[[str], str] | None = None,
    trials: int = 1,
    cuts: int | None = None,
    html: PathLike | None = None,
    seed: int = 0,
    timeout: float = DEFAULT_TIMEOUT,
    jobs: int | None = None,
    allow_unconfined: bool = False,
) -> dict[str, Any]:
    """Find out whether a strategy runs, peeks, bears out its claim, and has an edge that survives.

    Args:
        file: A program with a `strategy(df)` function or a Backtrader strategy, or a model's whole reply.
        text: The same as a string, in place of `file`.
        judge: An Inspect model's name, or a function from a prompt to a reply.
        html: Where to write the page.

    The other arguments are those of `backcheck audit`.

    Returns:
        What `backcheck audit --json` prints. A strategy that does not run is a finding, not an error.

    Raises:
        InputError: for a file or argument that cannot be used.
        SandboxError: if this system cannot confine code and `allow_unconfined` is not set.
    """
    for name, value, low, high in (
        ("cash", cash, 1, 10**12),
        ("commission, a fraction,", commission, 0, 0.1),
        ("trials", trials, 1, 10**12),
        ("cuts", cuts, 1, 10**7),
        ("jobs", jobs, 1, MAX_JOBS),
        ("The claim's length", len(claim or ""), 0, MAX_CLAIM_CHARACTERS),
        ("The text's length", len(text or ""), 0, _MAX_FILE_BYTES),
    ):
        check_range(name, value, low, high)
    if (file is None) == (text is None):
        raise InputError("Give either the strategy's file or its text.")
    name = "the strategy" if file is None else Path(file).name
    source = (
        as_text(text or "").replace("\r\n", "\n")
        if file is None
        else read_text(Path(file), max_bytes=_MAX_FILE_BYTES)
    )
    page = None if html is None else output_file(html, file, data)
    scored = _scored(
        Market(
            data, start=start, end=end, adjusted=adjusted, timezone=timezone, date_order=date_order, seed=seed
        ),
        symbol,
        timeframe,
    )
    options = Options(
        cash=cash,
        commission=commission,
        claim=claim and as_text(claim),
        trials=trials,
        cuts=cuts,
        seed=seed % 2**32,
    )
    with ExitStack() as stack:
        engine = stack.enter_context(
            Engine(
                jobs=jobs or min(available_cores(), _MOST_WORKERS_WORTH_STARTING),
                eager=True,
                timeout=timeout,
                allow_unconfined=allow_unconfined,
            )
        )
        found, track = audit_strategy(
            source, name, scored, engine, options, stack.enter_context(as_judge(judge))
        )
    found = found.model_copy(update={"versions": versions()})
    if page:
        from backcheck.report import write_audit_html

        write_audit_html(page, name, found, track, scored)
    return found.model_dump(mode="json")


def _scored(market: Market, symbol: str | None, timeframe: str | None) -> Stretch:
    interval = parse_timeframe(timeframe)
    listed = market.symbols(interval)
    if listed is not None and not symbol:
        if len(listed) != 1:
            raise InputError(
                f"An audit is of one asset. Name one in {market.name} with --symbol: "
                f"{', '.join(listed[:20])}."
            )
        [symbol] = listed
    if listed is None and not (symbol or market.is_synthetic or market.is_one_file):
        raise InputError("Name the asset with --symbol.")
    try:
        bars = market.history(symbol, interval, market.window)
    except UnscoredError as error:
        raise InputError(f"{error}.") from None
    scored = Stretch.of(bars, market.window)
    if len(scored) < 2:
        raise InputError(
            f"Too few bars to score {market.window}: those of {bars.symbol} end on {bars.label(-1)}."
        )
    if (closes := bars.frame["close"]).min() <= 0:
        raise InputError(
            f"Returns need prices above 0, and {bars.symbol} closes at {closes.min():g} on "
            f"{bars.label(int(closes.argmin()))}."
        )
    return scored
