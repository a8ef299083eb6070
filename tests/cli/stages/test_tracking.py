"""track-speakers, list-attempts and the API's template, on synthetic voices."""

import json

import numpy as np
import pytest
from input_files import write_tables

from speaker_age import api
from speaker_age.errors import DataError
from speaker_age.io.archive.reading import open_archive
from speaker_age.io.corpus.datadir import read_data_dir
from speaker_age.io.kinds.backends import backend_of
from speaker_age.io.kinds.scores import read_scores
from speaker_age.io.kinds.templates import gallery_of
from speaker_age.systems.tracking import replaying

THRESHOLD = 0.35
GIVEN = ("--threshold", THRESHOLD)


def voices(people, visits, spread=1.0, drift=0.25, noise=1.0, seed=0):
    """[people, visits, 96]: each voice wanders from year to year, and each session adds noise."""
    rng = np.random.default_rng(seed)
    steps = drift * rng.normal(size=(people, visits, 96))
    return (rng.normal(size=(people, 1, 96)) + steps.cumsum(axis=1)) * spread + noise * rng.normal(size=steps.shape)


class World:
    """Person 3 is p03, and speaks p03-07 in 2007. Everyone enrols in 2000."""

    def __init__(self, folder, run, vectors, *backend):
        self.folder, self.run, (self.people, self.visits, _) = folder, run, vectors.shape
        self.vectors = {f"p{who:02}-{when:02}": vectors[who, when] for who, when in np.ndindex(vectors.shape[:2])}
        write_tables(
            folder / "data",
            utt2spk="".join(f"{name} {name[:-3]}\n" for name in self.vectors),
            utt2date="".join(f"{name} 20{name[-2:]}\n" for name in self.vectors),
        )
        write_tables(folder, enrolments="".join(f"p{who:02} p{who:02}-00\n" for who in range(self.people)))
        np.savez(folder / "vectors.npz", ids=list(self.vectors), embeddings=list(self.vectors.values()))
        run("import-embeddings", folder / "vectors.npz", folder / "vectors")
        run("train-backend", "--method", "cosine", *backend, folder / "vectors", folder / "data", folder / "backend")
        self.backend = backend_of(open_archive(folder / "backend"))

    def lines(self, *shifts, years=None):
        """Each person against the one so many places on: 0 gives the genuine attempts."""
        return [
            f"p{who:02} p{(who + shift) % self.people:02}-{when:02} {'non' * bool(shift)}target"
            for when in years or range(1, self.visits)
            for who in range(self.people)
            for shift in shifts
        ]

    def listed(self, name, lines):
        return write_tables(self.folder, **{name: "".join(f"{line}\n" for line in lines)}) / name

    def command(self, lines, *options, status=0, data="data", enrolments="enrolments"):
        files = [self.folder / "backend", self.folder / "vectors", self.listed("attempts", lines), self.folder / data]
        listed = ["--enrolments", self.folder / enrolments] if enrolments else []
        return self.run("track-speakers", *listed, *options, *files, self.folder / "scores", status=status)

    def track(self, lines, *options, **others):
        summary = json.loads(self.command(lines, "--json", *options, **others).stdout)
        return self.scores("scores"), summary

    def scores(self, name):
        scores, _ = read_scores(self.folder / name)
        return {scores.trials.name(trial): value for trial, value in enumerate(scores.values)}

    def template(self, who, **options):
        population = [self.vectors[f"p{person:02}-00"] for person in range(self.people)]
        return api.Template(
            self.backend, [self.vectors[f"{who}-00"]], THRESHOLD, **{"population": population} | options
        )


@pytest.fixture(scope="module")
def world(tmp_path_factory, run):
    """With three faults: p00 is enrolled on a stranger, p02 sounds like p01 in 2003 and 2004, and p04 is hoarse."""
    vectors, others = voices(24, 16), voices(4, 1, seed=1)[:, 0]
    vectors[0, 0], vectors[4, 6:9] = others[0], others[1:]
    vectors[2, 3:5] = vectors[1, :3].mean(0) + 0.1 * others[1:3]
    return World(tmp_path_factory.mktemp("world"), run, vectors)


