"""What a table's column can be to lnltk."""

import re
from enum import StrEnum
from typing import get_args

from lnltk.sources.keywords import FeatureRole
from lnltk.wording import flag

# Votes record what people said, so `apply` puts its label in this column and not over them.
FINAL_LABEL = "final_label"


class Role(StrEnum):
    """Each value is how artifacts store the role, and how the command line shows it."""

    # Features. A user can state these.
    NUMBER = "number"
    CATEGORY = "category"
    DATE = "date"
    TEXT = "text"
    IMAGE = "image"
    PACKED = "numbers in a cell"  # until it is unpacked into columns of numbers

    # What is said about a row.
    LABEL = "label"
    VOTE = "vote"
    ANNOTATOR = "annotator"
    OPINION = "opinion"
    CONFIDENCE = "confidence"
    TRUTH = "truth"
    ID = "id"
    GROUP = "group"
    SPLIT = "split"

    # Left out, each for its reason.
    IGNORED = "left out: --ignore"
    UNUSED_ID = "left out: an id"
    ROW_COUNTER = "left out: numbers the rows"
    EMPTY = "left out: empty"
    CONSTANT = "left out: constant"
    UNINFORMATIVE = "left out: no value recurs, or just one, in the training rows"
    BOOKKEEPING = "left out: the export's own bookkeeping"
    UNUSED_TRUTH = "left out: named like true labels (to score against it, give --truth)"
    UNUSED_ANNOTATOR = "left out: says who labelled the row (for a row per vote, give --annotator)"
    REPEATS_LABEL = "left out: repeats the label"
    REASONING = "left out: the labeller's reasoning"
    REST_OF_ANSWER = "left out: another part of the labeller's answer"
    IN_LABEL_ORDER = "left out: puts the rows in the order of their labels"
    FURTHER_IMAGES = "left out: only the first column of images is used"
    NOT_IN_REFERENCE = "left out: the reference does not use it"
    MISSING_IMAGES = "left out: its image files were not found (see --root)"

    @property
    def is_feature(self) -> bool:
        return self in FEATURE_ROLES


FEATURE_ROLES = tuple(map(Role, get_args(FeatureRole)))


def described(role: str) -> str:
    """A stored role as plain text, with its flag as the caller would write it.

    A role never quotes the user, so any flag in it is lnltk's own.
    """
    return re.sub(r"--(\w+)", lambda found: flag(found[1]), str(role))
