"""Keeping cluster numbers from one model to the next."""

from dataclasses import replace

import numpy as np
import scipy

from medoidal._base.types import Indices, Matrix
from medoidal.model.solution import Solution
from medoidal.streaming.job import Job
from medoidal.streaming.sample import thin

ROWS_A_CLUSTER = 256  # of the sample, to tell how clusters overlap
# New rows break ties only: a number belongs to the rows that it was given for.
NEW_ROW_VOTE = 1e-3


def keep_numbers(solution: Solution, previous: Solution, old_rows: int, job: Job) -> Solution:
    """Number the clusters so that as many old rows as can keep theirs, going by the sample."""
    sample = thin(job.sample, ROWS_A_CLUSTER * max(solution.k, 16), job.seed + 2)
    before, after = (model.assign(sample, job.metric)[0] for model in (previous, solution))
    size = max(solution.k, previous.k)
    cells, is_old = before * size + after, sample.row_ids < old_rows
    old, new = (
        np.bincount(cells, sample.weights * counted, size * size).reshape(size, size)
        for counted in (is_old, ~is_old)
    )
    return numbered_by(solution, previous, old, new)[0]


def numbered_by(
    solution: Solution, previous: Solution, old: Matrix, new: Matrix
) -> tuple[Solution, Indices]:
    """From counts of old and new rows by previous and present cluster; also gives the order.

    ``changes_`` has, for each cluster, the share of its old rows that it ``kept``, the share of
    its present old rows that it ``gained`` from others, and the share of all its rows that are
    ``new``. It is ``same`` unless most of it left or came from elsewhere, and ``grown`` if this
    update made it of rejected rows.
    """
    free = solution.k - len(solution.grown)  # grown clusters keep their places at the end
    votes = (old + NEW_ROW_VOTE * new)[:free, :free]
    order = np.append(
        scipy.optimize.linear_sum_assignment(votes, maximize=True)[1], np.arange(free, solution.k)
    )
    changes = []
    for number, cluster in enumerate(order):
        stayed, before, now = old[number, cluster], old[number].sum(), old[:, cluster].sum()
        arrived, added = new[:, cluster].sum(), number >= free + len(previous.grown)
        kept, gained = stayed / before if before else 1.0, 1 - stayed / now if now else 0.0
        changes.append(
            {
                "cluster": number,
                "kept": float(kept),
                "gained": float(gained),
                "new": float(arrived / (now + arrived)) if now else float(arrived > 0 or added),
                "same": bool(number < previous.k and kept >= 0.5 and gained <= 0.5),
                "grown": added,
            }
        )
    names = previous.names.inherited([bool(change["same"]) for change in changes])
    return replace(solution.renumbered(order), names=names).reporting(changes=changes), order
