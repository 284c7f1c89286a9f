import zipfile
from datetime import date, datetime, time, timedelta

import openpyxl
import pytest
import xlsxwriter
from openpyxl.styles.numbers import BUILTIN_FORMATS

from batches import answers, echo
from google_interactions import RequestError
from google_interactions_batch import Batch, InputFile

MOMENT = datetime(2026, 3, 4, 15, 6, 7)
SHOWN = [
    (7, "General", "7"),
    (0.1 + 0.2, "General", "0.3"),
    (123456789012345, "General", "123456789012345"),
    (0.00001, "General", "0.00001"),
    (True, "General", "TRUE"),
    ("007", "General", "007"),
    (7, "@", "7"),
    (7, "000", "007"),
    (5551234567, "(000) 000-0000", "(555) 123-4567"),
    (1.1, "0.00", "1.10"),
    (2.675, "0.00", "2.68"),
    (0.5, "#.##", ".5"),
    (-0.001, "0.00", "0.00"),
    (0.155, "0.0%", "15.5%"),
    (-1234.5, '"$"#,##0.00', "-$1,234.50"),
    (-1234.5, "#,##0.00_);[Red](#,##0.00)", "(1,234.50)"),
    (0, '_("$"* #,##0_);_("$"* \\(#,##0\\);_("$"* "-"??_);_(@_)', "$-"),
    (1234.5, "#,##0.00\\ [$€-407]", "1,234.50 €"),
    (7, BUILTIN_FORMATS[44], "$7.00"),
    (1234567, '0.0,,"M"', "1.2M"),
    (12, 'General" kg"', "12 kg"),
    (99999, "0.00E+00", "1.00E+05"),
    (0.285, "##0.0E+0", "285.0E-3"),
    (5551234, "[<=9999999]###-####;(###) ###-####", "555-1234"),
    (2125551234, "[<=9999999]###-####;(###) ###-####", "(212) 555-1234"),
    (1500, '[>=1000000]0.0,,"M";[>=1000]0.0,"K";0', "1.5K"),
    (-5, '[>=1000000]0.0,,"M";[>=1000]0.0,"K";0', "-5"),
    (-5, "0.0;@", "-5.0"),
    ("Li", '"Dr. "@', "Dr. Li"),
    ("_xD83D__xDE00_ a_x0020_b", "General", "😀 a b"),
    (time(0, 5, 9, 200_000), BUILTIN_FORMATS[47], "05:09.2"),
    (1.25, "# ?/?", "1.25"),
    (date(2026, 3, 4), "mm-dd-yy", "2026-03-04"),
    (MOMENT, "dd/mm/yyyy", "04/03/2026"),
    (MOMENT, "[$-409]dddd, mmm d, yy h:mm AM/PM;@", "Wednesday, Mar 4, 26 3:06 PM"),
    (MOMENT, "yyyy-mm-dd hh:mm:ss", "2026-03-04 15:06:07"),
    (time(0, 5, 9, 250_000), "mm:ss.00", "05:09.25"),
    (timedelta(hours=30, minutes=5), "[h]:mm", "30:05"),
]


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return book


@pytest.fixture
def path(tmp_path):
    return tmp_path / "rows.xlsx"


def test_values_are_sent_as_the_sheet_shows_them(batch, path, out):
    book = workbook(path, Data=[["prompt"], *([value] for value, _, _ in SHOWN)])
    for row, (_, number_format, _) in enumerate(SHOWN, 2):
        book["Data"].cell(row, 1).number_format = number_format
    book.save(path)
    batch.run(path, out)
    assert answers(out) == {str(n): f"re: {text}" for n, (*_, text) in enumerate(SHOWN, 1)}


def test_titles_blank_rows_merged_cells_and_saved_formulas(model, gemini, path, out):
    gemini.default = echo
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        sheet.merge_range("B1:D1", "Reviews, May")
        sheet.write_row("B3", ["ID", " Shop", "Review"])
        sheet.merge_range("C4:C5", "Oslo")
        sheet.write_column("B4", [1, 2, None, 3])
        sheet.write_column("D4", ["one\r\ntwo", "good"])
        sheet.write_formula("D7", '="a"&"b"', value="ab")
    Batch(model, template="{shop}: {review}").run(path, out)
    assert answers(out) == {"1": "re: Oslo: one\r\ntwo", "2": "re: Oslo: good", "3": "re: : ab"}


def test_an_error_or_a_formula_without_a_result_is_a_bad_row(model, path, out):
    rows = [["a", "b", "unused"], ["x", "y", "#REF!"], ["x", "#N/A"], ["x", "=A4"], ["=A2", "=A2"]]
    workbook(path, Data=rows)
    with pytest.raises(RequestError) as caught:
        Batch(model, template="{a} {b}").run(path, out)
    error, formula, only_formulas, count = str(caught.value).splitlines()
    assert error.endswith("sheet 'Data', row 3: 'b' holds the error #N/A")
    assert "row 4: 'b' is a formula with no saved result" in formula
    assert "row 5" in only_formulas and count.startswith("3 of 4 rows")


def test_the_sheet_is_found_by_its_columns_or_else_must_be_named(batch, path, out):
    workbook(path, Notes=[["Read me"]], May=[["prompt"], ["may"]])
    assert batch.plan(path, out).first.text == "may"
    workbook(path, May=[["prompt"], ["may"]], June=[["prompt"], ["june"]])
    with pytest.raises(RequestError, match="several sheets.*'May', 'June'.*sheet="):
        batch.plan(path, out)
    with pytest.raises(RequestError, match="no sheet 'July'. It has 'May', 'June'"):
        batch.plan(InputFile(path, sheet="July"), out)
    assert batch.plan(InputFile(path, sheet="june"), out).first.text == "june"


def rewrite_sheet(path, change):
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in parts.items():
            archive.writestr(name, change(data) if "worksheets/" in name else data)


def test_a_wrong_recorded_size_hides_no_row_and_damage_is_named(batch, path, out):
    workbook(path, Data=[["prompt"], ["a"], ["b"], ["c"]])
    rewrite_sheet(path, lambda xml: xml.replace(b'ref="A1:A4"', b'ref="A1:A2"'))
    assert batch.plan(path, out).total == 3
    rewrite_sheet(path, lambda xml: xml[:-150])
    with pytest.raises(RequestError, match="not a readable .xlsx"):
        batch.plan(path, out)


def test_shared_texts_and_the_built_in_dates_of_asian_editions(batch, path, out):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["prompt", "a_x000D_b x005F_"])
        sheet.write_rich_string(2, 0, "plain ", book.add_format({"bold": True}), "bold")
        sheet.write(3, 0, 46085, book.add_format({"num_format": 31}))
        sheet.write(4, 0, 0.75, book.add_format({"num_format": 32}))
    batch.run(path, out)
    shown = ["a_x000D_b x005F_", "plain bold", "2026-03-04", "18:00:00"]
    assert answers(out) == {str(n): f"re: {text}" for n, text in enumerate(shown, 1)}


def test_an_export_keeps_a_date_in_the_readers_regional_format(batch, path, out):
    book = workbook(path, Data=[["prompt"], [date(2026, 3, 4)]])
    book["Data"]["A2"].number_format = BUILTIN_FORMATS[14]
    book.save(path)
    batch.run(path, out, export=out / "all.xlsx")
    with zipfile.ZipFile(out / "all.xlsx") as archive:
        styles = archive.read("xl/styles.xml")
    assert b'<xf numFmtId="14"' in styles and b"mm-dd-yy" not in styles
