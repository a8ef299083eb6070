"""The recipes that the package ships, and copying one to a folder where it can run."""

import shlex
import sysconfig
from pathlib import Path

from speaker_age.io.ownership import Ledger

_PACKAGE = Path(__file__).resolve().parent.parent
# bin/, conf/ and egs/ are in share/ inside an installed package, and beside the package in a checkout.
SHARED = _PACKAGE / "share" if (_PACKAGE / "share").is_dir() else _PACKAGE.parent
SCRIPTS = sysconfig.get_path("scripts")

PATH_SH = """\
# Where the toolkit is. run.sh sources this file, and so does every job on a cluster.
recipe=$(CDPATH='' cd -P -- "$(dirname -- "${{BASH_SOURCE[0]}}")" && pwd)
export PATH=$recipe/bin:{scripts}:$PATH
steps=$recipe/steps conf=$recipe/conf
"""


def recipe_names() -> list[str]:
    return sorted(script.parent.name for script in SHARED.glob("egs/*/run.sh"))


def copy_recipe(name: str, folder: Path) -> bool:
    """Copy a recipe with the scripts that it needs, for the user to edit. Return whether anything changed."""
    sources = {
        ".": SHARED / "egs" / name,
        "steps": SHARED / "egs/steps",
        "conf": SHARED / "conf",
        "bin": SHARED / "bin",
    }
    files = {
        str(Path(target, file.relative_to(source))): file.read_bytes()
        for target, source in sources.items()
        for file in source.rglob("*")
        if file.is_file() and "__pycache__" not in file.parts
    }
    changed = Ledger(folder, key_file="run.sh").write(
        files | {"path.sh": PATH_SH.format(scripts=shlex.quote(SCRIPTS)).encode()}
    )
    for script in (folder / name for name, content in files.items() if content.startswith(b"#!")):
        script.chmod(script.stat().st_mode | 0o111)
    return changed
