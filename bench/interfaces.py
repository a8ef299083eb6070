"""Each feature on a small and a large input: as a stage, from Python, and in its recipe."""

from collections.abc import Iterator
from pathlib import Path

import inputs
from timing import header, prepare, row, run

HERE = Path(__file__).resolve().parent
EGS = HERE.parent / "egs"

Job = tuple[str, str, str]  # what it is, the stage's words, and those of through_python.py if the API does it


def extractors() -> Iterator[Job]:
    model = inputs.speaker_model()
    for minutes in (1, 30):
        data = inputs.audio(minutes / 60, 10, 16000)
        yield (
            f"extract-embeddings, {minutes} min",
            f"extract-embeddings --model {model} {data} out.h5",
            f"embeddings {model} {data}",
        )
    for hours in (0.05, 5):
        files = f"{inputs.ivector_extractor()} {inputs.features('1024x39', hours, 30)}.h5"
        yield f"extract-ivectors, {hours} h", f"extract-ivectors {files} out.h5", f"ivectors {files}"


def back_ends() -> Iterator[Job]:
    for speakers in (30, 3000):
        inputs.speaker_vectors(name := f"plda-{speakers}", speakers, 8)
        stage = f"train-backend --method plda {name}.h5 {name} out.h5"
        yield f"train-backend, PLDA, {speakers:,} people", stage, f"plda {name}.h5"
    for visits in (5, 41):
        name = inputs.ageing_people(100, visits, 8192)
        prepare(
            f"speaker-age prepare-data --no-audio {name}.csv {name}-data; "
            f"speaker-age make-protocol {name}-data {name}; "
            f"speaker-age import-embeddings --data {name} {name}.npz {name}.h5; "
            f"speaker-age train-backend --leave-one-out --strength 1 --snorm {name}.h5 {name} {name}-backend.h5"
        )
        files = f"--enrolments {name}/model2utt {name}-backend.h5 {name}.h5 {name}.h5 {name}/trials {name} out.h5"
        trials = len(Path(name, "trials").read_text().splitlines())
        yield (
            f"cross-validate, 100 people's supervectors, {trials:,} trials",
            f"cross-validate --terms lapse {files}",
            "",
        )


def years() -> Iterator[Job]:
    for speakers in (60, 5000):
        data = inputs.drifting_scores(speakers)
        yield (
            f"measure-drift, {100 * speakers:,} trials",
            f"measure-drift {data}/scores {data}/trials {data}",
            f"drift {data}",
        )
    for people in (1000, 100_000):
        name = inputs.histories(people)
        files = f"--enrolments {name}/enrolments {name}/backend.h5 {name}.h5 {name}/attempts {name} out.h5"
        one_by_one = f"tracking {name}.h5 {name}/backend.h5" if people <= 1000 else ""
        yield f"track-speakers, {10 * people:,} attempts", f"track-speakers {files}", one_by_one


def recipes() -> None:
    header("Recipe", "On one core")
    for people in (12, 5000):
        name = inputs.ageing_people(people, 5, 192)
        recipe = f"{EGS}/embeddings/run.sh --manifest {name}.csv --embeddings {name}.npz --work exp"
        row(f"egs/embeddings, {people:,} people", run(recipe, fresh="exp"))
    for people in (60, 12):
        recipe = (
            f"{EGS}/study/run.sh --manifest {inputs.collection(people)} --model {inputs.speaker_model()} --work exp"
        )
        row(f"egs/study, {people} people", run(recipe, fresh="exp"))
    Path("exp/system.h5").replace("system.h5")


def casework() -> Iterator[Job]:
    for minutes in (2, 10):
        case = inputs.case(minutes)
        yield (
            f"compare-voices, {minutes} min",
            f"compare-voices --report out.html --case {case} system.h5",
            f"case system.h5 {case}",
        )


def interfaces() -> None:
    """It runs after the peers' rows, which have compiled the kernels."""
    recipes()
    header("Work", "Stage", "Python")
    for jobs in (extractors, back_ends, years, casework):
        for what, stage, python in jobs():
            as_stage = run(f"speaker-age {stage}", fresh="out.h5 out.html")
            row(what, as_stage, run(f"python {HERE}/through_python.py {python}") if python else "")
