"""A price file reads alike in each encoding, and its altered copies keep its encoding and layout."""

import io
from itertools import product

import numpy as np
import pandas as pd
import pytest
from door import Door

import backcheck
from backcheck.market import read_bars

ENCODINGS = ["utf_8", "utf_8_sig", "utf_16", "utf_16_le", "utf_16_be", "cp1252"]
BARS = [[1010.5, 1012.5, 1009.5, 1011.5, 1500], [1011.5, 1013.5, 1010.5, 1012.5, 2000]]
# Each layout is a header, a row with a place for the day and the five values, and how prices are written.
LAYOUTS = [
    ("Date;Ouverture;Plus haut;Plus bas;Clôture;Volume", "{}/03/2024;{} €;{} €;{} €;{} €;{}", "\u00a0,"),
    ("Date,Open,High,Low,Close,Volume", '2024-03-{},"£{}","£{}", "£{}","£{}",{}', ",."),
    ("Datum\tEröffnung\tHoch\tTief\tSchluss\tStücke", "{}.03.2024\t{}\t{}\t{}\t{}\t{}", "\u2019."),
    (
        'An "odd title\r\nNote,Date,Open,High,Low,Close,Volume',
        '"a, ""b""\r\nc",2024-03-{},{},{},{},{},{}',
        "_.",
    ),
]


def write(layout, spell_price):
    header, row, (grouping, point) = layout
    marks = str.maketrans({",": grouping.strip("_"), ".": point})
    rows = [
        row.format(
            day,
            *(spell_price(price, column).translate(marks) for column, price in enumerate(bar[:4])),
            bar[4],
        )
        for day, bar in zip((13, 14), BARS, strict=True)
    ]
    return "\r\n".join([header, *rows, ""])


def with_closes_doubled(path):
    door = Door({path.name: path.read_bytes()})
    return door.content(path.name, door.panel.altered([np.tile([1.0, 1, 1, 2, 1], (2, 1))]))


@pytest.mark.slow
@pytest.mark.parametrize(("layout", "encoding"), list(product(LAYOUTS, ENCODINGS)))
def test_a_file_is_read_and_written_again_in_its_own_encoding(tmp_path, layout, encoding):
    path = tmp_path / "a.csv"
    path.write_bytes(write(layout, lambda price, _: f"{price:,.2f}").encode(encoding))
    frame = read_bars(path).frame
    assert frame.to_numpy().tolist() == BARS
    assert list(frame.index) == [pd.Timestamp("2024-03-13"), pd.Timestamp("2024-03-14")]
    expected = write(layout, lambda price, column: f"{2 * price:,}" if column == 3 else f"{price:,.2f}")
    assert with_closes_doubled(path) == expected.encode(encoding)


def test_the_sheet_with_the_prices_is_the_one_that_is_altered(tmp_path):
    frame = pd.DataFrame(
        BARS, pd.date_range("2024-03-13", periods=2), ["Open", "High", "Low", "Close", "Volume"]
    )
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame({"Notes": ["A longer sheet"] * 9}).to_excel(book, sheet_name="About", index=False)
        frame.to_excel(book, sheet_name="Prices")
    altered = pd.read_excel(io.BytesIO(with_closes_doubled(tmp_path / "a.xlsx")), "Prices", engine="openpyxl")
    assert altered["Close"].tolist() == [2023, 2025]


def test_the_reader_keeps_the_ticker_the_dividends_and_the_splits(tmp_path):
    (tmp_path / "a.csv").write_text(
        "Ticker,Date,Open,High,Low,Close,Dividends,Split Ratio\n"
        "7203.T,2024-03-13,10,12,9,11,0.25,1\n7203.T,2024-03-14,11,13,10,12,,5\n"
    )
    [asset] = Door({"a.csv": (tmp_path / "a.csv").read_bytes()}).panel.assets
    assert asset.bars.symbol == "7203.T"
    assert asset.bars.origin.rows.actions.to_dict("list") == {"dividends": [0.25, 0], "splits": [0, 5]}


@pytest.mark.parametrize(
    "columns", [["close", "high", "low", "open", "volume"], ["open", "high", "low", "close", "adj", "volume"]]
)
def test_a_file_with_no_header_must_have_the_usual_order(bars, tmp_path, columns):
    bars.frame.to_csv(tmp_path / "a.csv", header=False)
    assert read_bars(tmp_path / "a.csv").fingerprint == bars.fingerprint
    bars.frame.assign(adj=0.9 * bars.frame["close"])[columns].to_csv(tmp_path / "a.csv", header=False)
    with pytest.raises(backcheck.InputError, match="not in the order"):
        read_bars(tmp_path / "a.csv")


@pytest.mark.parametrize(
    ("name", "first_close"),
    [
        ("mt5_utf16.csv", 1.10432),
        ("mt5_chart_save_utf16.csv", 1.12778),
        ("excel_unicode.txt", 380.82),
        ("excel_fr_1252.csv", 380.82),
        ("excel_pound_1252.csv", 380.82),
    ],
)
def test_files_saved_by_metatrader_and_excel(shared, name, first_close):
    assert backcheck.check_data(shared / "cases/defaults" / name)["first_close"] == first_close
