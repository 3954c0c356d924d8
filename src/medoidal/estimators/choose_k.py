"""Choosing the number of clusters without fitting a model."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from medoidal._base.checks import check_workers, seed_from
from medoidal._base.parallel import Workers, one_blas_thread
from medoidal.methods import fitting
from medoidal.methods.kmedoids import KMedoidsMethod
from medoidal.model.k_choice import KChoice
from medoidal.selection.auto_k import ks_to_try, offers_choice, sample_for_k
from medoidal.selection.choosing_k import choose_for
from medoidal.streaming.feed import Feed
from medoidal.streaming.lone_rows import without_lone_rows


def choose_k(
    X: Any,
    k_range: Sequence[int] | None = None,
    *,
    metric: Any = "auto",
    metric_params: dict[str, Any] | None = None,
    scale: bool | str = "auto",
    sample_weight: Any = None,
    n_jobs: int | None = None,
    executor: Any = None,
    verbose: bool = False,
    random_state: Any = 0,
) -> KChoice:
    """Suggest a number of clusters. It takes one pass, or more among many tiny clusters.

    Parameters
    ----------
    X
        Anything that ``IMMFC.fit`` takes.
    k_range : range or list of int, optional
        The ks to try, each from 1 to 5,000. By default any from 2 up may be chosen.
    metric, metric_params, scale, sample_weight, n_jobs, executor, verbose
        As for `IMMFC`.
    random_state : int, RandomState, Generator or None, default=0

    Returns
    -------
    KChoice
        With ``n_clusters``, ``levels``, ``scores``, ``has_clusters``, ``at_edge`` and ``message``.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from medoidal import choose_k
    >>> choose_k(make_blobs(500, centers=[[0, 0], [9, 0], [0, 9]], random_state=0)[0]).n_clusters
    3
    """
    check_workers(n_jobs, executor)
    choices = "auto" if k_range is None else k_range
    if not offers_choice(choices):
        raise ValueError(
            f"k_range must be a range or a list, such as range(2, 21), not {k_range!r}."
        )
    method = KMedoidsMethod(
        n_clusters=ks_to_try(choices),  # under "auto", log lines would go by radius
        metric=metric,
        metric_params=metric_params,
        scale=scale,
        random_state=random_state,
    )
    matrix, source, weights = fitting.open_input(method, X, sample_weight)
    workers, ks = Workers.of(n_jobs, executor, verbose), ks_to_try(choices)
    with one_blas_thread():
        seed = seed_from(random_state)
        sketch = fitting.begin(method, source, source.n_rows, seed, workers, matrix)
        feed = Feed(source, sketch.metric, workers, weights)
        sketch = replace(sketch, stream=sketch.stream.absorb(feed))
        job = sketch.job(method.most_clusters, workers, feed)
        return without_lone_rows(job, lambda rest: choose_for(sample_for_k(rest, ks), ks))
