import csv
import io
import json
import random
import sys
import zipfile
from datetime import date, datetime, time, timedelta

import openpyxl
import pandas as pd
import pytest
import xlwt

from beam_jobs.cli import main
from beam_jobs.convert import convert
from shardmill.errors import DataError, UsageError
from shardmill.formats.workbooks import cell_text
from shardmill.storage.archives import zips
from tests.shardmill.report.pages import Page
from tests.support.conversions import examples, manifest_of, records, write
from tests.support.detection import notices


def workbook(rows, at=(1, 1)):
    """A tuple is a value and its number format."""
    book = openpyxl.Workbook()
    for row, cells in enumerate(rows, at[0]):
        for column, cell in enumerate(cells, at[1]):
            value, code = cell if isinstance(cell, tuple) else (cell, None)
            if value is not None:
                made = book.active.cell(row, column, value)
                made.number_format = code or made.number_format
    return book


def saved(path, book):
    path.parent.mkdir(exist_ok=True)
    (book if isinstance(book, openpyxl.Workbook) else workbook(book)).save(path)
    return path


def as_csv(path, rows):
    csv.writer(text := io.StringIO()).writerows(rows)
    return write(path, text.getvalue())


def as_xls(path, rows):
    sheet = (book := xlwt.Workbook()).add_sheet("a")
    for row, cells in enumerate(rows):
        for column, cell in enumerate(cells):
            value, code = cell if isinstance(cell, tuple) else (cell, "yyyy-mm-dd" if isinstance(cell, date) else "0")
            sheet.write(row, column, value, xlwt.easyxf(num_format_str=code))
    book.save(path)
    return path


def as_ods(path, rows):
    pd.DataFrame(rows[1:], columns=rows[0], dtype=object).to_excel(path, index=False)
    return path


def edited(path, change, member="xl/worksheets/sheet1.xml"):
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    assert (changed := change(parts[member])) != parts[member]
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (parts | {member: changed}).items():
            archive.writestr(name, content)
    return path


def random_table(seed, count=150):
    chance, start = random.Random(seed), datetime(2026, 1, 1)
    makers = {
        "id": lambda: chance.randrange(-(10**14), 10**14),
        "size": lambda: chance.choice([round(chance.uniform(-9, 999), 3), 2, 1.5e-12, 2.5e22, None]),
        "city": lambda: chance.choice(["Oslo", "北京", 'a "b", c', "two\nlines", "a\\tb\\", "\\N", "# 1", None]),
        "zip": lambda: f"{chance.randrange(3000):05}",
        "day": lambda: start.date() + timedelta(chance.randrange(-40_000, 9000)),
        "seen": lambda: start + timedelta(hours=chance.choice([0, 24, 7.5]), seconds=chance.choice([0, 0, 59])),
        "rooms": lambda: chance.choice([1, 2, "N/A", "#N/A", None]),
        "note": lambda: chance.choice([7, "seven", "7b"]),
    }
    return [list(makers), *([make() for make in makers.values()] for _ in range(count))]


@pytest.mark.parametrize("kind", ["xlsx", "xls", "ods"])
@pytest.mark.parametrize("seed", range(2))
def test_a_workbook_equals_the_same_table_as_csv(tmp_path, monkeypatch, kind, seed):
    rows = random_table(seed)
    if kind == "ods":  # pandas gives these no type of ODF's
        rows = [[str(cell) if isinstance(cell, datetime) else cell for cell in row] for row in rows]
    path = {"xlsx": saved, "xls": as_xls, "ods": as_ods}[kind](tmp_path / f"a.{kind}", rows)
    monkeypatch.setattr(cell_text, "_BLOCK_CELLS", 1)
    monkeypatch.setattr(zips, "_BLOCK_BYTES", 999)
    spec = {"split": {"fractions": {"train": 0.7, "test": 0.3}}}
    if seed:
        spec |= {"features": {"day": "timestamp", "seen": "timestamp", "rooms": "category"}, "other_columns": "keep"}
        spec |= {"derive": {"half": "size / 2"}, "unique": ["rooms", "size"]}
    theirs = convert(as_csv(tmp_path / "a.csv", rows), tmp_path / "csv", spec)
    ours = convert(path, tmp_path / "out", spec, chunk_bytes=3000)
    assert ours.features == theirs.features and ours.features["id"]["type"] == "int"
    for split in ("train", "test"):
        assert examples(ours.path, split) == examples(theirs.path, split) != []


