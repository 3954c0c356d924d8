"""The last steps of KMedoids and of compact IMMFC."""
