"""What the hub is told, and what becomes of a file in its cache."""

import hashlib
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from huggingface_hub import constants, get_hf_file_metadata
from mock_hub import COMMIT, TOKEN, serve_hub
from tiny_models import write_model

from speaker_age.errors import DataError
from speaker_age.io.archive.reading import open_archive
from speaker_age.io.hub import HubFile
from speaker_age.io.neural_models import PUBLISHED, Published, locate_model

# They say nothing of the user or the machine. The trace id is a random number for each request.
PLAIN_HEADERS = {"host", "accept", "accept-encoding", "connection", "x-amzn-trace-id", "x-hf-download-counter"}


@pytest.fixture
def model(tmp_path):
    return write_model(tmp_path / "model.onnx").read_bytes()


@pytest.fixture
def hub(model, tmp_path, monkeypatch):
    known = Published(HubFile("lab/one", COMMIT, "a.onnx"), hashlib.sha256(model).hexdigest(), "3d-speaker")
    monkeypatch.setitem(PUBLISHED, "known", known)
    yield from serve_hub(model, tmp_path, monkeypatch)


def with_token(hub):
    return [request for request in hub.asked if "authorization" in request.headers]


def test_the_client_left_to_itself_would_use_xet(hub):
    """Otherwise the next test would show nothing."""
    assert get_hf_file_metadata(f"{hub.address}/lab/one/resolve/main/a.onnx").xet_file_data is not None


@pytest.mark.parametrize("first", ["", "import huggingface_hub.file_download, huggingface_hub.hf_api"])
def test_nothing_but_the_download_is_sent_whatever_the_environment_and_the_order_of_imports(first, hub, model):
    talkative = {
        "HF_TOKEN": TOKEN,
        "HF_HUB_DISABLE_TELEMETRY": "0",
        "HF_HUB_DISABLE_XET": "0",
        "HF_XET_TELEMETRY_ENABLED": "1",
        "HF_HUB_USER_AGENT_ORIGIN": "our-lab",
    }
    script = f"""{first}
import sys
from speaker_age.io.hub import HubFile, fetch
print(fetch(HubFile("lab/one")))
assert "hf_xet" not in sys.modules
from huggingface_hub import constants
assert not constants.HF_HUB_DISABLE_XET, "the program's other downloads keep their settings"
"""
    printed = subprocess.check_output([sys.executable, "-c", script], env=hub.env | talkative, text=True)
    assert Path(printed.strip()).read_bytes() == model
    for method, path, headers in hub.asked:
        assert method in ("GET", "HEAD")
        assert re.fullmatch(r"/api/models/lab/one/tree/main\?.*|(/store)?/lab/one/resolve/main/a\.onnx", path)
        assert {name: headers[name] for name in headers.keys() - PLAIN_HEADERS} == {"user-agent": "speaker-age"}


@pytest.mark.parametrize("name", ["lab/one", "lab/one:a.onnx"])
@pytest.mark.parametrize("access", ["private", "gated"])
def test_the_token_is_sent_only_after_a_refusal_and_only_to_the_hub(name, access, hub, model, run):
    getattr(hub, access).add("lab/one")
    assert "If the model is private or gated, set HF_TOKEN" in run("check-model", "--model", name, status=1).stderr
    Path(constants.HF_TOKEN_PATH).write_text(TOKEN)  # as `hf auth login` does
    hub.asked.clear()
    assert "asked again with your token" in run("check-model", "--model", name).stderr
    assert hub.asked[0] not in with_token(hub)
    assert {f"http://{request.headers['host']}" for request in with_token(hub)} == {hub.address}
    assert locate_model(name).read_bytes() == model


@pytest.mark.parametrize(
    ("name", "has_opted_out"), [("known", False), ("lab/two:absent.onnx", False), ("lab/one", True)]
)
def test_other_failures_never_bring_out_the_token(name, has_opted_out, hub, monkeypatch):
    hub.private.add("lab/one")  # as a mirror or a proxy might answer
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", has_opted_out)
    with pytest.raises(DataError, match="cannot be downloaded"):
        locate_model(name)
    assert hub.asked and not with_token(hub)


@pytest.mark.parametrize("name", ["known", "lab/two:b/b.onnx"])
@pytest.mark.parametrize("by_path", [False, True])
@pytest.mark.parametrize("damage", ["cut short", "one weight"])
def test_a_damaged_model_is_cured_as_the_message_says(name, by_path, damage, hub, model, run):
    path, middle = locate_model(name), len(model) // 2
    rest = bytes([model[middle] ^ 1]) + model[middle + 1 :] if damage == "one weight" else b""
    path.write_bytes(model[:middle] + rest)
    given = path if by_path else name
    said = run("check-model", "--model", given, status=1).stderr
    file, cure = re.search(r"(\S+) is not the published file.* Remove it, .* speaker-age (.*)", said).groups()
    Path(file).unlink()
    run(*shlex.split(cure))
    assert hashlib.sha256(model).hexdigest() in run("check-model", "--model", given).stdout


def test_an_unreadable_model_without_a_checksum_has_the_same_cure(hub, model, run):
    path = locate_model("lab/two:b/b.onnx")
    path.unlink()  # on a file system without links, the cache holds the file itself
    path.write_bytes(model[: len(model) // 2])
    assert f"{path} may be damaged. Remove it" in run("check-model", "--model", "lab/two:b/b.onnx", status=1).stderr
    path.unlink()
    assert locate_model("lab/two:b/b.onnx").read_bytes() == model


def test_a_published_model_is_pinned_by_its_path_too(hub, run):
    hub.files["lab/one"]["a.onnx"] = write_model(Path("other.onnx"), seed=1).read_bytes()
    assert "is not the published file" in run("check-model", "--model", locate_model("known"), status=1).stderr


def test_a_job_with_only_the_printed_path_gives_the_same_embeddings(hub, made, run):
    path = run("check-model", "--print-path", "--model", "lab/one").stdout.removesuffix("\n")
    run("extract-embeddings", "--no-vad", "--model", "lab/one", made / "data", "by-name")
    hub.asked.clear()
    job = ["speaker-age", "extract-embeddings", "--no-vad", "--model", path, made / "data", Path("by-path").absolute()]
    subprocess.run(job, env=hub.env, cwd="home", check=True)  # whose cache is empty
    by_name, by_path = open_archive(Path("by-name")), open_archive(Path("by-path"))
    assert hub.asked == [] and by_path.lineage == by_name.lineage
    assert by_path.header.inputs["model"] == by_name.header.inputs["model"]


def test_the_printed_path_of_a_file_is_absolute(hub, run):
    assert run("check-model", "--print-path", "--model", "model.onnx").stdout == f"{Path('model.onnx').absolute()}\n"
