"""Scores against true classes, and validity indices that need none."""

from medoidal.evaluation.scores import Contingency, accuracy, f_measure, nmi, precision_recall

__all__ = ["Contingency", "accuracy", "f_measure", "nmi", "precision_recall"]
