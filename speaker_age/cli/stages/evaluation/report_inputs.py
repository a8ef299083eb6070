"""Reading the files that the stage report is given."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from speaker_age.cli.outputs import input_digest
from speaker_age.cli.stages.evaluation.report_options import Request
from speaker_age.cli.stages.evaluation.settings import settings_for
from speaker_age.errors import blame
from speaker_age.io.archive.reading import Archive, is_archive, open_archive
from speaker_age.io.corpus.audits import AUDIT_FILE, read_audit
from speaker_age.io.corpus.datadir import read_data_dir
from speaker_age.io.formats.trial_lists import read_trials
from speaker_age.io.kinds.scores import read_keyed_scores, read_similarities
from speaker_age.io.rival_scores import read_rivals
from speaker_age.io.voice_sheets import read_voice_measures
from speaker_age.metrics.evaluation import Evaluator, Settings
from speaker_age.metrics.rivals import Rivals, compare_rivals
from speaker_age.metrics.voice_trends import Voices
from speaker_age.protocol.labels import DataDir
from speaker_age.protocol.scores import Scores
from speaker_age.protocol.trial_facts import trial_facts
from speaker_age.protocol.trials import Trials
from speaker_age.report.assembly import assemble
from speaker_age.report.codes import without_categories
from speaker_age.report.content import ArchiveSettings, Report
from speaker_age.report.papers import PAPERS
from speaker_age.report.results import Plan

Key = tuple[Trials, Evaluator]  # a labelled list of trials, and what evaluates scores on it


class Inputs:
    """The small inputs are read at once, to tell whether the report is up to date. Only `report` reads the scores."""

    def __init__(self, asked: Request) -> None:
        self._asked = asked
        data = read_data_dir(asked.data_path) if asked.data_path else None
        data = without_categories(data) if data and asked.anonymise else data
        self._settings, self._data, qualities = settings_for(asked.settings, data)
        self._audit = read_audit(asked.audit_path) if asked.audit_path else None
        self._unaudited = read_data_dir(asked.unaudited_study) if asked.unaudited_study else None
        self._pools = {name: read_data_dir(path) for name, path in asked.pools.items()}
        self._directories = [own for own in (self._data, *self._pools.values(), self._unaudited) if own]
        self._archives = [
            *((str(path), open_archive(path)) for path in asked.upstream),
            *((name, open_archive(path, "scores")) for name, path in asked.systems.items() if is_archive(path)),
            *((str(archive.path), archive) for archive in qualities.values()),
        ]
        self.archive_settings = [_settings_of(name, archive) for name, archive in self._archives]

    def digests(self) -> list[str | None]:
        """A digest of each input. It is None for an input that can be read only once, such as a pipe."""
        asked = self._asked
        texts = [
            *dict.fromkeys(asked.trial_lists.values()),
            *(path for path in asked.systems.values() if not is_archive(path)),
            asked.audit_path and asked.audit_path / AUDIT_FILE,
            asked.unaudited_study and asked.unaudited_study / "trials",
            asked.unaudited_scores,
            asked.voice_path,
            *(path for path in asked.rivals.values() if not is_archive(path)),
            asked.rival_trials,
        ]
        return [
            *map(input_digest, filter(None, texts)),
            *(archive.digest for _, archive in self._archives),
            *(open_archive(path, "scores").digest for path in asked.rivals.values() if is_archive(path)),
            *(directory.digest for directory in self._directories),
        ]

    def report(self) -> Report:
        asked, data = self._asked, self._data
        keys = {path: _read_key(path, data, self._settings) for path in dict.fromkeys(asked.trial_lists.values())}
        plan = self._plan(_supported_far(keys.values()) if isinstance(asked.far, str) else asked.far)
        unaudited = self._read_unaudited(plan)
        voices = None
        if data and asked.voice_path:
            voices = Voices(data, read_voice_measures(asked.voice_path, data.utt2spk))
        rivals = self._compare_rivals()
        systems = (self._read_system(name, keys[path], plan.far) for name, path in asked.trial_lists.items())
        report = assemble(plan, systems, self._pools, self.archive_settings, unaudited, voices)
        return replace(report, results=replace(report.results, rivals=rivals))

    def _plan(self, far: float | None) -> Plan:
        asked = self._asked
        notes = (f"{Path(name).stem}: {note}" for name, own in self._archives if (note := own.details.get("note")))
        return Plan(
            asked.title,
            asked.plotted,
            origin=next((directory.origin for directory in self._directories if directory.origin), ""),
            notes=(*asked.notes, *notes),
            descriptions=asked.descriptions,
            pairs=asked.pairs,
            baseline=asked.baseline or asked.detail,
            far=far,
            compensations=asked.compensations,
            detail=asked.detail,
            chance_control=asked.chance_control if asked.chance_control in asked.systems else None,
            enlarged=asked.speakers,
            settings=self._settings,
            audit=self._audit,
            labels=asked.labels,
            advice=asked.advice,
            controls=asked.checks,
            problems=asked.problems,
            paper=PAPERS.get(asked.paper or ""),
            simulated=bool(self._data and self._data.recordings.is_simulated),
        )

    def _read_system(self, name: str, key: Key, far: float | None) -> tuple[str, Scores, Evaluator]:
        asked, (trials, evaluator) = self._asked, key
        path, trials_path = asked.systems[name], asked.trial_lists[name]
        if name == asked.chance_control and not asked.is_negated(name):  # held-out training can put it below chance
            scores = read_keyed_scores(path, trials, trials_path, infinite=True)[0]
        else:
            scores = read_similarities(path, trials, trials_path, asked.is_negated(name), f"--negate {name}")
        with blame(trials_path):
            return name, evaluator.at_far(scores, far, asked.far_by_age) if far else scores, evaluator

    def _read_unaudited(self, plan: Plan) -> tuple[Scores, Evaluator] | None:
        """The baseline's scores on the data as it was before the audit."""
        asked, data = self._asked, self._unaudited
        if not (data and asked.unaudited_scores and plan.baseline):
            return None
        settings, measured, _ = settings_for(asked.settings | {"by": ()}, data)
        trials, evaluator = _read_key(data.path / "trials", measured, settings)
        negate, option = asked.is_negated(plan.baseline), f"--negate {plan.baseline}"
        scores = read_similarities(asked.unaudited_scores, trials, data.path / "trials", negate, option)
        if plan.far and evaluator.can_decide_at(plan.far, trials):
            scores = evaluator.at_far(scores, plan.far, asked.far_by_age)
        return scores, evaluator

    def _compare_rivals(self) -> Rivals | None:
        asked = self._asked
        if not (asked.rivals and self._data):
            return None
        listed = read_trials(asked.rival_trials or asked.trials_path, labelled=True)
        systems, unscored = read_rivals(asked.rivals, listed, asked.negated)
        shared, settings = next(iter(systems.values())).trials, replace(self._settings, by=())
        evaluator = Evaluator(shared, trial_facts(self._data, shared, settings.covariates), settings)
        return compare_rivals(systems, evaluator, unscored)


def _read_key(path: Path, data: DataDir | None, settings: Settings) -> Key:
    trials = read_trials(path, labelled=True)
    return trials, Evaluator(trials, trial_facts(data, trials, settings.covariates) if data else None, settings)


def _supported_far(keys: Collection[Key]) -> float | None:
    far = max(evaluator.usual_far for _, evaluator in keys)
    return far if all(evaluator.can_decide_at(far, trials) for trials, evaluator in keys) else None


def _settings_of(name: str, archive: Archive) -> ArchiveSettings:
    """The options that made an archive, the lowest rank that its data allowed, and who was left out of it."""
    left_out = archive.strings("skipped") if "skipped" in archive.members() else archive.details.get("left out", [])
    options = archive.header.options | {"least-rank": archive.details.get("least rank")}
    model = Path(options.get("model") or "")
    if model.is_absolute():  # its folders may name the user, and a report is shared
        options["model"] = model.name
    return ArchiveSettings(name, archive.header.stage, options, list(left_out))
