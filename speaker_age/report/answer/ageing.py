"""Whether the voices age, by how much, and what follows from that. All of it comes from one system's drift."""

from speaker_age.metrics.drift_summary import BandRejections, Drift, Passed, ReEnrolment, Verdict
from speaker_age.metrics.intervals import FEWEST_SPEAKERS, FEWEST_TRIALS
from speaker_age.protocol.bands import Band
from speaker_age.report.quality_text import listed
from speaker_age.report.words import band_years, people, percent, years

WIDEST_QUOTED = 30  # points; a rate with a wider interval is quoted only as a rough one
NOTABLE_GAP = 5  # points, between a rate as it was recorded and with unchanged equipment
HEADLINES = {
    Verdict.FALLS: "The voices age: people become harder to recognise as the years pass.",
    Verdict.RISES: "No ageing was found: people become easier to recognise as the years pass, which is unusual.",
    Verdict.NOT_ESTABLISHED: "This data shows no clear sign that the voices age.",
    Verdict.INSEPARABLE: "This data cannot tell ageing from changes of recording equipment.",
    Verdict.TOO_FEW: "Too few people were recorded across the years to tell whether the voices age.",
    Verdict.CLIPPED: "Ageing cannot be measured, because too many scores are stuck at one end of their scale.",
    Verdict.JUMPS: "Ageing cannot be measured, because the log seems to leave out re-enrolments.",
}
CURES = {
    Verdict.RISES: "Check the dates, and whether the recordings that lie far apart are better or longer than the rest.",
    Verdict.INSEPARABLE: "Add recordings that were made with the same equipment in different years.",
    Verdict.TOO_FEW: f"Add people who were recorded in three or more different years. It takes {FEWEST_SPEAKERS} such "
    "people to give an answer, and dozens to give a precise one.",
    Verdict.CLIPPED: "Run this again on the verifier's raw scores, from before any clipping or calibration.",
    Verdict.JUMPS: "In the log, give each attempt the date of the enrolment that it was really scored against.",
}
NAME_THE_EQUIPMENT = (
    "To separate ageing from equipment, add a column such as microphone or medium to your table of recordings. If you "
    "have the audio, egs/study measures its quality for you."
)


def headline(drift: Drift) -> str:
    if drift.verdict is Verdict.FALLS and not drift.shows_ageing:
        return "People become harder to recognise over the years, from ageing or from changed equipment."
    if drift.verdict is Verdict.NOT_ESTABLISHED and _equipment_explains_a_fall(drift):
        return "People become harder to recognise over the years, but the equipment can explain it without ageing."
    return HEADLINES[drift.verdict]


def _equipment_explains_a_fall(drift: Drift) -> bool:
    equipment = drift.equipment
    return bool(equipment and equipment.score_per_decade.high < 0 and drift.score_per_decade_unadjusted.high < 0)


def paragraphs(drift: Drift) -> tuple[list[str], list[str]]:
    """The sentences under the headline: first what was found, and then what the finding rests on."""
    if drift.verdict in (Verdict.CLIPPED, Verdict.JUMPS):
        return [], []
    return [*_rejections(drift), *_cause(drift)], [_basis(drift)]


def quoted_bands(drift: Drift) -> dict[Band, BandRejections]:
    """The bands of lapse to quote: up to the last one with a narrow interval, or else all that have enough trials.

    The first band always stays: a rate near 100% has a narrow interval, and the late bands alone would hide the rise.
    """
    rough = {
        band: own
        for band, own in drift.by_lapse.items()
        if isinstance(band, Band) and own.trials >= FEWEST_TRIALS and own.speakers >= FEWEST_SPEAKERS
        if own.frr.value is not None
    }
    last_sure = max((place for place, own in enumerate(rough.values()) if _is_sure(own)), default=0)
    return dict(list(rough.items())[: last_sure + 1]) if last_sure else rough


def _is_sure(band: BandRejections) -> bool:
    return band.frr.high - band.frr.low < WIDEST_QUOTED


