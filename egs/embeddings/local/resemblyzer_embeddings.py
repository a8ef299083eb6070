"""Embed each file of a manifest with Resemblyzer's encoder, into an .npz that run.sh takes.

It runs in an environment of its own, without speaker-age: see ../README.md.
"""

import argparse
import csv
from pathlib import Path

import numpy as np
import torch
from resemblyzer import VoiceEncoder, preprocess_wav


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest", type=Path, help="comma-separated, with the columns id and path; files count whole")
    parser.add_argument("npz", type=Path)
    arguments = parser.parse_args()
    if arguments.npz.exists():
        parser.error(f"{arguments.npz} exists; move it away, or give the output another name")
    with arguments.manifest.open(encoding="utf-8-sig", newline="") as file:
        paths = {row["id"]: arguments.manifest.parent / row["path"] for row in csv.DictReader(file)}
    torch.set_num_threads(1)
    encoder = VoiceEncoder(verbose=False)
    vectors = [encoder.embed_utterance(preprocess_wav(path)) for path in paths.values()]
    with arguments.npz.open("xb") as output:
        np.savez(output, ids=list(paths), embeddings=vectors)


if __name__ == "__main__":
    main()
