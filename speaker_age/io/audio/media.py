"""Compressed audio, and audio in containers, through FFmpeg."""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from itertools import chain, groupby
from typing import Any, NoReturn

import av
import numpy as np
import soxr

from speaker_age.arrays import Floats
from speaker_age.errors import DataError
from speaker_age.io.audio import sound
from speaker_age.io.audio.ogg_pages import chain_links
from speaker_age.io.audio.sound import Coding, NeedsConverting, Sound, UnknownFormat, check_complete, check_length
from speaker_age.io.audio.timeline import LONGEST_GAPS, TOLERANCE_SECONDS, as_played, silence

# Formats that hold their own audio. Playlists and scripts (hls, dash, concat, sdp and others) are not among them.
FORMATS = (
    "aac,ac3,aiff,alaw,amr,ape,asf,au,avi,caf,dss,eac3,flac,flv,g722,g729,gsm,ilbc,loas,matroska,mov,mp3,mpeg,mpegts,"
    "mulaw,ogg,qcp,tta,w64,wav,wv"
)
SEALED = {"format_whitelist": FORMATS, "protocol_whitelist": "none"}
# Tags need not be UTF-8. PyAV 18, which Python 3.11 gets, must be told so; later versions have no such argument.
ANY_TAGS: dict[str, Any] = {"metadata_errors": "ignore"} if av.__version__.startswith("18.") else {}
MAX_JUNK_BYTES = 1 << 14
MAX_COPY_ERROR = 0.04  # how far channels that count as copies may differ, as a share of the energy
PAUSE_SHARE = 1e-4  # of the loudest block's energy
SLACK_SECONDS = 0.2  # codecs' delays and padding
# The frame types that a phone sends while nobody speaks. FFmpeg refuses them.
AMR_PAUSES = {"amrnb": (8, 15), "amrwb": (9, 14, 15)}
CODECS = {"pcm_mulaw": "mulaw", "pcm_alaw": "alaw", "gsm_ms": "gsm", "adpcm_g722": "g722"}
TAG = re.compile(rb"TAG|ID3|APETAGEX|LYRICSBEGIN")
ID3_SIZE = re.compile(rb"(?s)(?:TAG.{125})?ID3[\2-\4]..([\0-\x7f]{4})")
XING_FRAMES = re.compile(rb"(?s)(?:Xing|Info)\0\0\0[\1\3\5\7\x09\x0b\x0d\x0f](....)")


def _open_nothing(url: str, *_: object) -> NoReturn:
    raise DataError(f"it refers to {url!r}, which was not opened; list the audio files themselves")


@contextmanager
def _as_damage() -> Iterator[None]:
    try:
        yield
    except av.FFmpegError as error:
        raise DataError(f"damaged or truncated: {error.strerror}") from None
    except IndexError:  # PyAV's answer to a track that the header didn't announce
        raise NeedsConverting("damaged, or a new track starts midway; to read the first track, convert it") from None


class _Window:
    """A range of a file's bytes, as a file object. It has no name, so FFmpeg cannot guess a format from a suffix."""

    def __init__(self, descriptor: int, part: range) -> None:
        self.descriptor, self.part, self.offset = descriptor, part, 0

    def read(self, size: int) -> bytes:
        wanted = self.part[self.offset : self.offset + size]
        content = os.pread(self.descriptor, len(wanted), wanted.start)
        self.offset += len(content)
        return content

    def seek(self, offset: int, whence: int) -> int:
        self.offset = max(offset + (0, self.offset, len(self.part))[whence], 0)
        return self.offset

    def tell(self) -> int:
        return self.offset


