"""Placing decoded audio at the times that a player shows.

A container stamps each frame with its time. Where the sound starts after the picture, or a recorder paused, the
timestamps run ahead of the samples, and a player is silent meanwhile. Where they fall behind, a player drops samples.
"""

import math
from collections import deque
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import av

from speaker_age.io.audio.sound import NeedsConverting

# Smaller differences are a codec's delay, rounding or jitter, until they add up. FFmpeg's resampler allows the same.
TOLERANCE_SECONDS = 0.1
CONFIRMING_FRAMES = 16  # a jump that is undone within so many frames was only a wrong or late timestamp
MAX_UNSTAMPED_FRAMES = 1024  # frames at the start that may lack a timestamp; an Ogg page holds up to 255
MAX_GAP_SECONDS = 3600
MAX_OVERLAP_SECONDS = 1
# The formats whose timestamps are more than a count of samples, and the longest gap in each. FLAC has a gap only where
# it is damaged. In an MPEG stream, players disagree on whether a long jump is a pause or a new clock.
LONGEST_GAPS = dict.fromkeys(("asf", "avi", "flv", "matroska", "mov", "ogg"), MAX_GAP_SECONDS)
LONGEST_GAPS |= {"flac": 0, "mpeg": 10, "mpegts": 10}
RESTARTING_FORMATS = ("mpeg", "mpegts")  # such files may be joined end to end, and players ignore the restarted clock


class _Stamped(NamedTuple):
    frame: av.AudioFrame
    offset: float | None  # its timestamp, less the seconds of sound before it


def as_played(
    frames: Iterator[av.AudioFrame], format_name: str, tick: float, origin: float | None
) -> Iterator[av.AudioFrame]:
    """The frames, with silence in the gaps and without the overlaps.

    `tick` is the timestamps' unit in seconds. `origin` is the timestamp, in seconds, that a player shows as 0:00; it is
    None in a file that holds only sound, where the first sample is at 0:00.
    """
    stamped = _with_offsets(frames, tick)
    ahead: deque[_Stamped] = deque()
    start = _first_offset(stamped, ahead)
    played = 0.0
    if ahead and origin is not None and start - origin > TOLERANCE_SECONDS:
        _check_jump(start - origin, MAX_GAP_SECONDS, played)
        played = start - origin
        yield from _silence_before(ahead[0].frame, played)

    may_restart = format_name in RESTARTING_FORMATS and origin is None  # in a video, the picture would set the time
    settled = start  # the offset that the silence and the drops so far account for
    surplus = 0  # samples that are still to be dropped
    while current := ahead.popleft() if ahead else next(stamped, None):
        frame, offset = current
        if offset is not None and abs(offset - settled) > TOLERANCE_SECONDS:
            ahead.extend(islice(stamped, max(CONFIRMING_FRAMES - len(ahead), 0)))
            jump = _lasting_jump([item.offset - settled for item in (current, *ahead) if item.offset is not None])
            settled += jump
            if jump > 0:
                _check_jump(jump, LONGEST_GAPS[format_name], played)
                yield from _silence_before(frame, jump)
                played += jump
            elif not may_restart or -jump <= MAX_OVERLAP_SECONDS:
                _check_jump(jump, MAX_OVERLAP_SECONDS, played)
                surplus += round(-jump * frame.rate)
        dropped = min(surplus, frame.samples)
        surplus -= dropped
        if dropped < frame.samples:
            played += (frame.samples - dropped) / frame.rate
            yield _without_first(frame, dropped) if dropped else frame


def silence(samples: int, rate: int, layout: av.AudioLayout | str) -> Iterator[av.AudioFrame]:
    """In frames of at most a second, so that a long gap takes no memory."""
    for start in range(0, samples, rate):
        frame = av.AudioFrame("flt", layout, min(rate, samples - start))
        frame.planes[0].update(bytes(frame.planes[0].buffer_size))
        frame.rate = rate
        yield frame


def _with_offsets(frames: Iterator[av.AudioFrame], tick: float) -> Iterator[_Stamped]:
    seconds = 0.0
    for frame in frames:
        yield _Stamped(frame, None if frame.pts is None else frame.pts * tick - seconds)
        seconds += frame.samples / frame.rate


def _first_offset(stamped: Iterator[_Stamped], ahead: deque[_Stamped]) -> float:
    """The timestamp at which the sound starts. The first frames may have none. All frames read are put into `ahead`."""
    for item in islice(stamped, MAX_UNSTAMPED_FRAMES):
        ahead.append(item)
        if item.offset is not None:
            return item.offset
    return math.nan  # no later offset differs from this by more than the tolerance


def _silence_before(frame: av.AudioFrame, seconds: float) -> Iterator[av.AudioFrame]:
    return silence(round(seconds * frame.rate), frame.rate, frame.layout)


def _lasting_jump(jumps: list[float]) -> float:
    """The smallest jump, if all the jumps exceed the tolerance in the same direction; otherwise 0."""
    is_lasting = min(jumps) > TOLERANCE_SECONDS or max(jumps) < -TOLERANCE_SECONDS
    return min(jumps, key=abs) if is_lasting else 0.0


def _check_jump(jump: float, limit: float, played: float) -> None:
    if abs(jump) > limit:
        raise NeedsConverting(
            f"damaged or interrupted: at {played:.2f} s its timestamps jump {'ahead' if jump > 0 else 'back'} by "
            f"{abs(jump):.2f} s, so the times after that are uncertain. To play its sound without the jump, convert "
            "it, and take any times from the new file"
        )


def _without_first(frame: av.AudioFrame, samples: int) -> av.AudioFrame:
    queue = av.AudioFifo()
    frame.pts = None
    queue.write(frame)
    queue.read(samples)
    rest = queue.read()
    assert rest is not None
    return rest
