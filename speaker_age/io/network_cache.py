"""Compiled networks, kept between runs: reading and compiling CAM++ takes longer than running it on a minute of speech.

The cache only saves time. Whatever goes wrong with it, the network is compiled afresh and gives the same numbers.
"""

import os
import tempfile
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import xxhash

from speaker_age import models
from speaker_age.errors import DataError
from speaker_age.io.atomic import replacing
from speaker_age.io.digests import digest_of
from speaker_age.io.ownership import code_digest
from speaker_age.models.network import Network

SWITCH = "SPEAKER_AGE_NETWORK_CACHE"  # this environment variable names another folder, or is "off"
LEAST_MODEL_BYTES = 1 << 20  # a smaller model compiles at once
MOST_BYTES = 1 << 29  # for the whole cache; the least recently used files are removed
SUFFIX = ".network"
CHECKSUM_BYTES = 16


def open_network(onnx: bytes) -> Network:
    is_cached = len(onnx) >= LEAST_MODEL_BYTES and os.environ.get(SWITCH) != "off"
    return Network(onnx, NetworkCache() if is_cached else None)


class NetworkCache:
    """A file for each key, which appears whole or not at all. It starts with a checksum of its name and its content."""

    @cached_property
    def _folder(self) -> Path | None:
        """The first candidate folder that is writable, and that no other user can write to."""
        for folder in _candidate_folders():
            with suppress(OSError):
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                state = folder.lstat()
                if state.st_uid == os.getuid() and not state.st_mode & 0o022 and os.access(folder, os.W_OK):
                    return folder
        return None

    @cached_property
    def _surroundings(self) -> list[object]:
        """The code and processor that a compiled network depends on.

        A cluster's nodes may differ but share one cache.
        """
        flags = ""
        with suppress(OSError), Path("/proc/cpuinfo").open() as lines:
            flags = next((line for line in lines if line.startswith(("flags", "Features"))), "")
        limits = [os.environ.get(f"{prefix}_MAX_CPU_ISA") for prefix in ("ONEDNN", "DNNL")]
        return [code_digest(Path(models.__file__).parent), os.uname().machine, flags, limits]

    def _path(self, key: object) -> Path | None:
        return self._folder and self._folder / f"{digest_of([key, self._surroundings])}{SUFFIX}"

    def load(self, key: object) -> bytes | None:
        if path := self._path(key):
            with suppress(OSError), path.open("rb", buffering=0) as file:
                checksum, content = file.read(CHECKSUM_BYTES), file.readall()
                if checksum == _checksum(path, content):
                    os.utime(file.fileno())
                    return content
        return None

    def save(self, key: object, content: bytes) -> None:
        if (path := self._path(key)) and len(content) < MOST_BYTES // 2:
            with suppress(OSError, DataError):
                with replacing(path) as temporary, temporary.open("wb") as file:
                    file.writelines([_checksum(path, content), content])
                _remove_oldest(path.parent)


def _candidate_folders() -> list[Path]:
    if chosen := os.environ.get(SWITCH):
        return [Path(chosen).resolve()]
    caches = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))  # noqa: PTH111 (never raises)
    folders = [caches / "speaker-age-networks"] if caches.is_absolute() else []
    with suppress(OSError):
        folders.append(Path(tempfile.gettempdir(), f"speaker-age-networks-{os.getuid()}"))
    return folders


def _checksum(path: Path, content: bytes) -> bytes:
    state = xxhash.xxh3_128(path.name.encode())
    state.update(content)
    return state.digest()


def _remove_oldest(folder: Path) -> None:
    states, total = {file: file.stat() for file in folder.glob(f"{'[0-9a-f]' * 32}{SUFFIX}")}, 0
    for file in sorted(states, key=lambda file: -states[file].st_mtime_ns):
        if (total := total + states[file].st_size) > MOST_BYTES:
            file.unlink(missing_ok=True)
