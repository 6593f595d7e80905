"""The peers for `file_to_model`. Each reads a file with pandas, and gives a final model's validated AUC.

Each imports its own libraries, as a script would import no others.
"""

import sys

import pandas as pd
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score, train_test_split

LEAF_SIZES = [5, 20, 50, 100, 200, 500]
MAX_TREES, PATIENCE = 1000, 20


def train(algorithm: str, file: str, target: str, id_column: str) -> float:
    features = pd.read_csv(file).drop(columns=id_column)
    is_bad = features.pop(target)
    return {"id3": _tree, "scorecard": _scorecard, "forest": _forest}[algorithm](features, is_bad)


def _tree(features: pd.DataFrame, is_bad: pd.Series) -> float:
    """A five-fold search for the leaf size, and a held-out AUC."""
    from sklearn.tree import DecisionTreeClassifier

    fit_on, test_on, fit_bad, test_bad = train_test_split(features, is_bad, test_size=0.2, random_state=0)
    tree = DecisionTreeClassifier(criterion="entropy", random_state=0)
    search = GridSearchCV(tree, {"min_samples_leaf": LEAF_SIZES}, scoring="roc_auc", cv=5).fit(
        fit_on, fit_bad
    )
    auc = roc_auc_score(test_bad, search.predict_proba(test_on)[:, 1])
    search.best_estimator_.fit(features, is_bad)
    return auc


def _scorecard(features: pd.DataFrame, is_bad: pd.Series) -> float:
    """Optimal bands and a logistic regression, both fitted in each of five folds."""
    from optbinning import BinningProcess
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline

    card = make_pipeline(BinningProcess(list(features.columns)), LogisticRegression())
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    aucs = cross_val_score(card, features, is_bad, scoring="roc_auc", cv=folds, error_score="raise")
    card.fit(features, is_bad)
    return aucs.mean()


def _forest(features: pd.DataFrame, is_bad: pd.Series) -> float:
    """Three folds choose the number of trees and give the AUC. LightGBM uses every core."""
    import lightgbm

    params = {"objective": "binary", "metric": "auc", "verbosity": -1}
    records, stop = lightgbm.Dataset(features, is_bad), lightgbm.early_stopping(PATIENCE, verbose=False)
    aucs = lightgbm.cv(params, records, MAX_TREES, nfold=3, callbacks=[stop])["valid auc-mean"]
    lightgbm.train(params, records, len(aucs))
    return aucs[-1]


if __name__ == "__main__":
    print(train(*sys.argv[1:]))
