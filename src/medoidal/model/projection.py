"""Wide Euclidean data on its leading principal axes.

The other axes hold mostly noise, which hides a row's true neighbours, and a search is faster
without them.
"""

from dataclasses import dataclass

import numpy as np

from medoidal._base.types import Indices, Matrix, Objects, Points, Vector
from medoidal._kernels import pairwise
from medoidal.distances.base import Metric
from medoidal.distances.dense import directions

AXES = 3 * pairwise.LANES - 1  # with the origin, they fill whole panels of the distance kernel
SPARE_AXES = 16  # carried along, so that the last wanted ones converge too
ITERATIONS = 3
FITTED_ROWS = 8_192  # with a quarter as many, the last axes are mostly noise
MIDDLE_ROWS = 32
WILD_RADII = 4.0  # a row further out than this many median radii is pulled in


@dataclass(frozen=True)
class Projection(Metric):
    """Its objects are another metric's points.

    A coordinate comes from the squared distances to an origin and to a landmark on the axis. A
    matrix product would be no faster, and its last digits would depend on the batch.
    """

    landmarks: Matrix  # the origin, and then one for each axis
    radius: float  # from the origin to each of the others

    @property
    def row_bytes(self) -> int:
        return 4 * len(self.landmarks)

    def encode(self, objects: Objects, start: int = 0) -> Points:
        filled = _filled(objects, self.landmarks[0])
        squares = pairwise.between(filled, self.landmarks, pairwise.plain_terms(objects.shape[1]))
        return (squares[:, :1] - squares[:, 1:]) / np.float32(2 * self.radius)

    def between(self, rows: Points, others: Points) -> Matrix:
        return pairwise.between(rows, others, pairwise.plain_terms(rows.shape[1], root=True))

    def nearest(self, rows: Points, others: Points) -> tuple[Indices, Vector]:
        return pairwise.nearest(rows, others, pairwise.plain_terms(rows.shape[1], root=True))


@dataclass(frozen=True)
class SphericalProjection(Projection):
    """For rows that are directions, whose origin is their mean.

    A row that the axes catch little of would lie in the middle, near to everything.
    """

    def encode(self, objects: Objects, start: int = 0) -> Points:
        return directions(super().encode(objects) + np.float32(self.radius / 2))


def find_projection(metric: Metric, points: Points, rng: np.random.Generator) -> Projection | None:
    """From shuffled points, by subspace iteration (Halko, Martinsson and Tropp, 2011).

    None where the metric is not Euclidean, or the points have few dimensions as it is.
    """
    if not metric.euclidean or min(points.shape) <= AXES + SPARE_AXES:
        return None
    from scipy.linalg import qr

    # Only a rough middle is needed, but one that no wild row can move.
    points, some = points[:FITTED_ROWS], points[:: len(points) // MIDDLE_ROWS]
    middles = np.count_nonzero(~np.isnan(some), axis=0) // 2  # missing values sort last
    origin = np.nan_to_num(np.sort(some, axis=0)[middles, np.arange(len(middles))])
    if metric.spherical:  # where none is wild
        origin = _filled(points, origin).mean(axis=0)
    rows = _filled(points, origin) - origin
    radii = pairwise.between(
        rows, np.zeros_like(rows[:1]), pairwise.plain_terms(len(origin), root=True)
    )
    radius = float(np.median(radii[radii > 0])) if radii.any() else 1.0
    rows /= np.maximum(radii / WILD_RADII, radius)
    rows -= rows.mean(axis=0)
    # On 3,072 columns this takes 0.26 s, where SciPy's eigh takes 1.4 s and its svds 1.9 s.
    basis = rng.standard_normal((len(origin), AXES + SPARE_AXES), np.float32)
    for _ in range(ITERATIONS):
        # NumPy's would make four copies in float64, which are large where rows are wide.
        basis = qr(((rows @ basis).T @ rows).T, overwrite_a=True, mode="economic")[0]
    scores = rows @ basis
    axes = (basis @ np.linalg.eigh(scores.T @ scores).eigenvectors[:, -AXES:]).T
    landmarks = np.vstack([origin, origin + radius * axes])
    kind = SphericalProjection if metric.spherical else Projection
    return kind("euclidean", np.ascontiguousarray(landmarks, np.float32), radius)


def _filled(points: Matrix, fill: Vector) -> Matrix:
    return np.where(np.isnan(points), fill, points) if np.isnan(points.max(initial=0)) else points
