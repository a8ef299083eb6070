"""Make a data directory, which the other stages read, from a table of recordings or from folders of audio.

The table is called a manifest. It is a CSV file, a workbook or JSON lines, with a row for each recording. It needs the
columns path and speaker. To study ageing, it also needs a date or an age.

A data directory is a folder of small text tables in Kaldi's format, such as wav.scp and utt2spk. The audio is not
copied.

Arguments:
  MANIFEST_OR_FOLDER  The manifest, or a folder that has a subfolder of audio for each speaker.
  DATA                Output: the data directory.

Example: prepare-data recordings.csv data/all

Columns of a manifest:
  path        The audio file, as an absolute path or relative to the manifest. With --no-audio, the column id is enough.
  speaker     The person's name. Two names such as Ann and ann, or 007 and 7, are refused, since they may be one person.
              So is `unknown` on several rows. With --unlabelled, the speaker may be absent, blank or `unknown`, and
              each such recording counts as a speaker of its own.
  date, year  When the recording was made. The three columns year, month and day are read as one date.
  birth_year  With the date, this gives the age.
  age         The speaker's age in years, up to 120. Blank, NA and 0 mean unknown. So does a band such as twenties or
              20-29, which is kept as the covariate age_band.
  gender      m, f, male or female, the same in all of a speaker's rows. "other" and the like count as unknown.
  role        Needed only for the experiment of Kelly et al. Write `ageing` for a person who is followed over the years
              (and who needs an age or a date), `impostor` for one who poses as those, `background` for one who trains
              the models, and `cohort` for one who normalises the scores. All of a speaker's rows must agree. If any
              speaker has a role, all need one.
  session     A name for the occasion. One speaker's rows with the same name were recorded together. Without this
              column, a speaker's recordings of the same day are one session. If the day is not known either, each file
              is a session.
  id          The utterance's name. By default it is the file's name without the extension, with enough folders in front
              to tell all the files apart, as in ann-1 and bea-1.
  start, end  The part of the file to use, in seconds or as a time such as 1:02:03.5 or 2:03.
  duration    The length of that part, in place of its end. A duration without a start is taken as the length of the
              whole file. If the file is longer, the row is refused, since nothing says which part is meant.
  channel     The channel to read: A or B, a number from 1, or mix.
  recording   Rows with the same value are joined, in order, into one utterance of that name. If this column only names
              the occasion, give --column session=recording, and the rows stay apart.
  turns_file  An RTTM file, a Praat TextGrid or Audacity's labels, which say who speaks when. Only the speaker's turns
              are used. If no talker in that file has the speaker's name, find-speaker chooses one by voice.
  own_talker  The speaker's name in the turns_file or in the output of find-speaker, such as talker2. Write all to use
              the whole recording, whoever speaks in it.
  audit       Write keep, drop or distinct here to overrule a finding of audit-data about this row.
  control     Seldom needed. 1 marks an extra recording, made at the same age as another of the speaker's recordings.
              It is in no trial, and is used only by the option --same-age of train-backend and train-ageing-subspace.
  origin      A phrase that reports show about the data, such as "simulated ageing".

Spaces in a speaker, id, session or recording become underscores. A column's title may give a unit, as in `Start (ms)`
or `age_months`.

Any other column, such as medium, is kept as a covariate: extra information by which you can split the errors. But if an
unknown column seems to say which audio, person or time is meant, the stage refuses it until --column says what it is.

Ways to write a date:
  1974, 1974.5  A year, with or without a fraction.
  2004-12-25    Also 2004/12/25, 20041225, 2004-12, 25 Dec 2004, "December 25, 2004", and a workbook's date cells. A
                time of day is dropped.
  38346         A spreadsheet's serial number, for the years 1906 to 2099.
  1103968800    Unix time in seconds or milliseconds, from 1985 on.
  25/12/2004    Day or month first. The order comes from any date in the column that shows it. Failing that, it comes
                from a title such as Date (DD/MM/YYYY) or from another column of dates, and then from --date-order.
  01.02.2004    The same, but the day comes first if nothing shows the order.

A year without its century is refused. So is a column that mixes both orders of day and month, or in which a spreadsheet
seems to have converted only some of the dates.

In a folder of audio, the file ann/1990/a.wav becomes the utterance ann-1990-a of the speaker ann. The stage warns if
the subfolders do not look like speakers, and refuses if they are only the likes of train/ and test/.

Common Voice's TSV files are read as they are, with the audio in clips/. They give only bands of age, so the years
between recordings are unknown.

Manual: docs/inputs.md
"""