def _rejections(drift: Drift) -> list[str]:
    """The false rejections in the first and the last band of lapse."""
    if len(bands := quoted_bands(drift)) < 2 or not drift.operating_point:
        return _scores(drift)
    (near, first), *_, (far_apart, last) = bands.items()
    roughly = "roughly " * (not (_is_sure(first) and _is_sure(last)))
    lines = [
        f"When two recordings of the same person are {band_years(near)} apart, the person is falsely rejected "
        f"{roughly}{percent(first.frr.value)} of the time. When they are {band_years(far_apart)} apart, it is "
        f"{roughly}{percent(last.frr.value)}."
    ]
    if (far := drift.operating_point.far.value) is not None:
        lines.append(f"That is with a threshold that wrongly accepts {percent(far)} of impostors.")
    if _equipment_matters(drift, first, last):
        lines.append(
            f"If all recordings had been made with the same equipment, the two rejection rates would be about "
            f"{percent(first.like_frr.value)} and {percent(last.like_frr.value)}."
        )
    if drift.verdict is Verdict.FALLS and (last.frr.value or 0) <= (first.frr.value or 0):
        lines += ["So the rejections have not risen here, though the scores fall.", *_scores(drift)]
    return lines


def _equipment_matters(drift: Drift, *bands: BandRejections) -> bool:
    """Without a fall in scores or a change of equipment, a gap between the two kinds of rate is most likely chance."""
    if not drift.equipment or drift.verdict is Verdict.INSEPARABLE:
        return False
    gaps = [abs((own.frr.value or 0) - own.like_frr.value) for own in bands if own.like_frr.value is not None]
    is_notable = len(gaps) == len(bands) and max(gaps) >= NOTABLE_GAP
    return is_notable and (drift.verdict is Verdict.FALLS or bool(drift.equipment.changed))


def _scores(drift: Drift) -> list[str]:
    levels = [own.mean_score for band, own in drift.by_lapse.items() if isinstance(band, Band)]
    if drift.verdict is not Verdict.FALLS or not levels:
        return []
    return [
        f"A person's score against their own earlier recording starts at about {levels[0]:.3g}, and falls by about "
        f"{-(drift.score_per_decade.value or 0):.2g} every ten years."
    ]


def equipment_share(drift: Drift) -> float | None:
    """The equipment's percentage of the fall in scores. None if that fall could be chance, or cannot be split."""
    whole, part = drift.score_per_decade_unadjusted, drift.equipment.score_per_decade.value if drift.equipment else None
    if part is None or not whole.value or whole.high >= 0:
        return None
    return min(max(100 * part / whole.value, 0), 100)


def _cause(drift: Drift) -> list[str]:
    equipment, share = drift.equipment, equipment_share(drift)
    if drift.verdict is Verdict.INSEPARABLE and equipment:
        return [
            f"The recordings' {listed(equipment.changed)} changed in step with the years, so either the equipment or "
            "the voices could be behind any rise in errors."
        ]
    if drift.verdict is Verdict.FALLS:
        if not equipment:
            return ["Nothing is known about the recording equipment, so ageing cannot be separated from it."]
        if share is None or share < 5:
            return [
                "Mixed equipment can add errors at any number of years. But a person's recordings sound less and less "
                "alike as the years pass, even with unchanged equipment."
            ]
        if equipment.score_per_decade.high >= 0:  # the equipment's part could be chance
            return [f"Differences in recording equipment may explain about {share:.0f}% of the fall in scores."]
        return [
            "Rejections rise because the scores, which say how alike two recordings sound, fall with the years. Ageing "
            f"explains about {100 - share:.0f}% of that fall, and changes of equipment explain the rest."
        ]
    if drift.verdict is not Verdict.NOT_ESTABLISHED:
        return []
    if share is None:
        return ["Any change with the years is small enough to be chance."]
    return [
        f"Differences in recording equipment explain {'all' if share > 95 else f'about {share:.0f}%'} of the fall in "
        "scores. Once the equipment is allowed for, what is left could be chance."
    ]


