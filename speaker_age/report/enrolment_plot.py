"""The plot of a plan: what each policy costs against the rejections that it leaves."""

from matplotlib.axes import Axes

from speaker_age.systems.enrolment.policies import Action, Trigger
from speaker_age.systems.enrolment.results import Plan

SERIES = {  # label, colour and marker
    Trigger.YEARS: ("every few years", "C0", "o"),
    Trigger.SAG: ("when scores get low", "C1", "s"),
    Trigger.REJECTIONS: ("after rejections", "C2", "D"),
    Trigger.NEVER: ("never", "C6", "o"),
    Trigger.AS_LOGGED: ("as in the log", "C3", "P"),
}


def draw_policies(axes: Axes, plan: Plan) -> None:
    """Draw each policy as a point. The point is hollow if the policy adds a template."""
    costed = [own for own in plan.policies if own.re_enrolments_a_year.value is not None]
    for trigger, action in dict.fromkeys((own.policy.trigger, own.policy.action) for own in costed):
        rows = [own for own in costed if (own.policy.trigger, own.policy.action) == (trigger, action)]
        label, colour, marker = (
            ("threshold depends on years", "C7", "v") if action is Action.THRESHOLD else SERIES[trigger]
        )
        if action in (Action.ADD, Action.REPLACE) and trigger is not Trigger.AS_LOGGED:
            label = f"{action} {label}"
        costs, rates = [own.re_enrolments_a_year.value or 0 for own in rows], [own.frr.value or 0 for own in rows]
        face, dashes = ("white", "--") if action is Action.ADD else (colour, "-")
        axes.plot(costs, rates, dashes, color=colour, marker=marker, markerfacecolor=face, linewidth=0.8, label=label)
        axes.vlines(costs, [own.frr.low for own in rows], [own.frr.high for own in rows], colour, linewidth=0.6)
    if chosen := plan.recommended:
        place = chosen.re_enrolments_a_year.value or 0, chosen.frr.value or 0
        axes.plot(*place, "o", color="black", markersize=14, markerfacecolor="none", label="recommended")
    if plan.budget < axes.get_xlim()[1]:
        axes.axvline(plan.budget, color="black", linewidth=0.9, linestyle=":", label="budget")
    far = "" if plan.far.value is None else f"\nwith {plan.far.value:.2g}% of impostors accepted"
    axes.set(xlabel="Re-enrolments a year, for every 100 people", ylim=(0, None))
    axes.set_ylabel(f"False rejections (%), {plan.never.basis}{far}")
    axes.grid(axis="y")
    axes.legend(loc="lower center", bbox_to_anchor=(0.43, 1), ncols=3, fontsize=7, columnspacing=1)
