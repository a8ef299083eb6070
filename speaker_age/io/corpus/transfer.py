"""Fetching one file over HTTP, so that a cut transfer goes on where it stopped."""

import fcntl
import hashlib
import http.client
import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self
from urllib.error import HTTPError, URLError
from urllib.parse import unquote, urljoin, urlsplit
from urllib.request import Request, urlopen

from speaker_age.errors import DataError, log

MEBIBYTE = 1 << 20
TIMEOUT_SECONDS = 60
SELF_CHECKING = (b"\x1f\x8b", b"BZh", b"\xfd7zXZ")  # gzip, bzip2 and xz: their checksums would reveal a bad resume

Progress = Callable[[Iterator[bytes], int, str], Iterator[bytes]]


@contextmanager
def _network(url: str, advice: str = "") -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise DataError(f"{url}: cannot download: {error}{advice}") from None


def _version(headers: http.client.HTTPMessage) -> str:
    """The file's version for If-Range: a strong ETag, or else the date (RFC 9110, section 13.1.5)."""
    tag = headers.get("ETag", "")
    return tag if tag.startswith('"') else headers.get("Last-Modified", "")


class Transfer:
    """`file` holds what has arrived. A .note file beside it gives the size and version of the whole download."""

    def __init__(self, url: str, file: Path) -> None:
        self.url, self.file, self._note = url, file, file.with_suffix(".note")

    def __enter__(self) -> Self:
        self._lock = self.file.open("ab")
        with suppress(OSError):  # some clusters' file systems have no locks
            try:
                fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                self._lock.close()
                raise DataError(f"{self.url}: another run is fetching it into {self.file.parent}") from None
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        with self._lock:
            if isinstance(error, OSError) or not self.file.stat().st_size:  # on a full disk, free the space
                self._note.unlink(missing_ok=True)
                self.file.unlink()

    def discard(self) -> None:
        self._lock.truncate(0)

    def fetch(self, progress: Progress, has_checksum: bool) -> bool:
        """Complete the file, and say whether part of it comes from an earlier run."""
        with _network(self.url):
            response, start, size = self._resume(has_checksum) or self._begin()
        with response, self.file.open("ab") as file:
            file.truncate(start)
            self._note.write_text(json.dumps([size, _version(response.headers)]))
            blocks = self._blocks(response)
            file.writelines(progress(blocks, -((start - size) // MEBIBYTE), "MiB") if size else blocks)
        if (held := self.file.stat().st_size) < size:
            raise DataError(f"{self.url}: the download was cut off after {held} of {size} bytes; run again to resume")
        return start > 0

    def _blocks(self, response: http.client.HTTPResponse) -> Iterator[bytes]:
        with _network(self.url, "; run again to resume"):
            yield from iter(lambda: response.read(MEBIBYTE), b"")

    def _begin(self) -> tuple[http.client.HTTPResponse, int, int]:
        response = urlopen(self.url, timeout=TIMEOUT_SECONDS)
        return response, 0, int(response.headers.get("Content-Length", 0))

    def _resume(self, has_checksum: bool) -> tuple[http.client.HTTPResponse, int, int] | None:
        """Ask for the rest of the file, and return the response, its first byte's offset and the whole size.

        Returns None if the download must start again, as when nothing could show that the server's file has changed.
        """
        try:
            size, version = json.loads(self._note.read_bytes())
            with self.file.open("rb") as file:
                can_tell = version or has_checksum or file.read(8).startswith(SELF_CHECKING)
            start = min(self.file.stat().st_size, size - 1)  # a range cannot be empty
        except (FileNotFoundError, ValueError, TypeError):
            return None
        if start <= 0 or not can_tell:
            return None
        headers = {"Range": f"bytes={start}-"} | ({"If-Range": version} if version else {})
        try:
            response = urlopen(Request(self.url, headers=headers), timeout=TIMEOUT_SECONDS)
        except HTTPError as error:
            if error.code != http.client.REQUESTED_RANGE_NOT_SATISFIABLE:
                raise
            error.close()
            return None
        if response.status != http.client.PARTIAL_CONTENT:  # the whole file
            return response, 0, int(response.headers.get("Content-Length", 0))
        answer = response.headers.get("Content-Range"), _version(response.headers)
        if answer != (f"bytes {start}-{size - 1}/{size}", version):  # some servers ignore If-Range
            response.close()
            return None
        log.info("resuming after %d of %d bytes", start, size)
        return response, start, size

    def check(self, checksums: Mapping[str, str]) -> None:
        """`checksums` maps hashlib's names to hexadecimal digits."""
        for name, expected in checksums.items():
            with self.file.open("rb") as file:
                found = hashlib.file_digest(file, hashlib.new(name, usedforsecurity=False).copy).hexdigest()
            if found != expected:
                raise DataError(
                    f"{self.url}: its {name} checksum is {found}, not {expected}, so it is damaged or another file"
                )


def md5_beside(url: str) -> str | None:
    """The file's MD5 from the md5sum.txt in the same folder of the server, as OpenSLR publishes, or None."""
    address, name = urljoin(url, "md5sum.txt"), unquote(urlsplit(url).path.rpartition("/")[2])
    listing = b""
    with _network(address):
        try:
            with urlopen(address, timeout=TIMEOUT_SECONDS) as response:
                listing = response.read(MEBIBYTE)
        except URLError as error:
            if getattr(error, "code", None) not in (403, 404) and not isinstance(error.reason, FileNotFoundError):
                raise
    match = re.search(rb"(?mi)^([0-9a-f]{32})\s+\*?(?:\./)?%b\s*$" % re.escape(name.encode()), listing)
    return match[1].decode().lower() if match else None
