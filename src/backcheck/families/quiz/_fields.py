"""Parses a free-response answer into fields: each number or date with its sign, its unit and its labels.

For example, "2 buys and 3 sells" has two fields, with the labels "buy" and "sell". A figure here is a number
or a date, and the key is the question's right answer.

The parser drops only the words that are known to be harmless. The later comparison with the key rejects an
answer with any unexpected word. Most hedges and negations, such as "maybe" and "not", are therefore rejected
without being listed here.
"""

import re
import unicodedata
from dataclasses import dataclass, field

TIME = r"\d{4}-\d\d-\d\d(?:[ t]\d\d:\d\d)?"
_NUMBER_WORDS = "zero one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
_MONTH = rf"\b(?P<month>{'|'.join(_MONTHS)})[a-z]*\.?"
_DAY = r"\b(?P<day>\d\d?)(?:st|nd|rd|th)?"
_WRITTEN_DATES = [rf"{_MONTH} {_DAY},? (?P<year>\d{{4}})", rf"{_DAY} {_MONTH},? (?P<year>\d{{4}})"]
# Each pair is (pattern, replacement). The pairs normalise the wording, so that "minus 5" becomes "-5". A
# qualifier such as "at most" makes an answer inexact. It is replaced by the word "unless", which no key
# contains, so that the answer is rejected.
_NORMALISATIONS = [
    (r"<([-\d.,: ]+)>", r"\1"),  # Brackets copied from the prompt's placeholder.
    (r"!=|\bat (?:max\w*|best|most)\b|~~|(?<=\d)-$", " unless "),
    (r"\b(?:after|over)\W*$|\bopen (?=trades|orders)", " unless "),
    (r"(?:\bper |\ba |/)share\b", ""),
    (r"\b(?:2|two) (?:decimals?(?: places)?|d\.?p\b)", ""),
    (r"->|=>", "\u2192"),
    (r"\\(?:approx|sim)\b|[\u2248~]", " about "),
    (r"\\", ""),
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
    *((rf"\b{word}\b", str(number)) for number, word in enumerate(_NUMBER_WORDS)),
]
_TOKEN = re.compile(
    rf"(?P<time>{TIME})"
    r"|(?:(?P<name>bar|strategy) ?#?|(?<![\w.%)])(?P<sign>[-+]))?(?P<money>\$)?"
    r"(?P<number>\d+(?:\.\d+)?|\.\d+)(?P<percent>%)?"
    r"|(?P<word>[^\W\d_]+)|\S"
)
# A label says what a figure stands for. Each string below lists synonyms, and its first word is their label.
# `LABELS` maps every synonym to its label, such as "bought" to "buy".
LABELS = {
    word: words.split()[0]
    for words in (
        "buy buys bought purchase purchases purchased entry",
        "sell sells sold sale sales exit",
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
        "golden",
        "death",
        "former",
        "latter",
        "peak",
        "trough",
        "inaction",
        "unrecovered",
    )
    for word in words.split()
}
# These tokens split an answer into phrases.
_SEPARATORS = {*",;/|()[]&@\u2014\u2192", "and", "at", "on", "to", "with", "over", "after", "vs", "versus"}
# Words that never change what a figure means.
_NEUTRAL_WORDS = {
    *":=-.!'\"*",
    *"""a an the of is are was were be been has had have it its s there that this for by from as so
    account action amount annual annualised annualized answer average backtest balance bar best broker
    calmar cash close closed closing commission commissions count cross crosses crossover crossovers current
    date dollar dollars drawdown end equals equity exactly executed exposure adjusted
    fee fees filled fill fills final first held higher highest hold holding holds largest market max
    maximum mean moving net number paid period pnl portfolio position price ratio remaining result return roi
    round rounded signal signals sma strategy taken time times trade traded trades trading trips units usd
    value volume whole across active all also amounts both came combined come comes completed continued costs
    during ending entire existing gave generated gives giving hence including initial just
    kept made maintained occur occurred occurs only open overall percentage place placed produced reached
    realised realized remain remained remains resulting session sessions simple simply starting stayed stays
    still therefore thus together took unchanged which yields""".split(),  # noqa: SIM905
}
# Maps each word for a unit to the unit's standard name, which is the first word of its string below.
_UNIT_WORDS = {
    word: words.split()[0]
    for words in (
        "share shares",
        "day days bars sessions",
        "order orders fills",
        "trade trades trips",
        "signal signals crosses crossovers",
    )
    for word in words.split()
}
# Each of these words ends the search for a figure's unit. For example, "12.50 for the trade" does not mean
# 12.50 trades.
_ENDS_UNIT_PHRASE = {*_SEPARATORS, "for", "of", "from", "by", "in", "as", "is", "the", "this", "that", "per"}
_PREPOSITIONS = {"after", "by", "from", "to", "over"}
# These words may stand between a preposition and its figure, as in "after the close of day 9".
_WORDS_BEFORE_FIGURE = {"the", "bar", "day", "date", "session", "close", "end", "of", "number", "#"}


