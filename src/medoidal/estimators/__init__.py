"""Thin scikit-learn classes that join sources, distances, strategies and solvers."""
