"""Some rows as the nodes of a graph, and where any other row lies among them."""

from dataclasses import dataclass

from medoidal._parallel import Workers
from medoidal._stored import stored
from medoidal._types import Indices, Matrix, Points, Vector, count
from medoidal.distances import Metric
from medoidal.estimators.node_index import Neighbours, NodeIndex, index_nodes
from medoidal.estimators.projection import Projection
from medoidal.solvers.graph import hub_scales, share_rows

NEIGHBOURS = 9  # fewer let a thin shape fall apart, and more blur a narrow gap
TASK_ROWS = 4096  # enough to give each cell of the index a long run of rows


@stored("chart")
@dataclass(frozen=True)
class Chart:
    projection: Projection | None  # where there is one, the nodes are points of it
    index: NodeIndex
    scales: Vector  # see ``hub_scales``
    n_neighbours: int

    def neighbours(self, metric: Metric, points: Points) -> Neighbours:
        if self.projection is not None:
            metric, points = self.projection, self.projection.encode(points)
        return self.index.search(metric, points, self.n_neighbours)

    def shares(self, found: Neighbours) -> Matrix:
        return share_rows(found.nodes, found.distances, self.scales)


def draw_chart(
    metric: Metric, projection: Projection | None, points: Points, n_clusters: int, workers: Workers
) -> tuple[Chart, Indices, Neighbours]:
    """A chart of shuffled points, the position of each node among them, and their neighbours."""
    total = count(points)
    if projection is not None:
        metric, points = projection, projection.encode(points)
    index, positions = index_nodes(metric, points, NEIGHBOURS)
    wanted = min(NEIGHBOURS, len(index), max(3, len(index) // n_clusters))
    parts = (points[start : start + TASK_ROWS] for start in range(0, total, TASK_ROWS))
    found = Neighbours.join(workers.map(lambda part: index.search(metric, part, wanted), parts))
    scales = hub_scales(found.distances[positions])
    return Chart(projection, index, scales, wanted), positions, found
