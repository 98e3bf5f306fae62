from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from lnltk import NoisyLabelClassifier
from lnltk.auditing import classifier
from lnltk.posterior.predictors import ensemble, neighbours, ridge
from tests.data import blobs

pytestmark = pytest.mark.usefixtures("quick_posterior")
ARRAYS = blobs((20,) * 12, gap=7, noise=0.25, columns=12)
NAMES = np.arange(-1, 11)
X, Y, TRUTH = ARRAYS["x_train"], NAMES[ARRAYS["y_train"]], NAMES[ARRAYS["true_train"]]
TEST = ARRAYS["x_test"], NAMES[ARRAYS["y_test"]]


@parametrize_with_checks([NoisyLabelClassifier(), NoisyLabelClassifier(LogisticRegression())])
def test_scikit_learns_checks(estimator, check, monkeypatch):
    brief = partial(classifier.train.train_on_posterior, settings={"epochs": 10})
    monkeypatch.setattr(classifier.train, "train_on_posterior", brief)
    # These checks are of the interface, so the cheapest predictors will do.
    monkeypatch.setattr(ensemble, "BUILDERS", (neighbours.build, ridge.build))
    check(estimator)


def test_a_tree_gains_from_the_audit():
    tree = DecisionTreeClassifier(random_state=0)
    model = NoisyLabelClassifier(tree).fit(X, Y)
    assert model.score(*TEST) > tree.fit(X, Y).score(*TEST) + 0.1
    assert (model.suggested_ == TRUTH).mean() > 0.95
    assert (model.flagged_ == (Y != TRUTH)).mean() > 0.95


def test_in_a_pipeline_and_a_search():
    pipeline = make_pipeline(StandardScaler(), NoisyLabelClassifier(DecisionTreeClassifier()))
    search = GridSearchCV(pipeline, {"noisylabelclassifier__estimator__max_depth": [1, 20]}, cv=2)
    assert [*search.fit(X, Y).best_params_.values()] == [20]


def test_its_own_model_keeps_the_order_of_many_classes_in_a_frame():
    def framed(rows):
        return (
            pd.DataFrame(rows).add_prefix("x").assign(shop=np.resize(["north", "south"], len(rows)))
        )

    assert NoisyLabelClassifier().fit(framed(X), Y).score(framed(TEST[0]), TEST[1]) > 0.95


@pytest.mark.parametrize("kind", ["texts", "sparse", "frame"])
def test_the_estimator_gets_the_rows_as_they_are(mixed, kind):
    words, linear = TfidfVectorizer(), LogisticRegression()
    model = {
        "texts": NoisyLabelClassifier(make_pipeline(words, linear)),
        "sparse": make_pipeline(words, NoisyLabelClassifier(linear)),
        "frame": NoisyLabelClassifier(
            make_pipeline(make_column_transformer((words, "review")), linear)
        ),
    }[kind]
    rows = mixed.drop(columns="label") if kind == "frame" else mixed["review"].tolist()
    assert model.fit(rows, mixed["label"]).score(rows, mixed["label"]) > 0.95


def test_every_column_of_a_frame_is_a_feature():
    frame = pd.DataFrame(
        {"split": np.resize(["train", "test"], 90), "kind": np.resize(list("pqr"), 90)}
    )
    model = NoisyLabelClassifier().fit(frame, y := np.resize([4, 5, 6], 90))
    assert (model.score(frame, y), len(model.p_wrong_)) == (1, 90)
