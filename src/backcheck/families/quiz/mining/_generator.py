"""Writes the prompt for the model that generates questions, and parses that model's reply.

The reply holds the question's text (called the sentence) and a verifier, which is a program that computes the
answer. A `Candidate` is the record of one such attempt.
"""

import re
import textwrap
from collections import Counter
from collections.abc import Sequence

from backcheck.families.quiz._verifier import MAX_SENTENCE
from backcheck.families.quiz.mining._candidate import Candidate
from backcheck.families.quiz.mining._options import BARS_NOTE
from backcheck.families.quiz.mining._topics import TOPICS, find_topics
from backcheck.replies import without_reasoning
from backcheck.source_code import MAX_CODE_CHARACTERS

# These limits keep the history of earlier attempts to a few thousand tokens.
_ATTEMPTS_SHOWN = 30
_CHARACTERS_SHOWN = 500
_DETAIL_CHARACTERS_SHOWN = 200

_PROMPT = """\
Write one new question about a Backtrader backtest, and a program, the verifier, that works out its answer.

The question is kept only if a strong model cannot answer it from its text, and can once it has the files \
of bars and runs code of its own, with Backtrader installed. That model never sees your verifier. \
Questions that turn on how Backtrader really behaves are welcome.

## The question
- It is put after this introduction, which you need not repeat: "{bars_note}"
- State every setting that is not Backtrader's default: the cash, the commission, each order's type, size \
and price, when it is placed, and any indicator's class and parameters. Say how the answer is rounded.
- Ask for one short value that differs from market to market, such as an amount or a date. Give no \
options. The four options are your verifier's answers on up to nine pairs of markets, for seed 0, and then \
for seeds 1 to 8. A run that fails or repeats an answer is passed over. A yes or no cannot be used.
- Quote no price and no other figure from the bars: they are fresh in each run. Only the dates stay the \
same.

## The bars
- Dates are YYYY-MM-DD, on weekdays other than US holidays. The two assets are unrelated, and you may \
ignore the second.
- They are like a liquid stock's: prices from tens to hundreds of dollars, daily moves of 1 to 3%, smaller \
gaps at the open, and volumes in the millions. Set price levels relative to a bar's own prices, and size \
orders so that the cash covers them.

## The verifier
- A stand-alone Python program. It may import backtrader, pandas, numpy and the standard library. It has \
no network, {seconds:g} seconds, and the files of bars in its working folder.
- It must run `Cerebro`, once or more, and take the answer from that.
- It prints the same for the same bars and the same `int(os.environ["MCQ_SEED"])`. It may ignore that \
seed, unless it makes bars of its own: then the question must say exactly how, and both must vary with the \
seed.
- It ends by printing the whole question for this seed, and the answer as a string, such as "1234.50":
  print("QUESTION_JSON:", json.dumps(question))
  print("ANSWER_VALUE_JSON:", json.dumps(answer))

## Topic
Make this one about {topic}, or a part of that. Kept so far: {coverage}.

## Earlier attempts
A question that differs from one of these only in its numbers is dropped.
{history}

## Your reply
These three blocks.
<<<QUESTION>>>
the question for seed 0
<<</QUESTION>>>
<<<CODE>>>
the verifier
<<</CODE>>>
<<<RATIONALE>>>
why it takes a backtest to answer
<<</RATIONALE>>>"""


def generator_prompt(topic: str, earlier: Sequence[Candidate], avoided: Sequence[str], seconds: float) -> str:
    """Return the prompt.

    `avoided` holds other runs' questions, which must not be repeated. `seconds` is the verifier's time limit.
    """
    kept_by_topic = Counter(
        name for candidate in earlier if candidate.status == "kept" for name in candidate.topics
    )
    outcomes = [("asked in another run", sentence) for sentence in avoided[-_ATTEMPTS_SHOWN:]] + [
        (
            f"{candidate.status or 'under way'}. {candidate.detail[:_DETAIL_CHARACTERS_SHOWN]}".strip(),
            candidate.sentence,
        )
        for candidate in earlier
        if candidate.reply is not None
    ]
    history = (
        f"- [{outcome}] {_shorten(sentence)}".strip() for outcome, sentence in outcomes[-_ATTEMPTS_SHOWN:]
    )
    return _PROMPT.format(
        bars_note=BARS_NOTE,
        seconds=seconds,
        topic=topic,
        coverage="; ".join(f"{name} {kept_by_topic[name]}" for name in TOPICS),
        history="\n".join(history) or "There are none yet.",
    )


def read_blocks(reply: str) -> dict[str, object]:
    """Parse the generator's reply into values for the fields of a `Candidate`.

    If a required block is missing or too long, the values include the status "malformed" and the reason.
    """
    text = without_reasoning(reply.replace("\r\n", "\n"))
    sentence, code, rationale = (_read_block(text, name) for name in ("QUESTION", "CODE", "RATIONALE"))
    code = textwrap.dedent(re.sub(r"\A\s*```\w*[ \t]*\n|\n[ \t]*```\s*\Z", "", code)).strip()
    for name, block, limit in (
        ("QUESTION", sentence.strip(), MAX_SENTENCE),
        ("CODE", code, MAX_CODE_CHARACTERS),
    ):
        if not 0 < len(block) <= limit:
            problem = f"is longer than {limit:,} characters" if block else "is missing, empty or not closed"
            return {
                "status": "malformed",
                "detail": f"The {name} block {problem}.",
                "sentence": sentence.strip()[:MAX_SENTENCE],
            }
    return {
        "sentence": sentence.strip(),
        "code": code,
        "rationale": rationale.strip()[:MAX_SENTENCE],
        "topics": find_topics(code),
    }


def _read_block(text: str, name: str) -> str:
    """Return the last block with this name, or "".

    The last block is used because a model may repeat the prompt's example blocks before it answers.
    """
    closings = list(re.finditer(rf"<<< ?/ ?{name} ?>>>", text, re.IGNORECASE))
    if not closings:
        return ""
    before_closing = text[: closings[-1].start()]
    openings = list(re.finditer(rf"<<< ?{name} ?>>>", before_closing, re.IGNORECASE))
    return before_closing[openings[-1].end() :] if openings else ""


def _shorten(sentence: str) -> str:
    """Cut the middle out of a long question. The end is kept, because it usually says what is asked."""
    line = " ".join(sentence.split())
    half = _CHARACTERS_SHOWN // 2
    return line if len(line) <= _CHARACTERS_SHOWN else f"{line[:half]} [...] {line[-half:]}"
