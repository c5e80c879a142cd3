"""What a question of Backtrader-Bench's asks, read from its record and its sentence."""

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


class _Config(BaseModel):
    symbol: str
    start_date: str
    end_date: str
    initial_cash: float
    commission_rate: float
    strategy_params: dict[str, float] = Field(default_factory=dict)


def published_bars(question: Question, market: Market) -> Bars:
    """Raises `UnscoredError` if the record does not name them, or the market lacks them."""
    config = _config(question)
    if market.is_synthetic:
        raise UnscoredError(f"it is about real {config.symbol} bars; name their file or folder with --data")
    try:
        window = Window.of(config.start_date, config.end_date)
    except InputError as error:
        raise UnscoredError(str(error).rstrip(".")) from None
    bars = market.bars(config.symbol, DAILY, window).between(window.start, window.end)
    slack = pd.Timedelta(days=7)  # Longer than any run of holidays.
    times = bars.frame.index
    if not len(bars) or times[0] - slack > window.start or times[-1] + slack < window.end:
        raise UnscoredError(f"the bars in {market.name} do not cover its window, {window}")
    return bars


def published_setup(question: Question, bars: Bars) -> tuple[Scenario, Ask]:
    """Raises `UnscoredError` if the question is not one of the published templates and strategies."""
    name, config = question.strategy_name or "", _config(question)
    if question.type not in TEMPLATES or name not in CLASSICS:
        raise UnscoredError(f"there is no template {question.type!r:.60} for a strategy {name!r:.60}")
    sentence = question.stem.rpartition("\n")[2]
    parameters = {**CLASSICS[name], **config.strategy_params}
    pairs = [tuple(map(int, pair)) for pair in re.findall(r"pfast=(\d{1,4}), pslow=(\d{1,4})", sentence)]
    days = [str(time)[:10] for time in bars.frame.index]
    try:
        extra: dict[str, object] = {}
        numbers = [days.index(day) + 1 for day in re.findall(r"\d{4}-\d\d-\d\d", sentence)]
        arguments: dict[str, int] = {}
        match TEMPLATES[question.type].argument:
            case "row":
                arguments = {"bar": numbers[0]}
            case "average":
                arguments = {"bar": numbers[0], "period": int(re.findall(r"SMA\((\d+)\)", sentence)[0])}
            case "nth":
                arguments = {"nth": int(re.findall(r"\b(\d+)(?:st|nd|rd|th)\b", sentence)[0])}
            case "range":
                arguments = {"bar": numbers[0], "last_bar": numbers[1]}
            case "benchmark":
                extra["benchmark"] = classic_rules(
                    name, parameters | {"pfast": pairs[1][0], "pslow": pairs[1][1]}
                )
                extra["names"] = [f"(pfast={fast}, pslow={slow})" for fast, slow in pairs[:2]]
        scenario = {
            "rules": classic_rules(name, parameters),
            "cash": config.initial_cash,
            "commission": config.commission_rate,
            "fast": parameters["pfast"],
            "slow": parameters["pslow"],
        }
        # Through JSON, so that the rules' periods are checked too.
        checked = Scenario.model_validate_json(Scenario.model_validate(scenario | extra).model_dump_json())
        return checked, Ask(template=question.type, **arguments)
    except ValidationError as error:
        raise UnscoredError(describe_invalid(error).rstrip(".")) from None
    except (ValueError, IndexError, OverflowError):
        raise UnscoredError(
            f"its sentence lacks an argument of {question.type}, or names a day with no bar"
        ) from None


def _config(question: Question) -> _Config:
    stated = {"strategy_params": question.strategy_params} if question.strategy_params else {}
    try:
        return _Config.model_validate(question.config | stated)
    except ValidationError as error:
        raise UnscoredError(f"in its config, {describe_invalid(error).rstrip('.')}") from None
