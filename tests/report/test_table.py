import csv
import io
import json
from dataclasses import dataclass
from xml.etree import ElementTree

import numpy as np
import pytest

from speaker_age.metrics.figures import Figure, as_json
from speaker_age.report.table import Column, Marked, Table, format_figure

TABLE = Table(
    [Column("system", ""), Column("trials"), Column("years", digits=1), Column("frr", "FRR %", 1)],
    [
        ["plain", 1200, 2.345, Figure(12.345, (10.06, 15.0))],
        ["mine", 7, np.nan, Marked(Figure(-0.01), "*")],
    ],
    "Rejections",
)


def sheet(table):
    return list(csv.reader(io.StringIO(table.csv().decode())))


def test_each_rendering_has_the_same_cells():
    assert TABLE.text().splitlines() == [
        "Rejections:",
        "       trials  years  FRR %",
        "plain  1200    2.3    12.3 [10.1, 15.0]",
        "mine   7       -      0.0*",
    ]
    assert sheet(TABLE) == [
        ["system", "trials", "years", "frr", "frr_low", "frr_high"],
        ["plain", "1200", "2.345", "12.345", "10.06", "15.0"],
        ["mine", "7", "", "-0.01", "", ""],
    ]
    assert r"plain & 1200 & 2.3 & 12.3 {[}10.1, 15.0{]} \\" in TABLE.latex().splitlines()
    rows = ElementTree.fromstring(TABLE.__html__()).iter("tr")
    assert [["".join(cell.itertext()) for cell in row] for row in rows][1:] == [
        ["plain", "1200", "2.3", "12.3 [10.1, 15.0]"],
        ["mine", "7", "-", "0.0*"],
    ]


def test_tables_are_narrowed_labelled_and_stacked():
    parts = (TABLE.only("trials", "system").head(1).labelled({"run": run}, {"origin": "simulated"}) for run in (1, 2))
    assert sheet(Table.stack(parts)) == [
        ["run", "trials", "system", "origin"],
        ["1", "1200", "plain", "simulated"],
        ["2", "1200", "plain", "simulated"],
    ]


def test_users_text_stays_text():
    words = "=<b>&\\input{x}\n\x1b"
    table = Table([Column(words), Column("other")], [[words, words]], words)
    assert sheet(table) == [[f"'{words}", "other"], [f"'{words}"] * 2]
    assert len(table.text().splitlines()) == 3 and "\x1b" not in table.text()
    assert "<b>" not in table.__html__() and table.__html__().count("&lt;b&gt;&amp;") == 4
    assert table.latex().count(r"\textless{}b\textgreater{}\&\textbackslash{}input\{x\}") == 4


@pytest.mark.parametrize(
    ("figure", "shown"),
    [
        (Figure(0, (0, 0.003)), "0.000 [0.000, 0.003]"),  # rounding must not show certainty
        (Figure(0, (0, 0)), "0.0 [0.0, 0.0]"),
        (Figure.of(2, (1, np.inf)), "2.0 [1.0, inf]"),
        (Figure.of(0.02, (np.nan, np.nan), scale=100), "2.0"),
        (Figure.of(np.nan), "-"),
    ],
)
def test_figures_in_sentences(figure, shown):
    assert format_figure(figure, 1) == shown


def test_json_gathers_the_intervals_beside_the_figures():
    @dataclass
    class Result:
        frr: Figure
        parts: dict

    found = as_json(Result(Figure.of(1, (0, np.inf)), {5: ({"far": Figure()},)}))
    assert json.loads(json.dumps(found, allow_nan=False)) == {
        "frr": 1,
        "parts": {"5": [{"far": None, "intervals": {"far": None}}]},
        "intervals": {"frr": [0, None]},
    }
