"""Choosing the rows that show a cluster. Each way suits the rule that labels by them.

``distances`` is a symmetric matrix. A result is positions in it, the leader first, and weights.
"""

import numpy as np

from medoidal._base.types import Indices, Matrix, Vector
from medoidal._kernels.jit import kernel

Chosen = tuple[Indices, Vector]


def heaviest(representation: Vector, most: int) -> Chosen:
    """The rows to which Algorithm-1 gave most weight in a cluster."""
    support = np.flatnonzero(representation)
    best = support[np.argsort(-representation[support], kind="stable")[:most]]
    return best, representation[best]


def herded(distances: Matrix, members: Indices, means: Vector, most: int) -> Chosen:
    """The most central member, then those that make the chosen ones most like all of them.

    This is herding (Chen, Welling and Smola, 2010) under the energy distance, for a rule that
    averages. ``means`` is each member's mean distance to the members.
    """
    chosen = np.empty(most, np.int64)
    _herd(distances, members, means, np.zeros(len(members)), chosen)
    rows, first, repeats = np.unique(chosen, return_index=True, return_counts=True)
    order = np.argsort(first)
    # The leader is the most central row, so no other weighs more.
    return rows[order], np.minimum(repeats[order], repeats[order[0]]).astype(float)


@kernel
def _herd(
    distances: Matrix, members: Indices, means: Vector, costs: Vector, chosen: Indices
) -> None:
    for step in range(len(chosen)):
        best = 0
        for member in range(len(members)):
            costs[member] += means[member]
            if costs[member] < costs[best]:
                best = member
        chosen[step] = members[best]
        for member in range(len(members)):
            costs[member] -= distances[chosen[step], members[member]]


def covering(distances: Matrix, weights: Vector, most: int) -> Chosen:
    """The most central row, then those that best cover the rest, as PAM's BUILD chooses them.

    It suits a rule that takes the nearest. The more central a row is, the greater its weight.
    """
    shares = weights / weights.sum()
    spreads = np.einsum("i,ij->j", shares, distances)
    chosen = [int(spreads.argmin())]
    served = distances[:, chosen]
    while len(chosen) < most:
        gains = np.einsum("i,ij->j", shares, np.maximum(served - distances, 0))
        if not gains.any():
            break
        chosen.append(int(gains.argmax()))
        served = np.minimum(served, distances[:, chosen[-1:]])
    order = np.array(chosen)[np.argsort(spreads[chosen], kind="stable")]
    centralities = 1 / spreads[order] if spreads[order[0]] else np.ones(len(order))
    return order, centralities / centralities.sum()
