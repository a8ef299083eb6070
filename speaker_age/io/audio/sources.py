"""What the entries of wav.scp point to: a file, a place in a Kaldi archive, or a command that ends in a pipe sign."""

import os
import re
import subprocess
import tempfile
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import IO

from speaker_age import limits
from speaker_age.errors import DataError

# Telephone audio with no header is known only by its suffix. The values are FFmpeg's names.
RAW_FORMATS = {".ulaw": "mulaw", ".mulaw": "mulaw", ".ul": "mulaw", ".alaw": "alaw", ".al": "alaw"}
RAW_FORMATS |= {".gsm": "gsm", ".g722": "g722", ".g729": "g729"}


def is_command(source: str) -> bool:
    return source.endswith("|")


def split_offset(source: str) -> tuple[str, int | None]:
    """a.ark:3 is byte 3 of a.ark, unless a file has that very name."""
    match = re.fullmatch(r"(.+):([0-9]{1,18})", source) if ":" in source else None
    return (match[1], int(match[2])) if match and not os.path.lexists(source) else (source, None)


def check_listable(path: str) -> str:
    """Refuse a file name that wav.scp would turn into a command, or into something else."""
    if re.search(r"[\n\r\ud800-\udfff]|[|\s]$", path):
        raise DataError(
            f"{path!r}: wav.scp cannot hold this name, because of a line break in it, its last character or its "
            "encoding; rename the file"
        )
    return path


def resolve_sources(entries: Mapping[str, str], table: Path, problems: list[str]) -> dict[str, str]:
    """Make paths absolute. A table's relative paths all start from one folder."""
    entries = {key: _unquote(entry) for key, entry in entries.items()}
    relative = {key: entry for key, entry in entries.items() if not is_command(entry) and not entry.startswith("/")}
    if not relative:
        return entries
    try:
        base = _base_folder(dict.fromkeys(split_offset(entry)[0] for entry in relative.values()), table.parent)
    except DataError as error:
        problems.append(f"{table}: {error}")
        return {}
    return entries | {key: f"{base}/{entry}" for key, entry in relative.items()}


def _unquote(entry: str) -> str:
    """A path with spaces needs no quotes here, but people add them."""
    return entry[1:-1] if len(entry) > 2 and entry[0] == entry[-1] and entry[0] in "\"'" else entry


def _base_folder(entries: Collection[str], data: Path) -> Path:
    """Where relative paths start: the working directory (as in Kaldi), the parent of `data`, or `data`."""
    folders = list(dict.fromkeys(path.resolve() for path in (Path(), data.absolute().parent, data / "..", data)))
    tops = {entry.partition("/")[0] for entry in entries}
    possible = [folder for folder in folders if any(os.access(folder / top, os.F_OK) for top in tops)]
    if not possible:
        places = ", ".join(map(str, folders))
        raise DataError(
            f"relative paths such as {next(iter(entries))} lead to no file from any of {places}; write absolute "
            "paths, or run from the folder that they start from"
        )
    if len(possible) == 1:
        return possible[0]
    found = dict.fromkeys(possible, 0)
    for entry in entries:
        holders = [folder for folder in possible if os.access(folder / entry, os.F_OK)]
        for folder in holders:
            found[folder] += 1
            if not (folder / entry).samefile(holders[0] / entry):
                raise DataError(
                    f"{entry} could be {holders[0] / entry} or {folder / entry}; "
                    "write absolute paths, or run from another directory"
                )
    return max(found, key=found.__getitem__)


def run_command(source: str, output: IO[bytes]) -> None:
    """Run a command into a file: decoders seek, and the exit status must be known before the audio is trusted."""
    with (
        tempfile.TemporaryFile() as messages,
        subprocess.Popen(
            source[:-1], shell=True, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=messages
        ) as process,
    ):
        assert process.stdout
        while block := process.stdout.read(1 << 20):
            output.write(block)
            if output.tell() > limits.MAX_PIPE_BYTES:
                process.kill()
                raise DataError(f"the command wrote more than the limit of {limits.MAX_PIPE_BYTES >> 30} GiB")
        if status := process.wait():
            messages.seek(max(messages.seek(0, os.SEEK_END) - 300, 0))
            said = " ".join(messages.read().decode(errors="replace").split())
            raise DataError(f"the command failed with status {status}{': ' if said else ''}{said}")
    output.flush()
