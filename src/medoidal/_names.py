"""Every estimator: its name in ``--method`` and in model files, its class and its module."""

ESTIMATORS = {
    "immfc": ("IMMFC", "immfc"),
    "immfc-published": ("PublishedIMMFC", "published"),
    "kmedoids": ("KMedoids", "kmedoids"),
    "pfc": ("PFC", "published"),
}
