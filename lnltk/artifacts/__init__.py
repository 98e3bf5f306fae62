"""The four HDF5 artifacts. No other package imports h5py."""

from lnltk.artifacts.annotation import UNKNOWN, Annotation, Kind
from lnltk.artifacts.base import Artifact, Provenance
from lnltk.artifacts.blobs import Blobs
from lnltk.artifacts.container import Tree
from lnltk.artifacts.dataset import Dataset, Split
from lnltk.artifacts.derived import Checkpoint, Labels, Mask

__all__ = [
    "UNKNOWN",
    "Annotation",
    "Artifact",
    "Blobs",
    "Checkpoint",
    "Dataset",
    "Kind",
    "Labels",
    "Mask",
    "Provenance",
    "Split",
    "Tree",
]
