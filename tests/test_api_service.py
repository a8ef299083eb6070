"""The API for a process that stays up: the resident extractor, files, and templates as bytes."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from input_files import noise, write_audio, write_tables
from tiny_models import write_convolutional_model, write_model
from tracked_people import GIVEN, THRESHOLD, faulty_world

from speaker_age import api
from speaker_age.io.kinds.embeddings import Embeddings

RELEASED = Path(__file__).parent / "io/archive/released/version-2"


@pytest.fixture(scope="module")
def world(tmp_path_factory, run):
    return faulty_world(tmp_path_factory.mktemp("world"), run)


def trained(world, **options):
    return api.train_backend(list(world.vectors.values()), [name[:3] for name in world.vectors], **options)


def stage_scores(world, backend):
    trials, vectors = world.listed("pairs", [f"p0{who}-00 p01-01" for who in range(5)]), world.folder / "vectors"
    world.run("score-embeddings", backend, vectors, vectors, trials, world.folder / "pair-scores")
    return list(world.scores("pair-scores").values())


def own_scores(world, backend):
    return api.score_embeddings(
        backend, [world.vectors[f"p0{who}-00"] for who in range(5)], [world.vectors["p01-01"]] * 5
    )


def test_threads_share_an_extractor_that_gives_the_stages_embeddings(tmp_path, run):
    write_convolutional_model(model := tmp_path / "model.onnx")
    audio = {f"u{n}": noise(n, 16000, seed=n).astype(np.float32) for n in (1, 2, 3, 5)}
    for name, samples in audio.items():
        write_audio(tmp_path / f"{name}.wav", samples, 16000, subtype="FLOAT")
    scp = "".join(f"{name} {tmp_path}/{name}.wav\n" for name in audio)
    data = write_tables(tmp_path / "data", wav_scp=scp, utt2spk="".join(f"{name} {name}x\n" for name in audio))
    run("extract-embeddings", "--no-vad", "--precision", "float32", "--model", model, data, tmp_path / "vectors")
    extractor = api.Extractor(model, vad=False, precision="float32")
    with ThreadPoolExecutor(3) as threads:
        found = list(threads.map(lambda samples: extractor.embed(samples, 16000), [*audio.values()] * 5))
    np.testing.assert_allclose(found, np.tile(Embeddings(tmp_path / "vectors").vectors, (5, 1)), rtol=1e-4, atol=1e-5)

    run("train-backend", "--method", "cosine", tmp_path / "vectors", data, tmp_path / "backend")
    template, listening = api.Template(api.load(tmp_path / "backend"), found[:1], 0.5), api.Extractor(model)
    assert template.attempt(found[0], 2020).accepted
    write_model(other := tmp_path / "other.onnx")
    with pytest.raises(api.DataError, match=r"different extractors|shape"):
        template.attempt(api.Extractor(other, vad=False).embed(audio["u1"], 16000), 2021)
    with pytest.raises(api.DataError, match="vad_method"):
        api.Extractor(model, vad_method="energy")
    with pytest.raises(api.NoSpeech):
        listening.embed(np.zeros(16000), 16000)


@pytest.mark.parametrize("options", [{"method": "lda", "snorm": True}, {"method": "plda"}])
def test_a_saved_back_end_scores_alike_in_python_and_in_the_stage(world, tmp_path, options):
    backend = trained(world, strength=1, **options)
    api.save(backend, tmp_path / "backend")
    loaded = api.load(tmp_path / "backend")
    np.testing.assert_array_equal(own_scores(world, loaded), own_scores(world, backend))
    assert stage_scores(world, tmp_path / "backend") == pytest.approx(own_scores(world, backend), abs=1e-4)
    assert api.Template.from_bytes(api.Template(backend, [world.vectors["p01-00"]], 0).to_bytes(), loaded)
    with pytest.raises(api.DataError, match="another model"):
        api.score_embeddings(loaded, np.full((1, 96), 50), np.ones((1, 96)))


def test_the_stages_back_end_refuses_vectors_of_another_length(world, tmp_path):
    world.run("train-backend", "--method", "cosine", world.folder / "vectors", world.folder / "data", tmp_path / "b")
    backend, vectors = api.load(tmp_path / "b"), np.array([world.vectors["p01-00"]])
    assert api.score_embeddings(backend, vectors, vectors) == pytest.approx([1], abs=1e-4)
    with pytest.raises(api.DataError, match="another model"):
        api.score_embeddings(backend, 100 * vectors, 100 * vectors)


def test_a_back_end_of_other_dimensions_is_refused_by_the_stage(world, tmp_path):
    api.save(api.train_backend(np.eye(4), list("aabb"), method="cosine"), tmp_path / "backend")
    files = [world.folder / "vectors"] * 2 + [world.listed("pairs", ["p00-00 p01-01"]), tmp_path / "scores"]
    assert "dimensions: 4 against 96" in world.run("score-embeddings", tmp_path / "backend", *files, status=1).stderr


def test_calibrations_go_both_ways(world, tmp_path):
    labels = np.arange(400) % 2 == 0
    scores = np.random.default_rng(0).normal(size=400) + 2 * labels
    listed = world.listed("given", [f"a{n} b{n} {score}" for n, score in enumerate(scores)])
    ours = api.train_calibration(scores, labels, np.arange(400) % 9)
    api.save(ours, tmp_path / "ours")
    world.run("apply-calibration", "--years", 3, tmp_path / "ours", listed, world.folder / "ratios")
    expected = api.apply_calibration(ours, scores, [3] * 400)
    assert list(world.scores("ratios").values()) == pytest.approx(expected, abs=1e-5)
    np.testing.assert_array_equal(api.apply_calibration(api.load(tmp_path / "ours"), scores, [3] * 400), expected)
    trials = world.listed("key", [f"a{n} b{n} {'non' * (not label)}target" for n, label in enumerate(labels)])
    world.run("train-calibration", listed, trials, tmp_path / "theirs")
    blind = api.apply_calibration(api.train_calibration(scores, labels), scores)
    assert api.apply_calibration(api.load(tmp_path / "theirs"), scores) == pytest.approx(blind, abs=1e-4)


def use(world, templates, years):
    scores = {}
    for model, test, _ in map(str.split, world.lines(0, years=years)):
        template, given = templates[model], (world.vectors[test], 2000 + int(test[-2:]), test)
        if (made := template.attempt(*given)).needs_check:
            template.attempt(*given, verified=True)
        scores[f"{model} {test}"] = made.score
    return scores


def test_templates_pass_from_the_stage_to_python_and_back(world, tmp_path):
    rule = ("--far", 0.005, "--check-after", 2)
    whole, expected = world.track(world.lines(0), *rule)
    scores = world.track(world.lines(0, years=[1]), *rule, "--write-templates", tmp_path / "first")[0]
    templates = api.load(tmp_path / "first")
    scores |= use(world, templates, range(2, 7))
    api.save(templates, tmp_path / "second")
    later, found = world.track(world.lines(0, years=range(7, 16)), "--templates", tmp_path / "second")
    assert scores | later == pytest.approx(whole, abs=1e-5)
    assert found["locked_out"]["tracked"] == expected["locked_out"]["tracked"][-1:]  # p04, from 2006 to 2009

    for stale in (api.load(tmp_path / "first"), {"p00": templates["p00"]}):
        with pytest.raises(api.DataError, match="people or later visits"):
            api.save(stale, tmp_path / "second")
    api.save(stale, tmp_path / "second", replace=True)
    assert list(api.load(tmp_path / "second")) == ["p00"]


def test_templates_made_in_python_go_on_in_the_stage(world, tmp_path):
    backend = api.load(world.folder / "backend")
    api.save(backend, tmp_path / "copy")
    population = [world.vectors[f"p{who:02}-00"] for who in range(24)]
    templates = {
        f"p{who:02}": api.Template(
            api.load(tmp_path / "copy") if not who else backend, [vector], THRESHOLD, None, population
        )
        for who, vector in enumerate(population)
    }
    scores = use(world, templates, range(1, 13))
    api.save(templates, tmp_path / "store")
    going_on = ("--templates", tmp_path / "store", "--write-templates", tmp_path / "next")
    scores |= world.track(world.lines(0, years=range(13, 16)), *going_on, enrolments=None)[0]
    assert scores == pytest.approx(world.track(world.lines(0), *GIVEN)[0], abs=1e-5)
    api.save(templates["p05"], tmp_path / "one")
    probe = world.vectors["p05-15"], 2015
    assert api.load(tmp_path / "one").score(*probe) == templates["p05"].score(*probe)


def test_templates_of_an_earlier_release_load(tmp_path):
    shutil.copy(RELEASED / "templates.h5", tmp_path)
    with pytest.raises(api.DataError, match="has moved"):
        api.load(tmp_path / "templates.h5")
    with pytest.raises(api.DataError, match="another back end"):
        api.load(tmp_path / "templates.h5", api.load(RELEASED / "lda.h5"))
    templates = api.load(tmp_path / "templates.h5", api.load(RELEASED / "cosine.h5"))
    updated = max(templates.values(), key=lambda template: len(template.updates))
    assert updated.attempt(updated.updates[-1].embedding, updated.updates[-1].date + 1).accepted


def test_what_cannot_be_saved_or_loaded_is_refused(world, tmp_path):
    (tmp_path / "notes").write_text("mine")
    ours, before = world.template("p01"), (world.folder / "vectors").read_bytes()
    other = api.Template(trained(world, method="lda", strength=1), [world.vectors["p02-00"]], THRESHOLD)
    for call, cause in [
        (lambda: api.save(ours, tmp_path / "notes"), "left as it is"),
        (lambda: api.save(world.backend, world.folder / "vectors"), "holds embeddings"),
        (lambda: api.save([ours], tmp_path / "new"), "of the type list"),
        (lambda: api.save({"a b": ours}, tmp_path / "new"), "without white space"),
        (lambda: api.save({"a": ours, "b": other}, tmp_path / "new"), "different back ends"),
        (lambda: api.save({"a": ours, "b": world.template("p02", check_after=2)}, tmp_path / "new"), "share one"),
        (lambda: api.load(world.folder / "vectors"), "holds embeddings"),
        (lambda: api.load(tmp_path / "absent"), "No such file"),
    ]:
        with pytest.raises(api.DataError, match=cause):
            call()
    assert [file.name for file in tmp_path.iterdir()] == ["notes"] and (world.folder / "vectors").read_bytes() == before


def test_bytes_stay_small_and_decide_as_the_original(world):
    rng, backend, original = (
        np.random.default_rng(0),
        api.load(world.folder / "backend"),
        world.template("p09", check_after=2),
    )
    data, seen = original.to_bytes(), set()
    for date in np.sort(rng.integers(0, 150, 400)) / 10 + 2001:  # several attempts on most dates
        who = rng.choice(["p09", "p10"] if date % 2 < 1 else ["p11", "p12"])
        given = (
            world.vectors[f"{who}-{rng.integers(16):02}"],
            date,
            "call",
            [None, bool(who == "p09")][rng.random() < 0.05],
        )
        restored = api.Template.from_bytes(data, backend)
        ours, theirs = (
            (*made[:2], bool(made.update), made.needs_check)
            for made in (restored.attempt(*given), original.attempt(*given))
        )
        data = restored.to_bytes()
        assert ours == theirs and len(data) < 15 * 96 * 4 + 500
        seen.add(ours[1:])
    assert len(original.updates) > 50 and (False, False, True) in seen


def test_damaged_bytes_and_another_back_end_are_refused(world):
    data = world.template("p09").to_bytes()
    assert api.Template.from_bytes(memoryview(data), world.backend).to_bytes() == data
    flipped = [data[:place] + bytes([data[place] ^ 1]) + data[place + 1 :] for place in range(0, len(data), 7)]
    for damaged in [b"", data[:4], data[:-1], data + b"\0", data.hex(), *flipped]:
        with pytest.raises(api.DataError, match=r"^data: "):
            api.Template.from_bytes(damaged, world.backend)
    with pytest.raises(api.DataError, match="another back end"):
        api.Template.from_bytes(data, trained(world, method="lda", strength=1))
