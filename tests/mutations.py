"""Model files whose archive is sound, but whose header or arrays have been changed.

``python -m tests.mutations FOLDER ROUNDS [SEED]`` tries that many of each kind of model. It names
each one first, so that the last line tells which crashed or hung the interpreter.
"""

import faulthandler
import io
import json
import sys
import traceback
import warnings
import zipfile
from pathlib import Path

import numpy as np
from scipy.spatial.distance import cdist

from medoidal import load
from tests.kinds import KINDS, rows_of
from tests.samples import make

GROUPS = np.arange(48) % 3
VALUES = [None, True, -1, 0, 1, 2, 17, 10**6, 2**40, 10**30, -0.5, 1e300, float("nan"), "", "x"]
VALUES += [{"tuple": []}, {"list": [1]}, {"dict": []}, {"same as": 3}, {"range": [0, 10**12, 1]}]
SECONDS = 120  # for one file, with time to compile


def models():
    """A model of each kind that a file can hold, with some rows for it."""
    for kind, (_, parameters) in KINDS.items():
        X = rows_of(kind, GROUPS)
        yield kind, make("immfc", reject=True, **parameters).fit(X), X
    X, far = rows_of("numbers", GROUPS), rows_of("numbers", [3] * 12)
    for method in ("immfc-published", "spfcm", "ofcmd"):
        yield method, make(method, chunk_size=20).fit(X), X
    for metric, rows in (("mahalanobis", X), ("haversine", X[:, :2]), ("precomputed", cdist(X, X))):
        yield metric, make("kmedoids", metric=metric).fit(rows), rows
    yield "wkmeans", make("wkmeans").fit(X), X
    yield "held", make("kmedoids", "auto").partial_fit(X), X
    yield "grown", make("immfc", shape="connected").fit(X).partial_fit(far, grow=True), X
    wide = np.random.default_rng(0).integers(2, size=(80, 70), dtype=np.int8)
    yield "projected", make("immfc", 2, shape="connected").fit(wide), wide[:9]


def places(value):
    """Each container in a header, with each of its keys."""
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


def changed_header(text, rng):
    header = json.loads(text)
    spots = list(places(header["content"]))
    (parent, key), (other, other_key) = (spots[at] for at in rng.integers(len(spots), size=2))
    how, before = rng.integers(8), parent[key]
    if how == 0:
        del parent[key]
    elif how == 1:
        parent[key] = json.loads(json.dumps(other[other_key]))
    elif how < 4 and isinstance(before, int | float):
        parent[key] = [not before, before + 1, before - 1, before * 1000][rng.integers(4)]
    else:
        parent[key] = VALUES[rng.integers(len(VALUES))]
    return json.dumps(header), f"{key}: {before!s:.40} -> {how and parent[key]!s:.40}"


def changed_array(content, rng):
    array = np.load(io.BytesIO(content))
    poked = array.copy()
    if array.size and array.dtype.kind in "iuf":
        values = {"f": [np.nan, np.inf, -1, 0, 1e38], "i": [-1, -9, 1, 99, 2**30], "u": [0, 255]}
        value = rng.choice(values[array.dtype.kind]).astype(array.dtype)
        poked.flat[rng.choice([0, -1, rng.integers(array.size)])] = value
    changes = [poked] * 5 + [array[:0], array[1:], array[..., :-1], array[None], array.T]
    changes += [
        array[::-1],
        array.repeat(2, axis=0),
        array.repeat(2, axis=-1),
        np.zeros_like(array),
    ]
    if not array.dtype.names:
        changes += [array.astype(dtype) for dtype in ("i4", "i8", "f4", "f8", ">f8", "?", "U3")]
    how, stream = rng.integers(len(changes)), io.BytesIO()
    np.save(stream, changes[how])
    return stream.getvalue(), f"{array.dtype}{array.shape}: change {how}"


def mutate(members, path, rng):
    name = "header.json" if rng.random() < 0.5 else str(rng.choice(list(members)[1:]))
    content, what = (changed_header if name == "header.json" else changed_array)(members[name], rng)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for member, data in {**members, name: content}.items():
            archive.writestr(member, data)
    return f"{name} {what}"


def outcome(path, X, metric):
    try:
        model = load(path, metric=metric if callable(metric) else None)
    except ValueError as error:
        return "refused" if str(error).startswith(str(path)) else f"FAULT {error!r}"
    uses = (model.predict, model.transform, model.outlier_score, lambda _: str(model.describe()))
    for use in (*uses, lambda rows: model.partial_fit(rows, grow=True).predict(rows)):
        try:
            use(X)
        except ValueError:
            continue
        except Exception as error:
            return f"FAULT {error!r:.200} {traceback.extract_tb(error.__traceback__)[-1]}"
    return "used"


def main(folder, rounds, seed=0):
    warnings.simplefilter("ignore")
    path, rng = Path(folder) / "model", np.random.default_rng(int(seed))
    for name, model, X in models():
        model.save(path)
        with zipfile.ZipFile(path) as archive:
            members = {member: archive.read(member) for member in archive.namelist()}
        print(name, "unchanged", outcome(path, X, model.metric))
        for _ in range(int(rounds)):
            faulthandler.dump_traceback_later(SECONDS, exit=True)
            print(name, mutate(members, path, rng), end=" ", flush=True)
            print(outcome(path, X, model.metric))


if __name__ == "__main__":
    main(*sys.argv[1:])
