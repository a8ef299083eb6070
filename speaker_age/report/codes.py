"""A report in which codes stand for people's names."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import PurePath
from random import SystemRandom

import numpy as np

from speaker_age.errors import examples, log
from speaker_age.metrics.drift_summary import Drift
from speaker_age.metrics.voice_trends import Courses
from speaker_age.protocol.covariates import Covariate
from speaker_age.protocol.flaws import Flaw
from speaker_age.protocol.labels import DataDir
from speaker_age.report.content import Report
from speaker_age.systems.audit.findings import Audit

FEWEST_DIGITS = 6


def new_codes(speakers: Iterable[str], known: Mapping[str, str]) -> dict[str, str]:
    """Random codes for the speakers who have none. There is no seed, or a list of the names would reveal the codes.

    The codes are drawn from a large range. A code then does not show who was added last, and the key of another report
    finds nobody, where numbers from 1 would find the wrong person.
    """
    names, taken = sorted(set(speakers) - set(known)), set(known.values())
    count = len(names) + len(taken)
    digits = max(FEWEST_DIGITS, len(str(count)) + 3)
    drawn = (f"P{number:0{digits}}" for number in SystemRandom().sample(range(10**digits), count))
    return dict(zip(names, (code for code in drawn if code not in taken), strict=False))


def without_categories(data: DataDir) -> DataDir:
    """Replace words, which may name interviewers or places, by `group 1` and so on, the commonest first."""
    covariates = dict(data.covariates)
    for name, table in data.covariates.items():
        if Covariate.of(table.values()).numbers is None:
            counts = Counter(table[recording] for recording in sorted(table))
            groups = {value: f"group {place}" for place, (value, _) in enumerate(counts.most_common(), 1)}
            covariates[name] = {recording: groups[value] for recording, value in table.items()}
            log.info(
                "in the report, %s has %s", name, examples([f"{new} for {old}" for old, new in groups.items()], 10)
            )
    return replace(data, covariates=covariates)


def named_speakers(report: Report) -> set[str]:
    """The speakers whom the report names, and who therefore need a code."""
    findings = report.results.plan.audit.findings if report.results.plan.audit else ()
    audited = {name for found in findings for name in (found.speaker, found.other_speaker) if name}
    measured = report.results.voice.courses.speakers if report.results.voice else ()
    return audited | set(measured) | {row.speaker for rows in report.speakers.values() for row in rows}


def with_codes(report: Report, codes: Mapping[str, str]) -> Report:
    """The report with codes for names. Flaws and settings lose the names that they list, and archives their folders."""
    plan, voice = report.results.plan, report.results.voice
    results = replace(
        report.results,
        plan=replace(plan, audit=plan.audit and _audit_with_codes(plan.audit, codes)),
        systems={name: replace(own, flaws=_unnamed(own.flaws)) for name, own in report.results.systems.items()},
        odd_scores={name: [own.without_names() for own in found] for name, found in report.results.odd_scores.items()},
        odd_times=[own.without_names() for own in report.results.odd_times],
        drift={name: _drift_with_codes(own, codes) for name, own in report.results.drift.items()},
        voice=voice and replace(voice, courses=_courses_with_codes(voice.courses, codes)),
    )
    return replace(
        report,
        results=results,
        panels={system: {codes[name]: panel for name, panel in own.items()} for system, own in report.panels.items()},
        enlarged=[codes[name] for name in report.enlarged],
        speakers={  # sorted again, since the order of the names would give them away
            system: sorted(row._replace(speaker=codes[row.speaker]) for row in rows)
            for system, rows in report.speakers.items()
        },
        settings=[replace(own, name=PurePath(own.name).name, left_out=()) for own in report.settings],
    )


def _audit_with_codes(audit: Audit, codes: Mapping[str, str]) -> Audit:
    """Recordings and files are often named after their speakers, so only the number of recordings stays."""
    findings = [
        replace(
            found,
            speaker=codes[found.speaker],
            other_speaker=found.other_speaker and codes[found.other_speaker],
            recordings=[""] * len(found.recordings),
            own_recordings=[""] * len(found.own_recordings),
            other_recordings=[""] * len(found.other_recordings),
            listen=(),
            compare_with=(),
        )
        for found in audit.findings
    ]
    return replace(audit, findings=sorted(findings, key=lambda found: found.speaker))


def _drift_with_codes(drift: Drift, codes: Mapping[str, str]) -> Drift:
    if rates := drift.speaker_rates:
        rates = replace(rates, speakers=[replace(own, speaker=codes[own.speaker]) for own in rates.speakers])
    outliers = [found.without_names() for found in drift.outliers]
    return replace(drift, speaker_rates=rates, outliers=outliers, flaws=_unnamed(drift.flaws))


def _courses_with_codes(courses: Courses, codes: Mapping[str, str]) -> Courses:
    """The voice measures in the order of the codes, and without the ages, by which a person could be looked up."""
    coded, place = np.unique([codes[name] for name in courses.speakers], return_inverse=True)
    rows = place[courses.speaker].argsort(kind="stable")
    values = {name: column[rows] for name, column in courses.values.items()}
    no_ages = np.full(len(rows), np.nan)
    return Courses(
        coded.tolist(), place[courses.speaker][rows], courses.gender[rows], courses.years[rows], no_ages, values
    )


def _unnamed(flaws: Iterable[Flaw]) -> list[Flaw]:
    return [flaw.without_names() for flaw in flaws]
