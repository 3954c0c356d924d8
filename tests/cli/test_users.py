"""What the command tells its users, and what it keeps them from."""

import json
import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist, pdist

from medoidal import KMedoids, load
from medoidal.cli import fitting
from tests.estimators.test_unrelated_columns import groups
from tests.samples import blobs

GROUP = np.arange(120) % 2


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "100")
    rng = np.random.default_rng(0)
    columns = {f"measurement_{at}": rng.normal(size=120).round(3) for at in range(6)}
    columns |= {"age": rng.normal(25 + 40 * GROUP, 1).round(), "kind": np.array(["a", "b"])[GROUP]}
    table = pd.DataFrame({"code": [f"={at:03}" for at in range(120)], **columns})
    table.to_csv("t.csv", index=False)
    return table


FIT = ("cluster", "t.csv", "-k", 2, "--id", "code", "--label", "kind", "--no-scale")


def test_a_row_without_a_cluster_earns_no_score(medoidal, table):
    medoidal(*FIT, "--model", "m")
    strangers = table.assign(age=500, kind="c")
    pd.concat([table, strangers]).to_csv("new.csv", index=False)
    summary = json.loads(
        medoidal("predict", "m", "new.csv", "--reject", "-o", "o.csv", "--json").out
    )
    assert summary["rejected"] >= 120
    placed = 1 - summary["rejected"] / 240
    assert list(summary["scores"].values()) == pytest.approx([placed] * 5)
    again = json.loads(medoidal("evaluate", "o.csv", "new.csv", "--label", "kind", "--json").out)
    assert again == {"rows": 240, **summary["scores"]}
    strangers.to_csv("new.csv", index=False)
    assert "accuracy 0.000" in medoidal("predict", "m", "new.csv", "--reject").out


def test_classes_are_read_as_categories_are(medoidal, table):
    table.loc[:3, "kind"] = [" A", "B ", "?", "NA"]
    table.to_csv("t.csv", index=False)
    said = medoidal(*FIT).out
    assert "accuracy 1.000" in said
    assert "Not scored, for want of a true class: 2 rows" in said


def test_evaluate_checks_the_ids_and_needs_no_other_column(medoidal, table):
    table.assign(age=["forty", *table["age"][1:]]).to_csv("messy.csv", index=False)
    medoidal(*FIT, "-o", "o.csv")
    assert "accuracy 1.000" in medoidal("evaluate", "o.csv", "messy.csv", "--label", "kind").out
    pd.read_csv("o.csv").sort_values("cluster").to_csv("o.csv", index=False)
    assert "order" in medoidal("evaluate", "o.csv", "t.csv", "--label", "kind").err


def test_the_summary_shows_whole_cells_and_the_telling_ones_first(medoidal):
    lines = medoidal(*FIT).out.splitlines()
    typical = [line for line in lines if "age=" in line]
    assert [(": age=" in line, line.endswith(" more")) for line in typical] == [(True, True)] * 2
    assert max(map(len, lines)) <= 100


def test_the_summary_lists_no_run_of_nameless_numbers(medoidal):
    np.save("wide.npy", np.c_[np.zeros((120, 40)), GROUP])
    said = medoidal("cluster", "wide.npy", "-k", 2).out
    assert "0, 0" not in said
    assert "- column 40 is " in said


@pytest.mark.parametrize("matrix", [lambda X: cdist(X, X), pdist])
def test_a_matrix_of_distances_is_clustered_as_in_python(medoidal, matrix):
    X, _ = blobs(90)
    np.save("d.npy", matrix(X))
    np.save("new.npy", cdist(X[:7], X))
    options = ("--metric", "precomputed", "--method", "kmedoids", "--exemplars", "e.csv")
    assert not medoidal("cluster", "d.npy", "-k", 3, *options, "-o", "o.csv", "--model", "m").err
    model = KMedoids(3, metric="precomputed", random_state=0).fit(matrix(X))
    assert pd.read_csv("o.csv")["cluster"].tolist() == model.labels_.tolist()
    assert pd.read_csv("e.csv")["row"].tolist() == model.medoid_indices_.tolist()
    medoidal("predict", "m", "new.npy", "-o", "o.csv")
    assert pd.read_csv("o.csv")["cluster"].tolist() == model.labels_[:7].tolist()


