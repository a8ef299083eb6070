"""Join the scores of different trials, such as the men's and the women's, into one file.

Any decisions that are stored with the scores are kept.

Arguments:
  SCORES...   The scores to join, from stages or in text files.
  SCORES_OUT  Output: an HDF5 file with all the scores.

Example: merge-scores male/scores.h5 female/scores.h5 scores.h5

If you forget SCORES_OUT, the last input is taken for the output. So the stage replaces an existing SCORES_OUT only if
that is an earlier merge of the same files, or if the new merge includes all of its inputs.

Manual: docs/archives.md
"""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import click

from speaker_age.cli.options import PATH, flag, paths
from speaker_age.cli.outputs import plan_archive
from speaker_age.cli.stage import stage, stage_name
from speaker_age.errors import DataError, blame, examples, log
from speaker_age.io.archive.header import DamagedArchive, Header
from speaker_age.io.archive.output import Output
from speaker_age.io.archive.reading import open_archive
from speaker_age.io.kinds.scores import put_scores, read_scores
from speaker_age.io.ownership import MOVE_IT, stated
from speaker_age.protocol.scores import join_scores


@stage
@click.argument("scores_paths", metavar="SCORES...", type=PATH, nargs=-1, required=True)
@paths("SCORES_OUT")
@flag(
    "--distinct",
    "Keep equal names in different files apart, by putting each file's number (0:, 1: and so on) before the "
    "names of its models and tests.",
)
@flag("--replace", "Replace SCORES_OUT even if it is a merge of other files.", "replaces")
def command(scores_paths: tuple[Path, ...], scores_out_path: Path, distinct: bool, replaces: bool) -> None:
    parts, archives = zip(*map(read_scores, scores_paths), strict=True)
    inputs = {f"scores {index + 1}": archives[index] or path for index, path in enumerate(scores_paths)}
    output = plan_archive(scores_out_path, "scores", inputs, replaces=replaces)
    if distinct:
        parts = tuple(replace(part, trials=part.trials.prefixed(f"{number}:")) for number, part in enumerate(parts))
    with blame(", ".join(map(str, scores_paths))):
        merged = join_scores(parts)
    refuse_forgotten_output(output, replaces)
    # Where the parts' lineages differ, as with a UBM for each gender, all the values are kept as a list.
    lineages = [archive.lineage for archive in archives if archive]
    stated = {key: [lineage.get(key) for lineage in lineages] for lineage in lineages for key in lineage}
    lineage = {key: values[0] if values.count(values[0]) == len(values) else values for key, values in stated.items()}
    with output.write(lineage) as writer:
        put_scores(writer, merged)
    log.info("merged %d scores", len(merged.trials))


def refuse_forgotten_output(output: Output, replaces: bool) -> None:
    """Refuse to overwrite what may be an input: if the user forgets SCORES_OUT, the last input is taken for it."""
    with suppress(DamagedArchive):  # also raised if the file doesn't exist
        earlier = open_archive(output.path).header
        if earlier.stage != stage_name():
            raise DataError(
                f"{output.path}: holds other scores, from {earlier.stage}. The last argument is the output: did you "
                f"forget to add it? {MOVE_IT}"
            )
        if not replaces and not supersedes(output.header, earlier):
            sources = examples([entry["path"] for entry in earlier.inputs.values()])
            raise DataError(
                f"{output.path}: holds another merge, of {sources}. The last argument is the output: did you forget "
                "to add it? Nothing was replaced. If this is the output, give --replace"
            )


def supersedes(new: Header, earlier: Header) -> bool:
    """Whether the new merge has the same input files as the earlier one, or includes all of that one's inputs."""
    holds_all = stated(earlier.inputs, "digest") <= stated(new.inputs, "digest") - {None}
    is_alike = earlier.options.get("distinct") == new.options["distinct"]
    return is_alike and (holds_all or stated(earlier.inputs, "from_output") == stated(new.inputs, "from_output"))
