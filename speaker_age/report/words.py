"""Numbers and names as they stand in sentences."""

import math
from decimal import ROUND_CEILING, Decimal

from speaker_age.metrics.conditions import QUALITY, SAME_SESSION, Condition, Group, Pairing, Sides
from speaker_age.metrics.figures import Figure
from speaker_age.protocol.bands import Band
from speaker_age.report.table import Worded, figure_numbers, printable

PEOPLE = {"male": "men", "female": "women", "all": "everyone"}
MEASURES = {  # of a recording's quality: what the poorer recordings are like, what the measure is called, and its unit
    "speech_seconds": ("hold less speech", "length of speech", " s"),
    "snr": ("are noisier", "signal-to-noise ratio", " dB"),
    "bandwidth": ("lack the higher frequencies", "bandwidth", " Hz"),
    "reverberation": ("have more echo", "reverberation time", " s"),
    "clipping": ("are clipped", "share of clipped samples", "%"),
    "spectral_holes": ("show signs of lossy compression", "share of the spectrum lost to compression", "%"),
    "bit_rate": ("are compressed more", "bit rate", " kbit/s"),
}
SIDES = {
    Sides.NEITHER: "in neither recording",
    Sides.ONE: "in one recording",
    Sides.BOTH: "in both recordings",
    Sides.SAME: "the same in both recordings",
    Sides.DIFFERENT: "different in the two recordings",
}
SCALE_ENDS = (1, 10, 100, 1000)  # just under which the scores of some verifiers crowd, as probabilities do under 1


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or f'{noun}s'}"


def people(count: int) -> str:
    return counted(count, "person", "people")


def with_capital(phrase: str) -> str:
    """Unlike str.capitalize, it leaves the other letters as they are."""
    return phrase[:1].upper() + phrase[1:]


def sentence(phrase: str) -> str:
    return f"{with_capital(phrase)}."


def percent(rate: float | None) -> str:
    """A rate to about two digits, as 0.094%, 5.2% or 49%."""
    if rate is None:
        return "an unknown share"
    return f"{rate:.0f}%" if rate >= 9.95 else f"{float(f'{rate:.2g}'):g}%"


def years(number: float) -> str:
    """A time in round years or months, for the sentences that a reader meets first."""
    if round(12 * number) < 12:
        return counted(max(round(12 * number), 1), "month")
    return counted(round(number), "year") if number >= 5 or round(number, 1) % 1 == 0 else f"{number:.1f} years"


def with_interval(figure: Figure, digits: int, unit: str = "") -> str:
    """As `12.3% (95% interval: 10.1 to 15.0)`."""
    value, *ends = figure_numbers(figure, digits)
    return f"{value}{unit}" + (f" (95% interval: {ends[0]} to {ends[1]})" if ends else "")


def threshold_text(threshold: float) -> str:
    """A threshold in about four digits. It is rounded up, so that it accepts no score that the exact one rejects."""
    if not 1e-9 < abs(threshold) < 1e15:
        return f"{threshold:.10g}"
    gaps = (10 * abs(abs(threshold) - end) for end in SCALE_ENDS)
    size = min(abs(threshold), *filter(None, gaps))
    step = Decimal(1).scaleb(math.floor(math.log10(size)) - 3)
    return f"{Decimal(repr(float(threshold))).quantize(step, ROUND_CEILING).normalize():f}"


def band_years(band: Group | Condition) -> str:
    """As `under 1 year`, `5 to 10 years` or `40 years or more`."""
    if not isinstance(band, Band):
        return "same session" if band == SAME_SESSION else str(band)
    if band.high == math.inf:
        return f"{band.low:g} year{'s' * (band.low != 1)} or more"
    return f"{f'{band.low:g} to' if band.low > 0 else 'under'} {band.high:g} year{'s' * (band.high != 1)}"


def measure_name(name: str) -> str:
    """A measure of quality in words, or a user's column by its title."""
    return MEASURES[name][1] if name in MEASURES else printable(name)


def condition_cell(condition: Condition) -> Worded:
    """A subset of the trials, as a table names it."""
    group, words = condition.group, str(condition)
    if condition.by in ("", "gender"):
        words = PEOPLE.get(words, words)
    elif condition.by == "session":
        words = "same session" if condition == SAME_SESSION else "different sessions"
    elif condition.by == "lapse":
        words = f"{band_years(group)} apart"
    elif condition.by == "age":
        words = f"enrolled at age {group}"
    elif condition.by == QUALITY and isinstance(group, Pairing):
        unit = MEASURES[group.covariate][2] if group.poor and group.covariate in MEASURES else ""
        words = " ".join(filter(None, [measure_name(group.covariate), group.poor + unit, SIDES[group.sides]]))
    return Worded(condition, words)
