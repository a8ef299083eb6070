"""Training a back end from labelled vectors."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain, product

import numpy as np

from speaker_age.arrays import Floats, Ints
from speaker_age.errors import DataError, log
from speaker_age.limits import MAX_EMBEDDING_DIM, MAX_PLDA_DIM
from speaker_age.models.backends.backend import Backend, Choices, Compensation, SNorm
from speaker_age.models.backends.choice import LEAST_SPEAKERS, Panel, Verdict, choose
from speaker_age.models.backends.plda import Plda, estimate_covariances
from speaker_age.models.backends.transform import CentreParts, Lda, TooFewSpeakers, Transform, Whitening
from speaker_age.models.factors.eigenageing import Differences
from speaker_age.protocol.channel_control import Read, channel_control
from speaker_age.protocol.folds import shuffled_places
from speaker_age.protocol.labels import DataDir
from speaker_age.protocol.selection import ANY_AGE, NoAgeingPairs, Selection, select_chains, spread_sessions

METHODS = ("ageing", "lda", "plda", "cosine")
STRENGTHS = (0.0, 0.1, 0.3, 1.0, 3.0)
PLDA_STRENGTHS = (*STRENGTHS, 10.0, 100.0)
MOST_STRENGTH = 1e4  # beyond it, holding a speaker out is lost in rounding
LDA_DIM = 150
MOST_COHORT = 1000
# Up to 30 speakers are held out singly, and more in 16 folds, since each pair of folds needs a back end of its own
MOST_HELD_OUT_ALONE, FOLDS_OF_MANY = 30, 16
PANEL_SPEAKERS, PANEL_IMPOSTORS, PANEL_RECORDINGS, MOST_SESSIONS = 500, 200, 2000, 12


class NoVariation(DataError):
    """No speaker's vectors differ."""


@dataclass(frozen=True)
class BackendSettings:
    """A setting that is None is chosen by cross-validation."""

    method: str = "ageing"
    selection: Selection = ANY_AGE
    strength: float | None = None
    lda_dim: int | None = None  # 0 keeps all
    snorm: bool | None = False
    top_n: int = 0
    centre: bool = True
    leave_one_out: bool = False
    seed: int = 0
    channel_only: bool = False  # train the channel control of the method "ageing", which learns no ageing
    equipment: Sequence[str] = ()  # the covariates that name the equipment, for that control

    def options(self) -> list[Compensation]:
        """The compensations to choose among, the plainest first."""
        tried = PLDA_STRENGTHS if self.method == "plda" else STRENGTHS
        strengths = [0.0] if self.method == "cosine" else tried if self.strength is None else [self.strength]
        cuts = [False] if self.method != "lda" else [False, True] if self.lda_dim is None else [self.lda_dim > 0]
        snorms = [False, True] if self.snorm is None else [self.snorm]
        return [Compensation(*parts) for parts in product(strengths, cuts, snorms)]


def train_backend(data: DataDir, read: Read, settings: BackendSettings) -> tuple[Backend, list[str]]:
    """The back end, and the speakers who had a part in it."""
    if settings.method == "plda" and settings.leave_one_out and settings.snorm is None:
        raise DataError(
            "with PLDA and --leave-one-out, S-norm cannot be chosen by cross-validation, because each fold's scores "
            "could end up on a different scale; give --snorm or --no-snorm"
        )
    try:
        return _train(data, read, settings)
    except (NoAgeingPairs, NoVariation) as lack:
        if settings.strength:
            raise
        log.warning("nothing is compensated: %s", lack)
        cosine, speakers = _train(data, read, replace(settings, method="cosine"))
        why = lack.reason if isinstance(lack, NoAgeingPairs) else lack
        return replace(cosine, note=f"Nothing is compensated: {why}. {cosine.note}".strip()), speakers


