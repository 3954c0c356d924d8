"""What all estimators share: they differ only in their stream and their last step."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)
from sklearn.exceptions import NotFittedError
from sklearn.utils import ClassifierTags

from medoidal._limits import MAX_CLUSTERS
from medoidal._parallel import Workers, one_blas_thread
from medoidal._types import Batch, Block, Indices, Matrix, Result, Survey, Vector
from medoidal.data import Source, WidthError, as_source
from medoidal.distances import Metric, fit_metric
from medoidal.estimators import storage
from medoidal.estimators.core.attributes import FittedAttributes
from medoidal.estimators.core.checks import (
    TooFewRowsError,
    check_choice,
    check_integer,
    checked_weights,
    seed_from,
)
from medoidal.estimators.core.intake import Intake
from medoidal.estimators.core.labelling import Detail, Labeller, Labels, label_then, tally
from medoidal.estimators.core.solution import Job, Solution
from medoidal.estimators.core.state import State
from medoidal.estimators.explain.auto_k import ks_to_try
from medoidal.estimators.explain.describe import Description, describe
from medoidal.estimators.explain.outliers import gate_of, reach_of, reject_quantile
from medoidal.estimators.last_step import last_step
from medoidal.estimators.resuming import fit_with_checkpoint, with_files
from medoidal.estimators.updates.new_groups import find_groups
from medoidal.streaming.feed import Feed
from medoidal.streaming.held import HeldSource, hold
from medoidal.streaming.parts import Pass, span_rows
from medoidal.streaming.stream import Stream

if TYPE_CHECKING:
    from medoidal.distances.precomputed import Precomputed

# partial_fit copies a batch up to this size to label it later, and labels a larger one at once.
LAST_BATCH_BYTES = 128 << 20


class Clusterer(
    FittedAttributes, ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator
):
    """A subclass stores its parameters, and has ``_new_stream`` and ``_solve``."""

    n_clusters: Any
    random_state: Any
    # For estimators to which a parameter does not apply.
    metric: Any = "auto"
    metric_params: Any = None
    scale: Any = "auto"
    reject: bool | float = False
    n_jobs: int | None = None
    executor: Any = None
    checkpoint: str | os.PathLike[str] | None = None
    compute_labels: bool = True
    verbose: bool = False

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of ``X``: an array, a table, a list, a path or the result of ``read``.

        ``y`` is ignored. A row with a weight of zero is labelled, but has no part in the fit.
        """
        matrix, source, weights = self._checked_input(X, sample_weight)
        intake = self._intake(matrix)
        with one_blas_thread():
            state = self._fit_state(intake, source, weights)
            state.absorbed = with_files((), source)
            if matrix is not None:
                reach_of(state, intake.workers)  # while there are distances to measure it by
            if self.compute_labels:
                state.labels, state.loss = self._tally(state, source, weights)
        self._state = state if matrix is None else storage.without_matrix(state)
        return self

    def partial_fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        again: bool = False,
        grow: bool = False,
    ) -> Self:
        """Take in more rows. The last step of the fit waits until the model is used.

        A file that the model has already absorbed is refused unless ``again`` is set. With
        ``grow``, groups of rows that the model rejects become new clusters, with new numbers.
        """
        self._check_parameters()
        if self.metric == "precomputed":
            raise ValueError('partial_fit needs the rows themselves, not metric="precomputed".')
        known: State | None = vars(self).get("_state")
        if known is not None and known.stream is None:
            raise ValueError("This model was saved as predict-only, so it cannot take more rows.")
        source = self._source(X, None, known)
        weights = checked_weights(sample_weight, source.n_rows)
        if source.n_rows == 0:
            return self
        self._check_rows(source.n_rows + (known.n_rows if known else 0))
        absorbed = with_files(known.absorbed if known else (), source, again)
        intake = self._intake(None)
        with one_blas_thread():
            if known is None:
                state = intake.first_batch(source, weights, seed_from(self.random_state))
            else:
                groups = self._new_groups(source, weights) if grow else ()
                state = intake.next_batch(known, source, weights)
                state.new_groups += groups
            state.absorbed = absorbed
            if self.compute_labels and source.n_rows * state.metric.row_bytes > LAST_BATCH_BYTES:
                state = self._solved(state, None)
                state.labels = self._tally(state, source, None)[0]
            elif self.compute_labels:
                state.last_batch = hold(source, None, source.n_rows)
        self._state = state
        return self

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Indices:
        """Fit, and return each row's cluster."""
        self.fit(X, sample_weight=sample_weight)
        return self.labels_ if self.compute_labels else self.predict(X)

    def predict(self, X: Any) -> Indices:
        """Each row's cluster, or -1 for a row that has no values or is rejected."""
        return self._collect(X, "cluster", _clusters, np.int32)

    def transform(self, X: Any) -> Matrix:
        """Each row's distance to each cluster, shape (rows, k)."""
        return self._collect(X, "distances", _details, np.float64)

    def outlier_score(self, X: Any) -> Vector:
        """How far each row is from the rows of the fit, over how far ordinary ones are.

        ``reject`` refuses the rows that score above 1. A row with no values scores 0.
        """
        return self._collect(X, "outlier score", _details, np.float64)

    def describe(
        self, *, sizes: Any = None, exemplars: int = 3, distances: Any = None
    ) -> Description:
        """Each cluster's size, exemplars, tightness, closest rival and distinguishing traits.

        It reads no data. ``sizes`` are exact counts of rows to show, ``exemplars`` is how many to
        list for a cluster, and ``distances`` is the matrix of a fit with metric="precomputed".
        """
        check_integer("exemplars", exemplars, 1)
        with one_blas_thread():
            return describe(self._with_distances(distances), sizes, exemplars, self._workers())

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the weighted sum of the distances from rows to their clusters."""
        source, labeller = self._labelling(X, "cluster")
        weights = checked_weights(sample_weight, source.n_rows)
        reading = self._reading(source, labeller, weights=weights)
        return -sum(loss for _, loss in reading.each_batch(partial(tally, labeller)))

    def iter_labels(
        self,
        X: Any,
        then: Callable[[Batch, Labels], Result],
        detail: Detail = "cluster",
        *,
        whole: bool = False,
        start: int = 0,
    ) -> Iterator[Result]:
        """Label ``X`` in bounded memory, and give ``then(batch, labels)`` for each batch in turn.

        ``then`` runs on the workers. With ``whole``, batches carry all of the input's columns.
        Rows before ``start`` are passed over.
        """
        source, labeller = self._labelling(X, detail)
        reading = self._reading(source, labeller, whole=whole, start=start)
        return reading.each_batch(partial(label_then, labeller, then))

    def save(self, path: str | os.PathLike[str], *, predict_only: bool = False) -> int:
        """Write the model to a file that ``medoidal.load`` opens, whole or not at all.

        A model holds real rows of the data, and this returns how many. With ``predict_only`` it
        keeps just what ``predict`` needs, and cannot be updated or described.
        """
        try:
            state = self._finished()
        except TooFewRowsError:
            if predict_only:
                raise
            state = self._state
        if reject_quantile(self.reject) and state.solution is not None:
            reach_of(state, self._workers())
        return storage.save(self, state, path, predict_only)

    def _new_stream(self, metric: Metric, n_rows: int | None, seed: int) -> Stream:
        """An empty stream, for ``n_rows`` rows or, under ``partial_fit``, an unknown number."""
        raise NotImplementedError

    def _solve(self, job: Job) -> Solution:
        """The last step. It raises TooFewRowsError if the rows cannot make ``job.k`` clusters."""
        raise NotImplementedError

    def _check_parameters(self) -> None:
        self._check_n_clusters()
        reject_quantile(self.reject)
        check_choice("scale", self.scale, ("auto", True, False))
        if self.n_jobs is not None:
            check_integer("n_jobs", self.n_jobs, -1024, 1024)
            if self.n_jobs == 0:
                raise ValueError("n_jobs cannot be 0. Use None for all cores.")

    def _checked_input(
        self, X: Any, sample_weight: Any
    ) -> tuple["Precomputed | None", Source, Vector | None]:
        self._check_parameters()
        matrix = self._precomputed(X, None)
        source = self._source(X, matrix, None)
        weights = checked_weights(sample_weight, source.n_rows)
        if source.n_rows == 0:
            raise ValueError("X has 0 sample(s) while a minimum of 1 is required.")
        if weights is not None and not weights.any():
            raise ValueError("Every sample_weight is zero. At least one must be above zero.")
        self._check_rows(source.n_rows)
        return matrix, source, weights

    def _check_n_clusters(self) -> None:
        if self._ks is None:
            check_integer("n_clusters", self.n_clusters, 1, MAX_CLUSTERS)
        elif not isinstance(getattr(self, "init", ""), str):
            raise ValueError("An init that is not a name fixes k, so n_clusters must be a number.")

    def _check_rows(self, n_rows: int) -> None:
        """A method that holds all rows refuses too many here, before any work."""

    @property
    def _ks(self) -> Sequence[int] | None:
        """The ks to choose from, or None where k is given."""
        return ks_to_try(self.n_clusters, storage.method_name(self))

    @property
    def _most_clusters(self) -> int:
        """The k that a stream must be large enough for."""
        return int(self.n_clusters) if (ks := self._ks) is None else ks[-1]

    def _job(self, state: State, feed: Feed | None) -> Job:
        assert state.stream is not None
        k, sample = self._most_clusters, state.stream.sample()
        if sample is None:
            raise TooFewRowsError(k, 0)
        return Job(k, state.metric, state.schema, state.stream, sample, self._workers(), feed)

    def _fit_metric(self, survey: Survey) -> Metric:
        return fit_metric(self.metric, survey, params=self.metric_params, scale=self.scale)

    def _workers(self) -> Workers:
        return Workers.of(self.n_jobs, self.executor, self.verbose)

    def _intake(self, matrix: Metric | None) -> Intake:
        fitter = self._fit_metric if matrix is None else lambda _: matrix
        return Intake(self._workers(), fitter, self._new_stream)

    def _fit_state(self, intake: Intake, source: Source, weights: Vector | None) -> State:
        def solve(state: State) -> State:
            return self._solved(state, Feed(source, state.metric, intake.workers, weights))

        if self.checkpoint is not None:
            return fit_with_checkpoint(self, intake, source, weights, solve)
        state = intake.begin(source, seed_from(self.random_state), alone=True)
        return solve(intake.absorb(state, source, weights))

    def _solved(self, state: State, feed: Feed | None) -> State:
        """The state after the last step. Held rows stay held, as more may follow."""
        if state.held:
            state = replace(self._intake(None).release(state), held=state.held)
        assert state.stream is not None
        state = replace(state, stream=state.stream.settled())
        job = self._job(state, feed)
        solution = last_step(state, job, self._solve, self._ks)
        state = replace(state, solution=solution, previous=None, new_groups=())
        if state.last_batch is not None:
            labels = self._tally(state, HeldSource(state.schema, state.last_batch), None)[0]
            state = replace(state, labels=labels, last_batch=None)
        return state

    def _known(self) -> State:
        if "_state" not in vars(self):
            raise NotFittedError(f"This {type(self).__name__} has no rows yet. Call fit first.")
        return self._state

    def _finished(self) -> State:
        state = self._known()
        if state.solution is None:
            with one_blas_thread():
                vars(state).update(vars(self._solved(state, None)))
        return state

    def _new_groups(self, source: Source, weights: Vector | None) -> tuple[Block, ...]:
        try:
            state = self._finished()
        except TooFewRowsError:
            return ()
        return find_groups(state, Feed(source, state.metric, self._workers(), weights), self.reject)

    def _with_distances(self, distances: Any) -> State:
        """The finished state, which has its precomputed matrix again if that is given."""
        state = self._finished()
        if distances is None:
            return state
        matrix = self._precomputed(distances, None)
        if matrix is None or matrix.n_rows != state.n_rows:
            raise ValueError('distances must be the matrix of a fit with metric="precomputed".')
        return replace(state, metric=matrix, solution=replace(self._solution, metric=matrix))

    def _precomputed(self, X: Any, columns: int | None) -> "Precomputed | None":
        if self.metric != "precomputed":
            return None
        from medoidal.distances.precomputed import Precomputed

        return Precomputed.of(X, columns)

    def _source(self, X: Any, matrix: "Precomputed | None", state: State | None) -> Source:
        if matrix is not None:
            return as_source(np.arange(matrix.n_rows)[:, None])
        try:
            return as_source(X, like=state.schema if state else None, objects=callable(self.metric))
        except WidthError as error:
            raise ValueError(
                f"X has {error.found} features, but {type(self).__name__} is expecting "
                f"{error.expected} features as input."
            ) from None

    def _labeller(self, state: State, detail: Detail) -> Labeller:
        gated = detail == "outlier score" or reject_quantile(self.reject)
        gate = gate_of(state, self.reject, self._workers()) if gated else None
        assert state.solution is not None
        return Labeller(state.solution.metric, state.solution.rule, state.solution.k, detail, gate)

    def _labelling(self, X: Any, detail: Detail) -> tuple[Source, Labeller]:
        state = self._finished()
        matrix, labeller = self._precomputed(X, state.n_rows), self._labeller(state, detail)
        if (
            state.metric.name == "dtw"
            and not state.schema.columns
            and state.schema.kind == "numbers"
        ):
            # The series of the fit happened to be of one length, which these need not be.
            state = replace(state, schema=replace(state.schema, kind="series", width=1))
        source = self._source(X, matrix, state)
        return source, labeller if matrix is None else replace(labeller, metric=matrix)

    def _reading(self, source: Source, labeller: Labeller, **options: Any) -> Pass:
        span = span_rows(labeller.metric.row_bytes)
        return Pass("Labelling", source, self._workers(), span, **options)

    def _tally(self, state: State, source: Source, weights: Vector | None) -> tuple[Indices, float]:
        labeller = self._labeller(state, "cluster")
        labels, done, total = np.empty(source.n_rows, np.int32), 0, 0.0
        reading = self._reading(source, labeller, weights=weights)
        for clusters, loss in reading.each_batch(partial(tally, labeller)):
            labels[done : done + len(clusters)] = clusters
            done, total = done + len(clusters), total + loss
        return labels, total

    def _collect(
        self, X: Any, detail: Detail, pick: Callable[[Batch, Labels], Matrix], dtype: type
    ) -> Matrix:
        source, labeller = self._labelling(X, detail)
        rows, done = source.n_rows, 0
        wide = detail in ("memberships", "distances")
        answers: Matrix = np.empty((rows, labeller.k) if wide else rows, dtype)
        for part in self._reading(source, labeller).each_batch(partial(label_then, labeller, pick)):
            answers[done : done + len(part)] = part
            done += len(part)
        return answers

    def __sklearn_is_fitted__(self) -> bool:
        return "_state" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        precomputed = self.metric == "precomputed"
        tags.input_tags.pairwise = tags.input_tags.positive_only = precomputed
        tags.input_tags.allow_nan = tags.input_tags.sparse = not precomputed
        return tags

    def __sklearn_clone__(self) -> Self:
        """A clone shares the executor, which cannot be copied."""
        if self.executor is None:
            return super().__sklearn_clone__()  # type: ignore[no-any-return]
        bare = object.__new__(type(self))
        bare.__dict__ = {**vars(self), "executor": None}
        return bare.__sklearn_clone__().set_params(executor=self.executor)  # type: ignore[no-any-return]

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        return {**state, "executor": None} if "executor" in state else state


class FuzzyClusterer(Clusterer):
    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        # scikit-learn's checks read this of whatever has predict_proba.
        tags.classifier_tags = ClassifierTags(multi_class=self.n_clusters != 2)
        return tags

    def predict_proba(self, X: Any) -> Matrix:
        """Each row's membership in each cluster, shape (rows, k). Rows sum to 1."""
        return self._collect(X, "memberships", _details, np.float64)


def _clusters(_: Batch, labels: Labels) -> Indices:
    return labels.cluster


def _details(_: Batch, labels: Labels) -> Matrix:
    assert labels.detail is not None
    return labels.detail
