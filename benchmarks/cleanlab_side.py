"""cleanlab as its tutorials use it: five-fold logistic regression, a filter, and a refit.

    python -m benchmarks.cleanlab_side FEATURES.npz FLAGS.npz

As a program it is one side of a timed comparison, and imports nothing from lnltk.
"""

import sys

import numpy as np
from cleanlab.filter import find_label_issues
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.preprocessing import normalize

FILTERS = ("prune_by_noise_rate", "predicted_neq_given")


def flag(features: np.ndarray, labels: np.ndarray) -> dict[str, np.ndarray]:
    """The rows that each filter flags. The first is cleanlab's default."""
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    probs = cross_val_predict(_model(), features, labels, cv=folds, method="predict_proba")
    return {name: find_label_issues(labels, probs, filter_by=name, n_jobs=1) for name in FILTERS}


def _model() -> LogisticRegression:
    return LogisticRegression(max_iter=1000)


def main(source: str, out: str) -> None:
    arrays = np.load(source)
    features, labels = normalize(arrays["x_train"]), arrays["y_train"]
    flags = flag(features, labels)
    kept = ~flags[FILTERS[0]]
    model = _model().fit(features[kept], labels[kept])
    accuracy = model.score(normalize(arrays["x_test"]), arrays["y_test"])
    np.savez(out, test_accuracy=accuracy, **flags)


if __name__ == "__main__":
    main(*sys.argv[1:])
