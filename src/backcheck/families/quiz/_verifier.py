"""Runs the verifier of a mined question.

A mined question is written by a model, and not made from a template. Its verifier is a program by the same
model, which runs a backtest and prints the answer. The verifier may also print the question's text, which is
called the sentence.
"""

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
# These limits, in characters, keep a verifier's runaway output out of the prompts.
MAX_SENTENCE = 8000
MAX_VALUE = 200


class VerifierError(Exception):
    """The verifier gave no answer that can be used. The message says why."""


class Printed(NamedTuple):
    """The question and the answer that a verifier printed. `sentence` is None if it printed no question."""

    sentence: str | None
    value: str


class Verifier(BaseModel):
    """A verifier's code, with the seed and the two markets that it runs on."""

    model_config = ConfigDict(frozen=True)

    code: Text
    seed: int
    """The seed for any randomness in the verifier, which gets it in the environment variable `MCQ_SEED`."""
    bars: tuple[BarsKey, BarsKey]

    def files(self, market: Market) -> dict[str, str]:
        """Return the two CSV files by name. Raises `UnscoredError` if the bars cannot be loaded.

        The prompt of every mined question says that the bars start on `FIRST_DAY`. Real bars are therefore
        relabelled with the dates of a synthetic market that starts on that day.
        """
        files = {}
        for name, key in zip(FILE_NAMES, self.bars, strict=True):
            bars = key.load(market, prompt="")
            if key.source == "data":
                calendar = synthetic_market(0, FIRST_DAY, len(bars))
                bars = replace(calendar, frame=bars.frame.set_axis(calendar.frame.index))
            files[name] = table(bars, dated=True)
        return files

    def run(self, market: Market, engine: Engine) -> Printed:
        """Run the verifier in the sandbox. Raises `VerifierError` if it prints no usable answer."""
        run = engine.run_program(self.code, self.files(market), {"MCQ_SEED": str(self.seed)})
        if run.error:
            lines = re.findall(r'File "main\.py", line (\d{1,6})', run.output)
            location = f" on line {lines[-1]}" if lines else ""
            raise VerifierError(f"The verifier failed{location}: {run.error}")
        if run.report.backtest_bars < 2:
            raise VerifierError("The verifier runs no Backtrader backtest.")
        value = " ".join((_read_labelled_json(run.output, "ANSWER_VALUE_JSON") or "").split())
        if not 0 < len(value) <= MAX_VALUE or re.search(r"(?i)\b(?:nan|inf|infinity|none|null)\b", value):
            raise VerifierError(
                f"The verifier printed no ANSWER_VALUE_JSON with a value of 1 to {MAX_VALUE} characters."
            )
        sentence = _read_labelled_json(run.output, "QUESTION_JSON")
        if sentence and len(sentence) > MAX_SENTENCE:
            raise VerifierError(f"The question is longer than the limit of {MAX_SENTENCE:,} characters.")
        return Printed(sentence.replace("\r\n", "\n").strip() if sentence else None, value)


def _read_labelled_json(output: str, label: str) -> str | None:
    """Return, as text, the JSON value on the last line of output that starts with `label`."""
    lines = re.findall(rf"^[ \t]*{label} ?:(.*)", output, re.MULTILINE)
    if not lines:
        return None
    try:
        value = json.loads(lines[-1])
    except (ValueError, RecursionError):
        raise VerifierError(f"What follows {label} is not JSON.") from None
    return as_text(value) if isinstance(value, str) else lines[-1].strip()
