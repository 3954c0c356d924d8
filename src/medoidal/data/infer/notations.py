"""Columns that only pass for numbers or codes: 1630 as a time, 45292 as a date, and 179.5W.

One new row could not show this, so a first fit decides, and its model remembers the notation.
"""

import re
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from medoidal._base.text import LATITUDE, LONGITUDE, name_words
from medoidal._base.types import Vector
from medoidal.data import arrow
from medoidal.data.infer import cells
from medoidal.data.infer.column_types import FEW_CODES, RECURS, TypeGuess

# What a name ends in says what it is: "created at" is a date, and "jobs created" is a count.
_DATE_NAME = re.compile(
    r"(?<!candi)(?<!vali)(?<!man)(?<!\bto )(date|\bdates)( time| utc| serial| ?\d)?$|^date(time)?\b"
    r"|datum|fecha|tarih|дата|日期|日付|\b(dob|birthday|since|sign ?up)$|. dt$"
    r"|(ed|seen|born|due) (at|on)$|^(last|first) (created|updated|modified|opened|seen)$"
)
_TIME_NAME = re.compile(
    r"time(?!nt|s\b)|zeit|tijd|время|时间|時刻|\b(ts|epoch|hhmm|hora|heure|saat|clock)\b"
)
_CLOCK_NAME = re.compile(r"\b(arrival|departure)$|^((shift|sched\w*|actual) )?(start|end|arr|dep)$")
_DURATION_NAME = re.compile(
    r"duration|elapsed|dauer|\b(length|spent|taken|worked|pace)\b"
    r"|\b(over|life|up|down|run|race|lap|cpu|wait|sleep|travel|response|total) ?time"
)
# The years 1930 to 2099. Counts of seconds start in 1980, as smaller ones are likely amounts.
_DATE_RANGES = {
    cells.SERIAL: (10_959, 73_050),
    "seconds": (3.2e8, 4.1e9),
    "milliseconds": (3.2e11, 4.1e12),
    "microseconds": (3.2e14, 4.1e15),
    "nanoseconds": (3.2e17, 4.1e18),
}
MOST_MINUTES = 50  # so many different ones, and none past 59, are no chance
SLIPS = 0.05  # the share of a column's different values that may be mistyped


def with_notation(guess: TypeGuess) -> TypeGuess:
    """The column as what its cells stand for, with the notation as its unit."""
    name, guess = name_words(guess.name), with_hemispheres(guess)
    if guess.content != "number" or guess.unit or not arrow.is_number(guess.values.type):
        return guess
    if _DURATION_NAME.search(name):  # 7.45 may be hours and minutes, but not on a clock
        return guess
    dated, timed = _DATE_NAME.search(name), _TIME_NAME.search(name)
    named = bool(timed or _CLOCK_NAME.search(name))
    first = guess.values[:FEW_CODES].to_pylist()  # which spare most columns a closer look
    unlike = sum(of % 100 >= 60 or of % 1 >= 0.6 for of in first)
    if not (dated or named or (any(first) and unlike <= 1)):
        return guess
    values = np.unique(arrow.to_numpy(guess.values).astype(np.float64))
    if not len(values := values[abs(values) < 1e19]):
        return guess
    for unit, (least, most) in _DATE_RANGES.items() if dated or timed else ():
        if np.mean((values < least) | (values > most)) <= SLIPS and (dated or unit != cells.SERIAL):
            return replace(guess, content="date", readings=(), unit=unit)
    clock = next((unit for unit in cells.CLOCKS if _is_clock(values, unit, named)), "")
    return replace(guess, content="time", readings=(), unit=clock) if clock else guess


def _is_clock(values: Vector, unit: str, named: bool) -> bool:
    """Whether sorted numbers run on from 59 past an hour to the next, with none between.

    So do rooms, and minutes with their seconds. A clock also has its name, or passes midnight.
    """
    figures = (values * cells.CLOCKS[unit]).round(2)
    valid = (figures >= 0) & (figures <= 2400) & (figures % 100 < 60) & (figures % 1 == 0)
    hours, minutes = np.divmod(figures[valid], 100)
    if np.mean(~valid) > SLIPS or np.sum((figures > 2400) & (figures % 100 < 60)) > 1:
        return False  # one may be a slip, but more run on as durations do
    if not (minutes % 25).any():
        return False  # halves are no sign
    steps, across = np.diff(60 * hours + minutes), np.diff(hours) > 0
    runs_on = int(np.sum(steps[across] <= steps[~across].max(initial=0))) > 1
    # A "time" of 3.45 is likelier a duration, and so is a long tail that happens to end at 23.
    told = named and len(hours) > FEW_CODES and (unit == "hhmm" or hours[-1] > 12)
    midnight = min(np.sum(hours == 0), np.sum(hours == 23)) >= RECURS
    return runs_on and bool(told or (midnight and len({*minutes}) >= MOST_MINUTES))


def with_hemispheres(guess: TypeGuess) -> TypeGuess:
    """179.5W as degrees. Seats and watts end so too, so it takes a name or a degree sign."""
    if guess.words is None or (guess.content == "number" and not guess.unit):
        return guess
    name = name_words(guess.name)
    named = LATITUDE.search(name) or LONGITUDE.search(name)
    if not (named or "°".encode() in arrow.joined_bytes(guess.words).to_pybytes()):
        return guess
    values = cells.parse_numbers(guess.words, unit=cells.HEMISPHERE)
    marked = pc.and_(values.is_valid(), pc.match_substring_regex(guess.words, "[NSEW]"))
    if marked.true_count <= values.null_count:
        return guess
    return TypeGuess(guess.name, "number", values.drop_null(), guess.words, unit=cells.HEMISPHERE)