def _train(data: DataDir, read: Read, settings: BackendSettings) -> tuple[Backend, list[str]]:
    options, nested = settings.options(), settings.leave_one_out
    panel = _panel_utterances(data, settings.seed) if len(options) > 1 else {}
    backend, speakers = _train_parts(data, read, settings, panel)
    choices, note = Choices.fixed(options[0], len(backend.speakers)), ""
    if len(options) > 1:
        verdict = Verdict()
        if panel:
            number = {speaker: index for index, speaker in enumerate(backend.speakers)}
            names = list(chain.from_iterable(panel.values()))
            owners = np.array([number[data.utt2spk[name]] for name in names])
            genders = [data.spk2gender.get(speaker, "") for speaker in backend.speakers]
            tried = replace(backend, choices=choices)
            choices, verdict = choose(tried, options, Panel(read(names), owners, genders), nested, settings.seed)
        note = _describe(choices, verdict)
    if not nested:
        whitening = backend.transform.whitening
        whitening = whitening and replace(whitening, rows=whitening.rows[:0], owners=whitening.owners[:0])
        backend = replace(backend, transform=replace(backend.transform, centre_parts=None, whitening=whitening))
        plda = backend.plda and Plda(backend.plda.covariances, backend.plda.vectors[:0], backend.plda.owners[:0])
        backend, choices = replace(backend, plda=plda, speakers=[]), Choices.fixed(choices.overall)
    return replace(backend, choices=choices, note=note), sorted(speakers)


def _train_parts(
    data: DataDir, read: Read, settings: BackendSettings, panel: Collection[str]
) -> tuple[Backend, set[str]]:
    """A back end with no compensation chosen yet, and the speakers it used. It can hold out at least the panel."""
    outsiders = data.spk2utt("background", "cohort")
    reference = outsiders or data.spk2utt("ageing")  # these speakers give the centre and the cohort
    if not reference:
        raise DataError(f"{data.path}: every speaker is an impostor, so none is left to train on")
    sums = np.array([read(names).sum(0, dtype=np.float64) for names in reference.values()])
    counts = np.array([len(names) for names in reference.values()])
    centre = settings.centre * sums.sum(0) / counts.sum()

    trained: dict[str, list[str]] = {}
    whitening = lda = plda = parts = normaliser = None
    if settings.method == "ageing":
        trained, read_chain = select_chains(data, settings.selection), read
        if settings.channel_only:
            trained, read_chain = channel_control(data, trained, read, settings.equipment)
        whitening = ageing_whitening([read_chain(names) for names in trained.values()])
    elif settings.method == "lda":
        trained = data.spk2utt("ageing", "background", "cohort")
        each = ((read(names), settings.leave_one_out or speaker in panel) for speaker, names in trained.items())
        whitening, means = within_speaker_whitening(each, sums.shape[1])
        lda = Lda(means, settings.lda_dim or LDA_DIM)
    elif settings.method == "plda":
        trained = data.spk2utt("ageing", "background", "cohort")
        plda = train_plda(trained.values(), read, centre)

    number = {speaker: index for index, speaker in enumerate(trained)}

    def owners(speakers: Iterable[str]) -> Ints:
        return np.array([number.setdefault(speaker, len(number)) for speaker in speakers], np.int32)

    if settings.centre and not outsiders:  # the centre comes from speakers who may be tested
        parts = CentreParts(sums / counts[:, None], counts / counts.sum(), owners(reference))
    if settings.snorm is not False:
        names = sorted(chain.from_iterable(reference.values()))
        names = [
            names[index]
            for index in np.sort(np.random.default_rng(settings.seed).permutation(len(names))[:MOST_COHORT])
        ]
        normaliser = SNorm(read(names), owners(data.utt2spk[name] for name in names), settings.top_n)
    owners(panel)
    tested = sum(data.role(speaker) == "ageing" for speaker in number)
    backend = Backend(
        Transform(centre, parts, whitening, lda),
        Choices.fixed(Compensation(), len(number)),
        plda=plda,
        normaliser=normaliser,
        speakers=list(number),
        folds=MOST_HELD_OUT_ALONE if tested <= MOST_HELD_OUT_ALONE else FOLDS_OF_MANY,
    )
    return backend, {*number, *(reference if settings.centre else ())}


