"""W-k-means, TW-k-means and its particle swarm: search on a sample, then pass over all rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from medoidal._base.checks import (
    check_above,
    check_integer,
    is_auto,
)
from medoidal._base.errors import TooFewRowsError
from medoidal._base.types import Block, Matrix, Survey, Vector
from medoidal.distances import ColumnMetric, Metric
from medoidal.methods.base import Hints, Method
from medoidal.methods.steps.init import Start, check_init, read_init
from medoidal.methods.steps.kmeans_rows import KMeansRows, rows_of
from medoidal.methods.steps.views import Views, read_views
from medoidal.model.diagnostics import Diagnostics
from medoidal.model.rules.nearest import NearestRule
from medoidal.model.solution import Solution, one_each
from medoidal.solvers import column_priors
from medoidal.solvers.column_weights import EntropyWeighting, PowerWeighting, Weighting
from medoidal.solvers.dispersions import scaled
from medoidal.solvers.particle_swarm import fly
from medoidal.solvers.weighted_kmeans import (
    Descent,
    Problem,
    best_of,
    descend,
    random_seeds,
    restarts,
    spread_seeds,
)
from medoidal.streaming.budget import sample_stream
from medoidal.streaming.job import Job
from medoidal.streaming.stream import Stream

SEEDS = {"k-means++": spread_seeds, "random": random_seeds}
# Every run draws the same sample, and so has the same priors and a comparable objective.
SAMPLE_SEED = 0
HELD_TOL = 1e-10  # rows in memory are run until nothing moves
TOL_A_ROW, LOOSEST_TOL = 1e-10, 1e-4  # the more a pass costs, the more it has to gain


@dataclass(frozen=True, kw_only=True)
class _WeightedKMeansMethod(Method):
    """A subclass has ``_published`` and ``_weighting``, and may search in its own way."""

    algorithm: ClassVar[str]

    views: Any = None
    init: Any = "k-means++"
    max_iter: int = 300
    tol: Any = "auto"
    sample_size: int | None = None

    @property
    def _published(self) -> bool:
        """Whether the paper's parameters were given, and its formulas apply to the letter."""
        raise NotImplementedError

    @property
    def sets_lone_rows_aside(self) -> bool:
        return super().sets_lone_rows_aside and not self._published

    def _weighting(self, rows: KMeansRows, views: Views) -> Weighting:
        raise NotImplementedError

    def check(self) -> None:
        super().check()
        check_integer("max_iter", self.max_iter, 1)
        check_init(self.init, tuple(SEEDS))
        if not is_auto(self.tol):
            check_above("tol", self.tol, 0, or_equal=True)
        if self.sample_size is not None:
            check_integer("sample_size", self.sample_size, 1)

    def fit_metric(self, survey: Survey) -> Metric:
        if survey.schema.kind not in ("numbers", "table"):
            raise ValueError(
                f"{self.title} weighs the columns of dense data, and cannot take "
                f"{survey.schema.kind} input. Use IMMFC, or give an array or a table."
            )
        read_views(self.views, survey.schema)  # refused before any pass
        return super().fit_metric(survey)

    def new_stream(self, metric: Metric, n_rows: int | None, seed: int) -> Stream:
        return sample_stream(metric, self.most_clusters, SAMPLE_SEED, self.sample_size)

    def _prior(self, rows: KMeansRows, automatic: Callable[[], Vector]) -> Vector:
        if is_auto(self.scale):
            return automatic()
        return rows.priors.standardised() if self.scale else rows.priors.shared_unit()

    def _search(self, rows: KMeansRows, weighting: Weighting, start: Start) -> list[Descent]:
        """The best runs on the sample, the last being the best of all."""
        raise NotImplementedError

    def _best_restart(
        self, rows: KMeansRows, weighting: Weighting, start: Start, n_init: int
    ) -> list[Descent]:
        return [best_of(self._starts(rows, weighting, start, n_init))] if start.name else []

    def _starts(
        self, rows: KMeansRows, weighting: Weighting, start: Start, n: int
    ) -> list[Descent]:
        job, seeds = rows.job, SEEDS[start.name or "k-means++"]
        rng = np.random.default_rng(job.seed)
        return restarts(rows.search, weighting, job.k, n, self.max_iter, rng, rows.parallel, seeds)

    def solve(self, job: Job, hints: Hints) -> Solution:
        rows, views = KMeansRows(job), read_views(self.views, job.schema)
        cells = rows.metric.cells
        views = views._replace(of_columns=views.of_columns[cells.features])
        weighting, start = self._weighting(rows, views), read_init(self.init, job, tuple(SEEDS))
        leaders = self._search(rows, weighting, start)
        final = self._finish(rows, weighting, start, leaders[-1] if leaders else None)
        if final.n_filled < job.k:
            raise TooFewRowsError(job.k, final.n_filled)
        unit = job.metric.unit**2 if self._published else 1.0
        formulas = "by its published formulas" if self._published else "with column priors"
        diagnostics = Diagnostics(
            f"{self.algorithm}, {formulas}",
            final.objective * unit,
            len(final.objectives),
            objective_history=np.array(final.objectives) * unit,
            feature_weights=cells.by_feature(final.weights.columns),
            feature_importances=cells.by_feature(importances(final)),
            view_weights=self._view_weights(final, views),
            view_names=views.names,
            best_objectives=np.array([run.objective for run in leaders]) * unit,
        )
        return self._solution_of(rows.metric, final, diagnostics)

    def _view_weights(self, final: Descent, views: Views) -> Vector:
        return final.weights.views

    def _finish(
        self, rows: KMeansRows, weighting: Weighting, start: Start, found: Descent | None
    ) -> Descent:
        job, earlier = rows.job, list[float]()
        if found is None:
            centres, weights = given_centres(rows, start), weighting.start(rows.typical.spread)
        else:
            if len(rows.search.filled) == len(job.sample) and job.complete:
                earlier = found.objectives
            elif len(rows.search.filled) < len(job.sample) / 2 and not job.complete:
                # Iterations on the whole sample spare passes over the source.
                problem = rows.problem(len(job.sample))
                found = problem.descend(weighting, found.centres, found.weights, self.max_iter)
            centres, weights = found.centres, found.weights
        usual = HELD_TOL if job.complete else min(TOL_A_ROW * job.stream.n_rows, LOOSEST_TOL)
        tol = usual if is_auto(self.tol) else float(self.tol)
        scan, categories = rows.scan, rows.categories
        return descend(scan, categories, weighting, centres, weights, self.max_iter, tol, earlier)

    def _solution_of(
        self, metric: ColumnMetric, final: Descent, diagnostics: Diagnostics
    ) -> Solution:
        """Distances are Euclidean with weights that add up to 1: on standardised columns by
        default, and on the columns as they are under the published formulas."""
        squares = final.weights.factors**2
        unit = metric.unit / np.sqrt(squares.sum() or 1) if self._published else 1.0
        weighted = replace(metric, weights=squares, score_unit=float(unit))
        points = scaled(final.centres, weighted.multipliers)
        centres = Block(
            metric.decode(final.centres), points, np.ones(len(points)), np.full(len(points), -1)
        )
        return one_each(weighted, NearestRule(points), centres, diagnostics)


