"""Write freeze.sh's inputs into the working directory: manifest.csv, audio/, case/ and model.onnx.

Each synthetic person has two vowels of their own. Tiny models tell such voices apart, as compare-voices demands; on
those of synthesise-corpus they are too near chance.
"""

from pathlib import Path

import numpy as np
import soundfile
from scipy.signal import lfilter
from tiny_models import write_model

RATE = 8000
PEOPLE = {"ageing": 5, "impostor": 2, "cohort": 2, "background": 6}  # of each gender
AGES = (25, 33, 41, 49, 57)


def syllable(formants, pitch):
    time = np.linspace(0, 1, RATE // 5)
    sound = np.diff(np.floor(np.cumsum(pitch * (1.1 - 0.2 * time)) / RATE), prepend=0)
    for hertz in formants:
        sound = lfilter([1], [1, -1.9 * np.cos(2 * np.pi * hertz / RATE), 0.95**2], sound)
    return np.r_[0.1 * sound / sound.std() * np.sin(np.pi * time) ** 0.5, np.zeros(RATE // 20)]


def write_voice(path, person, age, seconds):
    own, session = np.random.default_rng(person), np.random.default_rng([person, age])
    vowels = own.uniform([300, 1000, 2300], [850, 2100, 3400], (2, 3))
    vowels *= 1 - 0.0005 * (age - AGES[0]) + session.normal(0, 0.015, (2, 3))
    pitches = own.uniform(100, 200) * session.uniform(0.85, 1.15, 4 * seconds)
    samples = np.concatenate([syllable(vowels[n % 2], pitch) for n, pitch in enumerate(pitches)])
    Path(path).parent.mkdir(exist_ok=True)
    soundfile.write(path, samples + session.normal(0, 0.001, len(samples)), RATE)


def main():
    rows = ["path,id,speaker,gender,role,age,origin"]
    people = [(role, gender, n) for role, count in PEOPLE.items() for gender in "mf" for n in range(count)]
    for person, (role, gender, number) in enumerate(people):
        speaker = f"{role}-{gender}{number}"
        for age in AGES if role == "ageing" else [AGES[number % len(AGES)]]:
            path = f"audio/{speaker}-{age}.wav"
            write_voice(path, person, age, 6 if (role, age) == ("ageing", AGES[0]) else 4)
            rows.append(f"{path},{speaker}-{age},{speaker},{gender},{role},{age},synthetic voices")
    Path("manifest.csv").write_text("\n".join(rows) + "\n")
    for side, age in zip(("known", "questioned"), AGES, strict=False):
        write_voice(f"case/{side}.flac", len(people), age, 4)  # a voice that no system has heard
    write_model("model.onnx")


if __name__ == "__main__":
    main()