def naive_history(world, who, lines, population, least):
    """The method of docs/tracking.md, on unit vectors."""
    units = {
        name: (x := vector - world.backend.transform.centre) / np.linalg.norm(x)
        for name, vector in world.vectors.items()
    }
    tests, chance, updates, scores = (
        [line.split()[1] for line in lines if line.startswith(who)],
        population["mean"],
        [],
        {},
    )
    for year in sorted({test[-2:] for test in tests}):
        mean = np.mean([units[name] for name in (f"{who}-00", *updates[-10:])], axis=0)
        agreement = np.clip((mean @ mean - chance) / (1 - chance), 1 / (1 + len(updates[-10:])), 1)
        stretch = (1 - population["isotropy"] * (1 - agreement)) ** -0.5
        today = {test: chance + stretch * (mean @ units[test] - chance) for test in tests if test.endswith(year)}
        scores |= {f"{who} {test}": score for test, score in today.items()}
        if max(today.values()) >= (least or THRESHOLD + (0.2 if updates else 0.05) * (THRESHOLD - chance)):
            updates.append(max(today, key=today.get))
    return scores, len(updates)


@pytest.mark.parametrize("least", [None, 0.55])
def test_scores_and_updates_are_those_of_a_naive_loop(world, least, monkeypatch):
    monkeypatch.setattr(replaying, "BLOCK_NUMBERS", 96 * 100)
    lines = world.lines(0, 1)
    scores, found = world.track(lines, *GIVEN, *["--update-threshold", least] * bool(least))
    histories = [naive_history(world, f"p{who:02}", lines, found["population"], least) for who in range(24)]
    assert scores == pytest.approx({key: x for own, _ in histories for key, x in own.items()}, abs=1e-5)
    assert found["updates"] == sum(count for _, count in histories) and max(count for _, count in histories) > 10


def test_neither_labels_nor_the_order_of_lines_nor_probes_change_a_score(world):
    lines = world.lines(0, 1)
    expected = pytest.approx(world.track(lines, "--far", 0.01)[0], abs=1e-6)
    swapped = [line.replace(" nontarget", " 1").replace(" target", " 0") for line in lines]
    assert world.track(swapped[::-1], "--far", 0.01)[0] == expected
    bare, found = world.track([line.rpartition(" ")[0] for line in lines], "--far", 0.01)
    assert bare == expected and found["all"] == {"frr": None, "far": None} and found["impostors"] is None
    probed = world.track(lines, "--far", 0.01, "--probes", world.listed("probes", world.lines(0, 2)))[0]
    assert len(probed) == 24 * 15 * 3 and {key: probed[key] for key in bare} == expected


def test_a_probe_meets_the_template_of_its_date(world):
    lines = world.lines(0, years=range(1, 6))
    probes = world.listed("probes", world.lines(0, years=[6, 9]))
    probed = world.track(lines, *GIVEN, "--probes", probes)[0]
    for year in (6, 9):
        tried = world.track(lines + world.lines(0, years=[year]), *GIVEN)[0]
        assert tried == pytest.approx({key: probed[key] for key in tried}, abs=1e-6)


def test_without_updates_the_scores_are_the_back_ends_with_speakers_left_out(tmp_path, run):
    world = World(tmp_path, run, voices(6, 4), "--leave-one-out", "--snorm")
    scores, found = world.track(world.lines(0, 1), "--threshold", 2, "--update", "none")
    files = [tmp_path / name for name in ("backend", "vectors", "vectors", "attempts", "plain")]
    run("score-embeddings", "--enrolments", tmp_path / "enrolments", "--data", tmp_path / "data", *files)
    assert scores == pytest.approx(world.scores("plain"), abs=1e-4) and not found["updates"] and not found["flaws"]


@pytest.mark.parametrize("spread", [1, np.where(np.arange(96) < 24, 2, 0.1)], ids=["even", "few directions"])
def test_the_false_accepts_hold_after_many_updates_and_rejections_fall(tmp_path, run, spread):
    world = World(tmp_path, run, voices(100, 14, spread, noise=1.2))
    probes = world.listed("probes", world.lines(*range(1, 100), years=[12, 13]))
    found = world.track(world.lines(0), "--far", 0.01, "--probes", probes)[1]
    far, frr = found["long_lapse"]["far"], found["long_lapse"]["frr"]
    assert far["mean_updates"]["tracked"] > 7 and 0.7 < far["static"] < 1.3
    assert 0.4 < far["against_static"]["ratio"] < 1.25
    assert frr["against_static"]["intervals"]["ratio"][1] < 0.5