@dataclass(frozen=True, kw_only=True)
class WKMeansMethod(_WeightedKMeansMethod):
    name = "wkmeans"
    algorithm = "W-k-means"

    beta: Any = "auto"
    n_init: int = 8

    @property
    def _published(self) -> bool:
        return not is_auto(self.beta)

    def check(self) -> None:
        super().check()
        check_integer("n_init", self.n_init, 1)
        if self._published:
            check_above("beta", self.beta, 1)

    def _weighting(self, rows: KMeansRows, views: Views) -> Weighting:
        if self._published:
            even = np.ones(len(views.of_columns))
            return PowerWeighting(even, float(self.beta), relative=False, padding=0.0)
        # Its weights undo any scaling by themselves, so there is no unit to choose.
        return column_priors.default_power(self._prior(rows, rows.priors.standardised))

    def _search(self, rows: KMeansRows, weighting: Weighting, start: Start) -> list[Descent]:
        return self._best_restart(rows, weighting, start, self.n_init)

    def _view_weights(self, final: Descent, views: Views) -> Vector:
        return np.bincount(views.of_columns, final.weights.columns)


@dataclass(frozen=True, kw_only=True)
class _TwoLevelMethod(_WeightedKMeansMethod):
    eta: Any = "auto"
    lam: Any = "auto"

    @property
    def _published(self) -> bool:
        return not (is_auto(self.eta) and is_auto(self.lam))

    def check(self) -> None:
        super().check()
        for name, value in (("eta", self.eta), ("lam", self.lam)):
            if not is_auto(value):
                check_above(name, value, 0)

    def _weighting(self, rows: KMeansRows, views: Views) -> Weighting:
        job = rows.job
        if not self._published:
            prior = self._prior(rows, lambda: rows.priors.likelier(job.k, rows.parallel))
            return column_priors.default_entropy(prior, views.of_columns)
        spread, unit = rows.typical.spread, job.metric.unit**2
        usual = float(spread.overall.mean() * spread.mass) or 1.0
        eta, lam = (
            automatic * usual if is_auto(given) else float(given) / unit
            for given, automatic in (
                (self.eta, column_priors.default_eta(job.schema.width)),
                (self.lam, column_priors.LAMBDA),
            )
        )
        even = np.ones(len(views.of_columns)), np.ones(len(views.names))
        return EntropyWeighting(*even, views.of_columns, eta, lam, relative=False)


