"""A reply's final answer: one of some letters, or a value."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence

from backcheck.replies import json_objects, without_reasoning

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
_END_OF_TURN = re.compile(r"<\|[^<>\n]{1,30}\|>|</s>|<end_of_turn>|<eos>")

_OR = r"or|maybe|perhaps|possibly|alternatively|otherwise|either"
_ONLY_A_LIST = re.compile(
    rf"(?:[\W\d_]|\b(?:{_OR}|and|else|final|answer|option|the|is|it|could|might|also|be)\b)*", re.IGNORECASE
)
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
_ALTERNATIVE = re.compile(
    rf"[\s.,;*_()]*(?:(?:{_OR})\b|(?:but |though )?(?:it )?(?:could|might|may) (?:also |well )?be\b)",
    re.IGNORECASE,
)
_SECOND_THOUGHT = re.compile(
    rf"{_ALTERNATIVE.pattern}|[\s.,;*_()]*(?:wait|actually|correction|no,|on second thought)"
    r"|.*\b(?:(?:is|are|seems?) (?:also|equally) (?:possible|plausible|likely|right|correct)"
    r"|(?:could|might|may) also be)\b",
    re.IGNORECASE,
)
_RETRACTION = re.compile(
    r"\W*(?:\w+\W+){0,3}(?:that|this|it)(?: answer)?(?:'s| is| was) "
    r"(?:wrong|incorrect|not (?:right|correct))\W*$",
    re.IGNORECASE,
)
_SUPPOSING = re.compile(
    r"\b(?:if|unless|otherwise|had|were|without|ignoring|excluding|suppos\w+)\b", re.IGNORECASE
)
_CORRECTING = re.compile(r"\b(?:wait|actually|correction|final)\b", re.IGNORECASE)
_REASON = re.compile(r"\b(?:because|since|as (?!well)|given that)|, (?:which|where|while|whereas)\b")
_SENTENCE_END = re.compile(r"[.!](?= +[A-Z]|\s*$)|\n")
_FIGURE = r"\d(?:[\d,.]*\d)?|(?i:\b(?:buy|sell|no action)\b)"

_Span = tuple[int, int, str]
_Read = tuple[int, int, set[str]]


def final_choice(reply: str, letters: str) -> str | None:
    """None if the reply names no letter as its answer, denies it, or offers another beside it."""
    text = _answer_part(reply)
    kinds = [*_marked(text), *_led(text), _declared_right(text, letters)]
    named = _stated(text, kinds, lambda span: _letters(span, letters), rf"\b(?!A [a-z]{{3}})[{letters}]\b")
    if named is None:
        lines = [line for line in text.splitlines() if line.strip()]
        opening = [_letters(line, letters, alone=True) for line in lines]
        named = set().union(*opening) if opening and (opening[0] or opening[-1]) else set()
    return named.pop() if len(named) == 1 else None


def final_value(reply: str) -> str | None:
    """The value that the reply marks as its answer, or the whole of a reply of one short line."""
    text = _answer_part(reply)
    led = [[_before_reason(span) for span in spans] for spans in _led(text)]
    named = _stated(text, [*_marked(text), *led], _value, _FIGURE)
    if named is not None:
        return named.pop() if len(named) == 1 else None
    line = _DECORATION.sub("", text).strip().rstrip(".")
    is_bare = (
        "\n" not in line and len(line) <= _MAX_VALUE and re.search(r"\d|^no action", line, re.IGNORECASE)
    )
    return line if is_bare and "<<<" not in line else None


def _answer_part(reply: str) -> str:
    text = unicodedata.normalize("NFKC", without_reasoning(reply)[-_END_READ:]).replace("\u2019", "'")
    text = _END_OF_TURN.sub("", text).strip()
    if text.rstrip("`\n").endswith("}"):
        for found in reversed(list(json_objects(text))):
            stated = {key.lower(): value for key, value in found.items()}
            for key in ("answer", "final_answer"):
                if isinstance(stated.get(key), str | int | float):
                    return str(stated[key]) if "<<<" in str(stated[key]) else f"<<< {stated[key]} >>>"
            if isinstance(stated.get("result"), str):  # How command-line agents wrap their last message.
                return str(stated["result"])
    return text


def _stated(
    text: str, kinds: Sequence[Sequence[_Span]], read: Callable[[str], set[str]], rival: str
) -> set[str] | None:
    """All that the last answer offers; nothing if it is withdrawn or hedged; None if there is none.

    `rival` matches whatever could be another answer.
    """
    for spans in kinds:
        found = [(start, end, named) for start, end, span in spans if (named := read(span))]
        kept = [each for each in found if not _is_denied(text, each)]
        if kept := [each for each in kept if not _is_counterfactual(text, each[0])] or kept:
            start, _, named = kept[-1]
            is_withdrawn = any(
                each[0] > start and each[2] == named and _is_denied(text, each) for each in found
            )
            return set() if is_withdrawn or _is_reopened(text, kept[-1], rival) else _last_run(text, kept)
        if found:
            return set()
    return None


def _is_reopened(text: str, answer: _Read, rival: str) -> bool:
    """Whether what comes next takes it back, or has second thoughts and names another answer."""
    _, end, named = answer
    own = set(re.findall(rival, " ".join(named)))
    following = [each for each in _SENTENCE_END.split(text[end : end + _MAX_VALUE]) if each.strip()]
    return any(map(_RETRACTION.match, following[:1])) or any(
        _SECOND_THOUGHT.match(each) and " would " not in each and set(re.findall(rival, each)) - own
        for each in following[:2]
    )


def _is_counterfactual(text: str, start: int) -> bool:
    sentence = _sentence_before(text, start)
    return " would " in sentence and bool(_SUPPOSING.search(sentence)) and not _CORRECTING.search(sentence)


def _sentence_before(text: str, position: int) -> str:
    # The capital lets a full stop just before the position end a sentence.
    return _SENTENCE_END.split(text[max(position - 200, 0) : position] + "A")[-1][:-1]


def _is_denied(text: str, answer: _Read) -> bool:
    start, end, _ = answer
    return bool(_DENIED_BEFORE.search(text, max(start - 80, 0), start) or _DENIED_AFTER.match(text, end))


def _marked(text: str) -> list[list[_Span]]:
    return [[(*found.span(), found[1]) for found in pattern.finditer(text)] for pattern in _MARKED]


def _led(text: str) -> tuple[list[_Span], list[_Span]]:
    """What follows each phrase such as "the answer is": those stated outright, and those supposed."""
    outright: list[_Span] = []
    supposed: list[_Span] = []
    for lead in _LEAD.finditer(text):
        following = text[lead.end() : lead.end() + _MAX_VALUE]
        rest = following.lstrip("*_: \t\n")
        line = rest.partition("\n")[0]
        sentence = _sentence_before(text, lead.start()) + (line if "would" in lead[0] else "")
        is_supposed = _SUPPOSING.search(sentence) and not _CORRECTING.search(sentence)
        end = lead.end() + len(following) - len(rest) + len(line)
        (supposed if is_supposed else outright).append((lead.start(), end, line))
    return outright, supposed


def _before_reason(span: _Span) -> _Span:
    start, end, line = span
    value = _REASON.split(_SENTENCE_END.split(line)[0])[0]
    return start, end - len(line) + len(value), value.rstrip(", (")


def _declared_right(text: str, letters: str) -> list[_Span]:
    """With any letters that are listed before it, as in "A or B is correct"."""
    listed = rf"(?:\b[{letters}][*_)]{{0,3}}(?:,| or| and|/) ?[*_(]{{0,3}}){{0,3}}"
    pattern = rf"({listed}\b[{letters}])[*_)]{{0,3}} is (?:the )?(?:correct|right|answer)\b"
    return [(*found.span(), found[1]) for found in re.finditer(pattern, text)]


def _value(span: str) -> set[str]:
    value = _DECORATION.sub("", span).strip().rstrip(".")
    return set() if value in ("", "X") or re.search(r"<[A-Za-z]", value) else {value}


def _letters(span: str, letters: str, *, alone: bool = False) -> set[str]:
    """The letter that `span` opens with, and any others that it leaves open. A denial adds "not"."""
    text = re.sub(
        r"(?i)\b(?:options?|choice|letter|either)\b|[$#]", "", _DECORATION.sub("", span[:_MAX_VALUE])
    ).strip(" :\t\n")
    if text.strip("()[]. ").upper() in list(letters):
        return {text.strip("()[]. ").upper()}
    opening = re.match(rf"[(\[]?([{letters}])(?![\w'])[)\]]?", text)
    if not opening:
        return set(text) if re.fullmatch(rf"[{letters}]+", text) else set()
    rest = text[opening.end() :]
    is_article = opening[0] == "A" and re.match(
        rf" (?!because|since|as\b|with|which|and|is\b|at\b|(?:{_OR})\b)[a-z]", rest
    )
    if is_article or (alone and rest and not opening[0].endswith(")") and rest[0] not in ".:"):
        return set()
    is_hedged = _DENIED_AFTER.match(rest) or _ALTERNATIVE.match(rest)
    return {opening[1], *_left_open(rest, letters), *(["not"] if is_hedged else [])}


def _left_open(rest: str, letters: str) -> Iterator[str]:
    """Other letters in the answer's sentence, but for those that it rejects or gives as a reason."""
    yield from re.findall(rf"(?:^|[\s,])([{letters}])[.)] [^A-Z]", rest)
    first, *later = _SENTENCE_END.split(rest)
    sentence, *reasons = _REASON.split(first)
    sentence += "".join(each for each in (*reasons, *later) if _SECOND_THOUGHT.match(each))
    listed = rf"\(?[{letters}]\b\)?(?:(?:,| or| and| nor)+ +\(?[{letters}]\b\)?)*"
    rejected = (
        rf"\b(?:not|than|instead of|unlike|neither) +{listed}"
        rf"|\b{listed} (?:is|are) (?:not|too|wrong|incorrect)\b|\b{listed} (?:ignore|omit|forget)s?\b"
    )
    yield from re.findall(
        rf"(?<![\w/&])(?!A (?!is\b|or\b)[a-z]{{3}})[{letters}]\b|(?<=^/)[{letters}]\b",
        re.sub(rejected, "", sentence),
    )


def _last_run(text: str, read: Sequence[_Read]) -> set[str]:
    """The last answer, with those before it from which nothing but punctuation parts it."""
    start, _, named = read[-1]
    for earlier_start, earlier_end, earlier in reversed(read[:-1]):
        is_corrected = earlier_end > start and _CORRECTING.search(text, earlier_start, start)
        if is_corrected or not _ONLY_A_LIST.fullmatch(text[earlier_end:start]):
            break
        start, named = earlier_start, named | earlier
    return set(named)