def test_the_shuffled_control_tells_drift_from_more_sessions(tmp_path, run):
    def errors(name, **kind):
        world = World(tmp_path / name, run, voices(60, 16, **kind))
        return world.track(world.lines(0), "--threshold", 0.4)[1]["all"]["frr"]

    drifting, noisy = errors("drifting", drift=0.8, noise=0.3), errors("noisy", drift=0, noise=1.1)
    assert drifting["against_shuffled"]["intervals"]["difference"][1] < 0
    low, high = noisy["against_shuffled"]["intervals"]["difference"]
    assert low < 0 < high and noisy["shuffled"] < noisy["static"] / 2


def test_no_threshold_is_set_on_a_trials_own_speakers(tmp_path, run):
    vectors = voices(12, 12)
    vectors[1] = vectors[0]  # twins, who would raise any threshold that they took part in
    world = World(tmp_path, run, vectors)
    found = world.track(world.lines(0, 1, 2), "--far", 0.005)[1]
    scores, _ = read_scores(tmp_path / "scores")
    thresholds = {scores.trials.name(n): x for n, x in enumerate(scores.values - scores.margins[0])}
    assert max(thresholds[key] for key in ("p00 p01-05", "p00 p00-05", "p11 p01-05")) < 0.3 < 0.4 < found["threshold"]
    judged = json.loads(run("eval-hter", "--json", tmp_path / "scores", tmp_path / "attempts").stdout)
    assert (judged["frr"], judged["far"]) == pytest.approx([found["all"][name]["tracked"] for name in ("frr", "far")])


def test_lock_outs_impostors_and_who_is_due_are_named(world):
    lines = world.lines(0, 1)
    scores, found = world.track(lines, *GIVEN)
    locked = {run["model"]: (run["visits"], run["since"], run["until"]) for run in found["locked_out"]["tracked"]}
    assert locked == {"p00": (15, 2001, None), "p04": (3, 2006, 2009)}
    assert [(row["model"], row["reason"]) for row in found["due"]] == [("p00", "locked out")]
    (case,) = found["impostors"]["cases"]
    assert case["model"] == "p01" and [update["test"] for update in case["updates"]] == ["p02-03", "p02-04"]
    later = [scores[f"p01 p02-{year:02}"] >= THRESHOLD for year in range(4, 16)]
    assert case["accepted_afterwards"]["same_impostor"] == {"trials": 12, "static": 1, "tracked": sum(later)}
    rejected = [score < THRESHOLD for key, score in scores.items() if key[:3] == key[4:7] and key[-2:] >= "05"]
    assert found["long_lapse"]["frr"]["tracked"] == pytest.approx(100 * np.mean(rejected))
    printed = world.command(lines, *GIVEN).stdout
    assert all(text in printed for text in ("5 or more", "p02-03", "2006.00  2009.00", "p00    locked out"))

    absent = [line for line in lines if not line.startswith("p07") or line.split()[1][-2:] < "09"]
    due = world.track(absent, *GIVEN)[1]["due"][1]
    assert (due["model"], due["reason"], due["years"]) == ("p07", "no update", 7)


def test_verified_updates_and_second_checks_read_labels_and_count_their_cost(world):
    lines = world.lines(0, 1)
    verified = world.track(lines, *GIVEN, "--update", "verified")[1]
    assert verified["updates"] == 24 * 15 and not verified["impostors"]["joined"] and not verified["due"]
    scores, checked = world.track(lines, *GIVEN, "--second-check", -0.1)
    near = [key for key, score in scores.items() if -0.1 <= score < THRESHOLD]
    costs = checked["identity_checks"]
    assert (costs["checks"], costs["genuine"]) == (len(near), sum(key[:3] == key[4:7] for key in near))
    assert not checked["due"] and checked["impostors"]["joined"] == 1


def test_an_impostor_who_insists_joins_less_often_than_a_static_template_accepts(tmp_path, run):
    world = World(tmp_path, run, voices(60, 100, drift=0.05))
    impostors = world.track(world.lines(1) + world.lines(0, years=range(10, 100, 10)), "--far", 0.005)[1]["impostors"]
    assert 0 < impostors["joined"] < impostors["passed"]["static"] / 2


