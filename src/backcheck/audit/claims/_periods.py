"""Checks whether a period that a claim states, such as "over 3 years", is the backtest's own window."""

import re
from datetime import datetime
from typing import TypeAlias

import pandas as pd

from backcheck.audit.claims._words import NUMBER_WORDS, normalise

Dates: TypeAlias = tuple[datetime, datetime]
"""The times of the first and the last bar that a backtest scores."""

# Holidays and weekly bars keep a window's first and last bars some days inside the period that it covers.
_DATE_TOLERANCE = pd.Timedelta(days=14)
# Lengths are stated in round figures, so "3 years" covers a window that is up to 8 weeks longer or shorter.
_LENGTH_TOLERANCE = 0.05
_DAYS_IN = {"decade": 3652.5, "year": 365.25, "quarter": 91.31, "month": 30.44, "week": 7}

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
    rf"(?P<unit>{'|'.join(_DAYS_IN)})s?\b"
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
    """Return whether the sentence speaks of any period that is not known to be the `window`."""
    text = _YEARLY_RATE.sub("", normalise(sentence))
    if window:
        # Periods that match the window are deleted. Any other date becomes the word "years", which
        # `_ANY_PERIOD` finds below, and which the next two substitutions cannot match in part.
        text = _DATE_RANGE.sub(lambda dates: "" if _is_range_of(dates, window) else "years", text)
        text = _SINGLE_DATE.sub(lambda date: "" if _is_date_of(date, window) else "years", text)
        text = _LENGTH.sub(lambda length: "" if _is_length_of(length, window) else length[0], text)
    return bool(_ANY_PERIOD.search(text))


def _is_range_of(dates: re.Match[str], window: Dates) -> bool:
    return _window_starts_at(window, dates["first"]) and _window_ends_at(window, dates["last"])


def _is_date_of(date: re.Match[str], window: Dates) -> bool:
    if date["preposition"] in ("since", "from"):
        return _window_starts_at(window, date["date"])
    if date["preposition"] in ("until", "through"):
        return _window_ends_at(window, date["date"])
    return _window_starts_at(window, date["date"]) and _window_ends_at(window, date["date"])


def _is_length_of(length: re.Match[str], window: Dates) -> bool:
    # "A decade" is one decade.
    count = length["count"].replace("a", "one")
    days = float(NUMBER_WORDS.index(count) if count in NUMBER_WORDS else count) * _DAYS_IN[length["unit"]]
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
