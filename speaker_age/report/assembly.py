"""From the systems' scores to everything that a report shows."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from speaker_age.errors import DataError, examples, log
from speaker_age.metrics.drift import DriftSettings, has_lapses, measure_drift
from speaker_age.metrics.evaluation import Evaluator, Settings
from speaker_age.metrics.summary import Summary, describe_method, summarise
from speaker_age.protocol.labels import DataDir
from speaker_age.protocol.scores import Scores
from speaker_age.protocol.trials import GENDERS, TrialFacts
from speaker_age.report import content, results
from speaker_age.report.findings import findings


def assemble(
    heading: Summary,
    systems: Iterable[tuple[str, Scores, Evaluator]],
    pairs: Sequence[tuple[str, str]],
    plotted: Sequence[str],
    enlarged: Sequence[str],
    pools: Mapping[str, DataDir],
    settings: Sequence[tuple[str, str, Mapping[str, Any]]],
) -> content.Report:
    """`systems` are taken one at a time, so that memory doesn't grow with their number."""
    evaluations, curves, panels, speaker_rows = {}, {}, {}, []
    drifts: dict[str, Summary | None] = {}
    asked, drawn = set(enlarged), list[str]()
    for name, scores, evaluator in systems:
        is_target, facts = scores.trials.labels, evaluator.facts
        evaluations[name] = evaluator.evaluate(scores)
        if name in plotted:
            curves[name] = content.error_curve(scores, is_target)
        if facts and has_lapses(facts, is_target):
            hidden = scores.includes_lapse or name == results.CONTROL or np.isinf(scores.values).any()
            drifts[name] = None if hidden else _drift(scores, facts, evaluator.settings)
        if facts:
            decided = content.as_plotted(scores, evaluations[name].decision)
            rows = [(name, *row) for row in content.speaker_rows(decided, facts, is_target)]
            if absent := sorted(asked - {row[1] for row in rows}):
                raise DataError(f"--plot-speaker: no model of {examples(absent)} has a trial")
            speaker_rows += rows
            if name in plotted:
                drawn = drawn or content.drifting_speakers(scores.values, facts, is_target, drifts.get(name))
                enlarged = enlarged or drawn[: content.DEFAULT_SPEAKERS]
                own = {row[1] for row in rows}  # systems may have lists of their own
                if enlarged and own >= {*drawn, *enlarged}:
                    panels[name] = {
                        who: content.speaker_panel(decided, facts, is_target, who) for who in [*drawn, *enlarged]
                    }
    summaries = {name: summarise(evaluation) for name, evaluation in evaluations.items()}
    found = heading | results.gather(evaluations, summaries, pairs) | _drift_results(drifts)
    return content.Report(
        found | describe_method(evaluator) | {"findings": findings(found)},
        {name: curves[name] for name in plotted},
        {name: panels[name] for name in plotted if name in panels},
        enlarged,
        speaker_rows,
        _age_pools(pools, heading["origin"]),
        settings,
    )


def _drift(scores: Scores, facts: TrialFacts, settings: Settings) -> Summary:
    far = scores.operating_point["far"] if scores.operating_point else DriftSettings.far
    return measure_drift(
        scores, facts, DriftSettings(far, lapse_bands=settings.lapse_bands, age_bands=settings.age_bands)
    )


def _drift_results(drifts: Mapping[str, Summary | None]) -> Summary:
    measured = {name: drift for name, drift in drifts.items() if drift}
    return {"drift": measured, "drift_left_out": [name for name in drifts if name not in measured]} if drifts else {}


def _age_pools(directories: Mapping[str, DataDir], origin: str) -> dict[str, content.AgePool]:
    pools = {}
    for name, data in directories.items():
        ages: dict[str, list[float]] = {"male": [], "female": [], "unknown": []}
        for speaker, age in sorted({(data.utt2spk[name], int(age)) for name, age in data.utt2age.items()}):
            gender = data.spk2gender.get(speaker, "")
            ages[GENDERS.get(gender, "unknown")].append(age)
        if data.utt2age:
            known = {gender: np.array(values) for gender, values in ages.items() if values}
            pools[name] = content.AgePool(data.origin or origin, known)
        else:
            log.warning("%s: no ages are known, so the pool %s is not drawn", data.path, name)
    return pools
