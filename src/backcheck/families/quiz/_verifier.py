"""A mined question's verifier: a program that runs a backtest and prints the answer."""

import json
import re
from dataclasses import replace
from typing import NamedTuple

from pydantic import BaseModel, ConfigDict

from backcheck.engine import Engine
from backcheck.families.quiz._bars import FILE_NAME, FIRST_DAY, BarsKey, synthetic_market, table
from backcheck.market import Market
from backcheck.storage import Text, as_text

FILE_NAMES = (FILE_NAME, "bars2.csv")
MAX_SENTENCE, MAX_VALUE = 8000, 200


class VerifierError(Exception):
    """The verifier gave no answer that can be used. The message says why."""


class Printed(NamedTuple):
    sentence: str | None
    value: str


class Verifier(BaseModel):
    model_config = ConfigDict(frozen=True)

    code: Text
    seed: int
    """Its `MCQ_SEED`."""
    bars: tuple[BarsKey, BarsKey]

    def files(self, market: Market) -> dict[str, str]:
        """Whatever their source, the bars are put on one calendar.

        Raises `UnscoredError` if there are none.
        """
        files = {}
        for name, key in zip(FILE_NAMES, self.bars, strict=True):
            bars = key.load(market, "")
            if key.source == "data":
                calendar = synthetic_market(0, FIRST_DAY, len(bars))
                bars = replace(calendar, frame=bars.frame.set_axis(calendar.frame.index))
            files[name] = table(bars, dated=True)
        return files

    def run(self, market: Market, engine: Engine) -> Printed:
        """Raises `VerifierError` for a fault of its own."""
        ran = engine.run_program(self.code, self.files(market), {"MCQ_SEED": str(self.seed)})
        if ran.error:
            lines = re.findall(r'File "main\.py", line (\d{1,6})', ran.output)
            raise VerifierError(f"It failed{f' on line {lines[-1]}' if lines else ''}: {ran.error}")
        if ran.report.backtest_bars < 2:
            raise VerifierError("It runs no Backtrader backtest.")
        value = " ".join((_printed(ran.output, "ANSWER_VALUE_JSON") or "").split())
        if not 0 < len(value) <= MAX_VALUE or re.search(r"(?i)\b(?:nan|inf|infinity|none|null)\b", value):
            raise VerifierError(
                f"It printed no ANSWER_VALUE_JSON with a value of 1 to {MAX_VALUE} characters."
            )
        sentence = _printed(ran.output, "QUESTION_JSON")
        if sentence and len(sentence) > MAX_SENTENCE:
            raise VerifierError(f"Its question is longer than the limit of {MAX_SENTENCE:,} characters.")
        return Printed(sentence and sentence.replace("\r\n", "\n").strip(), value)


def _printed(output: str, label: str) -> str | None:
    found = re.findall(rf"^[ \t]*{label} ?:(.*)", output, re.MULTILINE)
    if not found:
        return None
    try:
        value = json.loads(found[-1])
    except (ValueError, RecursionError):
        raise VerifierError(f"What follows {label} is not JSON.") from None
    return as_text(value) if isinstance(value, str) else found[-1].strip()
