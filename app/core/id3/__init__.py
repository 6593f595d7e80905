"""Decision trees grown by information gain."""

from app.core.id3.fitting import check_params, fit
from app.core.id3.model import DecisionTree, load
from app.core.id3.reading import Branch, Condition, Rule, Step, TreeNode
from app.core.id3.settings import TreeParams as Params

__all__ = [
    "Branch",
    "Condition",
    "DecisionTree",
    "Params",
    "Rule",
    "Step",
    "TreeNode",
    "check_params",
    "fit",
    "load",
]
