"""Splits: the names under which sources keep their own, and drawing one at random."""

import re

import numpy as np

from lnltk.artifacts import UNKNOWN, Dataset, Kind, Split
from lnltk.errors import InputError
from lnltk.progress import log
from lnltk.seeds import generator
from lnltk.wording import flag

SPLIT_NAMES = {
    **dict.fromkeys(("train", "training"), Split.TRAIN),
    **dict.fromkeys(("val", "valid", "validation", "dev"), Split.VAL),
    **dict.fromkeys(("test", "testing"), Split.TEST),
    # As Kaggle divides the rows that it holds back.
    "publictest": Split.VAL,
    "privatetest": Split.TEST,
}
HUB_SPLITS = SPLIT_NAMES | {"eval": Split.TEST, "evaluation": Split.TEST}
SPLIT_COLUMNS = ("split", "set", "subset", "partition")


def split_in(name: str) -> Split | None:
    """As on the hub, a split's word in a file's name has no letter on either side."""
    found = (HUB_SPLITS.get(word) for word in re.findall("[a-z]+", name.lower()))
    return next((each for each in found if each is not None), None)


def draw_splits(
    dataset: Dataset,
    val_fraction: float,
    test_fraction: float,
    seed: int,
    earlier: np.ndarray | None = None,
) -> np.ndarray:
    """Move random labelled training rows to the test and validation splits.

    The draw ignores the labels' values, so one seed gives one split under any noise. Groups stay
    whole. `earlier` (N,) has the split that each row had before, or UNKNOWN for a new row. Only
    the new rows are then drawn.
    """
    splits, is_open = dataset.splits.copy(), dataset.splits == Split.TRAIN
    labelled = dataset.train_rows[dataset.train_annotation.kinds != Kind.BLANK]
    if earlier is not None:
        earlier = _by_group(np.where(is_open, earlier, UNKNOWN), dataset.groups)
    if earlier is not None:
        splits = np.where(is_open & (earlier != UNKNOWN), earlier, splits).astype(np.uint8)
        is_open &= earlier == UNKNOWN
    order = generator(seed, "split").permutation(labelled[is_open[labelled]])

    def count(split: Split, fraction: float) -> int:
        """New rows get their own share, rounded towards that of all the rows."""
        wanted = max(round(fraction * len(labelled)), fraction > 0)
        lacking, share = wanted - (splits[labelled] == split).sum(), fraction * len(order)
        return int(np.clip(lacking, np.floor(share), np.ceil(share)))

    test, val = count(Split.TEST, test_fraction), count(Split.VAL, val_fraction)
    if dataset.groups is not None and test + val:
        # Each group follows its first row, and each cut moves on to the end of a group.
        _, firsts, places = np.unique(dataset.groups[order], return_index=True, return_inverse=True)
        order, leads = order[np.argsort(firsts[places], kind="stable")], np.sort(firsts[places])
        ends = np.r_[0, np.flatnonzero(np.diff(leads)) + 1, len(order)]
        if earlier is None:
            test = int(ends[np.searchsorted(ends, min(test, len(order)))])
            val = int(ends[np.searchsorted(ends, min(test + val, len(order)))]) - test
        else:
            test, val = _whole_groups(ends, splits[labelled], test_fraction, val_fraction)
    for split, moved in ((Split.TEST, order[:test]), (Split.VAL, order[test : test + val])):
        splits[moved] = split
        if dataset.groups is not None:
            # Rows without a label go with their group.
            splits[np.isin(dataset.groups, dataset.groups[moved]) & is_open] = split
    if not (splits[labelled] == Split.TRAIN).any():
        raise InputError(f"{dataset.name}: the fractions leave no training rows. Lower them.")
    return splits


def torch_splits(
    dataset: Dataset, val_fraction: float, test_fraction: float, seed: int
) -> np.ndarray:
    """The split that much published code draws, with torch's `random_split`."""
    import torch

    rows, splits = dataset.train_rows, dataset.splits.copy()
    if dataset.groups is not None:
        raise InputError(
            f"{dataset.name} has groups, which {flag('split_by', 'torch')} would divide. Leave one "
            "of the two out."
        )
    val, test = (int(each * len(rows) + 1e-9) for each in (val_fraction, test_fraction))
    order = rows[torch.randperm(len(rows), generator=torch.Generator().manual_seed(seed)).numpy()]
    splits[order[len(rows) - val - test :]] = Split.VAL
    splits[order[len(rows) - test :]] = Split.TEST
    return splits


def _whole_groups(
    ends: np.ndarray, splits: np.ndarray, test_fraction: float, val_fraction: float
) -> tuple[int, int]:
    """How many new rows to hold out: whole groups, as near as can be to what each split lacks.

    Rounding up, as the first draw does, would hold out every group that arrives by itself.
    """
    test_lack, val_lack = (
        max(fraction * len(splits) - (splits == split).sum(), 0)
        for split, fraction in ((Split.TEST, test_fraction), (Split.VAL, val_fraction))
    )
    test = int(ends[abs(ends - test_lack).argmin()])
    return test, int(ends[abs(ends - test - val_lack).argmin()]) - test


def _by_group(earlier: np.ndarray, groups: np.ndarray | None) -> np.ndarray | None:
    """New rows take their group's split. None if nothing is known, or a group has two splits."""
    is_known = earlier != UNKNOWN
    if groups is None or not is_known.any():
        return earlier if is_known.any() else None
    places = np.unique(groups, return_inverse=True)[1]
    of_group = np.full(places.max() + 1, UNKNOWN)
    of_group[places[is_known]] = earlier[is_known]
    if (of_group[places] == earlier)[is_known].all():
        return of_group[places]
    log.warning("note: the last audit's split divides some groups, so the split is drawn afresh.")
    return None
