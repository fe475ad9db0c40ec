"""Decision trees: written by hand or learned by ID3 and C4.5, and shown as text, pictures or rules.

The learners load when they are first used, as they bring Numba and scikit-learn with them.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tonttu.trees.nodes import Choice, Leaf, Threshold
from tonttu.trees.tree import Tree

if TYPE_CHECKING:
    from tonttu.trees.estimators import C45Classifier, ID3Classifier
    from tonttu.trees.files import read_table
    from tonttu.trees.learning import learn_tree

_LAZY = {
    "C45Classifier": "estimators",
    "ID3Classifier": "estimators",
    "learn_tree": "learning",
    "read_table": "files",
}

__all__ = [
    "C45Classifier",
    "Choice",
    "ID3Classifier",
    "Leaf",
    "Threshold",
    "Tree",
    "learn_tree",
    "read_table",
]


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_LAZY[name]}"), name)
