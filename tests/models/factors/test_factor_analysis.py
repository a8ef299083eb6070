import numpy as np
import oracle
import pytest

from speaker_age.models.factors.eigenchannel import compensate, within_speaker
from speaker_age.models.factors.eigenvoice import Voices, iterate_residual, remove
from speaker_age.models.factors.lowrank import Subspace
from speaker_age.models.factors.subspace_training import em_step, in_batches, random_basis, train_subspace
from speaker_age.models.gmm.posteriors import Mixture

SHAPE = (16, 6)


def train(batches, rank, iterations=15):
    subspace, objectives = train_subspace("v", random_basis((*SHAPE, rank), seed=0), batches, iterations)
    assert len(objectives["v objectives"]) > 2
    return subspace.basis


def test_a_step_is_the_textbooks():
    rng = np.random.default_rng(0)
    statistics, basis = (
        oracle.draw_statistics(rng, 0.3 * rng.standard_normal((300, *SHAPE)), 10),
        random_basis((*SHAPE, 3), 0),
    )
    covariances = np.linalg.inv(np.eye(3) + np.einsum("sc,cdq,cdr->sqr", statistics.zeroth, basis, basis, dtype=float))
    means = np.einsum("sqr,cdr,scd->sq", covariances, basis, statistics.first)
    moments = covariances + means[:, None] * means[..., None]
    updated = np.einsum("scd,sr->cdr", statistics.first, means) @ np.linalg.inv(
        np.einsum("sc,sqr->cqr", statistics.zeroth, moments)
    )
    found, _ = em_step(basis, in_batches(statistics)())
    np.testing.assert_allclose(found, updated @ np.linalg.cholesky(moments.mean(0)), atol=1e-5)


@pytest.mark.parametrize("rank", [4, 70])
def test_no_step_lowers_the_objective(rank):
    rng = np.random.default_rng(7)
    batches = in_batches(oracle.draw_statistics(rng, 0.3 * rng.standard_normal((100, *SHAPE)), 10))
    basis, objectives = random_basis((*SHAPE, rank), seed=0), []
    for _ in range(8):  # not train_subspace, which would end at a fall and hide it
        basis, objective = em_step(basis, batches())
        objectives.append(objective)
    assert (np.diff(objectives) > 0).all()


def test_eigenvoices_are_recovered_at_their_scale():
    rng = np.random.default_rng(1)
    truth = Subspace(0.3 * rng.standard_normal((*SHAPE, 4)))
    found = train(in_batches(oracle.draw_statistics(rng, truth.offsets(rng.standard_normal((600, 4))), 30)), 4)
    assert oracle.largest_angle(found, truth.basis) < 3
    assert np.linalg.norm(found) == pytest.approx(np.linalg.norm(truth.basis), rel=0.1)


def test_a_component_without_frames_stays_at_zero():
    rng = np.random.default_rng(2)
    statistics = oracle.draw_statistics(rng, rng.standard_normal((20, *SHAPE)), 30)
    statistics.zeroth[:, 3], statistics.first[:, 3] = 0, 0
    found = train(in_batches(statistics), 2)
    assert np.isfinite(found).all()
    assert not found[3].any()


def test_eigenchannels_are_recovered_and_removed():
    rng = np.random.default_rng(3)
    truth = Subspace(0.2 * rng.standard_normal((*SHAPE, 3)))
    speakers = [
        oracle.draw_statistics(rng, 0.5 * rng.standard_normal(SHAPE) + truth.offsets(rng.standard_normal((6, 3))), 200)
        for _ in range(60)
    ]
    found = train(lambda: within_speaker(speakers, 16), 3)
    assert oracle.largest_angle(found, truth.basis) < 4

    ubm = oracle.random_gmm(rng, *SHAPE, spread=4)
    clean, coloured = (
        oracle.draw_frames(np.random.default_rng(4), ubm, 4000, truth.offsets(np.full((1, 3), size))[0])
        for size in (0, 1)
    )
    (compensated,) = compensate(Mixture(ubm), Subspace(found), [coloured])
    assert np.abs(compensated - clean).mean() < 0.15 * np.abs(coloured - clean).mean()


def test_the_residual_is_recovered_as_the_objective_rises():
    rng = np.random.default_rng(5)
    voices, truth = Subspace(0.3 * rng.standard_normal((*SHAPE, 2))), rng.uniform(0.05, 0.5, SHAPE)
    offsets = voices.offsets(rng.standard_normal((500, 2))) + truth * rng.standard_normal((500, *SHAPE))
    statistics = oracle.draw_statistics(rng, offsets, 40)
    remove(voices, statistics)
    residuals, objectives = zip(*iterate_residual(statistics, 10), strict=True)
    assert (np.diff(objectives) >= 0).all()
    assert np.corrcoef(residuals[-1].ravel(), truth.ravel())[0, 1] > 0.98
    assert residuals[-1].mean() == pytest.approx(truth.mean(), rel=0.05)


def test_enrolment_solves_age_then_voice_then_residual():
    rng = np.random.default_rng(6)
    age, other, residual = *(0.3 * rng.standard_normal((*SHAPE, rank)) for rank in (2, 5)), rng.uniform(0.1, 0.4, SHAPE)
    statistics = oracle.draw_statistics(rng, 0.5 * rng.standard_normal((1, *SHAPE)), 8)
    counts, expected = np.repeat(statistics.zeroth[0], SHAPE[1]), np.zeros(residual.size)
    for matrix in (age.reshape(-1, 2), other.reshape(-1, 5), np.diag(residual.ravel())):
        precision = np.eye(matrix.shape[1]) + matrix.T @ (counts[:, None] * matrix)
        expected += matrix @ np.linalg.solve(precision, matrix.T @ (statistics.first.ravel() - counts * expected))
    offsets, _ = Voices(Subspace(age), Subspace(other), residual).enrol(statistics)
    np.testing.assert_allclose(offsets.ravel(), expected, atol=1e-5)
