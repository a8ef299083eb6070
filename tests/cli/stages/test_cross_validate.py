"""With a back end that learns nothing, cross-validate is score-embeddings followed by cross-calibrate."""

import numpy as np
import pytest

from speaker_age.io.kinds.scores import read_scores


@pytest.fixture(scope="module")
def ratios(made, run, tmp_path_factory):
    folder, vectors, key, data = (
        tmp_path_factory.mktemp("plain"),
        made / "extract-supervectors",
        made / "key",
        made / "data",
    )
    run("train-backend", "--method", "cosine", "--no-centre", "--leave-one-out", vectors, data, folder / "backend")
    scoring = (folder / "backend", vectors, vectors, key)
    run("score-embeddings", *scoring, folder / "scores")

    def of_both(*options):
        run("cross-validate", *options, *scoring, data, folder / "nested")
        run("cross-calibrate", *options, folder / "scores", key, data, folder / "apart")
        return [read_scores(folder / name)[0].values for name in ("nested", "apart")]

    return of_both


@pytest.mark.parametrize("option", ["--prior 0.1", "--seed 1", "--draws 2", "--quality @compute-wnorm"])
def test_each_option_has_the_effect_that_it_has_in_cross_calibrate(ratios, made, option):
    terms = "lapse,wnorm" if "quality" in option else "lapse"
    nested, apart = ratios("--terms", terms, *option.replace("@", f"{made}/").split())
    np.testing.assert_allclose(nested, apart, atol=1e-4)
    assert np.abs(nested - ratios("--terms", "lapse")[0]).max() > 1e-3
