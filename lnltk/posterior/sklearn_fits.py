"""Every fit that scikit-learn does for the predictors. No torch, so that the worker can run it."""

import warnings
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

Splits = Sequence[tuple[np.ndarray, np.ndarray]]  # each fold's training rows, and its own

_MOST_THREADS = 4  # more would only queue for the global lock between the trees
_MANY_CLASSES_WARNING = "The number of unique classes"


class TreePlan(NamedTuple):
    """Trees that hold out the same rows."""

    samples: list[np.ndarray]  # the rows that each learns from
    seeds: list[int]
    held_out: np.ndarray


class Leaves(NamedTuple):
    """Where a plan's rows end up, with the nodes numbered through all of its trees."""

    of_samples: np.ndarray  # one tree after the other
    of_held_out: np.ndarray  # (n, trees)
    node_count: int
    importance: np.ndarray  # (D,) summed over the trees


def out_of_fold(
    estimator: Any, table: Any, labels: np.ndarray, class_count: int, splits: Splits
) -> np.ndarray:
    """(N, K) probabilities. `table` is an array or a data frame, with a row for each label."""
    from sklearn.base import clone

    probs = np.zeros((len(labels), class_count), np.float32)
    rows_of = getattr(table, "iloc", table)
    for training, held_out in splits:
        # Some libraries take only labels that count from 0 without a gap.
        classes, dense = np.unique(labels[training], return_inverse=True)
        if len(classes) == 1:
            probs[held_out, classes[0]] = 1
            continue
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", _MANY_CLASSES_WARNING)
            model = clone(estimator).fit(rows_of[training], dense)
        probs[np.ix_(held_out, classes)] = _probabilities(model, rows_of[held_out], len(classes))
    return probs


def _probabilities(model: Any, rows: Any, class_count: int) -> np.ndarray:
    """The stacker calibrates them, so any score that ranks the classes will do."""
    from scipy.special import softmax

    if hasattr(model, "predict_proba"):
        return model.predict_proba(rows)
    if not hasattr(model, "decision_function"):
        return np.eye(class_count)[model.predict(rows)]
    scores = np.asarray(model.decision_function(rows))
    return softmax(scores if scores.ndim > 1 else np.column_stack([-scores, scores]), axis=1)


def boosted(settings: dict[str, Any], *data: Any) -> np.ndarray:
    """`out_of_fold` for gradient-boosted trees with these settings."""
    from sklearn.ensemble import HistGradientBoostingClassifier
    from threadpoolctl import threadpool_limits

    # On so few rows, threads spend longer waiting for each other than working.
    with threadpool_limits(1, "openmp"):
        return out_of_fold(HistGradientBoostingClassifier(**settings), *data)


def extra_trees(
    table: np.ndarray, labels: np.ndarray, plans: list[TreePlan], threads: int
) -> list[Leaves]:
    from sklearn import config_context
    from sklearn.tree import ExtraTreeClassifier

    tried_columns = min(24, max(1, round(0.4 * table.shape[1])))

    @config_context(skip_parameter_validation=True)
    def grow(plan: TreePlan) -> Leaves:
        unseen, filled, nodes = table[plan.held_out], [], 0
        reached = np.empty((len(plan.samples), len(unseen)), np.int32)
        importance = np.zeros(table.shape[1])
        for place, (rows, seed) in enumerate(zip(plan.samples, plan.seeds, strict=True)):
            model = ExtraTreeClassifier(
                min_samples_leaf=3, max_features=tried_columns, random_state=seed
            )
            tree = model.fit(seen := table[rows], labels[rows], check_input=False).tree_
            importance += _importance(tree)
            filled.append((nodes + tree.apply(seen)).astype(np.int32))
            reached[place] = nodes + tree.apply(unseen)
            nodes += tree.node_count
        return Leaves(np.concatenate(filled), reached.T.copy(), nodes, importance)

    # A tree grows without Python's global lock.
    with warnings.catch_warnings(), ThreadPoolExecutor(min(threads, _MOST_THREADS)) as pool:
        warnings.filterwarnings("ignore", _MANY_CLASSES_WARNING)
        return list(pool.map(grow, plans))


def _importance(tree: Any) -> np.ndarray:
    """Each column's squared gains. Without the square, the many chance splits would swamp them."""
    impurity, is_split = tree.impurity * tree.n_node_samples, tree.feature >= 0
    gains = (impurity - impurity[tree.children_left] - impurity[tree.children_right])[is_split]
    return np.bincount(tree.feature[is_split], gains**2, tree.n_features)
