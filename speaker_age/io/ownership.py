"""Records that tell whether an output was written by the toolkit, is unedited, and is up to date.

A record holds the run's fingerprint and the digests of its files. It also names the run's inputs, which tell whether
the output could be made again. An archive holds its record in its header. Other files have a ledger, which is a hidden
JSON file beside them.
"""

import json
import os
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import xxhash

from speaker_age import __version__
from speaker_age.errors import DataError, examples, raise_problems
from speaker_age.io.atomic import move_in, remove_orphans, replacing, scratch_beside
from speaker_age.io.digests import digest_of, file_digest

LEDGER = ".written.json"
FOREIGN = "exists, and speaker-age has no record of writing it"
MOVE_IT = "Nothing was replaced. Move or remove it, or give the output another name."

Inputs = dict[str, dict[str, str | None]]  # name -> what `describe_input` gives


def fingerprint_of(*parts: object) -> str:
    """A digest of a run: `parts`, which are its stage, options and inputs, and the toolkit's code."""
    return digest_of([__version__, toolkit_digest(), *parts])


def toolkit_digest() -> str:
    return code_digest(Path(__file__).parent.parent)


@cache
def code_digest(top: Path) -> str:
    state = xxhash.xxh3_128()
    for folder, folders, files in os.walk(top):
        folders[:] = sorted(name for name in folders if name != "share" and name[0] not in "._")
        for name in sorted(name for name in files if name.endswith((".py", ".html"))):
            with open(f"{folder}/{name}", "rb", buffering=0) as source:  # noqa: PTH123 (a Path would slow every stage)
                state.update(source.read())
    return state.hexdigest()


def describe_input(path: Path, digest: str | None, output: Path, listed: Path | None = None) -> dict[str, str | None]:
    """The record of one input.

    `from_output` is its path relative to the output's folder, which stays valid in any working directory, and after
    both files move. An input that only lists other files, as an scp does, is of no use without them, so `listed` is one
    of those files.
    """
    found = {"path": str(path), "digest": digest, "from_output": os.path.relpath(path, output.parent)}
    return found | ({"listed": str(listed.absolute())} if listed else {})


def stated(inputs: Inputs, key: str) -> set[str | None]:
    return {entry.get(key) for entry in inputs.values()}


def refuse_last_copy(output: Path, made_from: Inputs, inputs: Inputs) -> None:
    """Refuse to replace an output if a file that it was `made_from` is gone.

    That is allowed if one of the new `inputs` has the same content or the same path as that file.
    """
    digests, places = stated(inputs, "digest") - {None}, stated(inputs, "from_output") - {None}

    def what_is_gone(entry: Mapping[str, str | None]) -> str | None:
        if entry["digest"] in digests or entry.get("from_output") in places:
            return None
        if not any(path.exists() for path in places_of(entry, output)):
            return entry["path"]
        return listed if (listed := entry.get("listed")) and not Path(listed).exists() else None

    if gone := dict.fromkeys(filter(None, map(what_is_gone, made_from.values()))):
        raise DataError(
            f"{output}: may be the only copy of its data, since what it was made from is gone: {examples(gone)}. "
            f"{MOVE_IT}"
        )


def places_of(entry: Mapping[str, str | None], output: Path) -> list[Path]:
    """The paths where an input may be. A relative path as typed may now name another file, so it is the last resort."""
    typed = Path(entry["path"] or "")
    if not (place := entry.get("from_output")):
        return [typed]
    return [Path(os.path.normpath(output.parent / place)), *([typed] if typed.is_absolute() else [])]


