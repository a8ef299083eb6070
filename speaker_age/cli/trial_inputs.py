"""Each trial's facts from a data directory, with a fast, low-memory path for an imported verifier's log."""

from collections.abc import Sequence
from pathlib import Path

from speaker_age.cli.equipment import read_equipment
from speaker_age.cli.outputs import Input, Source
from speaker_age.io.archive.reading import Archive
from speaker_age.io.corpus.datadir import read_data_dir
from speaker_age.io.corpus.log_dir import LogDir
from speaker_age.protocol.equipment import equipment_names
from speaker_age.protocol.labels import DataDir
from speaker_age.protocol.trial_facts import trial_facts
from speaker_age.protocol.trials import TrialFacts, Trials


class TrialData:
    """A data directory with the measures of `quality`. `equipment` names the covariates that its facts hold."""

    def __init__(self, path: Path, quality: Sequence[Path] = (), adjust_for: Sequence[str] | None = None) -> None:
        self._data: LogDir | DataDir
        self._measures: dict[str, Archive] = {}
        log = None if quality else LogDir.open(path)
        self.equipment: Sequence[str] = equipment_names(log.covariates, adjust_for or ()) if log else ()
        if log and set(self.equipment) <= set(log.covariates):
            self._data = log
        else:
            self._data, self.equipment, self._measures = read_equipment(read_data_dir(path), quality, adjust_for)
        self.origin = self._data.origin

    @property
    def labels(self) -> DataDir | None:
        """The data directory, or None for a log, which has too many attempts to load as tables keyed by id."""
        return self._data if isinstance(self._data, DataDir) else None

    def inputs(self) -> list[Input]:
        """The inputs to include in the stage's fingerprint."""
        return [Source(self._data.path, self._data.digest), *self._measures.values()]

    def facts(self, trials: Trials) -> TrialFacts:
        if isinstance(self._data, DataDir):
            return trial_facts(self._data, trials, self.equipment)
        facts = self._data.facts(trials, self.equipment)
        return facts or trial_facts(read_data_dir(self._data.path), trials, self.equipment)
