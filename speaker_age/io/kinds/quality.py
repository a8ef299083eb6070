"""Archives of measures of each utterance, such as Wnorm. Each measure is a covariate of the table of recordings."""

import math
from collections.abc import Iterable
from dataclasses import replace

from speaker_age.errors import DataError
from speaker_age.io.archive.reading import Archive
from speaker_age.protocol.labels import DataDir


def with_measures(data: DataDir, archives: Iterable[Archive]) -> tuple[DataDir, list[str]]:
    """The data with the archives' measures among its covariates, and the measures' names.

    Every dataset of floats is a measure, with a value for each of the archive's ids. NaN is unknown.
    """
    measures: dict[str, dict[str, str]] = {}
    for archive in archives:
        for name in archive.members():
            if (values := archive.read(name)).dtype.kind != "f":
                continue
            if name in data.covariates:
                raise DataError(f"{archive.path} and {data.path} both give {name}; rename that column of the manifest")
            rows = zip(archive.strings("ids"), values.tolist(), strict=True)
            measures.setdefault(name, {}).update((key, repr(value)) for key, value in rows if math.isfinite(value))
    return replace(data, covariates=data.covariates | measures), list(measures)
