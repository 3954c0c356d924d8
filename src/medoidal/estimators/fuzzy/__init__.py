"""The c-means and c-medoids estimators."""
