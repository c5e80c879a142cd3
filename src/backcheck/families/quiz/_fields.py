"""An answer as typed fields: each figure with its sign, unit and labels.

Every word must be one that is known to leave the meaning alone, so no hedge or negation needs listing.
"""

import re
import unicodedata
from dataclasses import dataclass, field
from decimal import Decimal

_TIME = r"\d{4}-\d\d-\d\d(?:[ t]\d\d:\d\d)?"
_NUMBERS = "zero one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
_MONTH = rf"\b(?P<month>{'|'.join(_MONTHS)})[a-z]*\.?"
_DAY = r"\b(?P<day>\d\d?)(?:st|nd|rd|th)?"
_DATES = [rf"{_MONTH} {_DAY},? (?P<year>\d{{4}})", rf"{_DAY} {_MONTH},? (?P<year>\d{{4}})"]
_SPELLINGS = [
    (r"<([-\d.,: ]+)>", r"\1"),  # The brackets of the prompt's slot.
    (r"!=|\bat (?:max\w*|best|most)\b|~~|(?<=\d)-$", " unless "),
    (r"(?:\bper |\ba |/)share\b", ""),
    (r"\b(?:2|two) (?:decimals?(?: places)?|d\.?p\b)", ""),
    (r"->|=>", "\u2192"),
    (r"\\(?:approx|sim)\b|[\u2248~]", " about "),
    (r"\\[,;! ]|\\", ""),
    (r"\{,\}", ","),
    (r"(?<=\d),(?=\d{3}(?!\d))", ""),
    (r"[\u2010-\u2013\u2212]", "-"),
    (r"\u2014(?=\$?\d)", "-"),
    (r"^- (?=\$)|^\((?=\$[\d.]+\)$)|\b(?:minus|negative) ", "-"),
    (r"\$ ?([-+]?) ?", r"\1$"),
    (r" ?(?:%|per ?cent\b)", "%"),
    (r"\bp ?[/&n] ?l\b|\bprofit(?:/| and | or )loss\b|\bprofit factor\b|\bwin rate\b", "pnl"),
    (r"(?<=\d\d:\d\d):00\b", ""),
    (r"\bno (?:action|trade|fill|order)\b|\bno fills\b|\bnothing\b|^(?:hold|none)$", "inaction"),
    (r"(?:\b(?:not|never|no)|\b\w+n'?t) recover\w*", "unrecovered"),
    (r"\bno (?=buy|sell|los|win|profit|shares|signals|trades)", "0 "),
    (r"\bnot in\b|\b(?:with )?no (?:open )?position\b", "out"),
    (r"\bin (?:total|all)\b", "total"),
    *((rf"\b{word}\b", str(number)) for number, word in enumerate(_NUMBERS)),
]
_TOKEN = re.compile(
    rf"(?P<time>{_TIME})"
    r"|(?:(?P<name>bar|strategy) ?#?|(?<![\w.%)])(?P<sign>[-+]))?(?P<money>\$)?"
    r"(?P<number>\d+(?:\.\d+)?|\.\d+)(?P<percent>%)?"
    r"|(?P<word>[^\W\d_]+)|\S"
)
_LABELS = {
    word: words.split()[0]
    for words in (
        "buy buys bought purchase purchases purchased",
        "sell sells sold sale sales",
        "win wins won winning winner winners profitable profit profits gain gains",
        "loss losses losing lost lose loser losers unprofitable down",
        "total sum altogether",
        "in invested",
        "out flat",
        "day days bars",
        "share shares",
        "order orders fills",
        "difference diff apart",
        "recovered recovery recovers",
        "fall drop decline",
        "former",
        "latter",
        "peak",
        "trough",
        "inaction",
        "unrecovered",
    )
    for word in words.split()
}
_BETWEEN = {*",;/|()[]&@\u2014\u2192", "and", "at", "on", "to", "with", "over", "after", "vs", "versus"}
_APPROXIMATE = {"about", "approximately", "approx", "roughly", "around"}
_NEUTRAL = {
    *":=-.!'\"*",
    *"""a an the of is are was were be been has had have it its s there that this for by from per as so
    account action amount annual annualised annualized answer average backtest balance bar before best broker
    calmar cash close closed closing commission commissions count cross crosses crossover crossovers current
    date death dollar dollars drawdown end equals equity exactly executed exposure adjusted
    fee fees filled fill fills final first golden held higher highest hold holding holds largest market max
    maximum mean moving net number paid period pnl portfolio position price ratio remaining result return roi
    round rounded signal signals sma strategy taken time times trade traded trades trading trips units usd
    value volume whole across active all also amounts both came combined come comes completed continued costs
    during ending entire entry existing exit gave generated gives giving hence including initial just
    kept made maintained occur occurred occurs only open overall percentage place placed produced reached
    realised realized remain remained remains resulting session sessions simple simply starting stayed stays
    still therefore thus together took unchanged which yields""".split(),  # noqa: SIM905
}
_UNITS = {"$", "%", "bar", "strategy", "share"}