from dataclasses import replace
from pathlib import Path

import click

from speaker_age.cli.options import flag, paths
from speaker_age.cli.outputs import write_data
from speaker_age.cli.stage import stage
from speaker_age.cli.stages.data.table_options import table_options
from speaker_age.errors import blame, examples, log, raise_problems
from speaker_age.io.audio.spans import Span
from speaker_age.io.corpus.datadir import SOME_GENDERS, Utterance, audio_tables, label_tables
from speaker_age.io.corpus.for_kaldi import with_kaldi_ids, with_known_ends
from speaker_age.io.corpus.given_turns import apply_turns
from speaker_age.io.corpus.manifest import TITLES, labels_of, read_manifest
from speaker_age.io.corpus.repeats import REMOVE_REPEATS, repeated_audio
from speaker_age.io.corpus.speaker_folders import read_speaker_folders
from speaker_age.io.formats.titles import Choices


@stage
@paths("MANIFEST_OR_FOLDER", "DATA")
@click.option(
    "--audio/--no-audio",
    default=True,
    help="With --no-audio, the manifest has no audio files. Its rows only give labels to embeddings, by their id.",
)
@flag("--unlabelled", "The speakers are unknown, or only some are named. link-recordings can then find the people.")
@flag(
    "--distinct", "Stop if a recording is listed twice, or if two files are copies. By default that is only a warning."
)
@flag(
    "--kaldi",
    "Write a directory that passes Kaldi's validate_data_dir.sh. Each id then starts with its speaker, "
    "and a manifest whose column `recording` joins rows into one utterance is refused. If only some "
    "speakers have a gender, the genders go to spk2gender.partial. Kaldi's programs still read only "
    "WAV.",
)
@table_options(TITLES)
def command(
    manifest_or_folder_path: Path,
    data_path: Path,
    audio: bool,
    unlabelled: bool,
    distinct: bool,
    kaldi: bool,
    columns: Choices,
    date_order: str | None,
) -> None:
    source = manifest_or_folder_path
    if source.is_dir():
        if columns or date_order:
            raise click.UsageError(f"--column and --date-order are for a manifest, and {source} is a folder")
        rows = read_speaker_folders(source, log.warning, not unlabelled)
    else:
        rows = read_manifest(source, audio, log.warning, columns, date_order, not unlabelled)
    rows, given = apply_turns(rows, source)
    if given.turns:
        log.warning(
            "%s: no talker in the turns_file has the speaker's name for %s. Those recordings are used whole. To cut "
            "them, name the right talker in a column own_talker, or run find-speaker, which chooses by voice "
            "(egs/study runs it for you)",
            *(source, examples(given.turns)),
        )
    unmeasured: list[str] = []  # reported only with --kaldi; otherwise validate-data reports faults in the audio
    rows = with_known_ends(rows, unmeasured)
    if kaldi:
        raise_problems(unmeasured)
        with blame(source):
            renamed = with_kaldi_ids(rows)
        given, rows = given.renamed({row.id: new.id for row, new in zip(rows, renamed, strict=True)}), renamed
    data = replace(labels_of(rows), path=source)
    _ = data.recordings  # raises on any clash of dates and ages before anything is written
    spans: dict[str, list[Span]] = {}
    for row in rows:
        if audio and row.span:
            spans.setdefault(row.id, []).append(row.span)
    utterances = [Utterance(name, data.utt2spk[name], tuple(spans[name])) for name in sorted(spans)]
    if repeats := repeated_audio(utterances, data.controls):
        if distinct:
            raise_problems([f"{source}: {repeat}" for repeat in repeats], REMOVE_REPEATS)
        log.warning("%s: %s. %s", source, examples(repeats, 3), REMOVE_REPEATS)
    tables = label_tables(data) | audio_tables(utterances) | given.tables(data.utt2spk)
    if kaldi and tables["spk2gender"].keys() != set(data.utt2spk.values()):
        tables[SOME_GENDERS] = tables.pop("spk2gender")
    if kaldi and tables["reco2channel"]:
        log.warning("%s: Kaldi does not read reco2channel, so give its programs their --channel", data_path)
    write_data(data_path, tables, data.origin)
