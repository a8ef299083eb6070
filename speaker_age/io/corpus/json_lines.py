"""Manifests with a JSON object on each line: NeMo's, WeSpeaker's, Lhotse's, or any with a manifest's titles."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any

from speaker_age import limits
from speaker_age.errors import DataError, blame, raise_problems
from speaker_age.io.audio.sources import resolve_sources
from speaker_age.io.formats.grid import Grid
from speaker_age.io.formats.text import text_blocks

Entry = dict[str, Any]
EXPORT_LHOTSE = "`lhotse kaldi export RECORDINGS SUPERVISIONS DATA` makes a data directory of it"
NO_SPEAKER = ("infer", "UNK")  # NeMo's labels for audio that is yet to be diarized


def _entries(path: Path, blocks: Iterable[tuple[int, str]]) -> Iterator[tuple[int, Entry]]:
    for first_line, block in blocks:
        for line, text in enumerate(block.split("\n"), first_line):
            if not text.strip():
                continue
            try:
                entry = json.loads(text, object_pairs_hook=_without_repeats)
                if not isinstance(entry, dict):
                    raise ValueError("this is not a JSON object")
            except (ValueError, RecursionError) as error:
                raise DataError(
                    f"{path}: line {line}: {getattr(error, 'msg', error)}. JSON needs one whole object on each line; "
                    "`jq -c '.[]'` makes that of a list"
                ) from None
            yield line, entry


def _without_repeats(pairs: list[tuple[str, Any]]) -> Entry:
    if len(entry := dict(pairs)) < len(pairs):
        raise ValueError("a key is repeated")
    return entry


def _renamed(entry: Entry, **titles: str) -> Entry:
    """Rename the keys as `titles` says. A key keeps its old name if the entry already has the new one."""
    return {key if titles.get(key, key) in entry else titles[key]: value for key, value in entry.items()}


def _nemo_rows(entry: Entry) -> list[Entry]:
    """NeMo reads `duration` seconds from `offset`, which is 0 unless it is given."""
    if entry.get("label") in NO_SPEAKER:
        entry = entry | {"label": None}
    row = _renamed(entry, audio_filepath="path", offset="start", uniq_id="id")
    if entry.get("duration") and row.get("start") is None:
        row["start"] = 0
    return [row if "speaker_id" in row else _renamed(row, label="speaker")]


def _wespeaker_rows(entry: Entry) -> list[Entry]:
    """WeSpeaker joins the stretches that `vad` lists."""
    row = _renamed(entry, wav="path", key="id")
    if not (stretches := row.pop("vad", None)):
        return [row]
    return [row | {"recording": row["id"], "start": start, "end": end} for start, end in stretches]


def _lhotse_audio(recording: Entry, channels: int | list[int]) -> Entry:
    """Lhotse counts channels from 0, through all of a recording's files."""
    if effects := {transform["name"] for transform in recording.get("transforms") or ()} - {"Resample"}:
        raise DataError(f"the recording {recording['id']} is altered by {min(effects)}; list the plain recordings")
    wanted = set(channels) if isinstance(channels, list) else {channels}
    for source in recording["sources"]:
        if source["type"] != "file":
            raise DataError(f"the recording {recording['id']} is a {source['type']}, and not a file; {EXPORT_LHOTSE}")
        if wanted == set(source["channels"]):
            return {"path": source["source"]}
        if len(wanted) == 1 and wanted < set(source["channels"]):
            return {"path": source["source"], "channel": source["channels"].index(min(wanted)) + 1}
    raise DataError(f"no single file of the recording {recording['id']} holds just the channels {sorted(wanted)}")


def _lhotse_row(supervision: Entry, recording: Entry | None) -> Entry:
    placing = ("recording_id", "channel", "custom", "alignment")
    row = (supervision.get("custom") or {}) | {key: supervision[key] for key in supervision if key not in placing}
    if not any(key.startswith("session") for key in row):
        row["session"] = supervision["recording_id"]
    return row | (_lhotse_audio(recording, supervision.get("channel", 0)) if recording else {})


