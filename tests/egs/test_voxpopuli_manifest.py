import csv
import gzip

from input_files import write_audio


def test_invalid_segments_are_left_out_and_the_days_are_spread(run, checkout, tmp_path):
    lines, folder = ["id_|session_id|speaker_id|gender|vad|split"], tmp_path / "transcribed_data/de"
    for year, split in zip(range(2010, 2014), ("train", "dev", "test", "invalid"), strict=True):
        lines.append(f"de_0|{year}0203-0900|7|female|[[0, 6]]|{split}")
        write_audio(folder / f"{year}/{year}0203-0900-de_0.ogg")
    (folder / "asr_de.tsv.gz").write_bytes(gzip.compress("\n".join(lines).encode()))
    helper, manifest = checkout / "egs/study/local/voxpopuli_manifest.py", tmp_path / "manifest.csv"
    run(helper, "--language", "de", "--days", 2, tmp_path, manifest)
    assert [row["date"] for row in csv.DictReader(manifest.read_text().splitlines())] == ["2010-02-03", "2012-02-03"]
