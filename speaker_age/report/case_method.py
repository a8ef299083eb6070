"""A case's method in a paragraph, and its ratio on a verbal scale."""

from collections.abc import Mapping

from speaker_age.systems.casework.comparing import Evidence
from speaker_age.systems.casework.system import System

EXTRACTORS = {
    "neural": "a neural speaker model",
    "supervector": "GMM supervectors of cepstral features",
    "ivector": "i-vectors of cepstral features",
}
# The example in ENFSI's Guideline for Evaluative Reporting in Forensic Science (2015): each band, up to its top ratio.
VERBAL_SCALE = {
    10: "weak",
    100: "moderate",
    1000: "moderately strong",
    10_000: "strong",
    1_000_000: "very strong",
    float("inf"): "extremely strong",
}
LEAST_SUPPORT = 2  # where the scale's first band starts


def model_name(model: Mapping[str, str]) -> str:
    return f"the neural speaker model {model['title']}" if "title" in model else EXTRACTORS[model["name"]]


def method(system: System, evidence: Evidence) -> str:
    population, compensation = system.scope.population, system.backend.choices.overall
    sentences = [
        f"Speech was found automatically in each recording, and each voice was summed up as a vector of numbers, by "
        f"{model_name(system.versions['model'])}.",
        "The known and the questioned vectors were compared by "
        f"{'a statistical model (PLDA)' if system.backend.plda else 'their cosine'}"
        + (", after reducing the ways in which one person's recordings differ" if compensation.strength else "")
        + (", and the score was normalised against other voices (S-norm)." if compensation.snorm else "."),
    ]
    if population and population.sides is not None:
        sentences.append(
            "Two degraded copies of the population's recordings were simulated: one to sound like the known speech of "
            "the case for which the system was built, and one like its questioned speech. They were cut to the same "
            "amounts of speech."
        )
    sentences.append(
        f"Logistic regression turned the score{' and the years' * evidence.allows_for_lapse} into a likelihood ratio. "
        "This step is called calibration, and was fitted on pairs of the population's recordings."
    )
    if population:
        quality = ", and in the recordings' quality as far as the population allows" * (population.quality is not None)
        sentences.append(
            "The system stores the scores of such pairs, so the calibration was fitted afresh for this case. It used "
            "the pairs that match the case in the speaker's gender, the amount of speech and the sample "
            f"rate{quality}. To validate the system, each pair was weighed by a version of the system that was trained "
            "without either of its speakers. The ratio is never given as stronger than that test can support."
        )
    return " ".join(sentences)


def verbal_equivalent(log10_ratio: float, at_bound: str | None) -> str:
    """A ratio on the edge of two bands takes the weaker."""
    strength = round(10 ** abs(log10_ratio), 6)
    if strength < LEAST_SUPPORT:
        return "On ENFSI's verbal scale, the findings do not support one proposition over the other."
    band = next(words for top, words in VERBAL_SCALE.items() if strength <= top)
    propositions = ["the questioned speech is by the known speaker", "it is by another"]
    if log10_ratio < 0:
        propositions = ["the questioned speech is by another speaker", "it is by the known one"]
    return (
        f"On ENFSI's verbal scale, the findings give {'at least ' * bool(at_bound)}{band} support for the proposition "
        "that {}, rather than that {}.".format(*propositions)
    )
