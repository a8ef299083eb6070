"""An option is used or refused, however often and wherever it is given."""

import json
import shutil

import click
import pytest
from click.testing import CliRunner
from input_files import write_tables

from speaker_age.cli.main import stage_modules, stages
from speaker_age.cli.stage import stage


@stage
@click.option("--far", type=float, default=0.5)
@click.option("--vad/--no-vad", default=True)
@click.option("--note", multiple=True)
@click.option("--column", multiple=True, metavar="NAME=TITLE")
@click.argument("rest", nargs=-1)
def echo(**options):
    """Print the options."""
    click.echo(json.dumps(options))


@pytest.fixture
def given(tmp_path):
    def options_from(line, *presets, status=0):
        files = write_tables(tmp_path, **{f"p{number}": f"[echo]\n{text}" for number, text in enumerate(presets)})
        configs = [f"--config={files}/p{number}" for number in range(len(presets))]
        result = CliRunner().invoke(echo, [*configs, *line.split()], prog_name="echo")
        assert result.exit_code == status, result.output
        return result.stderr if status else json.loads(result.stdout)

    return options_from


@pytest.mark.parametrize(
    ("line", "presets", "cause"),
    [
        ("--far 0.01 x --far=0.001", [], "--far is given twice, as '0.01' and as '0.001'"),
        ("--no-vad --vad", [], "--vad and --no-vad contradict each other"),
        ("--column date=A --column date=B", [], "--column date is given twice"),
        ("", ['column = ["date=A", "date=B"]'], "--column date is given twice in a preset"),
        ("", ["num_threads = 1\nnum-threads = 2"], "sets 'num_threads' twice"),
        ("", ["fra = 0.1"], "[echo] has no option 'fra'"),
        ("", ["config = 'other.toml'"], "[echo] has no option 'config'"),
        ("", ["[train-ubm]\nfar = 0.1"], "[train-ubm] has no option 'far'"),
        ("", ["[train-umb]\nseed = 1"], "[train-umb] is not a stage"),
        ("", ["column.date = 'A'"], "gives 'column' a table"),
    ],
)
def test_what_cannot_be_used_is_refused(given, line, presets, cause):
    assert cause in given(line, *presets, status=2)


def test_a_repeat_that_agrees_is_used(given):
    found = given("--far 0.1 --no-vad --far 0.1 --no-vad -- --far 0.2")
    assert (found["far"], found["vad"], found["rest"]) == (0.1, False, ["--far", "0.2"])


def test_every_preset_is_used_and_the_later_one_wins(given):
    presets = ("far = 0.1\nvad = false", "far = 0.2")
    assert [(found := given("", *presets))["far"], found["vad"]] == [0.2, False]
    assert [(found := given("--far 0.3 --vad", *presets))["far"], found["vad"]] == [0.3, True]


def test_a_repeatable_option_takes_the_values_of_every_place(given):
    presets = ('note = "a"\ncolumn = ["date=A", "age=B", "end=C"]', 'note = ["b", "c"]\ncolumn = "age=D"')
    found = given("--note c --column date=E", *presets)
    assert sorted(found["note"]) == ["a", "b", "c"] and sorted(found["column"]) == ["age=D", "date=E", "end=C"]


@pytest.mark.parametrize("name", stage_modules())
def test_every_stage_refuses_two_values_of_one_option(name, run):
    for option in stages.get_command(None, name).params:
        if isinstance(option, click.Option) and not option.multiple and (option.secondary_opts or not option.is_flag):
            line = [*option.opts, *option.secondary_opts] if option.is_flag else [option.opts[0], 1, option.opts[0], 2]
            refusal = run(name, *line, status=2).stderr
            assert "is given twice" in refusal or "contradict" in refusal


def test_the_toolkits_presets_hold_only_options_of_their_stages(checkout, tmp_path, given):
    for preset in shutil.copytree(checkout / "conf", tmp_path / "conf").rglob("*.toml"):
        assert given(f"--config {preset}")["far"] == 0.5
