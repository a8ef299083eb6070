"""`speaker-age --help` lists the stages without importing them, so each one's summary is written twice."""

import click

from speaker_age.cli.main import stages, topics


def test_the_list_of_stages_gives_the_first_sentence_of_each_ones_help():
    listed = {name: summary for folder in topics() for name, summary in folder.STAGES.items()}
    helps = {name: stages.get_command(click.Context(stages), name).help for name in listed}
    assert listed == {name: " ".join(text.split("\n\n")[0].split()) for name, text in helps.items()}
