"""Any scikit-learn classifier, cross-validated."""

from typing import Any

import torch

from lnltk.posterior.predictors.base import Fixed, TrainingData
from lnltk.posterior.sklearn_fits import out_of_fold

FOLDS = 5


def cross_validate(estimator: Any, table: Any, data: TrainingData, most_rows: int) -> Fixed:
    """`table` is an array or a data frame, with a row for each of the labels in `data`."""
    probs = out_of_fold(estimator, table, *data.for_cross_validation(FOLDS, most_rows))
    return Fixed(torch.from_numpy(probs).to(data.labels.device))
