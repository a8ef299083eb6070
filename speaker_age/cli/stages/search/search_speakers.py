"""Search for each recording's speaker among many candidates, who may or may not include that person.

The recordings to search for are the probes, and the candidates are the gallery. The stage lists each probe's best
candidates, and marks those that reach a threshold as hits. It sets the threshold so that a search for somebody who is
not in the gallery seldom gives a hit: see --false-alarms.

A hit is a lead that you should check by other means. It is not evidence.

Arguments:
  BACKEND   The back end (the rule that scores two embeddings), from train-backend, or the word `cosine` if you have
            none.
  GALLERY   The embeddings of the candidates.
  PROBES    The embeddings of the recordings to search for.
  HITS.csv  Output: a table of each probe's best candidates.

Example: search-speakers --false-alarms 0.01 backend.h5 watch-list.h5 calls.h5 hits.csv

Columns of HITS.csv:
  probe              The id of the recording that was searched for.
  rank               The candidate's place. 1 is the best.
  candidate          An id in GALLERY, or a name in --enrolments.
  score              The back end's score for the probe and the candidate.
  hit                1 if the score reaches the threshold, and 0 if not. A probe without any 1 matches nobody. The cell
                     is blank if there was too little data to set a threshold for the default --false-alarms.
  candidate_speaker  The candidate's speaker, if that is known.

If the speakers of both the gallery and the probes are known, the stage also measures itself. It prints how often the
right person is ranked first, and how often they are missed, by the years between the recordings.

If GALLERY and PROBES are the same file and there are no --enrolments, a recording is not listed as its own candidate.

With --shard, HITS.csv is a folder, and each job writes the rows of its own probes to shard-K-of-N.csv. All the jobs use
the same threshold.

Manual: docs/search.md
"""

from pathlib import Path

import click
import numpy as np
from click.core import ParameterSource

from speaker_age.cli.options import PATH, SHARE, Number, count_option, flag, path_option, paths, shard_option
from speaker_age.cli.outputs import refuse_own_input, write_text
from speaker_age.cli.progress import working
from speaker_age.cli.stage import stage
from speaker_age.cli.stages.embeddings.archive_input import ArchiveInput, archive_option
from speaker_age.cli.stages.evaluation.settings import bands_option
from speaker_age.cli.stages.search.inputs import collection_of, data_of, has_seen_people, open_backend, read_given_data
from speaker_age.errors import DataError, log
from speaker_age.io.archive.shards import Shard
from speaker_age.io.atomic import refuse_unwritable
from speaker_age.io.formats.tables import read_lists
from speaker_age.io.kinds.backends import backend_of
from speaker_age.io.kinds.embeddings import Embeddings
from speaker_age.io.kinds.keyed import training_speakers
from speaker_age.io.ownership import Ledger
from speaker_age.limits import MAX_CANDIDATES_LISTED
from speaker_age.models.backends.sides import cosine_about
from speaker_age.protocol.flaws import training_flaw
from speaker_age.protocol.span import AutoBands, LapseBands
from speaker_age.protocol.speakers import Speakers
from speaker_age.report import search_text
from speaker_age.systems.search.bridged_gallery import BridgedGallery
from speaker_age.systems.search.false_alarms import FALSE_ALARMS, Threshold, TooFewSearches
from speaker_age.systems.search.gallery import Gallery
from speaker_age.systems.search.linking import SAMPLE, evenly
from speaker_age.systems.search.searching import TOP, Search

WAYS_FORWARD = (
    "Give --strangers with recordings of people who are not in the gallery, a higher --false-alarms, or a --threshold "
    "from an earlier search of this gallery"
)


