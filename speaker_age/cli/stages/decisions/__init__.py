"""Normalise, decide and calibrate"""

STAGES = {
    "merge-scores": "Join the scores of different trials, such as each gender's, into one archive.",
    "znorm": "Normalise each model's scores by its scores on a cohort of tests.",
    "tnorm": "Normalise each test's scores by its scores on a cohort of models.",
    "snorm": "Average Z-norm and T-norm; with --top-n, adaptive S-norm.",
    "set-thresholds": "Decide each trial with a threshold set on other speakers.",
    "stack-classify": "Decide trials with the stacked classifier of Kelly et al.",
    "cross-calibrate": "Turn scores into likelihood ratios, each by a calibration trained on other speakers.",
    "train-calibration": "Train the mapping from a score to a likelihood ratio.",
    "apply-calibration": "Turn scores into natural-log likelihood ratios.",
}
