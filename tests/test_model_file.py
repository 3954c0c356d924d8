import io
import json
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse

from medoidal import IMMFC, KMedoids, load, read
from medoidal.persistence import codec
from tests.kinds import fitted
from tests.samples import blobs

TESTS = Path(__file__).parent


@pytest.fixture
def path(tmp_path):
    KMedoids(3, random_state=0).fit(blobs(30)[0]).save(tmp_path / "model")
    return tmp_path / "model"


def rewrite(path, name, change):
    with zipfile.ZipFile(path) as archive:
        members = {member: archive.read(member) for member in archive.namelist()}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for member, content in members.items():
            archive.writestr(member, change(content) if member == name else content)


def test_values_come_back_as_they_were(tmp_path):
    array, series = np.arange(3.0), np.fromiter([np.ones((2, 2)), np.zeros((5, 2))], object)
    plain = [
        None,
        True,
        2**70,
        -0.5,
        float("inf"),
        "é\ud800",
        (1, [2]),
        {3: {4}},
        b"\0",
        range(2, 9),
    ]
    rich = [array, array, series, sparse.eye_array(3).tocsr(), pa.table({"a": ["x", None]})]
    codec.write(tmp_path / "file", "model", [plain, rich])
    same, (first, second, ragged, matrix, table) = codec.read(tmp_path / "file", "model")
    assert same == plain
    assert first is second
    assert first.tolist() == array.tolist()
    assert [one.tolist() for one in ragged] == [one.tolist() for one in series]
    assert (matrix != rich[3]).nnz == 0
    assert table == rich[4]


def test_damage_gives_a_clear_error_or_the_same_model(path):
    whole, rng, X = path.read_bytes(), np.random.default_rng(0), blobs(30)[0]
    expected, refused = load(path).transform(X), 0
    for place in rng.integers(len(whole), size=150):
        flipped = whole[:place] + bytes([whole[place] ^ 1 << rng.integers(8)]) + whole[place + 1 :]
        for content in (whole[:place], flipped, rng.bytes(place)):
            path.write_bytes(content)
            try:
                np.testing.assert_array_equal(load(path).transform(X), expected)
            except ValueError as error:
                refused += str(error).startswith(str(path))
    assert refused > 350


def test_a_changed_header_or_array_gives_a_result_or_a_clear_error(tmp_path):
    command = [sys.executable, "-m", "tests.mutations", str(tmp_path), "15"]
    ran = subprocess.run(command, cwd=TESTS.parent, capture_output=True, text=True, check=False)
    lines = ran.stdout.splitlines()
    assert ran.returncode == 0, (lines[-1:], ran.stderr)
    assert [line for line in lines if not line.endswith((" refused", " used"))] == []
    assert all(line.endswith(" used") for line in lines if "unchanged" in line)
    assert sum(line.endswith(" refused") for line in lines) > len(lines) / 2


@pytest.mark.parametrize(
    ("place", "change"),
    [
        ("solution.rule.owners", lambda owners: owners + 2**30),
        ("solution.rule.offsets", lambda offsets: offsets[:1]),
        ("solution.rule.medoids", lambda points: np.tile(points, 1_000)),
        ("solution.rule.medoids", lambda points: points.astype(np.float64)),
        ("sketch.metric.missing_scores", lambda scores: scores[:1]),
        ("sketch.stream.drawn", lambda blocks: blocks * 1_000),
        ("sketch.stream.strategy.reduce.chunk_size", lambda size: size + 1),
        ("sketch.stream.span", lambda _: 0),
        ("sketch.stream.span", lambda _: True),
    ],
)
def test_what_a_kernel_would_trust_is_checked(place, change, tmp_path):
    owner = model = IMMFC(3, shape="compact").fit(blobs(30)[0])
    assert model.cluster_names_  # saving would otherwise use the damaged model to suggest them
    *steps, field = ["_state", *place.split(".")]
    for step in steps:
        owner = getattr(owner, step)
    vars(owner)[field] = change(getattr(owner, field))
    model.save(tmp_path / "model")
    with pytest.raises(ValueError, match="damaged"):
        load(tmp_path / "model")


def test_a_series_with_a_missing_value_in_its_points_is_refused(tmp_path):
    model = fitted("series", rows=12)[0]
    model._state.sketch.stream.drawn[0].points[5][0] = np.nan
    model.save(tmp_path / "model")
    with pytest.raises(ValueError, match="damaged"):
        load(tmp_path / "model")


def test_a_newer_version_is_named(path):
    rewrite(path, "header.json", lambda text: json.dumps({**json.loads(text), "version": 99}))
    with pytest.raises(ValueError, match=r"version 99.*Upgrade"):
        load(path)


def test_a_pickled_array_is_refused(path):
    pickled = io.BytesIO()
    np.save(pickled, np.array([{}], object), allow_pickle=True)
    rewrite(path, "0.npy", lambda _: pickled.getvalue())
    with pytest.raises(ValueError, match="damaged"):
        load(path)


def test_a_file_past_the_limit_is_refused_before_it_is_unpacked(path, monkeypatch):
    monkeypatch.setattr(codec, "MAX_MODEL_BYTES", 1_000)
    with pytest.raises(ValueError, match="limit"):
        load(path)


def test_a_callable_is_asked_for(tmp_path):
    def overlap(a, b):
        return 1 - len(a & b) / len(a | b)

    sets = [{1, 2}, {1, 2, 3}, {7, 8}, {7, 8, 9}]
    model = KMedoids(2, metric=overlap).fit(sets)
    model.save(tmp_path / "model")
    with pytest.raises(ValueError, match="metric=function"):
        load(tmp_path / "model")
    loaded = load(tmp_path / "model", metric=overlap)
    np.testing.assert_array_equal(loaded.predict(sets), model.labels_)
    assert loaded.cluster_centers_ == model.cluster_centers_


def test_only_features_and_ids_are_stored(tmp_path):
    table = pd.DataFrame(blobs(200)[0]).add_prefix("x")
    table = table.assign(
        kind="a", name=[f"ID{row}" for row in range(200)], pin="SECRET", truth="CLASS"
    )
    table.to_csv(tmp_path / "t.csv", index=False)
    model = IMMFC(3).fit(read(tmp_path / "t.csv", id="name", label="truth", ignore=["pin"]))
    for predict_only, rows in ((False, 200), (True, sum(len(e.rows) for e in model.exemplars_))):
        assert model.save(tmp_path / "model", predict_only=predict_only) == rows
        with zipfile.ZipFile(tmp_path / "model") as archive:
            content = b"".join(map(archive.read, archive.namelist()))
        assert b"SECRET" not in content
        assert b"CLASS" not in content
        assert rows <= content.count(b"ID") <= 3 * rows
