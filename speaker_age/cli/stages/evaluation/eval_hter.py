"""Measure error rates and costs, with intervals, by gender, lapse, age and any covariate.

Without --threshold, --far or --leave-one-out, decisions that SCORES holds are used; else 0 is the threshold of
calibrated scores; else it is the one of minimum HTER over all trials. Without TRIALS, labels come from SCORES.
With --threshold and --data, trials without labels or impostors, as in a log, give rejection rates.

Example: eval-hter --leave-one-out --data data/test scores.h5 data/test/trials

Under a header, columns may come in any order: model, test, score and label, or synonyms such as enrol, ref_file,
probe and llr. NIST's modelid, segmentid, side and targettype, and Bob's CSV, are read too; a test on side b is called
SEGMENT-b.

\b
Without a header, the layout is the one that every line fits:
  model test score [label]               Kaldi; as a trial, model test [label].
  label model test [score]               VoxCeleb.
  score model test                       VoxSRC.
  model test label score                 SpeechBrain.
  claimed_id [model] real_id test score  Bob. A target's two ids agree.
  score label, label score               compute-eer, Bob. No speakers, so no intervals.

Where two layouts fit, add a header. Three columns of whole numbers are taken in Kaldi's order, and flags after a
Kaldi label are ignored. Labels, in any case, are target, tgt, genuine, true or 1, and nontarget, imp, impostor, false
or 0; under a header also yes, no, same, different and -1.

Scores join the trials by key. Refused are a trial without a score, a repeated pair, NaN, a finite score beyond 1e100,
and a last line that looks cut off. So are scores that run the wrong way: an AUC under 0.4, and 3.5 standard errors
under 0.5. --negate drops stored decisions. Infinite log ratios are taken here and by report, but by no stage that
fits or averages.

With --data, a model is looked up in model2utt, else as an utterance, else as a speaker enrolled on their earliest
recording, which must not be one of their tests. A test that isn't in utt2spk has no speaker or lapse. A band holds
its lower edge, and a negative lapse counts by its size. Impostors without a lapse count in every band.

--by splits the trials by the value that their test recording has. Words, and up to 12 different numbers, get a row
each. More numbers are cut into bands at about their quartiles. Tests without a value are in the row (unknown).

With --quality, or columns that describe the equipment, the errors are also split by each measure that varies: by how
many of a trial's two sides are poor, or whether the two are of one category.

\b
Keys of --json, which has null for what is undefined:
  far, frr, hter    Non-targets accepted, targets rejected, and their mean, in percent.
  eer               Where the ROC's convex hull crosses FAR = FRR, in percent; at most 50.
  min_dcf, act_dcf  Detection cost at the best threshold, and at the Bayes threshold. The better of
                    accepting and rejecting everything costs 1. sre08 is 0.01,10,1, and sre10 0.001,1,1.
  cllr, min_cllr    In bits, as scored and after the best monotonic calibration. cllr and act_dcf read
                    scores as natural-log likelihood ratios.
  infinite_errors   Infinite ratios of the wrong sign, which make cllr null.
  auc               The chance that a target outscores a non-target; a tie counts half.
  intervals         95%, for every figure.
  decision          What decided; threshold is its threshold, and hter_is_minimum marks an optimistic one.
  operating_point   With --far: the threshold to deploy, and those offered to bands of age.
  at_equal_far      With --compare: both systems' FRR at the same FAR, and whether that shows a gain.
  labels            "utt2spk" if that, and not TRIALS, said which trials are targets.
  flaws             What makes the figures optimistic.
  outliers          Scores, dates and ages that cannot be right.
  equipment         The groups of recordings that were made differently, and if that changes with the years.
  by_gender         The same figures for each; likewise by_session, by_lapse, by_age, by_quality, and by_NAME
                    for each --by NAME. A band of under 10 trials has figures here, but none in the tables.
"""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from speaker_age.cli.options import PATH, Number, paths
from speaker_age.cli.stage import stage
from speaker_age.cli.stages.evaluation.settings import (
    far_options,
    negate_option,
    require_companions,
    settings_for,
    settings_options,
    train_on_option,
)
from speaker_age.decision.direction import as_similarities, require_negated
from speaker_age.decision.thresholds import with_held_out_thresholds
from speaker_age.errors import blame, log
from speaker_age.io.corpus.datadir import read_data_dir
from speaker_age.io.kinds.scores import read_scored_trials, read_similarities
from speaker_age.metrics.equal_far import at_equal_far
from speaker_age.metrics.evaluation import Evaluation, Evaluator, Settings
from speaker_age.metrics.figures import json_text
from speaker_age.metrics.screening import impossible_scores
from speaker_age.metrics.summary import Method, compare, summarise
from speaker_age.protocol.trial_facts import implied_labels, trial_facts
from speaker_age.protocol.trials import TrialFacts, Trials
from speaker_age.report import text