def _basis(drift: Drift) -> str:
    if drift.verdict is Verdict.TOO_FEW:
        return (
            f"An answer takes {FEWEST_SPEAKERS} people whose recordings lie different numbers of years apart, and this "
            f"data has {drift.speakers or 'none'}."
        )
    basis = (
        f"This answer rests on the {people(drift.speakers)} who were recorded at three or more different times. It "
        f"covers recordings up to about {years(drift.supported_lapse)} apart"
    )
    if drift.longest_lapse and years(drift.longest_lapse) != years(drift.supported_lapse):
        basis += ". The few recordings that lie further apart cannot show what happens later"
    if drift.verdict is Verdict.NOT_ESTABLISHED:
        return f"{basis}. More data might still reveal ageing."
    return f"{basis}."


def advice(drift: Drift) -> list[str]:
    if drift.verdict in CURES:
        return [CURES[drift.verdict]]
    if drift.verdict is Verdict.FALLS:
        return [*_re_enrolment(drift), *[NAME_THE_EQUIPMENT] * (not drift.equipment)]
    if _equipment_explains_a_fall(drift):
        return ["Keep the recording equipment the same, and enrol people again when it changes."]
    return [
        "This data gives no reason to have people enrol again, with a new recording, because of ageing.",
        "For a firmer answer, add more people, or recordings that lie more years apart.",
    ]


def _re_enrolment(drift: Drift) -> list[str]:
    """When to enrol again: for unchanged equipment if possible, and also for the real equipment if that is sooner."""
    if not (found := drift.re_enrol) or not drift.curve:
        return ["To learn when people should enrol again, give a threshold, or add impostor trials."]
    limit, if_same = f"{found.max_frr:g}%", ", if the equipment stays the same" * bool(drift.equipment)
    if found.passed is Passed.FROM_THE_START:
        if (shortest := drift.curve.lapse[0] or 0) >= 1:
            return [
                f"Have people enrol again, with a new recording, sooner than every {years(shortest)}. That is the "
                f"shortest time in this data, and false rejections are already above {limit} by then."
            ]
        return [
            f"Use a better speaker model, longer recordings or a lower threshold: false rejections are above {limit} "
            "from the start. Having people enrol again, with a new recording, removes only the rise with the years."
        ]
    if band := _passed_sooner(drift, found):
        return [
            f"False rejections are already above {limit} for recordings {band_years(band)} apart{if_same}. Have people "
            "enrol again, with a new recording, before that, or use a better speaker model."
        ]
    if found.passed is Passed.REACHED and found.years.value is not None:
        line = (
            f"Have people enrol again, with a new recording, after about {years(found.years.value)}. That is when "
            f"false rejections are predicted to pass {limit}{if_same}."
        )
    else:
        doubt = f", though at worst they could pass it after {years(found.years.low)}" if found.years.low > 0 else ""
        if found.years.low == 0 or not found.years.interval:
            doubt = ", though that prediction is uncertain"
        line = (
            f"People need not enrol again for {years(drift.supported_lapse)}{if_same}. False rejections are predicted "
            f"to stay under {limit} for that long{doubt}."
        )
    return [line + _with_real_equipment(drift, found)]


def _passed_sooner(drift: Drift, found: ReEnrolment) -> Band | None:
    """The first band whose observed rejections contradict the prediction that they are still under the limit."""
    predicted = drift.supported_lapse if found.years.value is None else found.years.value
    for band, own in quoted_bands(drift).items():
        if (own.lapse or 0) < predicted and (own.like_frr if drift.equipment else own.frr).low > found.max_frr:
            return band
    return None


def _with_real_equipment(drift: Drift, like: ReEnrolment) -> str:
    real = drift.re_enrol_unadjusted
    if not (drift.equipment and real) or real.passed is Passed.NOT_REACHED:
        return ""
    if real.passed is Passed.FROM_THE_START:
        return " With equipment as mixed as in this data, they are above that even at the shortest times."
    after, unchanged = real.years.value or 0, like.years.value or drift.supported_lapse
    is_sooner = after < unchanged and years(after) != years(unchanged)
    return f" With equipment as mixed as in this data, they pass it after about {years(after)}." * is_sooner
