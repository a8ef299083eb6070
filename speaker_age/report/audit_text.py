"""An audit in words: what was found, the evidence, and what to do about it."""

from collections import Counter
from collections.abc import Iterable, Sequence
from textwrap import fill

from speaker_age.errors import examples
from speaker_age.listing import in_a_row
from speaker_age.protocol.trials import GENDERS
from speaker_age.report.table import Column, Table, printable
from speaker_age.report.talker_text import WHY
from speaker_age.report.words import counted
from speaker_age.systems.audit.findings import Action, Audit, Excerpt, Finding, Kind, Unchecked

MOST_SHOWN = 20  # findings of each kind, on a screen or a page
WHAT_IT_IS = "The audit compares the voice in each recording with the name that the manifest gives it."
WHERE_TO_LISTEN = (
    "The file audit.csv says which files to listen to, and at what times. It names people, even if this report does "
    "not."
)
TITLES = {
    Kind.MISFILED: "Recordings that sound like another person in the collection",
    Kind.SAME_VOICE: "Pairs of names that seem to be one person",
    Kind.TWO_VOICES: "Names that seem to cover two people",
    Kind.UNLIKE: "Recordings that do not sound like the person's other recordings",
    Kind.GENDER: "People whose voice does not fit their listed gender",
    Kind.NO_SPEECH: "Recordings without speech",
    Kind.UNDECIDED: "Recordings of several talkers, in which the listed person was not found",
    Kind.OTHER_TALKERS: "Recordings in which someone else talks too",
    Kind.DROPPED: "Recordings that the manifest says to drop",
}
BRIEFLY = {  # what is counted, and what is the matter with it
    Kind.MISFILED: ("recording", "that may be filed under the wrong name"),
    Kind.SAME_VOICE: ("voice", "under two names"),
    Kind.TWO_VOICES: ("name", "that may cover two people"),
    Kind.UNLIKE: ("recording", "unlike the person's others"),
    Kind.GENDER: ("listed gender", "that may be wrong"),
    Kind.NO_SPEECH: ("recording", "without speech"),
    Kind.UNDECIDED: ("recording", "of several talkers in which the person was not found"),
    Kind.OTHER_TALKERS: ("recording", "from which other talkers were cut"),
}
ACTIONS = {
    Action.KEPT: "kept",
    Action.LEFT_OUT: "left out",
    Action.NOT_IMPOSTORS: "kept as two people, but never tested against each other",
    Action.TRIMMED: "cut to the listed person's speech",
}
ADVICE = {
    Kind.MISFILED: "Correct the speaker in the manifest. If the name is right, write keep in the column audit.",
    Kind.SAME_VOICE: "If they are one person, give them one name in the manifest. If they are two, write distinct in "
    "the column audit, in any row of either.",
    Kind.TWO_VOICES: "If they are two people, give them two names in the manifest. Strong ageing or other equipment "
    "can sound like this too. If it is one person, write keep in the column audit.",
    Kind.UNLIKE: "Strong ageing or other equipment can sound like this. If it is someone else, write drop in the "
    "manifest's column audit. If someone else speaks in a part of it, name a file of labels in the column turns_file. "
    "If the name is right, write keep in the column audit.",
    Kind.GENDER: "Correct the gender in the manifest. If it is right, write keep in the column audit, in any row of "
    "this person.",
    Kind.NO_SPEECH: "If the file does hold this person's speech, write keep in the manifest's column audit, and all of "
    "its sound is used. If the speech is in one part or channel, give that in the manifest instead.",
    Kind.UNDECIDED: "Name the right talker in the manifest's column own_talker. To use the whole recording, write keep "
    "in the column audit.",
    Kind.OTHER_TALKERS: "In audit.csv, compare_with has the talker who was kept, and listen has those who were "
    "removed. If the wrong talker was kept, name the right one in the manifest's column own_talker. To use the whole "
    "recording, write keep in the column audit.",
    Kind.DROPPED: "To use the recording again, clear its cell in the manifest's column audit.",
}
UNCHECKED = {
    Unchecked.ONE_NAME: "The names were not checked, because that takes recordings of two people or more.",
    Unchecked.NO_REPEATS: "Nobody has two recordings, so no recording could be compared with its person's others.",
    Unchecked.NAMES_OVERLAP: "The names and genders were not checked, because recordings of one name are hardly more "
    "alike than those of two names. Either the speaker model cannot tell these voices apart, or many names are wrong.",
    Unchecked.FEW_OF_A_GENDER: "The genders were not checked, because there are too few adults of one of them.",
    Unchecked.GENDERS_OVERLAP: "The genders were not checked, because these embeddings hardly tell men from women.",
}


