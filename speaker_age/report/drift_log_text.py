"""What was found in a verifier's log, and what was done about it, as sentences."""

import math

from speaker_age.errors import examples
from speaker_age.listing import in_a_row
from speaker_age.metrics.intervals import FEWEST_SPEAKERS
from speaker_age.metrics.logs.findings import MOST_VERSIONS, Jumps, LogFindings, Step
from speaker_age.report.table import MOST_DIGITS
from speaker_age.report.words import with_interval

NOTABLE_SHARING = 0.002  # of the visits; fewer are calls around midnight, and move no rate


def digits_for(size: float) -> int:
    """The decimals that show three digits of a change, since scores come in any scale."""
    return min(max(2 - math.floor(math.log10(abs(size))), 0), MOST_DIGITS)


def sentences(found: LogFindings) -> list[str]:
    return [*_visits(found), *_steps(found), *_impostors(found), *_leaving(found), *_re_enrolments(found)]


def brief(found: LogFindings) -> list[str]:
    """The sentences for the report's first screen, on what would have distorted the drift."""
    allowed_for = {
        "retries": found.retries,
        "upgrades that moved all scores": found.steps,
        "attempts by impostors": found.impostors,
        "users who left after a rejection": found.leaving.value,
    }
    present = [what for what, is_there in allowed_for.items() if is_there]
    lines = [f"The log holds {in_a_row(present)}. The measure of ageing allows for them."] if present else []
    return lines + ["Some users seem to have enrolled again without the log showing it."] * bool(found.jumps)


def _visits(found: LogFindings) -> list[str]:
    lines = []
    if found.retries:
        lines.append(
            f"The log has {found.visits} visits and {found.retries} retries. A visit is one person's attempts on one "
            "day. Only its first attempt counts, because people try again when they are rejected."
        )
    if found.sharing_a_date > NOTABLE_SHARING * found.visits:
        lines.append(
            f"{found.sharing_a_date} attempts share their user and date with another, and the log does not show "
            "whether they are retries. They count as visits, so any retries among them make false rejections seem "
            "more common. To tell them apart, give import-log dates with the day, or a column try."
        )
    if found.versions > MOST_VERSIONS and not any(step.version for step in found.steps):
        lines.append(
            f"The log names {found.versions} versions, and at most {MOST_VERSIONS} can be told apart. So "
            "upgrades were sought as sudden changes in the scores instead."
        )
    if found.squeezed:
        lines.append(
            "The scores crowd together at one end of their scale, as probabilities do. That can hide impostors and "
            "upgrades, so use the verifier's raw scores if you have them."
        )
    if not found.spreads:
        lines.append(
            "The figures do not allow for upgrades of the verifier, for impostors, or for users who left. That takes "
            f"{FEWEST_SPEAKERS} users who each came back at two different times, and scores that are not clipped."
        )
    return lines


def _step(step: Step) -> str:
    size = with_interval(step.size, digits_for(step.size.value or 1))
    spread = f", and their spread by a factor of {step.spread_ratio:.3g}" if step.spread_ratio else ""
    if step.version is None:
        return f"On about {step.date}, all scores changed in one step, by {size}{spread}, as after an upgrade."
    return f"With version {step.version}, from {step.date}, scores changed by {size}{spread}."


def _steps(found: LogFindings) -> list[str]:
    if not found.steps:
        return []
    return [
        *map(_step, found.steps),
        "Older scores are moved to the latest version's scale, so the threshold and every figure are for that version.",
    ]


def _impostors(found: LogFindings) -> list[str]:
    if impostors := found.impostors:
        return [
            f"About {impostors.share:.2g}% of the visits seem to be impostors': they score around "
            f"{impostors.mean_score:.3g}, however well the user usually scores. These {impostors.visits} visits are "
            "left out. A recording without the user's voice would look the same."
        ]
    if found.unexplained_low:
        return [
            f"{found.unexplained_low:.2g}% of the visits score far under the user's usual level, and the log cannot "
            "show whether they are impostors' or bad recordings. They count as the users' own. A column label would "
            "tell."
        ]
    return []


def _leaving(found: LogFindings) -> list[str]:
    lines = []
    if found.leaving.value:
        lines.append(
            f"After a visit in which they are not accepted, about {found.leaving.value:.0f}% of users leave for good. "
            "The drift and the predicted rejections are for everyone who enrolled, including those who left. So they "
            "are worse than the rejections observed among the users who stayed."
        )
    if found.enrolled_before_log:
        lines.append(
            f"{found.enrolled_before_log:.0f}% of the users enrolled over a year before the log begins. Whoever had "
            "left by then is missing from it and cannot be allowed for, so false rejections are probably higher than "
            "predicted."
        )
    return lines


def _re_enrolments(found: LogFindings) -> list[str]:
    lines = []
    if found.re_enrolments:
        lines.append(
            f"The log shows {found.re_enrolments} re-enrolments. The years are counted from each one, and the "
            "predicted rejections are for people who never enrol again."
        )
    return [*lines, *(_jumps(found.jumps) if found.jumps else ())]


def _jumps(jumps: Jumps) -> list[str]:
    clearest = examples([f"{user} on {date}" for user, date in jumps.examples])
    apparent = f"{jumps.apparent_per_decade:.{digits_for(jumps.apparent_per_decade or 1)}f}"
    outcome = (
        "The jumps follow rejections, so the drift and the predictions use each enrolment's visits only up to its "
        "first rejection."
        if jumps.follow_rejections
        else "The log cannot show when each jump came, so no drift and no time to enrol again are given. If people "
        "enrol again only after a rejection, give the verifier's own threshold, so that the earlier visits can be used."
    )
    return [
        "Some users' scores jump up and stay up, as if they had enrolled again while the log kept their first "
        f"enrolment date{f' (most clearly {clearest})' * bool(clearest)}. Such jumps hide part of the drift: all "
        "visits together "
        f"give only {apparent} units of the score a decade.",
        f"{outcome} To mend the log, give each attempt the date of the enrolment that it was scored against.",
    ]
