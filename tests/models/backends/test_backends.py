import numpy as np
import pytest
import scipy.linalg

from speaker_age.errors import DataError
from speaker_age.models.backends import transform
from speaker_age.models.backends.scoring import NESTED_FOLDS, EmbeddingScorer
from speaker_age.models.backends.training import BackendSettings, train_backend
from speaker_age.protocol.folds import shuffled_places
from speaker_age.protocol.labels import DataDir

STRENGTH = 0.5


def ageing_map(chains):
    differences = np.array([c[j] - c[i] for c in chains for i in range(3) for j in range(i + 1, len(c))])
    values, axes = np.linalg.eigh(differences.T @ differences / len(differences))
    return axes / np.sqrt(1 + STRENGTH * values / values.mean())


def lda_map(speakers, dim=3):
    within = np.cov(np.concatenate([vectors - vectors.mean(0) for vectors in speakers]).T)
    within += np.eye(len(within)) * np.trace(within) / len(within) / STRENGTH
    return scipy.linalg.eigh(np.cov(np.array([vectors.mean(0) for vectors in speakers]).T), within)[1][:, -dim:]


def oracle(train, speakers, snorm, model, test):
    mapping, everything = train(speakers), np.concatenate(speakers)

    def cosine(a, b):
        a, b = ((vector - everything.mean(0)) @ mapping for vector in (a, b))
        return a @ b / np.linalg.norm(a) / np.linalg.norm(b)

    score = cosine(model, test)
    if not snorm:
        return score
    against = [[cosine(side, member) for member in everything] for side in (model, test)]
    return np.mean([(score - np.mean(scores)) / np.std(scores) for scores in against])


def trained(method, speakers, snorm):
    vectors = {f"s{s:02}-{take}": vector for s, own in enumerate(speakers) for take, vector in enumerate(own)}
    data = DataDir({name: name[:3] for name in vectors}, utt2age={name: 20 + 6 * int(name[4:]) for name in vectors})
    settings = BackendSettings(method, strength=STRENGTH, lda_dim=3, snorm=snorm, leave_one_out=True)
    return train_backend(data, lambda names: np.array([vectors[name] for name in names]), settings)[0]


def named(numbers):
    return [f"s{number:02}" if number >= 0 else "" for number in numbers]


def draw_speakers(rng, count, dim):
    return [
        3 + rng.normal(size=dim) + rng.normal(size=(2 + s % 4, dim)) * np.linspace(0.2, 2, dim) for s in range(count)
    ]


@pytest.mark.parametrize("method", ["ageing", "lda"])
@pytest.mark.parametrize("dim", [6, 40, 120])  # fewer than the differences; more; and over twice the vectors
@pytest.mark.parametrize("snorm", [False, True])
@pytest.mark.parametrize(("owners", "without"), [([-1, -1, -1, -1], ()), ([0, 0, 3, -1], ()), ([0, 0, 3, -1], (5,))])
def test_scores_match_the_formula_trained_without_the_held_out(monkeypatch, method, dim, snorm, owners, without):
    monkeypatch.setattr(transform, "MOST_INVERTED_WHOLE", 2)
    monkeypatch.setattr(transform, "ROWS_AT_ONCE", 7)
    rng = np.random.default_rng(dim)
    speakers, vectors = draw_speakers(rng, 9, dim), 3 + rng.normal(size=(4, dim))
    models, tests = np.triu_indices(4, 1)
    backend = trained(method, speakers, snorm)
    scorer = EmbeddingScorer(backend, vectors, named(owners))
    scores = scorer.score_with(backend.choices.overall, models, tests, named(without))
    for score, model, test in zip(scores, models, tests, strict=True):
        kept = [own for s, own in enumerate(speakers) if s not in (owners[model], owners[test], *without)]
        train = ageing_map if method == "ageing" else lda_map
        assert score == pytest.approx(oracle(train, kept, snorm, vectors[model], vectors[test]), abs=1e-4)


def test_a_nested_run_on_many_pairs_holds_out_whole_folds():
    rng = np.random.default_rng(0)
    speakers, vectors = draw_speakers(rng, 20, 6), rng.normal(size=(20, 6))
    models, tests = np.triu_indices(20, 1)
    backend = trained("ageing", speakers, False)
    scorer = EmbeddingScorer(backend, vectors, named(range(20)))
    scores = scorer.score_with(backend.choices.overall, models, tests, named([7]))
    fold = shuffled_places(named(range(20)), 0, 0) % NESTED_FOLDS
    for score, model, test in zip(scores, models, tests, strict=True):
        folds = fold[model], fold[test]
        kept = [own for s, own in enumerate(speakers) if s != 7 and fold[s] not in folds]
        assert score == pytest.approx(oracle(ageing_map, kept, False, vectors[model], vectors[test]), abs=1e-4)


