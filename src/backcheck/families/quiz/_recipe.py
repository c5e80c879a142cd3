"""From what a user asked for to a recipe, or a message that says what cannot be built."""

from collections.abc import Collection, Mapping, Sequence

from backcheck.errors import InputError, UnscoredError
from backcheck.families.quiz._bars import FIRST_DAY, MAX_LENGTH
from backcheck.families.quiz._build import Recipe
from backcheck.families.quiz._siblings import Markets
from backcheck.families.quiz._strategies import STRATEGIES
from backcheck.families.quiz._templates import TEMPLATES
from backcheck.grammars.single import CLASSICS, DIFFICULTIES
from backcheck.market import DAILY, Bars, Market, parse_timeframe
from backcheck.options import QuestionOptions, names_in

_USUAL_LENGTH, _INLINE_LENGTH = 750, 40
_MIN_LENGTH, _MAX_INLINE_LENGTH = 20, 1000


def make_recipe(options: QuestionOptions, market: Market | None = None) -> Recipe:
    """An empty filter leaves nothing out. Raises `InputError`."""
    cash, commission, tiers = options.cash, options.commission, chosen("tier", options.tiers, DIFFICULTIES)
    names = [
        name for name in chosen("template", options.templates, TEMPLATES) if TEMPLATES[name].tier in tiers
    ]
    if not names:
        raise InputError("None of those templates is in those tiers.")
    if not 1 <= cash <= 1e9:
        raise InputError(f"The cash must be from 1 to 1,000,000,000, not {cash}.")
    if not 0 <= commission <= 0.04:
        raise InputError(
            f"The commission is a fraction from 0 to 0.04, such as 0.001 for 0.1%, not {commission}."
        )
    return Recipe(
        seed=options.seed,
        markets=_markets(market or options.market(), options),
        templates=names,
        strategies=chosen("strategy", options.strategies, STRATEGIES),
        parameters=_checked(options.parameters or {}),
        cash=float(cash),
        commission=float(commission),
        all_templates=options.all_templates,
        free_response=options.free_response,
    )


def chosen(kind: str, given: str | Sequence[str] | None, known: Collection[str]) -> list[str]:
    wanted = {name.strip().lower().replace("-", "_") for name in names_in(given)}
    if unknown := sorted(wanted.difference(known)):
        raise InputError(f"There is no {kind} named {unknown[0]!r:.60}. Choose from: {', '.join(known)}.")
    return [name for name in known if name in wanted or not wanted]


def _checked(parameters: Mapping[str, float]) -> dict[str, float]:
    known = dict.fromkeys([*(name for each in CLASSICS.values() for name in each), "target_percent"])
    chosen("parameter", list(parameters), known)
    checked: dict[str, float] = {}
    for given, value in parameters.items():
        name = given.strip().lower().replace("-", "_")
        is_period = "threshold" not in name and name != "target_percent"
        low, high = (2, 500) if is_period else (0.01, 1) if name == "target_percent" else (0, 100)
        if not low <= value <= high or (is_period and value != int(value)):
            raise InputError(
                f"{name} must be a {'whole ' * is_period}number from {low} to {high}, not {value}."
            )
        checked[name] = int(value) if is_period else value
    return checked


def _markets(market: Market, options: QuestionOptions) -> Markets:
    symbols, timeframe, length = names_in(options.symbols), options.timeframe, options.bars
    named, inline = options.named, options.inline_bars
    most = _MAX_INLINE_LENGTH if inline else MAX_LENGTH
    if length is not None and not _MIN_LENGTH <= length <= most:
        raise InputError(f"The number of bars must be from {_MIN_LENGTH} to {most:,}, not {length}.")
    if market.is_synthetic and (symbols or timeframe):
        raise InputError(
            "A symbol or a timeframe picks bars out of --data. Synthetic markets are daily and nameless."
        )
    series = _series(market, symbols, timeframe)
    available = max(map(len, series))
    if market.is_synthetic:
        whole = available if market.window.start or market.window.end else _USUAL_LENGTH
    else:  # A masked question takes four different windows out of the bars.
        whole = available if named else min(_USUAL_LENGTH, available // 2)
    length = length or (_INLINE_LENGTH if inline else whole)
    if not _MIN_LENGTH <= length <= most:
        raise InputError(
            f"{market.name} gives questions of {length:,} bars, and they take {_MIN_LENGTH} to {most:,}. "
            "Change --start and --end, or set --bars."
        )
    if market.is_synthetic:
        start = series[0].frame.index[0] if market.window.start or market.window.end else FIRST_DAY
        return Markets(series=(), start=start, length=length, named=named, inline=inline)
    needed = length if named else length + _MIN_LENGTH
    if available < needed:
        raise InputError(
            f"{market.name} has {available:,} bars, and questions of {length:,} bars need {needed:,}"
            + ", so that their windows can differ" * (not named)
            + ". Lower --bars."
        )
    series = [
        each
        for each in series
        if len(each) >= needed or (named and length == whole and len(each) >= needed / 2)
    ]
    return Markets(series=series, start=FIRST_DAY, length=length, named=named, inline=inline)


def _series(market: Market, symbols: Sequence[str], timeframe: str | None) -> list[Bars]:
    interval = parse_timeframe(timeframe)
    listed = market.symbols(interval)
    if listed == []:
        raise InputError(
            f"{market.name} has no files of {interval or DAILY} bars. Name others with --timeframe."
        )
    try:
        series = [market.bars(symbol, interval) for symbol in symbols or listed or [""]]
    except UnscoredError as error:
        raise InputError(f"{error}.") from None
    for bars in series:
        if bars.frame["low"].min() <= 0:
            raise InputError(f"{bars.symbol} has a price of 0 or less on {bars.frame['low'].idxmin()}.")
    return series
