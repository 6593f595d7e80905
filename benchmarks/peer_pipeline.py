"""The peer for `file_to_model`: pandas, a scikit-learn grid search, and a held-out AUC."""

import sys

import pandas as pd
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.tree import DecisionTreeClassifier

LEAF_SIZES = [5, 20, 50, 100, 200, 500]


def train(file: str, target: str, id_column: str) -> float:
    features = pd.read_csv(file).drop(columns=id_column)
    is_bad = features.pop(target)
    fit_on, test_on, fit_bad, test_bad = train_test_split(features, is_bad, test_size=0.2, random_state=0)
    tree = DecisionTreeClassifier(criterion="entropy", random_state=0)
    search = GridSearchCV(tree, {"min_samples_leaf": LEAF_SIZES}, scoring="roc_auc", cv=5).fit(
        fit_on, fit_bad
    )
    auc = roc_auc_score(test_bad, search.predict_proba(test_on)[:, 1])
    search.best_estimator_.fit(features, is_bad)
    return auc


if __name__ == "__main__":
    print(train(*sys.argv[1:]))
