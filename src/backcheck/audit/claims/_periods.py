"""Checks whether a period in an author's claim, such as "over 3 years", is the period of the backtest."""

import re
from datetime import datetime
from typing import TypeAlias

import pandas as pd

from backcheck.audit.claims._words import NUMBER_WORDS, normalise

Dates: TypeAlias = tuple[datetime, datetime]
"""The times of the first and the last bar that a backtest scores."""

# A backtest of "2022" may start on 3 January, or later with weekly bars. Dates match within this tolerance.
_DATE_TOLERANCE = pd.Timedelta(days=14)
# The relative tolerance on a stated length. "3 years" matches a backtest up to 8 weeks longer or shorter.
_LENGTH_TOLERANCE = 0.05
_DAYS_PER_UNIT = {"decade": 3652.5, "year": 365.25, "quarter": 91.31, "month": 30.44, "week": 7}

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH = rf"(?:{'|'.join(_MONTHS)})(?:t|ch|il|e|y|ust|r?uary|t?ember|o?ber)?"
_YEAR = r"(?<![\d.])(?<!russell )(?:19|20)\d\d(?![\d%]|\.\d)"
_DATE = rf"(?:\b{_MONTH} )?{_YEAR}\b"
_DATE_RANGE = re.compile(
    rf"(?:between (?=(?:\w+ )?\d+ and)|(?!{_DATE} and))"
    rf"(?P<first>{_DATE}) (?:to|through|until|and) (?P<last>{_DATE})"
)
_SINGLE_DATE = re.compile(rf"\b(?P<preposition>since|from|until|through|in|for|over) (?P<date>{_DATE})")
_LENGTH = re.compile(
    rf"(?<![\w.-])(?<!\d to )(?P<count>\d{{1,4}}(?:\.\d+)?|a|{'|'.join(NUMBER_WORDS)})[- ]"
    rf"(?P<unit>{'|'.join(_DAYS_PER_UNIT)})s?\b"
)
_YEARLY_RATE = re.compile(
    r"(?<!in )(?<!\bover )(?<!\bfor )\ba year\b|(?:\b(?:per|each|every) |/)(?:year|yr)\b"
)
_SHORT_UNIT = r"(?:quarter|month|week|day|session)"
_ANY_PERIOD = re.compile(
    rf"{_YEAR}|(?:\b|\d)(?:years?|yrs?|decades?|ytd)\b|\bq[1-4]\b|\b(?:in|since|from|until) {_MONTH}\b"
    rf"|\b(?:last|this|next|past) {_SHORT_UNIT}\b"
    rf"|\b(?:over|in|within|across|through|throughout) (?:[\w.]+ ){{1,4}}?{_SHORT_UNIT}s?\b"
    rf"|\b{_SHORT_UNIT} (?:test|backtest|period|horizon|sample|sharpe|cagr)"
)


def names_other_period(sentence: str, window: Dates | None) -> bool:
    """Return whether the sentence mentions a period other than `window`. If that is None, any period does."""
    text = _YEARLY_RATE.sub("", normalise(sentence))
    if window:
        # Delete each period that matches the window, so that only other periods are left for `_ANY_PERIOD`. A
        # date that does not match becomes the placeholder "years". Otherwise a later substitution could
        # delete half of it, such as "from 2020" in "from 2020 to 2021".
        text = _DATE_RANGE.sub(lambda dates: "" if _range_matches_window(dates, window) else "years", text)
        text = _SINGLE_DATE.sub(lambda date: "" if _date_matches_window(date, window) else "years", text)
        text = _LENGTH.sub(lambda length: "" if _length_matches_window(length, window) else length[0], text)
    return bool(_ANY_PERIOD.search(text))


def _range_matches_window(dates: re.Match[str], window: Dates) -> bool:
    return _window_starts_at(window, dates["first"]) and _window_ends_at(window, dates["last"])


def _date_matches_window(date: re.Match[str], window: Dates) -> bool:
    if date["preposition"] in ("since", "from"):
        return _window_starts_at(window, date["date"])
    if date["preposition"] in ("until", "through"):
        return _window_ends_at(window, date["date"])
    return _window_starts_at(window, date["date"]) and _window_ends_at(window, date["date"])


def _length_matches_window(length: re.Match[str], window: Dates) -> bool:
    # "A decade" is one decade.
    count = length["count"].replace("a", "one")
    days = (
        float(NUMBER_WORDS.index(count) if count in NUMBER_WORDS else count) * _DAYS_PER_UNIT[length["unit"]]
    )
    first, last = window
    return abs((last - first).days - days) <= _LENGTH_TOLERANCE * days


def _window_starts_at(window: Dates, date: str) -> bool:
    return abs(_calendar_period(date).start_time - window[0].replace(tzinfo=None)) <= _DATE_TOLERANCE


def _window_ends_at(window: Dates, date: str) -> bool:
    return abs(_calendar_period(date).end_time - window[1].replace(tzinfo=None)) <= _DATE_TOLERANCE


def _calendar_period(date: str) -> pd.Period:
    """Return the year or the month that a text such as "2022" or "march 2022" names."""
    month, _, year = date.rpartition(" ")
    return pd.Period(f"{year}-{_MONTHS.index(month[:3]) + 1:02}" if month else year)
