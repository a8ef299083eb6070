"""A stage's output, planned from its command line before any work starts."""

import inspect
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import click

from speaker_age.cli.stage import UpToDate, stage_name
from speaker_age.errors import log
from speaker_age.io.archive.header import Header
from speaker_age.io.archive.output import Output
from speaker_age.io.archive.reading import Archive
from speaker_age.io.archive.shards import Shard
from speaker_age.io.atomic import refuse_input_as_output, refuse_unwritable
from speaker_age.io.corpus.datadir import read_data_dir, write_data_dir
from speaker_age.io.digests import file_digest
from speaker_age.io.ownership import Ledger, code_digest, describe_input, fingerprint_of
from speaker_age.protocol.labels import DataDir, tally


class Source(NamedTuple):
    """An input whose digest is not that of one file."""

    path: Path
    digest: str
    listed: Path | None = None  # one file that the input refers to, such as an ark that an scp names


Input = Archive | DataDir | Source | Path


def input_digest(source: Input) -> str | None:
    if not isinstance(source, Path):
        return source.digest
    if source.exists() and not source.is_file() and not source.is_dir():
        return None  # a pipe can be read only once
    return file_digest(source)


def _plain(value: Any) -> Any:
    if isinstance(value, tuple | list):
        return [_plain(item) for item in value]
    return value if value is None or isinstance(value, bool | int | float) else str(value)


def resolved_options() -> dict[str, Any]:
    """The running stage's options that shape its result. Files are left out: they count as inputs, by content."""
    context = click.get_current_context()
    return {
        option.opts[0].lstrip("-"): _plain(context.params[option.name])
        for option in context.command.params
        if isinstance(option, click.Option)
        and option.name in context.params
        and option.name not in ("num_threads", "shard")
        and not isinstance(option.type, click.Path)
    }


def stage_fingerprint(*inputs: object) -> str:
    """A digest of the stage's code, name, options and `inputs`. The code in a recipe's local/ counts too."""
    script = Path(inspect.getfile(inspect.unwrap(click.get_current_context().command.callback or print)))
    return fingerprint_of(code_digest(script.parent), stage_name(), resolved_options(), *inputs)


def refuse_own_input(path: Path) -> None:
    """Refuse an output that another argument or option of the running stage names too."""
    given = click.get_current_context().params.values()
    flat = [item for value in given for item in (value if isinstance(value, tuple) else [value])]
    refuse_input_as_output(path, [item for item in flat if isinstance(item, Path) and item is not path])


def plan_archive(
    path: Path,
    kind: str,
    inputs: Mapping[str, Input | None],
    shard: Shard | None = None,
    reusable: bool = True,
    still_holds: Callable[[Archive], bool] = lambda _: True,
    replaces: bool = False,
) -> Output:
    """Check that the stage may write `path`, and end the stage if that archive is up to date.

    `inputs` must hold every file that the result depends on. `reusable` is false if a change in some input
    cannot be detected, as with a command in wav.scp. `still_holds` is a further check of an output whose digests match.
    `replaces` says that the user has asked to replace the output, even if it cannot be made again.
    """
    sources = {name: source for name, source in inputs.items() if source is not None}
    digests = {name: input_digest(source) for name, source in sources.items()}
    located = {name: source if isinstance(source, Path) else source.path for name, source in sources.items()}
    listed = {name: source.listed for name, source in sources.items() if isinstance(source, Source)}
    header = Header(
        kind=kind,
        stage=stage_name(),
        options=resolved_options(),
        inputs={name: describe_input(located[name], digests[name], path, listed.get(name)) for name in sources},
        fingerprint=stage_fingerprint(digests),
        shard=str(shard or Shard()),
    )
    output = Output(path, header, shard, reusable and None not in digests.values())
    refuse_own_input(path)
    for source in sources.values():
        if isinstance(source, Archive):
            output.check_apart_from(source)
    output.check_replaceable()
    if output.is_up_to_date(still_holds):
        raise UpToDate(output.file)
    output.check_unedited(output.file)
    if not replaces:
        output.check_not_last_copy()
    refuse_unwritable(output.file)
    return output


def write_text(path: Path, text: str) -> None:
    refuse_own_input(path)
    if not Ledger.of_file(path).write({path.name: text.encode()}):
        log.info("%s is up to date", path)


def write_data(path: Path, tables: Mapping[str, Mapping[str, str]], origin: str = "") -> None:
    """Write a data directory from tables by their file names. Empty tables are left out."""
    refuse_own_input(path)
    changed = write_data_dir(path, tables, origin)
    log.info("%s: %s", f"wrote {path}" if changed else f"{path} is up to date", tally(read_data_dir(path)))
