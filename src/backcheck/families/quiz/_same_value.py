"""Decides whether a free-response answer says the same as the key, which is the right answer as printed.

Both are parsed into fields. A field is one number or date with its unit and its labels: in "2 buys and 3
sells", the first field is 2 with the label "buy".
"""

import re
from decimal import Decimal

from backcheck.families.quiz._fields import LABELS, TIME, Field, ParsedAnswer, parse_answer

# Matches a key that compares two strategies' signal counts, such as "7 vs 5 (difference of 2)".
_TWO_COUNTS = r"^(\d+) vs (\d+)"
# A key omits labels and units that its question makes clear: "2 buys" means 2 buy signals. Each (pattern,
# replacement) pair adds such words to the key, so that an answer is not rejected for stating them.
_IMPLIED_BY_KEY = [
    (rf"^({TIME}|bar \d+) to ", r"peak \1 to trough "),
    (_TWO_COUNTS, r"former \1 signals vs latter \2 signals"),
    (r"\b(buys|sells)\b", r"\1 signals"),
    (r"\b(profitable|losing)\b", r"\1 trades"),
    (r"(\d) (bought|sold)\b", r"\1 shares \2"),
    (r"(\d) total\)", r"\1 shares total)"),
]
_APPROXIMATELY = {"about", "approximately", "approx", "roughly", "around"}
# Maps a key's unit to another unit that an answer may use for it. Traders often call a filled order a trade,
# and each signal places an order.
_ALTERNATIVE_UNIT = {"order": "trade", "signal": "order"}
# Maps a label to its opposite. A count with one of these labels is a partial count, unless it also has the
# opposite label. For example, "16 buys" counts some of the signals, but "16 buys and sells" counts them all.
_OPPOSITE_LABEL = {"buy": "sell", "sell": "buy", "win": "loss", "loss": "win", "death": "golden"}
_WHOLE_NUMBER_TOLERANCE = Decimal("1e-9")


def is_same_value(answer: str, key: str) -> bool:
    """Return whether the answer has the key's numbers and dates, and no word that changes what they mean.

    Fields are paired by their labels, or by their order where they have no labels.
    """
    if answer.strip() == key.strip():
        return True
    # The key gives a closing price, so an answer about the open is wrong.
    if "at close" in key and re.search(r"(?i)\bopen\b", answer):
        return False
    if re.match(_TWO_COUNTS, key):  # Here the 1 in "Strategy 1" is a name, and not a number to compare.
        answer = re.sub(r"(?i)strategy ?1\b", " former ", answer)
        answer = re.sub(r"(?i)strategy ?2\b", " latter ", answer)
    expected, actual = _parse_key(key), parse_answer(answer)
    if not set(actual.words) <= _allowed_words(expected):
        return False

    # The answer and the key must state the same outcome, such as no action or no recovery.
    outcome_words = {"inaction", "unrecovered", "no", "not"}
    if expected.words[:1] in (["buy"], ["sell"], ["inaction"]):
        outcome_words |= {"buy", "sell"}
    outcome = outcome_words & set(expected.words)
    if outcome != outcome_words & set(actual.words):
        return False
    if expected.words[:1] == ["inaction"] and not expected.fields:
        return True  # The answer may add how many shares are held.
    if not expected.fields and not outcome:
        return re.findall(r"\w+", answer.lower()) == re.findall(r"\w+", key.lower())
    return len(expected.fields) == len(actual.fields) and _fields_match(actual.fields, expected.fields)


def _parse_key(key: str) -> ParsedAnswer:
    for pattern, replacement in _IMPLIED_BY_KEY:
        key = re.sub(pattern, replacement, key)
    return parse_answer(key)


def _allowed_words(key: ParsedAnswer) -> set[str]:
    allowed = {*key.words, *LABELS.values()}
    rounded_fields = [field for field in key.fields if "." in field.value]
    if rounded_fields:
        allowed |= _APPROXIMATELY
    if any(field.symbol is None for field in rounded_fields):  # A ratio, as in "14.50 bars per trade".
        allowed.add("per")
    return allowed


