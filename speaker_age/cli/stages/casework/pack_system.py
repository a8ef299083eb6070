"""Pack an extractor, a back end and a calibration into one file, for compare-voices.

ENROL and TESTS are what the calibration's trials enrolled on and tested: features with the UBM of supervectors or the
EXTRACTOR of i-vectors, and embeddings with a neural MODEL, which is named as for extract-embeddings. SYSTEM keeps what
they are like, to refuse other kinds of recording; and with --data, held-out scores between them, to calibrate each case
on trials like it. Stages take SYSTEM in place of any of its parts. It holds voice data: protect it like the recordings.

Example: pack-system --data data/protocol ubm.h5 backend.h5 calibration.h5 enrol.h5 tests.h5 system.h5

Without --data, a case gets the calibration as it is, with no interval, validation or check of age. A system from
version 0.1 checks no gender either, and judges recordings by their supervectors against its cohort's, if it has one.

extract-feats --like, extract-supervectors, extract-embeddings --model, score-embeddings and apply-calibration take
SYSTEM. They give a case's score where each recording is one piece, but make none of compare-voices' checks, and use
the stored calibration.
"""

from pathlib import Path

import click
import numpy as np

from speaker_age.cli.options import path_option, paths
from speaker_age.cli.outputs import Input, Source, plan_archive
from speaker_age.cli.stage import stage
from speaker_age.errors import DataError, blame, log
from speaker_age.io.archive.reading import joint_lineage, open_archive
from speaker_age.io.corpus.datadir import read_data_dir
from speaker_age.io.kinds.backends import backend_of
from speaker_age.io.kinds.calibrations import calibrations_of
from speaker_age.io.kinds.embeddings import Embeddings
from speaker_age.io.kinds.features import UNCOMPENSATED, Features, front_end_of
from speaker_age.io.kinds.keyed import training_speakers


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
    located = {"backend": backend_path, "calibration": calibration_path}
    parts = {kind: open_archive(path, kind) for kind, path in located.items()}
    extractor, side_paths = parts["backend"].lineage["extractor"], {"known": enrol_path, "questioned": tests_path}
    inputs: dict[str, Input] = {}
    if is_neural := extractor["name"] == "neural":
        from speaker_age.io.neural_models import locate_model, read_network  # numba is slow to import

        embeddings = {side: Embeddings(path) for side, path in side_paths.items()}
        sides = {side: each.archive for side, each in embeddings.items()}
        network = read_network(model, model_path := locate_model(model))
        if network.sha256 != extractor["sha256"]:
            raise DataError(f"{model}: not the model behind {backend_path}, whose SHA-256 is {extractor['sha256']}")
        inputs["model"] = Source(model_path, network.sha256)
    else:
        front_end_of(parts["backend"])
        if parts["backend"].lineage["compensation"] != UNCOMPENSATED:
            raise DataError(f"{backend_path}: trained on compensated features, which a system does not make")
        kind = "extractor" if extractor["name"] == "ivector" else "ubm"
        parts = {kind: open_archive(Path(model), kind), **parts}
        features = {side: Features(path) for side, path in side_paths.items()}
        sides = {side: each.archive for side, each in features.items()}
    lineage = joint_lineage(*parts.values(), *sides.values())
    scored_by = {"scoring": {"backend": parts["backend"].digest}, "normalisation": "none"}
    if any(parts["calibration"].lineage.get(key) != value for key, value in scored_by.items()):
        raise DataError(
            f"{calibration_path}: not trained on the scores that score-embeddings gives with {backend_path}"
        )
    if list(calibrations_of(parts["calibration"]).informed.ranges) != ["lapse"]:
        raise DataError(
            f"{calibration_path}: a system's calibration is trained with --terms lapse, and neither age nor duration"
        )
    if flaws := calibrations_of(parts["calibration"]).flaws:
        raise DataError(f"{calibration_path}: its ratios would be too strong, so it is not packed: {'; '.join(flaws)}")
    data = read_data_dir(data_path) if data_path else None
    output = plan_archive(system_path, "system", {**inputs, **parts, **sides, "data": data})
    if not data:
        log.warning("without --data, a ratio has no interval or validation, and a case's age is not checked")

    from speaker_age.io.kinds.calibration_cuts import EmbeddedCuts, FeatureCuts
    from speaker_age.io.kinds.systems import frame_extractor_of, put_scope
    from speaker_age.systems.casework.packing import survey

    source = (
        EmbeddedCuts(embeddings) if is_neural else FeatureCuts(features, frame_extractor_of(parts[kind], extractor))
    )
    with blame(f"{enrol_path} and {tests_path}"):
        scope = survey(backend_of(parts["backend"]), source, training_speakers(parts["calibration"]), data)
    with output.write(lineage) as writer:
        for kind, part in parts.items():
            writer.embed(kind, part)
        if is_neural:
            writer.put("onnx", np.frombuffer(network.onnx, np.uint8))
        put_scope(writer, scope)
    log.info("packed %s", system_path)
