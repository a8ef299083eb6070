"""List trials"""

STAGES = {
    "make-study": "List the trials of any collection whose recordings have a date or an age.",
    "make-protocol": "Lay out the longitudinal protocol of Kelly et al. as tables.",
    "make-trials": "List cross-age trials by lapse band, with impostors matched in gender, age and equipment.",
    "list-cohort-trials": "List the cohort trials that score normalisation needs.",
    "list-attempts": "List attempts for track-speakers, from a collection that has no log of them.",
}
