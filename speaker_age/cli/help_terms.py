"""Short definitions of the field's terms. A stage's help lists the terms it uses, so that it can be read alone."""

import re

from speaker_age.cli.help_text import Definitions

MEANINGS = {
    "data directory": "A folder of small text tables that describes a collection. prepare-data makes one.",
    "manifest": "Your table of recordings, which prepare-data reads.",
    "utterance": "One recording, or one part of a file, with its own id.",
    "session": "The recordings that a person made on one occasion.",
    "lapse": "The years between two recordings.",
    "equipment": "Everything about how a recording was made, such as the microphone, room, tape or telephone line.",
    "features": "The few numbers that describe each frame, of about 20 ms, of a recording.",
    "embedding": "One vector that describes the voice in a recording.",
    "extractor": "What turns speech into embeddings, such as a neural speaker model.",
    "back end": "The rule that gives two embeddings a score, such as their cosine. train-backend makes one.",
    "trial": "One comparison of an enrolled voice (the model) with a recording (the test). In a target or genuine "
    "trial, both are the same person. In a non-target or impostor trial, they are different people.",
    "template": "The stored voice of a person, against which their attempts are scored.",
    "cohort": "Other speakers, whose scores show what is usual for an impostor.",
    "S-norm": "Rescaling a score by how both of its recordings score against other speakers.",
    "likelihood ratio": "How much more likely a score is for one person than for two different people.",
    "calibration": "The mapping from a score to a likelihood ratio.",
    "GMM": "A Gaussian mixture model of features.",
    "UBM": "The universal background model: a Gaussian mixture of the features of many speakers.",
    "statistics": "An utterance's features, summed for each Gaussian of the UBM. acc-stats makes them.",
    "i-vector": "A classical embedding, which is made from a UBM and needs no neural model.",
    "LDA": "Linear discriminant analysis, which favours the directions in which different people's voices differ.",
    "PLDA": "Probabilistic LDA, a back end that models how embeddings vary within and between people.",
}


def terms_used_in(text: str) -> Definitions:
    """A term inside a name, such as `make-trials` or `data/trials`, does not count."""
    words = " ".join(text.split())
    used = [term for term in MEANINGS if re.search(rf"(?<![\w/-]){term}s?(?![\w/-]|\.\w)", words)]
    return Definitions("Terms", [(term, MEANINGS[term]) for term in used])
