"""Files that appear whole or not at all."""

import glob
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from speaker_age.errors import DataError, FileError

_unfinished: set[Path] = set()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary name beside `path`; if the block succeeds, sync that file and rename it to `path`."""
    with scratch_beside(path) as temporary:
        temporary.touch()
        yield temporary
        move_in(temporary, path)


def move_in(temporary: Path, path: Path) -> None:
    with temporary.open("rb") as written:
        os.fsync(written.fileno())
    path.parent.mkdir(parents=True, exist_ok=True)
    shutil.move(temporary, os.path.realpath(path))  # if `path` is a symlink, replace its target and keep the link


@contextmanager
def scratch_beside(path: Path) -> Iterator[Path]:
    """A name for a file or folder that is gone when the block ends. A failure to write there names `path`."""
    target = Path(os.path.realpath(path))
    # Jobs in containers may share a host name and a process id.
    temporary = target.with_name(f".{target.name}.{os.uname().nodename}.{os.urandom(4).hex()}.{os.getpid()}.tmp")
    new_folders = [folder for folder in target.parents if not folder.exists()]
    _unfinished.add(temporary)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        remove_orphans(target.parent)
        yield temporary
    except OSError as error:
        if (
            error.filename
            and not target.is_relative_to(error.filename)
            and not Path(error.filename).is_relative_to(temporary)
        ):
            raise  # about some other file that the block reads
        raise FileError(f"{path}: cannot write: {os.strerror(error.errno) if error.errno else error}") from None
    finally:
        _remove(temporary)
        _unfinished.discard(temporary)
        with suppress(OSError):  # rmdir removes only the folders that are still empty
            for folder in new_folders:
                folder.rmdir()


def remove_unfinished() -> None:
    """Remove this process's temporary files, when it must exit without running its `finally` blocks."""
    for temporary in list(_unfinished):
        _remove(temporary)


def _remove(temporary: Path) -> None:
    with suppress(OSError):
        shutil.rmtree(temporary) if temporary.is_dir() else temporary.unlink()


def remove_orphans(folder: Path) -> None:
    """Remove the temporary files that killed processes on this host left in `folder`."""
    for orphan in folder.glob(f".*.{glob.escape(os.uname().nodename)}.{'[0-9a-f]' * 8}.*.tmp"):
        try:
            os.kill(int(orphan.name.split(".")[-2]), 0)
        except ProcessLookupError:
            _remove(orphan)
        except (PermissionError, ValueError):
            continue


def refuse_unwritable(path: Path) -> None:
    """Call this before a stage's work, so that an unwritable output fails early."""
    folder = next(folder for folder in Path(os.path.realpath(path)).parents if folder.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK | os.X_OK):
        raise DataError(f"{path}: cannot write: {folder} is {'read-only' if folder.is_dir() else 'not a directory'}")


def refuse_input_as_output(path: Path, inputs: Iterable[Path]) -> None:
    for source in inputs:
        if path.exists() and source.exists() and path.samefile(source):
            raise DataError(f"{path}: this is also an input ({source}); give the output another name")