def test_titles_totals_blank_rows_and_margins_are_no_data(tmp_path):
    rows = [["Sales in May"], [], ["#", "city", "sold"], [1, "Oslo", 3], [], [2, "Lima", 4], [None, "Total", 7]]
    convert(saved(tmp_path / "a.xlsx", workbook(rows, at=(3, 2))), tmp_path / "out")
    wanted = [{"#": [1], "city": ["Oslo"], "sold": [3]}, {"#": [2], "city": ["Lima"], "sold": [4]}]
    assert examples(tmp_path / "out") == wanted and manifest_of(tmp_path / "out")["rows"]["unused"] == 1
    assert "a.xlsx, line 9" in notices(tmp_path / "out")
    convert(None, tmp_path / "again", tmp_path / "out/spec.yaml")
    assert examples(tmp_path / "again") == wanted


SHOWN = [
    ((501, "00000"), "00501"),
    ((12345678, "000\\-00\\-0000"), "012-34-5678"),
    ((7, '"ID-"000'), "ID-007"),
    ((123456, "00000"), "123456"),
    ((1.5, "00"), "1.5"),
    ((0.1234, "0%"), "0.1234"),
    ((1234.5678, "$#,##0.00;[Red](#,##0.00)"), "1234.5678"),
    ((1234567, '#,##0,"K"'), "1234567"),
    ((3, "#,##0 USD"), "3"),
    ((3, '0.0 "days"'), "3"),
    ((12345678901, "0.00E+00"), "12345678901"),
    ((0.75, "# ?/?"), "0.75"),
    ((5, "@"), "5"),
    ((46027, "d/m/yy"), "2026-01-05"),
    ((46027, "mmm"), "2026-01-05"),
    ((-18201, "yyyy-mm-dd"), "1850-03-01"),
    ((46027.5625, "yyyy-mm-dd"), "2026-01-05 13:30:00"),
    ((0.5625, "h:mm AM/PM"), "13:30:00"),
    ((1.5, "h:mm"), "36:00:00"),
    ((1.5, "[h]:mm:ss"), "36:00:00"),
    ((True, "General"), "TRUE"),
    (("0012", "00000"), "0012"),
]


@pytest.mark.parametrize("write_book", [saved, as_xls])
def test_a_format_changes_a_value_only_where_it_makes_a_code_or_a_time(tmp_path, write_book):
    path = write_book(tmp_path / "a.xls", [[f"c{n}" for n in range(len(SHOWN))], [cell for cell, _ in SHOWN]])
    convert(path, tmp_path / "out", {"features": {"*": "string"}}, header=True)
    assert [values[0] for values in map(examples(tmp_path / "out")[0].get, (f"c{n}" for n in range(len(SHOWN))))] == [
        text for _, text in SHOWN
    ]


@pytest.mark.parametrize("way", ["1900", "1904", "iso", "japanese", "prefixed"])
def test_dates_are_the_same_however_they_are_stored(tmp_path, way):
    days = [date(2026, 1, 5), date(1902, 7, 8), date(1850, 3, 1)]
    book = workbook([["day", "at"], *([(day, "mm-dd-yy"), time(1, 2, 3)] for day in days)])
    book.iso_dates = way == "iso"
    if way == "1904":
        book.epoch = openpyxl.utils.datetime.CALENDAR_MAC_1904
    path = saved(tmp_path / "a.xlsx", book)
    if way == "japanese":
        edited(path, lambda xml: xml.replace(b'numFmtId="14"', b'numFmtId="57"'), "xl/styles.xml")
    if way == "prefixed":  # as .NET's library writes
        edited(path, lambda xml: xml.replace(b"<", b"<x:").replace(b"<x:/", b"</x:").replace(b"xmlns=", b"xmlns:x="))
    convert(path, tmp_path / "out")
    assert examples(tmp_path / "out") == [{"day": [str(day)], "at": ["01:02:03"]} for day in days]


