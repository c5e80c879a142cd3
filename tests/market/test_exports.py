import json
import zipfile

import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import backcheck
from backcheck.market import read_bars

HEADER = "Date,Open,High,Low,Close,Volume\n"


@pytest.mark.slow
def test_every_vendors_export_reads_as_expected(shared):
    expected = json.loads((shared / "data/exports/expected.json").read_text())
    fields = ("rows", "first_timestamp", "last_timestamp", "first_close", "last_close", "first_volume")
    assert len(expected) == 15
    for name, wanted in expected.items():
        found = backcheck.check_data(shared / "data/exports" / name)
        assert [found[each] for each in fields] == [wanted[each] for each in fields], name
        assert str(read_bars(shared / "data/exports" / name).timeframe) == wanted["interval"]


@pytest.mark.parametrize(
    "text",
    [
        (
            "Fecha;Último;Apertura;Máximo;Mínimo;Vol.;% "
            "var.\n14.03.2024;12,5;11;13;10;2K;1%\n13.03.2024;11,5;10;12;9;1,5K;2%"
        ),
        "Price,Close,High,Low,Open,Volume\nTicker,X,X,X,X,X\nDate,,,,,\n2024-03-13,11.5,12,9,10,1500\n2024-03-14,12.5,13,10,11,2000",
        ",X.Open,X.High,X.Low,X.Close,X.Volume\n2024-03-13,10,12,9,11.5,1500\n2024-03-14,11,13,10,12.5,2000",
        "<TICKER>,<DATE>,<TIME>,<OPEN>,<HIGH>,<LOW>,<CLOSE>,<VOL>\nX,20240313,000000,10,12,9,11.5,1500\nX,20240314,000000,11,13,10,12.5,2000",
        "Open time,Open,High,Low,Close,Volume,Close "
        "time\n1710288000000,10,12,9,11.5,1500,1\n1710374400000000,11,13,10,12.5,2000,2",
        "2024.03.13,10,12,9,11.5,1500\n2024.03.14,11,13,10,12.5,2000",
        HEADER + "45364,10,12,9,11.5,1500\n45365,11,13,10,12.5,2000\nDownloaded from a vendor",
    ],
)
def test_other_layouts_give_the_same_bars(tmp_path, text):
    (tmp_path / "a.csv").write_text(text)
    frame = read_bars(tmp_path / "a.csv").frame
    assert frame.to_numpy().tolist() == [[10, 12, 9, 11.5, 1500], [11, 13, 10, 12.5, 2000]]
    assert list(frame.index) == [pd.Timestamp("2024-03-13"), pd.Timestamp("2024-03-14")]


def test_a_workbook_with_a_title_reads_as_its_csv(bars, tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame([["Notes"]]).to_excel(book, sheet_name="About")
        bars.frame[::-1].to_excel(book, sheet_name="Prices", startrow=2, startcol=1)
        book.sheets["Prices"]["A1"] = "My prices"
    assert read_bars(tmp_path / "a.xlsx").fingerprint == bars.fingerprint


def test_a_workbook_that_unpacks_past_the_limit_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book:
        book.writestr("xl/sheet.xml", bytes(257 * 2**20))
    with pytest.raises(backcheck.InputError, match="limit of 256 MB"):
        read_bars(tmp_path / "a.xlsx")


def test_an_open_order_of_day_and_month_names_the_flag_that_settles_it(command, tmp_path):
    (tmp_path / "a.csv").write_text(HEADER + "01/02/2024,1,1,1,1,1\n02/02/2024,1,1,1,1,1")
    status, _, errors = command("data", "check", tmp_path / "a.csv")
    assert (status, "--date-order dmy" in errors) == (2, True)
    for order, first in (("dmy", "2024-02-01"), ("mdy", "2024-01-02")):
        assert (
            json.loads(command("data", "check", tmp_path / "a.csv", "--date-order", order, "--json")[1])[
                "first_timestamp"
            ]
            == first
        )


def scaled(frame, rows, factor):
    frame.iloc[rows, :4] *= factor
    return frame


@pytest.mark.parametrize(
    ("spoil", "warning"),
    [
        (lambda frame: frame, None),
        (lambda frame: pd.concat([frame, frame.iloc[[5]]]), "Duplicate times: 2024-01-09"),
        (
            lambda frame: frame.assign(
                high=frame["high"].mask(frame.index == "2024-01-09", frame["low"] - 1)
            ),
            "High is below Low: 2024-01-09 (line 7)",
        ),
        (lambda frame: scaled(frame, 5, 100), "A stray value"),
        (lambda frame: scaled(frame, 5, 0.01), "A stray value"),
        (lambda frame: scaled(frame, slice(5), 4), "A likely unadjusted split"),
        (lambda frame: frame.drop(frame.index[5:12]), "A long gap"),
    ],
)
def test_each_anomaly_gets_its_own_warning_and_no_repair(bars, tmp_path, spoil, warning):
    frame = spoil(bars.frame.copy())
    frame.to_csv(tmp_path / "a.csv")
    found = backcheck.check_data(tmp_path / "a.csv")
    assert [each[: len(warning)] for each in found["warnings"]] == [warning] * bool(warning)
    assert found["rows"] == len(frame)


CELLS = [
    "2024-01-02",
    "2024-01-03 10:00Z",
    "1/2/24",
    "1700000000",
    "9" * 19,
    "45000",
    "1",
    "0",
    "-1,5",
    "1e999",
    "2M",
    "",
    '"',
    "Open",
    "x",
]


@pytest.mark.slow
@settings(max_examples=200, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.sampled_from([HEADER, "Date,Time,Open,High,Low,Close\n", "unix,date,o,h,l,c\n", ""]),
    st.lists(st.lists(st.sampled_from(CELLS), min_size=1, max_size=2), max_size=3),
    st.lists(st.sampled_from(CELLS[6:]), min_size=4, max_size=4),
)
def test_any_file_is_read_or_refused_with_a_message(tmp_path, header, openings, prices):
    (tmp_path / "a.csv").write_text(header + "\n".join(",".join(each + prices) for each in openings))
    try:
        found = backcheck.check_data(tmp_path / "a.csv")
    except backcheck.InputError as error:
        found = str(error)
    assert "a.csv" in found if isinstance(found, str) else found["rows"] >= 2
