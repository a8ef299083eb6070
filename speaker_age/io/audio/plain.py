"""WAV, FLAC, SPHERE and similar formats, through libsndfile.

libsndfile is called through soundfile's low-level binding. The class SoundFile syncs the file on closing and releases
the GIL twice as often, which makes extract-feats a third slower on short files.
"""

import os
import re

import numpy as np
import soundfile
from soundfile import _ffi, _snd

from speaker_age.arrays import Floats
from speaker_age.errors import DataError
from speaker_age.io.audio import sound
from speaker_age.io.audio.sound import Coding, Sound, UnknownFormat, check_complete, check_length

UNKNOWN_LENGTH = 1 << 62  # libsndfile's frame count is above this for a streamed FLAC
INT16_STEP = np.float32(2**-15)
SUBTYPES = {code: name for name, code in soundfile._subtypes.items()}
SAMPLE_BYTES = {"PCM_S8": 1, "PCM_U8": 1, "ULAW": 1, "ALAW": 1, "PCM_16": 2, "PCM_24": 3, "PCM_32": 4}
SAMPLE_BYTES |= {"FLOAT": 4, "DOUBLE": 8}
CODECS = {"ULAW": "mulaw", "GSM610": "gsm", "FLOAT": "pcm", "DOUBLE": "pcm"}  # as FFmpeg names them
# libsndfile reads what there is of a cut-off file, and mentions the rest only in its log.
SIZE_IN_LOG = re.compile(r"(?:data|SSND|Data Size|riff|Riff size) *: (\d+) \(should be (\d+)\)")
SLACK_BYTES = 128  # a writer may count the header as samples
SPHERE_SLACK_SAMPLES = 1024  # likewise
MAX_PADDING_BYTES = 4096
FLAC_START = re.compile(rb"fLaC[\0\x80]\0\0\x22")
TAG_OR_CHUNK = re.compile(rb"(?s)\0?(?:ID3|TAG|APETAGEX|(?!data)[A-Za-z_][\w -]{3}(....))")


class SamplesPastHeader(UnknownFormat):
    """A WAV holds more samples than its header states, as after an interrupted recording.

    libsndfile would drop them.
    """


