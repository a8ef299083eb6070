"""Opening a source with the decoder that its content calls for."""

import io
import os
import re
import shlex
import stat
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO

from speaker_age.errors import DataError
from speaker_age.io.audio.plain import MAX_PADDING_BYTES, SLACK_BYTES, PlainSound, SamplesPastHeader, sphere_field
from speaker_age.io.audio.sound import (
    NeedsConverting,
    Sound,
    UnknownFormat,
    check_complete,
    check_length,
    is_placeholder,
)
from speaker_age.io.audio.sources import RAW_FORMATS, is_command, run_command, split_offset

HEAD_BYTES = 4096
# libsndfile opens some of these too, but stops at the length that it guesses, or at the first join.
COMPRESSED = re.compile(
    rb"(?s)OggS|ID3|\xff[\xe0-\xff]|....ftyp|\x1aE\xdf\xa3|#!AMR|RIFF.{4}WAVE.{,999}?fmt .\0\0\0[PU]\0"
)
HAS_HEADER = re.compile(rb"(?s)RIFF....WAVE|NIST_1A|\.snd\0|fLaC|OggS\0|FORM....AIF|caff\0|RF64|riff\.|ID3[\2-\4]\0")
PLAYLIST = re.compile(rb"(?is)(?:\xef\xbb\xbf)?\s*(?:#EXTM3U|ffconcat|v=0\s|\[playlist\]|(?:<\?xml.*)?<(?:MPD|ASX)\b)")


def _temporary(write: Callable[[IO[bytes]], object]) -> int:
    """Let `write` fill a nameless temporary file, and return a descriptor that is at the start of that file."""
    with tempfile.TemporaryFile() as file:
        write(file)
        file.seek(0)
        return os.dup(file.fileno())


def _regular_size(path: str) -> int:
    status = os.stat(path)  # noqa: PTH116 (a Path costs a tenth of a short file's time)
    if not stat.S_ISREG(status.st_mode):
        raise DataError("not a regular file")
    return status.st_size


def _copy_member(path: str, offset: int, copy: IO[bytes]) -> None:
    """Copy the WAV file that starts at byte `offset` of a Kaldi archive."""
    size = _regular_size(path)
    with io.FileIO(path) as archive:
        head = os.pread(archive.fileno(), 8, min(offset, size))
        if not head.startswith(b"RIFF"):
            raise DataError(f"no WAV file starts at byte {offset} of its {size}")
        archive.seek(offset)
        left = 8 + int.from_bytes(head[4:], "little")
        if left <= 44 or is_placeholder(left - 8):
            raise DataError("its WAV header gives no length, so nothing shows where the next recording starts")
        while block := archive.read(min(left, 1 << 20)):
            left -= copy.write(block)


def _unshorten(descriptor: int, head: bytes, copy: IO[bytes]) -> None:
    import desphere

    check_length(sphere_field(head, b"sample_count"), sphere_field(head, b"sample_rate"))
    try:
        copy.write(desphere.transcode_bytes(io.FileIO(descriptor, closefd=False).readall()))
    except desphere.DesphereError as error:
        raise DataError(f"damaged or truncated shortened SPHERE: {error}") from None


def _open_bytes(source: str, allow_pipes: bool) -> tuple[int, int]:
    """A descriptor, and the size of its file."""
    if is_command(source):
        if not allow_pipes:
            raise DataError("this entry is a command, and was not run; if you trust it, pass --allow-pipes")
        descriptor = _temporary(partial(run_command, source))
    else:
        path, offset = split_offset(source)
        if offset is None:
            size = _regular_size(path)
            return os.open(path, os.O_RDONLY), size
        descriptor = _temporary(partial(_copy_member, path, offset))
    return descriptor, os.fstat(descriptor).st_size


def _decoder(source: str, descriptor: int, head: bytes, size: int) -> Sound:
    raw_format = None if HAS_HEADER.match(head) else RAW_FORMATS.get(Path(source).suffix.lower())
    complaint, to_the_end = None, False
    if not raw_format and (head[:4] + head[20:22] == b"RIFF\1\0" or not COMPRESSED.match(head)):
        try:
            return PlainSound(descriptor, head, size)
        except SamplesPastHeader:
            to_the_end = True
        except UnknownFormat as error:
            complaint = error
    if head.startswith(b"RIFF") and not to_the_end:
        end = 8 + int.from_bytes(head[4:8], "little")
        check_complete(0 if is_placeholder(end - 8) else end, size, "bytes", SLACK_BYTES)
        if os.pread(descriptor, 4, end) == b"RIFF":
            raise DataError(
                f"another WAV file is joined to it; list each by itself in wav.scp, as FILE:0 and FILE:{end}"
            )
        to_the_end = size - end > MAX_PADDING_BYTES
    if not raw_format and PLAYLIST.match(head):  # only for a clearer message: the decoder would refuse it too
        raise DataError("a playlist, not audio, and what it refers to is never opened; list the audio files themselves")
    from speaker_age.io.audio.media import MediaSound

    try:
        return MediaSound(descriptor, size, raw_format, to_the_end)
    except UnknownFormat as error:
        raise _unreadable(source, head, complaint or error) from None


def _unreadable(source: str, head: bytes, complaint: DataError) -> DataError:
    if head[4:8] == b"ftyp":
        return DataError("damaged or truncated: the index of this MP4 file, often written last, is missing or broken")
    if HAS_HEADER.match(head) or (COMPRESSED.match(head) and head[0] != 0xFF):  # headerless samples may start with 0xFF
        return complaint
    if is_command(source):
        return DataError("the command wrote no known format of audio; make it write WAV")
    return NeedsConverting(
        f"not a known format of audio. Telephone audio with no header needs its suffix ({', '.join(RAW_FORMATS)}). If "
        "it is bare PCM, convert it, stating its true coding and sample rate",
        before="-f s16le -ar 8000",
    )


def _with_cure(source: str, error: NeedsConverting) -> DataError:
    if is_command(source):
        return DataError(f"{error}: {shlex.join(['ffmpeg', *error.before, '-i', '-', *error.after, '-f', 'wav', '-'])}")
    converted = f"{source}.converted.wav"
    return DataError(f"{error}: {shlex.join(['ffmpeg', *error.before, '-i', source, *error.after, converted])}")


@contextmanager
def open_sound(source: str, allow_pipes: bool) -> Iterator[Sound]:
    """Open a source. Any fault, also inside the `with` block, is a DataError. The caller adds the source's name."""
    descriptor = sound = None
    try:
        descriptor, size = _open_bytes(source, allow_pipes)
        head = os.pread(descriptor, HEAD_BYTES, 0)
        if not head:
            raise DataError("the command wrote nothing" if is_command(source) else "the file is empty")
        if head.startswith(b"NIST_1A") and b"embedded-shorten" in head:
            descriptor, shortened = _temporary(partial(_unshorten, descriptor, head)), descriptor
            os.close(shortened)
            head, size = os.pread(descriptor, HEAD_BYTES, 0), os.fstat(descriptor).st_size
        sound = _decoder(source, descriptor, head, size)
        yield sound
    except NeedsConverting as error:
        raise _with_cure(source, error) from None
    except OSError as error:
        raise DataError(error.strerror) from None
    finally:
        if sound:
            sound.close()
        if descriptor is not None:
            os.close(descriptor)
