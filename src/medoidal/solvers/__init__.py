"""Arrays in, arrays out. A medoid solver sees a matrix, never the objects."""
