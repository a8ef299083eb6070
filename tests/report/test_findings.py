"""The sentences that open a report, its table in LaTeX, and its codes for names."""

import json
import re
from base64 import b64decode
from dataclasses import replace

import numpy as np
import pytest
from ageing_scores import make_study, save
from drifting import drifting

from speaker_age.metrics.evaluation import Evaluator, Settings
from speaker_age.protocol.flaws import Flaw, training_flaw
from speaker_age.report.assembly import assemble
from speaker_age.report.files import as_latex
from speaker_age.report.findings import findings
from speaker_age.report.results import Plan


def report_of(study, **others):
    systems, evaluator = {"plain": study.scores} | others, Evaluator(study.scores.trials, study.facts, Settings())
    rows = [(name, scores, evaluator) for name, scores in systems.items()]
    pairs = [(name, "plain") for name in others]
    plan = Plan("50% & $more", ["plain"], "simulated", descriptions={"plain": "as it came"}, pairs=pairs)
    return assemble(plan, rows, {}, [])


def test_only_what_an_interval_supports_is_claimed():
    study, rng = drifting(40, per_decade=-1), np.random.default_rng(0)
    scores = study.scores
    changes = {"better": scores.trials.labels * 1.0, "worse": rng.normal(0, 2, len(scores.values))}
    changes["alike"] = rng.normal(0, 0.01, len(scores.values))
    others = {name: replace(scores, values=scores.values + change) for name, change in changes.items()}
    others["leaky"] = replace(scores, values=scores.values + 9 * scores.trials.labels).flawed([Flaw("it leaks")])
    others["copy"] = scores
    years, rate, helps, hurts, same, unknown = findings(report_of(study, **others).results)
    assert rate.startswith("The equal error rate of plain is") and "scores fall with the years" in years
    assert re.fullmatch(r"What helps: with 1% of impostors .*, plain rejects .*, while better rejects .*%\.", helps)
    assert hurts.startswith("What hurts") and "worse" in hurts
    assert unknown == "No clear difference from plain, with 1% of impostors accepted: alike."
    assert same == "No difference at all: copy made exactly the same errors as plain."


@pytest.mark.parametrize(("speakers", "said"), [(40, "no clear change with the years"), (3, "too few people")])
def test_no_drift_is_claimed_without_one(speakers, said):
    assert said in findings(report_of(drifting(speakers, per_decade=0)).results)[0]


def test_those_who_drift_most_are_drawn():
    study = drifting(60, spread=1.0)
    drawn = [study.rates[int(name[1:])] for name in report_of(study).enlarged]
    assert max(drawn) < np.quantile(study.rates, 0.25)


def test_names_stay_text_in_latex():
    study = drifting(6)
    table = as_latex(report_of(study, **{r"[a_b]\input{x}": study.scores}).results)
    assert (
        r"{[}a\_b{]}\textbackslash{}input\{x\} &" in table
        and r"50\% \& \$more. Data: simulated. plain: as it came." in table
    )
    assert {line.count(" & ") for line in table.splitlines() if line.endswith(r"\\")} == {5}


def test_codes_leave_no_name_in_any_file_but_their_key(run, tmp_path):
    study = make_study(tmp_path, names=("Annabel", "Bartholomew"))
    scores = study.scores().flawed(training_flaw("the UBM", ["Annabel", "Bartholomew"], study.facts.speakers))
    words = [
        "--system",
        f"a={save(tmp_path / 'a.h5', scores)}",
        "--describe",
        "a=Mine",
        "--data",
        study.data,
        study.key,
    ]
    run("report", *words, tmp_path / "named")
    printed = run("report", "--anonymise", *words, tmp_path / "coded").stdout

    def naming(work):
        files = {path.name: path.read_bytes() for path in work.rglob("*") if path.is_file()}
        files["report.html"] += b"".join(map(b64decode, re.findall(rb'base64,([^"]+)', files["report.html"])))
        return {name for name, content in files.items() if b"Annabel" in content}

    assert naming(tmp_path / "named") >= {"report.html", "results.json", "speakers.csv", "table.tex"}
    assert naming(tmp_path / "coded") == {"codes.csv"} and "Annabel" not in printed and "Mine" in printed
    named, coded = (json.loads((tmp_path / work / "results.json").read_text()) for work in ("named", "coded"))
    assert named["systems"]["a"]["male"] == coded["systems"]["a"]["male"]
