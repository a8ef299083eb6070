"""How the measures of measure-quality follow degradations of known size, and simulated ageing. See docs/quality.md.

Usage: python bench/quality_measures.py derive|accuracy|ageing CORPORA NOISES

CORPORA holds LibriSpeech/train-clean-100, LibriSpeech/train-clean-5 and speech-accent, and NOISES holds ESC-10's
recordings. `derive` finds the measures' constants on train-clean-100. The other two report on the other corpora,
which share no speaker with it.
"""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from unittest.mock import patch

import numpy as np
import soxr
import spoiling
from scipy import fft

from speaker_age.arrays import Floats
from speaker_age.frontend import bandwidth
from speaker_age.frontend.quality import bands, reverberation
from speaker_age.frontend.quality.bands import RATE
from speaker_age.frontend.quality.meter import Quality, measure_quality
from speaker_age.io.corpus.manifest import read_manifest
from speaker_age.simulate import frames
from speaker_age.simulate.ageing import tilt_gain, voice_change
from speaker_age.simulate.channel import draw_channel, transmit
from speaker_age.simulate.render import render, stretch

Spoil = Callable[[Floats], Floats]
SPEAKERS = 28  # of each corpus
AGES = (25, 65)
CLIFF_VALUES = {
    "CLIFF_DB": (10, 12, 14),
    "CLIFF_INTO_NOISE_DB": (1, 3, 6),
    "TRACE_DEVIATIONS": (2, 3, 4),
    "LOUDER_DB": (2, 4, 8),
    "BURST_OVER_SPREAD": (2, 2.4, 3),
    "SLOPE_DB": (18, 22, 26),
}
random = np.random.default_rng(0)


def room(rt60: float, direct_db: float = 0) -> Spoil:
    return lambda samples: spoiling.in_room(samples, RATE, rt60, random, direct_db)


def noise(snr: float, recording: Floats | None = None) -> Spoil:
    return lambda samples: spoiling.with_noise(samples, RATE, snr, random, recording)


def band(high: float, low: float = 0, order: int | None = None) -> Spoil:
    return lambda samples: spoiling.band_limited(samples, RATE, high, low, order)


def clip(percent: float) -> Spoil:
    return lambda samples: spoiling.clipped(samples, percent / 100)


def codec(name: str, kbps: float = 24, stored_rate: int | None = None) -> Spoil:
    return lambda samples: spoiling.coded(samples, RATE, name, kbps, stored_rate)


TELEPHONE = band(3400, 300)


def measured(clips: Sequence[Floats], *steps: Spoil) -> Floats:
    """[clips, measures]"""
    rows = []
    for samples in clips:
        for step in steps:
            samples = step(samples)
        rows.append(measure_quality(samples, RATE))
    return np.array(rows)


def column(table: Floats, name: str) -> Floats:
    return table[:, Quality._fields.index(name)]


