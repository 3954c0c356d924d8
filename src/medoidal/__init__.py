"""Cluster data too large for memory, under any distance."""