def test_a_model_reads_as_its_fit_did_whatever_its_parameters_say(medoidal):
    np.save("rows.npy", X := blobs(90)[0])
    model = KMedoids(3, random_state=0).fit(X)
    model.save("m", predict_only=True)
    load("m").set_params(metric="precomputed").save("m")
    medoidal("predict", "m", "rows.npy", "-o", "o.csv")
    assert pd.read_csv("o.csv")["cluster"].tolist() == model.labels_.tolist()


@pytest.mark.parametrize(("groups", "scaling"), [(30, "shared"), (0, "standard")])
def test_nameless_coordinates_keep_their_proportions(medoidal, groups, scaling):
    rng = np.random.default_rng(0)
    x = rng.normal(groups * rng.integers(-1, 2, 900), 1 if groups else 25)
    np.savetxt("xy.txt", np.c_[x, rng.normal(8 * rng.integers(2, size=900))].astype("f4"))
    ran = medoidal("cluster", "xy.txt", "-k", 2, "--json")
    assert (json.loads(ran.out)["metric_settings"]["scaling"], ran.err) == (scaling, "")


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("-k 0", "from 1 to"),
        ("-k 5..2", "like 2..60"),
        ("-k 500", "120 distinct rows. Ask"),
        ("--model -", "standard output"),
        ("--report -", "standard output"),
        ("--memberships", "needs -o"),
        ("--checkpoint t.csv", "Name a folder"),
        ("--param executor=x", "It has chunk_size"),
        ("--shape round", "--shape must"),
        ("--metric precomputed", ".npy"),
    ],
)
def test_a_wrong_option_is_explained_in_the_commands_words(medoidal, words, said):
    ran = medoidal(*FIT, *words.split())
    assert said in ran.err
    assert (ran.status > 0, list(map(str, Path().iterdir()))) == (True, ["t.csv"])


def test_an_unexpected_error_is_one_line_too(medoidal, monkeypatch):
    monkeypatch.setattr(fitting, "summarise", lambda *_: {}["key"])
    ran = medoidal(*FIT, "-o", "o.csv")
    assert (ran.status, ran.err.count("\n"), list(map(str, Path().iterdir()))) == (1, 1, ["t.csv"])
    monkeypatch.setenv("MEDOIDAL_TRACEBACK", "1")
    with pytest.raises(KeyError):
        medoidal(*FIT)


def test_an_update_does_not_overwrite_one_that_ended_meanwhile(medoidal, monkeypatch):
    medoidal(*FIT, "--model", "m")
    before, open_data = Path("m").read_bytes(), fitting.open_data
    monkeypatch.setattr(fitting, "open_data", lambda *a: os.utime("m", (0, 0)) or open_data(*a))
    assert "Another run" in medoidal("update", "m", "t.csv", "--again").err
    assert Path("m").read_bytes() == before


def test_the_model_is_saved_though_nobody_reads_the_output(medoidal, monkeypatch):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as pipe, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", pipe)
        assert medoidal(*FIT, "-o", "-", "--model", "m").status == 0
    assert Path("m").exists()


def test_names_may_hold_commas_or_be_those_of_the_output(medoidal, table):
    table.rename(columns={"age": "age, years", "kind": "status"}).to_csv("t.csv", index=False)
    chosen = ("--columns", "age, years", "--columns", "measurement_0, measurement_1")
    options = ("--label", "status", "--no-scale", "-o", "o.csv", "--keep-columns", "--json")
    summary = json.loads(medoidal("cluster", "t.csv", "-k", 2, *chosen, *options).out)
    assert list(summary["columns"]) == ["age, years", "measurement_0", "measurement_1"]
    assert "accuracy 1.000" in medoidal("evaluate", "o.csv", "--label", "status").out


def test_a_category_that_the_fit_went_without_is_named(medoidal):
    groups()[0].to_csv("groups.csv", index=False)
    printed = medoidal("cluster", "groups.csv", "--report", "r.html").out
    assert "Given no weight by the fit: region." in printed
    assert "Given no weight" in Path("r.html").read_text("utf-8")
    assert "no_weight" not in json.loads(medoidal(*FIT, "--json").out)