def test_typed_numbers_ignore_how_text_writes_its_own(tmp_path):
    path = saved(tmp_path / "a.xlsx", [["typed", "text"], [1.234, "1.234,5"], [2.345, "3,5"]])
    for number, spec in enumerate([None, {"input": {"decimal": ",", "thousands": "."}}]):
        batch = convert(path, tmp_path / str(number), spec).to_numpy()
        assert batch["typed"].tolist() == pytest.approx([1.234, 2.345]) and batch["text"].tolist() == [1234.5, 3.5]
    path = saved(tmp_path / "b.xlsx", [["mixed"], [1.234], ["3,5"]])
    assert convert(path, tmp_path / "open").features["mixed"]["type"] == "string"
    assert convert(path, tmp_path / "told", spec).to_numpy()["mixed"].tolist() == pytest.approx([1.234, 3.5])


def test_a_percentage_is_a_share_unless_the_dataset_read_the_sign(tmp_path):
    path = saved(tmp_path / "a.xlsx", [["rate"], [(0.125, "0%")], [(0.07, "0.0%")]])
    assert convert(path, tmp_path / "own").to_numpy()["rate"][0] == 0.125
    convert(write(tmp_path / "a.csv", "rate\n3.5%\n"), tmp_path / "out")
    assert convert(path, tmp_path / "out", append=True).to_numpy()["rate"].tolist() == [3.5, 12.5, 7]


def test_a_merged_cell_fills_its_rows(tmp_path):
    book = workbook([["By region"], ["region", "n"], ["East", 1], [None, 2], [None, 4], ["West", 9]], at=(1, 2))
    for cells in ("B1:C1", "B3:B4"):
        book.active.merge_cells(cells)
    convert(saved(tmp_path / "a.xlsx", book), tmp_path / "xlsx")
    assert [each.get("region") for each in examples(tmp_path / "xlsx")] == [["East"], ["East"], None, ["West"]]
    table = pd.DataFrame({"region": ["East", "East", "West"], "k": [1, 2, 1], "n": [5, 6, 7]})
    table.set_index(["region", "k"]).to_excel(tmp_path / "a.ods")
    assert convert(tmp_path / "a.ods", tmp_path / "ods").to_numpy()["region"].tolist() == [b"East", b"East", b"West"]


def test_a_formula_gives_its_value_and_is_a_bad_row_without_one(tmp_path):
    rows = [["city", "n", "twice"], ["two\nlines", 1, 2], ["Lima", 3, "=B3*2"], ["Total", "=SUM(B2:B3)"]]
    path = saved(tmp_path / "a.xlsx", rows)
    with pytest.raises(DataError, match='a.xlsx, line 3, column "twice": the file holds a formula, and not its value'):
        convert(path, tmp_path / "out")
    assert convert(path, tmp_path / "dropped", drop=["twice"]).manifest["rows"]["unused"] == 1
    edited(path, lambda xml: xml.replace(b"<v />", b"<v>0</v>").replace(b"<v></v>", b"<v>0</v>"))  # as XlsxWriter does
    counts = convert(path, tmp_path / "zeros", max_rejects=1).manifest["rows"]
    assert [counts[key] for key in ("read", "written", "rejected", "unused")] == [3, 1, 1, 1]
    edited(path, lambda xml: xml.replace(b"B3)</f><v>0</v>", b"B3)</f><v>4</v>"))  # so a 0 is what was calculated
    assert convert(path, tmp_path / "out").to_numpy()["twice"].tolist() == [2, 0]


def test_a_long_code_that_was_typed_as_a_number_gets_a_notice(tmp_path):
    convert(saved(tmp_path / "a.xlsx", [["card"], [4], [1234567890123456789]]), tmp_path / "out")
    assert "in row 3 is stored as a number" in notices(tmp_path / "out")


