"""A Hugging Face hub on the loopback, which records every request."""

import hashlib
import json
import os
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from huggingface_hub import constants

COMMIT = "1" * 40
TOKEN = "hf_of_the_user"


class Request(NamedTuple):
    method: str
    path: str
    headers: dict[str, str]


class Hub(BaseHTTPRequestHandler):
    """As the real hub does, it offers each file through Xet, and redirects plain HTTP to a store at another origin.

    Strangers may list a gated repository's files, but not a private one's.
    """

    def do_GET(self):
        server = self.server
        server.asked.append(Request(self.command, self.path, {key.lower(): text for key, text in self.headers.items()}))
        is_stranger = self.headers["Authorization"] != f"Bearer {TOKEN}"
        if listing := re.match(r"/api/models/(\w+/\w+)/tree/", self.path):
            if is_stranger and listing[1] in server.private:
                return self.answer(401, {"X-Error-Code": "RepoNotFound"})
            files = [{"type": "file", "path": name, "size": 1, "oid": "0"} for name in server.files.get(listing[1], {})]
            return self.answer(200, {}, json.dumps(files).encode())
        wanted = re.fullmatch(r"(?P<store>/store)?/(?P<repo>.+)/resolve/(?P<revision>\w+)/(?P<file>.+)", self.path)
        body = wanted and server.files.get(wanted["repo"], {}).get(wanted["file"])
        if body is None:
            return self.answer(404, {})
        if wanted["store"]:
            return self.answer(200, {}, body)
        if is_stranger and wanted["repo"] in server.private | server.gated:
            return self.answer(401, {"X-Error-Code": "GatedRepo" if wanted["repo"] in server.gated else "RepoNotFound"})
        commit = COMMIT if wanted["revision"] == "main" else wanted["revision"]
        headers = {
            "Location": f"http://localhost:{server.server_port}/store{self.path}",
            "X-Repo-Commit": commit,
            "X-Linked-ETag": hashlib.sha256(body).hexdigest(),
            "X-Linked-Size": len(body),
            "X-Xet-Hash": "2" * 64,
            "Link": f'<{server.address}/api/models/{wanted["repo"]}/xet-read-token/{commit}>; rel="xet-auth"',
        }
        return self.answer(302, headers)

    do_HEAD = do_POST = do_PUT = do_GET

    def answer(self, status, headers, body=b""):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, *_):
        pass


def serve_hub(model, folder, monkeypatch):
    """For a fixture: a hub and an empty cache, for a user who has opted out of nothing. `env` is for a new process."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.asked, server.private, server.gated = [], set(), set()
        server.files = {"lab/one": {"README.md": b"", "a.onnx": model}, "lab/two": {"a.onnx": b"", "b/b.onnx": model}}
        server.address, home = f"http://127.0.0.1:{server.server_port}", folder / "home"
        home.mkdir()
        server.env = {"PATH": os.environ["PATH"], "HOME": str(home), "HF_ENDPOINT": server.address}
        settings = {
            "HF_HUB_CACHE": str(folder / "cache"),
            "HF_TOKEN_PATH": str(folder / "token"),
            "ENDPOINT": server.address,
            "HUGGINGFACE_CO_URL_TEMPLATE": server.address + "/{repo_id}/resolve/{revision}/{filename}",
        }
        opt_outs = "HF_HUB_DISABLE_XET", "HF_HUB_DISABLE_TELEMETRY", "HF_HUB_DISABLE_IMPLICIT_TOKEN", "HF_HUB_OFFLINE"
        for name, value in (settings | dict.fromkeys(opt_outs, False)).items():
            monkeypatch.setattr(constants, name, value)
        monkeypatch.delenv("HF_TOKEN", raising=False)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1,localhost")
        monkeypatch.chdir(folder)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
