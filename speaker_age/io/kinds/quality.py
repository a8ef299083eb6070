"""Archives of quality measures for each utterance, such as the SNR or Wnorm. Each measure serves as a covariate."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from math import isfinite

import numpy as np

from speaker_age.errors import log
from speaker_age.io.archive.reading import Archive
from speaker_age.io.archive.writing import Writer
from speaker_age.io.audio.listening import Measured
from speaker_age.io.corpus.covariates import covariate_name
from speaker_age.io.formats.sheets import format_sheet
from speaker_age.protocol.labels import DataDir

TEXT_MEASURES = ("codec",)  # any other dataset of text holds labels, not a measure
DECIMALS = {"speech_seconds": 2, "level": 2, "snr": 2, "bandwidth": 0, "reverberation": 3, "clipping": 3}
DECIMALS |= {"spectral_holes": 3, "bit_rate": 1}  # finer than each measure's error, and still short in a table


def put_measured(writer: Writer, rows: Sequence[Measured]) -> None:
    measures = [row.quality._asdict() | row.coding._asdict() for row in rows]
    for name, decimals in DECIMALS.items():
        writer.put(name, np.array([row[name] for row in measures], float).round(decimals))
    for name in TEXT_MEASURES:
        writer.put_strings(name, [row[name] for row in measures])


def read_measures(archive: Archive) -> dict[str, dict[str, float | str]]:
    """Each measure's known values, by the recording's id.

    Every dataset of floats is a measure, with a value for each of the archive's ids. NaN is unknown.
    """
    ids, measures = archive.strings("ids"), dict[str, dict[str, float | str]]()
    for name in archive.members():
        if name in TEXT_MEASURES:
            measures[name] = dict(zip(ids, archive.strings(name), strict=True))
        elif (values := archive.read(name)).dtype.kind == "f":
            measures[name] = {key: value for key, value in zip(ids, values.tolist(), strict=True) if isfinite(value)}
    return measures


def format_measures(archive: Archive) -> str:
    """A CSV table with a row for each recording. An unknown value is an empty cell."""
    measures = read_measures(archive)
    names = [name for name in DECIMALS if name in measures] + [name for name in measures if name not in DECIMALS]
    rows = [{"id": key} | {name: measures[name].get(key) for name in names} for key in archive.strings("ids")]
    return format_sheet(rows)


def with_measures(data: DataDir, archives: Iterable[Archive]) -> tuple[DataDir, list[str]]:
    """The data with the archives' measures among its covariates, and the measures' names.

    A user's column that is called like a measure gets a prefix, so that their `snr` is column_snr.
    """
    measures: dict[str, dict[str, str]] = {}
    for archive in archives:
        for name, values in read_measures(archive).items():
            measures.setdefault(name, {}).update((key, str(value)) for key, value in values.items())
    covariates = dict(data.covariates)
    for name in sorted(measures.keys() & covariates.keys()):
        renamed = covariate_name(f"column {name}", covariates)
        covariates[renamed] = covariates.pop(name)
        log.info(
            "%s: %s is also a measure of quality, so the data's own column %s is now called %s",
            data.path,
            name,
            name,
            renamed,
        )
    return replace(data, covariates=covariates | measures), list(measures)