def evidence(found: Finding) -> str:
    """A finding's evidence. It names people but no recording or file, so that an anonymised report can show it."""
    own = f"{counted(len(found.own_recordings), 'other recording')} of {found.speaker}"
    other = f"{counted(len(found.other_recordings), 'recording')} of {found.other_speaker}"
    match found.kind:
        case Kind.MISFILED:
            return (
                f"The voice scores {found.other_score:z.2f} against {other}, but only {found.own_score:z.2f} against "
                f"{own}. Against the next most similar people it scores about {found.stranger_score:z.2f}."
            )
        case Kind.SAME_VOICE:
            return (
                f"The voice of {found.speaker} scores {found.other_score:z.2f} against {other}. "
                f"Against the next most similar people it scores about {found.stranger_score:z.2f}."
            )
        case Kind.TWO_VOICES:
            return f"These recordings are like each other, but score only {found.own_score:z.2f} against {own}."
        case Kind.UNLIKE if not found.own_recordings:
            return (
                f"The two sessions of {found.speaker} score only {found.own_score:z.2f} against each other. Either may "
                "be the odd one, and neither is clearly anyone else's."
            )
        case Kind.UNLIKE:
            return f"The voice scores only {found.own_score:z.2f} against {own}, and is not clearly anyone else's."
        case Kind.GENDER:
            listed, heard = (GENDERS[gender] for gender in sorted("mf", key=found.listed_gender.__ne__))
            return (
                f"{found.speaker} is listed as {listed}, but sounds like the {heard} speakers. The voice is "
                f"{found.gender_deviations:.1f} standard deviations away from the other {listed} speakers."
            )
        case Kind.UNDECIDED if found.talker_reason:
            why = WHY[found.talker_reason]
            return f"It has {found.talkers} talkers. It cannot be told which is the listed person, because {why}."
        case Kind.OTHER_TALKERS if found.talker_reason:
            return (
                f"It has {found.talkers} talkers, and {found.other_talkers_seconds:.0f} s of the others' speech were "
                f"removed. The remaining talker is taken to be the listed person, because {WHY[found.talker_reason]}."
            )
        case Kind.NO_SPEECH:
            return "The recording holds no speech, or too little for the speaker model."
    return "The manifest's column audit says drop."


def scale_note(audit: Audit) -> list[str]:
    if not (scale := audit.scale):
        return []
    genuine = "" if scale.genuine is None else f", and two recordings of one person {scale.genuine:z.2f}"
    return [
        "A score says how alike two voices are. In this collection, recordings of two different people typically score "
        f"{scale.impostor:z.2f}{genuine}."
    ]


def summary(audit: Audit) -> list[str]:
    """What was found and done, in counts; then what could not be checked."""
    lines = []
    for kind, title in TITLES.items():
        counts = Counter[str]()
        for found in (found for found in audit.findings if found.kind is kind):
            counts[_action(found)] += _size(found)
        if counts:
            lines.append(f"{title}: {' and '.join(f'{count} ({action})' for action, count in counts.items())}.")
    size = f"{counted(audit.recordings, 'recording')} of {counted(audit.speakers, 'speaker')}"
    nothing = [f"The audit found nothing wrong in {size}."] if names_were_checked(audit) and not lines else []
    return [*nothing, *lines, *(UNCHECKED[reason] for reason in audit.unchecked)]


def _size(found: Finding) -> int:
    """A finding about people counts once, and any other once for each recording."""
    return 1 if found.kind in (Kind.SAME_VOICE, Kind.TWO_VOICES, Kind.GENDER) else len(found.recordings)


def names_were_checked(audit: Audit) -> bool:
    return not {Unchecked.ONE_NAME, Unchecked.NAMES_OVERLAP}.intersection(audit.unchecked)


def _open_findings(audit: Audit) -> list[Finding]:
    """The findings on which the user has not yet ruled."""
    return [found for found in audit.findings if found.kind in BRIEFLY and not found.overruled]


