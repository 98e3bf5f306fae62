"""A reader per kind of source. Each returns a dataset, and none imports torch unasked."""

from collections.abc import Callable
from pathlib import Path

from lnltk.artifacts import Dataset
from lnltk.errors import InputError
from lnltk.files import PathLike, require_file
from lnltk.sources.digits import read_digits
from lnltk.sources.mat import read_mat
from lnltk.sources.npz import read_npz
from lnltk.sources.options import SourceOptions

NAMED: dict[str, Callable[[SourceOptions], Dataset]] = {"digits": read_digits}
BY_SUFFIX: dict[str, Callable[[Path, SourceOptions], Dataset]] = {
    ".npz": read_npz,
    ".mat": read_mat,
}


def read_source(source: PathLike, options: SourceOptions) -> Dataset:
    """Read a named set or a file. Write `./digits` for a path that looks like a name."""
    if isinstance(source, str) and source.lower() in NAMED:
        return NAMED[source.lower()](options)
    path = Path(source)
    if not path.exists() and not path.suffix:
        raise InputError(f"{source} is neither a file nor one of the sets {', '.join(NAMED)}.")
    reader = BY_SUFFIX.get(require_file(path).suffix.lower())
    if reader is None:
        raise InputError(
            f"{source} is neither a dataset artifact nor a source that lnltk reads "
            f"({', '.join(BY_SUFFIX)})."
        )
    return reader(path, options)
