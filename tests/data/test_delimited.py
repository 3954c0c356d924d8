import bz2
import gzip
import io
import lzma
import subprocess
import sys
import zipfile

import numpy as np
import pyarrow as pa
import pytest

from medoidal.data import read
from medoidal.data.formats import text_files
from tests.data.helpers import everything, first_batch, read_text, records, saved, types

CLEAN = """town,price,seen,member
Añasco,1234.5,2024-01-31,true
Berlin,,2024-02-01,false
Añasco,-2.25,2024-12-24,true
Berlin,7,,false
"""
EXPECTED = [
    {"town": "Añasco", "price": 1234.5, "seen": "2024-01-31", "member": True},
    {"town": "Berlin", "price": None, "seen": "2024-02-01", "member": False},
    {"town": "Añasco", "price": -2.25, "seen": "2024-12-24", "member": True},
    {"town": "Berlin", "price": 7, "seen": None, "member": False},
]
SEMICOLONS = CLEAN.replace(",", ";")


def dated(*spellings):
    text = CLEAN
    for iso, spelled in zip(("2024-01-31", "2024-02-01", "2024-12-24"), spellings, strict=True):
        text = text.replace(iso, spelled)
    return text


def zipped(data):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("data.csv", data)
    return buffer.getvalue()


VARIANTS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": SEMICOLONS.replace(".", ","),
    "thousands points": SEMICOLONS.replace(".", ",").replace("1234", "1.234"),
    "thousands spaces": SEMICOLONS.replace(".", ",").replace("1234", "1\xa0234"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "currency": CLEAN.replace("1234.5", "$1234.50")
    .replace("-2.25", "-$2.25")
    .replace(",7,", ",$7,"),
    "accounting": CLEAN.replace("-2.25", "(2.25)"),
    "told separator": "sep=;\n" + SEMICOLONS,
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 unmarked": CLEAN.encode("utf-16-le"),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "windows euros": CLEAN.replace(".5,", ".5 €,").replace("25,", "25 €,").encode("cp1252"),
    "old mac": CLEAN.replace("\n", "\r"),
    "decomposed accent": CLEAN.replace("ñ", "n\u0303", 1),
    "titles": "Sales, by town\nExported,2025-01-01,,\n\n" + CLEAN,
    "group names": "Where,,When,\n" + CLEAN,
    "units": CLEAN.replace("member\n", "member\n,EUR,,\n"),
    "no units": CLEAN.replace("member\n", "member\n,-,-,\n"),
    "a rule": CLEAN.replace("member\n", "member\n----,-----,====,---\n"),
    "questions": CLEAN.replace("member\n", "member\nWhere?,How much?,When?,In?\nq1,q2,q3,q4\n"),
    "blank rows": CLEAN.replace("false\n", "false\n,,,\n  \n\n"),
    "remarks": "# made by a script\n" + CLEAN.replace("false\n", "false\n# next\n", 1),
    "totals": CLEAN + "Total,1239.25,,\n",
    "trailing delimiter": CLEAN.replace("\n", ",\n"),
    "padded": CLEAN.replace(",", " , "),
    "spaced quotes": CLEAN.replace("Berlin", '"Berlin"').replace(",false", ', "false"'),
    "missing values": CLEAN.replace("n,,", "n,?,").replace("7,,", "7,NA,"),
    "capital booleans": CLEAN.replace("true", "TRUE").replace("false", "False"),
    "day first": dated("31/01/2024", "01/02/2024", "24/12/2024"),
    "month first": dated("1/31/24", "2/1/24", "12/24/24"),
    "mixed dates": dated("31 Jan 2024", "01.02.2024", '"December 24, 2024"'),
    "offsets": dated("2024-01-31T01:00+01:00", "2024/02/01 12:00 AM", "2024-12-24T00:00:00Z"),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zstd": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
    "zip": zipped(CLEAN),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_file_as_people_save_it_reads_as_the_clean_one(tmp_path, variant):
    assert read_text(tmp_path, VARIANTS[variant]) == EXPECTED


def test_standard_input_can_be_read_twice(monkeypatch):
    piped = io.TextIOWrapper(io.BufferedReader(io.BytesIO(VARIANTS["gzip"])))
    monkeypatch.setattr(sys, "stdin", piped)
    source = read("-")
    assert records(source) == records(source) == EXPECTED


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1 2\n  3\t 4 \n", [{"0": 1, "1": 2}, {"0": 3, "1": 4}]),
        ("# x y\n1 2\n3 4\n", [{"x": 1, "y": 2}, {"x": 3, "y": 4}]),
        ("1,5;2,5\n3,5;4,5\n", [{"0": 1.5, "1": 2.5}, {"0": 3.5, "1": 4.5}]),
        ("x\n1,5\n2,5\n", [{"x": 1.5}, {"x": 2.5}]),
        ("1,2,3\n4,5,6\n", [{"0": 1, "1": 2, "2": 3}, {"0": 4, "1": 5, "2": 6}]),
        ("0,1\n.5,1.5\n2.5,.5\n", [{"0": 0.5, "1": 1.5}, {"0": 2.5, "1": 0.5}]),
        (
            "a,2001,2002\nx,5,6\nx,7,8\n",
            [{"a": "x", "2001": 5, "2002": 6}, {"a": "x", "2001": 7, "2002": 8}],
        ),
        (";;; title\n\nx,y\n\nA,1,2\nA,3,4\n", [{"x": 1, "y": 2}, {"x": 3, "y": 4}]),
        (",0\n0,.5\n1,1.5\n", [{"0": 0.5}, {"0": 1.5}]),
        ("4nm,0-9\n1,2\n3,4\n", [{"4nm": 1, "0-9": 2}, {"4nm": 3, "0-9": 4}]),
        ("0,1,2\n3,4,5\n", [{"0": 0, "1": 1, "2": 2}, {"0": 3, "1": 4, "2": 5}]),
        ("1,x;y\n2,x;y\n", [{"0": 1, "1": "x;y"}, {"0": 2, "1": "x;y"}]),
        ("a,a\n1,2\n", [{"a": 1, "a (2)": 2}]),
        ("y,n\ny,y\nn,n\ny,n\n", [{"0": a, "1": b} for a, b in ("yn", "yy", "nn", "yn")]),
        (
            "a,b,c\n1,,\n2,3,4\n5,6,7\n",
            [{"a": 1, "b": None, "c": None}, {"a": 2, "b": 3, "c": 4}, {"a": 5, "b": 6, "c": 7}],
        ),
        (
            "1,,\n2,3,4\n5,6,7\n",
            [{"0": 1, "1": None, "2": None}, {"0": 2, "1": 3, "2": 4}, {"0": 5, "1": 6, "2": 7}],
        ),
        (
            "?,?,?\n2,3,4\n5,6,7\n",
            [{"0": None, "1": None, "2": None}, {"0": 2, "1": 3, "2": 4}, {"0": 5, "1": 6, "2": 7}],
        ),
    ],
)
def test_the_header_is_found(tmp_path, text, expected):
    assert read_text(tmp_path, text) == expected


