"""A reply's final answer: one of some letters, or a value."""

import re
from collections.abc import Sequence

from backcheck.replies._judge import json_objects
from backcheck.replies._reasoning import without_reasoning

_END_READ = 20_000
_MAX_VALUE = 300

# In order of trust: the first kind that a reply uses decides.
_MARKED = [
    re.compile(rf"<<<((?:(?!<<<)[^\n]|\n){{0,{_MAX_VALUE}}}?)>>>"),
    re.compile(rf"<answer>([^<]{{0,{_MAX_VALUE}}})</answer>", re.IGNORECASE),
    re.compile(rf"\\boxed\{{((?:[^{{}}]|\{{[^{{}}]{{0,{_MAX_VALUE}}}\}}){{0,{_MAX_VALUE}}})\}}"),
    re.compile(r"<<([^<>\n]{1,40})>>"),
]
_LEAD = re.compile(
    r"\b(?:answer|(?:correct|right|best|matching|final) (?:option|choice))\b[*_ ]{0,6}"
    r"(?:(?:is|would be|must be|should be|will be)\b[*_ ]{0,6}:?|[:=\u2013\u2014]|-(?= )|(?=\n))"
    r"|\bI (?:would |will |'d |'ll )?(?:choose|pick|select|go with)\b"
    r"|\b(?:matches|corresponds to|which is)(?= [*_]{0,2}(?:option|choice)\b)",
    re.IGNORECASE,
)
_DECORATION = re.compile(r"\\(?:text|textbf|mathrm|mathbf)\b|[*_`{}\"']|\\[()\[\]]")
_ONLY_A_LIST = re.compile(r"(?:[\W\d_]|\b(?:or|and|final|answer|option|the|is)\b)*", re.IGNORECASE)


def final_choice(reply: str, letters: str) -> str | None:
    """None if the reply names no letter as its answer, or ends in a bare list of different ones."""
    text = _answer_part(reply)
    for spans in (*_marked(text), _led(text), _declared_right(text, letters)):
        read = [(start, end, found) for start, end, span in spans if (found := _letters(span, letters))]
        if read:
            named = _last_run(text, read)
            return named.pop() if len(named) == 1 else None
    lines = [line for line in text.splitlines() if line.strip()]
    opening = [_letters(line, letters, alone=True) for line in lines]
    named = set().union(*opening)
    return named.pop() if len(named) == 1 and (opening[0] or opening[-1]) else None


def final_value(reply: str) -> str | None:
    """The value that the reply marks as its answer, or the whole of a reply of one short line."""
    text = _answer_part(reply)
    for spans in (*_marked(text), _led(text)):
        cleaned = ((start, end, _DECORATION.sub("", span).strip().rstrip(".")) for start, end, span in spans)
        read = [
            (start, end, {value})
            for start, end, value in cleaned
            if value not in ("", "X") and "<" not in value
        ]
        if read:
            named = _last_run(text, read)
            return named.pop() if len(named) == 1 else None
    line = _DECORATION.sub("", text).strip().rstrip(".")
    is_bare = (
        "\n" not in line and len(line) <= _MAX_VALUE and re.search(r"\d|^no action", line, re.IGNORECASE)
    )
    return line if is_bare and "<<<" not in line else None


def _answer_part(reply: str) -> str:
    text = without_reasoning(reply)[-_END_READ:].strip()
    if text.rstrip("`\n").endswith("}"):
        for found in reversed(list(json_objects(text))):
            stated = {key.lower(): value for key, value in found.items()}
            for key in ("answer", "final_answer"):
                if isinstance(stated.get(key), str | int | float):
                    return str(stated[key]) if "<<<" in str(stated[key]) else f"<<< {stated[key]} >>>"
            if isinstance(stated.get("result"), str):  # How command-line agents wrap their last message.
                return str(stated["result"])
    return text


_Span = tuple[int, int, str]


def _marked(text: str) -> list[list[_Span]]:
    return [[(*found.span(), found[1]) for found in pattern.finditer(text)] for pattern in _MARKED]


def _led(text: str) -> list[_Span]:
    """What follows each phrase such as "the answer is", to the end of its line."""
    spans = []
    for lead in _LEAD.finditer(text):
        following = text[lead.end() : lead.end() + _MAX_VALUE]
        rest = following.lstrip("*_: \t\n")
        line = rest.partition("\n")[0]
        spans.append((lead.start(), lead.end() + len(following) - len(rest) + len(line), line))
    return spans


def _declared_right(text: str, letters: str) -> list[_Span]:
    pattern = rf"\b([{letters}])[*_)]{{0,3}} is (?:the )?(?:correct|right|answer)\b"
    return [(*found.span(), found[1]) for found in re.finditer(pattern, text)]


def _letters(span: str, letters: str, *, alone: bool = False) -> set[str]:
    """The letters that `span` opens with: one, or several that it lists."""
    text = re.sub(
        r"(?i)\b(?:options?|choice|letter|either)\b|[$#]", "", _DECORATION.sub("", span[:_MAX_VALUE])
    ).strip(" :\t\n")
    if text.strip("()[]. ").upper() in list(letters):
        return {text.strip("()[]. ").upper()}
    letter = rf"[(\[]?[{letters}](?![\w'])[)\]]?"
    opening = re.match(rf"{letter}(?:(?:[\s,;/|&]|\b(?:or|and|maybe)\b){{1,12}}{letter})*", text)
    if not opening:
        return set(text) if re.fullmatch(rf"[{letters}]+", text) else set()
    rest = text[opening.end() :]
    is_article = opening[0] == "A" and re.match(
        r" (?!because|since|as\b|with|which|and|is\b|at\b)[a-z]", rest
    )
    if is_article or (alone and rest and not opening[0].endswith(")") and rest[0] not in ".:"):
        return set()
    return set(re.findall(rf"\b[{letters}]\b", opening[0])) | set(
        re.findall(rf"(?:^|[\s,])([{letters}])[.)] ", rest)
    )


def _last_run(text: str, read: Sequence[tuple[int, int, set[str]]]) -> set[str]:
    """The last answer, with those before it from which nothing but punctuation parts it."""
    start, _, named = read[-1]
    for earlier_start, earlier_end, earlier in reversed(read[:-1]):
        if not _ONLY_A_LIST.fullmatch(text[earlier_end:start]):
            break
        start, named = earlier_start, named | earlier
    return set(named)
