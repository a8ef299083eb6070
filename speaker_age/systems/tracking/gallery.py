"""Everyone's templates, with all that it takes to go on from them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from speaker_age.arrays import Bools, Floats, Ints
from speaker_age.decision.templates import PairScorer, Templates
from speaker_age.errors import DataError, examples
from speaker_age.metrics.lockouts import Streaks
from speaker_age.models.backends.backend import Backend
from speaker_age.models.backends.scoring import EmbeddingScorer
from speaker_age.protocol.visits import Attempts, Utterances


@dataclass(frozen=True)
class Vectors:
    """R named vectors. They stay in the parts in which they came, since a copy may not fit in memory."""

    names: Sequence[str]
    speakers: np.ndarray  # [R] of str; "" where unknown
    parts: Sequence[Floats]

    @classmethod
    def nameless(cls, vectors: Floats) -> "Vectors":
        return cls([""] * len(vectors), np.full(len(vectors), "", object), [vectors])

    def __add__(self, others: "Vectors") -> "Vectors":
        speakers = np.concatenate([self.speakers, others.speakers])
        return Vectors([*self.names, *others.names], speakers, [*self.parts, *others.parts])

    @property
    def dimensions(self) -> int:
        return int(self.parts[0].shape[1])

    def scorer(self, backend: Backend, rows: Ints) -> PairScorer:
        """Of pairs of places in `rows`. This is all that tracking asks of a back end."""
        return EmbeddingScorer(backend, self.read(rows), self.speakers[rows].tolist()).score

    def read(self, rows: Ints) -> Floats:
        found, start = np.empty((len(rows), self.dimensions), np.float32), 0
        for part in self.parts:
            inside = (rows >= start) & (rows < start + len(part))
            found[inside] = part[rows[inside] - start]
            start += len(part)
        return found


@dataclass(frozen=True)
class Gallery:
    """M models. The name of an enrolment's vector lists its utterances."""

    models: Sequence[str]
    vectors: Vectors
    templates: Templates
    by_age: Bools  # [M]: the model's clock is the age, for want of dates
    last_visit: Floats  # [M]; -inf before the first
    streaks: tuple[Streaks, Streaks]  # of the static template and of the tracked one

    @property
    def speakers(self) -> np.ndarray:
        return self.vectors.speakers[self.templates.members[:, 0]]

    @property
    def enrolments(self) -> dict[str, str]:
        rows = self.templates.members[:, 0].tolist()
        return dict(zip(self.models, map(self.vectors.names.__getitem__, rows), strict=True))

    def joined_by(self, earlier: "Gallery") -> "Gallery":
        """With those models of `earlier` that are not enrolled again here. This one's vectors keep their rows."""
        again = set(self.models)
        kept = np.flatnonzero([model not in again for model in earlier.models])
        members = earlier.templates.members
        moved = replace(earlier.templates, members=np.where(members < 0, -1, members + len(self.vectors.names)))

        def both(old: np.ndarray, new: np.ndarray) -> np.ndarray:
            return np.concatenate([old[kept], new])

        static, tracked = (Streaks(*map(both, *pair)) for pair in zip(earlier.streaks, self.streaks, strict=True))
        return Gallery(
            [*(earlier.models[model] for model in kept.tolist()), *self.models],
            self.vectors + earlier.vectors,
            Templates(*map(both, vars(moved).values(), vars(self.templates).values())),
            both(earlier.by_age, self.by_age),
            both(earlier.last_visit, self.last_visit),
            (static, tracked),
        )


def enrolment_name(utterances: Iterable[str]) -> str:
    return " ".join(sorted(utterances))


def enrol(
    vectors: Vectors, utterances: Utterances, enrolments: Mapping[str, Sequence[int]], speakers: Sequence[str]
) -> Gallery:
    """A template for each model, from the mean of its rows of `vectors`, whose one part the `utterances` describe."""
    groups, count = list(enrolments.values()), len(enrolments)
    by_age, dates = utterances.enrolment_times(groups, vectors.names)
    (embeddings,) = vectors.parts
    means = np.empty((count, embeddings.shape[1]), np.float32)
    for mean, own in zip(means, groups, strict=True):
        mean[:] = embeddings[own[0]] if len(own) == 1 else embeddings[list(own)].mean(0)
    names = [enrolment_name(vectors.names[row] for row in own) for own in groups]
    return Gallery(
        list(enrolments),
        vectors + Vectors(names, np.array(speakers, object), [means]),
        Templates.enrolled(len(vectors.names) + np.arange(count), dates),
        by_age,
        np.full(count, -np.inf),
        (Streaks.none(count), Streaks.none(count)),
    )


def date_attempts(gallery: Gallery, utterances: Utterances, attempts: Attempts) -> Attempts:
    """Each on its model's clock. Another speaker's probe needs no date: it then meets the final template."""

    def refuse(marked: np.ndarray, cause: str) -> None:
        if marked.any():
            pairs = zip(attempts.model[marked][:3].tolist(), attempts.test[marked][:3].tolist(), strict=True)
            shown = examples([f"{gallery.models[model]} {gallery.vectors.names[test]}" for model, test in pairs])
            raise DataError(f"{marked.sum()} trial(s), such as {shown}, {cause}")

    date = utterances.times[gallery.by_age[attempts.model].astype(int), attempts.test]
    speaker = utterances.speakers[attempts.test]
    is_stranger = (speaker != "") & (speaker != gallery.speakers[attempts.model])
    date[np.isnan(date) & attempts.is_probe & is_stranger] = np.inf
    refuse(np.isnan(date), "have a test without a date in utt2date (or, if the model's speaker has ages alone, an age)")
    seen = gallery.last_visit[attempts.model]
    refuse(
        date <= seen,
        f"are no later than a visit that their template has seen, in {seen[date <= seen].max(initial=0):.2f}. Give "
        "each date's attempts in one run, and only once. If that date was mistyped, go on from earlier templates",
    )
    return replace(attempts, date=date)


def dated_after(until: float, gallery: Gallery, attempts: Attempts) -> list[str]:
    """The attempts past that date, and the enrolments that have had no visit yet. An age is on no calendar."""
    enrolled, is_dated = gallery.templates.dates[:, 0], ~gallery.by_age
    models = np.flatnonzero(is_dated & (enrolled > until) & np.isneginf(gallery.last_visit))
    late = attempts.select(is_dated[attempts.model] & ~attempts.is_probe & (attempts.date > until))
    return [f"the enrolment of {gallery.models[model]} ({enrolled[model]:.2f})" for model in models.tolist()] + [
        f"{gallery.models[model]} {gallery.vectors.names[test]} ({date:.2f})"
        for model, test, date in zip(late.model.tolist(), late.test.tolist(), late.date.tolist(), strict=True)
    ]
