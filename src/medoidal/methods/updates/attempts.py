"""Further attempts at the last step, to find an earlier model's clusters again.

Data with no clear clusters can be divided well in several ways, and the seed picks one.
"""

from copy import copy

from medoidal.methods.base import Hints, Method, OldLabels
from medoidal.model.solution import Solution
from medoidal.streaming.job import Job

ATTEMPTS = 8  # with the first
SEED_STEP = 100  # past the offsets that the steps of one attempt add to its seed


def solve_otherwise(
    method: Method, old: Solution, labels: OldLabels, attempt: int, job: Job
) -> Solution:
    """Under another seed and, at the first attempt, from the old clusters."""
    job = copy(job)
    job.seed += SEED_STEP * attempt
    start = labels if attempt == 1 else None
    return method.solve(job, Hints(shape=old.diagnostics.shape, labels=start))
