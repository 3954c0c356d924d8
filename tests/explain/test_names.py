import json

import numpy as np
import pandas as pd
import pytest

from medoidal import IMMFC, DriftWarning, KMedoids, load
from medoidal.explain.description import cluster_names
from tests.samples import blobs


def customers(rows=300, seed=0):
    group, rng = np.arange(rows) % 3, np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "spend": np.array([10, 50, 90])[group] + rng.normal(size=rows),
            "plan": np.array(["Basic", "Family", "Fibre"])[group],
        }
    )


def test_names_are_suggested_from_traits():
    model = IMMFC(3, random_state=0).fit(customers())
    names = [set(model.cluster_names_[at].split(" & ")) for at in model.labels_[:3]]
    assert names == [{"low spend", "Basic"}, {"medium spend", "Family"}, {"high spend", "Fibre"}]
    assert [cluster.name for cluster in model.describe().clusters] == model.cluster_names_


def test_suggested_names_differ_and_no_cluster_lacks_one():
    names = KMedoids(40, random_state=0).fit(np.arange(400.0)[:, None]).cluster_names_
    assert len(set(names) - {""}) == 40
    assert KMedoids(1).fit(blobs(20)[0]).cluster_names_ == ["Cluster 0"]


def test_names_follow_their_rows_through_updates_files_and_renumbering(tmp_path):
    model, probe = IMMFC(3, random_state=0).fit(customers()), customers(3)
    model.rename({model.predict(probe)[1]: "Families"})
    before = np.take(model.cluster_names_, model.predict(probe)).tolist()
    assert before[1] == "Families"
    with pytest.warns(DriftWarning):
        model.partial_fit(customers(900, seed=1).query("spend > 30").assign(plan="Other")[:60])
    for small in (False, True):
        model.save(tmp_path / "m", predict_only=small)
        loaded = load(tmp_path / "m")
        assert np.take(loaded.cluster_names_, loaded.predict(probe)).tolist() == before
    fitted = model.model_
    turned = fitted.solution.renumbered(np.array([2, 0, 1]))
    assert turned.names.shown(3) == [cluster_names(fitted)[at] for at in (2, 0, 1)]
    assert "Families" not in model.rename(["", "", ""]).cluster_names_


def test_a_grown_cluster_gets_a_name_of_its_own():
    X = blobs(300)[0]
    model = IMMFC(3, random_state=0).fit(X).rename(["a", "b", "c"])
    model.partial_fit(X[:40] / 100 + 500, grow=True)
    assert model.cluster_names_[:3] == ["a", "b", "c"]
    assert model.cluster_names_[3].startswith("high column")


@pytest.mark.parametrize(
    "names", [{3: "a"}, {-1: "a"}, {"0": "a"}, {0: 5}, {0: "a\nb"}, {0: "a" * 101}, ["a"], "abc"]
)
def test_a_bad_name_is_refused(names):
    model = KMedoids(3, random_state=0).fit(blobs(30)[0])
    with pytest.raises(ValueError, match=r"no cluster|one line of text|list of 3"):
        model.rename(names)


