"""Choosing k, describing clusters and measuring outliers, from what a stream kept."""