class MediaSound(Sound):
    """Decodes with FFmpeg.

    It never seeks or trusts a header's length, since most of these formats only estimate both.
    """

    def __init__(self, descriptor: int, size: int, raw_format: str | None = None, to_the_end: bool = False) -> None:
        super().__init__(descriptor)
        self._size, self._raw_format, self._to_the_end = size, raw_format, to_the_end
        is_ogg = not raw_format and os.pread(descriptor, 4, 0) == b"OggS"
        self._parts = chain_links(descriptor, size) if is_ogg else [range(size)]
        self._seconds, self.lowest_rate = 0.0, sys.maxsize
        self._bytes_decoded = 0
        self._cleanup = ExitStack()
        try:
            frames = self._all_frames()
            with _as_damage():
                first = next(frames, None)  # a header may be wrong about the rate and channels, as with HE-AAC
            if first is None:
                raise DataError("holds no samples")
            self.rate = self.lowest_rate = min(self.lowest_rate, first.rate)
            self.channels = first.layout.nb_channels
            check_length(0, self.rate)
        except DataError:
            self.close()
            raise
        self._blocks = self._in_one_format(chain([first], frames))

    def _all_frames(self) -> Iterator[av.AudioFrame]:
        for part in self._parts:
            self._open(part)
            frames = self._decoded()
            if self._format in LONGEST_GAPS:
                frames = as_played(frames, self._format, self._tick, self._origin())
            yield from frames
            self._cleanup.close()

    def _open(self, part: range) -> None:
        options = dict(SEALED)  # PyAV warns of an option that the file's format doesn't have
        if self._to_the_end:
            options["ignore_length"] = "1"
        if self._raw_format in ("mulaw", "alaw"):
            options["sample_rate"] = "8000"
        file = _Window(self.descriptor, part)
        try:
            self._container = av.open(
                file, "r", self._raw_format, container_options=options, io_open=_open_nothing, **ANY_TAGS
            )
        except av.FFmpegError as error:
            raise UnknownFormat(f"damaged, truncated or in an unknown codec: {error.strerror}") from None
        self._cleanup.enter_context(self._container)
        self._format = self._container.format.name.partition(",")[0]
        if self._format in ("mov", "matroska"):
            self.first_timestamp = (self._container.start_time or 0) / av.time_base
        self._stream = self._only_track()
        self._ends: dict[int, int] = {}  # where each track's packets so far end, in that track's time base
        self._packets = self._whole_packets()
        codec = self._stream.codec_context
        codec.thread_count = 1
        self._stated_coding = _stated_coding(codec)
        if codec.name in ("flac", "wavpack"):
            codec.options = {"err_detect": "crccheck+explode"}
        if codec.name == "opus":  # decoded at 48 kHz whatever was recorded; RFC 7845, section 5.1
            recorded = int.from_bytes((codec.extradata or b"")[12:16], "little")
            self.lowest_rate = min(self.lowest_rate, recorded or self.lowest_rate)

    def _only_track(self) -> av.AudioStream:
        tracks = [stream for stream in self._container.streams.audio if stream.codec_context]
        if not self._container.streams.audio:
            raise DataError("holds no audio track")
        if not tracks:
            raise DataError("its audio is in a codec that FFmpeg cannot decode; export it as WAV with its own program")
        if len(tracks) > 1:
            raise NeedsConverting(
                f"it has {len(tracks)} audio tracks, and each may hold a different person. Extract one of them; this "
                "command takes the first",
                after=f"-map 0:a:0 {sound.KEEP_TIMES}",
            )
        return tracks[0]

    def _origin(self) -> float | None:
        """The start in seconds of the earliest track, which players show as 0:00. None if there is only one track."""
        start, cover_art = self._container.start_time, av.stream.Disposition.attached_pic
        tracks = [stream for stream in self._container.streams if not stream.disposition & cover_art]
        return None if start is None or len(tracks) == 1 else start / av.time_base

    def coding(self) -> Coding:
        codec, bit_rate = self._stated_coding
        return Coding(codec, bit_rate or 8 * self._bytes_decoded / self._seconds / 1000)

    def expected_seconds(self) -> float:
        return (self._container.duration or 0) / av.time_base * self._size / len(self._parts[0])

    def again(self) -> Sound:
        return MediaSound(self.descriptor, self._size, self._raw_format, self._to_the_end)

    def close(self) -> None:
        self._cleanup.close()
        self._blocks = self._packets = iter(())  # break the generators' reference cycle, to free memory at once

    def next_block(self) -> Floats:
        with _as_damage():
            block = next(self._blocks, np.empty((0, self.channels), np.float32))
        self.position += len(block)
        check_length(self.position, self.rate)
        return block

    def measure(self) -> int:
        """Adds up the packets' durations, which is ten times faster than decoding, and right to a packet or two."""
        is_timed = self._format in ("mov", "mp3") or (self._format, self._stream.codec_context.name) == ("ogg", "opus")
        if not is_timed or len(self._parts) > 1 or self.position:
            return super().measure()
        with _as_damage():
            ticks = sum(packet.duration or 0 for packet in self._packets if not packet.is_discard)
        seconds = self._seconds + ticks * self._tick
        end = self._ends[self._stream.index] * self._tick - (self._container.start_time or 0) / av.time_base
        if self._format != "mp3" and abs(end - seconds) > TOLERANCE_SECONDS:  # it starts late, or its timestamps jump
            with closing(self.again()) as whole:
                return Sound.measure(whole)
        frames = round(seconds * self.rate)
        check_length(frames, self.rate)
        return frames

    @property
    def _tick(self) -> float:
        return float(self._stream.time_base or 0)

    def _whole_packets(self) -> Iterator[av.Packet]:
        """Yield the audio track's packets. At the end, check their total against the length that the file states."""
        track, count, start, tag_end = self._stream.index, 0, None, 0
        is_bare = self._format in ("mp3", "aac")
        ends = self._ends
        for packet in self._container.demux():
            if not packet.size:
                continue
            index = packet.stream_index
            ends[index] = max(ends.get(index, 0), (packet.pts or 0) + (packet.duration or 0))
            if index != track:
                continue
            count += 1
            if is_bare:  # joined files have tags in the middle, and a picture in one may pass for audio
                offset = packet.pos or 0
                start = offset if start is None else start
                if offset >= tag_end and (tag := ID3_SIZE.match(memoryview(packet))):
                    tag_end = offset + tag.end() + sum(byte << 7 * place for place, byte in enumerate(tag[1][::-1]))
                if offset < tag_end:
                    continue
            elif packet.is_corrupt and self._format in ("mov", "mpegts"):
                raise DataError(f"damaged or truncated: the packet at byte {packet.pos} is not whole")
            elif self._format == "ogg":
                # FFmpeg may count the first page from 0, although its granule position says that it starts later.
                start = packet.pos if start is None else start
                if packet.pos == start and self._stream.codec_context.name != "opus":
                    packet.pts = packet.dts = None
            decoded = self._seconds
            yield packet
            if not packet.duration and self._format == "matroska":  # Matroska states no duration for ALAC and WavPack
                ends[track] = (packet.pts or 0) + round((self._seconds - decoded) / self._tick)
        if self._format == "mov" and self._stream.frames and not count:
            raise DataError("truncated after its index, or its audio lies in another file, which is never opened")
        if self._format == "mp3" and start:
            if xing := XING_FRAMES.search(os.pread(self.descriptor, min(start, 1500), max(start - 1500, 0))):
                check_complete(int.from_bytes(xing[1]), count, "MP3 frames", slack=2)
        elif self._format == "matroska":  # Matroska states only the longest track's length
            streams = self._container.streams
            held = max((end * float(streams[index].time_base or 0) for index, end in ends.items()), default=0)
            check_complete((self._container.duration or 0) / av.time_base, held, "seconds", SLACK_SECONDS)
        elif self._format in ("mov", "flac", "wv", "tta", "ape", "caf", "aiff", "au", "w64"):
            held = (ends.get(track, 0) - (self._stream.start_time or 0)) * self._tick
            claimed = max(self._stream.duration or 0, self._stream.frames if self._format == "caf" else 0)
            check_complete(claimed * self._tick, held, "seconds", SLACK_SECONDS)

    def _decoded(self) -> Iterator[av.AudioFrame]:
        codec = self._stream.codec_context
        is_mp3 = codec.name.startswith("mp3")
        pauses = AMR_PAUSES.get(codec.name)
        fault, junk, in_tag = None, 0, False
        for packet in chain(self._packets, [None]):
            try:
                is_pause = pauses and packet is not None and memoryview(packet)[0] >> 3 & 15 in pauses
                frames = _pause(codec.sample_rate) if is_pause else codec.decode(packet)
            except av.FFmpegError:
                if packet is None or (in_tag := in_tag or bool(TAG.match(memoryview(packet)))):
                    continue
                junk += packet.size
                fault = DataError(f"damaged or truncated: it cannot be decoded at {self._seconds:.2f} s")
                if not is_mp3 or junk > MAX_JUNK_BYTES:
                    raise fault from None
                fault = fault if self._seconds else None  # a piece of an MP3 stream starts and ends inside a frame
                continue
            self._bytes_decoded += 0 if packet is None else packet.size
            for frame in frames:
                if fault:
                    raise fault
                in_tag = False
                self._seconds += frame.samples / frame.rate
                yield frame

    def _in_one_format(self, frames: Iterator[av.AudioFrame]) -> Iterator[Floats]:
        """The parts of a joined file may differ in rate and channels."""
        for (rate, channels, _), part in groupby(frames, lambda x: (x.rate, x.layout.nb_channels, x.format.name)):
            check_length(0, rate)
            self.lowest_rate = min(self.lowest_rate, rate)
            blocks = _gathered(part, sound.BLOCK_SAMPLES // channels)
            blocks = blocks if rate == self.rate else _resampled(blocks, rate, self.rate, channels)
            yield from filter(len, blocks if channels == self.channels else self._spread(blocks))

    def _spread(self, blocks: Iterator[Floats]) -> Iterator[Floats]:
        """Convert a part of a joined file to the first part's number of channels. Its own channels must be copies."""
        loudest = 0.0  # in a pause, the channels' noise may differ
        for block in blocks:
            energy = np.square(block).sum()
            loudest = max(loudest, energy)
            if np.square(block - block[:, :1]).sum() > MAX_COPY_ERROR * max(energy, PAUSE_SHARE * loudest):
                raise DataError(
                    f"it joins parts of {self.channels} and of {block.shape[1]} channels, and the channels differ; "
                    "split the file, and list each part by itself"
                )
            yield np.repeat(block[:, :1], self.channels, axis=1)


def _stated_coding(context: av.AudioCodecContext) -> Coding:
    """The bit rate is 0 if the header gives none."""
    codec, bits = context.codec, context.bit_rate or 0
    name = CODECS.get(codec.canonical_name, codec.canonical_name)
    if codec.lossless and not codec.lossy and context.format:
        bits = bits if name.startswith("pcm") else context.format.bits * context.sample_rate * context.channels
    return Coding("pcm" if name.startswith("pcm") else name, bits / 1000)


def _pause(rate: int) -> Iterable[av.AudioFrame]:
    return silence(rate // 50, rate, "mono")


def _gathered(frames: Iterator[av.AudioFrame], size: int) -> Iterator[Floats]:
    queue = av.AudioFifo()
    for frame in frames:
        frame.pts = None  # otherwise the queue requires consecutive timestamps
        queue.write(frame)
        if queue.samples >= size:
            yield _as_block(queue.read())
    if queue.samples:
        yield _as_block(queue.read())


def _as_block(frame: av.AudioFrame | None) -> Floats:
    assert frame is not None
    values = frame.to_ndarray()
    values = values.T if frame.format.is_planar else values.reshape(frame.samples, -1)
    block = values.astype(np.float32, order="C", copy=False)
    if values.dtype.kind != "f":
        block /= 2 ** (8 * values.itemsize - 1)
        block -= values.dtype.kind == "u"
    return block


def _resampled(blocks: Iterator[Floats], rate: int, wanted: int, channels: int) -> Iterator[Floats]:
    resampler = soxr.ResampleStream(rate, wanted, channels)
    yield from map(resampler.resample_chunk, blocks)
    yield resampler.resample_chunk(np.empty((0, channels), np.float32), last=True)