def test_the_command_writes_names_everywhere(medoidal, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = customers().assign(name=[f"n{at}" for at in range(300)])
    table.to_csv("t.csv", index=False)
    medoidal("cluster", "t.csv", "-k", 3, "--model", "m", "-o", "first.csv")
    assert "0  =Lapsed, or\n" in medoidal("name", "m", "0==Lapsed, or").out
    assert "no cluster 7" in medoidal("name", "m", "7=a").err
    names = json.loads(medoidal("name", "m", "--json").out)["names"]
    assert set(pd.read_csv("first.csv")["name"]) > set(names[1:])
    files = ("-o", "o.parquet", "--keep-columns", "--exemplars", "e.csv", "--json")
    summary = json.loads(medoidal("update", "m", "t.csv", "--again", *files).out)
    assert [cluster["name"] for cluster in summary["clusters"]] == names
    out = pd.read_parquet("o.parquet")
    assert out["name"].tolist() == table["name"].tolist()
    assert out["cluster_name"].tolist() == [names[at] for at in out["cluster"]]
    assert pd.read_csv("e.csv")["name"][0] == "'=Lapsed, or"
    assert "=Lapsed, or" in medoidal("predict", "m", "t.csv").out


def test_a_row_is_named_by_its_index_or_a_recognised_id_which_no_file_keeps(tmp_path):
    keys = [f"key-{at:04}" for at in range(300)]
    for table in (customers().set_axis(keys), customers().assign(customerID=keys)):
        model = IMMFC(3, random_state=0).fit(table)
        for cluster in model.describe().clusters:
            assert cluster.like.startswith(f"{keys[cluster.exemplars[0]['row']]}: ")
        model.save(tmp_path / "m")
        with np.load(tmp_path / "m") as stored:
            assert not any(b"key-0" in np.asarray(stored[name]).tobytes() for name in stored)
        assert load(tmp_path / "m").describe().clusters[0].like.startswith("row ")


def test_a_recognised_id_is_written_out_as_it_came_in(medoidal, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ids = [f"{at:04}" for at in range(300)]
    customers().assign(email=[f"{id}@example.org" for id in ids], user_id=ids).to_csv(
        "t.csv", index=False
    )
    summary = json.loads(
        medoidal("cluster", "t.csv", "-k", 3, "-o", "a.csv", "--model", "m", "--json").out
    )
    medoid = summary["clusters"][0]["medoid"]
    assert medoid["id"] == ids[medoid["row"]]
    medoidal("predict", "m", "t.csv", "-o", "b.csv")
    for out in (pd.read_csv(path, dtype=str) for path in ("a.csv", "b.csv")):
        assert list(out) == [
            "row",
            "cluster",
            "membership",
            "distance",
            "status",
            "user_id",
            "name",
        ]
        assert out["user_id"].tolist() == ids


def test_the_order_of_the_columns_changes_no_name():
    frame = pd.DataFrame({"spend": [1, 2, 3, 21, 22, 23] * 5, "age": [3, 1, 2, 22, 23, 21] * 5})
    models = (IMMFC(2, random_state=0).fit(X) for X in (frame, frame.iloc[:, ::-1]))
    assert [sorted(model.cluster_names_) for model in models] == [
        ["high age & high spend", "low age & low spend"]
    ] * 2


def test_names_in_a_series_go_by_its_index_and_a_set_has_no_order():
    model = KMedoids(3, random_state=0).fit(customers(30))
    assert model.rename(pd.Series({2: "c", 0: "a", 1: "b"})).cluster_names_ == ["a", "b", "c"]
    for names in ({"a", "b", "c"}, None):
        with pytest.raises(ValueError, match="Give a list of 3 names"):
            model.rename(names)


@pytest.mark.parametrize("features", [("--text", "body"), ("--columns", "size")])
def test_an_id_is_recognised_beside_chosen_features(features, medoidal, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for first in (0, 40):
        rows = [f"7,T{n},disk {'abc'[n % 3]} is full,{n % 3}" for n in range(first, first + 40)]
        (tmp_path / f"{first}.csv").write_text("\n".join(["shop_id,ticket_id,body,size", *rows]))
    medoidal("cluster", "0.csv", "-k", 3, *features, "-o", "a.csv", "--model", "m")
    medoidal("update", "m", "40.csv", "-o", "b.csv")
    for name, first in (("a.csv", 0), ("b.csv", 40)):
        assert pd.read_csv(name).ticket_id.tolist() == [f"T{n}" for n in range(first, first + 40)]
    pd.read_csv("40.csv")[5:].to_csv("again.csv", index=False)
    assert 'the same "ticket_id"' in medoidal("update", "m", "again.csv").err


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("kind", ["table", "texts"])
def test_one_huge_weight_leaves_its_cluster_its_traits(kind):
    table = pd.DataFrame({"x": [0.0, 1, 9, 10], "c": list("aabb")})
    texts = ["red fox runs", "red fox sits", "blue whale swims", "blue whale dives"]
    model = IMMFC(2, random_state=0)
    model.fit(table if kind == "table" else texts, sample_weight=[1e18, 1, 1, 1])
    assert model.describe().clusters[model.labels_[0]].traits