@stage
@paths("SCORES")
@click.argument("trials_path", metavar="[TRIALS]", type=PATH, required=False)
@click.option("--threshold", type=Number(), metavar="T", help="Accept scores of T or more, after any negation.")
@click.option("--leave-one-out", is_flag=True, help="Set each speaker's threshold on the others. Needs --data.")
@train_on_option
@far_options
@click.option("--data", "data_path", type=PATH, metavar="DATA", help="Speakers, genders, ages and dates.")
@click.option("--compare", "other_path", type=PATH, metavar="OTHER_SCORES", help="Compare with these, in pairs.")
@negate_option
@click.option("--negate-other", is_flag=True, help="OTHER_SCORES are distances.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@settings_options
def command(
    scores_path: Path,
    trials_path: Path | None,
    threshold: float | None,
    leave_one_out: bool,
    train_on: str,
    far: float | None,
    far_by_age: bool,
    data_path: Path | None,
    other_path: Path | None,
    negate: bool,
    negate_other: bool,
    as_json: bool,
    **options: Any,
) -> None:
    if threshold is not None and (leave_one_out or far):
        raise click.UsageError("--threshold goes with neither --leave-one-out nor --far")
    require_companions(far, far_by_age, options, data_path is not None)
    if leave_one_out and data_path is None:
        raise click.UsageError("--leave-one-out needs --data, for the speakers and their lapses")
    if train_on != "year-1" and not leave_one_out:
        raise click.UsageError("--train-on needs --leave-one-out")
    if negate_other and not other_path:
        raise click.UsageError("--negate-other needs --compare")
    trials_path = trials_path or scores_path
    scores = read_scored_trials(scores_path, trials_path, labelled=threshold is None or not data_path, infinite=True)
    trials = scores.trials
    settings, facts, origin = _read_facts(data_path, trials, options)
    labels_are_implied = trials.is_target is None
    if facts and labels_are_implied:
        with blame(f"{trials_path} with {data_path}"):
            trials = replace(trials, is_target=implied_labels(trials, facts))
    with blame(scores_path):
        systems = [as_similarities(replace(scores, trials=trials), negate)]
        require_negated(threshold, systems[0], negate)
    if other_path:
        systems.append(read_similarities(other_path, trials, trials_path, negate_other, "--negate-other"))
    evaluator = Evaluator(trials, facts, settings)
    has_both_classes = trials.labels.any() and not trials.labels.all()
    compared_at = (far or evaluator.usual_far) if other_path and has_both_classes else None
    odd_scores = impossible_scores(systems[0])[1]

    evaluations: list[Evaluation] = []
    while systems:
        scores = systems.pop(0)
        if far:
            with blame(trials_path):
                scores = evaluator.at_far(scores, far, far_by_age)
        elif leave_one_out and facts:
            with blame(f"{trials_path} with {data_path}"):
                scores = with_held_out_thresholds(scores, facts, train_on, options["seed"])
        evaluations.append(evaluator.evaluate(scores, threshold, compared_at))
    summary, rival = summarise(evaluations[0]), None
    if other_path:
        gain = at_equal_far(*evaluations) if compared_at else None
        rival = text.Rival(str(other_path), summarise(evaluations[1]), compare(*evaluations), gain)
    result = text.Evaluated(
        summary,
        Method.of(evaluator),
        origin,
        labels_are_implied,
        rival,
        settings,
        evaluator.equipment,
        odd_scores,
        evaluator.odd_times,
    )
    click.echo(json_text(result) if as_json else text.as_text(result))
    log.info("evaluated %d target and %d nontarget trials", summary.overall.targets, summary.overall.nontargets)


def _read_facts(
    data_path: Path | None, trials: Trials, options: dict[str, Any]
) -> tuple[Settings, TrialFacts | None, str]:
    """The data directory's tables can be large, so they are dropped here."""
    settings, data, _ = settings_for(options, read_data_dir(data_path) if data_path else None)
    return (settings, trial_facts(data, trials, settings.covariates), data.origin) if data else (settings, None, "")
