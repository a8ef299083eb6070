"""Each option of the stages that train and apply models has the effect that its help describes."""

from pathlib import Path

import numpy as np
import oracle
import pytest
from embedded_speakers import ageing_corpus, save_corpus
from tiny_models import write_model

from speaker_age.io.archive.reading import open_archive
from speaker_age.io.kinds.backends import backend_of
from speaker_age.io.kinds.features import Features
from speaker_age.io.kinds.scores import read_scores
from speaker_age.io.kinds.statistics import gmm_of
from speaker_age.models.factors.subspace_training import em_step, random_basis
from speaker_age.models.gmm.mixture import Statistics, wnorm


@pytest.fixture
def stage(run, made, tmp_path, monkeypatch):
    """Runs a command line, in which @NAME is a file of `made`, and gives the archive that is its last word."""
    monkeypatch.chdir(tmp_path)

    def run_line(line):
        words = line.replace("@", f"{made}/").split()
        run(*words)
        return open_archive(Path(words[-1]))

    return run_line


@pytest.fixture(scope="module")
def ubm(made):
    return gmm_of(open_archive(made / "train-ubm"))


@pytest.fixture(scope="module")
def frames(made):
    """Of each utterance, by its name."""
    features = Features(made / "extract-feats")
    rows = range(len(features.ids))
    return {features.ids[row]: own for batch in features.batches(rows) for row, own in batch}


def test_train_ubm_samples_and_floors(stage, frames):
    assert stage("train-ubm --num-gauss 2 --max-frames 100 @extract-feats few").details["frames"] == 100
    floor = 0.9 * np.concatenate(list(frames.values())).var(0)
    assert (stage("train-ubm --num-gauss 4 @extract-feats free").read("variances") < floor).any()
    floored = stage("train-ubm --num-gauss 4 --variance-floor 0.9 @extract-feats floored").read("variances")
    assert (floored / floor).min() == pytest.approx(1, rel=1e-3)


@pytest.mark.parametrize(
    "line",
    [
        "train-ubm --num-gauss 4 @extract-feats",
        "train-eigenchannel --rank 2 @train-ubm @acc-stats @data",
        "train-age-eigenvoice --rank 2 --age-rank 0 @train-ubm @acc-stats @data",
        "train-ivector-extractor --rank 2 @train-ubm @acc-stats",
    ],
    ids=lambda line: line.split()[0],
)
def test_the_seed_sets_the_start_and_num_iters_the_length_of_training(stage, line):
    def objectives(options):
        details = stage(f"{line} {options} {options.replace(' ', '')[2:]}").details
        (found,) = (values for values in details.values() if isinstance(values, list) and values)
        return found

    longer = objectives("--seed 1 --num-iters 3")
    assert len(longer) == 3
    assert objectives("--seed 1 --num-iters 2") == longer[:2] != objectives("--seed 2 --num-iters 2")


@pytest.mark.parametrize(
    ("line", "dataset"),
    [
        ("acc-stats @train-ubm @extract-feats", "first"),
        ("compensate-feats @train-ubm @train-eigenchannel @extract-feats", "frames"),
        ("compute-wnorm @train-ubm @extract-feats", "wnorm"),
        ("extract-supervectors @train-ubm @extract-feats", "vectors"),
        ("extract-ivectors @train-ivector-extractor @extract-feats", "vectors"),
    ],
    ids=lambda text: text.split()[0],
)
def test_utts_and_shard_choose_utterances_and_change_no_value(stage, line, dataset):
    whole = stage(f"{line} whole")
    some = stage(f"{line} --utts @others/utt2spk some")  # the last two speakers of six
    assert some.strings("ids") == whole.strings("ids")[12:]
    values = some.read(dataset)
    np.testing.assert_allclose(values, whole.read(dataset)[-len(values) :], rtol=1e-5, atol=1e-6)
    np.testing.assert_allclose(stage(f"{line} --shard 1/1 shards").read(dataset), whole.read(dataset))


def test_an_ivector_extractor_trains_on_the_listed_utterances(stage):
    extractor = stage("train-ivector-extractor --rank 2 --utts @others/utt2spk @train-ubm @acc-stats out")
    assert {f"s{number}" for number in range(6)}.intersection(extractor.strings("training_speakers")) == {"s4", "s5"}


