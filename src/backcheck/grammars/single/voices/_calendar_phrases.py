"""This module puts the conditions on a bar's date, time or number into words."""

from backcheck.grammars.single._conditions import Calendar, DateIn, FirstBarOf, NotOnWeekdays, TimeOfDay
from backcheck.grammars.single.voices._words import Words

# The module `calendar` would give these in the user's language.
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_MONTHS = (
    "January", "February", "March", "April", "May", "June",
    "July", "August", "September", "October", "November", "December",
)  # fmt: skip
_PERIOD_NAMES = {"1d": "day", "1wk": "week", "1mo": "month"}


def calendar_phrase(words: Words, condition: Calendar) -> tuple[str, dict[str, str]]:
    """Return the key of a calendar condition's phrase, and that phrase's slots."""
    if isinstance(condition, NotOnWeekdays):
        days = (_date_name(words, "weekday", day) for day in condition.days)
        return "not_on_days", {"days": words.say("or_day").join(days)}
    if isinstance(condition, TimeOfDay):
        if condition.last is None:
            return "from_time", {"first": words.time(condition.first)}
        if condition.last == condition.first:
            return "at_time", {"first": words.time(condition.first)}
        return "time_window", {"first": words.time(condition.first), "last": words.time(condition.last)}
    if isinstance(condition, DateIn):
        return _date_phrase(words, condition)
    if isinstance(condition, FirstBarOf):
        return "first_bar_of", {"period": _PERIOD_NAMES[condition.period]}
    return "every_nth", {"number": words.count(condition.bars)}


def _date_phrase(words: Words, condition: DateIn) -> tuple[str, dict[str, str]]:
    start, end = (_date_name(words, condition.unit, date) for date in (condition.start, condition.end))
    if start == end:
        return f"on_{condition.unit}", {"name": start}
    if condition.unit == "day" and condition.start > condition.end:
        return "turn_of_month", {"start": start, "end": end}
    return f"range_{condition.unit}", {"start": start, "end": end}


def _date_name(words: Words, unit: str, date: int) -> str:
    if unit == "day":
        return str(date)
    name = _WEEKDAYS[date] if unit == "weekday" else _MONTHS[date - 1]
    return words.say("date_name", name=name, short=name[:3])
