"""What surrounds a method's own last step: choosing k before it, and keeping numbers after."""

from collections.abc import Callable, Sequence

from medoidal.estimators.auto_k import solve_for_best_k
from medoidal.estimators.numbering import keep_numbers
from medoidal.estimators.solution import Job, Solution


def last_step(
    job: Job,
    solve: Callable[[Job], Solution],
    ks: Sequence[int] | None,
    previous: Solution | None,
    old_rows: int,
) -> Solution:
    """Solve for ``job.k`` or the best of ``ks``, going on from a model of the first ``old_rows``."""
    earlier = previous.attributes.get("k_choice_") if previous else None
    solution = solve(job) if ks is None else solve_for_best_k(job, solve, ks, earlier)
    return solution if previous is None else keep_numbers(solution, previous, old_rows, job)