def readers(subset: Path, seconds: float) -> list[Floats]:
    """The first seconds of each of some readers."""
    folders, clips = sorted(subset.glob("[0-9]*")), []
    for folder in folders[:: max(len(folders) // SPEAKERS, 1)][:SPEAKERS]:
        samples = np.empty(0, np.float32)
        for path in sorted(folder.glob("*/*-*-*.*")):
            if len(samples) < seconds * RATE:
                samples = np.concatenate([samples, spoiling.read(path, RATE)])
        clips.append(samples[: round(seconds * RATE)])
    return clips


def accent_speakers(corpora: Path) -> list[tuple[Floats, str]]:
    """With their genders. They used their own microphones and rooms."""
    rows = read_manifest(corpora / "speech-accent/manifest.csv")[::10][:SPEAKERS]
    return [(spoiling.read(Path(row.span.source), RATE), row.gender or "m") for row in rows if row.span]


def real_noise(folder: Path, kind: str) -> Floats:
    return spoiling.read(min(folder.glob(f"{kind}*")), RATE)


def derive(corpora: Path, noises: Path) -> None:
    power = bands.band_powers(random.standard_normal(60 * RATE, np.float32))[:, 1:]
    print(f"MEAN_OVER_FLOOR = {bands.MEAN_OVER_FLOOR * power.mean() / bands.noise_power(power).mean():.2f}")
    clips = readers(corpora / "LibriSpeech/train-clean-100", 6)
    ratios = [rt60 / column(measured(clips, room(rt60)), "reverberation") for rt60 in (0.3, 0.5, 0.8, 1.2)]
    print(f"RT60_OVER_FASTEST = {reverberation.RT60_OVER_FASTEST * np.nanmedian(ratios):.2f}")

    spoils: list[Spoil] = [np.copy, noise(20), noise(10), noise(15, real_noise(noises, "rain")), room(1.2)]
    wide = [spoil(samples) for spoil in spoils for samples in clips]
    narrow = [spoil(TELEPHONE(samples)) for spoil in spoils for samples in clips]
    for name, values in CLIFF_VALUES.items():
        for value in values:
            with patch.object(bandwidth, name, value):
                false = np.mean(column(measured(wide), "bandwidth") < 6000)
                missed = np.mean(abs(column(measured(narrow), "bandwidth") - 3400) > 400)
            print(f"{name} = {value}: {false:.1%} false edges, {missed:.1%} missed telephone bands")


def accuracy(corpora: Path, noises: Path) -> None:
    rain, waves = real_noise(noises, "rain"), real_noise(noises, "sea-waves")
    cases: dict[str, dict[str, list[Spoil]]] = {
        "snr": {"As recorded": []}
        | {f"Hiss at {snr} dB": [noise(snr)] for snr in (25, 15, 5)}
        | {"Rain at 15 dB": [noise(15, rain)], "Waves at 15 dB": [noise(15, waves)]}
        | {"Room of 0.8 s, telephone band, hiss at 15 dB": [room(0.8), TELEPHONE, noise(15)]},
        "bandwidth": {"As recorded": [], "Hiss at 15 dB": [noise(15)], "Room of 0.8 s": [room(0.8)]}
        | {f"Cut at {high} Hz": [band(high)] for high in (6500, 5000, 2500)}
        | {"Telephone band": [TELEPHONE], "Butterworth of order 8 at 3400 Hz": [band(3400, order=8)]}
        | {f"Telephone band, hiss at {snr} dB": [TELEPHONE, noise(snr)] for snr in (20, 10)}
        | {"Telephone band, rain at 15 dB": [TELEPHONE, noise(15, rain)]}
        | {"Telephone band, 2% clipped": [TELEPHONE, clip(2)]},
        "reverberation": {"As recorded": []}
        | {f"Room of {rt60} s": [room(rt60)] for rt60 in (0.3, 0.5, 0.8, 1.2)}
        | {"Room of 0.8 s, near the microphone": [room(0.8, 10)]}
        | {"Room of 0.8 s, telephone band, hiss at 15 dB": [room(0.8), TELEPHONE, noise(15)]},
        "clipping": {"As recorded": []}
        | {f"{percent}% clipped": [clip(percent)] for percent in (0.5, 2, 10)}
        | {"10% clipped, MP3 at 32 kbit/s": [clip(10), codec("mp3", 32)]}
        | {"10% clipped, telephone band": [clip(10), TELEPHONE]},
        "spectral_holes": {"As recorded": [], "GSM": [codec("gsm")]}
        | {f"MP3 at {kbps} kbit/s": [codec("mp3", kbps)] for kbps in (32, 24, 16)},
    }
    long = readers(corpora / "LibriSpeech/train-clean-5", 60)
    sets = {
        "LibriSpeech, 4 s": [spoiling.excerpt(samples, RATE, 4, random) for samples in long],
        "Accent archive, 15 s": [samples[: 15 * RATE] for samples, _ in accent_speakers(corpora)],
        "LibriSpeech, 60 s": long[::2],
    }
    for name, rows in cases.items():
        print(f"\n| `{name}` |", " | ".join(sets), "|\n|---|---|---|---|")
        for title, steps in rows.items():
            cells = [summary(column(measured(clips, *steps), name), name) for clips in sets.values()]
            print(f"| {title} |", " | ".join(cells), "|", flush=True)


def summary(values: Floats, name: str) -> str:
    """The median, with the 10th and 90th percentiles."""
    decimals = {"bandwidth": 0, "snr": 1, "clipping": 1}.get(name, 2)
    median, low, high = (f"{value:.{decimals}f}" for value in np.nanquantile(values, [0.5, 0.1, 0.9]))
    unknown = np.isnan(values).sum()
    return f"{median} [{low}, {high}]" + (f", {unknown} unknown" if unknown else "")


def as_simulated(samples: Floats, gender: str, speaker: int, age: float) -> Floats:
    """As simulate-ageing renders it, at 8 kHz."""
    change = voice_change(0, str(speaker), gender, age)
    aged = render(soxr.resample(samples, RATE, frames.RATE), change, gender, random)
    heard = transmit(aged, draw_channel(np.random.default_rng(speaker)), random)
    return soxr.resample(heard, frames.RATE, RATE)


def as_wideband(samples: Floats, gender: str, speaker: int, age: float) -> Floats:
    """The simulator's tilt and speaking rate alone, in the whole band."""
    change = voice_change(0, str(speaker), gender, age)
    slower = stretch(samples, 1 / change.rate)
    size = fft.next_fast_len(len(slower), real=True)
    tilted = fft.irfft(fft.rfft(slower, size) * tilt_gain(fft.rfftfreq(size, 1 / RATE), change.tilt), size)
    return tilted[: len(slower)].astype(np.float32)


def ageing(corpora: Path, _: Path) -> None:
    """The same words at two ages, with the same equipment."""
    speakers = accent_speakers(corpora)
    cases = {
        "Simulator": (as_simulated, []),
        "Simulator, room of 0.5 s": (as_simulated, [room(0.5)]),
        "Wideband": (as_wideband, []),
        "Wideband, hiss at 15 dB": (as_wideband, [noise(15)]),
    }
    changes = {}
    for title, (aged, steps) in cases.items():
        young, old = (
            measured([aged(x[: 15 * RATE], gender, n, age) for n, (x, gender) in enumerate(speakers)], *steps)
            for age in AGES
        )
        changes[title] = old - young
    print(f"Mean change from age {AGES[0]} to {AGES[1]}, with its standard error\n")
    print("| Measure |", " | ".join(changes), "|\n|---|---|---|---|---|")
    for name in Quality._fields:
        columns = (column(table, name) for table in changes.values())
        known = [values[~np.isnan(values)] for values in columns]
        decimals = 0 if name == "bandwidth" else 3 if name in ("reverberation", "spectral_holes") else 2
        cells = [f"{x.mean():+.{decimals}f} ± {x.std(ddof=1) / len(x) ** 0.5:.{decimals}f}" for x in known]
        print(f"| `{name}` |", " | ".join(cells), "|")


if __name__ == "__main__":
    parts = {"derive": derive, "accuracy": accuracy, "ageing": ageing}
    if len(sys.argv) != 4 or sys.argv[1] not in parts:
        raise SystemExit(__doc__)
    parts[sys.argv[1]](Path(sys.argv[2]), Path(sys.argv[3]))