def _cut_rows(cut: Entry, audio: bool) -> Iterator[Entry]:
    """A supervision's times count from the start of its cut, and may run past either end of the cut."""
    if not cut["supervisions"]:
        raise DataError(f"the cut {cut['id']} has no supervision to name its speaker")
    for supervision in cut["supervisions"]:
        start, end = max(supervision["start"], 0), min(supervision["start"] + supervision["duration"], cut["duration"])
        row = (cut.get("custom") or {}) | _lhotse_row(supervision, cut["recording"] if audio else None)
        name = cut["id"] if len(cut["supervisions"]) == 1 else supervision["id"]
        yield row | {"id": name, "start": round(cut["start"] + start, 8), "duration": round(end - start, 8)}


def _lhotse_recordings(supervisions: Path) -> dict[str, Entry]:
    path = supervisions.with_name(supervisions.name.replace("supervisions", "recordings"))
    if path == supervisions or not path.is_file():
        raise DataError(
            "Lhotse's supervisions need their recordings, in the same folder and under the same name with "
            "`recordings` for `supervisions`. Or give a manifest of cuts"
        )
    return {entry["id"]: entry for _, entry in _entries(path, text_blocks(path))}


def _rows(entry: Entry, recordings: Callable[[], Mapping[str, Entry]], audio: bool) -> Iterable[Entry]:
    if "supervisions" in entry:
        return _cut_rows(entry, audio)
    if "tracks" in entry or entry.get("type") == "PaddingCut":
        raise DataError(
            "Lhotse's mixed and padded cuts are not parts of a single file; list the cuts that they were made from"
        )
    if "sources" in entry:
        raise DataError("Lhotse's recordings name no speakers; give the manifest of supervisions or of cuts")
    if "audio_filepath" in entry:
        return _nemo_rows(entry)
    if entry.keys() >= {"key", "wav"}:
        return _wespeaker_rows(entry)
    if entry.keys() >= {"id", "recording_id", "start", "duration"} and "path" not in entry:
        return [_lhotse_row(entry, recordings()[entry["recording_id"]] if audio else None)]
    return [entry]


def _cell(value: object) -> str:
    text = "" if value is None else value.strip() if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text.encode(errors="backslashreplace").decode()  # JSON can hold a lone surrogate, but UTF-8 cannot


def read_json_lines(path: Path, blocks: Iterable[tuple[int, str]], audio: bool) -> Grid:
    """As in NeMo, WeSpeaker and Lhotse, a relative path may start from the working directory."""
    recordings = cache(partial(_lhotse_recordings, path))
    lines: list[int] = []
    columns: dict[str, list[str]] = {}
    for line, entry in _entries(path, blocks):
        with blame(f"{path}: line {line}"):
            try:
                rows = list(_rows(entry, recordings, audio))
            except DataError:
                raise
            except KeyError as error:
                raise DataError(f"{error} is missing") from None
            except (TypeError, ValueError, AttributeError) as error:
                raise DataError(f"a value is not as NeMo, WeSpeaker or Lhotse writes it: {error}") from None
        for row in rows:
            columns |= {title: [""] * len(lines) for title in row if title not in columns}
            for title, column in columns.items():
                column.append(_cell(row.get(title)))
            lines.append(line)
        if len(lines) > limits.MAX_MANIFEST_ROWS or len(columns) > limits.MAX_JSON_KEYS:
            raise DataError(f"{path}: past the limit of {limits.MAX_MANIFEST_ROWS} rows or {limits.MAX_JSON_KEYS} keys")
    if audio and "path" in columns:
        problems: list[str] = []
        located = resolve_sources({text: text for text in columns["path"] if text}, path, problems)
        raise_problems(problems)
        columns["path"] = [located.get(text, "") for text in columns["path"]]
    return Grid(path, list(map(_cell, columns)), list(columns.values()), lines.__getitem__)
