"""Kaldi's log mel filterbank (compute-fbank-feats --dither=0), which most neural speaker models were trained on.

It shares framing and the VAD with the MFCCs, but not their arithmetic: Kaldi centres and pre-emphasises
each frame separately, and its bands are triangles in mel whose corners lie between the bins.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from speaker_age.arrays import Floats, Ints
from speaker_age.frontend.levels import ORDINARY_LEVEL
from speaker_age.frontend.settings import FrontEnd
from speaker_age.parallel import slices

BLOCK_FRAMES = 256
FLOOR = np.finfo(np.float32).eps
WINDOWS = {"povey": lambda length: np.hanning(length) ** 0.85, "hamming": np.hamming}


def _mel(hz: Floats | float) -> Floats:
    return np.log1p(np.divide(hz, 700))


class Filterbank:
    def __init__(self, settings: FrontEnd, window: str) -> None:
        self.settings = settings
        self.window = WINDOWS[window](settings.frame_length).astype(np.float32)
        self.fft_size = 1 << (settings.frame_length - 1).bit_length()
        corners, width = np.linspace(_mel(settings.low_hz), _mel(settings.top_hz), settings.num_bands + 2, retstep=True)
        bins = _mel(np.fft.rfftfreq(self.fft_size, 1 / settings.sample_rate))
        self.filters = np.maximum(1 - np.abs(bins[:, None] - corners[1:-1]) / width, 0).astype(np.float32)

    def __call__(self, samples: Floats, numbers: Ints, scale: float = 1, level: float = ORDINARY_LEVEL) -> Floats:
        """[T, num_bands] log energies of the frames with the indices `numbers`, after scaling the samples by `scale`.

        Kaldi's energy floor is fixed, and hides a quiet recording's weak bands. Here it follows the speech's `level`.
        """
        settings, window = self.settings, self.window * np.float32(scale * self.fft_size)
        every_frame = sliding_window_view(samples, settings.frame_length)[:: settings.step]
        bands = np.empty((len(numbers), settings.num_bands), np.float32)
        for block in slices(len(numbers), BLOCK_FRAMES):
            frames = every_frame[numbers[block]]
            frames -= frames.mean(axis=1, keepdims=True)
            frames[:, 1:] -= settings.pre_emphasis * frames[:, :-1]
            frames[:, 0] *= 1 - settings.pre_emphasis
            # Unscaled, numpy would work in float64
            spectra = np.fft.rfft(frames * window, self.fft_size, norm="forward")
            bands[block] = (spectra.real**2 + spectra.imag**2) @ self.filters
        return np.log(np.maximum(bands, FLOOR * (level / ORDINARY_LEVEL), out=bands), out=bands)