def needs_listening(audit: Audit) -> bool:
    return any(found.kind is not Kind.OTHER_TALKERS for found in _open_findings(audit))


def brief(audit: Audit) -> list[str]:
    """The audit's sentences for the report's first screen."""
    counts = Counter[Kind]()
    for found in _open_findings(audit):
        counts[found.kind] += _size(found)
    lines = [UNCHECKED[Unchecked.NAMES_OVERLAP]] * (Unchecked.NAMES_OVERLAP in audit.unchecked)
    if phrases := [
        f"{counted(counts[kind], noun)} {matter}" for kind, (noun, matter) in BRIEFLY.items() if counts[kind]
    ]:
        left_out = sum(len(found.recordings) for found in audit.findings if found.action is Action.LEFT_OUT)
        done = f" {counted(left_out, 'recording was', 'recordings were')} left out." * bool(left_out)
        lines.append(f"A check of the voices found {in_a_row(phrases)}.{done}")
    return lines


def sheet(audit: Audit) -> Table:
    """The table audit.csv. A cell lists recordings with spaces between them, since their ids hold no spaces."""
    titles = "problem action speaker recordings other_speaker own_score other_score evidence listen compare_with advice"
    rows = [
        [
            *(found.kind, found.action, found.speaker, " ".join(sorted(found.recordings)), found.other_speaker),
            *(None if score is None else round(score, 2) for score in (found.own_score, found.other_score)),
            *(evidence(found), _places(found.listen), _places(found.compare_with)),
            "The manifest overrules this." if found.overruled else ADVICE[found.kind],
        ]
        for found in audit.findings
    ]
    return Table(list(map(Column, titles.split())), rows)


def tables(audit: Audit) -> list[tuple[str, Table, str]]:
    """For each kind of finding: a title, a table of the first findings, and the advice."""
    columns = list(map(Column, ("person", "recordings", "evidence", "what was done")))
    return [
        (
            TITLES[kind],
            Table(columns, [[found.speaker, _named(found), evidence(found), _action(found)] for found in shown], more),
            ADVICE[kind],
        )
        for kind, shown, more in _by_kind(audit)
    ]


def as_text(audit: Audit) -> str:
    blocks = [[*summary(audit), *scale_note(audit)]]
    for kind, shown, more in _by_kind(audit):
        lines = [TITLES[kind]]
        for found in shown:
            lines += [f"  {found.speaker}: {_named(found)} ({_action(found)})", f"    {evidence(found)}"]
            for label, excerpts in (("Listen to", found.listen), ("Compare with", found.compare_with)):
                lines += [f"    {label} {_place(excerpt)}" for excerpt in excerpts]
        advice = fill(f"{ADVICE[kind]} {more}", 116, initial_indent="  ", subsequent_indent="  ")
        blocks.append([*lines, *advice.splitlines()])
    return "\n\n".join("\n".join(map(printable, lines)) for lines in blocks)


def _by_kind(audit: Audit) -> Iterable[tuple[Kind, Sequence[Finding], str]]:
    for kind in Kind:
        if own := [found for found in audit.findings if found.kind is kind]:
            more = f"These are the first {MOST_SHOWN} of {len(own)}. audit-data --csv writes them all to a file."
            yield kind, own[:MOST_SHOWN], more if len(own) > MOST_SHOWN else ""


def _named(found: Finding) -> str:
    """A finding's recordings by their ids, or only their number in an anonymised report, where the ids are blank."""
    return examples(found.recordings, 3) if all(found.recordings) else counted(len(found.recordings), "recording")


def _action(found: Finding) -> str:
    return "kept, as the manifest says" if found.overruled else ACTIONS[found.action]


def _places(excerpts: Iterable[Excerpt]) -> str:
    return "; ".join(map(_place, excerpts))


def _place(excerpt: Excerpt) -> str:
    talker = f"{excerpt.talker} in " if excerpt.talker else ""
    channel = f", channel {excerpt.channel}," if excerpt.channel else ""
    end = "the end" if excerpt.end is None else _clock(excerpt.end)
    return f"{talker}{excerpt.file}{channel} from {_clock(excerpt.start)} to {end}"


def _clock(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}" if minutes >= 60 else f"{minutes}:{rest:02}"
