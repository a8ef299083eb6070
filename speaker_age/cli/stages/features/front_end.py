"""The front end's settings as options."""

from typing import Any

import click

from speaker_age.cli.options import PATH, POSITIVE, Function, Number
from speaker_age.frontend.settings import FrontEnd
from speaker_age.io.archive.reading import Archive, open_archive
from speaker_age.io.kinds.features import front_end_of

OPTIONS: dict[str, tuple[Any, str]] = {
    "sample_rate": (click.IntRange(2000, 48000), "Resample to this rate, in Hz. Audio below it is refused."),
    "vad": (bool, "Keep only the frames that hold speech. Digital silence of 0.1 s or more is never kept."),
    "vad_method": (
        click.Choice(["voice", "energy"]),
        "voice rejects tones, music and noise; energy, the papers' VAD, keeps whatever is loud.",
    ),
    "vad_range_db": (Number(0, 200, min_open=True), "Speech lies within this range of its peak."),
    "pre_emphasis": (Number(0, 1), "Coefficient; 0 turns it off."),
    "frame_ms": (Number(0, 1000, min_open=True), "Length of the Hamming window."),
    "step_ms": (Number(0, 1000, min_open=True), "Step between frames."),
    "num_bands": (click.IntRange(2, 256), "Mel bands."),
    "low_hz": (Number(0), "Lower edge of the bands."),
    "high_hz": (Number(0), "Upper edge of the bands; 0 is half the sample rate."),
    "num_ceps": (click.IntRange(1), "Cepstral coefficients."),
    "c0": (bool, "Start the coefficients at c0, not at c1."),
    "normalise": (click.Choice(["cmvn", "warp", "none"]), "Mean and variance normalisation, or feature warping."),
    "warp_seconds": (POSITIVE, "Window of feature warping."),
    "rasta": (bool, "Apply the RASTA filter."),
    "deltas": (click.IntRange(0, 3), "Orders of deltas to append."),
}


def front_end_options(function: Function) -> Function:
    function = click.option(
        "--like", type=PATH, metavar="ARCHIVE", help="Take all these settings from a UBM, a system or other features."
    )(function)
    for name, (kind, text) in reversed(OPTIONS.items()):
        flag = name.replace("_", "-")
        declaration = f"--{flag}/--no-{flag}" if kind is bool else f"--{flag}"
        function = click.option(declaration, type=kind, default=getattr(FrontEnd, name), help=text)(function)
    return function


def resolve_front_end(options: dict[str, Any]) -> tuple[FrontEnd, Archive | None]:
    """The settings, and the archive that they came from, if any."""
    like = options.pop("like")
    try:
        given = FrontEnd(**options)
    except ValueError as error:
        raise click.UsageError(str(error)) from None
    if like is None:
        return given, None
    if given != FrontEnd():
        raise click.UsageError("--like sets the whole front end: give no other front-end option with it")
    archive = open_archive(like)
    return front_end_of(archive), archive
