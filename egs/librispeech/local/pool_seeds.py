"""Pool the labels of runs with different simulator seeds, and print each system's mean EER."""

import json
from pathlib import Path

import click
import numpy as np

from speaker_age.recipe import PATH, open_archive, paths, read_lines, read_measures, read_table, stage, write_data


@stage
@click.argument("runs", metavar="WORK...", type=PATH, nargs=-1, required=True)
@paths("POOLED")
def command(runs: tuple[Path, ...], pooled_path: Path) -> None:
    """Pool the labels of runs with different simulator seeds, and print each system's mean EER.

    Each run's models and recordings get names of their own, as by merge-scores --distinct. The readers keep their
    names, so that an interval counts a reader in all the runs as one speaker.
    """
    tables: dict[str, dict[str, str]] = {name: {} for name in ("utt2spk", "utt2age", "model2utt", "spk2gender")}
    for number, run in enumerate(runs):
        for name, table in tables.items():
            key_mark, value_mark = f"{number}:" * (name != "spk2gender"), f"{number}:" * (name == "model2utt")
            table |= {key_mark + key: value_mark + value for key, value in read_table(run / "protocol" / name).items()}
    for number, run in enumerate(runs):  # the measures of quality become covariates
        measures = read_measures(open_archive(run / "quality", "quality"))
        del measures["speech_seconds"]  # of whole recordings, from which the trials are cut
        for name, values in measures.items():
            tables.setdefault(f"utt2{name}", {}).update(
                (f"{number}:{key}", str(value)) for key, value in values.items()
            )
    for name in ("trials", "headline.trials"):
        tables[name] = {
            f"{number}:{model} {number}:{test}": label
            for number, run in enumerate(runs)
            for model, test, label in (line.split() for _, line in read_lines(run / "protocol" / name) if line)
        }
    results = [json.loads((run / "results.json").read_bytes()) for run in runs]
    write_data(pooled_path / "data", tables, results[0]["origin"])

    click.echo(f"EER %, the mean of the genders and of {len(runs)} seeds ({results[0]['origin']})")
    for name in results[0]["systems"]:
        eers = [result["systems"][name][gender]["eer"] for result in results for gender in ("male", "female")]
        click.echo(f"{name:16} {np.mean(eers):5.2f}")
