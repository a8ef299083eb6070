"""Archives up to release 0.3.0 hold some facts about their scores only as sentences. Only this file reads those.

The patterns are the wording of those releases, and must not follow later changes to it.
"""

import re
from collections.abc import Mapping
from typing import Any

OLD_RULES = {
    "year-1": r"leave-one-out threshold from other speakers' year-1 trials",
    "all-lapses": r"threshold from all lapses, .*",
    "far": r"one threshold for a FAR of .*",
    "far-by-age": r"a threshold for each age band .*",
    "svm": r"leave-one-out linear SVM on (.*)",
    "calibration": r"likelihood ratio of 1, calibrated on (.*) with the trial's target and impostor held out",
    "nested-calibration": r"likelihood ratio of 1, calibrated on (.*) with the trial's .*, from the back end too",
}
OLD_TRAINING_FLAW = r"(.*? of these speakers) \((.*?)(?: and (\d+) more)?\)"


def with_typed_facts(details: Mapping[str, Any]) -> dict[str, Any]:
    """An archive's details, with the fields that an older one lacks."""
    typed = dict(details)
    if "includes lapse" not in details:
        typed["includes lapse"] = "lapse" in details.get("decision", "")
    if "decision rule" not in details and (words := details.get("threshold", details.get("decision"))):
        typed["decision rule"] = _rule_fields(words)
    if "flaw fields" not in details:
        typed["flaw fields"] = list(map(_flaw_fields, details.get("flaws", ())))
    return typed


def _rule_fields(words: str) -> dict[str, Any]:
    for method, pattern in OLD_RULES.items():
        if match := re.fullmatch(pattern, words):
            return {"method": method, "words": words, "terms": re.split(", | and ", match[1]) if match.groups() else []}
    return {"method": words, "words": words, "terms": []}


def _flaw_fields(sentence: str) -> dict[str, Any]:
    if match := re.fullmatch(OLD_TRAINING_FLAW, sentence):
        return {"finding": match[1], "speakers": match[2].split(", "), "unnamed": int(match[3] or 0)}
    return {"finding": sentence, "speakers": [], "unnamed": 0}
