"""Fetch a tar archive and unpack it."""

import lzma
import shutil
import tarfile
import zlib
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

from speaker_age.errors import DataError, log
from speaker_age.io.corpus.transfer import MEBIBYTE, Progress, Transfer, md5_beside
from speaker_age.io.digests import digest_of
from speaker_age.io.ownership import Ledger

OWN_PREFIX = ".download-"


def _own_name(url: str, suffix: str) -> str:
    return f"{OWN_PREFIX}{digest_of(url)[:16]}{suffix}"


def _fingerprint(url: str, checksums: Mapping[str, str]) -> str:
    return " ".join([url, *sorted(checksums.values())])


def is_downloaded(url: str, folder: Path, checksums: Mapping[str, str]) -> bool:
    return Ledger(folder, _own_name(url, ".json")).is_current(_fingerprint(url, checksums))


def download(url: str, folder: Path, checksums: Mapping[str, str], find_md5: bool, progress: Progress) -> int:
    """Unpack the archive into `folder`, and count its files. Nothing is moved in until all of it has been read."""
    ledger, fingerprint = Ledger(folder, _own_name(url, ".json")), _fingerprint(url, checksums)
    _ledgers(folder)  # report a damaged ledger now, and not after hours of downloading
    if find_md5 and (published := md5_beside(url)):
        checksums = {"md5": published, **checksums}
    elif find_md5:
        log.warning("no md5sum.txt beside %s lists it", url)
    with ledger.staging("download") as staging, Transfer(url, folder / _own_name(url, ".part")) as transfer:
        while True:
            resumed = transfer.fetch(progress, bool(checksums))
            try:
                transfer.check(checksums)
                count = _unpack(url, transfer.file, staging / "unpacked")
                break
            except DataError as error:
                transfer.discard()
                if not resumed:
                    raise
                log.warning("%s; fetching it from the start", error)
                shutil.rmtree(staging / "unpacked", ignore_errors=True)
        transfer.discard()
        ledger.commit(staging / "unpacked", fingerprint, complete_cut_files=True, shared_with=_ledgers(folder))
    return count


def _ledgers(folder: Path) -> list[Ledger]:
    """The ledger of every archive that has been unpacked into the folder."""
    return [Ledger(folder, file.name) for file in folder.glob(f"{OWN_PREFIX}*.json")]


def _unpack(url: str, file: Path, folder: Path) -> int:
    try:
        with tarfile.open(file) as archive:
            files = {_write_member(url, archive, member, folder) for member in archive if not member.isdir()}
            # tarfile takes a cut or damaged header for the end. Reading on also verifies the compressor's checksum.
            while block := archive.fileobj.read(MEBIBYTE):
                if any(block):
                    raise tarfile.ReadError("a header is damaged")
            if archive.fileobj.tell() < archive.offset + 2 * tarfile.BLOCKSIZE:
                raise tarfile.ReadError("the end marker is missing")
    except (FileExistsError, IsADirectoryError, NotADirectoryError) as error:
        raise DataError(f"{url}: the archive has both a file and a folder named {Path(error.filename).name}") from None
    except (tarfile.TarError, EOFError, zlib.error, lzma.LZMAError, OSError) as error:
        if isinstance(error, OSError) and error.errno:
            raise  # the disk's fault, not the archive's
        cause = str(error).splitlines()[0].rstrip(":")
        raise DataError(f"{url}: not a whole tar archive ({cause})") from None
    if not files:
        raise DataError(f"{url}: the archive holds no files")
    return len(files)


def _write_member(url: str, archive: tarfile.TarFile, member: tarfile.TarInfo, folder: Path) -> Path:
    """Links are refused, so a member's name alone decides where it goes. tarfile has no filter before Python 3.11.4."""
    name = PurePosixPath(member.name)
    if name.is_absolute() or ".." in name.parts or not name.parts or name.parts[0].startswith(OWN_PREFIX):
        raise DataError(f"{url}: the archive is unsafe to unpack: {member.name!r} is not a place in the corpus")
    if not member.isreg() or not (content := archive.extractfile(member)):
        raise DataError(f"{url}: the archive is unsafe to unpack: {member.name!r} is a link or a special file")
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(0o777 if member.mode & 0o100 else 0o666)
    with path.open("wb") as file:
        shutil.copyfileobj(content, file)
    return path