@dataclass
class _Field:
    value: str
    labels: set[str] = field(default_factory=set)


@dataclass
class _Answer:
    fields: list[_Field] = field(default_factory=list)
    words: list[str] = field(default_factory=list)
    """Its labels, and whatever else is not neutral."""


def is_same_value(given: str, key: str) -> bool:
    """The same figures under the same labels, or in the same order where they have none."""
    if given.strip() == key.strip():
        return True
    # A drawdown's two bars, and two strategies' counts, are labelled only by their order.
    labelled = re.sub(rf"^({_TIME}|bar \d+) to ", r"peak \1 to trough ", key)
    if re.match(r"\d+ vs \d+", key):
        labelled = "former " + key.replace(" vs ", " vs latter ")
        given = re.sub(r"(?i)strategy ?2\b", " latter ", re.sub(r"(?i)strategy ?1\b", " former ", given))
    ours, theirs = _read(labelled), _read(given)
    is_rounded = any("." in each.value for each in ours.fields)
    if set(theirs.words) - {*ours.words, *_LABELS.values(), *(_APPROXIMATE if is_rounded else ())}:
        return False
    if "at close" in key and re.search(r"(?i)\bopen\b", given):
        return False
    decisive = {"inaction", "unrecovered", "no", "not"}
    if ours.words[:1] in (["buy"], ["sell"], ["inaction"]):
        decisive |= {"buy", "sell"}
    if decisive & set(ours.words) != decisive & set(theirs.words):
        return False
    if ours.words[:1] == ["inaction"] and not ours.fields:
        return True  # It may say how many shares are held.
    if not ours.fields and not decisive & set(ours.words):
        return re.findall(r"\w+", given.lower()) == re.findall(r"\w+", key.lower())
    return len(ours.fields) == len(theirs.fields) and _are_same_fields(theirs.fields, ours.fields)


def _are_same_fields(given: list[_Field], keys: list[_Field]) -> bool:
    known = {label for key in keys for label in key.labels}

    def places(each: _Field) -> list[int]:
        return [
            place
            for place, key in enumerate(keys)
            if each.labels & known <= key.labels
            and len((each.labels | key.labels) & _UNITS) <= 1
            and _is_time(each.value) == _is_time(key.value)
        ]

    free = set(range(len(keys)))
    for each in sorted(given, key=lambda each: len(places(each))):
        place = min(free.intersection(places(each)), default=None)
        if place is None:
            return False
        free.remove(place)
        value, key = each.value, keys[place].value
        # Among other figures a fall is a drawdown's size, which has no sign.
        negatives = {"loss", "fall"} if len(keys) == 1 else {"loss"}
        if negatives & (each.labels - known) and "." in key and not _is_time(value):
            value = f"-{value.lstrip('-')}"
        if not _is_same_figure(value, key):
            return False
    return True


def _read(text: str) -> _Answer:
    plain = unicodedata.normalize("NFKC", text).lower().strip()
    for pattern in _DATES:
        plain = re.sub(
            pattern, lambda on: f"{on['year']}-{_MONTHS.index(on['month']) + 1:02}-{on['day']:0>2}", plain
        )
    for pattern, replacement in _SPELLINGS:
        plain = re.sub(pattern, replacement, plain)
    answer = _Answer()
    phrases: list[list[_Field | str]] = [[]]
    for token in _TOKEN.finditer(plain):
        if token["time"] or token["number"]:
            value = token["time"] or (token["sign"] or "").strip("+") + token["number"]
            units = {token[name] for name in ("name", "money", "percent")} - {None}
            answer.fields.append(_Field(value.replace("t", " "), units))
            phrases[-1].append(answer.fields[-1])
        elif token[0] in _BETWEEN:
            phrases.append([])
        elif token[0] in _LABELS or token[0] not in _NEUTRAL:
            answer.words.append(_LABELS.get(token[0], token[0]))
            phrases[-1].append(answer.words[-1])
    _attach_labels(phrases)
    return answer


def _attach_labels(phrases: list[list[_Field | str]]) -> None:
    """Labels follow their figures, as in "2 buys 3 sells", unless the phrase opens with one."""
    waiting: set[str] = set()
    last: _Field | None = None
    for phrase in filter(None, phrases):
        leads = isinstance(phrase[0], str)
        for each in phrase:
            if isinstance(each, _Field):
                each.labels |= waiting
                last, waiting = each, set()
            elif leads or last is None:
                waiting.add(each)
            else:
                last.labels.add(each)
        if last and any(each is last for each in phrase):
            last.labels |= waiting
            waiting = set()
    if last:
        last.labels |= waiting


def _is_time(value: str) -> bool:
    return "-" in value[1:]


def _is_same_figure(given: str, key: str) -> bool:
    if _is_time(key):
        return given == key
    decimals = len(key.partition(".")[2])
    return abs(Decimal(given) - Decimal(key)) < (
        Decimal(5).scaleb(-decimals - 1) if decimals else Decimal("1e-9")
    )
