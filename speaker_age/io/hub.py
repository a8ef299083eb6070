"""Models on the Hugging Face hub. The hub is contacted only for a file that is not cached, and gets no telemetry."""

import re
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from types import ModuleType

from speaker_age.errors import DataError, examples, log
from speaker_age.models.network import import_extra

HUB_ID = re.compile(r"(?P<repo>\w[\w.-]*/\w[\w.-]*)(@(?P<revision>\w[\w./-]*))?(:(?P<file>\w.*\.onnx))?", re.ASCII)
# The cache's documented layout: a snapshot's file links to a blob, and a large file's blob is named by its SHA-256.
SNAPSHOT_FILE = re.compile(r".*/models--(?P<owner>[^/]+?)--(?P<name>[^/]+)/snapshots/(?P<revision>\w+)/(?P<file>.+)")
BLOB = re.compile(r".*/blobs/(?P<sha256>[0-9a-f]{64})")

HEADERS = {"user-agent": "speaker-age"}  # the default header would list this machine's software
CLIENT_SETTINGS = {
    "HF_HUB_DISABLE_TELEMETRY": True,  # otherwise the client fetches a list of programs to look for on this machine
    "HF_HUB_DISABLE_XET": True,  # hf_xet has telemetry of its own, which clients before 2.6 leave on
}
_changing_settings = threading.Lock()


@dataclass(frozen=True)
class HubFile:
    repo: str
    revision: str | None = None
    file: str | None = None  # None: the repository's only ONNX file

    def __str__(self) -> str:
        return self.repo + f"@{self.revision}" * bool(self.revision) + f":{self.file}" * bool(self.file)


def source_of(path: Path) -> HubFile | None:
    """Where on the hub a file came from, if it lies in a cache of the hub's client."""
    found = SNAPSHOT_FILE.fullmatch(str(path.absolute()))
    return HubFile(f"{found['owner']}/{found['name']}", found["revision"], found["file"]) if found else None


def recorded_sha256(path: Path) -> str | None:
    """The checksum that the hub gave for a file in its cache, if it gave one."""
    found = BLOB.fullmatch(str(path.readlink() if path.is_symlink() else path.absolute()))
    return found["sha256"] if found else None


def fetch(wanted: HubFile, is_public: bool = False) -> Path:
    """The cached file, downloaded if need be.

    The user's token is sent only after the hub has refused a request without it, and never if the model `is_public`.
    """
    hub = import_extra("huggingface_hub")
    constants = import_extra("huggingface_hub.constants")
    if path := _cached(hub, wanted, Path(constants.HF_HUB_CACHE)):
        return path
    log.warning("downloading the model %s from %s into %s", wanted, constants.ENDPOINT, constants.HF_HUB_CACHE)
    with _without_telemetry(constants):
        try:
            return _download(hub, wanted, token=False)
        except _Refused as refusal:
            if is_public:
                raise
            if constants.HF_HUB_DISABLE_IMPLICIT_TOKEN or not (token := hub.get_token()):
                raise DataError(
                    f"{refusal}. If the model is private or gated, set HF_TOKEN to a token that may read it, and leave "
                    "HF_HUB_DISABLE_IMPLICIT_TOKEN unset"
                ) from None
        log.warning("%s is not public, so the hub is asked again with your token", wanted.repo)
        return _download(hub, wanted, token)


class _Refused(DataError):
    """The repository is private or gated, or does not exist. The hub does not tell anonymous users which."""


@contextmanager
def _without_telemetry(constants: ModuleType) -> Iterator[None]:
    """Change the client's constants directly: it reads the environment only on import, which may have happened."""
    settings = vars(constants)
    with _changing_settings:
        before = {name: settings[name] for name in CLIENT_SETTINGS}
        settings.update(CLIENT_SETTINGS)
        try:
            yield
        finally:
            settings.update(before)


def _download(hub: ModuleType, wanted: HubFile, token: str | bool) -> Path:
    client = hub.HfApi(token=token, headers=HEADERS)
    try:
        file = wanted.file or _only_model(client.list_repo_files(wanted.repo, revision=wanted.revision), wanted)
        # Without force_download, the client would reuse the cached blob of a damaged file that the user has removed.
        return Path(client.hf_hub_download(wanted.repo, file, revision=wanted.revision, force_download=True))
    except DataError:
        raise
    except Exception as error:  # the client's errors have no common base
        cause = error.__cause__ or error
        status = getattr(getattr(cause, "response", None), "status_code", None)
        is_refused = status == HTTPStatus.UNAUTHORIZED or isinstance(cause, hub.errors.RepositoryNotFoundError)
        kind = _Refused if is_refused else DataError
        reason = " ".join(str(cause).split())
        raise kind(f"cannot be downloaded ({reason}). Without the hub, give an ONNX file as the model") from None


def _cached(hub: ModuleType, wanted: HubFile, cache: Path) -> Path | None:
    if wanted.file:
        found = hub.try_to_load_from_cache(wanted.repo, wanted.file, revision=wanted.revision)
        return Path(found) if isinstance(found, str) else None
    models = {
        str(file.file_path.relative_to(revision.snapshot_path)): file.file_path
        for repo in (hub.scan_cache_dir(cache).repos if cache.is_dir() else ())
        if (repo.repo_type, repo.repo_id) == ("model", wanted.repo)
        for revision in repo.revisions
        if (wanted.revision or "main") in {revision.commit_hash, *revision.refs}
        for file in revision.files
        if file.file_name.endswith(".onnx")
    }
    return models[_only_model(models, wanted)] if models else None


def _only_model(files: Iterable[str], wanted: HubFile) -> str:
    models = sorted(file for file in files if file.endswith(".onnx"))
    if not models:
        raise DataError("this repository holds no ONNX file")
    if len(models) > 1:
        raise DataError(f"choose one of its ONNX files ({examples(models)}), as in {wanted}:{models[0]}")
    return models[0]
