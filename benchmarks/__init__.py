"""Us and a peer on the same data, in one run. Start each as ``python -m benchmarks.NAME DATA``."""
