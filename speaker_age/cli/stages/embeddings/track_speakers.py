"""Replay attempts in date order with templates that update, and compare that with a fixed enrolment.

A template is a person's stored voice. It starts as their enrolment. When an attempt scores well above the threshold, it
joins the template, so that the template follows the voice as it ages. A person's attempts on one date are a visit. Only
the best attempt of a visit can join, and it counts from the next date on.

If the attempts have labels, the stage prints the error rates with and without the updates.

Arguments:
  BACKEND     The back end (the rule that scores two embeddings), from train-backend.
  EMBEDDINGS  The embeddings of the enrolments and the attempts.
  TRIALS      The attempts. Each line names a model (the enrolment of the person whom the caller claims to be) and the
              caller's recording. It may end with a label: target if the claim is true, and nontarget if the caller is
              an impostor. list-attempts makes such a list if you have no log.
  DATA        The data directory that gives each recording's date and speaker.
  SCORES      Output: an HDF5 file with a score for each attempt, and for each trial of --probes. An attempt is scored
              before it can join the template.

Example: track-speakers --far 0.001 --enrolments spk2utt backend.h5 embeddings.h5 attempts data/all tracked.h5

A person whose voice has changed may be rejected at every visit. --check-after lets them back in through a check of
their identity. In a replay, the attempt's label answers the check: a genuine attempt joins the template, and an
impostor's voice is kept out of it. Without labels, the stage lists the attempts that you should check.

To run every night, save the templates with --write-templates, and give them to the next run as --templates. That run
keeps the thresholds and the update rule, unless you give others. Its --enrolments adds new models, and enrols again any
model whose list of recordings has changed. If TRIALS is empty, the templates are carried over, and EMBEDDINGS and DATA
need not exist.

--write-templates refuses a visit that is dated in the future, because the template could take no earlier visit after
it. It also refuses to replace a file of templates that has enrolments or visits which this run lacks.

Keys of --json:
  all                   The false rejection and false acceptance rates (frr and far) in percent, over the attempts and
                        the probes. They are given for three systems: static (no updates), tracked, and shuffled (a
                        control that takes the visits in a random order). against_static and against_shuffled hold the
                        paired differences and ratios.
  long_lapse, by_lapse  The same figures for long lapses (years since enrolment), and for each band of lapse.
  mean_updates          How many updates a template held, on average, when a trial was scored.
  impostors             How many templates impostors tried, how many of those accepted an impostor, and how many an
                        impostor joined. cases lists each such update, and who was accepted after it.
  locked_out            Each system's lock-outs, with the dates since and until as fractional years, such as 2024.5.
                        Attempts that are labelled nontarget do not count.
  due                   Who should enrol again: people who are locked out now, and people who are past --max-years.
  identity_checks       How many identities were checked. unanswered lists the checks that had no label.

Manual: docs/tracking.md
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from speaker_age.cli.options import (
    SHARE,
    Decorator,
    Number,
    count_option,
    enrolments_option,
    flag,
    path_option,
    paths,
    seed_option,
    take,
    together,
)
from speaker_age.cli.outputs import Input, plan_archive
from speaker_age.cli.progress import working
from speaker_age.cli.stage import UpToDate, stage
from speaker_age.cli.stages.embeddings.tracking_inputs import TrackingInputs
from speaker_age.cli.stages.evaluation.settings import bands_option
from speaker_age.decision.template_updates import UPDATES
from speaker_age.errors import DataError, blame, examples, log
from speaker_age.io.archive.header import DamagedArchive
from speaker_age.io.archive.output import Output
from speaker_age.io.archive.reading import Archive, open_archive
from speaker_age.io.corpus.dates import end_of_today, parse_date
from speaker_age.io.kinds.scores import put_scores
from speaker_age.io.kinds.templates import gallery_of, put_gallery
from speaker_age.io.ownership import stated
from speaker_age.metrics.figures import json_text
from speaker_age.report import tracking_text
from speaker_age.systems.tracking.policy import DEFAULT_FAR, PolicySettings
from speaker_age.systems.tracking.replaying import ReportSettings, track_speakers
from speaker_age.systems.tracking.run import Run
from speaker_age.systems.tracking.succession import lost_models


def score_options(default_far: object) -> Decorator:
    """The options that give or set thresholds, which rebuild-templates shares."""
    return together(
        click.option(
            "--far",
            type=SHARE,
            help="Set the threshold so that this fraction of the other speakers' utterances in DATA is accepted.  "
            f"[default: {default_far}]",
        ),
        flag(
            "--nearest-far",
            "If DATA is too small to set a threshold for --far, use the lowest rate that it is large enough for.",
        ),
        click.option(
            "--threshold", type=Number(), metavar="T", help="Accept scores of T or more. Give this in place of --far."
        ),
        click.option(
            "--update-threshold",
            type=Number(),
            metavar="U",
            help="An attempt needs a score of U or more to join the template.  [default: a margin above the threshold]",
        ),
        click.option(
            "--second-check",
            type=Number(),
            metavar="S",
            help="Check the identity behind every rejected attempt that scores S or more, by reading its label. If the "
            "attempt is genuine, it joins the template.",
        ),
    )


@stage
@paths("BACKEND", "EMBEDDINGS", "TRIALS", "DATA", "SCORES")
@enrolments_option
@score_options(DEFAULT_FAR)
@click.option(
    "--update",
    type=click.Choice(UPDATES),
    help="Which attempts join a template: accepted, those that score high enough; verified, those that are "
    "labelled target; or none.  [default: accepted]",
)
@count_option(
    "--check-after",
    None,
    "Check the caller's identity when a template has rejected N visits that sound like one and the same "
    "person. A caller who fails the check gets no second one. 2 works well.  [default: 0, never]",
    least=0,
)
@path_option("--probes", "TRIALS", "More trials, which are scored at their dates but never join a template.")
@path_option("--templates", "FILE", "Start from the templates that an earlier run wrote.")
@path_option("--write-templates", "FILE", "Write the final templates to this file.")
@flag("--replace", "Let --write-templates replace a file even if that loses enrolments or visits.", "replaces")
@click.option(
    "--until",
    type=parse_date,
    metavar="DATE",
    help="Stop with an error if any attempt or enrolment is dated after this date. This catches mistyped "
    "dates.  [default: today, with --write-templates]",
)
@count_option(
    "--lockout", ReportSettings.lockout, "A person counts as locked out after this many rejected visits in a row."
)
@click.option(
    "--max-years",
    type=Number(0),
    default=ReportSettings.max_years,
    help="List a person as due to enrol again if their template has not been updated for this many years.",
)
@bands_option("--lapse-bands", ReportSettings.lapse_bands, "bands of lapse (years between recordings)")
@click.option(
    "--long-lapse",
    type=Number(0),
    default=ReportSettings.long_lapse,
    help="Also give the errors of all the trials that are this many years or more after the enrolment.",
)
@seed_option
@flag("--json", "Print one JSON object.", "as_json")
def command(
    backend_path: Path,
    embeddings_path: Path,
    trials_path: Path,
    data_path: Path,
    scores_path: Path,
    enrolments: Path | None,
    probes: Path | None,
    templates: Path | None,
    write_templates: Path | None,
    replaces: bool,
    until: float | None,
    as_json: bool,
    **options: Any,
) -> None:
    report = take(ReportSettings, options)
    asked = PolicySettings(**options, seed=report.seed)
    refuse_contradictions(asked)
    if write_templates and write_templates.resolve() == scores_path.resolve():
        raise click.UsageError("--write-templates and SCORES name one file; give each its own")
    with working(f"reading {data_path}"):
        job = TrackingInputs(backend_path, embeddings_path, trials_path, data_path, enrolments, probes, templates)
    scores_output = plan_unless_current(scores_path, "scores", job.inputs)
    templates_output = plan_unless_current(write_templates, "templates", job.inputs) if write_templates else None
    if not scores_output and not templates_output:
        click.echo(open_archive(scores_path).text("figures" if as_json else "summary"))
        raise UpToDate(scores_path)

    with working("reading the attempts and their embeddings"):
        run = job.load(asked, writes_templates=write_templates is not None)
    with blame(f"{trials_path} with {data_path}"):
        check_dates(run, until, is_kept=write_templates is not None)
    if templates_output and not replaces:
        refuse_lost_templates(templates_output, job.templates, run)
    with blame(f"{trials_path} with {backend_path}"), working(f"replaying {len(run.attempts):,} attempts"):
        tracked = track_speakers(run.backend, run.gallery, run.attempts, run.policy, report)
    summary = replace(tracked.summary, origin=job.origin, flaws=job.flaws)
    figures, words = json_text(summary), tracking_text.as_text(summary)
    if scores_output:
        scoring = job.lineage["scoring"] | ({} if run.policy.rule.update == "none" else {"templates": "tracked"})
        with scores_output.write(job.lineage | {"scoring": scoring}) as writer:
            put_scores(writer, run.policy.decided(run.trials, tracked.scores, tracked.thresholds).flawed(job.flaws))
            writer.put_text("figures", figures)
            writer.put_text("summary", words)
    if templates_output:
        with templates_output.write(job.lineage) as writer:
            put_gallery(writer, tracked.gallery, run.policy)
    click.echo(figures if as_json else words)
    log.info("replayed %d attempts, of which %d updated a template", summary.attempts, summary.updates)


def refuse_contradictions(asked: PolicySettings) -> None:
    if asked.far is not None and asked.threshold is not None:
        raise click.UsageError("give --far or --threshold, not both")
    if asked.threshold is not None and asked.update_threshold is not None and asked.update_threshold < asked.threshold:
        raise click.UsageError(
            "--update-threshold is below --threshold, but a rejected attempt never updates a template; raise it to "
            "--threshold or more"
        )
    has_limits = (asked.update_threshold, asked.second_check) != (None, None) or asked.check_after
    if asked.update not in (None, "accepted") and has_limits:
        raise click.UsageError(
            f"with --update {asked.update}, --check-after, --update-threshold and --second-check have no effect"
        )


def refuse_lost_templates(output: Output, earlier: Archive | None, run: Run) -> None:
    """Refuse to overwrite templates with visits that this run lacks: their embeddings may be long gone."""
    if not output.path.exists() or not output.path.stat().st_size:
        return
    way_out = "Nothing was written. Give --write-templates another name or, to discard these templates, give --replace"
    try:
        stored = open_archive(output.path)
        if stated(stored.header.inputs, "digest") == stated(output.header.inputs, "digest") - {None}:
            return  # the same run again, perhaps with other options
        gallery = gallery_of(stored, with_vectors=False)[0]
    except DamagedArchive:
        raise DataError(
            f"{output.path}: holds templates that cannot be read, and may be the only copy. {way_out}"
        ) from None
    if lost := lost_models(gallery, gallery_of(earlier, with_vectors=False)[0] if earlier else None, run):
        cause = (
            f"Is {earlier.path} an older file of templates, or the wrong one?" if earlier else "Is --templates missing?"
        )
        raise DataError(
            f"{output.path}: holds enrolments or visits of {len(lost)} model(s) that this run lacks: {examples(lost)}. "
            f"{cause} {way_out}"
        )


def check_dates(run: Run, until: float | None, is_kept: bool) -> None:
    """Warn of dates in the future, or refuse them if `until` is given or the templates will be saved (`is_kept`).

    Today's date can only stop a run, and never changes what the run writes.
    """
    if late := run.dated_after(until or end_of_today()):
        finding = f"{len(late)} date(s) are after {'--until' if until else 'today'}: {examples(late, 3)}"
        if until or is_kept:
            raise DataError(
                f"{finding}. Nothing was written. Correct the dates or, if they are right, give a later --until"
            )
        log.warning("%s. The latest of them is taken as the present, when listing who is due to enrol again", finding)


def plan_unless_current(path: Path, kind: str, inputs: Mapping[str, Input | None]) -> Output | None:
    with suppress(UpToDate):
        return plan_archive(path, kind, inputs)
    return None
