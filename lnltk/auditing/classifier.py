"""The audit as a scikit-learn classifier."""

from typing import Any, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.decomposition import TruncatedSVD
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.utils import Tags, _safe_indexing, check_random_state, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from lnltk.artifacts import Dataset, Mask
from lnltk.artifacts.details import PosteriorDetails
from lnltk.auditing.embedding import Encoders, embed_reusing
from lnltk.deploy.model import Model
from lnltk.errors import InputError
from lnltk.sources import SourceOptions
from lnltk.sources.in_memory import as_frame, as_source
from lnltk.sources.kinds import is_frame
from lnltk.stages import train
from lnltk.stages.detect import posterior_mask
from lnltk.stages.ingest import read_dataset

_SPARSE_COLUMNS = 256  # a wider sparse matrix is reduced to these
_TEXT_WORDS = 3


class NoisyLabelClassifier(ClassifierMixin, BaseEstimator):
    """A classifier that audits its training labels in `fit`, and then trains on the result.

    X holds numbers, dense or sparse, or is a data frame or a list of texts.

    Parameters
    ----------
    estimator : scikit-learn classifier, optional
        It is cloned, and fitted to X as given, without the rows whose label the others speak
        against. Without one, lnltk's own model learns from each row's posterior.
    random_state : int or RandomState, default 0
        Seeds every random draw.
    device : str, default "auto"
        "auto", "cpu", "cuda", "cuda:N" or "mps".

    Attributes
    ----------
    classes_ : ndarray of shape (K,)
        The classes, in the order of the columns of `predict_proba`.
    p_wrong_, flagged_, suggested_ : ndarray of shape (N,)
        For each training row: the probability that its label is wrong, whether it is flagged, and
        its likeliest label.

    Examples
    --------
    >>> from lnltk import NoisyLabelClassifier
    >>> from sklearn.datasets import load_wine
    >>> from sklearn.naive_bayes import GaussianNB
    >>> X, y = load_wine(return_X_y=True)
    >>> NoisyLabelClassifier(GaussianNB()).fit(X, y).predict(X[:3])
    array([0, 0, 0])
    """

    def __init__(
        self, estimator: Any = None, *, random_state: Any = 0, device: str = "auto"
    ) -> None:
        self.estimator = estimator
        self.random_state = random_state
        self.device = device

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Each row is judged without the others that share its value of `groups`."""
        y = validate_data(self, y=y)
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        self._to_numbers = None if _needs_reading(X) else make_pipeline()
        inputs = self._inputs(X, reset=True)
        check_consistent_length(inputs, y, groups)
        if len(self.classes_) < 2:
            raise InputError("y has only one class. A classifier needs two or more.")
        dataset, seed = self._dataset(inputs, labels, groups), self._seed()
        # The reader may number the classes in another order.
        self._places = np.array(dataset.classes).astype(int)
        self._keep_findings(found := posterior_mask(dataset, None, seed, self.device), labels)
        if self.estimator is None:
            self.model_ = train.train_on_posterior(dataset, found, self.device)
            return self
        is_out = self.flagged_ | _is_misleading(found, dataset.annotation.labels())
        # Every class has to stay, so that the estimator's columns are those of `classes_`.
        kept = np.flatnonzero(~is_out | ~np.isin(labels, labels[~is_out]))
        rows = X.tocsr() if issparse(X) else X if hasattr(X, "__getitem__") else np.asarray(X)
        self.estimator_ = clone(self.estimator).fit(_safe_indexing(rows, kept), y[kept])
        return self

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        if self.estimator is not None:
            return self.estimator_.predict(X)
        return self.classes_[self.predict_proba(X).argmax(1)]

    @available_if(lambda self: self.estimator is None or hasattr(self.estimator, "predict_proba"))
    def predict_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        if self.estimator is not None:
            return self.estimator_.predict_proba(X)
        model = Model(self.model_, device=self.device)
        rows = model.read(self._inputs(X, reset=False), SourceOptions())
        return model.probabilities(rows)[:, np.argsort(self._places)]

    @available_if(lambda self: hasattr(self.estimator, "decision_function"))
    def decision_function(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.estimator_.decision_function(X)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        if self.estimator is not None:
            theirs = get_tags(self.estimator).input_tags
            tags.input_tags.allow_nan, tags.input_tags.sparse = theirs.allow_nan, theirs.sparse
        return tags

    def _inputs(self, X: Any, reset: bool) -> Any:
        """A frame or texts as they are, and numbers as a dense array with no gaps."""
        if self._to_numbers is None:
            return validate_data(self, X, reset=reset, skip_check_array=True)
        X = validate_data(self, X, reset=reset, accept_sparse="csr", ensure_all_finite="allow-nan")
        if reset:
            steps = [SimpleImputer(add_indicator=True, keep_empty_features=True)]
            if issparse(X) and X.shape[1] > _SPARSE_COLUMNS:
                steps.append(TruncatedSVD(min(_SPARSE_COLUMNS, X.shape[0]), random_state=0))
            self._to_numbers = make_pipeline(*steps).set_output(transform="default").fit(X)
        X = self._to_numbers.transform(X)
        return X.toarray() if issparse(X) else X

    def _dataset(self, inputs: Any, labels: np.ndarray, groups: Any) -> Dataset:
        frame = as_frame(inputs) if self._to_numbers is None else {}
        roles = {
            str(name): _role(cells) if is_frame(inputs) else "text" for name, cells in frame.items()
        }
        stated = {"role": roles} if roles else {}
        source, options = as_source(inputs, labels, stated)
        raw = read_dataset(source, SourceOptions(**options), groups=groups)
        encoders = Encoders.choose(raw, None, None, None)
        return embed_reusing(raw, encoders, None, None, self.device) if encoders else raw

    def _seed(self) -> int:
        if isinstance(self.random_state, int | np.integer):
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31 - 1))

    def _keep_findings(self, mask: Mask, labels: np.ndarray) -> None:
        self.p_wrong_, self.flagged_ = mask.scores[0].astype(float), ~mask.reliable[0]
        self.suggested_ = self.classes_[
            np.where(self.flagged_, self._places[mask.predictions[0]], labels)
        ]


def _is_misleading(mask: Mask, labels: np.ndarray) -> np.ndarray:
    """A label that the other rows speak against misleads an estimator, even if it may be right.

    It is under half as likely as the best class. To spare rare classes, it is also less likely than
    it would be for a row of which nothing is known.
    """
    assert isinstance(mask.details, PosteriorDetails)
    probs = np.exp(mask.details.evidence.astype(np.float32))
    own, priors = probs[np.arange(len(labels)), labels], np.bincount(labels) / len(labels)
    return (own < np.minimum(probs.max(1) / 2, priors[labels])) & mask.details.trustworthy


def _role(column: Any) -> str:
    """Stated, so that no column is taken for an id, a split or a leak."""
    if (kind := column.infer_objects().dtype.kind) in "iufM":
        return "date" if kind == "M" else "number"
    return (
        "text"
        if column.dropna().astype(str).str.count(r"\S+").mean() >= _TEXT_WORDS
        else "category"
    )


def _needs_reading(X: Any) -> bool:
    """Whether X has texts or categories."""
    if is_frame(X):
        return any(dtype.kind not in "biuf" for dtype in X.dtypes)
    is_flat = isinstance(X, list | tuple) or getattr(X, "ndim", 0) == 1
    return is_flat and isinstance(next(iter(X), None), str)
