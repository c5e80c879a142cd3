"""Finds the final answer in a reply to a quiz question: the letter of an option, or a value.

A reply that denies its answer, takes it back or offers a second answer has no final answer.
"""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from backcheck.families.quiz._latex import strip_latex
from backcheck.replies import json_objects, without_reasoning

# These limits, in characters, are generous for a real answer. They bound the time spent on a hostile reply.
_TAIL_CHARACTERS = 20_000
_MAX_VALUE_LENGTH = 300
_MAX_SENTENCE_LENGTH = 200
_MAX_DENIAL_LENGTH = 80

# The kinds of marker that may surround an answer, most trusted first. If a reply marks answers in several
# ways, only the most trusted kind counts.
_MARKERS = [
    re.compile(rf"<<<((?:(?!<<<)[^\n]|\n){{0,{_MAX_VALUE_LENGTH}}}?)>>>"),
    re.compile(rf"<answer>([^<]{{0,{_MAX_VALUE_LENGTH}}})</answer>", re.IGNORECASE),
    re.compile(
        rf"\\boxed\{{((?:[^{{}}]|\{{[^{{}}]{{0,{_MAX_VALUE_LENGTH}}}\}}){{0,{_MAX_VALUE_LENGTH}}})\}}"
    ),
    re.compile(r"<<([^<>\n]{1,40})>>"),
]
# A phrase that introduces an answer, such as "the answer is" or "I choose".
_LEAD_IN = re.compile(
    r"\b(?:answer|(?:correct|right|best|matching|final) (?:option|choice))\b[*_ ]{0,6}"
    r"(?:(?:is|would be|must be|should be|will be)\b[*_ ]{0,6}:?|[:=\u2013\u2014]|-(?= )|(?=\n))"
    r"|\bI (?:would |will |'d |'ll )?(?:choose|pick|select|go with)\b"
    r"|\b(?:matches|corresponds to|which is)(?= [*_]{0,2}(?:option|choice)\b)",
    re.IGNORECASE,
)
_DECORATION = re.compile(r"\\boxed|[*_`{}\"']")
_END_OF_TURN = re.compile(r"<\|[^<>\n]{1,30}\|>|</s>|<end_of_turn>|<eos>")

_HEDGES = r"or|maybe|perhaps|possibly|alternatively|otherwise|either"
# The text that may stand between two answers that are offered together, such as ", or maybe".
_LIST_SEPARATOR = re.compile(
    rf"(?:[\W\d_]|\b(?:{_HEDGES}|and|else|final|answer|option|the|is|it|could|might|also|be)\b)*",
    re.IGNORECASE,
)
# Words that reject the answer next to them, as in "not <<< B >>>" and "<<< B >>> is wrong".
_DENIED_BEFORE = re.compile(
    r"(?:\b(?:not|never|neither|nor|cannot|doubt|unlikely|whether|wrong|incorrect|false|untrue)|n't)"
    r"(?: (?:think|believe|say|claim|conclude|sure|true|mean|be|that|to|if|the|an?|option|correct|final))*"
    r"[ *_(]*\Z",
    re.IGNORECASE,
)
_DENIED_AFTER = re.compile(
    r"[ *_)(,-]*(?:\?|(?:(?:is|would be|was) )?(?:wrong|incorrect|false)\b"
    r"|(?:is ?n[o']t|can ?not be|can't be) (?:it|right|correct|the)\b|is not\W*$)",
    re.IGNORECASE,
)
# The start of a second answer, such as "or" and "it could also be".
_ALTERNATIVE = re.compile(
    rf"[\s.,;*_()]*(?:(?:{_HEDGES})\b|(?:but |though )?(?:it )?(?:could|might|may) (?:also |well )?be\b)",
    re.IGNORECASE,
)
# A sentence that casts doubt on the answer before it, such as "Wait, ..." or "C is also possible".
_SECOND_THOUGHT = re.compile(
    rf"{_ALTERNATIVE.pattern}|[\s.,;*_()]*(?:wait|actually|correction|no,|on second thought)"
    r"|.*\b(?:(?:is|are|seems?) (?:also|equally) (?:possible|plausible|likely|right|correct)"
    r"|(?:could|might|may) also be)\b",
    re.IGNORECASE,
)
# A sentence that withdraws the answer before it, such as "No, that is wrong".
_RETRACTION = re.compile(
    r"\W*(?:\w+\W+){0,3}(?:that|this|it)(?: answer)?(?:'s| is| was) "
    r"(?:wrong|incorrect|not (?:right|correct))\W*$",
    re.IGNORECASE,
)
_HYPOTHETICAL_WORD = re.compile(
    r"\b(?:if|unless|otherwise|had|were|without|ignoring|excluding|suppos\w+)\b", re.IGNORECASE
)
_CORRECTION_WORD = re.compile(r"\b(?:wait|actually|correction|final)\b", re.IGNORECASE)
_REASON = re.compile(r"\b(?:because|since|as (?!well)|given that)|, (?:which|where|while|whereas)\b")
_SENTENCE_END = re.compile(r"[.!](?= +[A-Z]|\s*$)|\n")
_ANY_VALUE = r"\d(?:[\d,.]*\d)?|(?i:\b(?:buy|sell|no action)\b)"


