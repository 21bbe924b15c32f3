import pytest
from hypothesis import given
from hypothesis import strategies as st

from stapes.generator.errors import InputError
from stapes.generator.readers.audiogram import read_audiogram
from stapes.generator.readers.curves import read_curve, read_gains, read_response
from stapes.generator.readers.files import MAX_TEXT_BYTES
from stapes.generator.readers.paths import read_impulse_responses
from stapes.generator.readers.table import MAX_ROWS, number, read_table

DIALECTS = [
    (",", "."),
    (", ", "."),
    (";", "."),
    (";", ","),
    ("\t", "."),
    ("\t", ","),
    ("  ", "."),
    (" ", ","),
]


@given(
    st.lists(st.tuples(*[st.floats(-999, 999)] * 3), min_size=1, max_size=5),
    st.sampled_from(DIALECTS),
    st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
    st.sampled_from(["", "\ufeff"]),
)
def test_every_dialect_gives_the_same_numbers(tmp_path_factory, rows, dialect, newline, bom):
    separator, mark = dialect
    path = tmp_path_factory.mktemp("table") / "file.csv"
    lines = [separator.join(repr(value).replace(".", mark) for value in row) for row in rows]
    path.write_bytes((bom + newline.join(lines)).encode())
    assert [tuple(map(number, row.cells)) for row in read_table(path).rows] == rows


@pytest.mark.parametrize("text", ["nan", "inf", "1e999", "1_0", "0x10", "1.2.3", "5 0", ""])
def test_only_finite_decimals_are_numbers(text):
    assert number(text) is None


def test_a_quoted_cell_may_span_lines(saved):
    rows = read_table(saved('a,b\n1,"two\nlines"\n3,4')).rows
    assert [(row.line, row.cells) for row in rows[1:]] == [(2, ["1", "two lines"]), (4, ["3", "4"])]


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("Hz,größe".encode("cp1252"), "a.csv", "not UTF-8"),
        ("250,20".encode("utf-16"), "a.csv", "not UTF-8"),
        ("250,20".encode("utf-16-le"), "a.csv", "not UTF-8"),
        (b"\n \n", "a.csv", "is empty"),
        (b'1,2\n3,"4\n5,6', "a.csv", "line 2: a quotation mark"),
        (b"250,20", "a.xlsx", "cannot be read as an xlsx"),
        pytest.param(b"0\n" * (MAX_ROWS + 1), "a.csv", "past the limit", id="long"),
    ],
)
def test_unreadable_files_name_the_cause(saved, content, name, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read_table(saved(content, name))


def test_missing_and_oversized_files(tmp_path):
    with pytest.raises(InputError, match="no such file"):
        read_table(tmp_path / "a.csv")
    with (tmp_path / "a.csv").open("wb") as file:
        file.truncate(MAX_TEXT_BYTES + 1)
    with pytest.raises(InputError, match="the limit is 64 MB"):
        read_table(tmp_path / "a.csv")


def test_two_sheets_of_numbers_are_ambiguous(workbook):
    rows = [[250, 20], [500, 30]]
    assert len(read_table(workbook([["Read me"]], rows)).rows) == 2
    with pytest.raises(InputError, match="several sheets"):
        read_table(workbook(rows, rows))


CELLS = [
    "",
    "0",
    "1",
    "20",
    "0.5",
    "-0,01",
    "250",
    "500",
    "1k",
    "4000",
    "NR",
    "nan",
    "1e308",
    "left",
    "ear",
    "Hz",
]
CELLS += ["time", "id", "# x", '"', "total", "fs 16000", "AUXU500R", "(ms)"]


@given(st.lists(st.lists(st.sampled_from(CELLS), max_size=4), max_size=5), st.sampled_from(",; "))
@pytest.mark.filterwarnings("error")
def test_any_table_is_read_or_refused_by_name(tmp_path_factory, rows, separator):
    path = tmp_path_factory.mktemp("table") / "file.csv"
    path.write_text("\n".join(separator.join(row) for row in rows))
    rated = [lambda p: read_response(p, 16000), lambda p: read_impulse_responses(p, 16000)]
    for read in (read_audiogram, read_curve, read_gains, *rated):
        try:
            assert read(path)
        except InputError as error:
            assert str(error).startswith(str(path))