def _panel_utterances(data: DataDir, seed: int) -> dict[str, list[str]]:
    """The utterances to cross-validate on: several sessions of each target speaker, and one of some other speakers.

    The target speakers are the ageing ones, since other speakers' sessions may be only days apart. If too few ageing
    speakers have two sessions, anyone who has will do. If those are too few as well, the result is empty.
    """
    spk2utt = data.spk2utt("ageing", "background", "cohort")
    speakers = list(spk2utt)
    speakers = [speakers[index] for index in shuffled_places(speakers, 0, seed).argsort()]
    table = data.recordings
    repeated = [speaker for speaker in speakers if np.ptp(table.session[table.rows(spk2utt[speaker])]) > 0]
    ageing = [speaker for speaker in repeated if data.role(speaker) == "ageing"]
    tested = (ageing if len(ageing) >= LEAST_SPEAKERS else repeated)[:PANEL_SPEAKERS]
    if len(tested) < LEAST_SPEAKERS:
        return {}
    sessions = dict.fromkeys(tested, min(MOST_SESSIONS, PANEL_RECORDINGS // len(tested)))
    sessions |= dict.fromkeys([speaker for speaker in speakers if speaker not in sessions][:PANEL_IMPOSTORS], 1)
    return {speaker: spread_sessions(data, spk2utt[speaker], most) for speaker, most in sessions.items()}


def _describe(choices: Choices, verdict: Verdict) -> str:
    if not verdict.speakers:
        return f"Too few people have two sessions to test a compensation on, so it uses {choices.overall}."
    outcome = f"The best was {choices.overall}." if verdict.option else f"None clearly beat {choices.overall}."
    text = f"Several settings were tested on {verdict.speakers} people, each held out of training in turn. {outcome}"
    if choices.overall.strength:
        text += " The strength says how far unwanted differences are discounted: 0 is not at all, and 1 is moderate."
    folds = choices.chosen[1:, 1:][np.triu_indices(len(choices.chosen) - 1, 1)]
    if (folds != verdict.option).any():
        text += (
            f" So that nobody is scored with a setting that they helped to choose, the choice was made {len(folds)} "
            "more times, and each time a few of the people were left out. "
            f"{np.count_nonzero(folds == verdict.option)} of those choices came out the same."
        )
    return text


def ageing_whitening(chains: Sequence[Floats]) -> Whitening:
    """`chains` holds each speaker's chosen vectors [recordings, P], youngest first."""
    differences = Differences(chains)
    basis = differences.directions().basis
    if not basis.shape[1]:
        raise NoVariation("each speaker's vectors are all equal, so they show no ageing")
    rows = (differences.rows @ basis).astype(np.float32)
    return Whitening(basis.astype(np.float32), _scatter(rows), rows, differences.owner)


def within_speaker_whitening(speakers: Iterable[tuple[Floats, bool]], dim: int) -> tuple[Whitening, Floats]:
    """The whitening, and the speakers' means. `speakers` yields (vectors, whether the speaker may be held out)."""
    if dim > MAX_EMBEDDING_DIM:
        raise DataError(f"{dim} dimensions are past LDA's limit of {MAX_EMBEDDING_DIM}")
    means, kept, scatter = [], [], np.zeros((dim, dim))
    for vectors, keep_rows in speakers:
        means.append(vectors.mean(0, dtype=np.float64))
        rows = (vectors - means[-1]).astype(np.float32)
        scatter += _scatter(rows)
        kept.append(rows if keep_rows else rows[:0].copy())
    if not scatter.any():
        raise NoVariation("LDA needs speakers with two or more different vectors")
    owners = np.repeat(np.arange(len(kept)), [len(rows) for rows in kept])
    return Whitening(np.eye(dim, dtype=np.float32), scatter, np.concatenate(kept), owners), np.array(means)


def train_plda(speakers: Collection[Sequence[str]], read: Read, centre: Floats) -> Plda:
    """`speakers` holds each speaker's utterance ids."""
    if len(centre) > MAX_PLDA_DIM:
        raise DataError(f"{len(centre)} dimensions are past PLDA's limit of {MAX_PLDA_DIM}")
    vectors = read(list(chain.from_iterable(speakers))).astype(np.float32, copy=False)
    owners, offset = np.repeat(np.arange(len(speakers)), list(map(len, speakers))), centre.astype(np.float32)
    try:
        covariances = estimate_covariances(lambda rows: vectors[rows] - offset, np.arange(len(vectors)), owners)
    except TooFewSpeakers:
        raise NoVariation("PLDA needs two speakers or more, and one with two different vectors") from None
    return Plda(covariances, vectors, owners)


def _scatter(rows: Floats) -> Floats:
    rows = rows.astype(np.float64)
    return rows.T @ rows