class _Span(NamedTuple):
    """A place where the reply seems to state an answer. `content` leaves out the markers or the lead-in."""

    start: int
    end: int
    content: str


class _Statement(NamedTuple):
    """A span with its parsed answers. There are several if the span hedges, as in "A or B"."""

    start: int
    end: int
    answers: set[str]


def final_choice(reply: str, letters: str) -> str | None:
    """Return the one of `letters` that the reply gives as its answer, or None if it gives no single one."""
    text = _answer_text(reply)
    spans_by_kind = [*_marked_spans(text), *_lead_in_spans(text), _declared_correct_spans(text, letters)]
    # Match any option's letter, except an "A" that is the article, as in "A trade".
    any_letter = rf"\b(?!A [a-z]{{3}})[{letters}]\b"
    answers = _final_answers(
        text, spans_by_kind, lambda content: _parse_letters(content, letters), any_letter
    )
    if answers is None:
        # Nothing is marked as the answer, so accept a letter that opens the first or the last line.
        letters_by_line = [
            _parse_letters(line, letters, unmarked=True) for line in text.splitlines() if line.strip()
        ]
        answers = (
            set().union(*letters_by_line)
            if letters_by_line and (letters_by_line[0] or letters_by_line[-1])
            else set()
        )
    return answers.pop() if len(answers) == 1 else None


def final_value(reply: str) -> str | None:
    """Return the value that the reply marks as its answer, or the whole reply if it is one short line."""
    text = _answer_text(reply)
    after_lead_ins = [[_without_reason(span) for span in spans] for spans in _lead_in_spans(text)]
    answers = _final_answers(text, [*_marked_spans(text), *after_lead_ins], _parse_value, _ANY_VALUE)
    if answers is not None:
        return answers.pop() if len(answers) == 1 else None
    line = _DECORATION.sub("", text).strip().rstrip(".")
    is_short_line = "\n" not in line and len(line) <= _MAX_VALUE_LENGTH
    holds_value = re.search(r"\d|^no action", line, re.IGNORECASE)
    return line if is_short_line and holds_value and "<<<" not in line else None


def _answer_text(reply: str) -> str:
    """Return the end of the reply as plain text, without reasoning, a JSON wrapper or LaTeX formatting."""
    tail = without_reasoning(reply)[-_TAIL_CHARACTERS:]
    text = unicodedata.normalize("NFKC", tail).replace("\u2019", "'")
    return strip_latex(_unwrap_json(_END_OF_TURN.sub("", text).strip()))


def _unwrap_json(text: str) -> str:
    """Return the answer in a JSON object that ends the text, or else the text unchanged."""
    if not text.rstrip("`\n").endswith("}"):
        return text
    for json_object in reversed(list(json_objects(text))):
        fields = {name.lower(): value for name, value in json_object.items()}
        for name in ("answer", "final_answer"):
            if isinstance(answer := fields.get(name), str | int | float):
                return str(answer) if "<<<" in str(answer) else f"<<< {answer} >>>"
        if isinstance(fields.get("result"), str):  # Command-line agents wrap their last message like this.
            return str(fields["result"])
    return text


