"""Decision trees grown by information gain: ID3 (Quinlan 1986).

1. Measure how mixed a node's classes are, as their entropy (`app.core.entropy.entropy`).
2. For each feature, find the split that lowers it most. The fall is the information gain
   (`app.core.entropy.information_gain` defines it; `splitting.Splitter.best` finds the best from counts).
3. Split on the feature with the highest gain (`growing.choose_split`).
4. Do the same in each branch, until it is pure or no feature tells its records apart (`growing.grow`).
5. To score an applicant, follow the branches to a leaf and give its class shares (`tree.Tree.ends`).

>>> from app.core.learner import Sample
>>> from app.core.table import Column
>>> arrears = Column("arrears", "category", ["no", "no", "no", "yes", "yes", "yes"])
>>> home = Column("home", "category", ["own", "rent", "rent", "own", "rent", "rent"])
>>> sample = Sample([arrears, home], labels=[0, 0, 0, 0, 1, 1], classes=2, ids=list("abcdef"), credit=True)
>>> tree = fit(sample, "textbook", {}, lambda done: None)
>>> root = tree.describe(["good", "bad"])
>>> round(root.entropy, 3), {name: round(gain, 3) for name, gain in root.gains.items()}
(0.918, {'arrears': 0.459, 'home': 0.252})
>>> for rule in tree.rules(["good", "bad"]):
...     print(rule.text)
If arrears = no, then good
If arrears = yes and home = own, then good
If arrears = yes and home = rent, then bad
>>> tree.estimate(["yes", "rent"]).probabilities
(0.0, 1.0)

That is the `textbook` preset. For real loans, `auto` adds the size of the tree (`tuning`), steadier labels
(`distillation`, from `boosting`), shrinkage (`smoothing`), the directions (`monotone`) and a check on each
reason (`checked_reasons`). `fitting.fit` puts them in order.
"""

from app.core.id3.conditions import Condition
from app.core.id3.fitting import check_params, fit
from app.core.id3.model import DecisionTree, load
from app.core.id3.reading import Branch, Rule, Step, TreeNode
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