@dataclass
class Field:
    """One figure in an answer: a number, a bar or a date."""

    value: str
    symbol: str | None = None
    """The unit that is written as part of the figure: "$", "%", "bar" or "strategy"."""
    unit: str | None = None
    """The unit word that follows the figure, such as "day" in "5 trading days"."""
    preposition: str | None = None
    """The preposition that governs the figure, such as "after" in "after bar 9"."""
    labels: set[str] = field(default_factory=set)

    @property
    def is_time(self) -> bool:
        """True for a date, with or without a time of day. Only a date has a "-" after its first character."""
        return "-" in self.value[1:]

    @property
    def is_moment(self) -> bool:
        """True for a point in time, given as a date or as a bar number."""
        return self.is_time or self.symbol == "bar"

    @property
    def is_count(self) -> bool:
        return self.symbol is None and self.value.isdigit()


@dataclass
class ParsedAnswer:
    """An answer's figures and its meaningful words.

    `words` omits the words in `_NEUTRAL_WORDS`, and has each synonym replaced by its label.
    """

    fields: list[Field] = field(default_factory=list)
    words: list[str] = field(default_factory=list)


def parse_answer(text: str) -> ParsedAnswer:
    """Split an answer or a key into fields, and attach the words around each figure to its field."""
    answer = ParsedAnswer()
    phrases: list[list[Field | str]] = [[]]
    # The latest field, for as long as a unit word may still follow it.
    awaiting_unit: Field | None = None
    preposition: str | None = None
    for token in _TOKEN.finditer(_standardise(text)):
        word = token[0]
        if token["time"] or token["number"]:
            awaiting_unit = _read_field(token, preposition)
            answer.fields.append(awaiting_unit)
            phrases[-1].append(awaiting_unit)
        elif word in _SEPARATORS:
            phrases.append([])
        elif word in LABELS or word not in _NEUTRAL_WORDS:
            answer.words.append(LABELS.get(word, word))
            phrases[-1].append(answer.words[-1])

        if word in _ENDS_UNIT_PHRASE:
            awaiting_unit = None
        elif awaiting_unit and word in _UNIT_WORDS:
            awaiting_unit.unit = _UNIT_WORDS[word]
            awaiting_unit = None
        if word not in _WORDS_BEFORE_FIGURE:
            preposition = word if word in _PREPOSITIONS else None
    _attach_labels(phrases)
    return answer


def _standardise(text: str) -> str:
    """Return the text in lower case, with ISO dates and standard spellings."""
    text = unicodedata.normalize("NFKC", text).lower().strip()
    for pattern in _WRITTEN_DATES:
        text = re.sub(pattern, _iso_date, text)
    for pattern, replacement in _NORMALISATIONS:
        text = re.sub(pattern, replacement, text)
    return text


def _iso_date(date: re.Match[str]) -> str:
    return f"{date['year']}-{_MONTHS.index(date['month']) + 1:02}-{date['day']:0>2}"


def _read_field(token: re.Match[str], preposition: str | None) -> Field:
    if token["time"]:
        return Field(token["time"].replace("t", " "), preposition=preposition)
    sign = "-" if token["sign"] == "-" else ""
    # A figure with two symbols, such as "$5%", gets the symbol "$%", which matches no key.
    symbol = "".join(filter(None, token.group("name", "money", "percent")))
    return Field(sign + token["number"], symbol or None, preposition=preposition)


def _attach_labels(phrases: list[list[Field | str]]) -> None:
    """Attach each label to the figure before it ("2 buys 3 sells").

    In a phrase that opens with a label, attach each label to the figure after it ("buys 2 sells 3").
    """
    pending_labels: set[str] = set()
    last_field: Field | None = None
    for phrase in filter(None, phrases):
        labels_come_first = isinstance(phrase[0], str)
        for item in phrase:
            if isinstance(item, Field):
                item.labels |= pending_labels
                last_field = item
                pending_labels = set()
            elif labels_come_first or last_field is None:
                pending_labels.add(item)
            else:
                last_field.labels.add(item)
        if last_field and any(item is last_field for item in phrase):
            last_field.labels |= pending_labels
            pending_labels = set()
    if last_field:
        last_field.labels |= pending_labels