@dataclass(frozen=True, kw_only=True)
class TWKMeansMethod(_TwoLevelMethod):
    name = "twkmeans"
    algorithm = "TW-k-means"

    n_init: int = 8

    def check(self) -> None:
        super().check()
        check_integer("n_init", self.n_init, 1)

    def _search(self, rows: KMeansRows, weighting: Weighting, start: Start) -> list[Descent]:
        return self._best_restart(rows, weighting, start, self.n_init)


@dataclass(frozen=True, kw_only=True)
class PSOTWKMeansMethod(_TwoLevelMethod):
    name = "pso-twkmeans"
    algorithm = "particle-swarm search of TW-k-means"

    n_particles: int = 8
    n_generations: int = 8

    def check(self) -> None:
        super().check()
        check_integer("n_particles", self.n_particles, 1)
        check_integer("n_generations", self.n_generations, 0)

    def _search(self, rows: KMeansRows, weighting: Weighting, start: Start) -> list[Descent]:
        problem = rows.search
        starts = self._starts(rows, weighting, start, self.n_particles)
        if start.name is None:
            centres, weights = given_centres(rows, start), weighting.start(problem.spread)
            starts[0] = problem.descend(weighting, centres, weights, self.max_iter)
        rng = np.random.default_rng([rows.job.seed, 1])
        return fly(
            problem, weighting, starts, self.n_generations, self.max_iter, rng, rows.parallel
        )


def importances(descent: Descent) -> Vector:
    """Each column's share of the squared distance between two random rows."""
    shares: Vector = descent.weights.factors**2 * descent.spread.overall
    return shares


def given_centres(rows: KMeansRows, start: Start) -> Matrix:
    """The centres that ``init`` names, with overall means and modes for missing values."""
    overall = rows.typical.centre
    if start.points is not None:
        return np.where(np.isnan(start.points), overall, start.points)
    assert start.memberships is not None
    sample, centres = rows_of(rows.metric, rows.job.sample), overall.repeat(rows.job.k, axis=0)
    for cluster, shares in enumerate(start.memberships[rows.job.sample.row_ids].T):
        if shares.any():
            members = sample._replace(weights=sample.weights * shares).take(np.flatnonzero(shares))
            centres[cluster] = Problem.of(members, rows.categories).centre[0]
    return centres
