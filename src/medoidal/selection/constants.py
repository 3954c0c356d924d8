"""The tuned constants that decide k and shape. ``benchmarks/sensitivity.py`` moves each in turn."""

# The graph
NEIGHBOURS = 30  # with fewer, chance leaves gaps in a plane
ROWS_A_NEIGHBOUR = 3.0  # a neighbourhood holds at most one in this many of the rows
NARROW_NEIGHBOURS = 8  # of a second graph, for thin shapes and for clusters of a dozen rows
NARROW_HANDICAP = 0.58  # the evidence that chance adds with each halving of the neighbours
THIN = 0.63  # neighbourhoods that overlap more lie along curves, and may be halved or doubled
DENSITY_POWER = 1.5  # an edge's weight falls with this power of its length
DIFFUSION_STEPS = 12  # of the random walk that draws embeddings towards their neighbours

# The evidence for a cluster: the log of the time to leave it over the time to cross it
FLOOR = 0.14  # the share of one row's edges that a border with none may be hiding
CHANCE_RATIO = 1.33  # in one cloud, where neighbourhoods overlap by half,
CHANCE_SLOPE = 3.0  # whose log rises this fast with the overlap,
CHANCE_OF_FEW = 2.2  # and by this times the squared overlap for a set the size of a neighbourhood
CHANCE_OF_SPARSE = 0.4  # and by this times the log of how much sparser a set is than the whole

# The best clusters
SIZE_POWER = 0.7  # a cluster's worth grows with this power of its share of the rows
PRICE = 0.12  # of one more cluster, against one of sqrt(rows) rows with an evidence of 1
LEAST_EVIDENCE = 0.35  # on average over rows; one round cloud has up to 0.1
# An elbow, a silhouette or a category outweighs the others at this many times. A doubtful claim
# needs this many times the evidence, and one with other support this many times less.
DECISIVE = 2.0

# Round clusters, judged by silhouettes
FINER = 1.4  # they may be up to this many times as many as the tree's
EVIDENT = 0.7  # this shows clusters in rows too few for a graph; one cloud has up to 0.65
MOST_PARTS = 8  # into which data with no clusters is divided

# The shape
MARGIN = 1.1  # in evidence, which a cut can gain even on blobs by dodging between the rows
ELLIPTICAL_GAIN = 0.3  # in a row's log-likelihood, over round clusters of one size
ONE_LAYER = 0.33  # of a cluster, beyond chance, with one whole number; a curve has up to 0.25
SIZE_PENALTY = (
    0.05  # a cluster of this share of the average pays as if one more row's edges left it
)

# Work
ROWS = 2_048  # for a matrix of distances, or for a first look at the shape
MIXTURE_TERMS = 1 << 16  # the most that labelling a row under a Gaussian mixture may cost
