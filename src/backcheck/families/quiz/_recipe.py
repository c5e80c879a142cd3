"""Validates the user's options for building quiz questions, and turns them into a `Recipe`.

A template is one kind of question, and its tier is its difficulty. Two flags shape a question's prompt. With
`named`, the prompt shows the symbol and the dates. With `inline`, the prompt holds the table of bars, which
is otherwise given as a file.
"""

from collections.abc import Collection, Mapping, Sequence

from backcheck.errors import InputError, UnscoredError
from backcheck.families.quiz._bars import FIRST_DAY, MAX_LENGTH
from backcheck.families.quiz._build import Recipe
from backcheck.families.quiz._siblings import Markets
from backcheck.families.quiz._strategies import STRATEGIES
from backcheck.families.quiz._templates import TEMPLATES
from backcheck.grammars.single import CLASSICS, DIFFICULTIES
from backcheck.market import DAILY, Bars, Market, parse_timeframe
from backcheck.options import QuestionOptions, as_names

# Lengths in bars. The default is about three years. An inline table must be short enough to read by eye.
_DEFAULT_LENGTH = 750
_INLINE_LENGTH = 40
_MAX_INLINE_LENGTH = 1000
# Fewer bars leave a strategy no room to warm up and then trade.
_MIN_LENGTH = 20
# Larger values are almost surely mistakes, such as a commission given in percent.
_MAX_CASH = 1_000_000_000
_MAX_COMMISSION = 0.04
_MAX_PERIOD = 500


def make_recipe(options: QuestionOptions, market: Market | None = None) -> Recipe:
    """Return the recipe that the options describe. Raises `InputError` if they cannot give questions."""
    cash = options.cash
    commission = options.commission
    tiers = chosen("tier", options.tiers, DIFFICULTIES)
    names = [
        name for name in chosen("template", options.templates, TEMPLATES) if TEMPLATES[name].tier in tiers
    ]
    if not names:
        raise InputError("None of those templates is in those tiers.")
    if not 1 <= cash <= _MAX_CASH:
        raise InputError(f"The cash must be from 1 to {_MAX_CASH:,}, not {cash}.")
    if not 0 <= commission <= _MAX_COMMISSION:
        raise InputError(
            f"The commission is a fraction from 0 to {_MAX_COMMISSION}, such as 0.001 for 0.1%, "
            f"not {commission}."
        )
    return Recipe(
        seed=options.seed,
        markets=_make_markets(market or options.market(), options),
        templates=names,
        strategies=chosen("strategy", options.strategies, STRATEGIES),
        parameters=_check_parameters(options.parameters or {}),
        cash=float(cash),
        commission=float(commission),
        all_templates=options.all_templates,
        free_response=options.free_response,
    )


def chosen(kind: str, names: str | Sequence[str] | None, known: Collection[str]) -> list[str]:
    """Return the `known` names that are listed in `names`, or all of them if `names` is empty.

    Raises `InputError` for an unknown name. `kind` is the noun for the error message, such as "tier".
    """
    wanted = set(map(_standard_name, as_names(names)))
    if unknown := sorted(wanted.difference(known)):
        raise InputError(f"There is no {kind} named {unknown[0]!r:.60}. Choose from: {', '.join(known)}.")
    return [name for name in known if name in wanted or not wanted]


def _standard_name(name: str) -> str:
    return name.strip().lower().replace("-", "_")


def _check_parameters(parameters: Mapping[str, float]) -> dict[str, float]:
    """Return the strategy parameters under their standard names. Raises `InputError` for a bad one."""
    known = dict.fromkeys([*(name for defaults in CLASSICS.values() for name in defaults), "target_percent"])
    # Called only to raise an error for an unknown name.
    chosen("parameter", list(parameters), known)
    return {
        _standard_name(name): _check_value(_standard_name(name), value) for name, value in parameters.items()
    }


def _check_value(name: str, value: float) -> float:
    if name == "target_percent" or "threshold" in name:
        low, high = (0.01, 1) if name == "target_percent" else (0, 100)
        if not low <= value <= high:
            raise InputError(f"{name} must be a number from {low} to {high}, not {value}.")
        return value
    if not 2 <= value <= _MAX_PERIOD or value != int(value):
        raise InputError(f"{name} must be a whole number from 2 to {_MAX_PERIOD}, not {value}.")
    return int(value)


def _make_markets(market: Market, options: QuestionOptions) -> Markets:
    """Decide where the questions' bars come from, and how many each question has."""
    symbols = as_names(options.symbols)
    timeframe = options.timeframe
    length = options.bars
    named = options.named
    inline = options.inline_bars
    has_dates = market.window.start or market.window.end
    max_length = _MAX_INLINE_LENGTH if inline else MAX_LENGTH
    if length is not None and not _MIN_LENGTH <= length <= max_length:
        raise InputError(f"The number of bars must be from {_MIN_LENGTH} to {max_length:,}, not {length}.")
    if market.is_synthetic and (symbols or timeframe):
        raise InputError(
            "A symbol or a timeframe picks bars out of --data. Synthetic markets are daily and nameless."
        )
    series = _load_series(market, symbols, timeframe)
    available = max(map(len, series))
    if market.is_synthetic:
        default_length = available if has_dates else _DEFAULT_LENGTH
    else:
        # Without `named`, the four options come from four different windows of the data. So by default a
        # window covers at most half of the bars.
        default_length = available if named else min(_DEFAULT_LENGTH, available // 2)
    length = length or (_INLINE_LENGTH if inline else default_length)
    if not _MIN_LENGTH <= length <= max_length:
        raise InputError(
            f"{market.name} gives questions of {length:,} bars, and they take {_MIN_LENGTH} to "
            f"{max_length:,}. Change --start and --end, or set --bars."
        )
    if market.is_synthetic:
        start = series[0].frame.index[0] if has_dates else FIRST_DAY
        return Markets(series=(), start=start, length=length, named=named, inline=inline)
    needed = length if named else length + _MIN_LENGTH
    if available < needed:
        reason = "" if named else ", so that their windows can differ"
        raise InputError(
            f"{market.name} has {available:,} bars, and questions of {length:,} bars need {needed:,}"
            f"{reason}. Lower --bars."
        )
    # By default, a `named` question covers a whole series, even a shorter one. In that case, keep every
    # series that is at least half as long as `needed`.
    min_series_length = needed / 2 if named and length == default_length else needed
    series = [bars for bars in series if len(bars) >= min_series_length]
    return Markets(series=series, start=FIRST_DAY, length=length, named=named, inline=inline)


def _load_series(market: Market, symbols: Sequence[str], timeframe: str | None) -> list[Bars]:
    interval = parse_timeframe(timeframe)
    # None means that the data is not a folder, and [] that the folder has no files of this timeframe.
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
