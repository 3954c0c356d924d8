"""Learning which columns matter."""
