"""A case as one self-contained page. The template draws its few lines: matplotlib takes a second to load."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from speaker_age.report import render_page
from speaker_age.report.case_findings import MEASURE_WORDS, measure_text, turns_text
from speaker_age.report.case_method import model_name
from speaker_age.report.case_report import Comparison, Refusal
from speaker_age.report.case_text import between, extent, held_out, interval_words, lapse, ratio, trials
from speaker_age.report.table import Column, Table

LEFT, TOP, WIDTH, HEIGHT = 46, 10, 280, 180  # of a plot's axes, in the units of its SVG


@dataclass(frozen=True)
class Axes:
    x_range: tuple[float, float]
    y_range: tuple[float, float]

    def x(self, value: float) -> float:
        return round(float(np.interp(value, self.x_range, [LEFT, LEFT + WIDTH])), 1)

    def y(self, value: float) -> float:
        return round(float(np.interp(value, self.y_range, [TOP + HEIGHT, TOP])), 1)

    def line(self, xs: Sequence[float], ys: Sequence[float]) -> str:
        return " ".join(f"{self.x(x)},{self.y(y)}" for x, y in zip(xs, ys, strict=True))


def ticks(least: float, most: float, count: int = 7) -> list[float]:
    """The ticks of an axis, in steps of 1, 2 or 5 times a power of ten."""
    power = 10.0 ** math.floor(math.log10((most - least) / count))
    step = next(power * size for size in (1, 2, 5, 10) if power * size * count >= most - least)
    return [round(step * index, 9) for index in range(math.ceil(least / step), math.floor(most / step + 1e-9) + 1)]


def case_page(comparison: Comparison | Refusal) -> str:
    """The HTML that compare-voices --report writes."""
    stated = {name.capitalize(): text for name, text in comparison.examination.items() if text}
    tables = {
        "examination": _facts(stated),
        "recordings": list(map(_recording, comparison.recordings)),
        "quality": list(map(_quality, comparison.recordings)),
        "versions": _versions(comparison.versions),
    }
    if isinstance(comparison, Refusal):
        return render_page("case_refused.html", **vars(comparison), tables=tables, ticks=ticks)
    propositions = comparison.propositions
    tables |= {
        "propositions": _facts(
            {"Same speaker": propositions["same_speaker"], "Different speakers": propositions["different_speakers"]}
        ),
        "result": _result(comparison),
        "population": _population(comparison),
    }
    plots = {}
    if validation := comparison.validation:
        tables["validation"] = _validation(validation)
        ratios, ece = validation["tippett"]["log10_likelihood_ratio"], validation["ece"]
        plots["tippett"] = Axes((ratios[0], ratios[-1]), (0, 100))
        plots["ece"] = Axes((ece["log10_prior_odds"][0], ece["log10_prior_odds"][-1]), (0, max(1, *ece["system"])))
    return render_page(
        "case_weighed.html", **vars(comparison), tables=tables, plots=plots, ticks=ticks, held_out=held_out
    )


def _facts(rows: Mapping[str, object]) -> Table:
    return Table([Column("fact", heading=""), Column("value", heading="")], list(rows.items()))


def _result(found: Comparison) -> Table:
    interval = "none, because the system does not keep its calibration's trials"
    if found.interval:
        interval = (
            f"{interval_words(found.interval)}, on the same log10 scale. Calibrating the system on another sample of "
            "people could have given this case any value in this range"
        )
    bounded_by = (
        "The calibration has too few trials to support stronger values (the ELUB method)"
        if found.validation
        else "These were stored with the calibration"
    )
    is_mean = found.years is not None and len(found.recordings) > 2
    return _facts(
        {
            "log10 likelihood ratio": f"{ratio(found)}. Above 0 supports the same speaker; each step of 1 is a factor "
            "of 10",
            "95% interval": interval,
            "Limits of this system": f"{between(found.bounds)}. {bounded_by}",
            "Score before calibration": f"{found.score:.4f}",
            "Time between the recordings": lapse(found)
            + (", the mean over the pairs of recordings" if is_mean else ""),
            "Speech used": "{known:.1f} s known, {questioned:.1f} s questioned".format(**found.speech_seconds),
        }
    )


def _population(found: Comparison) -> Table:
    data = found.calibrated_on
    genders = " and ".join(data["genders"]) or "of genders that are not known"
    lengths = [f"{extent(ends, 's')} {side}" for side, ends in data["speech seconds"].items()]
    return _facts(
        {
            "Origin": data["origin"] or "not stated",
            "People": f"{data['speakers']}, {genders}" if data["speakers"] else genders,
            "Ages": extent(data["ages"], "years"),
            "Trials": trials(found),
            "Sessions on the known side of a trial": data["known sessions"],
            "Speech in a recording": ", ".join(lengths),
            "Sample rates": extent(data["sample rates"], "Hz"),
        }
    )


def _recording(recording: Mapping[str, Any]) -> Table:
    age = "not stated" if recording["age"] is None else extent([recording["age"]], "years")
    audio = "{file_seconds:.1f} s at {sample_rate} Hz".format(**recording)
    channel = f", channel {recording['channel']}" if recording["channel"] else ""
    pieces = {None: "", 1: ", scored whole"}.get(recording["pieces"], f", scored in {recording['pieces']} pieces")
    return _facts(
        {
            "Checksum (SHA-256)": recording["sha256"] or "none, because the audio was not given as a file",
            "Date; age": f"{recording['date'] or 'not stated'}; {age}",
            "Audio": f"{audio}{channel}",
            "Highest frequency in the file": f"{recording['bandwidth']:.0f} Hz, counting faint sounds and noise. The "
            "bandwidth under Quality is that of the speech, and can be lower",
            "Parts chosen": ", ".join(f"{start:.2f} to {end:.2f} s" for start, end in recording["spans"]),
            "Speech found": f"{recording['speech_seconds']:.1f} s{pieces}",
            **_talkers(recording),
        }
    )


def _talkers(recording: Mapping[str, Any]) -> dict[str, str]:
    talkers, used = recording["talkers"], recording["talker_used"]
    if len(talkers) < 2:
        return {"Talkers": "one was found" if talkers else "not checked, since there is too little speech"}
    if used:
        choice = f"talker {used} was used, as the examiner chose"
    else:
        choice = "none was chosen" + (", and all their speech was used" if recording["pieces"] else "")
    return {"Talkers": f"{len(talkers)} were found; {choice}"} | {
        f"Talker {each['number']}": f"{each['seconds']:.1f} s, at {turns_text(each['turns'])}" for each in talkers
    }


def _quality(recording: Mapping[str, Any]) -> Table:
    theirs = recording["population_quality"] or {}
    rows = [
        [
            MEASURE_WORDS[name][0].capitalize(),
            "not measurable" if value is None else measure_text(name, [value]),
            measure_text(name, theirs[name]) if theirs.get(name) else "not stored in this system",
        ]
        for name, value in recording["quality"].items()
    ]
    return Table(
        [Column("Quality"), Column("This recording"), Column("Range in the population, for nine recordings in ten")],
        rows,
    )


def _validation(figures: Mapping[str, Any]) -> Table:
    return _facts(
        {
            "Cost of the ratios (Cllr)": f"{figures['cllr']:.3f} bits: 0 is perfect, and 1 is no help",
            "Lowest possible Cllr": f"{figures['min_cllr']:.3f} bits, which a perfect calibration of these scores "
            "would give",
            "Misleading ratios": (
                f"{figures['misleading_targets']} of {figures['targets']} same-speaker trials got a ratio below 1, and "
                f"{figures['misleading_nontargets']} of {figures['nontargets']} different-speaker trials got "
                "one above 1"
            ),
        }
    )


def _versions(versions: Mapping[str, Mapping[str, str]]) -> Table:
    model = versions["model"]
    model_digest = (
        f"SHA-256 {model['sha256']}"
        if "sha256" in model
        else f"checksum (XXH3) of its background model {model['digest']}"
    )
    return _facts(
        {
            "Toolkit": "speaker-age {version}; checksum (XXH3) of its code {digest}".format(**versions["toolkit"]),
            "Model": f"{model_name(model)}; {model_digest}",
            "System": "{name}, packed by speaker-age {version}; SHA-256 {sha256}".format(**versions["system"]),
        }
    )
