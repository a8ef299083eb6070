"""What the stages that train a decision share."""

from collections.abc import Callable, Sequence
from pathlib import Path

import click

from speaker_age.cli.equipment import open_qualities
from speaker_age.cli.options import SHARE, count_option, flag, seed_option, together
from speaker_age.cli.outputs import plan_archive
from speaker_age.cli.progress import working
from speaker_age.decision.calibration import LAPSE_CURVES
from speaker_age.decision.direction import as_similarities
from speaker_age.errors import blame, log
from speaker_age.io.archive.reading import is_archive, open_archive
from speaker_age.io.corpus.covariates import safe_name
from speaker_age.io.corpus.datadir import read_data_dir
from speaker_age.io.formats.trial_lists import read_trials
from speaker_age.io.kinds.quality import with_measures
from speaker_age.io.kinds.scores import put_scores, read_keyed_scores
from speaker_age.protocol.scores import Scores
from speaker_age.protocol.side_information import TERMS
from speaker_age.protocol.trial_facts import trial_facts
from speaker_age.protocol.trials import TrialFacts


def names_after(usual: Sequence[str]) -> Callable[[str], list[str]]:
    """A parser of lists such as `medium,lapse`. The `usual` names come first, so the list's order changes nothing.

    A column may be named by its title, so `Tape Speed` is tape_speed.
    """
    spellings = {safe_name(name): name for name in usual}

    def parse(text: str) -> list[str]:
        names = {safe_name(title) or title.strip() for title in text.split(",")} - {"", "none"}
        given = {spellings.get(name, name) for name in names}
        return [*(name for name in usual if name in given), *sorted(given.difference(usual))]

    return parse


terms_option = click.option(
    "--terms",
    type=names_after([*TERMS, *LAPSE_CURVES]),
    default="none",
    metavar="A,B",
    help="What the calibration uses as well as the score: lapse (the years between the recordings), age, "
    "duration, lapse-squared, score-lapse (the score times the lapse), or any other column of the manifest, "
    "such as medium.",
)
prior_option = click.option(
    "--prior", type=SHARE, default=0.5, help="The share of the weight that the target trials get in training."
)
draws_option = count_option(
    "--draws",
    10,
    "Each impostor trial is given the lapse, age and duration of a random target trial, so that those "
    "cannot give its label away. This is the number of such draws to average over.",
    most=100,
)


select_terms_option = flag(
    "--select-terms",
    "Use --terms only if they clearly help: they must lower the cost Cllr on the training speakers by at "
    "least 5%, and by two standard errors.",
)
calibration_options = together(terms_option, select_terms_option, prior_option, draws_option, seed_option)


class DecisionJob:
    """The planned output, labelled scores and trial facts of a stage that trains thresholds or a calibration."""

    def __init__(
        self,
        kind: str,
        out: Path,
        scores: Path,
        trials: Path,
        data: Path | None,
        negate: bool | None = None,
        quality: Sequence[Path] = (),
    ) -> None:
        """If `negate` is None, the scores are taken as they are, with no check that higher means more alike."""
        self.data, self.place = read_data_dir(data) if data else None, f"{trials} with {data}" if data else trials
        source = open_archive(scores, "scores") if is_archive(scores) else scores
        qualities = open_qualities(quality, self.data)
        self.output = plan_archive(out, kind, {"scores": source, "trials": trials, "data": self.data, **qualities})
        self.data, self.measures = with_measures(self.data, qualities.values()) if self.data else (None, [])
        self.scores, archive = read_keyed_scores(scores, read_trials(trials, labelled=True), trials)
        if negate is not None:
            with blame(scores):
                self.scores = as_similarities(self.scores, negate)
        self.lineage = archive.lineage if archive else {}

    def facts(self, covariates: Sequence[str] = ()) -> TrialFacts:
        assert self.data
        return trial_facts(self.data, self.scores.trials, covariates)

    def write(
        self, decide: Callable[[Scores, TrialFacts], Scores], covariates: Sequence[str] = (), **lineage: str
    ) -> None:
        facts = self.facts(covariates)
        with blame(self.place), working(f"deciding {len(self.scores.trials):,} trials"):
            decided = decide(self.scores, facts)
        with self.output.write(self.lineage | lineage) as writer:
            put_scores(writer, decided)
        log.info("decided %d trials: %s", len(decided.trials), decided.rule)
        if point := decided.operating_point:
            log.info("the threshold from all speakers is %r; by age: %s", point.threshold, point.by_age or "none")