def test_nightly_runs_give_the_result_of_one_long_run(world, tmp_path):
    options = ("--far", 0.005, "--update-threshold", 0.4)
    whole, expected = world.track(world.lines(0, 1), *options, "--write-templates", tmp_path / "whole")
    scores = {}
    for night, years in enumerate([range(1, 3), range(3, 8), range(8, 15), [15]]):
        start = ("--templates", tmp_path / str(night - 1)) if night else options
        own, found = world.track(
            world.lines(0, 1, years=years),
            *(*start, "--write-templates", tmp_path / str(night)),
            enrolments="enrolments" if night < 2 else None,
        )
        scores |= own
        if night == 2:  # a lock-out that began on the night before
            assert found["locked_out"]["tracked"][1] == expected["locked_out"]["tracked"][1]
    assert scores == pytest.approx(whole, abs=1e-6) and found["due"] == expected["due"]
    ours, theirs = open_archive(tmp_path / "3"), open_archive(tmp_path / "whole")
    assert ours.details == theirs.details and ours.text("utterances") == theirs.text("utterances")
    np.testing.assert_array_equal(ours.read("vectors"), theirs.read("vectors"))
    again = world.command(world.lines(0, years=[15]), "--templates", tmp_path / "3", status=1)
    assert "no later than a visit" in again.stderr


@pytest.mark.parametrize("options", [("--far", 0.005), (*GIVEN, "--second-check", 0)])
def test_a_night_without_attempts_carries_the_templates_over(world, tmp_path, run, options):
    due = world.track(world.lines(0, 1, years=range(1, 8)), *options, "--write-templates", tmp_path / "a")[1]["due"]
    going_on = ("--templates", tmp_path / "a", "--write-templates", tmp_path / "b")
    for lines in ([], ["model test label"]):
        scores, found = world.track(lines, *going_on)
        assert not scores and found["attempts"] == 0 and found["due"] == due != []
        assert open_archive(tmp_path / "b").digest == open_archive(tmp_path / "a").digest

    # Such a night has no audio, and so neither embeddings nor data.
    (tmp_path / "b").unlink()
    files = [world.folder / "backend", tmp_path / "no vectors", world.listed("none", []), tmp_path / "no data"]
    printed = run("track-speakers", "--enrolments", world.folder / "enrolments", *going_on, *files, tmp_path / "s")
    assert "0 attempts" in printed.stdout and "no labels" not in printed.stdout
    assert open_archive(tmp_path / "b").digest == open_archive(tmp_path / "a").digest
    assert run("export-archive", tmp_path / "s", "-").stdout == ""
    run("merge-scores", tmp_path / "s", world.folder / "scores", tmp_path / "week")
    files[2] = world.listed("one", ["p01 p01-09"])
    assert "no vectors" in run("track-speakers", *going_on, *files, tmp_path / "s", status=1).stderr
    write_tables(world.folder / "blank", utt2spk="")
    assert world.track([], *going_on, data="blank")[1]["due"] == due
    assert "utt2spk: the table is empty" in world.command(["p01 p01-09"], *going_on, data="blank", status=1).stderr


def test_a_night_without_attempts_may_enrol_or_probe(world, tmp_path):
    lines = world.lines(0, years=[1])
    expected = pytest.approx(world.track(lines, *GIVEN)[0], abs=1e-6)
    assert world.track([], *GIVEN, "--write-templates", tmp_path / "a")[1]["models"] == 24
    assert world.track(lines, "--templates", tmp_path / "a")[0] == expected
    assert world.track([], "--templates", tmp_path / "a", "--probes", world.listed("probes", lines))[0] == expected
    assert "is empty" in world.command([], *GIVEN, status=1).stderr
    assert "is empty" in world.command([], "--write-templates", tmp_path / "b", enrolments=None, status=1).stderr


def mistype(world, test, date):
    """Write the data directory `mistyped`, with one date changed."""
    dates = (world.folder / "data/utt2date").read_text().replace(f"{test} 20{test[-2:]}", f"{test} {date}")
    write_tables(world.folder / "mistyped", utt2spk=(world.folder / "data/utt2spk").read_text(), utt2date=dates)
    return "mistyped"


