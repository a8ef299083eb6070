"""Which covariates describe how a recording was made, and how large a difference in each of them matters."""

from collections.abc import Callable, Collection, Sequence

import numpy as np

from speaker_age.arrays import Floats
from speaker_age.protocol.covariates import Covariate

LENGTH = "speech_seconds"
# Each measure of measure-quality, on a scale where a difference of 1 is about the least that moves a score.
SCALES: dict[str, Callable[[Floats], Floats]] = {
    LENGTH: lambda seconds: np.log2(np.maximum(seconds, 0.1)),  # a factor of 2
    "level": lambda decibels: decibels / 20,
    "snr": lambda decibels: np.minimum(decibels, 35) / 8,  # fainter noise changes nothing
    "bandwidth": lambda hertz: np.log(np.maximum(hertz, 100)) / np.log(1.3),
    "reverberation": lambda seconds: seconds / 0.3,
    "clipping": lambda percent: np.sqrt(np.maximum(percent, 0) / 2),
    "spectral_holes": lambda percent: percent / 10,
}
# A user's column describes the equipment if one of these words is in its name, as in recording_medium.
EQUIPMENT_WORDS = frozenset(
    "medium media format codec bitrate bandwidth snr noise channel device handset recorder microphone mic equipment "
    "studio room environment condition".split()
)


def equipment_names(covariates: Collection[str], asked: Sequence[str] = ()) -> list[str]:
    """The measures of quality, the columns whose names tell of equipment, and those that the user `asked` for."""
    found = (name for name in covariates if name in SCALES or EQUIPMENT_WORDS.intersection(name.split("_")))
    return list(dict.fromkeys([*found, *asked]))


def on_scale(name: str, covariate: Covariate) -> Floats | None:
    """[N], where a difference of 1 matters and NaN is unknown. None for categories, where any difference matters.

    A number that is no measure of ours, such as a tape's speed, is in standard deviations of its different values.
    """
    if (numbers := covariate.numbers) is None:
        return None
    if name in SCALES:
        return SCALES[name](numbers)
    return numbers / (np.std([float(label) for label in covariate.labels] or [0]) or 1)
