"""A plan for enrolling again, as sentences and tables."""

from functools import partial

from speaker_age.listing import in_a_row
from speaker_age.metrics.figures import as_json, json_text
from speaker_age.metrics.intervals import FEWEST_TRIALS
from speaker_age.report import drift_log_text
from speaker_age.report.table import Column, Table, Worded
from speaker_age.report.words import band_years, people, threshold_text, with_interval
from speaker_age.systems.enrolment.due import COMING_YEARS
from speaker_age.systems.enrolment.policies import SAG_VISITS, Action, Policy, Trigger
from speaker_age.systems.enrolment.results import Basis, Outcome, Plan

DUE_SHOWN = 10
BASES = {Basis.OBSERVED: "the log", Basis.REPLAYED: "real scores", Basis.MODELLED: "a model"}
TERMS = (
    "A template is the stored voice that a person's later visits are compared with. To enrol again is to make a new "
    "one, which either replaces the old template or is kept beside it. A false rejection is a visit at which the "
    "right person is turned away. Square brackets hold 95% intervals: the range in which the true value probably "
    "lies."
)


def describe(policy: Policy) -> str:
    if policy.action is Action.THRESHOLD:
        return "never enrol again, but let the threshold depend on the years"
    action, setting = "add a template" if policy.action is Action.ADD else "replace the template", policy.setting or 0
    match policy.trigger:
        case Trigger.NEVER:
            return "never enrol again"
        case Trigger.AS_LOGGED:
            return "what happened in the log"
        case Trigger.YEARS if setting < 1:
            return f"{action} every {12 * setting:g} months"
        case Trigger.YEARS:
            return f"{action} every {'year' if setting == 1 else f'{setting:g} years'}"
        case Trigger.SAG:
            level = f"the threshold + {setting:g}" if setting else "the threshold"
            return f"{action} when the last {SAG_VISITS} scores average under {level}"
    return f"{action} after {'a rejection' if setting == 1 else f'{setting:g} rejections in a row'}"


def _effect(chosen: Outcome, plan: Plan) -> str:
    cost = f"{chosen.re_enrolments_a_year.value:.1f} re-enrolments a year for every 100 people"
    return (
        f"{describe(chosen.policy)}. The right person is then rejected at {chosen.frr.value:.1f}% of visits, against "
        f"{plan.never.frr.value:.1f}% if nobody enrols again. It needs "
        f"{cost if chosen.policy.enrols else 'no re-enrolments'}."
    )


def headlines(plan: Plan) -> list[str]:
    budget = f"a budget of {plan.budget:g} re-enrolments a year for every 100 people"
    if plan.recommended:
        lines = [f"Recommended, for {budget}: {_effect(plan.recommended, plan)}"]
    else:
        lines = [
            f"{f'Within {budget}, no' if plan.best else 'No'} policy is shown to do better than keeping the first "
            f"enrolment, with which the right person is rejected at {plan.never.frr.value:.1f}% of visits."
        ]
    if plan.best and plan.best != plan.recommended:
        lines.append(f"The best policy with no limit on the budget: {_effect(plan.best, plan)}")
    far = "unknown, for lack of impostor trials" if plan.far.value is None else with_interval(plan.far, 2, "%")
    lines.append(
        "Every policy accepts the same share of impostors as a single template does at the threshold "
        f"{threshold_text(plan.threshold)}. That share is {far}. The figures rest on {plan.visits:,} visits by "
        f"{people(plan.people)}, up to {plan.supported_lapse:.3g} years after they enrolled."
    )
    return lines


def policies_table(plan: Plan) -> Table:
    columns = [
        Column("policy"),
        Column("basis", "worked out from"),
        Column("re_enrolments_a_year", "re-enrolments a year for 100 people", 1),
        Column("re_enrolments_in_100_visits", "re-enrolments in 100 visits", 1),
        Column("frr", "false rejections %", 1),
        Column("ratio", "rejections, as a fraction of those with no re-enrolment", 2),
    ]
    rows = [
        [describe(own.policy), Worded(own.basis, BASES[own.basis]), *(getattr(own, each.name) for each in columns[2:])]
        for own in plan.policies
    ]
    return Table(columns, rows, "What each policy costs, and the false rejections that it leaves")


def thresholds_table(plan: Plan) -> Table:
    columns = [
        Column("lapse", "time since enrolment"),
        Column("threshold"),
        Column("far", "impostors accepted %", 2),
        Column("share_of_visits", "share of visits %", 1),
        Column("frr", "false rejections %", 1),
        Column("fixed_frr", "false rejections % with a fixed threshold", 1),
    ]
    rows = [
        [Worded(band, band_years(band)), Worded(own.threshold, threshold_text(own.threshold))]
        + [getattr(own, column.name) for column in columns[2:]]
        for band, own in plan.lapse_thresholds.items()
    ]
    return Table(columns, rows, "The thresholds for the policy in which the threshold depends on the years")


