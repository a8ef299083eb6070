"""The audio that a row of a manifest or a case means: its file, channel, start and end."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

from speaker_age.errors import DataError
from speaker_age.io.audio.spans import Span
from speaker_age.io.corpus import values
from speaker_age.io.corpus.listed_audio import file_seconds, locate
from speaker_age.io.corpus.units import last_digit
from speaker_age.io.corpus.user_table import Table, if_only_a_fact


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


@dataclass(frozen=True)
class SpanReader:
    table: Table
    parsers: Mapping[str, Callable[[str], float]]  # by column name, for start, end and duration

    def locate(self, text: str) -> str:
        assert self.table.audio_folder
        return locate(self.table.audio_folder, text)

    def read(self, cells: Mapping[str, str]) -> Span:
        source, channel = self.locate(cells["path"]), cells.get("channel", "")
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

    def _end_by_duration(self, cells: Mapping[str, str], source: str, start: float, end: float | None) -> float | None:
        text, title = cells["duration"], self.table.titles["duration"]
        if end is None and values.is_unknown(cells.get("start", "")):
            self._require_whole_file(text, source)
            return None
        duration = self._parse("duration", text)
        if end is None:
            if not duration:
                raise DataError(f"{title} is 0")
            return round(start + duration, 9)
        # Allow for rounding in each time's last digit. A start or end in whole seconds is taken to be nearly exact.
        rounding = last_digit(text, self.parsers["duration"]) + sum(
            min(last_digit(cells[name], self.parsers[name]), 0.1) / 2
            for name in ("start", "end")
            if not values.is_unknown(cells.get(name, ""))
        )
        if abs(start + duration - end) >= rounding:
            raise DataError(
                f"the start and end are {end - start:g} s apart, but {title} is {duration:g} s. If the start and end "
                f"count samples, give their rate, as in --column 'start(16 kHz)=TITLE'. {if_only_a_fact(title)}"
            )
        return end

    def _require_whole_file(self, text: str, source: str) -> None:
        """Refuse a duration that has no start and is shorter than its file.

        A duration such as -1 or `1200 ft` is ignored. Unreadable audio is left to the stage that reads it.
        """
        parse, title = self.parsers["duration"], self.table.titles["duration"]
        try:
            duration, seconds = parse(text), file_seconds(source)
        except DataError:
            return
        if duration and duration + last_digit(text, parse) + LENGTH_SLACK < seconds:
            raise DataError(
                f"{title} is {duration:g} s, but the file lasts {seconds:g} s, and no start says which part is meant. "
                f"Add a column start. {if_only_a_fact(title)}"
            )
