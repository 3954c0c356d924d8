from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from medoidal._base.types import Column
from medoidal.data import WidthError, as_source, read
from tests.data.helpers import first_batch, read_text, records, saved, types

N = 60
ROWS = np.arange(N)
X = np.random.default_rng(0).normal(size=N).round(3)


def roles_of(tmp_path, name, values, **options):
    pd.DataFrame({name: values, "x": X}).to_csv(tmp_path / "a.csv", index=False)
    source = read(tmp_path / "a.csv", **options)
    return source.schema.left_out.get(name) or types(source)[name]


@pytest.mark.parametrize(
    ("name", "values", "role"),
    [
        ("n", ROWS + 1, "row counter"),
        ("customerID", ROWS[::-1] * 17 + 500, "identifier"),
        ("account_number", ROWS * 17 + 500, "identifier"),
        ("Home Phone", ROWS * 7919 + 2_025_550_000, "identifier"),
        ("card_number", ROWS % 4 + 4_000_000_000, "category"),
        ("mobile", ROWS * 3 + 20, "number"),
        ("name", [f"Ann {row % 40}" for row in ROWS], "identifier"),
        ("agent", [f"{row * 7:03}" for row in ROWS], "identifier"),
        ("who", [f"user{row}" for row in ROWS], "identifier"),
        ("note", [f"this is the note for {row}" for row in ROWS], "free text"),
        ("note", [f"这是第{row}号客户的留言" for row in ROWS], "free text"),
        ("note", [f"นี่คือข้อความของลูกค้า{row}" for row in ROWS], "free text"),
        ("rownames", ROWS * 3 + 2, "row names, with no header"),
        ("userid", ROWS * 3 + 2, "identifier"),
        ("region_code", ROWS % 5, "category"),
        ("billing_zip", ROWS % 5 + 90_210, "category"),
        ("lines_of_code", ROWS % 20, "number"),
        ("owns", ["1,3", "2", "2,3", "1,2"] * 15, "category"),
        ("owns", ["1,3,4"] + ["2"] * 59, "category"),
        ("owns", ["0,2", "1", "0,1", "2", "1,2", "0"] * 10, "category"),
        ("owns", ["101,103", "102", "103"] * 20, "category"),
        ("sales", ["101,103", "102,750", "99"] * 20, "number"),
        ("sales", ["1,250", "250", "2,500", "500"] * 15, "number"),
        ("response_time", 120 + ROWS % 3 * 100 + ROWS % 20, "number"),
        ("pressure", 100 + ROWS * 7 % 60, "number"),
        ("wait_time", ROWS % 40 / 2, "number"),
        ("salary", 45_000 + ROWS * 7, "number"),
        ("sales_to_date", 45_000 + ROWS * 7, "number"),
        ("jobs_created", 45_000 + ROWS * 7, "number"),
        ("updated_salary", 45_000 + ROWS * 7, "number"),
        ("created_at", 45_000 + ROWS * 7, "date"),
        ("end_balance", 10**9 + ROWS * 7919, "number"),
        ("lifetime_value", 10**9 + ROWS * 7919, "number"),
        ("elapsed_time", 10**9 + ROWS * 7919, "number"),
        ("timestamp", 10**9 + ROWS * 7919, "date"),
        ("overtime", ROWS // 6 * 100 + ROWS % 6 * 10, "number"),
        ("dep_time", ROWS // 6 * 100 + ROWS % 6 * 10, "time"),
        ("room", ROWS // 6 + 1 + ROWS % 6 / 10, "number"),
        ("room", (ROWS + 30) // 20 + (ROWS + 30) % 60 / 100, "number"),
        ("room", (ROWS + 30) // 20 * 100 + (ROWS + 30) % 60, "number"),
        ("time", (ROWS * 7 // 60 + 1 + ROWS * 7 % 60 / 100).round(2), "number"),
        ("time", (ROWS * 7 // 60 + 9 + ROWS * 7 % 60 / 100).round(2), "time"),
        ("time", (ROWS * 25 // 60 + ROWS * 25 % 60 / 100).round(2), "number"),
        ("split", (ROWS * 7 // 60 + 9 + ROWS * 7 % 60 / 100).round(2), "number"),
        *((name, 10**9 + ROWS * 7919, "number") for name in ("t", "start", "times_seen")),
        *((name, 45_000 + ROWS * 7, "number") for name in ("opened", "closed", "updates")),
        ("last_seen", 45_000 + ROWS * 7, "date"),
        ("power", ["40W", "60W", "7.5W"] * 20, "number"),
        ("seat", ["12E", "14W", "3E", "9W", "2N"] * 12, "category"),
        ("stars", ["1,5", "2", "2,5", "4,5"] * 15, "number"),
        ("grade", ["1,3", "2,0", "2,7", "3,3"] * 15, "number"),
        ("start", [f"{row % 24}:{row:02}" for row in ROWS], "time"),
        ("start", ["8am", "4 PM", "24:00", "11:30 pm"] * 15, "time"),
        ("took", ["26:30:00", "3:15:00"] * 30, "number"),
        ("score", ["2:10", "1:11"] * 30, "category"),
        ("blank", [None] * N, "no values"),
        ("year", ROWS + 1950, "number"),
        ("age", ROWS + 18, "number"),
        ("income", ROWS * 1013 + 20_000, "number"),
        ("paid", ROWS * 3, "number"),
        ("body_mass_index", ROWS * 2 + 10, "number"),
        ("store_id", ROWS % 3, "category"),
        ("rooms", ["1", "2", "3", "4+"] * 15, "category"),
        ("phone", ["none", "yes"] * 30, "category"),
        ("day", pd.date_range("2024-01-01", periods=N), "date"),
    ],
)
def test_each_column_gets_its_role(tmp_path, name, values, role):
    assert roles_of(tmp_path, name, values) == role


def test_the_user_has_the_last_word(tmp_path):
    assert roles_of(tmp_path, "n", ROWS, columns=["n", "x"]) == "number"
    assert roles_of(tmp_path, "n", ROWS % 4, categorical=["n"]) == "category"
    assert roles_of(tmp_path, "n", ROWS % 4, ignore=["N"]) == "ignored"
    with pytest.raises(ValueError, match=r'no column "nope" for .*label.*"n", "x"'):
        roles_of(tmp_path, "n", ROWS, label="nope")


def test_the_only_strings_beside_an_id_are_the_objects():
    frame = pd.DataFrame({"id": ROWS, "who": [f"person {row}" for row in ROWS]})
    source = read(frame)
    assert (source.schema.kind, source.schema.id) == ("text", None)
    assert records(source) == list(frame["who"])


def test_missing_replaces_the_usual_words_among_categories(tmp_path):
    rows = read_text(tmp_path, "region,x\nNA,-999\nEU,NA\nEU,1\n", missing=[-999])
    assert rows[:2] == [{"region": "NA", "x": None}, {"region": "EU", "x": None}]


@pytest.fixture
def like(tmp_path):
    text = (
        "id;size;code;seen;kind\na;1,5;7;31/01/2024;p\nb;2,5;x;01/02/2024;q\nc;2;y;01/02/2024;q\n"
    )
    return read(saved(tmp_path, text, "fit.csv"), id="id", label="kind").schema


@pytest.mark.parametrize(
    "text",
    [
        "Seen ;extra;CODE;size\n03/04/2024;z;7;1.234\n",
        "z;1.234;7;03/04/2024;p\n",
        "1.234;7;03/04/2024\n",
    ],
)
def test_one_new_row_is_read_as_the_model_read_its_own(tmp_path, like, text):
    assert read_text(tmp_path, text, like=like) == [
        {"size": 1234, "code": "7", "seen": "2024-04-03"}
    ]


def test_a_column_of_missing_values_takes_the_models_type(like):
    frame = pd.DataFrame({"size": [None], "code": [np.nan], "seen": [np.nan]})
    table = first_batch(as_source(frame, like)).objects
    assert list(map(str, table.schema.types)) == ["double", "string", "timestamp[us]"]
    assert table.to_pylist() == [{"size": None, "code": None, "seen": None}]


def test_a_missing_column_is_named(tmp_path, like):
    with pytest.raises(ValueError, match=r'lacks 1 column.*"code"'):
        read_text(tmp_path, "size,seen\n1,2024-01-01\n", like=like)


def test_named_and_unnamed_numbers_stand_for_each_other():
    frame = pd.DataFrame({"a": [1.0, 2.0], "b": [3.0, 4.0]})
    named, unnamed = read(frame).schema, read(frame.to_numpy()).schema
    for X, schema in [(frame.to_numpy(), named), (frame, unnamed), (frame[["b", "a"]], named)]:
        np.testing.assert_array_equal(first_batch(as_source(X, schema)).objects, frame)
    np.testing.assert_array_equal(
        first_batch(as_source(read(frame[["b", "a"]]), named)).objects, frame
    )
    with pytest.raises(WidthError) as caught:
        as_source(frame[["a"]], unnamed)
    assert (caught.value.found, caught.value.expected) == (1, 2)


def test_a_label_by_position_may_be_there_or_not(tmp_path):
    like = read(saved(tmp_path, "2\t.5\t1.5\n1\t2.5\t3.5\n"), label=0).schema
    for text in ("2\t4.5\t5.5\n", "4.5\t5.5\n"):
        assert read_text(tmp_path, text, like=like) == [{"1": 4.5, "2": 5.5}]


def test_what_the_other_columns_only_tag_is_the_object():
    tags = {"at": pd.date_range("2024-01-01", periods=N), "level": ["info", "warn"] * 30}
    log = pd.DataFrame({**tags, "message": [f"disk {row} is almost full" for row in ROWS]})
    assert [column.name for column in read(log).schema.columns] == ["message"]
    assert read(log.assign(size=X)).schema.left_out == {"message": "free text"}
    assert read(log, columns=["at", "level"]).schema.kind == "table"
    embedded = read(pd.DataFrame({**tags, "size": X, "vector": list(np.outer(X, range(32)))}))
    assert (embedded.schema.kind, embedded.schema.width) == ("numbers", 32)
    paired = read(pd.DataFrame({**tags, "place": list(np.outer(X, range(2)))}))
    assert list(paired.schema.left_out) == ["place"]


def test_a_code_that_few_rows_share_is_a_key():
    rows = np.arange(891)
    frame = pd.DataFrame({"ticket": [f"PC {row % 681}" for row in rows], "fare": rows * 1.5})
    assert read(frame.assign(town=[f"t{row % 150}" for row in rows])).schema.left_out == {
        "ticket": "identifier"
    }


def test_a_few_cells_that_could_be_decimals_or_codes_are_asked_about(tmp_path):
    text = 'owns,x\n"1,3",1\n2,2\n"2,4",3\n'
    with pytest.raises(ValueError, match=r'"1,3" could be a decimal or a list.*decimal=","'):
        read_text(tmp_path, text)
    assert read_text(tmp_path, text, decimal=",")[0]["owns"] == 1.3
    assert read_text(tmp_path, text, categorical="owns")[0]["owns"] == "1,3"


@pytest.mark.parametrize("cells", [["0,2", "1"], ["1,5", "1", "5"] * 30])
def test_the_rest_of_a_table_tells_whether_a_comma_may_be_a_list(tmp_path, cells):
    frame = pd.DataFrame({"owns": cells, "x": 0.5})
    for table in (frame, saved(tmp_path, frame.to_csv(index=False, sep=";"))):
        with pytest.raises(ValueError, match="could be a decimal or a list"):
            read(table)
    rows = read_text(tmp_path, frame.to_csv(index=False, sep=";", decimal=","))
    assert rows[0]["owns"] == float(cells[0].replace(",", "."))


@pytest.mark.parametrize("values", [[1, 1.3, 1.7, 2, 2.3, 3], [1.2, 1.4, 1.6, 2, 3.2, 4.2]])
def test_a_few_decimals_that_recur_are_no_lists_of_codes(tmp_path, values):
    frame = pd.DataFrame({"size": values * 10, "x": X})
    text = frame.to_csv(index=False, sep=";", decimal=",", float_format="%g")
    assert read_text(tmp_path, text) == frame.to_dict("records")


TICKETS = pd.DataFrame(
    {
        "opened": pd.date_range("2024-01-01", periods=N),
        "body": [
            f"my parcel number {row} has not come and nobody answers the phone" for row in ROWS
        ],
        **{name: [f"{name} {row % 3}" for row in ROWS] for name in ("channel", "team", "state")},
        "priority": ROWS % 3,
    }
)


def test_tickets_are_clustered_on_their_text():
    for frame in (TICKETS, TICKETS.astype({"body": "category"})):
        assert records(read(frame)) == list(TICKETS["body"])
    rare = TICKETS.assign(body=TICKETS["body"].where(ROWS % 3 == 0))
    assert read(rare).schema.left_out == {"body": "free text"}


def test_numbers_outweigh_sentences_only_if_they_show_groups():
    rng, groups = np.random.default_rng(0), np.arange(300) % 3
    noise = pd.DataFrame(rng.lognormal(size=(300, 3)), columns=["hours", "cost", "age"])
    frame = noise.assign(body=np.resize(TICKETS["body"], 300) + np.arange(300).astype(str))
    assert records(read(frame)) == list(frame["body"])
    for cost in (9 * groups + rng.normal(size=300), noise["hours"] + noise["cost"]):
        assert read(frame.assign(cost=cost)).schema.left_out == {"body": "free text"}
    for rows in (30, 60):
        few = frame.assign(cost=9 * groups + rng.normal(size=300))[:rows]
        assert read(few).schema.left_out == {"body": "free text"}


def test_a_later_file_keeps_the_meaning_of_a_models_numbers(tmp_path):
    like = read(saved(tmp_path, "price;lat\n4,25;51,5\n0,99;-3\n")).schema
    later = "price;lat\n" + "1,2;12S\n2,3;3S\n" * 15
    assert read_text(tmp_path, later, like=like)[0] == {"price": 1.2, "lat": -12}
    seconds = pd.DataFrame({"timestamp": 1_704_067_200 + 86_400 * ROWS})
    with pytest.raises(ValueError, match="is not a date"):
        records(as_source(seconds, read(seconds * 1000).schema))


@pytest.mark.parametrize(
    "count",
    [
        lambda seconds: seconds // 86_400 + 25_569,
        lambda seconds: seconds / 86_400 + 25_569,
        lambda seconds: seconds,
        lambda seconds: seconds * 1e3,
        lambda seconds: seconds * 10**9,
    ],
)
def test_dates_that_are_counted_are_dates(tmp_path, count):
    clean = pd.DataFrame({"order_date": pd.date_range("2024-01-01", periods=N), "x": X})
    frame = clean.assign(order_date=count(1_704_067_200 + 86_400 * ROWS))
    expected, like = records(read(clean)), read(frame).schema
    assert records(read(frame)) == read_text(tmp_path, frame.to_csv(index=False)) == expected
    assert records(as_source(clean.astype({"order_date": str}), like)) == expected
    as_numbers = read(frame.rename(columns={"order_date": "n"})).schema
    as_numbers = replace(as_numbers, columns=(Column("order_date"), Column("x")))
    assert records(as_source(frame, as_numbers)) == frame.to_dict("records")


@pytest.mark.parametrize(("name", "kind"), [("dep_time", "time"), ("order_date", "date")])
def test_numbers_that_are_taken_for_moments_are_noted(name, kind):
    values = ROWS // 6 * 100 + ROWS % 6 * 10 if kind == "time" else 45_000 + ROWS * 7
    guessed, told = (read(pd.DataFrame({name: values}), numeric=of) for of in (None, name))
    assert types(read(pd.DataFrame({name: values}), decimal=",")) == {name: kind}
    assert (types(guessed), types(told), told.notes) == ({name: kind}, {name: "number"}, ())
    assert f'"{name}" for dates or times. For plain numbers, give --numeric' in guessed.notes[0]


@pytest.mark.parametrize(
    ("rows", "at", "strays"), [(99, 7, 1), (20_000, 2450, 1), (20_000, 900, 99)]
)
def test_a_stray_among_times_is_the_same_error_in_a_file_and_a_frame(tmp_path, rows, at, strays):
    minutes = np.arange(rows) * 70 % 1440
    times = minutes // 60 * 100 + minutes % 60
    times[at : at + strays] = 1275 + np.arange(strays) % 20
    frame = pd.DataFrame({"dep_time": times})
    for table in (frame, saved(tmp_path, frame.to_csv(index=False))):
        with pytest.raises(ValueError, match=r'"1275" is not a time.*numeric='):
            records(read(table))
        mended = records(read(table, missing=range(1275, 1295)))
        assert [row["dep_time"] for row in mended[at - 1 : at + 1]] == [
            f"{minutes[at - 1] // 60:02}:{minutes[at - 1] % 60:02}:00",
            None,
        ]


@pytest.mark.parametrize("stray", [2460, 2515, 9999])
def test_a_stray_past_midnight_does_not_turn_times_into_numbers(stray):
    minutes = np.arange(300) * 70 % 1440
    with pytest.raises(ValueError, match=f'"{stray}" is not a time'):
        records(read(pd.DataFrame({"dep_time": [*(minutes // 60 * 100 + minutes % 60), stray]})))


@pytest.mark.parametrize("ordered", [False, True])
def test_categories_of_numbers_can_be_taken_as_numbers(ordered):
    frame = pd.DataFrame({"size": pd.Categorical([1, 2, 10] * 20, ordered=ordered)})
    assert records(read(frame, numeric="size"))[:3] == [{"size": of} for of in (1, 2, 10)]


@pytest.mark.parametrize("option", ["numeric", "log"])
def test_a_column_is_not_both_numbers_and_categories(option):
    with pytest.raises(ValueError, match=f"{option}=.*size.* contradicts .*categorical="):
        read(pd.DataFrame({"size": [1, 2, 10] * 20}), categorical="SIZE", **{option: "size"})


def test_a_text_that_displaces_other_columns_names_the_way_back():
    assert 'give --ignore "body"' in read(TICKETS).notes[0]
    assert "priority" in types(read(TICKETS, ignore="body"))


def test_chosen_prose_is_text():
    source = read(TICKETS, columns=["body", "channel"])
    expected = list(TICKETS["body"] + " " + TICKETS["channel"])
    assert (source.schema.kind, records(source)) == ("text", expected)
    assert records(as_source(TICKETS.iloc[:, ::-1], source.schema)) == expected
    with pytest.raises(ValueError, match=r'lacks 1 column.*"channel"'):
        as_source(TICKETS.drop(columns="channel"), source.schema)
    with pytest.raises(ValueError, match=r'"body" holds sentences.*numbers in "priority"'):
        read(TICKETS, columns=["body", "priority"])
    assert read(TICKETS, columns=["body", "priority"], categorical="body").schema.kind == "table"


def test_long_sentences_are_text_though_they_recur():
    bodies = [f"my parcel number {row % 30} has still not come to my door" for row in range(120)]
    frame = pd.DataFrame({"channel": ["web", "mail"] * 60, "ticket": bodies})
    assert records(read(frame)) == bodies


@pytest.mark.parametrize("name", ["studentid", "order_num", "invoice", "Kundennummer", "客户编号"])
def test_shuffled_whole_numbers_under_the_name_of_a_key_are_left_out(name):
    frame = pd.DataFrame({"x": np.arange(50) / 7, name: 1000 + np.arange(50) * 7 % 50})
    assert read(frame).schema.left_out == {name: "identifier"}


def test_a_later_file_may_have_only_short_durations(tmp_path):
    (tmp_path / "a.csv").write_text("took,x\n" + "".join(f"{at}:15:00,{at}.5\n" for at in ROWS))
    fitted = read(tmp_path / "a.csv")
    later = read_text(tmp_path, "took,x\n3:15:00,1.5\n0:30:00,2.5\n", "b.csv", like=fitted.schema)
    assert [row["took"] for row in later] == [11_700, 1_800]
