"""What a method is: its parameters, and the four hooks that a fit calls in turn.

They are ``check``, ``fit_metric``, ``new_stream`` and ``solve``.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import Any, ClassVar

from medoidal._base.checks import check_choice, check_integer
from medoidal._base.errors import InputError, Option, Wording
from medoidal._base.limits import MAX_CLUSTERS
from medoidal._base.method_names import METHODS
from medoidal._base.types import Block, Indices, Survey
from medoidal.distances import Metric, fit_metric
from medoidal.model.outliers import reject_quantile
from medoidal.model.solution import Solution
from medoidal.selection.auto_k import ks_to_try, offers_choice, planned_k
from medoidal.selection.graph_sample import GraphSample
from medoidal.streaming.job import Job
from medoidal.streaming.stream import Stream

# These decide what is kept of the rows, so they cannot change between batches.
FIXED = (
    "metric",
    "metric_params",
    "scale",
    "feature_weights",
    "chunk_size",
    "sample_size",
    "radius",
    "embed",
)

OldLabels = Callable[[Block], Indices]


@dataclass(frozen=True)
class Hints:
    """What earlier work offers the last step. A method takes what it can use, which may be none."""

    graph: GraphSample | None = None  # on which ``job.k`` has just been chosen
    shape: str | None = None  # of an earlier solution, whose clusters are to be found again
    labels: OldLabels | None = None  # that solution's, to start from

    @staticmethod
    def at_k_of(earlier: Solution) -> "Hints":
        """Among categories a shape shows only at the tree's own k, so one once found is kept."""
        found = earlier.metric.has_categories and earlier.diagnostics.shape == "connected"
        return Hints(shape="connected" if found else None)


@dataclass(frozen=True, kw_only=True)
class Method(ABC):
    """Its fields are the parameters that a model file keeps. The estimator documents them."""

    name: ClassVar[str]
    # A method that reduces each chunk to k centres must know k before it reads a row.
    chooses_k: ClassVar[bool] = True
    holds_all_distances: ClassVar[bool] = False

    n_clusters: Any = 8
    scale: Any = "auto"
    reject: Any = False
    compute_labels: bool = True
    random_state: Any = None

    def __post_init__(self) -> None:
        self.check()

    def check(self) -> None:
        """Refuse a bad parameter, before any row is read."""
        if self.ks is None:
            check_integer("n_clusters", self.given_k, 1, MAX_CLUSTERS)
        elif not isinstance(getattr(self, "init", ""), str):
            raise InputError(
                "An init that is not a name fixes k, so ",
                Option("n_clusters"),
                " must be a number.",
            )
        reject_quantile(self.reject)
        check_choice("scale", self.scale, ("auto", True, False))

    def fit_metric(self, survey: Survey) -> Metric:
        """The distance, with its scales and categories fixed."""
        return fit_metric("auto", survey, scale=self.scale, avoid=("lsa", "cosine"))

    @abstractmethod
    def new_stream(self, metric: Metric, n_rows: int | None, seed: int) -> Stream:
        """What to keep of ``n_rows`` rows or, under ``partial_fit``, of an unknown number."""

    @abstractmethod
    def solve(self, job: Job, hints: Hints) -> Solution:
        """The last step. It raises TooFewRowsError if the rows cannot make ``job.k`` clusters."""

    def may_drop_columns(self, metric: Metric) -> bool:
        """Whether it may go without those that only hide clusters."""
        return False

    @property
    def sets_lone_rows_aside(self) -> bool:
        """True from a method's default start. Any other asks for the method as published."""
        init = getattr(self, "init", None)
        return isinstance(init, str) and init == getattr(type(self), "init", None)

    @property
    def title(self) -> str:
        return METHODS[self.name].estimator

    @property
    def parameters(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @property
    def fixed(self) -> dict[str, Any]:
        parameters = {"metric": "auto", **self.parameters}
        return {name: parameters[name] for name in FIXED if name in parameters}

    @property
    def ks(self) -> Sequence[int] | None:
        """The ks to choose from, or None where k is given."""
        if not offers_choice(self.n_clusters):
            return None
        if not self.chooses_k:
            raise InputError(
                f"{self.name} must know ",
                Option("n_clusters"),
                " before it reads the rows. Give a number, such as the one that ",
                Wording("choose_k", "the default method"),
                " suggests.",
            )
        return ks_to_try(self.n_clusters)

    @property
    def given_k(self) -> Any:
        return self.n_clusters

    @property
    def most_clusters(self) -> int:
        """The k that a stream must be large enough for."""
        return int(self.given_k) if (ks := self.ks) is None else planned_k(ks)


@dataclass(frozen=True, kw_only=True)
class AnyDistanceMethod(Method):
    """A method that needs nothing of the rows but their distances."""

    metric: Any = "auto"
    metric_params: dict[str, Any] | None = None

    def check(self) -> None:
        super().check()
        if not (isinstance(self.metric, str) or callable(self.metric)):
            kind = type(self.metric).__name__
            raise InputError(Option("metric"), f" must be a name or a function, not {kind}.")

    def fit_metric(self, survey: Survey) -> Metric:
        return fit_metric(self.metric, survey, params=self.metric_params, scale=self.scale)