def test_relevance_is_that_of_map_adaptation(stage, ubm, frames):
    def offsets(name):
        return (oracle.map_means(ubm, frames[name], relevance=2) - ubm.means) / np.sqrt(ubm.variances)

    models = stage("enroll --relevance 2 @train-ubm @acc-stats @spk2utt models")
    np.testing.assert_allclose(models.read("mean_offsets")[0], offsets("s0-0"), atol=1e-3)
    quality = stage("compute-wnorm --relevance 2 @train-ubm @extract-feats quality")
    assert quality.read("wnorm")[0] == pytest.approx(wnorm(ubm, offsets("s0-0")), rel=1e-3)
    vectors = stage("extract-supervectors --relevance 2 @train-ubm @extract-feats vectors").read("vectors")
    np.testing.assert_allclose(vectors[0], (offsets("s0-0") * ubm.weights[:, None] ** 0.25).ravel(), atol=1e-3)
    subspace = stage("train-ageing-subspace --relevance 2 --rank 1 --max-age 42 @train-ubm @acc-stats @others ageing")
    differences = [(offsets(f"{speaker}-1") - offsets(f"{speaker}-0")).ravel() for speaker in ("s4", "s5")]
    assert subspace.read("eigenvalues")[0, 0] == pytest.approx(np.linalg.norm(differences, 2) ** 2 / 2, rel=1e-3)


def test_eigenchannels_train_on_what_each_speakers_map_means_leave(stage, ubm, frames):
    found = stage("train-eigenchannel --rank 1 --num-iters 1 --relevance 50 @train-ubm @acc-stats @data out").read("u")
    zeroth, first = [], []
    for name, own in frames.items():
        pooled = np.concatenate([frames[other] for other in frames if other[:2] == name[:2]])
        counts, sums = oracle.statistics(ubm, own)
        zeroth.append(counts)
        first.append(sums - counts[:, None] * (oracle.map_means(ubm, pooled, relevance=50) - ubm.means))
    centred = Statistics(np.array(zeroth), np.array(first) / np.sqrt(ubm.variances))
    np.testing.assert_allclose(found, em_step(random_basis(found.shape, seed=0), [centred])[0], atol=1e-3)


@pytest.mark.parametrize("passes", [1, 2])
def test_passes_of_adaptation(stage, made, ubm, frames, passes):
    Path("trial").write_text("s0 s1-1\n")
    stage(
        f"adapt-score --passes {passes} --subspace @train-ageing-subspace @train-ubm @enroll @extract-feats trial out"
    )
    basis = open_archive(made / "train-ageing-subspace").read("basis")[0].astype(float)
    enrolled, test = oracle.map_means(ubm, frames["s0-0"]), frames["s1-1"]
    speaker, background = (
        oracle.posteriors(ubm, oracle.adapted_means(ubm, means, basis, test, passes=passes), test)[1]
        for means in (enrolled, ubm.means)
    )
    assert read_scores(Path("out"))[0].values == pytest.approx([speaker - background], abs=2e-4)


def test_voices_replace_map_at_enrolment(stage, made):
    voices = open_archive(made / "train-age-eigenvoice")
    offsets = stage("enroll --voices @train-age-eigenvoice @train-ubm @acc-stats @spk2utt models").read("mean_offsets")
    span = np.concatenate([voices.read("v_age"), voices.read("v_other")], axis=2).reshape(-1, 3)
    offsets = offsets.reshape(6, -1).T
    assert offsets.any()
    np.testing.assert_allclose(span @ np.linalg.lstsq(span, offsets)[0], offsets, atol=1e-5)


def test_the_residual_trains_on_the_given_ages(stage, run, made):
    run("subset-data", "--ages", "30-", made / "others", "older")
    line = "train-residual --num-iters 2 @train-ubm @train-age-eigenvoice @acc-stats"
    chosen = stage(f"{line} --ages 30- @others chosen")
    np.testing.assert_array_equal(chosen.read("d"), stage(f"{line} older expected").read("d"))
    assert not np.allclose(chosen.read("d"), stage(f"{line} @others all").read("d"))
    assert len(chosen.details["d objectives"]) == 2


def test_the_ageing_subspace_of_one_gender_with_a_capped_rank(stage, run, made):
    run("subset-data", made / "data", "data")
    Path("data/spk2gender").write_text("s0 f\ns1 f\ns2 m\ns3 m\ns4 m\ns5 m\n")
    subspace = stage("train-ageing-subspace --gender f --rank 9 --cap-rank @train-ubm @acc-stats data women")
    assert subspace.strings("training_speakers") == ["s0", "s1"]
    assert subspace.header.options["rank"] == 2  # each has one pair within the default ages


def test_check_model_takes_a_front_end(run, tmp_path):
    model = write_model(tmp_path / "bare.onnx", metadata={})
    assert "--front-end" in run("check-model", "--model", model, status=1).stderr
    assert "preset: wespeaker" in run("check-model", "--front-end", "wespeaker", "--model", model).stdout


