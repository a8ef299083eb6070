"""The audio that a row of a manifest or a case means: its file, channel, start and end."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from speaker_age.errors import DataError
from speaker_age.io.audio.sources import check_listable
from speaker_age.io.audio.spans import Span, check_spans
from speaker_age.io.corpus import values
from speaker_age.io.corpus.units import last_digit
from speaker_age.io.corpus.user_table import TIMES, Table, if_only_a_fact


def _time_titles(*words: str) -> str:
    return " ".join(f"{word} {word}_time time_{word} t_{word} segment_{word} seg_{word}" for word in words)


SPAN_TITLES = {  # what else a column may be called
    "path": "file filename filepath wav | audio audio_file audio_path audio_filepath wav_file wav_path",
    "start": f"{_time_titles('start', 'begin', 'beg', 'onset', 'offset', 'from')} tmin xmin",
    "end": f"{_time_titles('end', 'stop', 'finish', 'to')} tmax xmax",
    "duration": "dur length segment_duration",
    "channel": "",
}
LENGTH_SLACK = 0.2  # seconds by which two programs may differ on a file's length, for a codec's delay and padding


def file_seconds(source: str) -> float:
    (seconds,) = check_spans([Span(source, channel="1")], 1)
    if isinstance(seconds, DataError):
        raise seconds
    return float(seconds)


@dataclass(frozen=True)
class SpanReader:
    table: Table
    parsers: Mapping[str, Callable[[str], float]]  # of the times
    folder: Path  # where relative paths start

    def read(self, cells: Mapping[str, str]) -> Span:
        source, channel = self._locate(cells["path"]), cells.get("channel", "")
        start, end = values.parse_times(
            cells.get("start", ""), cells.get("end", ""), partial(self._parse, "start"), partial(self._parse, "end")
        )
        if not values.is_unknown(cells.get("duration", "")):
            end = self._end_by_duration(cells, source, start, end)
        return Span(source, start, end, None if values.is_unknown(channel) else values.parse_channel(channel))

    def _parse(self, name: str, text: str) -> float:
        try:
            return self.parsers[name](text)
        except DataError as error:
            title = self.table.titles[name]
            raise DataError(f"{title}: {error}. {if_only_a_fact(title)}") from None

    def _locate(self, text: str) -> str:
        if not text:
            raise DataError("the path is blank")
        for spelling in (text, text.replace("\\", "/")):
            path = self.folder / os.path.expanduser(spelling)  # noqa: PTH111 (Path's raises for an unknown user)
            if os.path.isfile(path):  # noqa: PTH113 (Path's raises for a name that is too long)
                return check_listable(str(path))
        raise DataError(f"{self.folder / text}: no such file; a path is absolute, or relative to the manifest")

    def _end_by_duration(self, cells: Mapping[str, str], source: str, start: float, end: float | None) -> float | None:
        text, title = cells["duration"], self.table.titles["duration"]
        has_start = not values.is_unknown(cells.get("start", ""))
        if not has_start and end is None and values.NUMBER.fullmatch(text) and not self._is_time(text):
            return None  # a count of samples, or -1 for unknown, names no part of the file
        duration, rounding = self._parse("duration", text), last_digit(text, self.parsers["duration"])
        if end is not None:
            # Whole numbers of a start and an end are chosen places, but decimals may have been rounded.
            rounding += sum(
                min(last_digit(cells[name], self.parsers[name]), 0.1) / 2
                for name in TIMES[:2]
                if not values.is_unknown(cells.get(name, ""))
            )
            if abs(start + duration - end) >= rounding:
                raise DataError(
                    f"the start and end are {end - start:g} s apart, but {title} is {duration:g} s. "
                    f"{if_only_a_fact(title)}"
                )
            return end
        if has_start:
            if not duration:
                raise DataError(f"{title} is 0")
            return round(start + duration, 9)
        if duration + rounding + LENGTH_SLACK < (seconds := self._length(source)):
            raise DataError(
                f"{title} is {duration:g} s, but the file lasts {seconds:g} s, and no start says which part is meant. "
                f"Add a column start. {if_only_a_fact(title)}"
            )
        return None

    def _is_time(self, duration: str) -> bool:
        try:
            return bool(self.parsers["duration"](duration))
        except DataError:
            return False

    def _length(self, source: str) -> float:
        """0 for audio that cannot be read, which the stage that reads it will name or skip."""
        try:
            return file_seconds(source)
        except DataError:
            return 0
