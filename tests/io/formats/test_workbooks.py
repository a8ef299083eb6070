import datetime
import subprocess
import sys
import zipfile

import openpyxl
import pytest
from input_files import write_audio

from speaker_age.errors import DataError
from speaker_age.io.corpus.manifest import read_manifest
from speaker_age.io.formats.trial_lists import format_trials, read_score_text

ROWS = [
    ["Recordings of the study"],
    [],
    ["File", "Name", "Sex", "DOB", "Date", "Notes"],
    ["a.wav", "Zoë Lee", "F", datetime.date(1960, 7, 2), datetime.datetime(2000, 7, 2, 10, 30), '5" reel,\ttwo\nlines'],
    ["b.wav", 17, "M", 1950, "2 July 2004"],
]


def write_xlsx(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name == "hidden" else "visible"
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def write_ods(path, **sheets):
    def cell(value):
        if isinstance(value, tuple):  # a value, and the rows that it is merged over
            return cell(value[0]).replace(" ", f' table:number-rows-spanned="{value[1]}" ', 1)
        if isinstance(value, str):
            return f'<table:table-cell office:value-type="string"><text:p>{value}</text:p></table:table-cell>'
        if isinstance(value, int):
            return f'<table:table-cell office:value-type="float" office:value="{value}"/>'
        return f'<table:table-cell office:value-type="date" office:date-value="{value.isoformat()}"/>'

    padding = '<table:table-cell table:number-columns-repeated="1000"/>'  # as LibreOffice fills a row
    tables = "".join(
        f'<table:table table:name="{name}">'
        + "".join(f"<table:table-row>{''.join(map(cell, row))}{padding}</table:table-row>" for row in rows)
        + "</table:table>"
        for name, rows in sheets.items()
    )
    spaces = (
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for name in ("office", "table", "text")
    )
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {' '.join(spaces)}><office:body><office:spreadsheet>{tables}"
            "</office:spreadsheet></office:body></office:document-content>",
        )
    return path


@pytest.mark.parametrize("write", [write_xlsx, write_ods])
def test_a_manifest_with_date_cells(tmp_path, write):
    path = write(tmp_path / "manifest", about=[["Who", "What"], ["Ann", "tapes"]], recordings=ROWS)
    assert [(row.line, row.id, row.speaker, row.gender, row.year, row.age) for row in read_manifest(path, False)] == [
        (4, "a", "Zoë_Lee", "f", 2000.5, 40),
        (5, "b", "17", "m", 2004.5, 54.5),
    ]


def test_two_sheets_are_named_and_hiding_one_chooses(tmp_path):
    with pytest.raises(DataError, match="which sheet holds the table: new, old; hide or delete"):
        read_manifest(write_xlsx(tmp_path / "m.xlsx", new=ROWS, old=ROWS[:-1]), False)
    assert len(read_manifest(write_xlsx(tmp_path / "m.xlsx", hidden=ROWS[:-1], new=ROWS), False)) == 2


def test_scores_with_numbers_as_ids_and_true_as_a_label(tmp_path):
    rows = [["Enrol", "Test", "Score", "Target"], [7, "a b", 0.1 + 0.7, True], [7, 8, -2, False]]
    scores = read_score_text(write_xlsx(tmp_path / "s.xlsx", scores=rows), is_key=True)
    assert format_trials(scores.trials) == "7 a_b target\n7 8 nontarget\n"
    assert scores.values.tolist() == [0.1 + 0.7, -2]


def test_faults_are_named(tmp_path):
    path = write_xlsx(tmp_path / "m.xlsx", one=[["id", "speaker", "age"], ["a", "s", "#REF!"]])
    with pytest.raises(DataError, match=r"m\.xlsx: line 2: age: '#REF!'"):
        read_manifest(path, False)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(DataError, match=r"m\.xlsx: not a workbook that can be read"):
        read_manifest(path, False)


def test_two_far_corners_ask_for_no_memory(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = "x"
    book.save(tmp_path / "m.xlsx")
    with pytest.raises(DataError, match="beyond the limits"):
        read_manifest(tmp_path / "m.xlsx", False)


def test_a_table_of_text_loads_neither_the_workbook_reader_nor_the_decoder(tmp_path):
    (tmp_path / "m.csv").write_text("id,speaker\na,s\n")
    code = """if True:
        import sys
        from speaker_age.cli.main import stages
        for name in ("import-log", "eval-hter", "validate-data"):
            stages.get_command(None, name)
        stages(["prepare-data", "--no-audio", "m.csv", "data"], standalone_mode=False)
        print([name for name in ("av", "python_calamine", "speaker_age.io.formats.workbooks") if name in sys.modules])
    """
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True) == "[]\n"
    assert (tmp_path / "data/utt2spk").exists()


MERGED = [
    ["id", "speaker", "session", "Age", "date"],
    ["", "", "", "(months)", ""],
    ["a", "s", "one", 30, 2001],
    ["b", "", "", "", ""],
    ["c", "", "two", 42, 2002],
]
MERGES = [(0, 0, 2), (0, 1, 2), (0, 2, 2), (0, 4, 2), (2, 1, 3), (2, 2, 2), (2, 3, 2), (2, 4, 2)]  # row, column, height


def write_merged_xlsx(path):
    book = openpyxl.load_workbook(write_xlsx(path, one=MERGED))
    for row, column, height in MERGES:
        book["one"].merge_cells(None, row + 1, column + 1, row + height, column + 1)
    book.save(path)
    return path


def write_merged_ods(path):
    rows = [list(row) for row in MERGED]
    for row, column, height in MERGES:
        rows[row][column] = (rows[row][column], height)
    return write_ods(path, one=rows)


@pytest.mark.parametrize("write", [write_merged_xlsx, write_merged_ods])
def test_merged_cells_hold_their_value_in_every_row(tmp_path, write):
    rows = read_manifest(write(tmp_path / "m.xlsx"), False)
    assert [(row.id, row.speaker, row.session, row.age, row.year) for row in rows] == [
        ("a", "s", "one", 2.5, 2001),
        ("b", "s", "one", 2.5, 2001),
        ("c", "s", "two", 3.5, 2002),
    ]


def test_a_heading_gives_the_unit_of_the_columns_under_it(tmp_path):
    write_audio(tmp_path / "a.wav")
    rows = [["", "", "Time (ms)"], ["path", "speaker", "start", "end"], ["a.wav", "s", 250, 500]]
    book = openpyxl.load_workbook(write_xlsx(tmp_path / "m.xlsx", one=rows))
    book["one"].merge_cells("C1:D1")
    book.save(tmp_path / "m.xlsx")
    (row,) = read_manifest(tmp_path / "m.xlsx")
    assert (row.span.start, row.span.end) == (0.25, 0.5)


def test_serial_dates_count_from_the_day_that_the_workbook_names(tmp_path):
    book = openpyxl.Workbook()
    book.epoch = datetime.datetime(1904, 1, 1)
    day = datetime.datetime(2000, 7, 2)
    for row in (["id", "speaker", "date"], ["a", "s", (day - book.epoch).days], ["b", "s", day]):
        book.active.append(row)
    book.save(tmp_path / "m.xlsx")
    assert [row.year for row in read_manifest(tmp_path / "m.xlsx", False)] == [2000.5, 2000.5]
