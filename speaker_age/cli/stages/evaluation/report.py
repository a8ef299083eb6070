"""Compare systems, and write the findings as a web page, as JSON, and as tables and plots for a paper.

The report opens with the answer: whether the voices age, which systems help, what is wrong with the data, and what to
do next. The stage prints that answer and the main tables. Give --data, so that the report knows each recording's
speaker and date.

Give --far to set each system's threshold. Without it, a system keeps any decisions that a stage such as set-thresholds
stored with its scores. Failing that, the threshold is 0 for calibrated scores, and otherwise the one with the fewest
errors on these very trials.

The report says that a system is better only if it rejects fewer genuine speakers than the system of --baseline, when
both accept the same share of impostors. That share is --far, or else usually 1%.

Arguments:
  TRIALS  The list of trials, with their labels.
  WORK    Output: a folder. Open WORK/report.html in a browser.

Example: report --data data/test --baseline gmm-ubm --system gmm-ubm=plain.h5 --system ea=ea.h5 trials exp/run

Files in WORK:
  report.html         The findings, tables and plots, and the stages' settings, in one file.
  results.json        The same figures for programs. Under systems are each system's name, then male, female or all, and
                      then the figures of eval-hter. The other keys include answer, findings, at_equal_far,
                      compensations, comparisons, drift, equipment, audit, voice, origin and warnings.
  report/*.pdf        The plots summary, summary-causes, det, speakers, every-speaker (for up to 60), lapse, age, drift,
                      voice, tippett and ages, where there is data for them. Their font has no Chinese, Japanese or
                      Korean characters.
  report/report.txt   What the stage prints.
  report/summary.txt  The answer and one small table, which is what the stage prints with --brief.
  report/table.tex    The main table, for LaTeX with booktabs.
  report/*.csv        The tables systems, comparisons, speakers, det and ages, and those of measure-drift. Text that a
                      spreadsheet would take for a formula gets an apostrophe in front.
  codes.csv           With --anonymise, each speaker's code. Later runs use the same codes, and only add rows.
  .report-files.json  The list of the files that the stage wrote. The stage never replaces any other file, or a file
                      that you have edited.

Two systems of --system can be compared only if they scored the same list of trials. If DATA states its origin, such as
"synthetic voices", every file shows it.

A --compensation is called ageing compensation only if three things hold: it is better than the baseline, it is better
than its control, and scores fall with the years even between recordings of like quality. For that last test, the
equipment must be known, from --quality or from a column of the manifest such as medium. If any of the three fails or
cannot be tested, the system is called channel compensation.

To find which of several models ages best, give each model's scores as a --rival. They are compared in pairs, on the
trials that all of them scored. report/table.tex and systems-by-lapse.csv then hold their EERs by lapse,
system-pairs.tex and system-pairs.csv hold the pairs, and first-system.tex holds the rows of --system.

With --audit, the page shows what audit-data found. It can also show the baseline's figures without the audit. For that,
make trials from the data as it was before the audit, score them, and give --unaudited-study and --unaudited-scores.

With --voice, the page shows how pitch, formants and the other measures change with the years, and which changes go with
a fall in the scores. Those tables are also in report/voice.csv, voice-scores.csv and voice-people.csv.

Manual: docs/evaluation.md, docs/comparing.md
"""

from pathlib import Path
from typing import Any

import click

from speaker_age.cli.options import paths
from speaker_age.cli.outputs import stage_fingerprint
from speaker_age.cli.stage import UpToDate, stage
from speaker_age.cli.stages.evaluation.report_inputs import Inputs
from speaker_age.cli.stages.evaluation.report_options import Request, report_options
from speaker_age.errors import log
from speaker_age.io.code_key import CodeKey
from speaker_age.io.ownership import Ledger
from speaker_age.report.codes import named_speakers, new_codes, with_codes
from speaker_age.report.words import counted

KEY_FILE = "codes.csv"


@stage
@paths("TRIALS", "WORK")
@report_options
def command(work_path: Path, **options: Any) -> None:
    asked = Request.of(options)
    ledger, key_path = Ledger(work_path, ".report-files.json"), work_path / KEY_FILE
    key = CodeKey(key_path) if asked.anonymise else None
    inputs = Inputs(asked)
    digests = inputs.digests()
    fingerprint = stage_fingerprint([vars(own) for own in inputs.archive_settings], digests)
    if None not in digests and ledger.is_current(fingerprint):
        _print(work_path, asked.brief)
        raise UpToDate(work_path / "report.html")

    report = inputs.report()
    from speaker_age.report.files import report_files  # matplotlib takes a second to load

    if key:
        key.add(new_codes(named_speakers(report), key.codes))
        report = with_codes(report, key.codes)
    # The ledger removes any file that a run does not give it, so it is given the codes even without --anonymise.
    kept = {KEY_FILE: key_path.read_bytes()} if key_path.is_file() else {}
    ledger.write(report_files(report) | kept, fingerprint)
    _print(work_path, asked.brief)
    if not asked.brief:
        log.info("wrote %s: %s", work_path / "report.html", counted(len(asked.systems), "system"))


def _print(work_path: Path, brief: bool) -> None:
    click.echo((work_path / ("report/summary.txt" if brief else "report/report.txt")).read_text("utf-8"), nl=False)
    if brief:
        click.echo(f"\nThe full report, with plots: {work_path / 'report.html'}")