def test_names_one_column_to_the_right_of_their_data(tmp_path):
    rows = read_text(tmp_path, ",gene,x\nA,1,\nA,3,\n")
    assert rows == [{"gene": "A", "x": 1}, {"gene": "A", "x": 3}]


@pytest.mark.parametrize(
    ("text", "message", "options", "settled"),
    [
        ("d,x\n01/02/2024,1\n03/04/2024,2\n", "day_first=True", {"day_first": True}, "2024-02-01"),
        ("d;x\n1.234;1\n2.500;2\n", "decimal=", {"decimal": ","}, 1234),
        ("d\tx\n1,234\t1\n2,500\t2\n", "decimal=", {"decimal": ","}, 1.234),
        (
            "d,x\n40,1\n\nforty,2\n41,3\n42,4\n",
            'line 4, column "d": "forty" is not a number.*categorical=."d"',
            {"categorical": "d"},
            "40",
        ),
        ("d,x\n1,1\n2,2\n3,3\n-,4\nnope,5\n", "nope", {"missing": "nope"}, 1),
    ],
)
def test_an_option_settles_what_the_file_leaves_open(tmp_path, text, message, options, settled):
    with pytest.raises(ValueError, match=message):
        read_text(tmp_path, text)
    assert read_text(tmp_path, text, **options)[0]["d"] == settled


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("a,b\n", "no rows"),
        ("a,b\n1,2\n3,4\n5,6\n7\n", "line 5 has 1 field"),
        ('a,b\n1,"x\ny"\n2,z\ninf,z\n', 'line 5, column "a": "inf" is not a finite'),
        ('a,b\n1,x\n2,"y\n3,z\n', "line 3 opens a quote"),
        (VARIANTS["gzip"][:-9], "damaged"),
    ],
)
def test_bad_text_gets_a_clear_error(tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        read_text(tmp_path, text)


def test_a_line_past_the_limit_is_refused(tmp_path, small_pieces, monkeypatch):
    monkeypatch.setattr(text_files, "MAX_LINE_BYTES", 8192)
    with pytest.raises(ValueError, match="line 3 is longer than"):
        read_text(tmp_path, "a,b\n1,2\n" + "9" * 20_000 + ",1\n")


def test_what_first_shows_late_in_a_file_is_read_rightly(tmp_path, small_pieces):
    rows = [[str(row % 7), "", "a"] for row in range(9000)]
    rows[5555] = ["2,5", "late", "é"]
    text = "x;rare;word\n" + "\n".join(map(";".join, rows))
    source = read(saved(tmp_path, text.encode("cp1252")))
    assert types(source) == {"x": "number", "rare": "category", "word": "category"}
    assert records(source)[5555] == {"x": 2.5, "rare": "late", "word": "é"}
    with pytest.raises(ValueError, match='line 5557, column "x": "two"'):
        read_text(tmp_path, text.replace("2,5", "two"))


def test_quoted_lines_and_stray_quotes_survive_the_cuts(tmp_path, small_pieces):
    notes = [f'a "{row}",\nb' if row % 3 else f'{row}" pipe' for row in range(900)]
    quoted = ['"' + note.replace('"', '""') + '"' if "\n" in note else note for note in notes]
    text = "x,note\n" + "".join(f"{row % 5},{cell}\n" for row, cell in enumerate(quoted))
    assert read_text(tmp_path, text, text="note") == notes


def test_ids_truth_and_kept_columns_stay_as_they_came(tmp_path):
    path = saved(tmp_path, "code,x,kind\n007,1.50,01\nNA,NA,2.0\n")
    batch = first_batch(read(path, id="CODE ", label=-1), whole=True)
    assert (batch.ids.to_pylist(), batch.truth.to_pylist()) == (["007", "NA"], ["01", "2.0"])
    assert batch.whole["x"].to_pylist() == ["1.50", "NA"]
    np.testing.assert_array_equal(batch.objects, [[1.5], [np.nan]])


def test_numbers_are_exact_and_no_wider_than_they_need_be(tmp_path, small_pieces):
    values = np.random.default_rng(0).integers(0, 256, (2000, 3))
    for extreme, dtype in [(255, np.uint8), (2**24 + 1, np.float64)]:
        values[1500, 1] = extreme
        np.savetxt(tmp_path / "a.csv", values, "%d", ",")
        source = read(tmp_path / "a.csv")
        assert {batch.objects.dtype for batch in source.batches(100)} == {np.dtype(dtype)}
        np.testing.assert_array_equal(everything(source), values)


def test_reading_a_plain_table_imports_nothing_heavy(tmp_path):
    code = f"""
import sys, numpy, scipy.sparse
before = set(sys.modules)
import medoidal.data as data
source = data.read({str(saved(tmp_path, CLEAN.replace("ñ", "n")))!r}, id="town")
batch = source.take(numpy.arange(2), whole=True)
data.as_records(batch.objects, source.schema), source.fingerprint()
with data.open_output({str(tmp_path / "out.csv")!r}) as output:
    output.write(batch.whole)
heavy = "pandas polars openpyxl clevercsv chardet sklearn dask numba".split()
print([name for name in heavy if name in sys.modules.keys() - before])
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


@pytest.mark.parametrize("names", ["1,2,3", "1700000000,1700000060,1700003600"])
def test_columns_that_are_numbered_from_one_or_named_by_moments(tmp_path, names):
    rows = read_text(tmp_path, f"{names}\n" + "0.5,7.5,2\n1.5,3.5,1.5\n" * 10)
    assert (len(rows), rows[0]) == (20, dict(zip(names.split(","), [0.5, 7.5, 2], strict=True)))


@pytest.mark.parametrize("name", ["a.csv", "a.txt"])
@pytest.mark.parametrize(
    ("cell", "value"), [("0 days 08:00:00", 28_800), ("31 Jan 2024", "2024-01-31"), ("12 kg", 12)]
)
def test_one_column_of_values_with_spaces_in_them(tmp_path, name, cell, value):
    assert read_text(tmp_path, "x\n" + f"{cell}\n" * 9, name) == [{"x": value}] * 9


@pytest.mark.parametrize("first", ["0,1,2", "1,2,3"])
def test_a_first_row_that_counts_above_whole_numbers_is_ambiguous(tmp_path, first):
    text = f"{first}\n5,3,8\n2,2,1\n"
    with pytest.raises(ValueError, match="header=False"):
        read_text(tmp_path, text)
    assert [len(read_text(tmp_path, text, header=header)) for header in (True, False)] == [2, 3]


def test_lists_in_brackets_are_rows_of_numbers(tmp_path):
    source = read(saved(tmp_path, 'id,v\na,"[1.5, 2]"\nb,[ 3.  4e1]\n'), id="id")
    assert records(source) == [[1.5, 2], [3, 40]]
    assert read_text(tmp_path, 'v\n"[5, 6]"\n', "new.csv", like=source.schema) == [[5, 6]]


def test_a_tie_between_delimiters_is_settled(tmp_path):
    rows = read_text(tmp_path, "Lee, Ann;red\nRay, Bob;red\nLee, Ann;red\n")
    assert rows[0] == {"0": "Lee, Ann", "1": "red"}


def test_times_of_day_are_times(tmp_path):
    rows = read_text(tmp_path, "t,x\n13:30:05,1\n1:30 PM,2\n")
    assert [row["t"] for row in rows] == ["13:30:05", "13:30:00"]


def test_what_was_passed_over_is_noted(tmp_path):
    text = "Sales\n" + VARIANTS["questions"] + "Total,1239.25,,\n"
    path = saved(tmp_path, text)
    assert read(path).notes == (
        f"Passed over lines 1, 3, 4 of {path}: a title or more of the header.",
        f"Passed over line 9 of {path}: a row of totals.",
    )
    assert read(saved(tmp_path, CLEAN)).notes == ()


def test_the_summary_has_the_notes(tmp_path, medoidal):
    run = medoidal("cluster", saved(tmp_path, VARIANTS["totals"]), "-k", 2)
    assert "a row of totals." in run.out


def test_questions_above_one_column_of_numbers_and_several_of_words(tmp_path):
    body = "".join(f"{age},{'ab'[age % 2]},{'cd'[age % 3 > 0]}\n" for age in range(80, 20, -3))
    expected = read_text(tmp_path, "age,q1,q2\n" + body)
    assert read_text(tmp_path, "age,q1,q2\nYour age,Why,How\n" + body) == expected
    with pytest.raises(ValueError, match='line 2, column "age": "forty"'):
        read_text(tmp_path, "age,q1,q2\nforty,a,e\n" + body)


@pytest.mark.parametrize("escaped", [True, False])
def test_quotes_as_spark_escapes_them_and_as_the_standard_does(tmp_path, small_pieces, escaped):
    notes = ["plain"] * 400 + ['say "hi", ok', '5"', '"a"\nb', 'C:\\a, "b"', '{"k": "\\"x"}'] * 99
    notes += [] if escaped else ["C:\\a,b\\"]
    cells = (
        note.replace("\\", "\\\\").replace('"', '\\"') if escaped else note.replace('"', '""')
        for note in notes
    )
    text = "note,x\n" + "".join(f'"{cell}",1\n' for cell in cells)
    assert read_text(tmp_path, text, text="note") == notes


@pytest.mark.parametrize("word", ["°C", "→x", "½", "北京", "😀", "\x1b[0m€"])
def test_utf_8_is_never_taken_for_another_encoding(tmp_path, word):
    assert read_text(tmp_path, f"a\tb\n{word}\t0.5\n", text="a") == [word]


TOWNS = {
    "cp1250": ["Łódź", "Gdańsk", "Wrocław"],
    "windows-1250": ["Plzeň", "Přerov", "Děčín"],
    "cp1251": ["Москва", "Казань", "Уфа", "Пермь"],
    "cp1252": ["Málaga", "Logroño", "Tromsø"],
    "cp1253": ["Αθήνα", "Πάτρα", "Βόλος"],
    "koi8-r": ["Москва", "Казань", "Уфа", "Пермь"],
    "euc-jp": ["東京", "大阪", "さいたま"],
    "gbk": ["北京", "上海", "广州"],
    "shift_jis": ["東京", "大阪", "さいたま"],
    "utf-8": ["Łódź", "Уфа", "北京"],
    "utf-16": ["Łódź", "Уфа", "北京"],
}


@pytest.mark.parametrize("plain", [0, 3000])
@pytest.mark.parametrize("encoding", TOWNS)
def test_each_usual_encoding_is_detected(tmp_path, encoding, plain):
    words = ["Ayr"] * plain + TOWNS[encoding]
    path = saved(tmp_path, ("a\tb\n" + "".join(f"{of}\t0.5\n" for of in words)).encode(encoding))
    found, told = read(path, text="a"), read(path, text="a", encoding=encoding)
    assert records(found) == records(told) == words
    assert (len(found.notes), told.notes) == (not encoding.startswith("utf"), ())


def test_the_summary_names_a_guessed_encoding(tmp_path, medoidal):
    text = "town,x\n" + "".join(f"{town},0.5\n" for town in TOWNS["cp1250"] * 9)
    run = medoidal("cluster", saved(tmp_path, text.encode("cp1250")), "-k", 3)
    assert "Read the text as Windows-1250. If letters look wrong, give --encoding" in run.out
    assert "Łódź" in run.out


@pytest.mark.parametrize(
    "words",
    [
        ["€€€€", "££££", "€€€€€"],
        ["ação", "päätös", "þýðing", "«\xa0été\xa0»"],
        ["Peña", "Julián", "Fermín", "Báez", "Ríos", "Lázaro", "Tomás", "Vélez", "Belén"],
        *([word] for word in ("città", "caffè", "Forlì", "Bodø", "Liège", "Århus", "£", "°C")),
        *([sign] for sign in ("volume m³", "§ 5", "Ø 12", "½ ¼ ¾")),
        ["Flow [m³]", "Area [m²]", "µg/m³"],
        ["Lat °N", "Lon °E", "25°C", "A\N{EN DASH}B"],
        ["Energy kW·h", "Flow m³s-1", "Tol ±°C", "Temp ºC"],
        ["5 m³"] * 1_200 + ["Liège", "España"],
        ["§ 5"] * 1_200 + ["München"],
    ],
)
def test_a_few_signs_and_accents_are_windows_1252(tmp_path, words):
    text = "a\tb\n" + "".join(f"{word}\t0.5\n" for word in words)
    assert read_text(tmp_path, text.encode("cp1252"), text="a") == words


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("shift_jis", ["男", "女"]),
        ("gbk", ["女"] * 9 + ["男"]),
        ("gbk", ["男", "女", "未知"]),
        ("big5", ["財務部", "人事部", "會計部", "醫院"]),
        ("shift_jis", ["東京都", "大阪府", "スポーツ"]),
        ("gbk", ["小学", "中学", "大学"]),
        ("cp1250", ["Łódź", "Kraków"]),
        ("cp1250", ["mężczyzna", "kobieta"]),
    ],
)
def test_two_words_can_tell_an_encoding(tmp_path, encoding, words):
    text = "a\tb\n" + "".join(f"{word}\t0.5\n" for word in words * 20)
    assert read_text(tmp_path, text.encode(encoding), text="a") == words * 20


@pytest.mark.parametrize("name", ["年龄", "возраст"])
@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf_16_needs_no_mark_whatever_its_script(tmp_path, name, encoding):
    text = f"{name},x\n" + "31,0.5\n45,0.25\n" * 20
    assert read_text(tmp_path, text.encode(encoding))[0] == {name: 31, "x": 0.5}


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf_16_needs_no_mark_in_prose(tmp_path, encoding):
    prose = "Превосходительство достопримечательности высокопоставленных" * 50
    text = "отзыв,x\n" + f"{prose},1\n" * 20
    assert read_text(tmp_path, text.encode(encoding), text="отзыв") == [prose] * 20


def test_a_nul_does_not_hide_utf_8(tmp_path):
    text = "b,a\n" + "1,plain\n" * 5_000 + "1,x\0y\n2,Köln\n2,北京\n"
    assert read_text(tmp_path, text, text="a")[-2:] == ["Köln", "北京"]


def test_odd_bytes_do_not_hide_a_script(tmp_path):
    data = "d,x\nЩи,1\nЩи,2\n".encode("cp1251") + b"\x81\x8d,3\n"
    assert read_text(tmp_path, data)[0]["d"] == "Щи"


def test_one_guess_serves_the_other_files_and_later_ones(tmp_path):
    first = saved(tmp_path, "x,y\nŁódź,1\nWrocław,2\n".encode("cp1250"), "a.csv")
    short = saved(tmp_path, "x,y\nToruń,1\n".encode("cp1250"), "b.csv")
    assert records(read([first, short]))[-1]["x"] == "Toruń"
    assert records(read(short, like=read(first).schema))[0]["x"] == "Toruń"


def test_only_an_old_model_keeps_to_windows_1252(tmp_path):
    text = "x,y\nŁódź,1\nWrocław,2\n"
    like = read(saved(tmp_path, text)).schema
    assert read_text(tmp_path, text.encode("cp1250"), like=like)[1]["x"] == "Wrocław"
    like.reading["latin encoding"] = "cp1252"  # as the upgrade of format 1 sets it
    other = text.replace("Łódź", "Москва").replace("Wrocław", "Казань").encode("cp1251")
    assert read_text(tmp_path, other, like=like)[0]["x"] == "Москва"
    assert read_text(tmp_path, text.encode("cp1250"), like=like)[1]["x"] == "Wroc³aw"


def test_a_source_takes_the_code_page_of_the_model_that_it_is_given_to(tmp_path):
    like = read(saved(tmp_path, "x,y\nPoznań,1\nŁódź,2\n".encode("cp1250"), "a.csv")).schema
    short = saved(tmp_path, "x,y\nPoznań,1\nPoznań,2\n".encode("cp1250"), "b.csv")
    assert records(read(short))[0]["x"] == "Poznañ"
    assert records(read(read(short), like=like))[0]["x"] == "Poznań"
    assert records(read(read(short, encoding="cp1252"), like=like))[0]["x"] == "Poznañ"
    assert records(read(read(read(short), categorical="y"), like=like))[0]["x"] == "Poznań"
    source = read(short)
    short.write_bytes("x,y\nPoznań,1\n".encode("cp1250"))
    with pytest.raises(ValueError, match="changed while it was being read"):
        read(source, like=like)


def test_a_source_is_not_read_again_for_another_name_of_its_code_page(tmp_path):
    path = saved(tmp_path, "x,y\nMálaga,1\nCádiz,2\n".encode("cp1252"))
    source = read(path)
    assert read(source, like=read(path, encoding="cp1252").schema) is source


def test_a_file_that_changes_its_encoding_is_refused(tmp_path):
    data = ("x,y\n" + "Щи,1\n" * 2000).encode() + "Щи,2\n".encode("cp1251")
    with pytest.raises(ValueError, match=r"not all utf-8 text.*encoding="):
        read_text(tmp_path, data)


def test_a_model_remembers_its_encoding_but_still_takes_utf_8(tmp_path):
    text = "x,y\nЩи,1\nЩи,2\n"
    like = read(saved(tmp_path, text.encode("cp1251")), encoding="cp1251").schema
    for encoding in ("cp1251", "utf-8"):
        assert read_text(tmp_path, text.encode(encoding), like=like)[0]["x"] == "Щи"


def test_a_wide_table_reserves_memory_by_its_bytes(tmp_path):
    values = np.random.default_rng(0).integers(10, 99, (200, 2000))
    np.savetxt(tmp_path / "a.csv", values, "%d", ",")
    pool = pa.default_memory_pool()
    before = pool.total_bytes_allocated()
    np.testing.assert_array_equal(everything(read(tmp_path / "a.csv")), values)
    assert pool.total_bytes_allocated() - before < 100 * (tmp_path / "a.csv").stat().st_size


@pytest.mark.parametrize("label", ["All", "Totale", "Gesamtergebnis", "Итого:", "合计"])
def test_a_row_of_totals_by_other_names(tmp_path, label):
    rows = "town,sales\nAyr,1.5\nBath,2.5\nYork,3.5\n"
    assert read(saved(tmp_path, f"{rows}{label},7.5\n")).n_rows == 3
    assert read(saved(tmp_path, f"{rows}{label},2.5\n")).n_rows == 4


@pytest.mark.parametrize("label", ["", "Yhteensä"])
@pytest.mark.parametrize(("sep", "mark"), [(",", "."), (";", ",")])
def test_a_row_of_totals_is_known_by_its_sums(tmp_path, small_pieces, label, sep, mark):
    values = np.random.default_rng(0).normal([50, 1], 9, (400, 2)).round(2)

    def rows_with(last):
        lines = [("town", "a", "b"), *(("Ayr", *row) for row in values), (label, *last.round(2))]
        text = "".join(sep.join(map(str, line)).replace(".", mark) + "\n" for line in lines)
        return read(saved(tmp_path, text)).n_rows

    assert rows_with(values.sum(axis=0)) == 400
    assert rows_with(values.sum(axis=0) * 1.1) == 401


@pytest.mark.parametrize(
    "text",
    [
        "size,seconds\n" + "".join(f"{2**power},0.5\n" for power in range(14)),
        "company,sales,growth\nBP,20,3\nShell,30,-2\nEni,25,1\nTotal,12,4\n",
    ],
)
def test_a_last_row_that_is_only_like_totals_is_kept(tmp_path, text):
    assert read(saved(tmp_path, text)).n_rows == text.count("\n") - 1


@pytest.mark.parametrize("first", ["Ayr", "7", "7.5"])
def test_one_sum_in_a_last_row_may_be_chance(tmp_path, first):
    sales = np.arange(30) % 7 + 1
    rows = "a,sales\n" + "".join(f"{first},{of}\n" for of in sales)
    source = read(path := saved(tmp_path, f"{rows}{first},{sales.sum()}\n"))
    assert source.n_rows == 31
    assert source.notes[0].startswith(f"Kept line 32 of {path}, though it holds a sum")
    for label in ("", "Total sales", "Insgesamt", "TOTAL 2024", "Razem"):
        assert read(saved(tmp_path, f"{rows}{label},{sales.sum()}\n")).n_rows == 30


@pytest.mark.parametrize(
    ("first", "rest"),
    [("1,2,3", ""), ("0,1,2", ""), ("1,2,3,4,5,6", ",.5,.5,.5"), ("1,2,3,b", ",a")],
)
def test_numbers_that_are_taken_for_names_are_noted(tmp_path, first, rest):
    path = saved(tmp_path, f"{first}\n" + f"0.5,2.5,3.5{rest}\n1.5,1.5,2.5{rest}\n" * 10)
    (note,) = read(path).notes
    assert f"line 1 of {path} for names. If they are data, give --no-header" in note
    told = [read(path, header=header) for header in (True, False)]
    assert [(source.n_rows, source.notes) for source in told] == [(20, ()), (21, ())]


@pytest.mark.parametrize("label", ["2024-01-{:02}", "Shop {}"])
def test_a_few_small_counts_may_add_up_to_the_last(tmp_path, label):
    counts = [1, 2, 1, 3, 1, 2, 1, 1, 2, 1, 15]
    rows = "".join(f"{label.format(at)},{of}\n" for at, of in enumerate(counts, 1))
    assert read(saved(tmp_path, "a,orders\n" + rows)).n_rows == 11


@pytest.mark.parametrize(
    "label", ["Company total", "Razem", "*** TOTAL ***", "(all)", "-", "Sum 2024"]
)
def test_one_large_sum_under_a_label_of_its_own_is_a_total(tmp_path, label):
    sales = np.random.default_rng(0).integers(100, 900, 10)
    rows = "".join(f"Shop {at},{of}\n" for at, of in enumerate(sales))
    assert read(saved(tmp_path, f"shop,sales\n{rows}{label},{sales.sum()}\n")).n_rows == 10


@pytest.mark.parametrize("label", ["Total staff", "Grand total 2024"])
def test_one_small_sum_is_a_total_if_its_label_says_so(tmp_path, label):
    rows = "".join(f"{name},{at % 3 + 1},4.{at}\n" for at, name in enumerate("ABCDEFGHIJKL"))
    assert read(saved(tmp_path, f"shop,staff,rate\n{rows}{label},24,4.45\n")).n_rows == 12


def test_a_first_row_that_rises_is_not_lost(tmp_path):
    assert len(read_text(tmp_path, "25000000,31000000\n" + "900000,800000\n" * 9)) == 10
    with pytest.raises(ValueError, match="header=False"):
        read_text(tmp_path, "1,2,3,4,5,6\n" + "2,1,3,6,5,4\n" * 9)
