"""Images that were resized, recompressed or slightly cropped.

Each image is compared with a few candidates: its nearest neighbours in the embedding, and among
blurred thumbnails. Two are near-duplicates if their fine detail correlates under some crop.
"""

from collections.abc import Iterator
from hashlib import sha256
from itertools import product
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn.functional import avg_pool2d, normalize

from lnltk.artifacts import Blobs
from lnltk.artifacts.container import release
from lnltk.artifacts.images import open_image
from lnltk.artifacts.inputs import RowInputs
from lnltk.artifacts.spool import is_large
from lnltk.progress import tracked
from lnltk.similarity.geometry import principal_components
from lnltk.similarity.graph import neighbour_graph

_SIDE, _COMPARED_SIDE = 32, 14
_BY_EMBEDDING, _BY_THUMBNAIL = 6, 3
_KEPT_SHARES, _OFFSETS = (0.94, 0.88, 0.81, 0.75), (0, 0.25, 0.5, 0.75, 1)
# The misfit is one minus the correlation of the fine detail. A near-duplicate's is at most this
# share of the misfit of the image's other candidates.
_OF_OTHERS = 0.25
_BLOCK_PAIRS = 256


def alike(images: np.ndarray | Blobs, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(N,) a number that equal images share, and (P, 2) rows that are nearly equal."""
    hashes = (
        sha256(bytes(images[row])).digest() for row in _in_turn("Hashing", range(len(images)))
    )
    equal = np.unique(np.fromiter(hashes, "S16"), return_inverse=True)[1]
    rows = np.unique(equal, return_index=True)[1]
    if len(rows) < 2:
        return equal, np.empty((0, 2), int)
    small = (_thumbnail(images, row) for row in _in_turn("Shrinking", rows))
    thumbnails = torch.from_numpy(
        np.fromiter(small, np.dtype((np.uint8, (_SIDE, _SIDE))), len(rows))
    )
    generator = torch.Generator().manual_seed(0)
    reduced = principal_components(_directions(features, rows), 64, generator).float()
    blurred = torch.cat([avg_pool2d(each.float(), 4).flatten(1) for each in thumbnails.split(4096)])
    blurred = normalize(blurred - blurred.mean(1, keepdim=True))
    candidates = []
    for points, count in ((reduced, _BY_EMBEDDING), (blurred, _BY_THUMBNAIL)):
        distances, found = neighbour_graph(points, count, generator)
        candidates.append(torch.where(distances.isfinite(), found, found[:, :1]))
    others = torch.cat(candidates, 1)
    pairs = torch.stack([torch.arange(len(rows))[:, None].expand_as(others), others], 2).view(-1, 2)
    misfits = torch.cat(
        [
            _misfits(*thumbnails[each.T])
            for each in tracked("Comparing the images", pairs.split(_BLOCK_PAIRS))
        ]
    )
    # Digits or product shots line up with many of their kind, so a duplicate must stand out.
    usual = misfits.view_as(others)[:, :_BY_EMBEDDING].amax(1)
    is_near = misfits < _OF_OTHERS * usual[pairs].amin(1)
    return equal, rows[pairs[is_near].numpy()]


def _in_turn(doing: str, rows: Any) -> Iterator[int]:
    """The rows, of whose files only a few stay in memory."""
    for place, row in enumerate(tracked(f"{doing} the images", rows)):
        yield row
        if not place % _BLOCK_PAIRS:
            release()


def _directions(features: np.ndarray, rows: np.ndarray) -> Tensor:
    """These rows at unit length, and then centred. Very many are in half precision."""
    dtype = torch.float16 if is_large(4 * len(rows) * features.shape[1]) else torch.float32
    found, done = torch.empty(len(rows), features.shape[1], dtype=dtype), 0
    for block in RowInputs(rows, features).blocks():
        found[done : done + len(block)] = normalize(torch.from_numpy(block))
        done += len(block)
    return found.sub_(found[:: len(found) // 2**17 + 1].float().mean(0))


def _thumbnail(images: np.ndarray | Blobs, row: int) -> np.ndarray:
    image = open_image(images, row)
    image.draft("L", (2 * _SIDE, 2 * _SIDE))
    return np.asarray(image.convert("L").resize((_SIDE, _SIDE), Image.Resampling.BILINEAR))


def _window(share: float, offset: float) -> Tensor:
    """(compared side, side) resamples a stretch of one axis, blurred to its new pitch."""
    pitch = _SIDE * share / _COMPARED_SIDE
    centres = _SIDE * (1 - share) * offset + pitch * (torch.arange(_COMPARED_SIDE) + 0.5)
    weights = (-((torch.arange(_SIDE) + 0.5 - centres[:, None]) / pitch).square() * 2).exp()
    return weights / weights.sum(1, keepdim=True)


_WHOLE = _window(1, 0)
_CROPS = [
    torch.stack([_WHOLE, *(_window(share, each) for each in _OFFSETS)]) for share in _KEPT_SHARES
]


def _misfits(first: Tensor, second: Tensor) -> Tensor:
    """(P,) the misfit of each pair of thumbnails, at the best crop of either."""
    best = torch.zeros(len(first))
    for (cropped, whole), crops in product(((first, second), (second, first)), _CROPS):
        rows = crops.flatten(0, 1)
        windows = (rows @ cropped.float() @ rows.T).view(
            len(first), len(crops), _COMPARED_SIDE, len(crops), -1
        )
        details = _detail(windows.transpose(2, 3).flatten(1, 2))
        wanted = _detail((_WHOLE @ whole.float() @ _WHOLE.T)[:, None])
        best = torch.maximum(best, (details @ wanted.mT).amax((1, 2)))
    return 1 - best


def _detail(windows: Tensor) -> Tensor:
    """(P, W, D) the steps between adjacent pixels, at unit length.

    The pixels themselves would correlate in any two photos that have sky above ground.
    """
    steps = torch.cat([windows.diff(dim=2).flatten(2), windows.diff(dim=3).flatten(2)], 2)
    return steps / steps.norm(dim=2, keepdim=True).clamp_min(1.0)
