"""Train and score GMM-UBM systems"""

STAGES = {
    "train-ubm": "Train a diagonal universal background model.",
    "acc-stats": "Accumulate each utterance's Baum-Welch statistics.",
    "train-ageing-subspace": "Train the ageing subspace of Kelly et al.",
    "train-eigenchannel": "Train a channel subspace on the differences among a speaker's recordings.",
    "compensate-feats": "Remove each utterance's channel from its features.",
    "train-age-eigenvoice": "Train eigenvoices, some of them on age classes (Lei and Hansen).",
    "train-residual": "Train the diagonal residual d, with the eigenvoices fixed.",
    "enroll": "Enrol speakers by MAP adaptation, or with eigenvoices.",
    "adapt-score": "Score trials, plainly or with each model adapted to the test in a subspace.",
    "compute-wnorm": "Measure each utterance's quality as Wnorm, its distance from the UBM.",
}
