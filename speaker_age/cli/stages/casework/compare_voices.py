"""Compare known and questioned speech, and print a likelihood ratio, or refuse and say why.

The ratio is of the same speaker against another of the same gender from the calibration's population. All the speech
is used. In place of KNOWN and QUESTIONED, --case takes a manifest with a row for each span of each recording: its
side (known or questioned) and path, and if you have them, start, end or duration, channel, date, age, gender and
session. A refusal exits with 1.

Example: compare-voices --report case.html exp/tcdsa/system.h5 interview-1995.wav call-2020.wav --years 25

CASE is read as by prepare-data, and start and end are in seconds of the file. Rows of one side, file and channel are
one recording, and what one of them states holds for all. Files of one session count as one known recording. With
dates, one age gives the others. If no gender is given, the calibration uses men and women, but compares only
people of the same gender.

\b
Keys of --json:
  log10_likelihood_ratio  With statement and propositions, which give it in words.
  interval                95%, over the calibration's people, and held within the bounds.
  bounds, at_bound        ELUB. A ratio at the upper reads "at least", and at the lower "at most".
  score                   Before calibration.
  years                   The mean lapse, or null.
  speech_seconds          Of each side.
  recordings              Each one's SHA-256, channel, bandwidth, date, age, spans, and stretches of speech.
  calibrated_on           The population's origin, people, genders and ages, and the counts, lapses and
                          lengths of the trials like this case.
  validation              On those trials, held out: counts, cllr, min_cllr, misleading ratios, and the
                          curves tippett and ece.
  cautions, limits        Of this case, such as a fact that could not be checked; and of every case.
  versions                Versions and digests of the toolkit, the model and the system.

\b
The tests behind the refusals:
  too little speech    Under 2 s, or half of the calibration's shortest test; or too few of its people have
                       such lengths.
  lapse, age, gender   Outside the calibration's. Ages get a year of slack, and must agree with the dates. A
                       shorter lapse than the trials' is extrapolated, with a caution.
  another band         A lower sample rate; for a neural system also sound that fills a band 1.25 times
                       narrower or wider.
  the same audio       1.5 s of speech whose spectrum changes alike. That survives cuts, gain, filters, MP3
                       and GSM, but not always heavy noise.
  a second talker      Pieces of 3 s fall into groups that score far lower across than within. It takes 11 s
                       of speech with a neural system, and 14 s with others.
  two people           Some of a side's recordings, against the rest, get a ratio under 1/10.
  an unlike recording  Its shrunk Mahalanobis distance from the calibration's passes that of over 99% of
                       their own, held out. A neural system judges the embedding; others the features'
                       covariance, rate of change, skewness and kurtosis.
  a doubtful likeness  The ratio is above 1, but both sides together lie further out than 95% of the
                       calibration's same-speaker pairs. With features it is 93%, and the gap between their
                       covariances counts too.
  no support           Under four people with two sessions, or held-out trials at chance.

An earlier case's PAGE is withdrawn as soon as the command starts, so a run that fails for any reason leaves a notice
there and no ratio. A file that speaker-age did not write, or that you edited, is never replaced.
"""

import json
from dataclasses import asdict
from functools import partial
from pathlib import Path

import click

from speaker_age.cli.options import PATH, Number, channel_option, flag, path_option, paths
from speaker_age.cli.outputs import write_text
from speaker_age.cli.stage import stage
from speaker_age.cli.stages.casework.withdrawal import WithdrawingStage, withdrawn_on_failure
from speaker_age.cli.stages.data.table_options import table_options
from speaker_age.io.audio.spans import Span
from speaker_age.io.corpus.cases import TITLES, Exhibit, read_case, read_exhibits
from speaker_age.io.corpus.values import parse_gender
from speaker_age.io.formats.titles import Choices
from speaker_age.limits import MAX_AGE
from speaker_age.systems.casework.case import SIDES, Case


@partial(stage, cls=WithdrawingStage)
@paths("SYSTEM")
@click.argument("recordings", metavar="[KNOWN QUESTIONED]", type=PATH, nargs=-1)
@path_option("--case", "CASE", "A manifest of the case, in place of KNOWN and QUESTIONED.", "case_path")
@click.option("--years", type=Number(0), help="Between the two recordings. Without it, the calibration is blind.")
@click.option("--age", type=Number(0, MAX_AGE), help="Of the known speaker, at KNOWN.")
@click.option("--gender", type=parse_gender, metavar="m|f", help="Of the known speaker.")
@channel_option("--channel", "The channel of the recordings that have none of their own.")
@channel_option("--known-channel", "The channel of KNOWN.")
@channel_option("--questioned-channel", "The channel of QUESTIONED.")
@table_options(TITLES)
@flag("--json", "Print one JSON object.", "as_json")
@path_option("--report", "PAGE", "Write the case as one HTML page, made for printing.")
def command(
    system_path: Path,
    recordings: tuple[Path, ...],
    case_path: Path | None,
    years: float | None,
    age: float | None,
    gender: str | None,
    channel: str | None,
    known_channel: str | None,
    questioned_channel: str | None,
    columns: Choices,
    date_order: str | None,
    as_json: bool,
    report: Path | None,
) -> None:
    if len(recordings) != (0 if case_path else 2):
        raise click.UsageError("give KNOWN and QUESTIONED, or else --case")
    if case_path and any(value is not None for value in (years, age, gender, known_channel, questioned_channel)):
        raise click.UsageError("with --case, the manifest's columns give the dates, ages, gender and channels")
    if not case_path and (columns or date_order):
        raise click.UsageError("--column and --date-order say how to read the table of --case, and none is given")

    from speaker_age.io.kinds.systems import read_system  # slow to import, so the page is withdrawn first
    from speaker_age.report.case_report import compare
    from speaker_age.report.case_text import as_text

    with withdrawn_on_failure(report):
        system = read_system(system_path)
        if case_path:
            case = read_case(case_path, system.scope.sample_rates, channel, columns, date_order)
        else:
            sides = zip(SIDES, recordings, (known_channel, questioned_channel), (age, None), strict=True)
            exhibits = [
                Exhibit(side, str(path), [Span(str(path.absolute()), channel=own or channel)], age=own_age)
                for side, path, own, own_age in sides
            ]
            case = Case(read_exhibits(exhibits, system.scope.sample_rates), gender, years)
        if channel and all(recording.channel != channel for recording in case.recordings):
            raise click.UsageError(f"--channel {channel} would not be used: every recording is given another channel")
        found = compare(system, case)
        if report:
            from speaker_age.report.case_page import case_page

            write_text(report, case_page(found))
        click.echo(json.dumps(asdict(found), indent=2) if as_json else as_text(found))