def due_table(plan: Plan) -> Table:
    columns = [
        Column("person"),
        Column("lapse", "years since enrolment", 1),
        Column("predicted_frr", "predicted false rejections %", 0),
        *[Column("expected_rejections", "expected rejections", 1)] * bool(plan.log),
    ]
    rows = [[getattr(own, column.name) for column in columns] for own in plan.due or ()]
    caption = (
        f"Who should enrol again first. The {len(rows)} people on this list are expected to have "
        f"{plan.due_share_of_rejections or 0:.0f}% of all false rejections in the next {COMING_YEARS} years"
    )
    return Table(columns, rows, caption)


def _basis(plan: Plan) -> list[str]:
    if plan.never.basis is Basis.REPLAYED:
        lines = [
            "The policies were replayed on real scores: each person's sessions were taken as visits, in order of time."
        ]
        if plan.people_left_out:
            lines.append(
                f"The replay leaves out {people(plan.people_left_out)}, who lack three sessions that were all scored "
                "against each other."
            )
        return lines
    lines = [
        "These scores do not show what a newer template would have scored, so the policies are modelled. In the model, "
        "people come on their real dates, and their scores vary around straight lines fitted to their real scores."
    ]
    if not plan.enrolment_effect_known:
        lines.append(
            "Some people may score low only because their enrolment was poor, but too few people enrolled again to "
            "show that. So the model assumes that a new template undoes only the ageing, and the real gains may be "
            "larger."
        )
    if plan.template_thresholds:
        lines.append(
            "The model assumes that a poor visit scores poorly against all of a person's templates, so it may "
            "understate the gain from adding templates."
        )
    return lines


def notes(plan: Plan) -> list[str]:
    lines = [TERMS, *_basis(plan)]
    lines.append(
        'People enrol again only when they visit. So "every year" means at the first visit after a year has passed, '
        "which costs less than one re-enrolment a year for each person."
    )
    lines.append("Check the person's identity at each re-enrolment, or an impostor who is rejected becomes the user.")
    if shared := plan.template_thresholds:
        lines.append(
            "Each added template gives an impostor another chance, so the threshold must rise with their number. For 1 "
            f"to {len(shared)} templates, a visit's best score must reach {in_a_row(map(threshold_text, shared))}. "
            "After that, a new template replaces the oldest."
        )
    else:
        lack = "There are no impostor trials to measure that with."
        if plan.nontargets:
            lack = (
                f"Measuring that takes {FEWEST_TRIALS} accepted impostors, and these {plan.nontargets} impostor trials "
                f"have {plan.false_accepts}. A higher --far would accept more."
            )
        lines.append(
            "Two kinds of policy were not tried: adding templates, and a threshold that depends on the years. Both "
            f"change how many impostors get in. {lack} You can add impostor trials, such as attempts scored against "
            "other users' templates."
        )
    if any(own.policy.action is Action.THRESHOLD and not own.helps for own in plan.policies):
        lines.append("A threshold that depends on the years is not shown to do better overall than a fixed one.")
    if heavy := plan.heavy_user:
        lines.append(
            f"{heavy.person} made {heavy.share_of_visits:.0f}% of all visits, and so sways every rate of false "
            "rejections and widens its interval. If that is a test account, take it out and plan again."
        )
        if plan.never.basis is Basis.MODELLED:
            lines.append(f"The modelled rows give {heavy.person}'s visits the scores of a typical person.")
    if plan.due is None:
        lines.append("Nobody is listed as due, because the log hides when some users last enrolled.")
    lines += drift_log_text.sentences(plan.log) if plan.log else []
    return [*lines, *map(str, plan.outliers), *(f"WARNING: {flaw}" for flaw in plan.flaws)]


def as_text(plan: Plan, origin: str) -> str:
    tables = [policies_table(plan), thresholds_table(plan), due_table(plan).head(DUE_SHOWN)]
    more = [f"The first {DUE_SHOWN} are shown. --json and --plots give them all."] * (len(plan.due or ()) > DUE_SHOWN)
    blocks = [[f"Data: {origin}"] * bool(origin) + headlines(plan), *([table.text()] for table in tables if table)]
    blocks[-1] += more
    return "\n\n".join("\n".join(lines) for lines in [*blocks, notes(plan)])


def as_json_text(plan: Plan, origin: str) -> str:
    return json_text(as_json(plan) | {"findings": headlines(plan), "notes": notes(plan), "origin": origin})


@as_json.register
def _outcome_as_json(result: Outcome) -> dict[str, object]:
    fields = dict(vars(result))
    return as_json({"policy": describe(fields.pop("policy"))} | vars(result.policy) | fields)


def plan_files(plan: Plan, origin: str) -> dict[str, bytes]:
    from speaker_age.report.enrolment_plot import draw_policies  # matplotlib takes a second to load
    from speaker_age.report.plots import draw_row

    files = dict(zip(("plan.pdf", "plan.png"), draw_row([partial(draw_policies, plan=plan)], origin), strict=True))
    tables = {
        "policies.csv": policies_table(plan),
        "thresholds.csv": thresholds_table(plan),
        "due.csv": due_table(plan),
    }
    files |= {name: table.labelled({}, {"origin": origin}).csv() for name, table in tables.items() if table}
    texts = {"plan.json": as_json_text(plan, origin), "plan.txt": as_text(plan, origin)}
    return files | {name: f"{text}\n".encode() for name, text in texts.items()}