class PlainSound(Sound):
    def __init__(self, descriptor: int, head: bytes, size: int) -> None:
        super().__init__(descriptor)
        self._head, self._size = head, size
        info = _ffi.new("SF_INFO*")
        # Given a descriptor, libsndfile cannot guess the format from the name. It gets a duplicate, because it closes
        # the descriptor even when it fails.
        self._handle = _snd.sf_open_fd(os.dup(descriptor), _snd.SFM_READ, info, True)
        if not self._handle:
            raise UnknownFormat(f"damaged, truncated or in an unknown codec: {self._complaint()}")
        self.rate = self.lowest_rate = info.samplerate
        self.channels = info.channels
        self.frames = info.frames if info.frames < UNKNOWN_LENGTH else None
        self._subtype = SUBTYPES.get(info.format & _snd.SF_FORMAT_SUBMASK, "")
        self._is_flac = head.startswith(b"fLaC")
        self.is_integer = self._subtype.startswith("PCM")
        try:
            self._check_header()
        except DataError:
            self.close()
            raise

    def coding(self) -> Coding:
        codec = "pcm" if self.is_integer else CODECS.get(self._subtype, self._subtype.lower())
        frame_bytes = SAMPLE_BYTES.get(self._subtype, 0) * self.channels or self._size / (self.frames or self.position)
        return Coding("flac" if self._is_flac else codec, 8 * frame_bytes * self.rate / 1000)

    def again(self) -> Sound:
        return PlainSound(self.descriptor, self._head, self._size)

    def close(self) -> None:
        _snd.sf_close(self._handle)

    def skip_to(self, frame: int) -> None:
        if self.position < frame < (self.frames or 0) and self._subtype in SAMPLE_BYTES:
            self.position = _snd.sf_seek(self._handle, frame, os.SEEK_SET)
            if self.position != frame:
                raise DataError(f"damaged or truncated: {self._complaint()}")

    def next_block(self) -> Floats:
        count = min(sound.BLOCK_SAMPLES // self.channels, (self.frames or UNKNOWN_LENGTH) - self.position)
        if self._subtype == "PCM_16":  # numpy converts several times faster than libsndfile
            whole = np.empty((count, self.channels), np.int16)
            block = whole[: _snd.sf_readf_short(self._handle, _ffi.from_buffer("short[]", whole), count)] * INT16_STEP
        else:
            block = np.empty((count, self.channels), np.float32)
            block = block[: _snd.sf_readf_float(self._handle, _ffi.from_buffer("float[]", block), count)]
        if self._is_flac and _snd.sf_error(self._handle):
            raise DataError(f"damaged or truncated: {self._complaint()}")
        self.position += len(block)
        if self.frames is None:
            check_length(self.position, self.rate)
        elif len(block) < count:
            check_complete(self.frames, self.position, "samples")
        elif self._is_flac and self.position == self.frames:
            self._check_one_flac()
        return block

    def _check_one_flac(self) -> None:
        """Refuse joined FLAC files. libsndfile stops after the first, so the next starts within one buffer of here."""
        reached = os.lseek(self.descriptor, 0, os.SEEK_CUR)
        if reached < self._size and FLAC_START.search(os.pread(self.descriptor, 1 << 17, max(reached - 66000, 1))):
            raise DataError(
                f"another FLAC file is joined to it after {self.position / self.rate:g} s; split the file, and list "
                "each part by itself"
            )

    def _complaint(self) -> str:
        return soundfile.LibsndfileError(_snd.sf_error(self._handle)).error_string.rstrip(".")

    def _check_header(self) -> None:
        check_length(self.frames or 0, self.rate)
        held = (self.frames or 0) * self.channels * SAMPLE_BYTES.get(self._subtype, 0)
        if held and self._size == held + 44 and self._head[40:44] == held.to_bytes(16, "little")[:4]:
            return  # the usual WAV, and whole
        if not self._is_flac:
            self._check_nothing_missing()
            self._check_nothing_left(held)
        if self.frames == 0:
            raise DataError("holds no samples")

    def _check_nothing_missing(self) -> None:
        check_complete(sphere_field(self._head, b"sample_count"), self.frames or 0, "samples", SPHERE_SLACK_SAMPLES)
        log = _ffi.new("char[]", 1 << 14)
        _snd.sf_command(self._handle, _snd.SFC_GET_LOG_INFO, log, len(log))
        for claimed, held in SIZE_IN_LOG.findall(_ffi.string(log).decode(errors="replace")):
            if not sound.is_placeholder(int(claimed)):
                check_complete(int(claimed), int(held), "bytes", SLACK_BYTES)

    def _check_nothing_left(self, held: int) -> None:
        """Only padding, chunks and tags may follow the samples that the header counts."""
        is_wav = self._head.startswith((b"RIFF", b"RF64"))
        if self._subtype in SAMPLE_BYTES and (is_wav or self._head.startswith((b"FORM", b".snd", b"caff"))):
            end = os.lseek(self.descriptor, 0, os.SEEK_CUR) + held  # the file's offset is at the first sample
        elif self._head.startswith(b"RIFF") and self.frames:
            end = 8 + int.from_bytes(self._head[4:8], "little")
        elif is_wav:
            end = 0
        else:
            return
        if (left := self._size - end) <= (MAX_PADDING_BYTES if self.frames else 0):
            return
        match = TAG_OR_CHUNK.match(os.pread(self.descriptor, 16, end)) if end else None
        if match and (not match[1] or min(int.from_bytes(match[1]), int.from_bytes(match[1], "little")) <= left):
            return
        if is_wav:
            raise SamplesPastHeader
        raise DataError(f"damaged: its header counts {self.frames} samples, but {left} more bytes follow them")


def sphere_field(head: bytes, name: bytes) -> int:
    match = re.search(rb"\n%b -[ir] (\d{1,18})" % name, head) if head.startswith(b"NIST_1A") else None
    return int(match[1]) if match else 0
