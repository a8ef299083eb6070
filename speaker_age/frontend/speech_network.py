"""A small network that gives, for every 20 ms, the log odds that somebody is speaking.

It hears the telephone band alone, so that it serves any sample rate, and it hears each frame relative to the loudest
sound nearby, so that a recording's gain changes nothing. bench/train_speech_network.py makes its weights.
"""

from collections.abc import Sequence
from functools import cache
from importlib.resources import files

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from speaker_age.arrays import Floats
from speaker_age.frontend.filterbank import Filterbank
from speaker_age.frontend.settings import FrontEnd

FRAMING = FrontEnd(8000, frame_ms=32, step_ms=20, num_bands=48, low_hz=60, high_hz=3700)
LEVEL_FRAMES = 25  # to each side: the loudest band among these frames is the reference
RANGE = 14.0  # nats below the reference, or 61 dB: whatever is weaker counts as silence
DILATIONS = (1, 2, 4, 8, 16)  # each layer sees a frame, and the two that lie this far from it
WEIGHTS_FILE = "speech_network.npz"


def log_bands(samples: Floats) -> Floats:
    """[T, bands] from samples at FRAMING's rate, which fill at least one frame."""
    numbers = np.arange((len(samples) - FRAMING.frame_length) // FRAMING.step + 1)
    scale = 1 / (float(np.abs(samples).max()) or 1)
    return Filterbank(FRAMING, "povey")(samples, numbers, scale, level=1e-12)


def network_input(bands: Floats) -> Floats:
    """[..., T, bands], from -2 for silence to 2 for the loudest band nearby."""
    loudest = np.pad(bands.max(axis=-1), [(0, 0)] * (bands.ndim - 2) + [(LEVEL_FRAMES, LEVEL_FRAMES)], "edge")
    reference = sliding_window_view(loudest, 2 * LEVEL_FRAMES + 1, axis=-1).max(axis=-1)
    return np.maximum(bands - reference[..., None], -RANGE) * (4 / RANGE) + 2


def with_neighbours(values: Floats, distance: int) -> Floats:
    """[..., T, 3 C]: the frame `distance` earlier, the frame itself, and the frame `distance` later."""
    width = values.shape[-1]
    joined = np.zeros((*values.shape[:-1], 3 * width), np.float32)
    joined[..., distance:, :width] = values[..., :-distance, :]
    joined[..., width : 2 * width] = values
    joined[..., :-distance, 2 * width :] = values[..., distance:, :]
    return joined


def forward(layers: Sequence[Floats], values: Floats, trace: list[Floats] | None = None) -> Floats:
    """[..., T] log odds. A layer's last row is its bias. For training, `trace` collects layers' inputs and outputs."""
    for depth, (layer, dilation) in enumerate(zip(layers, DILATIONS, strict=False)):
        joined = with_neighbours(values, dilation)
        output = np.maximum(joined @ layer[:-1] + layer[-1], 0)
        values = values + output if depth else output
        if trace is not None:
            trace += [joined, output]
    if trace is not None:
        trace.append(values)
    return values @ layers[-1][:-1] + layers[-1][-1]


@cache
def trained_layers() -> list[Floats]:
    with files(__package__).joinpath(WEIGHTS_FILE).open("rb") as file, np.load(file) as stored:
        return [layer.astype(np.float32) for layer in stored.values()]


def speech_log_odds(samples: Floats) -> Floats:
    """[T] for the frames of FRAMING, from samples at its rate."""
    if len(samples) < FRAMING.frame_length:
        return np.zeros(0, np.float32)
    return forward(trained_layers(), network_input(log_bands(samples)))
