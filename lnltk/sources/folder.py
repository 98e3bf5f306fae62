"""Image folders: `CLASS/*`, or `train/`, `val/` and `test/` above that."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from lnltk.artifacts import UNKNOWN, Annotation, Blobs, Dataset, Split, Tree
from lnltk.errors import InputError
from lnltk.files import add_source
from lnltk.sources.findings import Findings, counted, some
from lnltk.sources.fingerprints import fingerprint
from lnltk.sources.images import pack_images
from lnltk.sources.kinds import IMAGES, TABLES
from lnltk.sources.label_meanings import are_positions, by_answer, by_position
from lnltk.sources.options import SourceOptions
from lnltk.sources.spelling import fold, merge_spellings, plain
from lnltk.sources.splits import SPLIT_NAMES
from lnltk.sources.stated_classes import description_entry, read_classes
from lnltk.sources.unlabelled import unlabelled
from lnltk.wording import flag

_UNLABELLED = (
    "unlabelled",
    "unlabeled",
    "no_label",
    "no_labels",
    "nolabel",
    "not_labelled",
    "not_labeled",
)
_SYSTEM_NAMES = ("__macosx", "thumbs.db", "desktop.ini", "@eadir", "__pycache__")
_HOLDER = re.compile(
    r"((train|val|valid|test)(_?\d+)?_?)?(images?|imgs?|jpeg_?images|labels|masks|annotations)"
    r"|(train|val|valid|test)_?\d{4}"
)
_ANNOTATIONS = (*TABLES, ".xml", ".yaml", ".mat")


@dataclass(frozen=True)
class Layout:
    """`depth` folders lie above the class folders: one if there are splits, else none."""

    depth: int

    @classmethod
    def of(cls, files: list[str]) -> "Layout":
        # A class may be called "train" too, but then its images lie directly inside it.
        tops = {fold(file.split("/")[0]) for file in files if file.count("/") > 1}
        if all(SPLIT_NAMES.get(top) != Split.TRAIN for top in tops):
            return cls(0)
        others = {fold(file.split("/")[0]) for file in files if "/" in file} - SPLIT_NAMES.keys()
        return cls(int(len(others) <= len(tops & SPLIT_NAMES.keys())))

    def split(self, file: str) -> Split | None:
        """None for a file that lies in no class folder."""
        if file.count("/") <= self.depth:
            return None
        return SPLIT_NAMES.get(fold(file.split("/")[0])) if self.depth else Split.TRAIN

    def class_folder(self, file: str) -> str:
        return file.split("/")[self.depth]


def read_folder(root: Path, options: SourceOptions, *, quiet: bool = False) -> Dataset:
    options.allow_only("an image folder", "skip_bad_images", "blank", "classes")
    findings = Findings(str(root))
    found = list_images(root, findings)
    layout = Layout.of(found)
    _require_class_folders(root, found, layout)
    files = [file for file in found if layout.split(file) is not None]
    if not files:
        raise InputError(
            f"{root} has no images in class folders. Lay it out as CLASS/photo.jpg, or list the "
            "files and their labels in a table."
        )
    if loose := [file for file in found if layout.split(file) is None]:
        findings.notes.append(
            f"Skipped {counted(len(loose), 'image')} in no class folder: {some(loose)}."
        )
    files, images, hashes = _pack(root, files, options, findings)
    _note_empty_classes(root, files, layout, findings)

    folders = [layout.class_folder(file) for file in files]
    classes, labels, about_classes = _read_class_folders(folders, options, findings)
    _note_duplicates(files, hashes, labels, layout, findings)
    if not quiet:
        findings.log_notes()
    pairs = zip(files, hashes, strict=True)
    return Dataset(
        ids=np.array(files),
        classes=classes,
        splits=np.array([layout.split(file) for file in files], np.uint8),
        annotation=Annotation.from_labels(labels, len(classes)),
        images=images,
        fingerprints=np.array([fingerprint(file.encode(), each.encode()) for file, each in pairs]),
        preprocessing={"source": "folder", "notes": findings.notes} | about_classes,
        name=str(root),
    )


def folder_classes(root: Path, options: SourceOptions) -> list[str]:
    """The classes that `read_folder` would find, without reading an image."""
    files = list_images(root, findings := Findings(str(root)))
    layout = Layout.of(files)
    folders = [layout.class_folder(file) for file in files if layout.split(file) is not None]
    return list(_read_class_folders(folders, options, findings)[0])


def _read_class_folders(
    folders: list[str], options: SourceOptions, findings: Findings
) -> tuple[tuple[str, ...], np.ndarray, Tree]:
    """The classes, each image's class, and what the preprocessing keeps about the classes."""
    allowed = read_classes(options.classes)
    classes, about = tuple(allowed), description_entry(allowed)
    blanks, kept = set(map(fold, options.blank)), set(map(fold, allowed))
    counts = {
        name: count
        for name, count in Counter(folders).items()
        if fold(name) not in blanks and (plain(name) not in _UNLABELLED or fold(name) in kept)
    }
    if not allowed:
        classes, meanings = merge_spellings(counts, findings), {name: name for name in counts}
    elif are_positions(counts, classes):
        meanings = by_position(counts, classes, findings)
        about["class_codes"] = [str(place) for place in range(len(classes))]
    else:
        meanings = by_answer(counts, classes, findings)
    findings.stop_if_problems()
    index = {fold(name): place for place, name in enumerate(classes)}
    by_folder = {name: index.get(fold(meanings.get(name, "")), UNKNOWN) for name in set(folders)}
    return classes, np.array([by_folder[name] for name in folders]), about