def test_no_template_is_written_with_a_date_that_is_still_to_come(world, tmp_path):
    night = (world.lines(0, years=[1, 2]), *GIVEN, "--write-templates", tmp_path / "templates")
    for test, named in {"p03-02": "p03 p03-02 (2191.00)", "p05-00": "the enrolment of p05 (2191.00)"}.items():
        refusal = world.command(*night, data=mistype(world, test, 2191), status=1).stderr
        assert named in refusal and "after today" in refusal
    assert "after --until" in world.command(*night, "--until", "2001-12-31", status=1).stderr
    assert "is not a year" in world.command(*night, "--until", "soon", status=2).stderr
    assert not (tmp_path / "templates").exists()
    data = mistype(world, "p03-02", 2191)
    replayed = world.command(*night[:-2], data=data)  # nothing is kept, so a projection into the future may run
    assert "after today" in replayed.stderr
    assert world.command(*night, "--until", 2191, data=data).stdout == replayed.stdout


def test_going_on_adds_people_and_enrols_again(world, tmp_path):
    world.listed("first", ["p00 p00-00", "p03 p03-00"])
    world.listed("second", ["p00 p00-05 p00-04", "p05 p05-05"])
    lines = [line for line in world.lines(0, years=range(1, 6)) if line[:3] in ("p00", "p03")]
    assert world.track(lines, *GIVEN, "--write-templates", tmp_path / "a", enrolments="first")[1]["due"]
    later = ["p00 p00-06", "p03 p03-06", "p05 p05-06"]
    found = world.track(later, "--templates", tmp_path / "a", "--write-templates", tmp_path / "b", enrolments="second")[
        1
    ]
    gallery, _ = gallery_of(open_archive(tmp_path / "b"))
    assert gallery.enrolments == {"p03": "p03-00", "p00": "p00-04 p00-05", "p05": "p05-05"}
    assert found["accepted"]["tracked"] == 3 and not found["due"]


def test_a_rerun_prints_the_figures_and_restores_a_lost_output(world, tmp_path):
    options = (world.lines(0, years=[1, 2]), *GIVEN, "--write-templates", tmp_path / "templates")
    first, second = world.command(*options), world.command(*options)
    assert second.stdout == first.stdout and "up to date" in second.stderr
    (tmp_path / "templates").unlink()
    assert world.command(*options).stdout == first.stdout and (tmp_path / "templates").exists()


def test_ages_stand_in_for_dates(world):
    write_tables(
        world.folder / "aged",
        utt2spk=(world.folder / "data/utt2spk").read_text(),
        utt2age="".join(f"{name} {20 + int(name[-2:])}\n" for name in world.vectors),
    )
    scores, found = world.track(world.lines(0, 1), *GIVEN, data="aged")
    assert found["models_by_age"] == 24 and scores == world.track(world.lines(0, 1), *GIVEN)[0]


def test_bad_input_is_refused_with_its_cause(world, tmp_path, run):
    lines, dates = world.lines(0, years=[1, 2]), (world.folder / "data/utt2date").read_text()
    for lacking, cause in {"p03-02": "p03 p03-02, have a test without a date", "p03-00": "enrolments: p03-00"}.items():
        undated = dates.replace(f"{lacking} 20{lacking[-2:]}\n", "")
        write_tables(world.folder / "undated", utt2spk=(world.folder / "data/utt2spk").read_text(), utt2date=undated)
        assert cause in world.command(lines, *GIVEN, data="undated", status=1).stderr
    assert "lacks: nobody" in world.command(["nobody p01-01"], *GIVEN, status=1).stderr
    assert "need a label" in world.command(["p01 p01-01"], *GIVEN, "--update", "verified", status=1).stderr
    assert "a higher --far" in world.command(lines, "--far", 1e-5, status=1).stderr
    assert 0.01 < world.track(lines, "--far", 1e-5, "--nearest-far")[1]["asked_far"] < 0.03
    assert "not both" in world.command(lines, *GIVEN, "--far", 0.1, status=2).stderr
    assert "below --threshold" in world.command(lines, *GIVEN, "--update-threshold", 0, status=2).stderr
    assert "give each its own" in world.command(lines, "--write-templates", world.folder / "scores", status=2).stderr
    World(tmp_path, run, voices(2, 2)).command(["p00 p00-01"], *GIVEN, "--write-templates", tmp_path / "t")
    assert "another back end" in world.command(lines, "--templates", tmp_path / "t", status=1).stderr


