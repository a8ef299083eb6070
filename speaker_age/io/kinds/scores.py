"""Scores in an archive or as Kaldi's `model test score` text, and their join with a trial list."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from speaker_age.arrays import Ints
from speaker_age.decision.direction import as_similarities
from speaker_age.errors import DataError, blame, examples, log
from speaker_age.io.archive.reading import Archive, is_archive, open_archive
from speaker_age.io.archive.writing import Writer
from speaker_age.io.formats.names import NameColumn, compact, hashes, locate
from speaker_age.io.formats.trial_lists import pair_keys, read_score_text, read_trials
from speaker_age.io.kinds.old_scores import with_typed_facts
from speaker_age.parallel import slices
from speaker_age.protocol.flaws import Flaw
from speaker_age.protocol.scores import DecisionRule, OperatingPoint, Scores
from speaker_age.protocol.trials import Trials

MARGINS = ("margins", "margins_within_gender")  # stored as [N, draws], so that shards join along the trials
LINES_PER_BLOCK = 1 << 16


def read_scores(path: Path, infinite: bool = False) -> tuple[Scores, Archive | None]:
    """`infinite` lets a text file hold inf and -inf."""
    if not is_archive(path):
        return read_score_text(path, infinite), None
    archive = open_archive(path, "scores")
    models, model_index = _read_names(archive, "models", "model_index")
    tests, test_index = _read_names(archive, "tests", "test_index")
    trials, values = Trials(models, tests, model_index, test_index), archive.read("scores")
    margins = [archive.read(name).T if name in archive.members() else None for name in MARGINS]
    lapses, pooled = (archive.read(name) if name in archive.members() else None for name in ("lapses", "pooled"))
    for array in (values, pooled, *margins):
        if array is not None and not np.isfinite(array).all():
            trial = np.nonzero(~np.isfinite(array))[-1][0]
            raise DataError(f"{path}: the score of {trials.name(trial)} is not a finite number")
    details = with_typed_facts(archive.details)
    rule, point = details.get("decision rule"), details.get("operating point")
    scores = Scores(
        trials,
        values,
        calibrated=bool(details.get("calibrated")),
        margins=margins[0],
        margins_within_gender=margins[1],
        rule=rule and DecisionRule(**rule | {"terms": tuple(rule["terms"])}),
        is_threshold="threshold" in details,
        operating_point=point and OperatingPoint(**point),
        lapses=lapses,
        pooled=pooled,
        flaws=stored_flaws(archive),
        includes_lapse=details["includes lapse"],
        is_tracked=_scoring_has(archive.lineage.get("scoring"), "templates"),
        bridging_control=archive.read("bridging_control").T if "bridging_control" in archive.members() else None,
    )
    return scores, archive


def refuse_bridged(path: Path, lineage: Mapping[str, Any]) -> None:
    """Refuse to calibrate scores of which any were bridged through an archive of unlabelled recordings."""
    if _scoring_has(lineage.get("scoring"), "archive"):
        raise DataError(
            f"{path}: scored through an archive of other recordings, so the scores are leads and not evidence, and "
            "cannot be turned into likelihood ratios. Calibrate the scores that score-embeddings gives without "
            "--archive"
        )


def _scoring_has(scoring: object, key: str) -> bool:
    """After a merge, the lineage may list each part's scoring."""
    if isinstance(scoring, list):
        return any(_scoring_has(part, key) for part in scoring)
    return isinstance(scoring, dict) and key in scoring


def stored_flaws(archive: Archive) -> tuple[Flaw, ...]:
    stored = with_typed_facts(archive.details)["flaw fields"]
    return tuple(Flaw(flaw["finding"], tuple(flaw["speakers"]), flaw["unnamed"]) for flaw in stored)


def put_flaws(writer: Writer, flaws: Sequence[Flaw]) -> None:
    """Store the flaws twice: as sentences for people who read the header, and as fields for later stages."""
    writer.mark([str(flaw) for flaw in flaws])
    if flaws:
        writer.details["flaw fields"] = [vars(flaw) for flaw in flaws]


def _read_names(archive: Archive, dataset: str, index_dataset: str) -> tuple[Sequence[str], Ints]:
    blocks = (block.view(f"S{block.itemsize}") for file in archive.files for block in archive.blocks(file, dataset))
    if len(archive.files) == 1:
        return compact(blocks), archive.read(index_dataset)
    column = NameColumn()
    for block in blocks:
        column.add(block)
    names, merged = column.finish()
    starts = np.cumsum([0, *(shape[0] for shape in archive.shapes(dataset))])
    indices = zip(starts, archive.read_shards(index_dataset), strict=False)
    return names, np.concatenate([merged[start:][index] for start, index in indices])


