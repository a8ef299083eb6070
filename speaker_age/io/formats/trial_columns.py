"""Which column of a trial list or score file is which: by its header, or else by what the columns hold."""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from speaker_age.errors import DataError, examples
from speaker_age.io.formats.columns import Rows, quote
from speaker_age.io.formats.names import Texts
from speaker_age.io.formats.sheets import FLOAT, Sheet
from speaker_age.io.formats.titles import Columns, title_words

LABEL_WORDS = {"target": 1, "tgt": 1, "true": 1, "genuine": 1}
LABEL_WORDS |= dict.fromkeys(("nontarget", "non-target", "non_target", "imp", "impostor", "imposter", "false"), 0)
LABELS = LABEL_WORDS | {"1": 1, "0": 0}
# More spellings, for a column that is known to hold labels. Elsewhere, they could be ids or scores.
SURE_LABELS = LABELS | dict.fromkeys(("1.0", "yes", "y", "same", "mated", "client"), 1)
SURE_LABELS |= dict.fromkeys(("0.0", "-1", "no", "n", "different", "non-mated", "nonmated", "non target"), 0)

SCORE_TITLES = (
    "sc scores llr log_lr log_likelihood_ratio | similarity similarity_score match_score verification_score cosine "
    "cosine_score cosine_similarity plda_score | distance dist cosine_distance euclidean_distance dissimilarity"
)
LABEL_TITLES = "lab labels target_type is_target truth ground_truth | target genuine is_genuine same same_speaker mated"
TITLES = {
    "model": "model_id enrol enroll enrolment enrollment enrol_id enroll_id enrolment_id enrollment_id enrol_file "
    "enroll_file enrol_utt enroll_utt enrol_wav enroll_wav ref ref_id ref_file reference reference_id template "
    "bio_ref_template_id bio_ref_reference_id utt1 file1 wav1 path1 audio1 id1 enrol_path enroll_path "
    "| speaker1 spk1 known",
    "test": "test_id test_file test_utt test_wav test_path segment segment_id com_file probe probe_id probe_key utt2 "
    "file2 wav2 path2 audio2 id2 | probe_template_id probe_reference_id test_label | speaker2 spk2 questioned",
    "score": SCORE_TITLES,
    "label": f"{LABEL_TITLES} | key trial_type",
    "side": "",  # NIST's channel
    "claimed_id": "bio_ref_subject_id",  # in Bob's files, a trial is a target if claimed_id equals real_id
    "real_id": "probe_subject_id",
}
UNNAMED_LAYOUTS = ("score label", "label score")  # for Kaldi's compute-eer; Bob's two columns
SCORE_LAYOUTS = (
    "model test score",
    "score model test",  # VoxSRC
    "model test score label",
    "model test label score",  # SpeechBrain
    "label model test score",
    "claimed_id real_id test score",  # Bob
    "claimed_id model real_id test score",
    *UNNAMED_LAYOUTS,
)
TRIAL_LAYOUTS = ("model test", "model test label", "label model test", *SCORE_LAYOUTS)  # Kaldi, VoxCeleb
DISTANCE = re.compile(r"dist(\b|an[czt])|dissim|eu[ck]l|manhattan|mahalanobis|hamming|abstand|\bl [12]\b")
WIDEST = 6  # one more than any layout, to see what follows
ADD_HEADER = "name the columns in a first line, such as `model test score label`"

Block = dict[str, Texts]


def names_distances(title: str) -> bool:
    """Whether a column of scores has a title which says that a lower score means the same speaker."""
    return bool(DISTANCE.search(" ".join(title_words(title))))


def _is_header(found: Collection[str], cells: Sequence[str], separator: str) -> bool:
    """`utt1 utt2 target` is a trial, although each of its words could be a title."""
    if set(found) == {"score", "label"}:
        return sum(map(bool, cells)) == 2
    if "test" not in found or not {"model", "claimed_id"} & set(found):
        return False
    if any(FLOAT.fullmatch(cell) for cell in cells):
        return False
    has_label = any(cell.lower() in LABELS for cell in cells)
    if cells[0][-1:].isdigit():
        return "score" in found or ("label" in found and not has_label)
    return "score" in found or not has_label or ("label" in found and not separator.isspace())


def _refuse_trials_above(sheet: Sheet) -> None:
    """Refuse trials above the header, which would be skipped. This happens when two files are concatenated."""
    for line, cells in enumerate(sheet.above, 1):
        if sum(map(bool, cells)) == sum(map(bool, sheet.titles)):
            named = {name: cells[place] for name, place in sheet.places.items() if place < len(cells)}
            if FLOAT.fullmatch(named.get("score", "")) or named.get("label", "").lower() in LABELS:
                raise DataError(
                    f"{sheet.path}: line {line}: a trial is above the header, line {len(sheet.above) + 1}; move the "
                    "header to the top"
                )


