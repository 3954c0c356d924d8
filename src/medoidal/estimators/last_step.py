"""What surrounds a method's own last step: choosing k, grown clusters, and keeping numbers."""

from collections.abc import Callable, Sequence

from medoidal.estimators.core.solution import Job, Solution
from medoidal.estimators.core.state import State
from medoidal.estimators.explain.auto_k import solve_for_best_k
from medoidal.estimators.updates.growing import extended, set_aside, with_loss
from medoidal.estimators.updates.numbering import keep_numbers

STAYING = 0.9  # the share of its rows that a cluster keeps if it has only drifted


def last_step(
    state: State, job: Job, solve: Callable[[Job], Solution], ks: Sequence[int] | None
) -> Solution:
    """Solve for ``job.k`` or the best of ``ks``, going on from the previous solution if any."""
    previous = state.previous
    if previous is None:
        return solve(job) if ks is None else solve_for_best_k(job, solve, ks, None)
    grown, choice = extended(previous, state.new_groups), previous.attributes.get("k_choice_")
    if choice is not None and choice.n_clusters not in (ks or ()):
        choice = None  # n_clusters has been set since
    rest, groups = set_aside(job, grown) if grown.grown else (job, [])
    solution = solve(rest) if ks is None else solve_for_best_k(rest, solve, ks, choice)
    solution = keep_numbers(extended(solution, groups), previous, state.previous_rows, job)
    # Growing promises that the known clusters stay, so it forgoes a fit that regroups them.
    if state.new_groups and solution.k == grown.k and _regrouped(solution):
        solution = keep_numbers(grown, previous, state.previous_rows, job)
    return with_loss(solution, job) if solution.grown else solution


def _regrouped(solution: Solution) -> bool:
    return any(change["kept"] < STAYING for change in solution.attributes["changes_"])
