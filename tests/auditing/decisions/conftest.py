from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax

from lnltk.auditing.decisions import folder
from lnltk.stages import detect


@pytest.fixture(autouse=True)
def quick_audits(tmp_path, monkeypatch, brief_training, quick_posterior):
    """These tests are about decisions, so fixed probabilities stand in for the slow predictors.

    The first features say which class a row has, as in `tests.tables.table`.
    """
    judge = detect.posterior_mask

    def from_first_features(dataset, *arguments):
        if "columns" not in dataset.preprocessing:
            return judge(dataset, *arguments)
        columns = [each["name"] for each in dataset.preprocessing["columns"] if each["width"]]
        places = [at for at, name in enumerate(columns) if name.startswith("x")]
        scores = dataset.features[:, places[: len(dataset.classes)]]
        scores = np.pad(scores, [(0, 0), (0, len(dataset.classes) - scores.shape[1])])
        probs = softmax(5 * scores, axis=1).astype(np.float32)
        mask = judge(replace(dataset, features=None, probs=probs), *arguments)
        return replace(mask, training_hash=dataset.training_hash)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(detect, "posterior_mask", from_first_features)
    monkeypatch.setattr(folder, "_QUIET_SECONDS", 0)
