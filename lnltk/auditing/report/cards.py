"""One row as a page shows it: its labels, its cells and a thumbnail."""

import base64
import io
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from PIL import ImageOps

from lnltk.artifacts import UNKNOWN, Blobs, Dataset, Kind
from lnltk.artifacts.images import open_image
from lnltk.auditing.findings.assessment import Assessment
from lnltk.auditing.findings.ranking import CONFLICT, LEAK, OFF_TOPIC
from lnltk.auditing.findings.suggestions import WORTH_A_LOOK
from lnltk.auditing.previews import tally

CARD_CELLS, THUMBNAIL_SIDE = 18, 192
_LONGEST_CELL = 400
_LONG_CELL = 40


@dataclass(frozen=True)
class Cell:
    column: str
    text: str

    @property
    def is_long(self) -> bool:
        return len(self.text) > _LONG_CELL


@dataclass(frozen=True)
class Card:
    id: str
    label: str
    suggested: str
    # That the label is wrong or, for a blank, that the suggestion is right; None if it is unknown.
    probability: float | None
    is_checked: bool
    remarks: list[str]
    cells: list[Cell]
    thumbnail: str | None  # an address
    is_tags: bool
    tied: list[str]  # the classes that share the most votes, if several do


def card(assessment: Assessment, index: int, image_address: str | None = None) -> Card:
    """`index` counts training rows. Without an address, the image is put in the card."""
    dataset, annotation = assessment.dataset, assessment.annotation
    row, names = int(dataset.train_rows[index]), dataset.classes
    start, stop = np.searchsorted(annotation.rows, [index, index + 1])
    given = [names[each] for each in annotation.classes[start:stop]]
    label, suggested = assessment.labels[index], assessment.suggested[index]
    is_blank, spelled = annotation.kinds[index] == Kind.BLANK, assessment.suggestions.spelled
    probability = (
        assessment.details.probs[index, suggested] if is_blank else assessment.p_wrong[index]
    )
    # Until checks have calibrated it, a low `p_wrong` only ranks the row.
    is_known = assessment.trustworthy and (
        is_blank or probability >= WORTH_A_LOOK or assessment.noise_rate is not None
    )
    findings = {
        OFF_TOPIC: assessment.off_topic[index],
        CONFLICT: assessment.conflicting[index],
        LEAK: assessment.duplicates.has_leak[row],
    }
    remarks = [remark for remark, applies in findings.items() if applies]
    if annotation.kinds[index] == Kind.VOTES:
        remarks.append(tally(annotation, index, names))
    return replace(
        plain_card(dataset, row, "", image_address),
        label=" | ".join(given) if label == UNKNOWN else spelled[label],
        suggested=spelled[suggested],
        probability=float(probability) if is_known else None,
        is_checked=bool(assessment.checked[index]),
        remarks=remarks,
    )


def plain_card(dataset: Dataset, row: int, label: str, image_address: str | None = None) -> Card:
    """Of any row of the source, judged or not."""
    thumbnail = None
    if dataset.images is not None:
        thumbnail = image_address or _data_address(dataset.images, row)
    cells = [_cut(cell) for cell in cells_of(dataset, row, CARD_CELLS)]
    is_tags, tied = dataset.annotation.is_tags, tied_classes(dataset, row)
    return Card(str(dataset.ids[row]), label, "", None, False, [], cells, thumbnail, is_tags, tied)


def tied_classes(dataset: Dataset, row: int) -> list[str]:
    """Empty unless the row has votes, and no class has more of them than all others."""
    said = dataset.annotation
    if said.kinds[row] != Kind.VOTES:
        return []
    start, stop = np.searchsorted(said.rows, [row, row + 1])
    counts = np.bincount(said.classes[start:stop])
    leading = np.flatnonzero(counts == counts.max()).tolist()
    return [dataset.classes[each] for each in leading] if len(leading) > 1 else []


def cells_of(dataset: Dataset, row: int, most: int | None = None) -> list[Cell]:
    columns = list(dataset.excerpt.items())[:most]
    return [Cell(name, _text(cells[row])) for name, cells in columns]


def picture(images: np.ndarray | Blobs, row: int, side: int) -> tuple[bytes, str]:
    """The image, no larger than that and encoded anew, and its media type."""
    image = open_image(images, row)
    image.draft("RGB", (side, side))
    image = ImageOps.exif_transpose(image).convert("RGB")
    image.thumbnail((side, side))
    # The browser enlarges a tiny image, and JPEG's blocks with it.
    kind, encoded = "png" if max(image.size) <= 64 else "jpeg", io.BytesIO()
    image.save(encoded, kind, quality=80)
    return encoded.getvalue(), f"image/{kind}"


def _text(cell: pa.Scalar) -> str:
    """A float has the fewest digits that give it back exactly, in its own precision."""
    if (value := cell.as_py()) is None:
        return ""
    if pa.types.is_floating(cell.type):
        return str(cell.type.to_pandas_dtype()(value)).removesuffix(".0")
    return str(value)


def _cut(cell: Cell) -> Cell:
    is_short = len(cell.text) <= _LONGEST_CELL
    return cell if is_short else Cell(cell.column, cell.text[:_LONGEST_CELL] + "…")


def _data_address(images: np.ndarray | Blobs, row: int) -> str:
    encoded, media_type = picture(images, row, THUMBNAIL_SIDE)
    return f"data:{media_type};base64,{base64.b64encode(encoded).decode()}"
