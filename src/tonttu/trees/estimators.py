"""ID3 and C4.5 as scikit-learn estimators."""

from collections.abc import Collection, Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from tonttu.core import InputError
from tonttu.core.columns import as_column, as_columns, is_named
from tonttu.trees.learning import Criterion, learn_tree
from tonttu.trees.nodes import DEPTH


class C45Classifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """C4.5: gain ratio and error-based pruning. `learn_tree` explains the options.

    It takes pandas and Polars tables as they are, with text, categories and missing values.
    The fitted `Tree` is `tree_`.
    """

    def __init__(
        self,
        *,
        criterion: Criterion = "gain ratio",
        min_leaf: float = 2,
        confidence: float | None = 0.25,
        max_depth: int = DEPTH.most,
        nominal: Collection[str] = (),
    ) -> None:
        self.criterion, self.min_leaf, self.confidence = criterion, min_leaf, confidence
        self.max_depth, self.nominal = max_depth, nominal

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn the tree."""
        if y is None:
            raise InputError("a tree requires y to be passed, but the target y is None")
        columns = as_columns(self._table(X, reset=True))
        if is_named(X):
            self.n_features_in_ = len(columns.by_name)
            self.feature_names_in_ = np.array(list(columns.by_name), object)
        if isinstance(y, list | tuple) and np.ndim(y) == 1:
            as_column(y, "the target")  # NumPy would turn numbers that are among text into text.
        labels = column_or_1d(y, warn=True)
        if labels.dtype.kind == "f" and np.isfinite(labels).all():
            check_classification_targets(labels)
        elif labels.dtype.kind == "f":
            raise InputError(f"the target is NaN or infinity in row {np.isfinite(labels).argmin()}")
        self.tree_ = learn_tree(columns, labels, weights=sample_weight, **self.get_params())
        self.n_nodes_ = self.tree_.n_nodes
        # The tree has every class unless some had no weight, and sorting text again is slow.
        found = np.array(self.tree_.labels, labels.dtype) if sample_weight is None else labels
        self.classes_ = np.unique(found)
        return self

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Return (rows, classes): each class's share of the training rows that are alike."""
        table, classes = self._table(X, reset=False), self._tree_classes
        found = self.tree_.chances(table)
        if len(classes) == len(self.classes_):
            return found
        chances = np.zeros((len(found), len(self.classes_)))  # A class had no weight.
        chances[:, self.classes_.searchsorted(classes)] = found
        return chances

    def predict(self, X: Any) -> NDArray[Any]:
        """Return each row's class."""
        table = self._table(X, reset=False)
        return self._tree_classes.take(self.tree_.label_numbers(table))

    def predict_one(self, row: Mapping[str, Any]) -> Any:
        """Return the class of one row, given as a mapping from column names."""
        try:
            return self.tree_.predict_one(row)
        except AttributeError:
            check_is_fitted(self)
            raise

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.categorical = True
        return tags

    @property
    def _tree_classes(self) -> NDArray[Any]:
        """The tree's labels, which are sorted as `classes_` is, in the type of those."""
        labels, classes = self.tree_.labels, self.classes_
        return np.asarray(classes if len(labels) == len(classes) else labels, classes.dtype)

    def _table(self, table: Any, *, reset: bool) -> Any:
        """Return a table with names. A matrix takes those of the table that was fitted."""
        if not reset and not hasattr(self, "tree_"):
            check_is_fitted(self)
        if is_named(table):
            return table
        names = getattr(self, "feature_names_in_", None)
        if (
            not reset
            and names is None
            and type(table) is np.ndarray
            and table.dtype.kind in "fiu"
            and table.shape[1:] == (self.n_features_in_,)
        ):
            return table  # Checking it again would take longer than a small table's answers.
        if isinstance(table, list | tuple):
            table = np.array(table, object)
        matrix = validate_data(self, table, reset=reset, dtype=None, ensure_all_finite=False)
        return matrix if reset or names is None else dict(zip(names, matrix.T, strict=True))


class ID3Classifier(C45Classifier):
    """ID3: plain gain and no pruning, with C4.5's handling of numbers and missing values."""

    def __init__(
        self,
        *,
        criterion: Criterion = "gain",
        min_leaf: float = 1,
        confidence: float | None = None,
        max_depth: int = DEPTH.most,
        nominal: Collection[str] = (),
    ) -> None:
        super().__init__(
            criterion=criterion,
            min_leaf=min_leaf,
            confidence=confidence,
            max_depth=max_depth,
            nominal=nominal,
        )
