"""The last step of an update, which keeps the chosen k, the grown clusters and the numbers."""

from collections.abc import Callable
from functools import partial

from medoidal._base.types import Block, Indices
from medoidal.methods.base import Hints, Method
from medoidal.methods.fitting import solve_at_any_k, solve_on_columns_of
from medoidal.methods.updates.attempts import ATTEMPTS, solve_otherwise
from medoidal.methods.updates.growing import extended, set_aside, with_loss
from medoidal.methods.updates.numbering import keep_numbers
from medoidal.model.fitted import Unsolved
from medoidal.model.solution import Solution
from medoidal.streaming.job import Job

STAYING = 0.9  # the share of its rows that a cluster keeps if it has only drifted
NEW_GROUP = 0.95  # the share of new rows in a cluster that the old ones must not hide


def solve_again(state: Unsolved, job: Job, method: Method) -> Solution:
    """The method's last step, going on from the previous solution if there is one."""
    if (previous := state.previous) is None:
        return solve_at_any_k(method, job)
    first = _going_on(
        state, previous, job, method, partial(method.solve, hints=Hints.at_k_of(previous))
    )
    arrived = any(change["new"] > NEW_GROUP for change in first.diagnostics.changes or ())
    if first.k != previous.k or _same_groups(first) or arrived:
        return first

    def old_labels(rows: Block) -> Indices:
        return previous.assign(rows, job.metric)[0]

    ways = (partial(solve_otherwise, method, previous, old_labels, at) for at in range(1, ATTEMPTS))
    others = (_going_on(state, previous, job, method, way) for way in ways)
    return next(filter(_same_groups, others), first)


def _going_on(
    state: Unsolved, previous: Solution, job: Job, method: Method, solve: Callable[[Job], Solution]
) -> Solution:
    ks = method.ks
    grown, choice = extended(previous, state.new_groups), previous.diagnostics.k_choice
    if choice is not None and choice.n_clusters not in (ks or ()):
        choice = None  # n_clusters has been set since
    rest, groups = set_aside(job, grown) if grown.grown else (job, [])
    if choice is not None:
        job.k = rest.k = choice.n_clusters
    elif ks is not None:
        solve = partial(solve_at_any_k, method)
    solution = solve_on_columns_of(previous, method, solve, rest)
    solution = solution if choice is None else solution.reporting(k_choice=choice)
    solution = keep_numbers(extended(solution, groups), previous, state.previous_rows, job)
    # Growing promises that the known clusters stay, so it forgoes a fit that regroups them.
    if state.new_groups and solution.k == grown.k and _regrouped(solution):
        solution = keep_numbers(grown, previous, state.previous_rows, job)
    return with_loss(solution, job) if solution.grown else solution


def _regrouped(solution: Solution) -> bool:
    return any(change["kept"] < STAYING for change in solution.diagnostics.changes or ())


def _same_groups(solution: Solution) -> bool:
    return all(change["same"] for change in solution.diagnostics.changes or ())