class TrialColumns:
    """Iterating gives each block's first row and its columns by name. `rest` is whatever follows a layout."""

    def __init__(self, path: Path, scored: bool) -> None:
        sheet = Sheet(path, Columns(TITLES, is_header=_is_header))
        for name, rivals in sheet.doubts.items():
            if scored or name != "score":
                raise DataError(
                    f"{path}: more than one column could be the {name}: {examples(rivals)}; call one {name}"
                )
        _refuse_trials_above(sheet)
        self.has_header = bool(sheet.places)
        self.rows = Rows(sheet, list(sheet.places.values()) or range(WIDEST))
        self._blocks = iter(self.rows)
        self._held: list[list[Texts]] = []
        self.names = list(sheet.places) or [*self._choose_layout(scored).split(), "rest"]

    def __iter__(self) -> Iterator[tuple[int, Block]]:
        first_row = 0
        for columns in chain((self._held.pop(0) for _ in range(len(self._held))), self._blocks):
            yield first_row, dict(zip(self.names, columns, strict=False))
            first_row += len(columns[0])

    def _choose_layout(self, scored: bool) -> str:
        """Read until one layout is left.

        If none fits, take the one that fits the most lines, to report the bad line.
        """
        layouts = list(SCORE_LAYOUTS if scored else TRIAL_LAYOUTS)
        signs: dict[str, set[str]] = {layout: set() for layout in layouts}
        best = layouts[:1]
        for columns in self._blocks:
            self._held.append(columns)
            fits = {layout: _rows_that_fit(layout, columns, scored) for layout in layouts}
            longest = max(fits.values())
            if not longest and len(self._held) == 1:
                return self._nearest_layout(columns, scored)
            layouts = [layout for layout in layouts if fits[layout] == longest]
            for layout in layouts:
                signs[layout] |= _signs(layout, [column[:longest] for column in columns])
            best = _likeliest({layout: signs[layout] for layout in layouts}, scored)
            if longest < len(columns[0]) or (len(best) == 1 and (signs[best[0]] or len(layouts) == 1)):
                return best[0]
        if len(best) > 1:
            readings = " or ".join(f"`{layout}`" for layout in best)
            raise DataError(
                f"{self.rows.path}: ambiguous: a line could be {readings}; add the right one of those as a header on "
                "the first line"
            )
        return best[0]

    def _nearest_layout(self, columns: Sequence[Texts], scored: bool) -> str:
        first = [column[0] for column in columns if column[0]]
        holds_value = any(FLOAT.fullmatch(field.decode()) or field.decode().lower() in LABELS for field in first)
        if len(first) > 3 or (len(first) == 3 and not holds_value and len(columns[0]) > 1):
            raise self.rows.error(
                0,
                f"cannot tell what these fields are: {', '.join(map(quote, first))}. Write `model test "
                f"{'score' if scored else 'label'}` on each line, or {ADD_HEADER}, in place of any header that it has "
                "now",
            )
        return "model test score" if scored else "model test label" if len(first) > 2 else "model test"


def _leading(fits: Iterator[object], count: int) -> int:
    return next((row for row, fit in enumerate(fits) if not fit), count)


def _rows_that_fit(layout: str, columns: Sequence[Texts], scored: bool) -> int:
    names = layout.split()
    width = np.sum([column != b"" for column in columns], axis=0)
    fits = width == len(names)
    if layout == "model test label":  # flags may follow
        fits = width >= 3
    elif layout == "model test score" and scored:  # some lines may have a label
        fits |= (width == 4) & np.isin(np.strings.lower(columns[3]), [word.encode() for word in LABEL_WORDS])
    count = len(fits) if fits.all() else int(fits.argmin())
    if "label" in names:
        labels = columns[names.index("label")][:count].tolist()
        spellings = {*LABELS, "-1", "0.0", "1.0"} if "score" in names else LABELS
        count = _leading((label.decode().lower() in spellings for label in labels), count)
    if "score" in names:
        count = _leading(map(FLOAT.fullmatch, map(bytes.decode, columns[names.index("score")][:count].tolist())), count)
    return count


def _signs(layout: str, columns: Sequence[Texts]) -> set[str]:
    """The evidence for a layout that fits. An id may well be 0, 1 or 27, but is hardly `target` or 0.27."""
    block = dict(zip(layout.split(), columns, strict=False))
    signs = set()
    if "label" in block and not np.strings.isdigit(block["label"]).all():
        signs.add("words")
    if "score" in block and any(mark in block["score"].tobytes() for mark in (b".", b",", b"-")):
        signs.add("decimals")
    if "real_id" in block and (block["claimed_id"] == block["real_id"]).any():
        signs.add("genuine")
    return signs


def _likeliest(signs: dict[str, set[str]], scored: bool) -> list[str]:
    """The likeliest of the layouts that fit. Several are returned if they cannot be told apart."""
    bob = "claimed_id real_id test score"
    if bob in signs and len(signs) > 1:
        rivals = signs.keys() - {bob, "label model test score"}
        if rivals or "genuine" not in signs[bob]:
            del signs[bob]
    if "model test" in signs:  # two whole numbers are two ids
        signs = {layout: found for layout, found in signs.items() if found or layout not in UNNAMED_LAYOUTS}
    weights = {layout: len(found - {"genuine"}) for layout, found in signs.items()}
    best = [layout for layout, weight in weights.items() if weight == max(weights.values())]
    if not scored and any("label" in layout for layout in best):  # 0 and 1 are labels, where labels are wanted
        best = [layout for layout in best if "label" in layout or layout == bob]
    if best[0] == "model test score" and not weights[best[0]]:  # whole numbers throughout: Kaldi's order
        return best[:1]
    return [layout for layout in best if not any(layout.startswith(f"{other} ") for other in best)]
