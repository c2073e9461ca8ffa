"""Workbooks as spreadsheets and their imitators save them."""

import datetime

import openpyxl
import pytest
import xlsxwriter
import xlwt

from neyman_cli import DataFile, NeymanError
from neyman_cli.tables.columns import Columns
from neyman_cli.tables.experiments import read_log
from neyman_cli.tables.rosters import read_roster
from neyman_cli.tables.workbook_marks import padded
from neyman_cli.tables.writing import as_frame

ROWS = [["arm", "outcome"], ["control", 1], ["control", 2], ["new", 4], ["new", 8]]


@pytest.fixture
def book(tmp_path):
    def save(rows=ROWS, edit=lambda page: None, **more_sheets):
        made = openpyxl.Workbook()
        if rows is None:
            made.remove(made.active)
        for title, content in ({} if rows is None else {None: rows}).items() or more_sheets.items():
            page = made.create_sheet(title) if title else made.active
            for row in content:
                page.append(row)
        edit(made.worksheets[0])
        made.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return save


def read(data, **columns):
    log = read_log(data, Columns(**columns))
    return [log.arms[code] for code in log.arm], log.outcome.tolist()


CLEAN = (["control", "control", "new", "new"], [1, 2, 4, 8])


@pytest.mark.parametrize(("stored", "outcomes"), [([0, 0], None), ([0, 8], [1, 2, 0, 8])])
def test_a_zero_is_a_formulas_value_only_if_something_was_calculated(tmp_path, stored, outcomes):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as made:
        page = made.add_worksheet()
        for number, row in enumerate(ROWS):
            page.write_row(number, 0, row)
        page.write_formula("B4", "=B2-1", value=stored[0])
        page.write_formula("B5", "=B3*4", value=stored[1])
        page.write_column("C1", ["unused", "=1+1"])
    if outcomes:
        assert read(tmp_path / "book.xlsx")[1] == outcomes
    else:
        with pytest.raises(NeymanError, match=r"row 4, column 'outcome'.*formula without a value"):
            read(tmp_path / "book.xlsx")


@pytest.mark.parametrize("last", [["=A5", 3], ["new", "=B5"], ["=A5", "=B5"]])
def test_a_formula_without_a_value_is_refused_in_any_used_column(book, last):
    with pytest.raises(NeymanError, match=r"row 6.*formula without a value"):
        read(book([*ROWS, last]))


def test_merged_cells_stand_for_all_their_rows(book):
    def merge(page):
        for span in "A1:B1", "A2:A3", "B2:B3", "A4:A5", "A6:A7":
            page.merge_cells(span)

    path = book([["Pilot"], ROWS[0], [], *ROWS[1:]], merge)
    assert read(path) == CLEAN
    assert "merged" in read_log(path, Columns()).notes[0]


def test_errors_and_escaped_line_ends_are_no_arms(book):
    log = read_log(book([*ROWS, ["new_x000D_", 1], ["#REF!", 1], ["#SPILL!", 1], ["new", "#DIV/0!"]]), Columns())
    assert log.arms == ("control", "new")
    assert [(entry.reason, entry.rows) for entry in log.dropped] == [("missing arm", 2)]
    assert any("#DIV/0! (1)" in note for note in log.notes)


def test_hidden_rows_count_with_a_note(book):
    path = book(edit=lambda page: page.row_dimensions.group(3, 4, hidden=True))
    assert read(path) == CLEAN
    assert "Hidden or filtered rows of 'Sheet' count like the others (2)" in read_log(path, Columns()).notes[0]


def test_a_far_cell(book):
    assert read(book(edit=lambda page: setattr(page["XFD1048576"], "number_format", "0.0"))) == CLEAN
    with pytest.raises(NeymanError, match="reach row 1,048,576 and column 16,384"):
        read(book(edit=lambda page: page.cell(2**20, 2**14, " ")))


def test_a_message_names_the_row_that_the_spreadsheet_shows(book):
    rows = [["A title\nof two lines"], [], [*ROWS[0], "note"], [*ROWS[1], "a\nb\nc"], [], *ROWS[2:], ["new", "oops"]]
    with pytest.raises(NeymanError, match="sheet 'Sheet', row 9, column 'outcome': 'oops'"):
        read(book(rows))


