"""In a recipe, a warning is printed once, however many jobs give it. A file keeps it with its full list of names.

The recipe names its work folder in SPEAKER_AGE_WARNINGS. With SPEAKER_AGE_QUIET set, warnings go only to the file.
"""

import hashlib
import logging
import os
import time
from collections import Counter
from pathlib import Path

from speaker_age.errors import Examples, examples, log

WARNINGS_FILE = "log/warnings.txt"
MARKS = ".recipe/warned"  # a file for each warning of this run. egs/steps/lib/warnings.sh removes them
MOST_NAMED = 3  # in a printed warning
MOST_ALIKE = 3  # printed warnings of one kind from one job, such as one for each recording


class WarningLog(logging.Filter):
    def __init__(self, stage: str) -> None:
        super().__init__()
        work = os.environ.get("SPEAKER_AGE_WARNINGS")
        self._stage, self._work, self._is_quiet = stage, Path(work) if work else None, "SPEAKER_AGE_QUIET" in os.environ
        self._alike = Counter[object]()

    def filter(self, record: logging.LogRecord) -> bool:
        if not self._work or record.levelno != logging.WARNING:
            return True
        values = record.args if isinstance(record.args, tuple) else ()
        whole = _with_names(values, None)
        try:
            is_new = self._keep(self._work, str(record.msg) % whole if whole else record.getMessage())
        except OSError:
            return True  # the warning matters more than its file
        if not is_new or self._is_quiet:
            return False
        self._alike[record.msg] += 1
        record.args = _with_names(values, MOST_NAMED)
        return self._alike[record.msg] <= MOST_ALIKE

    def finish(self) -> None:
        """Say how many warnings were not printed because they were like earlier ones."""
        work, self._work = self._work, None
        if work and (unshown := sum(max(count - MOST_ALIKE, 0) for count in self._alike.values())):
            log.warning("%d more like the above are in %s", unshown, work / WARNINGS_FILE)

    def _keep(self, work: Path, message: str) -> bool:
        """Add the warning to the file; False if it is a repeat. Creating its marker is atomic, even over NFS."""
        line = f"{self._stage}: {message}\n".encode(errors="replace")
        mark, file = work / MARKS / hashlib.sha256(line + b"quiet" * self._is_quiet).hexdigest(), work / WARNINGS_FILE
        for folder in (mark.parent, file.parent):
            folder.mkdir(parents=True, exist_ok=True)
        try:
            mark.touch(exist_ok=False)
        except FileExistsError:
            return False
        with file.open("ab", buffering=0) as kept:
            kept.write(time.strftime("%Y-%m-%d %H:%M:%S ").encode() + line)
        return True


def _with_names(values: tuple[object, ...], most: int | None) -> tuple[object, ...]:
    """A message's arguments, with each list of names cut to `most` names, or in full if `most` is None."""
    return tuple(examples(own.items, most or len(own.items)) if isinstance(own, Examples) else own for own in values)
