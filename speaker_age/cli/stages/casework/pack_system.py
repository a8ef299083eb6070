"""Pack an extractor, a back end and a calibration into one file, for compare-voices.

ENROL and TESTS are what the calibration's trials enrolled on and tested: features with the UBM of supervectors or the
EXTRACTOR of i-vectors, and embeddings with a neural MODEL, which is named as for extract-embeddings. SYSTEM keeps what
they are like, to refuse other kinds of recording; and with --data, held-out scores between them, to calibrate each case
on trials like it. Stages take SYSTEM in place of any of its parts. It holds voice data: protect it like the recordings.

Example: pack-system --data data/protocol ubm.h5 backend.h5 calibration.h5 enrol.h5 tests.h5 system.h5

Without --data, a case gets the calibration as it is, with no interval, validation or check of age.

The covariate `simulated` of DATA, which is 1 or 0, says whether the recordings are simulated or synthetic. If any is,
every case gets the caution that its ratio is no evidence about real people.

compare-voices refuses a system from version 0.1, which kept nothing of its recordings. Pack it again, giving the old
system in place of UBM, BACKEND and CALIBRATION.

extract-feats --like, extract-supervectors, extract-embeddings --model, score-embeddings and apply-calibration take
SYSTEM. They give a case's score where each recording is one piece, but make none of compare-voices' checks, and use
the stored calibration.
"""

from pathlib import Path

import click

from speaker_age.cli.options import path_option, paths
from speaker_age.cli.outputs import Source, plan_archive
from speaker_age.cli.stage import stage
from speaker_age.errors import log
from speaker_age.io.corpus.datadir import read_data_dir


@stage
@click.argument("model", metavar="UBM|EXTRACTOR|MODEL")
@paths("BACKEND", "CALIBRATION", "ENROL", "TESTS", "SYSTEM")
@path_option("--data", "DATA", "The calibration's speakers, sessions, dates and ages.", "data_path")
def command(
    model: str,
    backend_path: Path,
    calibration_path: Path,
    enrol_path: Path,
    tests_path: Path,
    system_path: Path,
    data_path: Path | None,
) -> None:
    from speaker_age.io.kinds.system_parts import SystemParts  # slow to import

    parts = SystemParts(model, backend_path, calibration_path, enrol_path, tests_path)
    data = read_data_dir(data_path) if data_path else None
    files = {name: Source(*file) for name, file in parts.extractor.files.items()}
    output = plan_archive(system_path, "system", {**files, **parts.archives, "data": data})
    if not data:
        log.warning("without --data, a ratio has no interval or validation, and a case's age is not checked")
    scope = parts.survey(data)
    with output.write(parts.lineage) as writer:
        parts.put(writer, scope)
    log.info("packed %s", system_path)
