"""From the systems' scores to everything that a report shows."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from speaker_age.arrays import Bools, Floats
from speaker_age.errors import DataError, examples, log
from speaker_age.metrics.drift import DriftSettings, has_lapses, measure_drift
from speaker_age.metrics.drift_summary import Drift, Verdict
from speaker_age.metrics.equal_far import at_equal_far
from speaker_age.metrics.evaluation import Evaluation, Evaluator
from speaker_age.metrics.screening import impossible_scores
from speaker_age.metrics.summary import Method, Summary, compare, summarise
from speaker_age.metrics.voice_trends import Voices
from speaker_age.protocol.labels import DataDir
from speaker_age.protocol.scores import Scores
from speaker_age.protocol.trials import TrialFacts
from speaker_age.report import bridging, content
from speaker_age.report.audit_effect import AuditEffect, MainFigures
from speaker_age.report.claims import Claims, judge
from speaker_age.report.content import ArchiveSettings, Panel, Report, SpeakerErrors
from speaker_age.report.results import Plan, Results


def pairs_to_compare(
    trial_lists: Mapping[str, Hashable], baseline: str | None, asked: Iterable[tuple[str, str]]
) -> list[tuple[str, str]]:
    """The pairs to compare: each system on the baseline's trials with the baseline, then those asked for."""
    pairs = []
    if baseline is not None:
        pairs = [
            (name, baseline) for name, own in trial_lists.items() if name != baseline and own == trial_lists[baseline]
        ]
    return list(dict.fromkeys([*pairs, *asked]))


def assemble(
    plan: Plan,
    systems: Iterable[tuple[str, Scores, Evaluator]],
    pools: Mapping[str, DataDir],
    settings: Sequence[ArchiveSettings],
    unaudited: tuple[Scores, Evaluator] | None = None,
    voices: Voices | None = None,
) -> Report:
    """Evaluate the `systems`, one at a time, so that memory does not grow with their number.

    `unaudited` is the baseline on trials that still hold what the audit left out. `voices` are set against the scores
    of the detailed system, or else the baseline, or else the first that has a drift.
    """
    voice = None
    evaluations, summaries, curves, tippett_curves, speakers = {}, {}, {}, {}, _Speakers(plan)
    drifts: dict[str, Drift] = {}
    drift_left_out, told_the_lapse, evaluators, odd_scores, sources = [], [], {}, {}, {}
    is_compared = bool(plan.baseline or plan.pairs or plan.compensations)
    for name, given, evaluator in systems:
        is_odd, outliers = impossible_scores(given)
        scores, is_target, facts = _within_the_others(given, is_odd), given.trials.labels, evaluator.facts
        if outliers:
            odd_scores[name] = outliers
        if scores.lapses is not None:
            told_the_lapse.append(name)
        compared_at = (plan.far or evaluator.usual_far) if is_compared else None
        evaluators[name], evaluations[name] = evaluator, evaluator.evaluate(scores, compared_at=compared_at)
        summary = summaries[name] = summarise(evaluations[name])
        if facts and scores.bridging_control is not None and not summary.flaws:
            sources[name] = bridging.find_source(scores, evaluator, plan.far)
        if name in plan.plotted:
            curves[name] = tippett_curves[name] = content.error_curve(scores.values, is_target, scores.calibrated)
            if scores.pooled is not None:
                curves[name] = content.error_curve(scores.pooled, is_target, scores.calibrated)
        if facts and has_lapses(facts, is_target):
            if scores.includes_lapse or name == plan.chance_control or np.isinf(scores.values).any():
                drift_left_out.append(name)
            else:
                drifts[name] = measure_drift(given, facts, _drift_settings(evaluator), summary)
                if voices and not summary.flaws and (not voice or name == (plan.detail or plan.baseline)):
                    falls = drifts[name].verdict is Verdict.FALLS
                    voice = voices.changes(name, given, facts, plan.settings.equipment, falls)
        if facts:
            speakers.add(name, scores, facts, ~(is_odd | evaluator.misdated), summary, drifts.get(name))
    comparisons = {(name, other): compare(evaluations[name], evaluations[other]) for name, other in plan.pairs}
    for name, data in pools.items():
        if not data.utt2age:
            log.warning("%s: no ages are known, so the pool %s is not drawn", data.path, name)
    if voices and not voice:
        log.warning(
            "the measures of the voices are not shown, because no system has usable scores of people across the years"
        )
    odd_times = list(dict.fromkeys(found for own in evaluators.values() for found in own.odd_times))
    method = Method.of(evaluator)
    equipment = evaluators[plan.detail or plan.baseline or next(iter(evaluators))].equipment
    results = Results(plan, summaries, comparisons, drifts, drift_left_out, method, odd_scores, odd_times, equipment)
    if unaudited and (name := plan.baseline or ""):
        audited = MainFigures.of(summaries[name], drifts.get(name))
        results = replace(results, audit_effect=AuditEffect(name, audited, _main_figures(*unaudited)))
    claims = replace(_claims(results, evaluations, evaluators), bridging=sources)
    return Report(
        replace(results, claims=claims, voice=voice, told_the_lapse=told_the_lapse),
        {name: curves[name] for name in plan.plotted},
        {name: tippett_curves[name] for name in plan.plotted},
        {name: speakers.panels[name] for name in plan.plotted if name in speakers.panels},
        speakers.enlarged,
        speakers.errors,
        {name: content.age_pool(data, plan.origin) for name, data in pools.items() if data.utt2age},
        settings,
    )


