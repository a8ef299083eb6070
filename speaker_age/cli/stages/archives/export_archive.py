"""Write an archive's scores, features, embeddings or quality measures in a format that other tools read.

Scores become Kaldi text, with `model test score` on each line. Features and embeddings become a Kaldi ark. Measures of
quality become a CSV table.

Arguments:
  ARCHIVE  An archive of one of those four kinds.
  OUT      Output: the file to write, or - for the standard output.

Example: export-archive scores.h5 scores.txt

Manual: docs/archives.md
"""

import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

import click

from speaker_age.arrays import Floats
from speaker_age.cli.options import flag, path_option, paths
from speaker_age.cli.outputs import refuse_own_input, write_text
from speaker_age.cli.stage import stage
from speaker_age.errors import log
from speaker_age.io.archive.header import warn_of_flaws
from speaker_age.io.archive.reading import Archive, open_archive
from speaker_age.io.atomic import refuse_unwritable
from speaker_age.io.formats.kaldi import ark_entry
from speaker_age.io.kinds.features import Features
from speaker_age.io.kinds.quality import format_measures
from speaker_age.io.kinds.scores import format_scores, read_scores
from speaker_age.io.ownership import Ledger


@stage
@paths("ARCHIVE", "OUT")
@flag("--text", "Write the ark in Kaldi's text format, and not in binary.")
@path_option("--scp", "FILE", "Also write a Kaldi scp file, which says where each utterance is in the ark.")
def command(archive_path: Path, out_path: Path, text: bool, scp: Path | None) -> None:
    archive = open_archive(archive_path, "scores", "features", "embeddings", "quality")
    if specifier := re.match(r"ark(,t)?:", str(out_path)):
        out_path, text = Path(str(out_path)[specifier.end() :]), text or bool(specifier[1])
    elif re.match(r"(ark|scp)(,\w+)*:", str(out_path)):
        raise click.UsageError(
            "the only Kaldi specifiers that OUT may start with are `ark:` and `ark,t:`. To write an scp too, give --scp"
        )
    to_terminal = str(out_path) in ("-", "/dev/stdout")
    if scp and (to_terminal or archive.kind in ("scores", "quality")):
        raise click.UsageError(
            "--scp needs an ark in a file, so it is only for features or embeddings, and OUT cannot be -"
        )
    if archive.kind == "scores":
        warn_of_flaws(archive.details)
        blocks: Iterable[bytes] = (block.encode() for block in format_scores(read_scores(archive_path)[0]))
    elif archive.kind == "quality":
        blocks = [format_measures(archive).encode()]
    else:
        blocks = (ark_entry(key, array, text) for key, array in arrays(archive))
    if to_terminal:
        # Unbuffered, so that a full disk is an error here and not at exit. A raw write may be partial.
        stream = getattr(sys.stdout.buffer, "raw", sys.stdout.buffer)
        for block in blocks:
            while block:
                block = block[stream.write(block) :]
        return
    if scp and scp.resolve() == out_path.resolve():
        raise click.UsageError("--scp and OUT name the same file")
    for path in filter(None, (out_path, scp)):
        refuse_own_input(path)
        refuse_unwritable(path)
    index, location, ledger = [], out_path.absolute(), Ledger.of_file(out_path, source=archive_path)
    with ledger.staging(out_path.name) as staging:
        with (staging / out_path.name).open("wb") as file:
            for block in blocks:
                if scp:
                    key = block[: block.index(b" ")]
                    index.append(f"{key.decode()} {location}:{file.tell() + len(key) + 1}\n")
                file.write(block)
        # The scp is written once the ark is known to be replaceable, so that refusing either leaves both unchanged.
        changed = ledger.commit(staging, once_checked=lambda: write_text(scp, "".join(index)) if scp else None)
    log.info("%s", f"wrote the {archive.kind} to {out_path}" if changed else f"{out_path} is up to date")


def arrays(archive: Archive) -> Iterator[tuple[str, Floats]]:
    if archive.kind == "embeddings":
        vectors = (vector for file in archive.files for block in archive.blocks(file, "vectors") for vector in block)
        yield from zip(archive.strings("ids"), vectors, strict=True)
        return
    features = Features(archive.path)
    for batch in features.batches(range(len(features.ids))):
        yield from ((features.ids[row], frames) for row, frames in batch)