def put_scores(writer: Writer, scores: Scores) -> None:
    writer.put_strings("models", scores.trials.models)
    writer.put_strings("tests", scores.trials.tests)
    writer.put("model_index", scores.trials.model_index.astype(np.int32, copy=False))
    writer.put("test_index", scores.trials.test_index.astype(np.int32, copy=False))
    writer.put("scores", scores.values)
    for name in MARGINS:
        if (margins := getattr(scores, name)) is not None:
            writer.put(name, margins.T)
    writer.details["calibrated"] = scores.calibrated
    if scores.lapses is not None:
        writer.put("lapses", scores.lapses.astype(np.float32))
    if scores.pooled is not None:
        writer.put("pooled", scores.pooled)
    if scores.bridging_control is not None:
        writer.put("bridging_control", scores.bridging_control.T)
    put_flaws(writer, scores.flaws)
    writer.details["includes lapse"] = scores.includes_lapse
    if point := scores.operating_point:
        writer.details["operating point"] = vars(point)
    if scores.rule:
        writer.details["threshold" if scores.is_threshold else "decision"] = str(scores.rule)
        writer.details["decision rule"] = vars(scores.rule)


def find_trials(trials: Trials, among: Trials) -> Ints:
    """Each trial's index in `among`, or -1 if it is not there."""
    models = locate(hashes(trials.models), hashes(among.models))[trials.model_index]
    tests = locate(hashes(trials.tests), hashes(among.tests))[trials.test_index]
    return locate(pair_keys(models, tests), pair_keys(among.model_index, among.test_index))


def scores_for(scores: Scores, trials: Trials, scores_path: Path, trials_path: Path) -> Scores:
    """The scores of `trials`, in their order and with their labels. Every trial must have one."""
    scored = scores.trials
    rows = find_trials(trials, scored)
    missing = np.flatnonzero(rows < 0)
    if len(missing):
        names = examples([trials.name(trial) for trial in missing[:5]]) + (", ..." if len(missing) > 5 else "")
        hint = "Is the file cut off, or from another trial list?"
        if len(missing) == len(trials) and len(scored):
            hint = f"Its first score is for {scored.name(0)}: do the ids and the order of the columns agree?"
        raise DataError(
            f"{scores_path}: no score for {len(missing)} of the {len(trials)} trials in {trials_path}: {names}. {hint}"
        )
    if len(scored) > len(trials):
        log.info(
            "%s: %d scores have no trial in %s, and are not used", scores_path, len(scored) - len(rows), trials_path
        )
    return replace(scores.select(rows), trials=trials)


def format_scores(scores: Scores) -> Iterator[str]:
    """The scores as Kaldi text, in blocks, with the fewest digits that read back to the same value."""
    trials = scores.trials
    models, tests = list(trials.models), list(trials.tests)
    for block in slices(len(trials), LINES_PER_BLOCK):
        columns = trials.model_index[block], trials.test_index[block], scores.values[block].astype(str)
        rows = zip(*(column.tolist() for column in columns), strict=True)
        yield "".join(f"{models[model]} {tests[test]} {value}\n" for model, test, value in rows)


def read_keyed_scores(
    scores_path: Path, trials: Trials, trials_path: Path, infinite: bool = False
) -> tuple[Scores, Archive | None]:
    scores, archive = read_scores(scores_path, infinite)
    return scores_for(scores, trials, scores_path, trials_path), archive


def read_scored_trials(scores_path: Path, trials_path: Path, labelled: bool, infinite: bool = False) -> Scores:
    """A trial list with its scores. A file that is both is read once, so it may be a pipe."""
    if trials_path != scores_path:
        return read_keyed_scores(scores_path, read_trials(trials_path, labelled), trials_path, infinite)[0]
    if is_archive(scores_path):
        raise DataError(f"{scores_path}: an archive holds no labels, so give a trial list too")
    return read_score_text(scores_path, infinite, is_key=True, labelled=labelled)


def read_similarities(scores_path: Path, trials: Trials, trials_path: Path, negate: bool, option: str) -> Scores:
    """The scores of labelled trials, such that higher means the same speaker. `option` names `negate` in messages."""
    scores, _ = read_keyed_scores(scores_path, trials, trials_path, infinite=True)
    with blame(scores_path):
        return as_similarities(scores, negate, option)