def _require_class_folders(root: Path, images: list[str], layout: Layout) -> None:
    """Where a file holds the labels, the folders say what they contain: `images`, `labels`."""
    folders = {layout.class_folder(file) for file in images if layout.split(file) is not None}
    are_splits = len(folders) > 1 and all(fold(name) in SPLIT_NAMES for name in folders)
    holders = [name for name in sorted(folders) if are_splits or _HOLDER.fullmatch(plain(name))]
    if not holders:
        return
    others = [file for file in walk(root) if file.lower().endswith(_ANNOTATIONS)]
    is_a_class = len(folders) > len(holders) + 1 or (len(folders) > len(holders) and not others)
    if is_a_class and not any("annot" in file.lower() for file in others):
        return
    tables = sorted((file for file in others if file.lower().endswith(TABLES)), key=len)
    found = f" They may be in {some(list(map(_printable, tables or others)), 3)}." * bool(others)
    raise InputError(
        f"{root} has its images under {some(holders)}, so its folders are not the classes and the "
        f"labels are in an annotations file.{found} Give a table of each image's name and label as "
        f"the source, with {flag('root')} if the images lie elsewhere."
    )


def read_new_images(source: Path, options: SourceOptions) -> Dataset:
    """One image, or every image under a folder however it is laid out."""
    options.allow_only("images", "skip_bad_images")
    findings = Findings(str(source))
    root, files = source.parent, [source.name]
    if source.is_dir():
        root, files = source, list_images(source, findings)
    if not files:
        raise InputError(f"{source} holds no images ({', '.join(IMAGES[:6])}, ...).")
    files, images, _ = _pack(root, files, options, findings)
    findings.log_notes()
    return replace(unlabelled(np.array(files), str(source)), images=images)


def list_images(root: Path, findings: Findings) -> list[str]:
    """The sorted relative paths of the images that are not hidden."""
    files = sorted(file for file in walk(root) if not any(map(_is_hidden, file.split("/"))))
    if others := [_printable(file) for file in files if not file.lower().endswith(IMAGES)]:
        findings.notes.append(
            f"Skipped {counted(len(others), 'file')} with no image's extension: {some(others)}."
        )
    return [file for file in files if file.lower().endswith(IMAGES)]


def walk(root: Path, above: frozenset[str] = frozenset()) -> Iterator[str]:
    """Every file's relative path. Links are followed, unless they lead back up."""
    if (real := os.path.realpath(root)) in above:
        return
    try:
        entries = list(os.scandir(root))
    except OSError as error:
        raise InputError(f"{root} cannot be read ({error.strerror}).") from error
    for entry in entries:
        if not os.path.isdir(entry):  # noqa: PTH112 (it takes a broken link for a file)
            yield entry.name
        elif not _is_hidden(entry.name):
            yield from (f"{entry.name}/{file}" for file in walk(root / entry.name, above | {real}))


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name.lower() in _SYSTEM_NAMES


def _printable(file: str) -> str:
    return file.encode(errors="replace").decode()


def _pack(
    root: Path, files: list[str], options: SourceOptions, findings: Findings
) -> tuple[list[str], Blobs, list[str]]:
    """The usable files, their images and their hashes."""
    faults = {file: "its name is not UTF-8 text" for file in files if _printable(file) != file}
    files = [file for file in files if file not in faults]
    add_source(root)
    packed = pack_images([root / file for file in files])
    faults |= {files[place]: fault for place, fault in packed.faults.items()}
    verdicts = [f"{_printable(file)}: {fault}" for file, fault in faults.items()]
    if not options.skip_bad_images or not len(packed.images):
        findings.problems += [f"{verdict}." for verdict in verdicts]
        remedy = f"Repair or remove those files, or give {flag('skip_bad_images', True)}."
        findings.stop_if_problems(remedy if len(packed.images) else "")
    if faults:
        findings.notes.append(f"Skipped {counted(len(faults), 'bad file')}: {some(verdicts, 20)}.")
    findings.notes += packed.notes
    return [file for file in files if file not in faults], packed.images, packed.hashes


def _note_empty_classes(root: Path, files: list[str], layout: Layout, findings: Findings) -> None:
    used = {"/".join(file.split("/")[: layout.depth + 1]) for file in files}
    folders = (path for path in root.glob("*/" * layout.depth + "*") if path.is_dir())
    empty = [
        _printable(name)
        for name in sorted(path.relative_to(root).as_posix() for path in folders)
        if name not in used and not any(map(_is_hidden, name.split("/")))
    ]
    if empty:
        findings.notes.append(f"No usable images in the class folder {some(empty, 20)}.")


def _note_duplicates(
    files: list[str], hashes: list[str], labels: np.ndarray, layout: Layout, findings: Findings
) -> None:
    rows_of = defaultdict(list)
    for row, content in enumerate(hashes):
        rows_of[content].append(row)
    groups = [rows for rows in rows_of.values() if len(rows) > 1]
    clashes = {
        "classes": [rows for rows in groups if len(set(labels[rows]) - {UNKNOWN}) > 1],
        "splits": [rows for rows in groups if len({layout.split(files[i]) for i in rows}) > 1],
    }
    for what, found in clashes.items():
        if pairs := [" = ".join(files[row] for row in rows) for rows in found]:
            findings.notes.append(
                f"Found {counted(len(pairs), 'image')} under several {what}: {some(pairs)}."
            )
