"""The split that each row had in the folder's last audit, however the source has changed since."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

import numpy as np

from lnltk.artifacts import UNKNOWN, Dataset
from lnltk.auditing import folder as names
from lnltk.auditing.decisions.source_rows import SourceRows
from lnltk.auditing.decisions.store import DecisionStore
from lnltk.auditing.folder import AuditFolder
from lnltk.errors import InputError
from lnltk.progress import log
from lnltk.sources.column_roles import Role


def earlier_splits(
    folder: AuditFolder, val_fraction: float, test_fraction: float, seed: int
) -> Callable[[Dataset], np.ndarray] | None:
    """For `read_dataset`. None if there is no drawn split to keep, or another one is asked for."""
    if not (val_fraction or test_fraction):
        return None
    with suppress(InputError):
        earlier = Dataset.load(folder.path / names.DATA)
        made = earlier.provenance
        fractions = made.settings.get("val_fraction"), made.settings.get("test_fraction")
        if (*fractions, made.settings.get("split_seed", made.seed)) == (
            val_fraction,
            test_fraction,
            seed,
        ):
            return partial(_splits, earlier, folder)
        if any(fractions):
            log.warning(
                "note: the fractions or the seed differ from the last audit's, so the split is "
                "drawn afresh."
            )
    return None


def _splits(earlier: Dataset, folder: AuditFolder, dataset: Dataset) -> np.ndarray:
    """(N,) with UNKNOWN for a new row. Rows are followed as their decisions are."""
    with folder.decisions.lock_to_read():
        store = folder.decisions.database.load()
    audited = SourceRows.of(earlier)
    if store is None or store.rows.content_hash != audited.content_hash:
        store = DecisionStore.start(audited)
    fates = (pair for review in store.reviews for pair in review.fates())
    keys = store.rows.following(SourceRows.of(dataset), fates)[0].present.keys
    places = np.array(store.rows.positions(keys.tolist()))
    if _has_own_ids(earlier) and _has_own_ids(dataset):
        # An edited row has lost its decision, but it is still the item that was held out.
        gone = np.setdiff1d(np.arange(len(earlier.ids)), places)
        by_id = dict(zip(earlier.ids[gone].tolist(), gone.tolist(), strict=True))
        places[places < 0] = [by_id.get(each, -1) for each in dataset.ids[places < 0].tolist()]
    return np.append(earlier.splits, UNKNOWN)[places]


def _has_own_ids(dataset: Dataset) -> bool:
    """Otherwise its rows are numbered."""
    made = dataset.preprocessing
    is_named = made.get("source") == "folder" or "id" in made
    return is_named or any(role == Role.ID for _, role in made.get("roles", ()))
