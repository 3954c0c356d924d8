"""Every estimator: its name in ``--method`` and in model files, its class and its module."""

ESTIMATORS = {
    "immfc": ("IMMFC", "immfc"),
    "immfc-published": ("PublishedIMMFC", "published"),
    "kmedoids": ("KMedoids", "kmedoids"),
    "pfc": ("PFC", "published"),
    "fcm": ("FCM", "cmeans"),
    "spfcm": ("SPFCM", "cmeans"),
    "ofcm": ("OFCM", "cmeans"),
    "entropy-fcm": ("EntropyFCM", "entropy_fcm"),
    "fcmdd": ("FCMdd", "cmedoids"),
    "ofcmd": ("OFCMD", "cmedoids"),
    "hofcmd": ("HOFCMD", "cmedoids"),
    "wkmeans": ("WKMeans", "weighted"),
    "twkmeans": ("TWKMeans", "weighted"),
    "pso-twkmeans": ("PSOTWKMeans", "weighted"),
}
