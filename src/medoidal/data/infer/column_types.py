"""What a sample of a column holds: numbers, dates, booleans, words or lists."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from medoidal._base.errors import InputError, Option
from medoidal._base.types import Column
from medoidal.data import arrow
from medoidal.data.infer import cells
from medoidal.data.infer.plan import Field, quoted
from medoidal.data.options import Options

Content = Literal[
    "number", "date", "time", "boolean", "category", "ordered", "list", "empty", "other"
]

SURE_ROWS = 20  # in fewer rows, values are distinct or consecutive by chance
PROBE = 24  # cells that are tried one by one before a whole column is
FEW_CODES = 12  # as in "1", "2", "3", "4+": so few numbers beside a word that recurs are categories
RECURS = 3
LONG_CELL = 256  # bytes
MANY_WORDS = 20  # more different words than this among numbers are no slips, but codes
_PLAIN = re.compile(rb"[-+.\deE]*")
_CHOICES = r"^([1-9]?\d(, ?[1-9]?\d)*|[1-9]\d{2,8}(, ?[1-9]\d{2,8})*)$"  # short codes, or long ones
_SURE_POINT = re.compile(r"^[-+]?0?\.|\d{4}\.|\.(?!\d{3}$)")  # which cannot mark thousands


@dataclass(frozen=True)
class TypeGuess:
    """A sampled column. ``readings`` are the spellings that fit it best, the usual one first."""

    name: str
    content: Content
    values: pa.Array  # without missing values, and parsed where they are numbers
    words: pa.Array | None = None  # the cells as they were typed
    readings: tuple[str | bool, ...] = ()  # decimal marks, or whether the day comes first
    doubt: str = ""  # a cell whose value depends on which reading is right
    unit: str = ""
    levels: tuple[str, ...] = ()


def guess_type(name: str, column: pa.ChunkedArray, options: Options) -> TypeGuess:
    kind, values = column.type, arrow.flat(column)
    values = values.drop_null() if values.null_count else values
    if pa.types.is_dictionary(kind) and kind.ordered:
        levels = (chunk.dictionary.cast(pa.string()).to_pylist() for chunk in column.chunks)
        names = dict.fromkeys(level.strip(cells.PADDING) for part in levels for level in part)
        return TypeGuess(name, "ordered", values, levels=tuple(names))
    if pa.types.is_dictionary(kind):
        words = values.cast(pa.string())
        return TypeGuess(name, "category", words, words if arrow.is_text(values.type) else None)
    if arrow.is_text(kind):
        return _plain_numbers(name, values, options) or _guess_from_words(name, values, options)
    return TypeGuess(name, "time" if _lack_dates(values) else _content_of(kind), values)


def _lack_dates(values: pa.Array) -> bool:
    """Whether timestamps are times of day, all on a date that stands for none."""
    if not pa.types.is_timestamp(values.type):
        return False
    days = values.cast(pa.date32()).unique()
    return len(days) == 1 and days.cast(pa.string())[0].as_py() in cells.NO_DATES


def as_number(guess: TypeGuess, unit: str) -> TypeGuess:
    """Words as the flags or durations that a model knows them for, if all of them can be."""
    if guess.content not in ("category", "boolean", "time") or guess.words is None:
        return guess
    values = cells.parse_numbers(guess.words, unit=unit)
    number = TypeGuess(guess.name, "number", values, guess.words, (".", ","), unit=unit)
    return guess if values.null_count else number


def _content_of(kind: pa.DataType) -> Content:
    types = pa.types
    if arrow.is_number(kind) or types.is_decimal(kind):
        return "number"
    if types.is_timestamp(kind) or types.is_date(kind):
        return "date"
    if types.is_duration(kind) or types.is_time(kind):
        return "time" if types.is_time(kind) else "number"
    if arrow.is_list(kind):
        item = kind.value_type.value_type if arrow.is_list(kind.value_type) else kind.value_type
        return "list" if arrow.is_number(item) or item == pa.bool_() else "other"
    return "boolean" if kind == pa.bool_() else "empty" if kind == pa.null() else "other"


def _plain_numbers(name: str, words: pa.Array, options: Options) -> TypeGuess | None:
    """The commonest case, in few calls: a table may have thousands of columns."""
    spelled = arrow.joined_bytes(words).to_pybytes()
    if not spelled or options.decimal == "," or not _PLAIN.fullmatch(spelled):
        return None
    readings: tuple[str, ...] = (".", ",")
    if b"." in spelled:
        if not any(_SURE_POINT.search(cell) for cell in words[:PROBE].to_pylist()):
            return None
        readings = (".",)
    try:
        return TypeGuess(name, "number", words.cast(pa.float64()), words, readings)
    except pa.ArrowInvalid:
        return None


def _guess_from_words(name: str, typed: pa.Array, options: Options) -> TypeGuess:
    if len(typed) and typed[0].as_py().startswith("["):
        lists = cells.parse_lists(typed).drop_null()
        if len(lists) * 2 > len(typed):
            return TypeGuess(name, "list", lists)
    long = typed.nbytes > LONG_CELL * len(typed) > 0
    if long and pc.min(pc.binary_length(typed)).as_py() > LONG_CELL:
        return TypeGuess(name, "category", typed, typed)  # documents, too long to be anything else
    coded = typed.dictionary_encode()  # so that each word is looked at once

    def each(of_distinct: pa.Array) -> pa.Array:
        return of_distinct.take(coded.indices).drop_null()

    distinct = cells.tidy(coded.dictionary, cells.MISSING_NUMBERS + (options.missing or ()))
    if distinct.null_count < len(distinct):
        if cells.among(distinct.drop_null(), ("true", "false")).false_count == 0:
            return TypeGuess(name, "boolean", words := each(distinct), words)
        digits = each(pc.match_substring_regex(distinct, r"\p{Nd}"))
        if digits.true_count >= digits.false_count:
            words = each(distinct)
            found = _as_times(name, words) or _as_dates(name, words, options)
            if found := found or _as_numbers(name, words, options):
                return found
    missing = cells.MISSING if options.missing is None else options.missing
    kept = each(cells.tidy(coded.dictionary, missing))
    return TypeGuess(name, "category" if len(kept) else "empty", kept, kept)


def _probe(words: pa.Array) -> list[str]:
    return [words[row].as_py() for row in range(0, len(words), -(-len(words) // PROBE))]


def _as_times(name: str, words: pa.Array) -> TypeGuess | None:
    """Times of day or, if some are longer than a day, durations."""
    probe = _probe(words)
    if sum(bool(re.match(cells.DURATION, cell)) for cell in probe) * 2 > len(probe):
        longer = pc.match_substring_regex(words, r"day|^(2[5-9]|[3-9]\d|\d{3,}):")
        if longer.true_count >= min(RECURS, len(words)):
            seconds = cells.parse_numbers(words, unit=cells.DURATION).drop_null()
            return TypeGuess(name, "number", seconds, words, (".", ","), unit=cells.DURATION)
    usual = cells.usual_times(arrow.strings(probe)).to_pylist()
    times = list(filter(cells.TIME_OF_DAY.fullmatch, usual))
    scores = not any(cells.CLOCK.match(cell) or cell[-1] in "mM" for cell in times)  # as in 2:10
    if len(times) * 2 <= len(probe) or (scores and len(words.unique()) <= FEW_CODES):
        return None
    return TypeGuess(name, "time", cells.parse_times(words).drop_null(), words)


def _choices(words: pa.Array) -> list[list[int]]:
    """The lists, if cells such as 1,3 could be ticked answers: none is named twice."""
    if pc.match_substring_regex(words, _CHOICES).false_count:
        return []
    lists = [list(map(int, cell.split(","))) for cell in words.unique().to_pylist()]
    longer = {tuple(codes) for codes in lists if len(codes) > 1}
    halves = all(codes[1:] == (5,) for codes in longer) and (len(longer) > 1 or [5] not in lists)
    return lists if longer and not halves and all(len({*of}) == len(of) for of in longer) else []


def _are_choices(words: pa.Array) -> bool:
    """Whether they must: a list is no number, or the same codes stand on both sides of commas."""
    if not (lists := _choices(words)):
        return False
    firsts, laters = {codes[0] for codes in lists}, {code for of in lists for code in of[1:]}
    # Among few rows, short codes recur by chance. And a lone 5 may always be a half.
    telling = pc.match_substring(words, ",").true_count >= SURE_ROWS or min(laters) > 99
    recurring = telling and laters != {5} and len(laters & firsts) * 2 >= len(laters)
    recurring &= max(laters) <= max(firsts) + 1  # the marks 1,3 and 2,7 have no code 7
    return recurring or bool(pc.match_substring_regex(words, r",\d\d?,|, ").true_count)


def _as_numbers(name: str, words: pa.Array, options: Options) -> TypeGuess | None:
    if not options.decimal and _are_choices(words):
        return None
    units = Counter(filter(None, map(cells.unit_of, _probe(words)))).most_common(1)
    unit = units[0][0] if units and units[0][1] * 2 > min(PROBE // 2, len(words)) else ""
    marks, coded = [options.decimal] if options.decimal else [".", ","], words.dictionary_encode()
    distinct, codes = coded.dictionary, coded.indices
    tries = {mark: cells.parse_numbers(distinct, mark, unit).take(codes) for mark in marks}
    fewest = min(values.null_count for values in tries.values())
    best = tuple(mark for mark in marks if tries[mark].null_count == fewest)
    values = tries[best[0]]
    if fewest and not _are_slips(words.filter(values.is_null()), values.drop_null()):
        return None
    differ = words.filter(pc.not_equal(values, tries[best[-1]]))
    doubt = differ[0].as_py() if len(differ) and len(best) > 1 else ""
    return TypeGuess(name, "number", values.drop_null(), words, best, doubt, unit)


def _are_slips(strays: pa.Array, numbers: pa.Array) -> bool:
    """Whether the words among some numbers are mistakes, rather than values of their own."""
    if len(strays) > len(numbers):
        return False
    counts = strays.value_counts().field("counts").to_pylist()
    if len(counts) > MANY_WORDS and len(strays) * 10 > len(numbers):
        return False
    common = min(counts) >= max(RECURS, len(numbers) / 100)
    return not (common and len(numbers.unique()) <= FEW_CODES)


def _as_dates(name: str, words: pa.Array, options: Options) -> TypeGuess | None:
    orders = [False, True] if options.day_first is None else [options.day_first]
    probe = _probe(words)
    dated = (any(cells.microseconds(c, of) is not None for of in (False, True)) for c in probe)
    if sum(dated) * 2 <= len(probe):
        return None
    tries = {order: cells.parse_dates(words, order) for order in orders}
    fewest = min(values.null_count for values in tries.values())
    best = tuple(order for order in orders if tries[order].null_count == fewest)
    if _lack_dates(tries[best[0]].drop_null()) and not best[0]:
        return TypeGuess(name, "time", cells.parse_times(words).drop_null(), words)
    differ = words.filter(pc.not_equal(tries[best[0]], tries[best[-1]]))
    doubt = differ[0].as_py() if len(differ) else ""
    return TypeGuess(name, "date", tries[best[0]].drop_null(), words, best, doubt)


class Conventions:
    """How a table spells numbers and dates, for the columns whose own cells leave it open."""

    def __init__(
        self, guesses: list[TypeGuess], origin: str, remembered: dict[str, object]
    ) -> None:
        self.origin, self.remembered = origin, remembered
        self.shown = {guess.readings[0] for guess in guesses if len(guess.readings) == 1}
        commas = [of for of in guesses if of.readings == (",",) and of.words is not None]
        self.commas_in_doubt = not remembered and all(_choices(of.words) for of in commas)

    def field(self, guess: TypeGuess, column: Column, delimiter: str | None) -> Field:
        if column.type == "date" and guess.content == "date" and guess.readings:
            order = self._settle(guess, "day_first")
            if order is None and guess.doubt:
                problem = "could have the day or the month first. Say which with "
                self._refuse(guess, problem, *_either("day_first", True, False))
            return Field(guess.name, column, day_first=bool(order))
        if column.type != "number" or guess.content != "number":
            return Field(guess.name, column)
        if not guess.readings:
            return Field(guess.name, column, unit=guess.unit)
        mark = self._settle(guess, "decimal")
        points = delimiter in (",", None) or "." in self.shown  # so a decimal comma is unlikely
        if points and guess.readings == (",",) and self.commas_in_doubt:
            listing = next(cell for cell in arrow.flat(guess.words).to_pylist() if "," in cell)
            advice = Option("decimal", ",", True), " or ", Option("categorical", [guess.name], True)
            problem = "could be a decimal or a list of codes. Say which with "
            self._refuse(replace(guess, doubt=listing), problem, *advice)
        # Those who write decimal commas separate fields with semicolons, and never with commas.
        usual = delimiter == "," or (delimiter != ";" and "," not in guess.doubt)
        if mark is None and guess.doubt and not usual:
            problem = "could be a decimal or thousands. Give "
            self._refuse(guess, problem, *_either("decimal", ".", ","))
        return Field(guess.name, column, str(mark or "."), guess.unit)

    def _settle(self, guess: TypeGuess, convention: str) -> object:
        fitting = guess.readings if len(guess.readings) == 1 else self.shown & set(guess.readings)
        return next(iter(fitting)) if len(fitting) == 1 else self.remembered.get(convention)

    def _refuse(self, guess: TypeGuess, *problem: str | Option) -> None:
        place = f"{self.origin}, column {quoted(guess.name)}"
        raise InputError(f"{place}: {quoted(guess.doubt)} ", *problem, ".")


def _either(name: str, first: object, second: object) -> tuple[str | Option, ...]:
    return Option(name, first, of_read=True), " or ", Option(name, second, of_read=True)