AGES = (20, 20.5, 26, 28, 34, 50)  # of every speaker's recordings 0 to 5
SELECTIONS = {
    "": [0, 2, 4, 5],
    "--min-age 21": [2, 4, 5],
    "--max-age 34": [0, 2, 4],
    "--min-gap 7": [0, 3, 5],
    "--max-recordings 2": [0, 2],
    "--max-recordings 2 --min-gap 7": [0, 3],
    "--max-recordings 2 --min-gap 7 --max-gap 7.6": [1, 3],
    "--same-age": [0, 1],
}


def scatter_of_differences(vectors):
    """Kelly et al.: each of a speaker's first three vectors is subtracted from every later one."""
    rows = [own[later] - own[first] for own in vectors for later in range(len(own)) for first in range(min(later, 3))]
    return np.transpose(rows) @ rows / len(rows), len(rows)


@pytest.fixture(scope="module")
def embedded(run, tmp_path_factory):
    """A folder with `data` and `vectors`, and the vectors as [speakers, recordings, dimensions]."""
    folder = tmp_path_factory.mktemp("embedded")
    rows, vectors = ageing_corpus({"ageing": 8}, dim=6, ages=AGES)
    manifest, npz = save_corpus(folder, rows, vectors)
    run("prepare-data", "--no-audio", manifest, folder / "data")
    run("import-embeddings", npz, folder / "vectors")
    return folder, np.reshape(list(vectors.values()), (8, len(AGES), 6))


@pytest.fixture
def backend(stage, embedded):
    folder = embedded[0]
    return lambda options: backend_of(stage(f"train-backend {options} {folder}/vectors {folder}/data backend"))


@pytest.mark.parametrize(("options", "chosen"), SELECTIONS.items())
def test_the_selection_of_a_back_ends_differences(backend, embedded, options, chosen):
    whitening = backend(f"--strength 1 {options}").transform.whitening
    expected, count = scatter_of_differences(embedded[1][:, chosen])
    np.testing.assert_allclose(whitening.basis @ whitening.scatter @ whitening.basis.T / count, expected, atol=1e-3)


@pytest.mark.parametrize(("options", "chosen"), SELECTIONS.items())
def test_the_selection_of_the_ageing_subspaces_differences(stage, ubm, frames, options, chosen):
    names = sorted(frames)[: len(AGES)]  # taken as one speaker's
    Path("data").mkdir()
    Path("data/utt2spk").write_text("".join(f"{name} ann\n" for name in names))
    Path("data/utt2age").write_text("".join(f"{name} {age}\n" for name, age in zip(names, AGES, strict=True)))
    subspace = stage(f"train-ageing-subspace --rank 1 {options} @train-ubm @acc-stats data subspace")
    vectors = [(oracle.map_means(ubm, frames[names[take]]) / np.sqrt(ubm.variances)).ravel() for take in chosen]
    expected = np.linalg.eigvalsh(scatter_of_differences([vectors])[0])[-1]
    assert subspace.read("eigenvalues")[0, 0] == pytest.approx(expected, rel=1e-3)


def test_a_back_ends_centre_strength_and_dimensions(backend, embedded):
    np.testing.assert_allclose(backend("--strength 0 --centre").transform.centre, embedded[1].mean((0, 1)), atol=1e-5)
    assert not backend("--strength 0 --no-centre").transform.centre.any()
    lda = backend("--method lda --strength 0.5 --lda-dim 2")
    assert (lda.choices.overall.strength, lda.choices.overall.cut, lda.transform.lda.dimensions) == (0.5, True, 2)


def test_no_snorm_beats_try_snorm(backend):
    assert backend("--strength 1 --try-snorm").normaliser is not None
    assert backend("--strength 1 --try-snorm --no-snorm").normaliser is None


def test_top_n_normalises_by_the_highest_cohort_scores(backend, stage, embedded):
    folder, vectors = embedded
    backend("--method cosine --snorm --top-n 5")
    Path("trial").write_text("id000-a-b_0-00001 id001-a-b_0-00001\n")
    stage(f"score-embeddings backend {folder}/vectors {folder}/vectors trial scores")
    units = (vectors - vectors.mean((0, 1))).reshape(-1, 6)
    units /= np.linalg.norm(units, axis=1, keepdims=True)
    sides = units[[0, len(AGES)]]
    highest = np.sort(sides @ units.T)[:, -5:]
    expected = ((sides[0] @ sides[1] - highest.mean(1)) / highest.std(1)).mean()
    assert read_scores(Path("scores"))[0].values == pytest.approx([expected], rel=1e-3)


def test_the_seed_draws_the_cohort(backend, monkeypatch):
    monkeypatch.setattr("speaker_age.models.backends.training.MOST_COHORT", 10)
    first, second, again = (backend(f"--method cosine --snorm --seed {seed}").normaliser.cohort for seed in (1, 2, 1))
    assert np.array_equal(first, again) and not np.array_equal(first, second)