@pytest.mark.parametrize("method", ["ageing", "lda"])
@pytest.mark.parametrize("without", [(), (7, 8, 30)])
def test_the_scatters_of_large_folds_are_added_up_even_where_groups_overlap(monkeypatch, method, without):
    monkeypatch.setattr(transform, "MANY_ROWS", 1)
    rng = np.random.default_rng(0)
    speakers, vectors = draw_speakers(rng, 48, 5), 3 + rng.normal(size=(48, 5))
    models, tests = rng.integers(48, size=(2, 60))
    backend = trained(method, speakers, False)
    scorer = EmbeddingScorer(backend, vectors, named(range(48)))
    scores = scorer.score_with(backend.choices.overall, models, tests, named(without))
    assert scorer._vectors._scatters
    fold = shuffled_places(named(range(48)), 0, 0) % (NESTED_FOLDS if without else backend.folds)
    for score, model, test in zip(scores, models, tests, strict=True):
        kept = [own for s, own in enumerate(speakers) if s not in without and fold[s] not in fold[[model, test]]]
        train = ageing_map if method == "ageing" else lda_map
        assert score == pytest.approx(oracle(train, kept, False, vectors[model], vectors[test]), abs=1e-4)


@pytest.mark.parametrize("count", [3, 40])  # each speaker is a fold, or several share one
def test_the_cosine_is_about_the_centre_of_the_other_folds(count):
    rng = np.random.default_rng(count)
    speakers, owners = draw_speakers(rng, count, 6), [*range(count), 0, -1, -1]
    vectors, (models, tests) = 3 + rng.normal(size=(len(owners), 6)), np.triu_indices(len(owners))
    backend = trained("cosine", speakers, False)
    scores = EmbeddingScorer(backend, vectors, named(owners)).score(models, tests)
    fold = np.append(shuffled_places(named(range(count)), 0, 0) % backend.folds, -1)
    for score, model, test in zip(scores, models, tests, strict=True):
        kept = [own for s, own in enumerate(speakers) if fold[s] not in fold[[owners[model], owners[test]]]]
        assert score == pytest.approx(oracle(lambda _: np.eye(6), kept, False, vectors[model], vectors[test]), abs=1e-5)


def test_the_cosine_needs_a_centre_once_a_pair_is_held_out():
    backend = trained("cosine", draw_speakers(np.random.default_rng(0), 2, 6), False)
    scorer = EmbeddingScorer(backend, np.eye(2, 6), named([0, 1]))
    assert scorer.score(np.array([0]), np.array([0])) == pytest.approx(1)
    with pytest.raises(DataError, match="too few training speakers"):
        scorer.score(np.array([0]), np.array([1]))


@pytest.mark.parametrize("snorm", [False, True])
def test_many_long_vectors_are_shortened_without_loss(monkeypatch, snorm):
    monkeypatch.setattr(transform, "MOST_SPANNED", 0)
    rng = np.random.default_rng(0)
    speakers, vectors = draw_speakers(rng, 9, 120), 3 + rng.normal(size=(4, 120)) + rng.normal(size=120)
    scorer = EmbeddingScorer(trained("ageing", speakers, snorm), vectors, named([0, 0, 3, 3]))
    assert scorer._vectors.rest is not None
    kept = [own for s, own in enumerate(speakers) if s not in (0, 3)]
    expected = [oracle(ageing_map, kept, snorm, vectors[model], vectors[model + 2]) for model in (0, 1)]
    assert scorer.score(np.array([0, 1]), np.array([2, 3])) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("trials", [100, 2000])  # few of the pairs, and many
def test_sparse_and_dense_lists_with_more_cohort_than_dimensions(trials):
    rng = np.random.default_rng(0)
    speakers, vectors = draw_speakers(rng, 9, 6), 3 + rng.normal(size=(100, 6))
    models, tests = rng.integers(100, size=(2, trials))
    scores = EmbeddingScorer(trained("ageing", speakers, True), vectors, [""] * 100).score(models, tests)
    expected = [oracle(ageing_map, speakers, True, vectors[models[row]], vectors[tests[row]]) for row in range(10)]
    assert scores[:10] == pytest.approx(expected, abs=1e-4)


def test_holding_out_everyone_is_named():
    speakers = draw_speakers(np.random.default_rng(0), 2, 6)
    scorer = EmbeddingScorer(trained("ageing", speakers, False), speakers[0], named([0, 1]))
    with pytest.raises(DataError, match="too few training speakers"):
        scorer.score(np.array([0]), np.array([1]))
