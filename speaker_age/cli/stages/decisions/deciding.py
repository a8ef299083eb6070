"""What the stages that train a decision share."""

from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path

import click

from speaker_age.cli.options import Number, count_option, seed_option, together
from speaker_age.cli.outputs import Input, plan_archive
from speaker_age.decision.calibration import LAPSE_CURVES
from speaker_age.decision.direction import as_similarities
from speaker_age.errors import blame, log
from speaker_age.io.archive.reading import is_archive, open_archive
from speaker_age.io.corpus.datadir import read_data_dir
from speaker_age.io.formats.trial_lists import read_trials
from speaker_age.io.kinds.scores import put_scores, read_keyed_scores
from speaker_age.protocol.scores import Scores
from speaker_age.protocol.side_information import TERMS
from speaker_age.protocol.trial_facts import trial_facts
from speaker_age.protocol.trials import TrialFacts


def names_among(allowed: Sequence[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        given = {name.strip() for name in text.split(",")} - {"", "none"}
        if given - set(allowed):
            raise ValueError(f"{text!r} is not a list of {', '.join(allowed)}")
        return [name for name in allowed if name in given]

    return parse


terms_option = click.option(
    "--terms",
    type=names_among([*TERMS, *LAPSE_CURVES]),
    default="none",
    metavar="A,B",
    help="What to use beside the score: lapse, age, duration, lapse-squared, score-lapse.",
)
prior_option = click.option(
    "--prior", type=Number(0, 1, min_open=True, max_open=True), default=0.5, help="Weight of the targets in training."
)
draws_option = count_option("--draws", 10, "Draws of the impostors' terms from the targets'.", most=100)


calibration_options = together(terms_option, prior_option, draws_option, seed_option)


class DecisionJob:
    """A deciding stage's planned output, its labelled scores, and what is known of their trials."""

    def __init__(
        self,
        kind: str,
        out: Path,
        scores: Path,
        trials: Path,
        data: Path | None,
        negate: bool | None = None,
        **inputs: Input,
    ) -> None:
        """Without `negate`, the scores may run in either direction."""
        self.data, self.place = read_data_dir(data) if data else None, f"{trials} with {data}" if data else trials
        source = open_archive(scores, "scores") if is_archive(scores) else scores
        self.output = plan_archive(out, kind, {"scores": source, "trials": trials, "data": self.data, **inputs})
        self.scores, archive = read_keyed_scores(scores, read_trials(trials, labelled=True), trials)
        if negate is not None:
            with blame(scores):
                self.scores = as_similarities(self.scores, negate)
        self.lineage = archive.lineage if archive else {}

    @cached_property
    def facts(self) -> TrialFacts:
        assert self.data
        return trial_facts(self.data, self.scores.trials)

    def write(self, decide: Callable[[Scores, TrialFacts], Scores], **lineage: str) -> None:
        facts = self.facts
        with blame(self.place):
            decided = decide(self.scores, facts)
        with self.output.write(self.lineage | lineage) as writer:
            put_scores(writer, decided)
        log.info("decided %d trials: %s", len(decided.trials), decided.rule)
        if point := decided.operating_point:
            log.info("the threshold from all speakers is %r; by age: %s", point["threshold"], point["by_age"] or "none")
