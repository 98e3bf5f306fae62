"""One audit at a time in a folder."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from lnltk.errors import InputError
from lnltk.files import create_file, create_folder, restrict
from lnltk.wording import flag

LOCK = "audit.lock"


@contextmanager
def exclusive_folder(path: Path) -> Iterator[None]:
    """Make the folder if need be, and lock it. The system releases the lock of a killed process.

    Folders that were made here are removed again if they stay empty.
    """
    made, lock_file = create_folder(path), path / LOCK
    create_file(lock_file)
    try:
        lock = FileLock(lock_file).acquire(blocking=False)
    except Timeout:
        raise InputError(
            f"Another audit is running in {path}. Wait for it to finish, or give {flag('out')} "
            "another folder."
        ) from None
    try:
        with lock:
            try:
                yield
            finally:
                # Removed while it is held, so that nobody locks a file that is about to go.
                with suppress(OSError):
                    lock_file.unlink()
    finally:
        with suppress(OSError):
            for folder in made:
                restrict(folder)  # the audit may have come upon more private files, such as images
            for folder in made:
                folder.rmdir()
