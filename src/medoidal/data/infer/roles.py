"""Finding the role and type of each column of a table."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from medoidal._base.errors import InputError, Option
from medoidal._base.limits import MAX_COLUMNS
from medoidal._base.text import count_words, name_words
from medoidal._base.types import Column, Kind, Schema
from medoidal.data import arrow
from medoidal.data.infer.answer_scales import scale_of
from medoidal.data.infer.column_names import Names
from medoidal.data.infer.column_types import SURE_ROWS, Conventions, TypeGuess, guess_type
from medoidal.data.infer.notations import with_notation
from medoidal.data.infer.plan import TAG_ON, Field, Plan, quoted
from medoidal.data.options import Options

ID_NAMES = {"id", "uuid", "guid", "uid", "identifier", "rowid"}
KEY_NAMES = {"index", "idx", "row", "key", "no", "nr", "#", "serial", "name", "email", "address"}
KEY_NAMES |= {"pk", "invoice", "sku"}
_NUMBER_ENDING = re.compile(r"(nummer|номер|[编序]号|番号|번호)$")  # as in Kundennummer
KEY_ENDINGS = {"no", "nr", "num", "number", "key", "code", "name", "address"}
# Long numbers under these names are keys. Short ones are amounts, such as a phone bill.
NUMBERED = {"phone", "telephone", "tel", "mobile", "fax", "ssn", "account", "card", "ean", "isbn"}
LEAST_KEY = 1e6
CODE_ENDINGS = {"zip", "zipcode", "postcode", "code"}
_JOINED_ID = re.compile(
    r"(user|cust|customer|client|order|item|product|session|patient|emp|employee|student|member"
    r"|account|record|case|ticket|transaction|subject|sample)id"
)
_INDEX_NAME = re.compile(
    r"Unnamed: 0(\.\d+)?|__index_level_\d+__|__null_dask_index__|(?i:row[._ ]?names?)"
)
SURE_RUN = 200  # no run of years or ages is this long
NEARLY_ALL = 0.9
MANY_CATEGORIES = 100
PROSE_WORDS = 4
RECURRING_WORDS = 8  # shorter strings that recur are labels, such as the names of industries
WORDS_A_BIT = 1.5  # so that a short remark does not outweigh a measurement
MOST_BINS, SURE_ERRORS = 12, 3.5  # of a histogram, and the standard errors that rule out chance
ROWS_A_BIN = 12  # with fewer, even an empty bin between two peaks may be chance
NAME_WORDS = 2  # what a name or an address tells, however long it is
FREE_TEXT, LISTS = "free text", "lists, which can only be clustered alone"
NO_VALUES, IDENTIFIER, COUNTER = "no values", "identifier", "row counter"
ROW_NAMES, FRAME_INDEX = "row names, with no header", "the index of a data frame"
TEXTS_TO_JUDGE = 100
SPECKS = 0.05  # the largest share of a column's values that count as next to nothing
LONG_LIST = 16  # numbers


@dataclass(frozen=True)
class Origin:
    """What is known of a table besides its cells."""

    name: str
    container: Literal["array", "table file", "arrow", "pandas", "polars"]
    typed_in: bool = False  # whether it is text that a person or program wrote
    named: bool = True
    row_names: bool = False
    delimiter: str | None = None
    format: str | None = None
    categories: tuple[str, ...] = ()  # columns that the file declares as such
    index: tuple[str, ...] = ()  # columns that were the index of a data frame


def find_roles(sample: pa.Table, complete: bool, origin: Origin, options: Options) -> Plan:
    """Give each column its role and type, from runs of rows all over the table."""
    names = Names(sample.column_names, origin.name)
    id_name, label = names.find(options.id, "id"), names.find(options.label, "label")
    ignored = names.find_all(options.ignore, "ignore")
    declared = names.find_all(options.categorical, "categorical")
    texts = [] if options.text is None else names.find_all([options.text], "text")
    text, chosen = next(iter(texts), None), texts or names.find_all(options.columns, "columns")
    others = {id_name, label, *ignored}
    if text is not None and text in (label, *ignored):
        other = Option("label", text, True) if text == label else Option("ignore", [text], True)
        raise InputError(Option("text", text, of_read=True), " contradicts ", other, ".")
    wanted = [name for name in chosen or names.names if name in texts or name not in others]
    left_out = dict.fromkeys(ignored, "ignored")
    kept = {*wanted, *others}
    left_out |= {name: "not chosen" for name in names.names if name not in kept}
    if not wanted:
        raise ValueError(f"{origin.name} has no column left to cluster on.")

    typed = declared_columns(sample, origin, options)
    declared = [*declared, *(name for name in typed if typed[name].levels)]
    plain = [guess_type(name, sample[name], options) for name in wanted]
    told = {*declared, *typed, *origin.categories}
    guesses = [of if of.name in told or not origin.named else with_notation(of) for of in plain]
    notations = {of.name: of.unit for of, was in zip(guesses, plain, strict=True) if of is not was}
    certain = {*chosen, *declared, *typed}
    faults = {
        guess.name: fault
        for guess in guesses
        if (fault := _fault(guess, sample, complete, origin, guess.name in certain))
    }
    features = [guess for guess in guesses if guess.name not in faults]
    if not certain and (main := _main_column(guesses, faults, features, sample.num_rows)):
        faults |= {guess.name: TAG_ON + main.name for guess in features}
        features = [main]
    features = features or _last_resort(guesses)
    if not features and text is None:
        raise ValueError(f"{origin.name} has no column with values to cluster on.")
    features = features or guesses
    used = {guess.name for guess in features}
    left_out |= {name: fault for name, fault in faults.items() if name not in used}

    given: dict[str, object] = {"decimal": options.decimal} if options.decimal else {}
    conventions = Conventions(guesses, origin.name, given)
    categories = {*declared, *origin.categories}
    if not origin.typed_in:  # no later value can revise the sample, so trust the declared type
        blank = (guess for guess in features if guess.content == "empty")
        categories |= {guess.name for guess in blank if arrow.is_text(guess.values.type)}
    fields = [
        conventions.field(guess, column, origin.delimiter)
        for guess in features
        for column in [typed.get(guess.name) or _column(guess, guess.name in categories)]
    ]
    fields = [replace(of, unit=notations[of.name]) if of.name in notations else of for of in fields]
    scales = [
        guess.name
        for guess, field in zip(features, fields, strict=True)
        if field.column.levels and guess.content == "category" and guess.name not in typed
    ]
    kind = kind_of([field.column for field in fields])
    lone = features[0] if len(features) == 1 and features[0].name not in categories else None
    prose = [guess for guess in features if guess.name not in declared and _is_free_text(guess)]
    if prose and chosen and not texts:
        _refuse_numbers_beside(prose[0], fields)
    if text is not None or (lone and _is_text(lone)) or (prose and (chosen or len(features) == 1)):
        kind, fields = "text", [Field(of.name, Column(of.name, "category")) for of in features]
    reading = _to_remember(fields, sample, origin, options, kind)
    reading |= {"notations": notations, "scales": scales * (kind != "text")}
    spare = (name for name, why in left_out.items() if why == "not chosen" and has_id_name(name))
    for name in spare:
        guess = guess_type(name, sample[name], options)
        if _fault(guess, sample, complete, origin, False) in (IDENTIFIER, COUNTER):
            reading.setdefault("key", name)
    reading["flags"] = [guess.name for guess in features if _is_flag(guess)]
    columns = tuple(field.column for field in fields)
    if kind == "text" and len(fields) > 1:
        reading["texts"] = [field.name for field in fields]
        columns = (Column(" + ".join(reading["texts"]), "category"),)
    inputs = tuple(name for name in wanted if name in used or name not in origin.index)
    schema = Schema(
        kind, len(columns), columns, origin.container, id_name, label, left_out, reading, inputs
    )
    if lone and lone.content == "list":
        schema = _list_schema(schema, lone)
    if schema.width > MAX_COLUMNS:
        raise ValueError(f"{origin.name} has more than {MAX_COLUMNS:,} columns, the limit.")
    return Plan(schema, tuple(fields), options.missing, origin.typed_in, key=key_of(schema))


def key_of(schema: Schema) -> str | None:
    """The left-out column that names rows, if there is no id. It is never an email or the like."""
    named = (
        name
        for name, why in schema.left_out.items()
        if (why in (IDENTIFIER, COUNTER) and has_id_name(name)) or name == schema.reading.get("key")
    )
    indices = (name for name, why in schema.left_out.items() if why in (ROW_NAMES, FRAME_INDEX))
    return None if schema.id else next(named, None) or next(indices, None)


def declared_columns(sample: pa.Table, origin: Origin, options: Options) -> dict[str, Column]:
    """The columns that the options take as numbers, compare by ratio or put in an order."""
    names, columns = Names(sample.column_names, origin.name), {}
    categories = names.find_all(options.categorical, "categorical")
    for option in ("numeric", "log"):
        for name in names.find_all(getattr(options, option), option):
            if name in categories:
                other = Option("categorical", [name], True)
                raise InputError(Option(option, [name], True), " contradicts ", other, ".")
            guess = guess_type(name, pa.chunked_array([arrow.flat(sample[name])]), options)
            filled = guess.values.null_count < len(guess.values)
            if filled and guess.content not in ("number", "empty"):
                raise InputError(Option(option, [name], True), " needs a column of numbers.")
            columns[name] = Column(name, log_from=_least_size(guess) if option == "log" else 0.0)
    for given, levels in options.ordinal:
        name = str(names.find(given, "ordinal"))
        columns[name] = Column(name, "ordered", levels)
    return columns


def _least_size(guess: TypeGuess) -> float:
    """Zero is taken to lie one step below this, so beside zeros it must be no stray speck."""
    sizes = abs(arrow.to_numpy(guess.values.cast(pa.float64(), safe=False)))
    above = sizes[(sizes > 0) & (sizes < np.inf)]
    if not len(above):
        return 1.0
    return float(np.quantile(above, min(np.mean(sizes == 0), SPECKS), method="lower"))


def kind_of(columns: Sequence[Column]) -> Kind:
    return "numbers" if all(of.type in ("number", "boolean") for of in columns) else "table"


def filled_column(name: str, sample: pa.Table, origin: Origin, options: Options) -> Column | None:
    """A column as a feature, if it has values and would be one in a first fit."""
    guess = guess_type(name, sample[name], options)
    blanks = guess.values.is_null(nan_is_null=True)
    if not blanks.false_count or _fault(guess, sample, False, origin, certain=False):
        return None
    # A scale is recognised only at a first fit, which records it.
    declared = name in (*options.categorical, *origin.categories)
    return _column(guess, declared or guess.content == "category")


def _fault(
    guess: TypeGuess, sample: pa.Table, complete: bool, origin: Origin, certain: bool
) -> str:
    """Why a column is no feature, or nothing if it is one."""
    if guess.content in ("list", "other"):
        return LISTS if guess.content == "list" else f"values of type {guess.values.type}"
    if certain:
        return ""
    first = guess.name == sample.field(0).name
    if (first and origin.row_names) or _INDEX_NAME.fullmatch(guess.name):
        return ROW_NAMES
    if guess.name in origin.index:
        return FRAME_INDEX
    if guess.content == "empty":
        # In memory it may be the first of several batches.
        return NO_VALUES if origin.typed_in and complete else ""
    total, numeric = len(guess.values), guess.content == "number"
    if not total or not (numeric or guess.content == "category"):
        return ""
    if numeric and total == sample.num_rows and _counts_rows(guess, first):
        return COUNTER
    keyed = _has_key_name(guess)
    if numeric and not ((_is_id(guess) or keyed or _is_padded(guess)) and _is_whole(guess)):
        return ""
    if _is_id(guess) and _is_varied(guess):
        return IDENTIFIER
    if _is_free_text(guess):
        return FREE_TEXT
    # A customer's name recurs in a table of orders, and a ticket's code in a family.
    distinct = len(guess.values.unique())
    recurring = not numeric and (keyed or distinct > MANY_CATEGORIES)
    unique = total >= SURE_ROWS and distinct >= (0.5 if recurring else NEARLY_ALL) * total
    return IDENTIFIER if unique or (keyed and distinct == total > 2) else ""


def _is_whole(guess: TypeGuess) -> bool:
    if guess.content != "number" or guess.unit:
        return False
    if guess.words is None and not pa.types.is_floating(guess.values.type):
        return bool(pa.types.is_integer(guess.values.type))
    values = arrow.to_numpy(guess.values)
    return bool((values == np.floor(values)).all())


def _is_flag(guess: TypeGuess) -> bool:
    first = guess.values[:2].to_pylist() if guess.content == "number" else [None]
    return {*first} <= {0, 1} and {*guess.values.unique().to_pylist()} <= {0, 1}


def _counts_rows(guess: TypeGuess, first: bool) -> bool:
    if len(guess.values) < SURE_ROWS // 2 or not arrow.is_number(guess.values.type):
        return False
    if guess.values[0].as_py() + 1 != guess.values[1].as_py() or not _is_whole(guess):
        return False
    numbers = arrow.to_numpy(guess.values).astype(np.float64)
    # The sample jumps between its runs, and each of several files may count afresh.
    steady = np.isfinite(numbers).all() and np.mean(np.diff(numbers) == 1) >= 0.98
    return bool(steady and (numbers[0] in (0, 1) or (first and len(numbers) >= SURE_RUN)))


def has_id_name(name: str) -> bool:
    words = name_words(name).split() or [""]
    return words[-1] in ID_NAMES or words[0] == "id" or bool(_JOINED_ID.fullmatch(words[-1]))


def _has_key_name(guess: TypeGuess) -> bool:
    name = name_words(guess.name)
    first, _, last = name.rpartition(" ")
    return name in KEY_NAMES or bool((first and last in KEY_ENDINGS) or _NUMBER_ENDING.search(name))


def _is_id(guess: TypeGuess) -> bool:
    """Whether a column names things, even if they recur."""
    numbered = _has_key_name(guess) or name_words(guess.name).rpartition(" ")[2] in NUMBERED
    if numbered and len(guess.values) and _is_whole(guess):
        return bool(pc.min(guess.values).as_py() >= LEAST_KEY) or has_id_name(guess.name)
    return has_id_name(guess.name)


def _is_padded(guess: TypeGuess) -> bool:
    """Whether numbers are spelled like 007, as codes are and amounts are not."""
    if guess.words is None:
        return False
    if b"." in (spelled := arrow.joined_bytes(guess.words).to_pybytes()) or b"0" not in spelled:
        return False
    return bool(pc.match_substring_regex(guess.words, r"^0\d{2,}$").true_count)


def _is_varied(guess: TypeGuess) -> bool:
    return len(guess.values.unique()) > min(len(guess.values) / 2, MANY_CATEGORIES)


def _words_a_cell(guess: TypeGuess) -> float:
    stride = 1 + len(guess.values) // TEXTS_TO_JUDGE
    some = [guess.values[row].as_py() for row in range(0, len(guess.values), stride)]
    return sum(map(count_words, some)) / max(1, len(some))


def is_prose(guess: TypeGuess) -> bool:
    return guess.content == "category" and _words_a_cell(guess) >= PROSE_WORDS


def _is_free_text(guess: TypeGuess) -> bool:
    """Sentences, but not the few that a survey offers as answers."""
    if guess.content != "category" or len(guess.values) < SURE_ROWS:
        return False
    if _is_varied(guess):
        return _words_a_cell(guess) >= PROSE_WORDS
    return len(guess.values.unique()) > SURE_ROWS and _words_a_cell(guess) >= RECURRING_WORDS


def _refuse_numbers_beside(text: TypeGuess, fields: list[Field]) -> None:
    """Chosen texts and categories are joined into one text, in which a number has no size."""
    if other := next((of for of in fields if of.column.type not in ("category", "ordered")), None):
        raise InputError(
            f"Column {quoted(text.name)} holds sentences, which cannot be compared together with "
            f"the {other.column.type}s in {quoted(other.name)}. Leave one out, or give ",
            Option("categorical", [text.name], of_read=True),
            " to compare the sentences only as equal or not.",
        )


def _main_column(
    guesses: list[TypeGuess], faults: dict[str, str], features: list[TypeGuess], rows: int
) -> TypeGuess | None:
    """The embeddings, series or texts that the other columns merely tag, as in a log."""
    for guess in guesses:
        if faults.get(guess.name) == LISTS and len(guess.values):
            length = pc.mean(pc.list_value_length(guess.values)).as_py()
            if length >= max(LONG_LIST, 2 * len(features)):
                return guess
    texts = [guess for guess in guesses if faults.get(guess.name) == FREE_TEXT]
    if not texts or not features:
        return None
    text = max(texts, key=lambda guess: (not _has_key_name(guess), guess.values.nbytes))
    words = NAME_WORDS if _has_key_name(text) else _words_a_cell(text) * len(text.values) / rows
    return text if _outweighs(words, features) else None


def _outweighs(words: float, features: list[TypeGuess]) -> bool:
    """A date only stamps a row and a category tags it. So do numbers, unless they show groups."""
    numbers = [guess for guess in features if guess.content == "number"]
    spare = words - sum(guess.content not in ("number", "date", "time") for guess in features)
    bits = sum(float(np.log2(max(2, len(guess.values.unique())))) for guess in numbers)
    sentence = words >= RECURRING_WORDS and spare >= WORDS_A_BIT * len(numbers)
    judged = max((len(guess.values) for guess in numbers), default=0) >= 4 * ROWS_A_BIN
    return spare >= WORDS_A_BIT * bits or (sentence and judged and not _show_groups(numbers))


def _show_groups(numbers: list[TypeGuess]) -> bool:
    """Whether some column has a valley between two peaks, or goes up or down with another."""
    columns = [arrow.to_numpy(of.values.cast(pa.float64(), safe=False)) for of in numbers]
    for values in (column[np.isfinite(column)] for column in columns):
        if (bins := min(MOST_BINS, len(values) // ROWS_A_BIN, len(np.unique(values)) // 3)) > 2:
            counts = np.histogram(values, bins, tuple(np.quantile(values, [0.02, 0.98])))[0]
            left, right = np.maximum.accumulate(counts), np.maximum.accumulate(counts[::-1])[::-1]
            peaks = np.minimum(left, right)
            chance = SURE_ERRORS * np.sqrt(peaks + counts)
            if (peaks - counts > np.maximum(peaks / 2, chance)).any():
                return True
    rows = max(map(len, columns))
    halves = np.array([np.sign(of - np.median(of)) for of in columns if len(of) == rows])
    halves -= halves.mean(axis=1, keepdims=True)
    halves /= np.linalg.norm(halves, axis=1, keepdims=True).clip(1e-9)
    return bool((abs(np.triu(halves @ halves.T, 1)) > SURE_ERRORS / np.sqrt(rows)).any())


def _last_resort(guesses: list[TypeGuess]) -> list[TypeGuess]:
    """With no ordinary feature, the objects are the lists, or else the longest strings."""
    words = [guess for guess in guesses if guess.content == "category"]
    words.sort(key=lambda guess: (has_id_name(guess.name), -guess.values.nbytes))
    lists = [guess for guess in guesses if guess.content == "list"]
    return (lists or words)[:1] or [guess for guess in guesses if guess.content == "number"]


def _is_text(guess: TypeGuess) -> bool:
    if guess.content != "category" or guess.words is None:
        return False
    return _is_varied(guess) or _words_a_cell(guess) >= PROSE_WORDS


def _column(guess: TypeGuess, categorical: bool) -> Column:
    if guess.content == "ordered":
        return Column(guess.name, "ordered", guess.levels)
    if guess.content == "category" and not categorical and (levels := scale_of(guess.values)):
        return Column(guess.name, "ordered", levels)
    padded = _is_padded(guess) and len(guess.values.unique()) < NEARLY_ALL * len(guess.values)
    name = name_words(guess.name)
    ending = name.rpartition(" ")[2] in CODE_ENDINGS and " of " not in name
    coded = padded or ending or _is_id(guess)
    if categorical or (coded and len(guess.values) and _is_whole(guess)):
        return Column(guess.name, "category")
    typed = guess.content in ("category", "boolean", "date", "time")
    return Column(guess.name, cast(Any, guess.content) if typed else "number")


def _list_schema(schema: Schema, guess: TypeGuess) -> Schema:
    lengths = pc.list_value_length(guess.values).unique().to_pylist()
    items = guess.values.flatten()
    reading = schema.reading | {"list": guess.name, "frame": schema.container}
    schema = replace(schema, columns=(), container="array", reading=reading)
    if arrow.is_list(items.type):
        channels = pc.max(pc.list_value_length(items)).as_py() or 1
        return replace(schema, kind="series", width=channels)
    lengths = [length for length in lengths if length]
    if len(lengths) == 1:
        return replace(schema, kind="numbers", width=lengths[0])
    return replace(schema, kind="series", width=1)


def _to_remember(
    fields: list[Field], sample: pa.Table, origin: Origin, options: Options, kind: Kind
) -> dict[str, Any]:
    """What a later file may be too short to show."""
    reading: dict[str, Any] = {"header": origin.named, "format": origin.format}
    reading |= {"encoding": options.encoding, "sheet": options.sheet}
    reading["missing"] = None if options.missing is None else list(options.missing)
    reading["names"] = sample.column_names
    if origin.typed_in and kind != "text":
        reading["decimal"] = "," if any(field.decimal == "," for field in fields) else "."
    dates = (arrow.flat(sample[of.name]) for of in fields if of.column.type == "date")
    spelled = (column for column in dates if arrow.is_text(column.type))
    if any(pc.match_substring_regex(of, r"^\s*\d\d?[-/]\d").true_count for of in spelled):
        reading["day_first"] = any(field.day_first for field in fields)
    if kind == "text" and arrow.is_text(sample[fields[0].name].type):
        breaks = pc.match_substring(arrow.flat(sample[fields[0].name]), "\n")
        reading["documents"] = origin.format == "documents" or breaks.true_count * 2 > len(breaks)
    return {key: value for key, value in reading.items() if value is not None}
