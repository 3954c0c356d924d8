"""Columns mean what they say: ticks, places, cycles, prose, and values that are missing."""

import json
from datetime import time

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import pdist, squareform
from sklearn.metrics import adjusted_rand_score

from medoidal import FCM, IMMFC, KMedoids, TWKMeans, WKMeans, load, read
from medoidal.cli import run
from medoidal.data.formats import text_files
from medoidal.data.infer import column_types, roles
from medoidal.persistence import codec
from tests.distances.test_containers import containers
from tests.naive import distances as naive

N = 180
GROUPS = np.arange(N) % 3


def noise(spread, *shape):
    return np.random.default_rng(len(shape)).normal(0, spread, (N, *shape))


def fit(X, k=3, method=IMMFC, **options):
    return method(k, random_state=0, **options).fit(X)


def found(model):
    return adjusted_rand_score(GROUPS, model.labels_[:N]) == 1


def distances(frame, **options):
    model = fit(frame, 1, KMedoids, **options).model_
    points = model.metric.encode(model.read(frame).source.take(np.arange(len(frame))).objects)
    return model.metric.within(points)


def clock(hours):
    minutes = np.rint(hours * 60).astype(int) % 1440
    return [time(minute // 60, minute % 60) for minute in minutes]


SHIFTS = pd.DataFrame({"clock_in": clock(8 * GROUPS + noise(0.6))})
# Three towns in a row across the 180th meridian, far enough north for degrees to differ in length.
TOWNS = pd.DataFrame(
    {
        "pickupLon": (179.5 + 0.5 * GROUPS + noise(0.04, 2)[:, 0] + 180) % 360 - 180,
        "pickupLat": 65 + noise(0.02, 2)[:, 1],
    }
)


@pytest.mark.parametrize(("yes", "no"), [("x", "no"), (1, 0), (3, 0), (-1, 0), (True, False)])
def test_a_blank_beside_one_mark_means_no(yes, no):
    ticked = pd.DataFrame(noise(1, 5) > 0).add_prefix("saw_").assign(all=False)
    ticked.loc[1:, "all"] = True
    ticks, answers = (ticked.map(lambda at, no=no: yes if at else no) for no in (None, no))
    assert_allclose(distances(ticks), distances(answers), atol=1e-6)
    assert "is blank" in str(fit(ticks).describe())


@pytest.mark.parametrize(
    "metric", ["l2", "gower", "hamming", "cosine", "jaccard", "chebyshev", "dice"]
)
def test_a_blank_means_no_under_any_metric(metric):
    answers = pd.DataFrame(noise(1, 5) > 0).add_prefix("saw_").assign(all=True) * 1
    ticks, options = answers.where(answers > 0), {"metric": metric, "scale": False}
    assert_allclose(distances(ticks, **options), distances(answers, **options), atol=1e-6)


@pytest.mark.parametrize(
    ("mark", "is_tick"), [("UK", 0), (2024, 0), ("x", 1), ("Yes", 1), (1, 1), (-1, 1)]
)
def test_a_few_blanks_do_not_make_ticks_of_a_constant(mark, is_tick):
    frame = pd.DataFrame({"x": GROUPS, "other": [mark] * (N - 18) + [None] * 18})
    assert (distances(frame)[0, N - 3] > 0.5) == is_tick


def test_an_empty_row_does_not_make_ticks_of_a_constant_column():
    frame = pd.DataFrame({"x": [1, 2, 8, 9, None], "land": ["UK"] * 4 + [None]})
    assert fit(frame, 2).labels_[-1] == -1


def test_a_named_pair_is_a_place_on_the_globe():
    places = np.column_stack([noise(30, 2)[:, 0].clip(-90, 90), np.linspace(-180, 180, N)])
    kilometres = naive.all_pairs(naive.haversine, places)
    chords = np.sin(kilometres / 6371.0088 / 2)
    ours = distances(pd.DataFrame(places, columns=["Latitude (deg)", "Longitude (deg)"]))
    assert_allclose(ours / ours.max(), chords / chords.max(), atol=1e-5)


@pytest.mark.parametrize(
    "frame",
    [
        TOWNS,
        TOWNS.assign(kind=np.where(noise(1) > 1, "van", "car")),
        TOWNS.assign(dropoffLat=TOWNS["pickupLat"], dropoffLon=TOWNS["pickupLon"]),
        pd.DataFrame({"lat": TOWNS["pickupLat"] - 65, "lon": TOWNS["pickupLon"] % 360 - 180}),
        SHIFTS,
        pd.DataFrame({"start_hour": np.rint(8 * GROUPS + noise(0.7)) % 24}),
        pd.DataFrame({"month": np.rint(4 * GROUPS + noise(0.4)) % 12 + 1, "x": 1}),
        pd.DataFrame({"WindDirection": (120 * GROUPS + noise(12)) % 360}),
    ],
)
def test_angles_wrap_around_in_every_container(tmp_path, frame):
    first, *others = map(fit, containers(frame, tmp_path))
    assert found(first)
    first.save(tmp_path / "model")
    for model in (*others, load(tmp_path / "model")):
        assert_array_equal(model.transform(frame), first.transform(frame))
    assert_array_equal(first.transform(frame[7:8]), first.transform(frame)[7:8])


@pytest.mark.parametrize("name", ["hours", "visits_per_hour", "x"])
def test_an_amount_does_not_wrap(name):
    values = np.arange(24.0)[:, None]
    expected = squareform(pdist(values / values.std()))
    assert_allclose(distances(pd.DataFrame({name: values[:, 0]})), expected, atol=1e-5)


@pytest.mark.parametrize("metric", ["auto", "manhattan", "gower"])
def test_midnight_is_no_further_than_any_other_minute(metric):
    hours = np.array([23.9, 0.1, 11.9, 12.1, 6, 18])
    between = distances(pd.DataFrame({"at": clock(hours)}), metric=metric)
    assert between[0, 1] == pytest.approx(between[2, 3], rel=1e-3)
    assert between[0, 1] < between[0, 2] / 20


def test_a_value_that_is_no_angle_is_an_outlier_or_an_error():
    model = fit(TOWNS)
    assert model.transform(TOWNS[:1].assign(pickupLat=65 + 360)).min() > 4
    with pytest.raises(ValueError, match=r'column "pickupLat".*infinite'):
        model.predict(TOWNS[:1].assign(pickupLat=np.inf))


@pytest.mark.parametrize("frame", [SHIFTS, TOWNS])
@pytest.mark.parametrize("method", [FCM, WKMeans, TWKMeans])
def test_centres_are_means_around_the_circle(frame, method):
    model = fit(frame, method=method)
    assert found(model)
    assert_array_equal(model.predict(model.cluster_centers_), range(3))
    middle = model.cluster_centers_.iloc[model.labels_[0 if frame is SHIFTS else 1]]
    if frame is SHIFTS:
        assert not time(0, 20) < middle["clock_in"] < time(23, 40)
    else:
        assert_allclose(abs(middle), [180, 65], atol=0.02)
    if method is not FCM:
        assert model.feature_weights_.shape == (frame.shape[1],)


def test_weights_are_by_column():
    frame = pd.concat([SHIFTS, TOWNS], axis=1).assign(size=noise(1, 3)[:, 2])
    model = fit(frame, feature_weights="learn")
    assert found(model)
    assert (model.feature_weights_.argmin(), len(model.metric_weights_)) == (3, 4)
    assert_allclose(distances(frame, metric_params={"weights": [1, 0, 0, 0]}), distances(SHIFTS))


def test_times_are_shown_as_times(tmp_path, capsys):
    SHIFTS.to_csv(tmp_path / "a.csv", index=False)
    files = ["--exemplars", str(tmp_path / "b.csv"), "--report", str(tmp_path / "c.html")]
    assert run(["cluster", str(tmp_path / "a.csv"), "-k", "3", "--json", *files]) == 0
    summary = json.loads(capsys.readouterr().out)
    assert summary["columns"] == {"clock_in": "time"}
    quartiles = sorted(cluster["traits"][0]["value"] for cluster in summary["clusters"])
    assert [[text[:2] for text in pair] for pair in quartiles] == [
        ["07", "08"],
        ["15", "16"],
        ["23", "00"],
    ]
    assert set(pd.read_csv(tmp_path / "b.csv")["clock_in"]) <= set(map(str, SHIFTS["clock_in"]))
    assert "Times of day" in (tmp_path / "c.html").read_text(encoding="utf-8")


def test_a_function_gets_times_as_times(tmp_path):
    def hours(a, b):
        return abs(a["clock_in"].hour - b["clock_in"].hour)

    model = fit(SHIFTS[:20], 2, KMedoids, metric=hours)
    model.save(tmp_path / "model")
    assert_array_equal(load(tmp_path / "model", metric=hours).predict(SHIFTS[:20]), model.labels_)


@pytest.mark.parametrize(
    "moments", [pd.date_range("2024-01-01", periods=9), 1_700_000_000 + 60 * np.arange(9)]
)
def test_dtw_refuses_a_column_of_dates(moments):
    frame = pd.DataFrame({"time": moments, "value": range(9)})
    with pytest.raises(ValueError, match="each row as one series, but column 'time' holds dates"):
        fit(frame, metric="dtw")


@pytest.mark.parametrize(
    ("first", "letters", "joint"),
    [(0x4E00, 2, ""), (0x3041, 3, ""), (0x0E01, 5, ""), (0x1200, 3, "\u1361")],
)
def test_prose_without_spaces_is_text(first, letters, joint):
    rng = np.random.default_rng(0)
    words = [
        ["".join(map(chr, first + rng.integers(0, 45, letters))) for _ in range(8)]
        for _ in range(3)
    ]
    texts = [joint.join(rng.choice(words[group], 9)) for group in GROUPS]
    model = fit(pd.DataFrame({"opened": pd.date_range("2024-01-01", periods=N), "note": texts}))
    assert model.metric_ == "lsa"
    assert found(model)


@pytest.mark.parametrize(("k", "spreads"), [(3, [0.3]), (3, [0.3, 2, 0.3]), (9, [1])])
def test_missing_values_do_not_pull_a_row_to_a_cluster(k, spreads):
    groups = np.arange(N) % k
    complete = 12 * groups[:, None] + noise(1, 34) * np.resize(spreads, N)[:, None]
    late = complete.copy()
    late[np.random.default_rng(0).random(N) < 0.2, :28] = np.nan
    assert adjusted_rand_score(groups, fit(late, k).labels_) == 1
    assert adjusted_rand_score(groups, fit(complete, k).predict(late)) == 1


def test_a_checkpoint_that_read_times_as_dates_goes_on_doing_so(tmp_path, monkeypatch):
    SHIFTS.assign(x=GROUPS).to_csv(tmp_path / "a.csv", index=False)
    with monkeypatch.context() as patch:
        patch.setattr(column_types, "_as_times", lambda *_: None)
        before = fit(tmp_path / "a.csv", checkpoint=tmp_path)
    path = tmp_path / "fit" / "state.npz"
    codec.write(path, "checkpoint", codec.read(path, "checkpoint") | {"older roles": True})
    for options in ({"ignore": "x"}, {"categorical": "x"}):
        with pytest.raises(ValueError, match=r"made with other.* options"):
            fit(read(tmp_path / "a.csv", **options), checkpoint=tmp_path)
    after = fit(tmp_path / "a.csv", checkpoint=tmp_path)
    assert_array_equal(after.transform(tmp_path / "a.csv"), before.transform(tmp_path / "a.csv"))


def test_the_command_profiles_the_columns_as_an_older_checkpoint_read_them(
    tmp_path, monkeypatch, medoidal
):
    minutes = np.arange(N) * 70 % 1440
    pd.DataFrame({"dep_time": minutes // 60 * 100 + minutes % 60, "x": GROUPS}).to_csv(
        tmp_path / "a.csv", index=False
    )
    words = "cluster", tmp_path / "a.csv", "-k", 2, "--checkpoint", tmp_path / "kept"
    with monkeypatch.context() as patch:
        patch.setattr(roles, "with_notation", lambda guess: guess)
        before = medoidal(*words).out
    path = tmp_path / "kept" / "fit" / "state.npz"
    codec.write(path, "checkpoint", codec.read(path, "checkpoint") | {"older roles": True})
    assert "median dep_time" in before
    assert medoidal(*words).out == before


def test_a_checkpoint_that_took_another_code_page_goes_on_doing_so(tmp_path, monkeypatch, medoidal):
    towns = pd.DataFrame({"town": np.take(["Łódź", "Kraków", "Gdańsk"], GROUPS), "x": GROUPS})
    towns.to_csv(tmp_path / "a.csv", index=False, encoding="cp1250")
    words = "cluster", tmp_path / "a.csv", "-k", 3, "--checkpoint", tmp_path / "kept"
    with monkeypatch.context() as patch:
        patch.setattr(text_files, "_detected", lambda _: "cp1252")
        before = medoidal(*words).out
    path = tmp_path / "kept" / "fit" / "state.npz"
    codec.write(path, "checkpoint", codec.read(path, "checkpoint") | {"older roles": True})
    assert "Gdañsk" in before
    assert medoidal(*words).out == before


@pytest.mark.parametrize("twin", ["Páris", '"Paris"', "(Paris)", "Paris?", "Paris*"])
def test_near_twins_are_named(twin):
    model = fit(pd.DataFrame({"x": GROUPS, "town": ["Paris", twin] * (N // 2)}), 1, KMedoids)
    (named,) = model.model_.metric.settings()["near_twins"]
    assert set(named.removesuffix(" in town").split(" and ")) == {"Paris", twin}


@pytest.mark.parametrize(
    "names",
    ["GPSLon GPSLat", "INTPTLONG INTPTLAT", "долгота широта", "Länge Breite", "boylam enlem"],
)
@pytest.mark.parametrize("metric", ["auto", "haversine"])
def test_other_names_of_a_place(names, metric):
    renamed = TOWNS.set_axis(names.split(), axis=1)
    assert_array_equal(distances(renamed, metric=metric), distances(TOWNS, metric=metric))


@pytest.mark.parametrize(("name", "period"), [("hour (UTC)", 24), ("WindDir [°]", 360)])
def test_a_unit_may_follow_the_name_of_a_cycle(name, period):
    between = distances(pd.DataFrame({name: np.arange(24) * period / 24}))
    assert between[0, 23] == pytest.approx(between[0, 1], rel=1e-4)


@pytest.mark.parametrize(
    "spelling",
    [
        "%I:%M\u202f%p",
        "%I:%M %p.",
        "%Hh%M",
        "%H%M",
        "%H.%M",
        "%H:%M Uhr",
        "%H.%M Uhr",
        "%I.%M %p",
        "%H时%M分",
        "1899-12-30 %H:%M",
        "12/30/1899 %H:%M",
        None,
    ],
)
def test_other_spellings_of_a_time(spelling):
    stamps = pd.to_datetime(SHIFTS["clock_in"].astype(str), format="%H:%M:%S")
    times = stamps.dt.strftime(spelling).str.replace("M.", ".m.") if spelling else stamps
    assert_allclose(distances(times.to_frame()), distances(SHIFTS), atol=1e-6)


@pytest.mark.parametrize("step", [1, 100])
def test_a_model_remembers_that_numbers_are_times(tmp_path, step):
    figures = pd.DataFrame(
        {"shift": [(100 * at.hour + at.minute) / step for at in SHIFTS["clock_in"]]}
    )
    assert_allclose(distances(figures), distances(SHIFTS), atol=1e-6)
    fit(figures).save(tmp_path / "model")
    model = load(tmp_path / "model")
    assert_array_equal(
        model.transform(pd.DataFrame({"shift": [1600 / step]})),
        model.transform(pd.DataFrame({"shift": [time(16)]})),
    )


@pytest.mark.parametrize(
    "spell",
    [
        lambda size, side: f"{size:.6f}{side}",
        lambda size, side: f"{side} {size:.6f}°",
        lambda size, side: (
            f"{size // 1:.0f}°{size * 60 % 60 // 1:.0f}'{size * 3600 % 60:.3f}\"{side}"
        ),
    ],
)
def test_a_letter_for_the_hemisphere_is_a_sign(spell):
    lettered = TOWNS.assign(
        pickupLon=[spell(abs(at), "EW"[at < 0]) for at in TOWNS["pickupLon"].tolist()],
        pickupLat=[spell(at, "N") for at in TOWNS["pickupLat"]],
    )
    assert_allclose(distances(lettered), distances(TOWNS), atol=1e-3)
    model = fit(lettered)
    assert_array_equal(model.predict(lettered[2::3]), model.predict(TOWNS[2::3]))


def test_a_width_and_a_length_in_german_are_no_place():
    sizes = pd.DataFrame({"Breite": 60 + GROUPS * 2.5, "Länge": np.arange(N) + 20})
    assert_array_equal(distances(sizes), distances(sizes.set_axis(["a", "b"], axis=1)))


@pytest.mark.parametrize("values", [[3.5, 80, 12], list("abc")])
def test_a_nearly_empty_column_hardly_parts_the_rows_that_lack_it(values):
    frame = pd.DataFrame({"x": 6 * GROUPS + noise(1)})
    beside = distances(frame.assign(remark=pd.Series(values)))
    assert_allclose(beside[3:], distances(frame)[3:], atol=0.01)
    assert beside[0, 1] > distances(frame)[0, 1] + 0.1