@stage
@paths("BACKEND", "GALLERY", "PROBES")
@click.argument("hits_path", metavar="HITS.csv", type=PATH)
@count_option("--top", TOP, "How many candidates to list for each probe.", most=MAX_CANDIDATES_LISTED)
@click.option(
    "--false-alarms",
    type=SHARE,
    default=FALSE_ALARMS,
    metavar="F",
    help="Of the searches for somebody who is not in the gallery, the fraction that may wrongly give a hit.",
)
@click.option(
    "--threshold",
    type=Number(),
    metavar="T",
    help="Count scores of T or more as hits. Give this in place of --false-alarms.",
)
@path_option(
    "--strangers",
    "EMBEDDINGS",
    "Set the threshold on these embeddings. They should be of recordings like the probes, from people "
    "who are not in the gallery. Without this option, the threshold is set on the probes and the "
    "gallery themselves, which needs about 100 recordings. If the speakers of the probes and the gallery are "
    "unknown, the threshold comes out higher, and more people are missed.",
)
@archive_option
@path_option(
    "--enrolments",
    "SPK2UTT",
    "A file with a line for each candidate: a name, and then the recordings of GALLERY that are averaged to "
    "make it. Without this file, each recording is a candidate.",
)
@path_option(
    "--data",
    "DATA",
    "A data directory that gives the speakers, sessions and dates. Repeatable.  [default: the directories "
    "that the embeddings were made from]",
    multiple=True,
)
@bands_option("--lapse-bands", AutoBands.AUTO, "bands of lapse (years between recordings)")
@flag("--json", "Print one JSON object.", "as_json")
@path_option(
    "--plots",
    "DIR",
    "Write plots (PDF and PNG) and tables (CSV) of the search's errors into this folder. The speakers must be known.",
)
@shard_option
def command(
    backend_path: Path,
    gallery_path: Path,
    probes_path: Path,
    hits_path: Path,
    top: int,
    false_alarms: float,
    threshold: float | None,
    strangers: Path | None,
    archive: Path | None,
    enrolments: Path | None,
    data: tuple[Path, ...],
    lapse_bands: LapseBands,
    as_json: bool,
    plots: Path | None,
    shard: Shard | None,
) -> None:
    rate_source = click.get_current_context().get_parameter_source("false_alarms")
    if threshold is not None and (strangers or rate_source is ParameterSource.COMMANDLINE):
        raise click.UsageError("--threshold takes the place of --false-alarms and --strangers; give one or the other")
    if plots and shard:
        raise click.UsageError("--plots needs all the probes, so it cannot go with --shard")
    for output in filter(None, (hits_path, plots)):
        refuse_own_input(output)
    hits_file = _shard_file(hits_path, shard) if shard else hits_path
    refuse_unwritable(hits_file)

    enrolled = Embeddings(gallery_path)
    sought = enrolled if probes_path.resolve() == gallery_path.resolve() else Embeddings(probes_path)
    used = [enrolled, sought, *([Embeddings(strangers)] if strangers else [])]
    archived = [Embeddings(archive)] if archive else []
    trained, given = open_backend(backend_path, *used), read_given_data(data, *used, *archived)
    collections = {each: collection_of(each, given) for each in dict.fromkeys(used)}
    backend = backend_of(trained) if trained else cosine_about(np.zeros(enrolled.archive.shape("vectors")[1]))
    lists, members = read_lists(enrolments) if enrolments else {}, None
    if enrolments:
        members = enrolled.enrolments(lists, Speakers(collections[enrolled].data.utt2spk), enrolments)[0]
    recordings = collections[enrolled]
    if archive:
        tables = [*given, *(each.data for each in collections.values()), data_of(archived[0], given)]
        sample = recordings.read(evenly(len(recordings), SAMPLE))
        bridge = ArchiveInput(archive, trained or enrolled.archive, tables).bridge(backend, sample)
        gallery: Gallery = BridgedGallery(bridge, recordings, members)
    else:
        gallery = Gallery(backend, recordings, members)
    search = Search(gallery, *(collections[each] for each in used[1:]))
    if plots and not search.has_labels:
        raise DataError("--plots needs the speakers of the gallery and of the probes; give them with --data")

    chosen = None if threshold is None else Threshold(threshold)
    try:
        with working("setting the threshold"):
            chosen = chosen or search.threshold_for(false_alarms, has_seen_people(trained))
    except TooFewSearches as error:
        if strangers or rate_source is not ParameterSource.DEFAULT:
            raise DataError(f"{error}. {WAYS_FORWARD}") from None
        log.warning("the candidates are ranked, but none is marked as a hit or not: %s. %s", error, WAYS_FORWARD)
    rows = np.array((shard or Shard()).take(range(len(sought.ids))), int)
    with working(f"searching for {len(rows)} probes"):
        result = search.run(rows, top, chosen, lapse_bands)

    people = [*search.known.people, ""]
    speakers = [people[number] for number in search.person.tolist()]
    table = search_text.hits_table(result, [sought.ids[row] for row in rows], list(lists) or enrolled.ids, speakers)
    write_text(hits_file, table.csv().decode())
    origin = "; ".join(dict.fromkeys(filter(None, (each.data.origin for each in collections.values()))))
    flaws = []
    if result.figures:
        tested = {people[number] for number in search.labels.person[rows].tolist()}
        flaws = training_flaw("the back end", training_speakers(trained), tested)
        flaws += training_flaw("the extractor", training_speakers(enrolled.archive, sought.archive), tested)
        if plots:
            Ledger(plots, ".search-files.json").write(search_text.figure_files(result.figures, origin))
    click.echo((search_text.as_json_text if as_json else search_text.as_text)(result, len(gallery), origin, flaws))


def _shard_file(folder: Path, shard: Shard) -> Path:
    """This shard's file. Files of another shard count are refused, since joining them would list probes twice."""
    for file in folder.glob("shard-*-of-*.csv"):
        if not file.stem.endswith(f"-of-{shard.count}"):
            raise DataError(
                f"{file}: is from a run with another number of shards; remove it, or choose another directory"
            )
    return (folder / shard.file_name).with_suffix(".csv")
