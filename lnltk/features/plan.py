"""What an embedding's plan asks of rows.

The plan says how new rows get the same features. It has `encoder` and `size` for images, and
perhaps the `resize_to` and `interpolation` that come before a centre crop; `text_encoder`,
`text_windows`, `text_prefix` and perhaps `text_width` for text; and, for an encoder that was
fine-tuned, its `image_weights` or `text_weights`.
"""

from importlib.util import find_spec

import numpy as np

from lnltk.artifacts import Dataset, Tree, spool
from lnltk.errors import InputError


def can_embed_text() -> bool:
    return find_spec("sentence_transformers") is not None


def require_inputs(dataset: Dataset, plan: Tree) -> None:
    if (plan["encoder"] and dataset.images is None) or (plan["text_encoder"] and not dataset.texts):
        wanted = "images" if plan["encoder"] and dataset.images is None else "text"
        raise InputError(f"{dataset.name} has no {wanted}, which the model needs.")


def features_beside(
    features: np.ndarray | None, plan: Tree, preprocessing: Tree
) -> list[np.ndarray]:
    """A table's own features, if it has any. Embedded text takes the place of its words'."""
    if features is None or not plan["text_encoder"]:
        return [] if features is None else [features]
    is_kept = ~_is_of_words(preprocessing)
    return [spool.converted(features, lambda block: block[:, is_kept])]


def word_features(dataset: Dataset, rows: np.ndarray | None = None) -> np.ndarray:
    """Those of a table's features that were made from the words of its texts."""
    if dataset.features is None:
        return np.empty(0)
    features, is_kept = dataset.features, _is_of_words(dataset.preprocessing)
    features = features if rows is None else spool.gather(features, rows)
    return spool.converted(features, lambda block: block[:, is_kept])


def _is_of_words(preprocessing: Tree) -> np.ndarray:
    columns = preprocessing["columns"]
    is_text = np.array([each["role"] == "text" for each in columns], bool)
    return np.repeat(is_text, [each["width"] for each in columns])
