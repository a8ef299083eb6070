import fcntl
import hashlib
import io
import os
import random
import subprocess
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest


def tar(files, mode="w:gz", links=None):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode=mode) as archive:
        for name, target in (links or {}).items():
            member = tarfile.TarInfo(name)
            member.type, member.linkname = tarfile.SYMTYPE, target
            archive.addfile(member)
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text))
    return content.getvalue()


def md5(content):
    return hashlib.md5(content).hexdigest()


FILES = {"corpus/a.txt": b"a" * 512, "corpus/deep/b.txt": b"b"}


@pytest.fixture
def server(monkeypatch):
    """A local server. `bodies` maps a path to its bytes; `lengths` overrides the length that it states.

    `cut` ends the next answer at that byte, and `starts` lists the byte at which each answer began.
    """
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            httpd.requests.append(self.path)
            if self.path not in httpd.bodies:
                self.send_error(404)
                return
            body, start = httpd.bodies[self.path], 0
            version = {"ETag": f'"{md5(body)}"', "Last-Modified": f"Fri, 01 Jan 2021 00:00:{sum(body) % 59:02} GMT"}
            is_same = self.headers["If-Range"] in (None, version.get(httpd.validator)) or not httpd.heeds_if_range
            if self.headers["Range"] and httpd.has_ranges and is_same:
                start = int(self.headers["Range"].removeprefix("bytes=").removesuffix("-"))
            if start >= len(body):
                self.send_error(416)
                return
            self.send_response(206 if start else 200)
            if start:
                self.send_header("Content-Range", f"bytes {start}-{len(body) - 1}/{len(body)}")
            if httpd.validator:
                self.send_header(httpd.validator, version[httpd.validator])
            if length := httpd.lengths.get(self.path, len(body) - start):
                self.send_header("Content-Length", str(length))
            self.end_headers()
            httpd.starts.append(start)
            cut, httpd.cut = httpd.cut, None
            self.wfile.write(body[start:cut])

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as httpd:
        httpd.bodies, httpd.lengths, httpd.requests = {}, {}, []
        httpd.starts, httpd.cut, httpd.validator, httpd.has_ranges, httpd.heeds_if_range = [], None, "ETag", True, True
        httpd.url = f"http://127.0.0.1:{httpd.server_port}"
        threading.Thread(target=httpd.serve_forever, args=(0.01,), daemon=True).start()
        yield httpd
        httpd.shutdown()


@pytest.mark.parametrize("mode", ["w", "w:gz", "w:bz2", "w:xz"])
def test_downloads_once_and_again_if_a_file_goes(run, server, tmp_path, mode):
    server.bodies["/c.tar"] = tar(FILES, mode)
    run("download-corpus", f"{server.url}/c.tar", tmp_path)
    assert "up to date" in run("download-corpus", f"{server.url}/c.tar", tmp_path).output
    assert len(server.requests) == 1
    (tmp_path / "corpus/a.txt").unlink()
    run("download-corpus", f"{server.url}/c.tar", tmp_path)
    assert {name: (tmp_path / name).read_bytes() for name in FILES} == FILES