def _fields_match(fields: list[Field], key_fields: list[Field]) -> bool:
    """Pair each field with a field of the key, and return whether every pair has the same value."""
    key_labels = {label for key in key_fields for label in key.labels}

    def compatible_key_indices(field: Field) -> list[int]:
        return [
            index
            for index, key in enumerate(key_fields)
            if field.labels & key_labels <= key.labels and _units_agree(field, key)
        ]

    # These labels make a number negative: "a loss of $5" is -5. A key with several fields may describe a
    # drawdown, whose "fall" is printed as a positive size. So "fall" counts only if the key has one field.
    negative_labels = ({"loss", "fall"} if len(key_fields) == 1 else {"loss"}) - key_labels
    unpaired_indices = set(range(len(key_fields)))
    # Pair first the fields that have the fewest possible partners.
    for field in sorted(fields, key=lambda field: len(compatible_key_indices(field))):
        index = min(unpaired_indices.intersection(compatible_key_indices(field)), default=None)
        if index is None:
            return False
        unpaired_indices.remove(index)
        key = key_fields[index]
        if _counts_only_a_subset(field, key) or not _preposition_agrees(field, key, key_fields):
            return False
        if not _figures_agree(field, key, is_negative=bool(negative_labels & field.labels)):
            return False
    return True


def _units_agree(field: Field, key: Field) -> bool:
    """Return whether the field could be the same kind of quantity as the key's field."""
    if field.is_time or key.is_time:
        return field.is_time == key.is_time
    is_plain_decimal = key.symbol is None and not key.is_count  # A mean price, a mean duration or a ratio.
    if field.symbol:
        return field.symbol == key.symbol or (is_plain_decimal and field.symbol == "$")
    if field.unit is None:
        return key.symbol is None or "share" not in field.labels
    if key.symbol:
        return False
    if key.unit:
        return field.unit in (key.unit, _ALTERNATIVE_UNIT.get(key.unit))
    return key.is_count or field.unit == "day"


def _counts_only_a_subset(field: Field, key: Field) -> bool:
    """Return whether the field counts only part of what the key counts, such as "16 buys" for "16 trades"."""
    if not key.is_count:
        return False
    subset_labels = (field.labels - key.labels) & set(_OPPOSITE_LABEL)
    # The label "buy" is harmless in two cases. A count of shares may be described as shares bought, and a
    # comparison of two strategies counts only buy signals anyway.
    if "share" in (field.unit, key.unit) or key.labels & {"former", "latter", "difference"}:
        subset_labels.discard("buy")
    return any(_OPPOSITE_LABEL[label] not in field.labels for label in subset_labels)


def _preposition_agrees(field: Field, key: Field, key_fields: list[Field]) -> bool:
    """Return whether the field's preposition fits the key.

    For example, "after bar 9" does not match "bar 9".
    """
    if field.preposition in (None, key.preposition):
        return True
    if field.preposition == "over":  # "Over 16" means more than 16, but "over 20 days in total" does not.
        return "total" in key.labels
    if not key.is_moment:
        return True
    moments = [key_field for key_field in key_fields if key_field.is_moment]
    if key is not moments[0]:  # The key gives a span of time, and this field is its end.
        return field.preposition in ("to", "by")
    starts_span = len(moments) > 1 or key.preposition == "after"
    return starts_span and field.preposition == "from"


def _figures_agree(field: Field, key: Field, *, is_negative: bool) -> bool:
    """Return whether the field rounds to the key.

    `is_negative` is true if a label such as "loss" makes the field's value negative.
    """
    if key.is_time:
        return field.value == key.value
    value = Decimal(field.value)
    decimals = len(key.value.partition(".")[2])
    if not decimals:
        return abs(value - Decimal(key.value)) < _WHOLE_NUMBER_TOLERANCE
    if is_negative:
        value = -abs(value)
    half_of_last_digit = Decimal(5).scaleb(-decimals - 1)
    return abs(value - Decimal(key.value)) < half_of_last_digit
