"""What the last step of a fit returns."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from medoidal._base.invariants import require, require_lengths, require_runs
from medoidal._base.types import Block, Indices, Objects, Points, Vector
from medoidal.distances import Metric
from medoidal.distances.columns import as_columns
from medoidal.model.baseline import Baseline
from medoidal.model.diagnostics import Diagnostics
from medoidal.model.names import ClusterNames
from medoidal.model.outliers import OutlierModel
from medoidal.model.rules.base import Rule


class Exemplars(NamedTuple):
    """The medoids of one cluster, the leading one first."""

    rows: Indices  # row numbers
    ids: list[Any]  # from the id column, or the row numbers where there is none
    objects: Objects
    weights: Vector  # how well each stands for the cluster; they sum to 1


@dataclass
class Solution:
    """A rule that labels rows, and the rows that show each cluster.

    Only ``outliers``, ``baseline`` and the suggested ``names`` change, when they are first needed.
    """

    metric: Metric  # the job's, or one with learned weights; the rule and prototypes are in it
    rule: Rule
    # Medoids cluster by cluster, each one's leader first, with weights that sum to 1 in each.
    # Invented centres have row number -1.
    prototypes: Block
    owners: Indices  # the cluster of each prototype
    diagnostics: Diagnostics
    grown: tuple[Block, ...] = ()  # rows of each cluster that an update added; these come last
    outliers: OutlierModel | None = None
    names: ClusterNames = field(default_factory=ClusterNames)
    baseline: Baseline | None = None

    def check(self) -> None:
        require_lengths(len(self.prototypes), self.owners)
        require_runs(self.owners, self.k)
        require(len(self.grown) < self.k, "all of its clusters are grown")

    @property
    def k(self) -> int:
        return int(self.owners[-1]) + 1

    @property
    def leaders(self) -> Indices:
        """The position among the prototypes of each cluster's first."""
        return np.searchsorted(self.owners, np.arange(self.k))

    @property
    def has_medoids(self) -> bool:
        """Whether its prototypes are real rows, and not invented centres."""
        return bool(self.prototypes.row_ids[0] >= 0)

    @property
    def dropped_columns(self) -> tuple[str, ...]:
        """The names of those to which the fit, and not the user, gave no weight."""
        if (weights := self.diagnostics.metric_weights) is None:
            return ()
        return tuple(map(as_columns(self.metric).cells.name, np.flatnonzero(weights == 0).tolist()))

    def reporting(self, **diagnostics: Any) -> "Solution":
        return replace(self, diagnostics=replace(self.diagnostics, **diagnostics))

    def points_of(self, block: Block, encoded_by: Metric) -> Points:
        return block.points if encoded_by is self.metric else self.metric.encode(block.objects)

    def assign(self, block: Block, encoded_by: Metric) -> tuple[Indices, Vector]:
        """Each row's cluster, and its distance."""
        return self.rule.assign(self.metric, self.points_of(block, encoded_by))

    def renumbered(self, order: Indices) -> "Solution":
        """The same model, in which cluster ``c`` is what was cluster ``order[c]``."""
        owners = np.argsort(order)[self.owners]
        moved = np.argsort(owners, kind="stable")
        rule, prototypes = self.rule.renumbered(order), self.prototypes.take(moved)
        solution = replace(self, rule=rule, prototypes=prototypes, owners=owners[moved])
        return replace(solution, outliers=None, names=self.names.renumbered(order.tolist()))


def one_each(metric: Metric, rule: Rule, prototypes: Block, diagnostics: Diagnostics) -> Solution:
    """A solution with one medoid or centre a cluster."""
    k = len(prototypes)
    return Solution(
        metric, rule, replace(prototypes, weights=np.ones(k)), np.arange(k), diagnostics
    )