@pytest.mark.parametrize(
    ("body", "length", "cause"),
    [
        (None, None, "404"),
        (tar(FILES)[:-4], None, "not a whole tar"),
        (tar(FILES)[:-8] + bytes(8), None, "not a whole tar"),
        (tar(FILES, "w")[:1024], None, "end marker"),
        (b"<html>Sign in</html>", None, "not a whole tar"),
        (tar({}), None, "no files"),
        (tar({"fine": b"", "../../../outside": b"x"}), None, "unsafe"),
        (tar({"link/outside": b"x"}, links={"link": "../../.."}), None, "unsafe"),
        (tar({"/dev/null/absolute": b"x"}), None, "unsafe"),
        (tar({"./.download-0.json": b"{}"}), None, "unsafe"),
        (tar({"a": b"x", "a/b": b"x"}), None, "both a file and a folder"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_download_is_named_and_leaves_nothing(run, server, tmp_path, body, length, cause):
    if body:
        server.bodies["/c.tgz"], server.lengths["/c.tgz"] = body, length
    output = run("download-corpus", f"{server.url}/c.tgz", tmp_path / "new", status=1).output
    assert f"error: {server.url}/c.tgz: " in output and cause in output
    assert not list(tmp_path.iterdir())


def test_swapped_arguments_are_bad_usage(run, tmp_path):
    assert "is not an https://" in run("download-corpus", tmp_path, "other", status=2).output


def test_the_librispeech_script_merges_both_archives(server, tmp_path, checkout):
    for number, subset in [(31, "train-clean-5"), (12, "train-clean-100")]:
        files = {"LibriSpeech/SPEAKERS.TXT": b";", f"LibriSpeech/{subset}/1/2/1-2-0000.flac": b"x"}
        server.bodies[f"/{number}/{subset}.tar.gz"] = tar(files)
    server.bodies["/12/md5sum.txt"] = (
        f"{md5(server.bodies['/12/train-clean-100.tar.gz'])}  train-clean-100.tar.gz".encode()
    )
    script = checkout / "egs/librispeech/local/download.sh"
    subprocess.run([script, tmp_path / "a b"], env=os.environ | {"OPENSLR_URL": f"{server.url}/"}, check=True)
    names = sorted(entry.name for entry in (tmp_path / "a b/LibriSpeech").iterdir())
    assert names == ["SPEAKERS.TXT", "train-clean-100", "train-clean-5"]
    assert "/12/md5sum.txt" in server.requests


def noisy(seed=0):
    return {"corpus/a": random.Random(seed).randbytes(30000), "corpus/b": random.Random(seed + 9).randbytes(30000)}


def held(folder):
    files = (file for file in folder.rglob("*") if file.is_file() and file.suffix != ".json")
    return {str(file.relative_to(folder)): file.read_bytes() for file in files}


def cut_download(run, server, folder, mode, *options):
    server.bodies["/c"], server.cut = tar(noisy(), mode), 40000
    assert "run again to resume" in run("download-corpus", *options, f"{server.url}/c", folder, status=1).output
    assert not (folder / "corpus").exists()


@pytest.mark.parametrize(
    ("mode", "validator", "has_ranges", "start"),
    [
        ("w", "ETag", True, 40000),
        ("w", "Last-Modified", True, 40000),
        ("w:gz", None, True, 40000),
        ("w", None, True, 0),  # nothing would show a splice
        ("w", "ETag", False, 0),
    ],
)
def test_a_cut_download_resumes(run, server, tmp_path, mode, validator, has_ranges, start):
    server.validator, server.has_ranges = validator, has_ranges
    cut_download(run, server, tmp_path, mode)
    run("download-corpus", f"{server.url}/c", tmp_path)
    assert server.starts == [0, start] and held(tmp_path) == noisy()


@pytest.mark.parametrize("files", [noisy(1), FILES], ids=["same-size", "smaller"])
@pytest.mark.parametrize("heeds_if_range", [True, False])
@pytest.mark.parametrize(("mode", "validator"), [("w", "ETag"), ("w", "Last-Modified"), ("w", None), ("w:xz", None)])
def test_a_file_that_changed_is_not_spliced(run, server, tmp_path, mode, validator, heeds_if_range, files):
    server.validator, server.heeds_if_range = validator, heeds_if_range
    cut_download(run, server, tmp_path, mode)
    server.bodies["/c"] = tar(files, mode)
    run("download-corpus", f"{server.url}/c", tmp_path)
    assert held(tmp_path) == files


def test_a_splice_that_only_the_checksum_shows_is_fetched_again(run, server, tmp_path):
    server.validator = None
    cut_download(run, server, tmp_path, "w")
    server.bodies["/c"] = tar(noisy(1), "w")
    run("download-corpus", "--md5", md5(server.bodies["/c"]), f"{server.url}/c", tmp_path)
    assert server.starts == [0, 40000, 0] and held(tmp_path) == noisy(1)


def test_two_runs_do_not_share_a_transfer(run, server, tmp_path):
    cut_download(run, server, tmp_path, "w")
    with next(tmp_path.glob("*.part")).open("ab") as part:
        fcntl.flock(part, fcntl.LOCK_EX)
        assert "another run" in run("download-corpus", f"{server.url}/c", tmp_path, status=1).output


@pytest.mark.parametrize("option", ["--md5", "--sha256"])
def test_checksums(run, server, tmp_path, option):
    server.bodies["/c"], command = tar(FILES), ["download-corpus", f"{server.url}/c", tmp_path, option]
    right, wrong = (hashlib.new(option[2:], content).hexdigest() for content in (server.bodies["/c"], b""))
    assert f"is {right}, not {wrong}" in run(*command, wrong, status=1).output
    assert not list(tmp_path.iterdir())
    run(*command, right.upper())
    assert held(tmp_path) == FILES and "up to date" in run(*command, right).output
    run(*command, wrong, status=1)
    run(*command, right[1:], status=2)


def test_a_checksum_beside_the_archive(run, server, tmp_path):
    server.bodies["/1/c.tgz"] = tar(FILES)
    command = ["download-corpus", "--find-md5", f"{server.url}/1/c.tgz"]
    assert "no md5sum.txt" in run(*command, tmp_path / "unlisted").output
    for digest, status in [(md5(b""), 1), (md5(server.bodies["/1/c.tgz"]), 0)]:
        server.bodies["/1/md5sum.txt"] = f"{md5(b'x')}  abc.tgz\r\n{digest} *c.tgz\r\n".encode()
        assert ("checksum is" in run(*command, tmp_path / "listed", status=status).output) == bool(status)


def test_another_url_with_the_same_last_parts_is_fetched(run, server, tmp_path):
    for seed in (0, 1, 0):
        server.bodies[f"/v{seed}/data/c.tgz"] = tar(noisy(seed))
        run("download-corpus", f"{server.url}/v{seed}/data/c.tgz", tmp_path)
        assert held(tmp_path) == noisy(seed)


def test_an_unpacked_file_that_was_cut_short_is_fetched_again(run, server, tmp_path):
    server.bodies["/c"] = tar(FILES)
    run("download-corpus", f"{server.url}/c", tmp_path)
    os.truncate(tmp_path / "corpus/a.txt", 100)
    run("download-corpus", f"{server.url}/c", tmp_path)
    assert held(tmp_path) == FILES


@pytest.mark.parametrize(("runs_before", "cause"), [(0, "no record of writing it"), (1, "was edited")])
def test_a_foreign_or_edited_file_is_never_replaced(run, server, tmp_path, runs_before, cause):
    server.bodies["/c"], command, own = (
        tar(FILES),
        ["download-corpus", f"{server.url}/c", tmp_path],
        tmp_path / "corpus/a.txt",
    )
    for _ in range(runs_before):
        run(*command)
    own.parent.mkdir(exist_ok=True)
    own.write_bytes(b"mine")
    output = run(*command, status=1).output
    assert str(own) in output and cause in output and own.read_bytes() == b"mine"
    own.unlink()
    run(*command)
    assert held(tmp_path) == FILES


def test_a_receipt_that_cannot_be_read_is_named_and_may_be_removed(run, server, tmp_path):
    server.bodies["/c"], receipt = tar(FILES), tmp_path / ".download-0123456789abcdef.json"
    receipt.write_text('["corpus/a.txt"]')
    (tmp_path / "corpus").mkdir()
    (tmp_path / "corpus/a.txt").write_bytes(FILES["corpus/a.txt"])
    assert f"{receipt}: damaged; remove it" in run("download-corpus", f"{server.url}/c", tmp_path, status=1).stderr
    assert server.requests == []
    receipt.unlink()
    run("download-corpus", f"{server.url}/c", tmp_path)
    assert held(tmp_path) == FILES
