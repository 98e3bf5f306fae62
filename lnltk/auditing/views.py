"""The second encoder's view of the texts, with only those embedded that the last audit did not."""

from pathlib import Path

import numpy as np

from lnltk.artifacts import Dataset
from lnltk.auditing.embedding import earlier_rows
from lnltk.features.encoders import SECOND_TEXT_ENCODER
from lnltk.features.views import second_embedding


def second_view(
    raw: Dataset, earlier: tuple[Dataset, Dataset] | None, out: Path | None, device: str
) -> np.ndarray:
    """`earlier` is another dataset, raw and embedded."""
    from lnltk.features.chunks import Chunks

    chunks = Chunks.beside(out, device)
    if earlier is None or SECOND_TEXT_ENCODER not in earlier[1].views:
        return second_embedding(raw, chunks)
    known = earlier_rows(raw, earlier[0], earlier[1].preprocessing["embedding"])
    if (known < 0).all():
        return second_embedding(raw, chunks)
    view = earlier[1].views[SECOND_TEXT_ENCODER][known]
    if len(new := np.flatnonzero(known < 0)):
        view[new] = second_embedding(raw.take(new), chunks)
    return view