class Ledger:
    """The record of the files that one job wrote in a folder. Only those are replaced or removed, and only if unedited.

    A folder with a `key_file`, such as utt2spk, is read as a whole. It must start empty, and the key file is removed
    while the others change, so that no reader sees a mixture. If the files were converted from a `source`, they are not
    replaced once that source is gone.
    """

    def __init__(self, folder: Path, name: str = LEDGER, key_file: str = "", source: Path | None = None) -> None:
        self.folder, self._file, self._key_file = folder, folder / name, key_file
        self._inputs: Inputs = (
            {"source": describe_input(source, None, folder if key_file else self._file)} if source else {}
        )
        self._made_from: Inputs = {}
        self._fingerprint, self._written = "", dict[str, list[str]]()  # the digests that each file may have
        if folder.exists() and not folder.is_dir():
            raise DataError(f"{folder}: exists and is not a directory. {MOVE_IT}")
        remove_orphans(folder)
        try:
            record = json.loads(self._file.read_bytes())
            self._fingerprint, self._written = record["fingerprint"], dict(record["files"])
            self._made_from = record.get("inputs", {})
        except FileNotFoundError:
            pass
        except (ValueError, KeyError, TypeError):
            raise DataError(f"{self._file}: damaged; remove it, with the files that it lists") from None

    @classmethod
    def of_file(cls, path: Path, source: Path | None = None) -> "Ledger":
        return cls(path.parent, f".{path.name}{LEDGER}", source=source)

    def _digest(self, name: str) -> str | None:
        path = self.folder / name
        return file_digest(path) if path.is_file() else "not a file" if path.exists() else None

    def is_current(self, fingerprint: str) -> bool:
        return fingerprint == self._fingerprint and all(
            self._digest(name) in own for name, own in self._written.items()
        )

    def check_replaceable(self, name: str) -> None:
        """Raise the error that `write` would raise, so that a stage can fail before its work."""
        if self._digest(name) not in (None, *self._written.get(name, ())):
            raise_problems([self._not_ours(name)], MOVE_IT)

    def _not_ours(self, name: str) -> str:
        return f"{self.folder / name}: {'was edited since it was written' if name in self._written else FOREIGN}"

    def write(self, files: Mapping[str, bytes], fingerprint: str = "") -> bool:
        """Replace what was written before, and return whether anything changed. An unchanged file keeps its mtime."""
        digests = {name: xxhash.xxh3_128_hexdigest(content) for name, content in files.items()}
        if (
            self._written.keys() == digests.keys()
            and self.is_current(fingerprint)
            and all(self._written[name] == [digest] for name, digest in digests.items())
        ):
            return False
        with self.staging(next(iter(files))) as staging:
            for name, content in files.items():
                (staging / name).parent.mkdir(parents=True, exist_ok=True)
                (staging / name).write_bytes(content)
            return self.commit(staging, fingerprint)

    @contextmanager
    def staging(self, name: str = "") -> Iterator[Path]:
        """A temporary folder to fill and `commit`. If it cannot be written, the error names the file `name`."""
        with scratch_beside(self.folder / Path(name or self._key_file).name) as staging:
            staging.mkdir()
            yield staging

    def commit(
        self,
        staging: Path,
        fingerprint: str = "",
        complete_cut_files: bool = False,
        once_checked: Callable[[], object] = lambda: None,
        shared_with: Collection["Ledger"] = (),
    ) -> bool:
        """Move the files of `staging` into the folder, and return whether anything changed.

        `complete_cut_files` also replaces a truncated copy of a new file. Unedited files of the ledgers in
        `shared_with` may be replaced too. `once_checked` is called after the checks, and before any file changes.
        """
        new = {
            str(file.relative_to(staging)): file_digest(file) for file in sorted(staging.rglob("*")) if file.is_file()
        }
        found = {name: self._digest(name) for name in [*new, *self._written]}
        changed = [name for name, digest in found.items() if digest != new.get(name)]
        problems = [
            self._not_ours(name)
            for name in changed
            if found[name] not in (None, *self._written.get(name, ()))
            and not (name in new and any(found[name] in other._written.get(name, ()) for other in shared_with))
            and not (complete_cut_files and name in self._written and _starts(self.folder / name, staging / name))
        ]
        if self._key_file and not self._written and not problems:
            own = {Path(name).parts[0] for name in new}
            problems = [f"{entry}: {FOREIGN}" for entry in self.folder.glob("[!.]*") if entry.name not in own]
        raise_problems(problems, MOVE_IT)
        if replaced := [name for name in changed if found[name]]:
            refuse_last_copy(
                self.folder if self._key_file else self.folder / replaced[0], self._made_from, self._inputs
            )
        once_checked()
        if changed:  # record the old and the new digests, so that both are accepted after an interruption
            self._record("", {name: list(filter(None, [digest, new.get(name)])) for name, digest in found.items()})
            if self._key_file:
                (self.folder / self._key_file).resolve().unlink(missing_ok=True)
                changed = [*(name for name in changed if name != self._key_file), self._key_file]
        for name in changed:
            move_in(staging / name, self.folder / name) if name in new else (self.folder / name).unlink()
        self._record(fingerprint, {name: [digest] for name, digest in new.items()})
        return bool(changed)

    def _record(self, fingerprint: str, written: dict[str, list[str]]) -> None:
        if (fingerprint, written) != (self._fingerprint, self._written):
            with replacing(self._file) as temporary:
                temporary.write_text(json.dumps({"fingerprint": fingerprint, "files": written, "inputs": self._inputs}))
            self._fingerprint, self._written = fingerprint, written


def _starts(part: Path, whole: Path) -> bool:
    with suppress(OSError), part.open("rb") as start, whole.open("rb") as file:
        return all(block == file.read(len(block)) for block in iter(lambda: start.read(1 << 20), b""))
    return False