def test_the_sheet_is_the_only_one_with_values_or_the_one_that_is_named(tmp_path):
    book = workbook([])
    for name, value in [("Sales", 1), ("Lists", 2)]:
        book.create_sheet(name).append(["n"])
        book[name].append([value])
    path = saved(tmp_path / "a.xlsx", book)
    with pytest.raises(UsageError, match='several sheets: "Sheet", "Sales", "Lists". Choose one with --sheet'):
        convert(path, tmp_path / "out")
    with pytest.raises(DataError, match='has no sheet "Sale". Did you mean "Sales"'):
        convert(path, tmp_path / "out", sheet="Sale")
    assert main(["convert", str(path), "--sheet", "lists", "--output", str(tmp_path / "out")]) == 0
    assert convert(saved(tmp_path / "b.xlsx", book), tmp_path / "out", append=True).to_numpy()["n"].tolist() == [2, 2]
    book["Lists"].sheet_state = "hidden"
    assert convert(saved(path, book), tmp_path / "shown").to_numpy()["n"].tolist() == [1]
    assert 'not the hidden "Lists"' in notices(tmp_path / "shown")


def test_splits_appends_joins_serving_and_the_report(tmp_path):
    folder, rows = tmp_path / "in", [["City", "day", "size"], ["Oslo", date(2026, 1, 5), 1.5], ["Lima", None, 2]]
    saved(folder / "train_1.xlsx", rows)
    saved(folder / "test.xlsx", [["city", "day", "size"], rows[2]])
    write(folder / "~$train_1.xlsx", "a lock")
    table = saved(tmp_path / "cities.xlsx", [["city", "zip"], ["Oslo", (150, "0000")], ["Lima", (15001, "0000")]])
    spec = {"join": [{"files": str(table), "key": "city"}], "features": {"day": "timestamp"}, "other_columns": "keep"}
    convert(folder, tmp_path / "out", spec)
    saved(folder / "train_2.xlsx", rows[:2])
    dataset = convert(folder, tmp_path / "out", append=True)
    assert (
        dataset.to_numpy("train")["zip"].tolist() == [b"0150", b"15001", b"0150"] and dataset.num_examples("test") == 1
    )
    assert dataset.encode([dict(zip(rows[0], row, strict=True)) for row in rows[1:]]) == records(dataset.path)[:2]
    assert main(["report", dataset.path]) == 0 and "size" in Page(tmp_path / "out/report.html").cards
    with pytest.raises(DataError, match='train_3.xlsx, line 3, column "size": "big" is not a number'):
        convert(saved(folder / "train_3.xlsx", [*rows[:2], ["Pune", None, "big"]]), tmp_path / "out", append=True)
    assert json.dumps(manifest_of(dataset.path)).count("sheet-") == 0


def far_cell(path):
    book = workbook([["n"], [1]])
    book.active["XFD1048576"] = "stray"
    return saved(path, book)


GOOD = [["n"], [1234]]
BAD = {
    "is not a whole Excel": lambda path: write(path, saved(path, GOOD).read_bytes()[:-99]),
    "is damaged in its zip archive: its checksum": lambda path: write(
        path, edited(saved(path, GOOD), lambda xml: xml + b" ").read_bytes().replace(b">1234<", b">1235<")
    ),
    "not a whole Excel or OpenDocument": lambda path: edited(saved(path, GOOD), lambda xml: xml[:-200]),
    "not a whole Excel or": lambda path: write(path, as_xls(path, GOOD).read_bytes()[:2000]),
    "is not a workbook, whatever its name": lambda path: write(path, "n\n1\n"),
    "row 1,048,576 and column 16,384, which is more than the limit": far_cell,
    "there is no header": lambda path: saved(path, [[1.5, 2], [3, 4]]),
    "in the header, the file holds a formula": lambda path: saved(path, [["a", "=A1"], [1, 2]]),
    "There are no rows": lambda path: saved(path, []),
}


@pytest.mark.parametrize("message", BAD)
def test_a_file_that_cannot_be_read_right_is_named(tmp_path, message):
    with pytest.raises(DataError, match=message) as raised:
        convert(BAD[message](tmp_path / "a.xlsx"), tmp_path / "out")
    assert "a.xlsx" in str(raised.value)


def test_the_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "python_calamine", None)
    with pytest.raises(UsageError, match=r'pip install ".\[excel\]"'):
        convert(saved(tmp_path / "a.xlsx", GOOD), tmp_path / "out")