def _drift_settings(evaluator: Evaluator) -> DriftSettings:
    settings = evaluator.settings
    return DriftSettings(lapse_bands=evaluator.lapse_edges, age_bands=settings.age_bands, equipment=settings.equipment)


def _main_figures(scores: Scores, evaluator: Evaluator) -> MainFigures:
    summary, facts = summarise(evaluator.evaluate(scores)), evaluator.facts
    if not facts or not has_lapses(facts, scores.trials.labels):
        return MainFigures.of(summary, None)
    return MainFigures.of(summary, measure_drift(scores, facts, _drift_settings(evaluator), summary))


def _within_the_others(scores: Scores, is_odd: Bools) -> Scores:
    """Clip error codes to the range of the real scores. Dropping them would reward failing on hard trials."""
    if not is_odd.any():
        return scores

    def held(values: Floats) -> Floats:
        return np.where(is_odd, values.clip(values[~is_odd].min(), values[~is_odd].max()), values)

    return replace(scores, values=held(scores.values), pooled=None if scores.pooled is None else held(scores.pooled))


def _claims(results: Results, evaluations: Mapping[str, Evaluation], evaluators: Mapping[str, Evaluator]) -> Claims:
    """What the report may claim. Systems that share an evaluator share their trials.

    A system on other trials than the baseline's is judged by its first pair in `plan.pairs`, and not by a later one
    with its control.
    """
    plan = results.plan
    pairs = pairs_to_compare(evaluators, plan.baseline, [])
    for name, other in plan.pairs:
        if not plan.baseline or all(name not in (judged, plan.baseline) for judged, _ in pairs):
            pairs.append((name, other))
    drift = results.drift[drifting] if (drifting := results.drifting_system) else None
    return judge(
        pairs,
        plan.compensations,
        results.sound,
        drift.shows_ageing if drift and drift.equipment else None,
        lambda name, other: at_equal_far(evaluations[name], evaluations[other]),
    )


class _Speakers:
    """Each speaker's errors in every system, and the panels to plot. The first plotted system picks the speakers."""

    def __init__(self, plan: Plan) -> None:
        self._plan, self._drawn, self.enlarged = plan, list[str](), plan.enlarged
        self.errors: dict[str, list[SpeakerErrors]] = {}
        self.panels: dict[str, dict[str, Panel]] = {}

    def add(
        self, system: str, scores: Scores, facts: TrialFacts, is_drawn: Bools, summary: Summary, drift: Drift | None
    ) -> None:
        is_target, decided = scores.trials.labels, content.as_plotted(scores, summary.decision)
        self.errors[system] = list(content.speaker_errors(decided, facts, is_target))
        enrolled = {row.speaker for row in self.errors[system]}
        if absent := sorted(set(self._plan.enlarged) - enrolled):
            raise DataError(f"--plot-speaker: no model of {examples(absent)} has a trial")
        if system not in self._plan.plotted:
            return
        self._drawn = self._drawn or content.drifting_speakers(scores.values, facts, is_target & is_drawn, drift)
        self.enlarged = self.enlarged or self._drawn[: content.DEFAULT_SPEAKERS]
        shown = [*self._drawn, *self.enlarged]
        if self.enlarged and enrolled.issuperset(shown):  # a system may have a trial list of its own
            self.panels[system] = content.speaker_panels(decided, facts, is_target, is_drawn, shown)
