"""Where a model comes from, and that nothing else touches the network."""

import hashlib
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from huggingface_hub import constants
from mock_hub import COMMIT, serve_hub
from tiny_models import write_model

from speaker_age.errors import DataError
from speaker_age.io import neural_models
from speaker_age.io.archive.reading import open_archive
from speaker_age.io.hub import HubFile
from speaker_age.io.neural_models import PUBLISHED, Published, locate_model, read_extractor


@pytest.fixture
def hub(made, tmp_path, monkeypatch):
    yield from serve_hub((made / "model").read_bytes(), tmp_path, monkeypatch)


def traced(env, *command):
    """The messages of a process, and its threads' and children's system calls on sockets of the internet."""
    if not shutil.which("strace") or subprocess.run(["strace", "-o", os.devnull, "true"]).returncode:
        pytest.skip("strace is not installed, or not allowed")
    line = ["strace", "-f", "--seccomp-bpf", "-e", "trace=%network", "-o", "calls", *map(str, command)]
    done = subprocess.run(line, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stderr, [call for call in Path("calls").read_text().splitlines() if "AF_INET" in call]


def test_only_the_first_use_of_a_hub_model_opens_a_connection(hub, made):
    stage = ["speaker-age", "extract-embeddings", "--no-vad", made / "data", "--model"]
    assert traced(hub.env, *stage, made / "model", "from-file")[1] == []
    assert not [path for path in Path("home").rglob("*") if path.is_file()]

    said, calls = traced(hub.env, *stage, "lab/one", "downloaded")
    assert "downloading the model lab/one from http://127.0.0.1" in said
    connections = [call for call in calls if "connect(" in call]
    assert connections and all(f"htons({hub.server_port})" in call for call in connections)
    assert all("/lab/one/" in request.path for request in hub.asked)

    said, calls = traced(hub.env, *stage, "lab/one", "cached")
    assert calls == [] and "download" not in said
    assert len({open_archive(Path(name)).digest for name in ("from-file", "downloaded", "cached")}) == 1


def test_the_api_never_loads_the_runtimes_telemetry(hub, made):
    """Without strace too. The hook ends the process before any socket exists."""
    script = f"""
import os, sys
def watch(event, arguments):
    if event in ("socket.__new__", "socket.getaddrinfo") or event == "import" and "telemetry" in arguments[0]:
        os._exit(9)
sys.addaudithook(watch)
import numpy as np
from speaker_age import api
api.extract_embeddings([np.random.default_rng(0).normal(size=8000)], 8000, "{made / "model"}", vad=False)
assert "openvino" in sys.modules and "openvino.tools.ovc" not in sys.modules
"""
    assert subprocess.run([sys.executable, "-c", script], env=hub.env).returncode == 0


@pytest.mark.parametrize(
    "name", ["lab/one.onnx", "lab/one.onx", "lab/one.h5", "one", "./lab/one", "/lab/one", "a/b/c", "home/one", "~/one"]
)
def test_what_may_be_a_mistyped_path_is_not_sent(name, hub):
    with pytest.raises(DataError, match="no such file"):
        locate_model(name)
    assert hub.asked == []


def test_a_path_object_is_never_a_name(hub):
    with pytest.raises(DataError, match="no such file"):
        read_extractor(Path("lab/one"), locate_model(Path("lab/one")))
    assert hub.asked == []


def test_a_file_is_chosen_by_name_and_then_cached(hub, made):
    with pytest.raises(DataError, match=re.escape("(a.onnx, b/b.onnx), as in lab/two:a.onnx")):
        locate_model("lab/two")
    with pytest.raises(DataError, match=re.escape("lab/two:c.onnx: cannot be downloaded")):
        locate_model("lab/two:c.onnx")
    with pytest.raises(DataError, match="holds no ONNX file"):
        locate_model("lab/three")
    assert locate_model("lab/two:b/b.onnx").read_bytes() == (made / "model").read_bytes()
    hub.asked.clear()
    assert locate_model(f"lab/two@{COMMIT}:b/b.onnx") == locate_model("lab/two:b/b.onnx")
    assert hub.asked == []


def test_the_default_model_is_pinned(hub, made, run):
    source = PUBLISHED[neural_models.DEFAULT_MODEL].source
    hub.files[source.repo] = {source.file: (made / "model").read_bytes()}
    said = run("extract-embeddings", made / "data", "out", status=1).stderr
    assert "downloading the model" in said and "is not the published file" in said
    assert all(source.revision in request.path for request in hub.asked if "/resolve/" in request.path)


def test_a_published_model_needs_no_metadata_under_any_name(hub, monkeypatch):
    model = write_model(Path("copy.onnx"), metadata={}).read_bytes()
    hub.files["lab/bare"] = {"a.onnx": model}
    known = Published(HubFile("lab/bare", COMMIT, "a.onnx"), hashlib.sha256(model).hexdigest(), "wespeaker")
    monkeypatch.setitem(PUBLISHED, "known", known)
    for name in ("known", "copy.onnx", "lab/bare"):
        assert read_extractor(name, locate_model(name)).front_end.preset == "wespeaker"


def test_a_model_of_the_real_hub_arrives_and_is_judged(tmp_path, monkeypatch):
    """A small model of text, because mirrors of the hub serve it."""
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    name = "Xenova/all-MiniLM-L6-v2:onnx/model_quantized.onnx"
    try:
        path = locate_model(name)
    except DataError as error:
        pytest.skip(str(error))
    with pytest.raises(DataError, match=r"not a speaker model.*input_ids"):
        read_extractor(name, path)
