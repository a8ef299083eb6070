"""Whether the channels of a recording hold one talker, judged by how their levels move together."""

import os
from contextlib import closing

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from speaker_age.arrays import Floats
from speaker_age.frontend.levels import is_click
from speaker_age.io.audio.sound import Sound

FRAME_SECONDS = 0.1  # longer than the delay between two microphones in a room
MIN_FRAMES = 15
MIN_WAVEFORM_CORRELATION = 0.98
MIN_LEVEL_CORRELATION = 0.8
OWN_SPEECH_RATIO = 3.0  # of amplitudes: about 10 dB
MAX_OWN_FRAMES = 10
MAX_OWN_SHARE = 0.03
LOUDER = 2**0.5


def one_talker_channel(sound: Sound) -> int | None:
    """The channel to read, counted from 0, or None if the channels may hold different people.

    The whole recording is judged, because within one turn of a call, the other channel holds only that talker's echo.
    The channels are not added, since a delay between microphones would act as a comb filter.
    """
    offset = os.lseek(sound.descriptor, 0, os.SEEK_CUR)
    os.lseek(sound.descriptor, 0, os.SEEK_SET)
    try:
        with closing(sound.again()) as whole:
            levels, products = _survey(whole)
    finally:
        os.lseek(sound.descriptor, offset, os.SEEK_SET)
    norms = np.sqrt(products.diagonal())
    if not (np.isfinite(norms).all() and norms.all()):
        return None
    levels = levels[~np.all([is_click(channel**2) for channel in levels.T], axis=0)]
    main = int(norms.argmax()) if norms.max() > LOUDER * norms[0] else 0
    for other in range(sound.channels):
        is_copy = abs(products[main, other]) >= MIN_WAVEFORM_CORRELATION * norms[main] * norms[other]
        if not (is_copy or _move_together(levels[:, main], levels[:, other])):
            return None
        if _speaks_alone(levels[:, other], levels[:, main]):
            return None
    return main


def _survey(sound: Sound) -> tuple[Floats, Floats]:
    """Levels [frames, channels], and the sums of the channels' products [channels, channels]."""
    size = max(round(FRAME_SECONDS * sound.rate), 1)
    rest = np.empty((sound.channels, 0), np.float32)
    levels, products = [], np.zeros((sound.channels, sound.channels))
    with np.errstate(all="ignore"):  # a NaN is reported later, when the samples are read
        while len(block := sound.next_block()):
            rows = np.concatenate([rest, block.T], axis=1, out=np.empty((len(rest), rest.shape[1] + len(block)), "f4"))
            count = rows.shape[1] // size
            rest = rows[:, count * size :]
            levels.append(rows[:, : count * size].reshape(len(rows), count, size).std(axis=2).T)
            centred = rows - rows.mean(axis=1, keepdims=True)
            products += centred @ centred.T
    return np.concatenate(levels), products


def _move_together(main: Floats, other: Floats) -> bool:
    if len(main) < MIN_FRAMES or not (main.std() and other.std()):
        return False
    return bool(np.corrcoef(main, other)[0, 1] >= MIN_LEVEL_CORRELATION)


def _speaks_alone(other: Floats, main: Floats) -> bool:
    """Whether `other` is loud at times when `main` is not, as is the side of a call that speaks only now and then."""
    if len(main) < MIN_FRAMES or not main.any():
        return False
    talking = main >= max(np.quantile(main, 0.75), main.max() / 100)
    gain = np.median(other[talking] / main[talking])
    explained = gain * sliding_window_view(np.pad(main, (3, 1)), 5).max(axis=1)  # with a room's echo
    floor, peak = np.quantile(other, [0.1, 0.99])
    alone = other > np.maximum(OWN_SPEECH_RATIO * np.maximum(explained, floor), peak / 5)
    return bool(alone.sum() > min(MAX_OWN_FRAMES, max(MAX_OWN_SHARE * len(main), 2)))