def test_the_apis_template_equals_the_stage(world):
    lines = world.lines(0, 1)
    scores = world.track(lines, *GIVEN)[0]
    for who in ("p01", "p04", "p09"):
        template = world.template(who)
        for test in (line.split()[1] for line in lines if line.startswith(who)):
            made = template.attempt(world.vectors[test], 2000 + int(test[-2:]), test)
            assert made.score == pytest.approx(scores[f"{who} {test}"], abs=1e-5)
            assert made.accepted == (made.score >= THRESHOLD)


def test_an_undone_update_leaves_no_trace(world):
    def after(tests):
        template = world.template("p09")
        return template, [template.attempt(world.vectors[test], int(test[-2:]), test, verified=True) for test in tests]

    tests, probe = [f"p09-{year:02}" for year in range(1, 14)], world.vectors["p09-15"]
    template, made = after([*tests[:6], "p10-07", *tests[7:]])
    tainted = template.score(probe, 15)
    template.undo(made[6].update)
    assert template.score(probe, 15) == after(tests[:6] + tests[7:])[0].score(probe, 15) != tainted
    template.undo(made[2].update, and_later=True)
    assert [update.name for update in template.updates] == tests[:2]
    assert template.attempt(probe, 15, verified=False).update is None
    for call, cause in [
        (lambda: template.undo(made[6].update), "already undone"),
        (lambda: template.attempt(probe, 1), "before the last update"),
        (lambda: template.attempt(probe[1:], 16), "shape"),
        (lambda: world.template("p09", update_threshold=0), "update_threshold"),
    ]:
        with pytest.raises(DataError, match=cause):
            call()


def test_a_template_may_take_anothers_population(world):
    measured, other = world.template("p09"), world.template("p10")
    shared, without = (world.template("p09", population=population) for population in (other.population, None))
    for template in (measured, shared, without):
        template.attempt(world.vectors["p09-01"], 2001, verified=True)
    scores = [template.score(world.vectors["p09-02"], 2002) for template in (measured, shared, without)]
    assert scores[0] == scores[1] != scores[2]


def test_a_mistyped_date_leaves_no_trace_in_the_apis_template(world):
    template, expected = world.template("p09"), world.template("p09")
    assert not template.attempt(world.vectors["p10-01"], 2101).accepted
    mistake = template.attempt(world.vectors["p09-01"], 2101, "slip", verified=True)
    with pytest.raises(DataError, match=r"before the last update, 'slip' of 2101.*undo"):
        template.attempt(world.vectors["p09-02"], 2002)
    template.undo(mistake.update)
    for year in (2, 3):
        ours, theirs = (each.attempt(world.vectors[f"p09-0{year}"], 2000 + year) for each in (template, expected))
        assert ours.score == theirs.score and ours.update


def test_listed_attempts_are_later_sittings_and_impostors_like_the_speaker(tmp_path, run):
    names = [f"{who}-{year}-{clip}" for who in "abcdef" for year in range(2000, 2006) for clip in "xy"]
    data = write_tables(
        tmp_path / "data",
        utt2spk="".join(f"{name} {name[0]}\n" for name in names),
        utt2date="".join(f"{name} {name[2:6]}\n" for name in names),
        utt2session="".join(f"{name} {name[:6]}\n" for name in names),
        spk2gender="a m\nb m\nc m\nd f\ne f\nf f\n",
    )
    write_tables(tmp_path, trials="a-2001-x a-2004-y\nd-2003-x e-2005-x\n", back="a-2001-x a-2000-x\n")
    run("list-attempts", tmp_path / "trials", data, tmp_path / "attempts")
    listed = [line.split() for line in (tmp_path / "attempts").read_text().splitlines()]
    genuine = [test[:6] for _, test, label in listed if label == "target"]
    assert genuine == ["a-2002", "a-2003", "a-2004", "d-2004", "d-2005"]
    impostors, known = [(model, test) for model, test, label in listed if label != "target"], read_data_dir(data)
    assert len(impostors) >= 4
    for model, test in impostors:
        assert test[0] in {"a": "bc", "d": "ef"}[model[0]] and known.utt2date[test] > known.utt2date[model]
    assert "later sitting" in run("list-attempts", tmp_path / "back", data, tmp_path / "none", status=1).stderr