def _final_answers(
    text: str,
    spans_by_kind: Sequence[Sequence[_Span]],
    parse_span: Callable[[str], set[str]],
    answer_pattern: str,
) -> set[str] | None:
    """Find the last place where the reply states an answer, and return every answer offered there.

    Return an empty set if the reply withdraws that answer, and None if the reply states no answer at all.
    `spans_by_kind` has a list of spans for each way of stating an answer, most trusted first. `parse_span`
    parses the answers in one span, and `answer_pattern` matches anything that could be an answer.
    """
    for spans in spans_by_kind:
        statements = [
            _Statement(span.start, span.end, answers)
            for span in spans
            if (answers := parse_span(span.content))
        ]
        if not statements:
            continue
        affirmed = [statement for statement in statements if not _is_denied(text, statement)]
        if not affirmed:
            return set()
        factual = [statement for statement in affirmed if not _is_counterfactual(text, statement)] or affirmed
        last = factual[-1]
        is_denied_later = any(
            statement.start > last.start and statement.answers == last.answers and _is_denied(text, statement)
            for statement in statements
        )
        if is_denied_later or _has_second_thoughts(text, last, answer_pattern):
            return set()
        return _answers_in_last_list(text, factual)
    return None


def _has_second_thoughts(text: str, statement: _Statement, answer_pattern: str) -> bool:
    """Return whether the next two sentences retract the statement, or suggest a different answer."""
    stated = set(re.findall(answer_pattern, " ".join(statement.answers)))
    text_after = text[statement.end : statement.end + _MAX_VALUE_LENGTH]
    sentences = [sentence for sentence in _SENTENCE_END.split(text_after) if sentence.strip()]
    if sentences and _RETRACTION.match(sentences[0]):
        return True
    return any(
        set(re.findall(answer_pattern, sentence)) - stated
        for sentence in sentences[:2]
        if _SECOND_THOUGHT.match(sentence) and " would " not in sentence
    )


def _is_counterfactual(text: str, statement: _Statement) -> bool:
    """Return whether the statement is hypothetical, as in "Without fees it would be <<< C >>>"."""
    sentence = _sentence_before(text, statement.start)
    return " would " in sentence and _is_hypothetical(sentence)


def _is_hypothetical(sentence: str) -> bool:
    return bool(_HYPOTHETICAL_WORD.search(sentence)) and not _CORRECTION_WORD.search(sentence)


def _sentence_before(text: str, position: int) -> str:
    """Return the part of the current sentence that comes before `position`."""
    # `_SENTENCE_END` looks at what follows a full stop. Append a capital "A" to stand for the rest of the
    # text, and remove it after the split.
    return _SENTENCE_END.split(text[max(position - _MAX_SENTENCE_LENGTH, 0) : position] + "A")[-1][:-1]


def _is_denied(text: str, statement: _Statement) -> bool:
    denial_before = _DENIED_BEFORE.search(text, max(statement.start - _MAX_DENIAL_LENGTH, 0), statement.start)
    return bool(denial_before or _DENIED_AFTER.match(text, statement.end))


def _marked_spans(text: str) -> list[list[_Span]]:
    """Return the spans inside each kind of marker, such as `<<< B >>>`."""
    return [[_Span(*match.span(), match[1]) for match in marker.finditer(text)] for marker in _MARKERS]


def _lead_in_spans(text: str) -> tuple[list[_Span], list[_Span]]:
    """Return the spans after phrases such as "the answer is", in two lists.

    The first list holds unconditional statements. The second list holds conditional ones, such as "If fees
    are ignored, the answer is C".
    """
    unconditional: list[_Span] = []
    conditional: list[_Span] = []
    for lead_in in _LEAD_IN.finditer(text):
        following = text[lead_in.end() : lead_in.end() + _MAX_VALUE_LENGTH]
        stripped = following.lstrip("*_: \t\n")
        line = stripped.partition("\n")[0]
        line_start = lead_in.end() + len(following) - len(stripped)
        sentence = _sentence_before(text, lead_in.start())
        if "would" in lead_in[0]:  # The condition may come last: "The answer would be C without fees."
            sentence += line
        spans = conditional if _is_hypothetical(sentence) else unconditional
        spans.append(_Span(lead_in.start(), line_start + len(line), line))
    return unconditional, conditional


def _without_reason(span: _Span) -> _Span:
    """Shorten the span to its first sentence, up to any word such as "because"."""
    value = _REASON.split(_SENTENCE_END.split(span.content)[0])[0]
    return _Span(span.start, span.end - len(span.content) + len(value), value.rstrip(", ("))


