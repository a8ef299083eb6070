"""Archives of a calibration. Each holds one that uses terms such as the lapse, and a blind one of the score alone."""

from dataclasses import asdict

from speaker_age.decision.calibration import Calibration
from speaker_age.decision.trial_calibration import Calibrations
from speaker_age.io.archive.reading import Archive
from speaker_age.io.archive.writing import Writer
from speaker_age.io.kinds.scores import put_flaws, stored_flaws
from speaker_age.protocol.covariate_terms import CovariateTerms


def put_calibrations(writer: Writer, calibrations: Calibrations) -> None:
    writer.details.update(informed=asdict(calibrations.informed), blind=asdict(calibrations.blind))
    writer.details["trained on"] = calibrations.trained_on
    if calibrations.covariates:
        writer.details["covariates"] = [asdict(covariate) for covariate in calibrations.covariates]
    put_flaws(writer, calibrations.flaws)


def calibrations_of(archive: Archive) -> Calibrations:
    details = archive.details
    return Calibrations(
        Calibration(**details["informed"]),
        Calibration(**details["blind"]),
        details["trained on"],
        stored_flaws(archive),
        [CovariateTerms(**covariate) for covariate in details.get("covariates", ())],
    )
