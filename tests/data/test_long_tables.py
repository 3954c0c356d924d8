"""A row for each reading becomes a row for each series."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from medoidal import KMedoids, load, read
from medoidal.data.sources import long_tables, skipped_steps

ROLES = {"series": "sensor", "time": "time"}


def readings(n=12, seed=0):
    """Three shapes in turn, each series with a length, an offset and a gain of its own."""
    rng, parts = np.random.default_rng(seed), []
    for at in range(n):
        steps = np.linspace(0, 6 * (1 + at % 3), 40 + at)
        value = np.sin(steps) * rng.uniform(0.5, 3) + rng.uniform(0, 100)
        time = pd.date_range("2024-03-01", periods=len(steps), freq="h")
        columns = {"sensor": f"S{at:02}", "time": time, "value": value, "group": at % 3}
        parts.append(pd.DataFrame(columns))
    return pd.concat(parts, ignore_index=True)


def whole(source):
    return next(source.batches(source.n_rows, whole=True))


@pytest.mark.parametrize("form", ["frame", "csv", "parquet", "folder"])
@pytest.mark.parametrize("cells", [300, 1 << 20])
def test_any_order_and_container_give_the_same_series(form, cells, tmp_path, monkeypatch):
    monkeypatch.setattr(long_tables, "CELLS_AT_ONCE", cells)
    table, roles = readings(), ROLES
    X = shuffled = table.sample(frac=1, random_state=0).reset_index(drop=True)
    if form == "folder":
        X, roles = tmp_path, {"time": "time"}
        for name, own in shuffled.groupby("sensor"):
            own.drop(columns="sensor").to_csv(tmp_path / f"{name}.csv", index=False)
    elif form != "frame":
        getattr(shuffled, f"to_{form}")(X := tmp_path / f"long.{form}", index=False)
    source = read(X, **roles)
    assert (source.schema.kind, source.schema.width, source.notes) == ("series", 1, ())
    assert source.schema.left_out == {"group": "the same throughout a series"}
    batch = whole(source)
    assert batch.ids.to_pylist() == sorted(set(table.sensor))
    assert list(map(int, batch.whole["group"].to_pylist())) == [0, 1, 2] * 4
    for series, (_, own) in zip(batch.objects, table.groupby("sensor"), strict=True):
        assert_allclose(series, own.value)


def test_a_model_reads_later_readings_as_it_read_its_own(tmp_path):
    table, later = (readings(seed=seed).assign(b=lambda t: t.value**2) for seed in (0, 1))
    KMedoids(3).fit(read(table, **ROLES, label="group")).save(tmp_path / "model")
    model = load(tmp_path / "model")
    assert len(set(zip(model.labels_, [0, 1, 2] * 4, strict=True))) == 3
    later[later.sensor == "S01"].drop(columns="sensor").to_csv(
        one := tmp_path / "S01.csv", sep=";", decimal=","
    )
    assert_array_equal(model.predict(one), model.labels_[[1]])
    later = later[["b", "time", "sensor", "value"]][::-1]
    later.to_csv(tmp_path / "later.csv", index=False)
    for X in (later, read(later, **ROLES), tmp_path / "later.csv"):
        assert_array_equal(model.predict(X), model.labels_)
    assert_array_equal(model.predict(list(whole(read(table, **ROLES)).objects)), model.labels_)


def test_readings_are_compared_under_twe():
    model = KMedoids(3, random_state=0).fit(read(readings(), **ROLES, label="group"))
    assert model.metric_ == "twe"
    assert model.labels_.tolist() == model.labels_[:3].tolist() * 4


def test_traits_name_their_channel():
    table = readings(60).assign(heat=lambda t: t.group * t.groupby("sensor").cumcount())
    clusters = KMedoids(3).fit(read(table, **ROLES)).describe().clusters
    assert all(" of heat" in cluster.distinguished_by for cluster in clusters)


def test_repeated_times_are_averaged_and_unplaced_readings_passed_over():
    table = pd.DataFrame(
        {
            "sensor": ["a", "a", "a", "a", None, "b", "b", "b"],
            "time": [2, 1, 2, None, 1, 1, 2, 10],
            "value": [4, 1, 6, 9, 9, 7, None, 8],
        }
    )
    source = read(table, **ROLES)
    assert_array_equal(np.hstack(whole(source).objects), [1, 5, 7, np.nan, 8])
    assert [note[:22] for note in source.notes] == [
        "Passed over 2 readings",
        "Averaged 1 reading wit",
    ]
    assert_array_equal(whole(read(table, series="sensor", ignore="time")).objects[0], [4, 1, 6, 9])


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda t: pd.concat([t, t]), ROLES, "Many readings share"),
        (lambda t: t.assign(time="soon"), ROLES, 'Column "time" must hold'),
        (lambda t: t.assign(value=1.5), ROLES, "no numbers that change"),
        (lambda t: t.assign(group=t.index % 2), ROLES | {"label": "group"}, "changes within"),
        (lambda t: t, {"time": "time"}, "Name the column"),
        (lambda t: t, {"series": "probe"}, 'no column "probe"'),
        (lambda t: t, ROLES | {"id": "group"}, "does not apply"),
        (lambda t: ["a", "b"], ROLES, "table|list"),
    ],
)
def test_what_is_no_long_table_is_refused(change, options, message):
    with pytest.raises(ValueError, match=message):
        read(change(readings()), **options)


def test_an_id_that_repeats_is_remarked_on():
    table = readings()
    for source in (read(table), read(table.drop(columns="time"), id="sensor")):
        assert 'Values of "sensor" repeat' in source.notes[0]
    assert read(table.drop_duplicates("sensor"), id="sensor").notes == ()
    assert read(table.assign(time=table.time.sample(frac=1, random_state=0).to_numpy())).notes == ()


@pytest.mark.parametrize("text", ["title,body", ["title", "body"]])
def test_text_columns_are_joined(text):
    table = pd.DataFrame({"title": ["a", None], "n": [1, 2], "body": ["b c", "d"]})
    assert list(whole(read(table, text=text)).objects) == ["a b c", "d"]


def test_the_command_gives_a_row_and_a_full_height_curve_for_each_series(medoidal, tmp_path):
    readings().to_csv(data := tmp_path / "long.csv", index=False)
    out, page, model = (tmp_path / name for name in ("out.csv", "page.html", "model"))
    roles = ("--series", "sensor", "--time", "time")
    medoidal("cluster", data, "-k", 3, *roles, "--report", page, "--model", model)
    medoidal("predict", model, data, "-o", out, "--keep-columns")
    labels = pd.read_csv(out)
    assert list(labels.sensor) == [f"S{at:02}" for at in range(12)]
    assert len(labels.groupby(["cluster", "group"])) == labels.cluster.nunique() == 3
    curves = re.findall(r'<polyline[^>]* points="([^"]+)"', page.read_text())
    assert len(curves) >= 3
    assert all(np.ptp([float(y) for y in re.findall(r",(\S+)", of)]) > 40 for of in curves)


@pytest.mark.parametrize("numbered", [False, True])
def test_times_that_were_not_named_are_no_channel_and_must_be_in_order(numbered):
    table = readings(3)
    if numbered:
        table["time"] = table.groupby("sensor").cumcount()
    for ordered in (table, table[::-1]):
        assert read(ordered, series="sensor").schema.reading["channels"] == ["value"]
    shuffled = table.sample(frac=1, random_state=0)
    with pytest.raises(ValueError, match='not in the order of "time"'):
        read(shuffled, series="sensor")
    assert read(shuffled, series="sensor", ignore="time").n_rows == 3


def test_what_a_series_lacks_is_named():
    table = readings(3)
    with pytest.raises(ValueError, match='Series "S01" has no value of "damp"'):
        read(table.assign(damp=table.value.where(table.sensor != "S01")), **ROLES)
    with pytest.raises(ValueError, match='has a "sensor" and a "time"'):
        read(table.assign(time=np.nan), **ROLES)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("cells", [300, 1 << 20])
def test_rows_that_are_absent_count_as_blank_readings(seed, cells, monkeypatch):
    monkeypatch.setattr(long_tables, "CELLS_AT_ONCE", cells)
    rng, table = np.random.default_rng(seed), readings().assign(b=lambda t: t.value**2)
    step = table.groupby("sensor").cumcount()
    lost = step.between(1, 38) & ((rng.random(len(table)) < 0.1) | step.between(20, 25))
    table["time"] += pd.to_timedelta(rng.integers(-30, 30, len(table)), unit="s")
    blanked = table.assign(value=table.value.mask(lost), b=table.b.mask(lost))
    absent, blank = read(table[~lost], **ROLES), read(blanked, **ROLES)
    assert absent.notes == (f"Filled in for {lost.sum()} readings that the dates skip.",)
    for one, other in zip(whole(absent).objects, whole(blank).objects, strict=True):
        assert_array_equal(one, other)


@pytest.mark.parametrize(
    "times",
    [
        pd.date_range("2020-01-01", periods=30, freq="MS"),
        pd.date_range("2024-03-04", periods=29).insert(0, pd.Timestamp("1970-01-01")),
        pd.date_range("2024-03-04", periods=57).append(pd.date_range("2025-04-30", periods=3)),
        pd.Timestamp("2024") + pd.to_timedelta(np.r_[0:1200:60, 2:600:60], unit="s").sort_values(),
        pd.date_range("2020-01-01", periods=30, freq="MS").strftime("%Y%m").astype(int),
    ],
    ids=["months", "a mistyped date", "a mistyped year", "sent twice", "codes of months"],
)
def test_some_uneven_times_skip_nothing(times):
    table = pd.DataFrame({"sensor": "a", "time": times, "value": np.arange(len(times)) ** 2.0})
    alone = pd.DataFrame({"sensor": ["b"], "time": times[:1], "value": 7.0})
    series = whole(read(pd.concat([table, alone]), **ROLES)).objects
    assert [one.tolist() for one in series] == [table.value.tolist(), [7]]


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("limit", [250, 100_000])
def test_irregular_times_keep_their_proportions_in_a_bounded_length(seed, limit, monkeypatch):
    monkeypatch.setattr(skipped_steps, "MAX_SERIES_LENGTH", limit)
    times = np.random.default_rng(seed).exponential(np.repeat([1, 4], 100)).cumsum()
    table = pd.DataFrame({"sensor": "a", "time": pd.to_datetime(times, unit="D"), "value": times})
    series = whole(read(table, **ROLES)).objects[0]
    assert_array_equal(series[~np.isnan(series)], times)
    assert len(series) <= min(limit, 3 * len(times))
    if limit > 3 * len(times):
        assert np.argmax(series >= times[100]) < len(series) / 3


@pytest.mark.parametrize("ids", [range(12), range(-6, 6), np.arange(12) * 1.5])
def test_numbers_as_ids_have_one_order_in_a_frame_and_in_its_file(ids, tmp_path):
    table = readings().assign(sensor=lambda t: np.array(ids)[t.sensor.str[1:].astype(int)])
    table.to_csv(path := tmp_path / "long.csv", index=False)
    for X in (table, path):
        assert list(map(float, whole(read(X, **ROLES)).ids.to_pylist())) == list(ids)


def test_rows_of_other_series_are_no_skipped_steps():
    table = pd.DataFrame({"sensor": list("aaabbaabbb"), "value": np.arange(10.0) ** 2})
    assert list(map(len, whole(read(table, series="sensor")).objects)) == [5, 5]
