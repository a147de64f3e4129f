import datetime

import openpyxl
import pytest

from fusion_node.support.errors import InputError
from fusion_node.tables import read_table, split_unit


def load(tmp_path, content, *expect):
    path = tmp_path / "table.csv"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    with read_table(path, expect) as table:
        return table.header, list(table.rows)


@pytest.mark.parametrize("title", ["", "Survey\n\n", "Survey,,\n,,\n", "sep=,\n", "# Survey\nplace,yard\n"])
@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("expect", [(), ("Kind",)])
def test_header_of_a_table_that_is_all_text(tmp_path, title, separator, expect):
    text = title + "colour,size,kind\nred,big,a|b\n\nblue,,c\nred,small,c\nblue,big,c\n"
    header, rows = load(tmp_path, text.replace(",", separator), *expect)
    assert header == ["colour", "size", "kind"]
    assert rows[:2] == [["red", "big", "a|b"], ["blue", "", "c"]] and len(rows) == 4


def test_names_may_be_numbers(tmp_path):
    assert load(tmp_path, "0,1,kind\n5,6,a\n7,8,b\n", "kind")[0] == ["0", "1", "kind"]


@pytest.mark.parametrize(
    ("name", "parts"),
    [
        ("Time (msec)", ("time", "ms")),
        ("distanceCm", ("distance", "cm")),
        ("Distance in mm", ("distance", "mm")),
        ("range [inches]", ("range", "in")),
        ("speed_m_s", ("speed", "m/s")),
        ("sonar_cm (raw)", ("sonar", "cm")),
        ("sonar_min", ("sonarmin", None)),
        ("room", ("room", None)),
    ],
)
def test_units_in_names(name, parts):
    assert split_unit(name) == parts


def test_an_open_quote_does_not_swallow_rows(tmp_path):
    with pytest.raises(InputError, match="line 3: a quote is not closed"):
        load(tmp_path, 'a,b\n1,x\n2,"y\n3,z\n4,z\n')


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"", "empty"), ("a,b\n1,é\n".encode("latin-1"), "UTF-8"), (b"a" * 1_100_000, "longer than the limit")],
    ids=["empty", "latin-1", "endless"],
)
def test_refusals(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        load(tmp_path, content)


def test_workbook_with_a_cover_sheet_and_an_offset_table(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet("Data")
    for row in [[], [], [None, "when", "sonar"], [None, datetime.datetime(2024, 3, 5), 200], [None, "x", 1.5]]:
        sheet.append(row)
    book.save(tmp_path / "book.XLSX")
    with read_table(tmp_path / "book.XLSX", ["sonar"]) as table:
        row = next(table.rows)
        assert (table.sheet, table.line) == ("Data", 4)
        assert (row[table.find("when")], row[table.find("sonar")]) == ("2024-03-05 00:00:00", "200")
    with pytest.raises(InputError, match="unknown sheet"), read_table(tmp_path / "book.XLSX", sheet="Raw"):
        pass