def _declared_correct_spans(text: str, letters: str) -> list[_Span]:
    """Return the spans of the form "B is correct". In "A or B is correct", the span has both letters."""
    earlier_letters = rf"(?:\b[{letters}][*_)]{{0,3}}(?:,| or| and|/) ?[*_(]{{0,3}}){{0,3}}"
    pattern = rf"({earlier_letters}\b[{letters}])[*_)]{{0,3}} is (?:the )?(?:correct|right|answer)\b"
    return [_Span(*match.span(), match[1]) for match in re.finditer(pattern, text)]


def _parse_value(content: str) -> set[str]:
    """Return the value in a span. A placeholder copied from the prompt, such as `<n>`, is not a value."""
    value = _DECORATION.sub("", content).strip().rstrip(".")
    return set() if value in ("", "X") or re.search(r"<[A-Za-z]", value) else {value}


def _parse_letters(content: str, letters: str, *, unmarked: bool = False) -> set[str]:
    """Return the letter that opens a span, and any other letters that the span leaves possible.

    If the letter is denied or hedged, the set also gets the string "not". Callers accept only a set of one
    item, so they then find no answer.

    `unmarked` is true for an ordinary line that nothing marks as the answer. Such a line counts only if its
    letter stands alone or looks like a list item, as in "B." or "B)".
    """
    text = _DECORATION.sub("", content[:_MAX_VALUE_LENGTH])
    text = re.sub(r"(?i)\b(?:options?|choice|letter|either)\b|[$#]", "", text).strip(" :\t\n")
    if (lone_letter := text.strip("()[]. ").upper()) in list(letters):
        return {lone_letter}
    opening = re.match(rf"[(\[]?([{letters}])(?![\w'])[)\]]?", text)
    if not opening:
        return set(text) if re.fullmatch(rf"[{letters}]+", text) else set()
    rest = text[opening.end() :]
    is_article = opening[0] == "A" and re.match(
        rf" (?!because|since|as\b|with|which|and|is\b|at\b|(?:{_HEDGES})\b)[a-z]", rest
    )
    is_list_item = not rest or opening[0].endswith(")") or rest[0] in ".:"
    if is_article or (unmarked and not is_list_item):
        return set()
    answers = {opening[1], *_other_possible_letters(rest, letters)}
    if _DENIED_AFTER.match(rest) or _ALTERNATIVE.match(rest):
        answers.add("not")
    return answers


def _other_possible_letters(rest: str, letters: str) -> Iterator[str]:
    """Yield the other letters that the reply leaves open.

    `rest` is the text after the chosen letter. A letter is skipped if it is rejected ("not C") or is part of
    an explanation ("because C ...").
    """
    yield from re.findall(rf"(?:^|[\s,])([{letters}])[.)] [^A-Z]", rest)
    first_sentence, *later_sentences = _SENTENCE_END.split(rest)
    sentence, *reasons = _REASON.split(first_sentence)
    sentence += "".join(part for part in (*reasons, *later_sentences) if _SECOND_THOUGHT.match(part))
    letter_list = rf"\(?[{letters}]\b\)?(?:(?:,| or| and| nor)+ +\(?[{letters}]\b\)?)*"
    rejection = (
        rf"\b(?:not|than|instead of|unlike|neither) +{letter_list}"
        rf"|\b{letter_list} (?:is|are) (?:not|too|wrong|incorrect)\b"
        rf"|\b{letter_list} (?:ignore|omit|forget)s?\b"
    )
    yield from re.findall(
        rf"(?<![\w/&])(?!A (?!is\b|or\b)[a-z]{{3}})[{letters}]\b|(?<=^/)[{letters}]\b",
        re.sub(rejection, "", sentence),
    )


def _answers_in_last_list(text: str, statements: Sequence[_Statement]) -> set[str]:
    """Return the last statement's answers and any listed just before it, as in "<<< A >>> or <<< B >>>"."""
    start = statements[-1].start
    answers = set(statements[-1].answers)
    for earlier in reversed(statements[:-1]):
        is_corrected = earlier.end > start and _CORRECTION_WORD.search(text, earlier.start, start)
        if is_corrected or not _LIST_SEPARATOR.fullmatch(text[earlier.end : start]):
            break
        start = earlier.start
        answers |= earlier.answers
    return answers
