"""What scikit-learn expects of an estimator: its mixins, tags, cloning and pickling."""

from typing import Any, Self

from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)
from sklearn.utils import ClassifierTags


class Conventions(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator):
    n_clusters: Any
    metric: Any
    executor: Any

    def __sklearn_is_fitted__(self) -> bool:
        return "_state" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        precomputed = self.metric == "precomputed"
        tags.input_tags.pairwise = tags.input_tags.positive_only = precomputed
        tags.input_tags.allow_nan = tags.input_tags.sparse = not precomputed
        if hasattr(self, "predict_proba"):  # of which scikit-learn's checks read these
            tags.classifier_tags = ClassifierTags(multi_class=self.n_clusters != 2)
        return tags

    def __sklearn_clone__(self) -> Self:
        """A clone shares the executor, which cannot be copied."""
        if self.executor is None:
            return super().__sklearn_clone__()  # type: ignore[no-any-return]
        bare = object.__new__(type(self))
        bare.__dict__ = {**vars(self), "executor": None}
        return bare.__sklearn_clone__().set_params(executor=self.executor)  # type: ignore[no-any-return]

    def __getstate__(self) -> dict[str, Any]:
        state = {name: value for name, value in super().__getstate__().items() if name != "_lock"}
        return {**state, "executor": None} if "executor" in state else state
