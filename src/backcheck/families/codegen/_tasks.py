"""This module reads coding tasks: generated ones, a user's own and QuantCode-Bench's."""

from collections.abc import Mapping
from typing import Any

from pydantic import field_validator

from backcheck.benchmark import Task
from backcheck.benchmark.fills import AnswerKey
from backcheck.grammars.single import RuleSet
from backcheck.grammars.single.grammar import SINGLE, MarketKey
from backcheck.market import Bars, Market, Timeframe, Window
from backcheck.replies import extract_code
from backcheck.storage import Text

# Maps QuantCode-Bench's field names to ours.
_PUBLISHED_NAMES = {"reformulated_task": "description", "yf_symbol": "symbol"}
_PUBLISHED_WINDOW = Window.of("2020-01-01", "2025-12-31")


class CodingKey(AnswerKey[RuleSet, MarketKey]):
    """A generated task's answer key: its trading rules, and the seeds of the markets that grade an answer."""

    grammar = SINGLE
    suite: str = SINGLE.suite


class CodingTask(Task):
    """A strategy described in English, which a model (the solver) must write for Backtrader."""

    kind: str = "codegen"
    symbol: Text | None = None
    timeframe: str | None = None
    answer_key: CodingKey | None = None
    """The trading rules and the markets' seeds of a generated task. None for any other task."""
    reference: Text | None = None
    """A user's own solution, whose fills an answer must match."""
    is_published: bool = False
    """True for a task in QuantCode-Bench's format. Unless intraday, its bars span `_PUBLISHED_WINDOW`."""

    def bars(self, market: Market) -> Bars:
        """Return the bars that the solver may see.

        `market` is the source of prices for a task that was not generated. Raises `UnscoredError` if it has
        no bars for this task.
        """
        if key := self.answer_key:
            return key.practice[0].bars(key.rules.timeframe)
        timeframe = Timeframe.parse(self.timeframe) if self.timeframe else None
        is_daily = timeframe is None or not timeframe.is_intraday
        window = _PUBLISHED_WINDOW if self.is_published and is_daily else None
        return market.adjusted_if_yahoo().bars(self.symbol, timeframe, window)

    @classmethod
    def ignored(cls, record: Mapping[str, Any]) -> set[str]:
        """Return the names of the fields in a task file's record that will have no effect."""
        fields = {
            str(name).strip().lower(): value for name, value in record.items() if value not in ("", None)
        }
        if "reformulated_task" in fields:  # A QuantCode-Bench task, whose unused fields are expected.
            return set()
        used = cls._clean_fields(fields).keys() & cls.model_fields.keys()
        return fields.keys() - used - _PUBLISHED_NAMES.keys()

    @classmethod
    def _clean_fields(cls, fields: dict[str, Any]) -> dict[str, Any]:
        """Strip the values, drop the empty ones, and translate QuantCode-Bench's field names to ours."""
        fields = {name: value.strip() if isinstance(value, str) else value for name, value in fields.items()}
        fields = {name: value for name, value in fields.items() if value not in ("", None)}
        renamed = {new: fields[old] for old, new in _PUBLISHED_NAMES.items() if old in fields}
        # A user's file may have columns named `kind`, `reference` or `level` for its own purposes. Keep
        # `kind` only if it is "codegen", `reference` only if it holds a strategy's code, and `level` only if
        # it is from 1 to 5.
        if fields.get("kind") != "codegen":
            fields.pop("kind", None)
        if "answer_key" not in fields:  # Only a generated task brings its own system prompt and voice.
            fields.pop("system_prompt", None)
            fields.pop("voice", None)
        reference = fields.pop("reference", None)
        if isinstance(reference, str) and "Strategy" in (code := extract_code(reference) or ""):
            fields["reference"] = code
        if fields.get("level") not in (*range(1, 6), *"12345"):
            fields.pop("level", None)
        return {"is_published": "reformulated_task" in fields} | fields | renamed

    @field_validator("timeframe")
    @classmethod
    def _normalise_timeframe(cls, timeframe: str | None) -> str | None:
        return timeframe and str(Timeframe.parse(timeframe))

    @field_validator("symbol")
    @classmethod
    def _normalise_symbol(cls, symbol: str | None) -> str | None:
        return symbol and symbol.upper()

    @field_validator("difficulty", "source", mode="before")
    @classmethod
    def _normalise_label(cls, label: object) -> object:
        return str(label).lower() if isinstance(label, str | int | float) else label