def test_decimal_settles_text_and_leaves_numbers_alone(book):
    path = book([*ROWS[:3], ["new", 1.125], ["new", "1,250"]])
    assert read(DataFile(path, decimal="comma"))[1] == [1, 2, 1.125, 1.25]


def test_a_csv_file_that_landed_in_one_column(book):
    assert read(book([[f"{arm};{outcome}"] for arm, outcome in ROWS])) == CLEAN


def test_a_sheet_for_each_arm(book):
    control, new = [["id", "Sales"], [1, 1], [2, 2]], [["Spring"], ["sales", "id"], [4, 3], [8, 4]]
    assert read(book(None, about=[["Read me"]], control=control, new=new), outcome="sales") == CLEAN
    with pytest.raises(NeymanError, match="sheet 'new', row 5, column 'Sales'"):
        read(book(None, control=control, new=[*new, ["x", 5]]), outcome="sales")
    with pytest.raises(NeymanError, match=r"--outcome.*control \(id, Sales\)"):
        read(book(None, control=control, new=new), arm="sheet")
    unmarked = book(None, north=control, south=new)
    with pytest.raises(NeymanError, match="--arm sheet"):
        read(unmarked, outcome="sales")
    assert read(unmarked, outcome="sales", arm="sheet")[0] == ["north", "north", "south", "south"]


def test_a_hidden_sheet_gives_way_to_a_visible_one(book):
    def hide(page):
        page.sheet_state, page.parent.active = "hidden", 1

    assert read(book(None, hide, draft=ROWS[:-1], final=ROWS)) == CLEAN
    assert read(book(None, hide, data=ROWS, about=[["Read me"]])) == CLEAN


@pytest.mark.parametrize(
    ("number", "number_format", "shown"),
    [(7, "000", "007"), (1234, "000", "1234"), (12, '"HH-"0000', "HH-0012"), (1234567, r"00000\-0000", "00123-4567")],
)
def test_padded_formats(number, number_format, shown):
    assert padded(number, number_format) == shown


def test_a_roster_keeps_its_zeros_and_its_types(book):
    def pad(page):
        page["A2"].number_format = page["A3"].number_format = "000"

    day = datetime.date(2024, 3, 1)
    rows = [["unit", "code", "income", "seen", "ok", "full name"], [1, "12", 2.5, day, True, "A B"], [20, "13", 3]]
    roster = read_roster(book(rows, pad))
    assert roster.ids.to_pylist() == ["001", "020"]
    assert as_frame(roster.table).iloc[0].tolist() == ["001", "12", 2.5, day, True, "A B"]
    with pytest.raises(NeymanError, match="lost digits"):
        read_roster(book([["unit"], [1234567890123456789]]))


def test_the_old_format(tmp_path):
    made = xlwt.Workbook()
    page = made.add_sheet("data")
    for number, row in enumerate(ROWS):
        page.write(number, 0, number or "unit", xlwt.easyxf(num_format_str="000"))
        page.write(number, 2, row[1])
    for first, last, text in (0, 0, "arm"), (1, 2, "control"), (3, 4, "new"):
        page.write_merge(first, last, 1, 1, text)
    page.row(2).hidden = True
    made.save(tmp_path / "book.xls")
    assert read(tmp_path / "book.xls") == CLEAN
    roster = read_roster(tmp_path / "book.xls")
    assert roster.ids.to_pylist() == ["001", "002", "003", "004"]
    assert any("Hidden" in note for note in roster.notes)
    (tmp_path / "web.xls").write_text("".join(f"{arm}\t{outcome}\n" for arm, outcome in ROWS))
    assert read(tmp_path / "web.xls") == CLEAN


def test_an_empty_and_a_damaged_workbook(book):
    with pytest.raises(NeymanError, match="workbook is empty"):
        read(book([]))
    with pytest.raises(NeymanError, match="header but no rows"):
        read(book(ROWS[:1]))
    path = book()
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(NeymanError, match="damaged"):
        read(path)
