"""Scores against true classes, and validity indices that need none."""

from medoidal.evaluation.indices import (
    fuzzy_silhouette,
    medoid_silhouette,
    partition_coefficient,
    validity,
    xie_beni,
)
from medoidal.evaluation.scores import Contingency, accuracy, f_measure, nmi, precision_recall

__all__ = [
    "Contingency",
    "accuracy",
    "f_measure",
    "fuzzy_silhouette",
    "medoid_silhouette",
    "nmi",
    "partition_coefficient",
    "precision_recall",
    "validity",
    "xie_beni",
]
