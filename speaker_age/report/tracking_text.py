"""A summary of tracking as sentences and tables, for the terminal."""

from collections.abc import Sequence

from speaker_age.metrics.summary import Summary
from speaker_age.report.text import align, cell, flaw_notes

MOST_LISTED = 10
SYSTEMS = ("static", "tracked", "shuffled")


def _policy(found: Summary) -> str:
    source = "as given"
    if found["asked_far"]:
        source = f"for a FAR of {found['asked_far']:g}%; each trial's own was set without its speakers"
    least = found["update_threshold"]
    updates = {
        "accepted": "An update needs " + ("a stricter score." if least is None else f"a score of {least:g} as well."),
        "verified": "Every genuine visit updates.",
        "none": "Nothing updates.",
    }
    return f"Threshold {found['threshold']:.12g}, {source}. {updates[found['update']]}"


def _headlines(found: Summary) -> list[str]:
    lines = [f"Data: {found['origin']}"] if found["origin"] else []
    lines += [
        _policy(found),
        f"{found['attempts']} attempts and {found['probes']} probes on {found['models']} templates: "
        f"{found['accepted']['tracked']} attempts accepted ({found['accepted']['static']} by static templates), "
        f"{found['updates']} updates.",
    ]
    if checks := found["identity_checks"]:
        lines.append(
            f"{checks['checks']} identities were checked by other means, in {checks['share']:.1f}% of the attempts; "
            f"{checks['genuine']} were genuine."
        )
    if impostors := found["impostors"]:
        lines.append(
            f"Impostors tried {impostors['histories']} templates, and joined {impostors['joined']}, or "
            f"{cell(impostors, 'share', 2)}%. They passed {impostors['passed']['tracked']} tracked templates, and "
            f"{impostors['passed']['static']} static ones."
        )
    return lines


def _errors(found: Summary, name: str, caption: str, digits: int) -> str:
    long_lapse = f"{found['long_lapse']['years']:g} or more"
    parts = found["by_lapse"] | {long_lapse: found["long_lapse"], "all": found["all"]}
    rows = [
        [
            years,
            str(part["trials"]),
            *(cell(part, system, digits) for system in SYSTEMS),
            cell(part["against_static"], "ratio", 2),
        ]
        for years, both in parts.items()
        if (part := both[name])
    ]
    return f"{caption}, in percent:\n{align([['years', 'trials', *SYSTEMS, 'tracked/static'], *rows])}" if rows else ""


def _listing(caption: str, headings: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    if not rows:
        return f"{caption}: none."
    rest = f"\nand {len(rows) - MOST_LISTED} more, which --json lists" * (len(rows) > MOST_LISTED)
    return f"{caption}:\n{align([headings, *rows[:MOST_LISTED]])}{rest}"


def _impostors(impostors: Summary) -> str:
    rows = [
        [
            case["model"],
            case["updates"][0]["test"],
            f"{case['updates'][0]['date']:.2f}",
            str(len(case["updates"])),
            *(f"{n['tracked']} ({n['static']}) of {n['trials']}" for n in case["accepted_afterwards"].values()),
        ]
        for case in impostors["cases"]
    ]
    caption = "Impostors' updates" + ", and who was accepted afterwards (by the static template)" * bool(rows)
    return _listing(caption, ["model", "first", "date", "updates", "genuine", "same impostor", "others"], rows)


def _lockouts(found: Summary) -> str:
    people = {name: len({run["model"] for run in runs}) for name, runs in found["locked_out"].items()}
    rows = [
        [
            run["model"],
            str(run["visits"]),
            f"{run['since']:.2f}",
            "now" if run["until"] is None else f"{run['until']:.2f}",
        ]
        for run in sorted(found["locked_out"]["tracked"], key=lambda run: -run["visits"])
    ]
    caption = (
        f"Locked out for {found['lockout']} visits or more, by {people['tracked']} templates "
        f"({people['static']} static ones)"
    )
    return _listing(caption, ["model", "visits", "since", "until"], rows) if rows else f"{caption}."


def _footnotes(found: Summary) -> list[str]:
    notes = [
        "[95% intervals] are over speakers, and take the thresholds as fixed. Shuffled: each model's visits in a "
        "random order."
        if any(found["all"].values())
        else "The trials have no labels, so no errors are counted, and every rejection counts towards a lock-out."
    ]
    if not found["attempts"] + found["probes"]:
        notes = []
    counted = {
        "models_by_age": "models have ages in the place of dates; an impostor comes when the model is as old.",
        "before_enrolment": "trials are dated before their enrolment: they meet it alone, and never update it.",
        "undated_probes": "probes by other speakers have no date, and meet the final template.",
    }
    notes += [f"{found[name]} {text}" for name, text in counted.items() if found[name]]
    return notes + [f"WARNING: {flaw}" for flaw in flaw_notes("These scores", found)]


def as_text(found: Summary) -> str:
    due = [[row["model"], row["reason"], f"{row['last_update']:.2f}"] for row in found["due"]]
    blocks = [
        "\n".join(_headlines(found)),
        _errors(found, "frr", "False rejections", 1),
        _errors(found, "far", "False accepts", 3),
        _impostors(found["impostors"]) if found["impostors"] else "",
        _lockouts(found),
        _listing("Due to enrol again", ["model", "reason", "last update"], due),
        "\n".join(_footnotes(found)),
    ]
    return "\n\n".join(filter(None, blocks))
