import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform
from sklearn.metrics import silhouette_samples

from medoidal._base.parallel import SERIAL
from medoidal.evaluation import layout
from medoidal.selection.graph_sample import sample_of_matrix
from medoidal.selection.structure import examine
from medoidal.solvers.silhouettes import silhouette_path, silhouettes_by_means
from tests.samples import blobs


def distances(X):
    return squareform(pdist(X)).astype(np.float32)


def test_each_cluster_gets_its_mean_silhouette():
    X, truth = blobs(150, 3, gap=5)
    widths = silhouette_samples(X, truth)
    sample = sample_of_matrix(distances(X), np.ones(150))
    found = examine(sample.metric, sample.rows, truth, 3, True, SERIAL)
    assert found.silhouettes == pytest.approx(np.bincount(truth, widths) / 50, abs=1e-4)


def test_a_plane_is_laid_out_as_it_is():
    X = blobs(100, 3, width=2)[0]
    assert pdist(layout.flatten(distances(X))) == pytest.approx(pdist(X), abs=1e-3)


@pytest.mark.parametrize("places", [[0], [0, 3], [1, 1, 1, 1], [0, 1, 5], [0, 0, 0, 2, 2]])
def test_a_point_or_a_line_is_laid_out_as_it_is(places):
    X = np.array(places)[:, None]
    flat = layout.flatten(distances(X))
    assert flat.shape == (len(X), 2)
    assert pdist(flat) == pytest.approx(pdist(X), abs=1e-3)


def test_clusters_that_a_plane_would_mix_are_unfolded():
    rng, truth = np.random.default_rng(0), np.arange(300) % 25
    matrix = distances(10 * np.eye(25)[truth] + rng.normal(size=(300, 25)))
    flat = layout.flatten(matrix)
    assert layout.mixes_clusters(matrix, flat, truth)
    assert not layout.mixes_clusters(matrix, layout.unfold(matrix, flat, 12), truth)


@pytest.mark.parametrize("strip", [100, 1_000])
def test_silhouettes_by_means_are_those_of_squared_distances(strip, monkeypatch):
    monkeypatch.setattr("medoidal.solvers.silhouettes.STRIP_SUMS", strip)
    X, truth = blobs(150, 3, gap=3)
    widths = silhouettes_by_means(X.astype(np.float32), np.ones(150), truth)
    assert widths == pytest.approx(silhouette_samples(X, truth, metric="sqeuclidean"), abs=1e-3)


def test_silhouettes_along_a_path_are_those_of_each_labelling():
    X, truth = blobs(150, 3, gap=3)
    path = [truth.clip(0, 1), truth, truth + (truth == 2) * (np.arange(150) < 75), truth % 2]
    for labels, widths in zip(path, silhouette_path(distances(X), np.ones(150), path), strict=True):
        assert widths == pytest.approx(silhouette_samples(X, labels), abs=1e-4)
