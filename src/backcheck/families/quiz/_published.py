"""Recovers the bars, the strategy and the arguments of a question that Backtrader-Bench published.

Backtrader-Bench is the benchmark that the quiz follows. Its records give the symbol, the dates and the
account in `config`. The rest, such as the day asked about, must be parsed from the question's text.
"""

import re

import pandas as pd
from pydantic import BaseModel, Field, ValidationError

from backcheck.errors import InputError, UnscoredError
from backcheck.families.quiz._question import Question
from backcheck.families.quiz._setup import Ask, Scenario
from backcheck.families.quiz._templates import TEMPLATES
from backcheck.grammars.single import CLASSICS, classic_rules
from backcheck.market import DAILY, Bars, Market, Window
from backcheck.storage import describe_invalid

# No market closure lasts longer than this. A longer gap at the start or the end of the question's date range
# therefore means that bars are missing.
_MAX_MISSING_TIME = pd.Timedelta(days=7)


class _Config(BaseModel):
    """The field `config` of a published question."""

    symbol: str
    start_date: str
    end_date: str
    initial_cash: float
    commission_rate: float
    strategy_params: dict[str, float] = Field(default_factory=dict)


def published_bars(question: Question, market: Market) -> Bars:
    """Return the question's bars. Raises `UnscoredError` if its record names none, or `market` lacks them."""
    config = _read_config(question)
    if market.is_synthetic:
        raise UnscoredError(f"it is about real {config.symbol} bars; name their file or folder with --data")
    try:
        window = Window.of(config.start_date, config.end_date)
    except InputError as error:
        raise UnscoredError(str(error).rstrip(".")) from None
    bars = market.bars(config.symbol, DAILY, window).between(window.start, window.end)
    times = bars.frame.index
    if (
        not len(bars)
        or times[0] - _MAX_MISSING_TIME > window.start
        or times[-1] + _MAX_MISSING_TIME < window.end
    ):
        raise UnscoredError(f"the bars in {market.name} do not cover its window, {window}")
    return bars


def published_setup(question: Question, bars: Bars) -> tuple[Scenario, Ask]:
    """Return the question's `Scenario` (its strategy and account) and its `Ask` (what it asks about).

    An `Ask` holds a template, which is a kind of question, and arguments such as a day. The arguments are
    parsed from the last line before the options. Raises `UnscoredError` unless the question uses a published
    template and a published strategy.
    """
    name = question.strategy_name or ""
    config = _read_config(question)
    if question.type not in TEMPLATES or name not in CLASSICS:
        raise UnscoredError(f"there is no template {question.type!r:.60} for a strategy {name!r:.60}")
    sentence = question.stem.rpartition("\n")[2]
    parameters = {**CLASSICS[name], **config.strategy_params}
    period_pairs = [
        tuple(map(int, pair)) for pair in re.findall(r"pfast=(\d{1,4}), pslow=(\d{1,4})", sentence)
    ]
    days = [str(time)[:10] for time in bars.frame.index]
    try:
        comparison: dict[str, object] = {}
        bar_numbers = [days.index(day) + 1 for day in re.findall(r"\d{4}-\d\d-\d\d", sentence)]
        arguments: dict[str, int] = {}
        match TEMPLATES[question.type].argument:
            case "row":
                arguments = {"bar": bar_numbers[0]}
            case "average":
                arguments = {"bar": bar_numbers[0], "period": int(re.findall(r"SMA\((\d+)\)", sentence)[0])}
            case "nth":
                arguments = {"nth": int(re.findall(r"\b(\d+)(?:st|nd|rd|th)\b", sentence)[0])}
            case "range":
                arguments = {"bar": bar_numbers[0], "last_bar": bar_numbers[1]}
            case "benchmark":
                comparison["benchmark"] = classic_rules(
                    name, parameters | {"pfast": period_pairs[1][0], "pslow": period_pairs[1][1]}
                )
                comparison["names"] = [f"(pfast={fast}, pslow={slow})" for fast, slow in period_pairs[:2]]
        scenario = {
            "rules": classic_rules(name, parameters),
            "cash": config.initial_cash,
            "commission": config.commission_rate,
            "fast": parameters["pfast"],
            "slow": parameters["pslow"],
        }
        # Pydantic does not validate a rule set that is already built. Convert it to JSON and back, so that
        # its periods are validated.
        checked = Scenario.model_validate_json(
            Scenario.model_validate(scenario | comparison).model_dump_json()
        )
        return checked, Ask(template=question.type, **arguments)
    except ValidationError as error:
        raise UnscoredError(describe_invalid(error).rstrip(".")) from None
    except (ValueError, IndexError, OverflowError):
        raise UnscoredError(
            f"its sentence lacks an argument of {question.type}, or names a day with no bar"
        ) from None


def _read_config(question: Question) -> _Config:
    own_parameters = {"strategy_params": question.strategy_params} if question.strategy_params else {}
    try:
        return _Config.model_validate(question.config | own_parameters)
    except ValidationError as error:
        raise UnscoredError(f"in its config, {describe_invalid(error).rstrip('.')}") from None
