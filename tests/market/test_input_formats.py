"""A dated table is found in every format and layout, and is written again with the prices of a panel."""

import bz2
import gzip
import io
import json
import lzma
import pickle
import sqlite3
import zipfile

import joblib
import numpy as np
import pandas as pd
import pytest
from door import Door

from backcheck.market import Market

FRAMES = {
    symbol: Market(start="2023-01-01", end="2023-04-01")
    .bars(symbol, None)
    .frame.rename(columns=str.title)
    .rename_axis("Date")
    for symbol in ("AAA", "BBB")
}
BARS = FRAMES["AAA"]
FLAT = BARS.reset_index()
SECONDS = BARS.index.to_numpy().astype("M8[s]").astype(int).tolist()
BY_TICKER = pd.concat(FRAMES, axis=1, names=["Ticker", "Price"])
BY_FIELD = BY_TICKER.swaplevel(axis=1).sort_index(axis=1)
LONG = pd.concat(FRAMES, names=["ticker"])
CLOSES = BY_FIELD["Close"].rename_axis(columns=None)
CSV = BARS.to_csv().encode()
ROWS = [
    [1000 * second, *map(str, bar)] for second, bar in zip(SECONDS, BARS.to_numpy().tolist(), strict=True)
]


def written(write):
    write(buffer := io.BytesIO())
    return buffer.getvalue()


def zipped(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def database(tables, statement=""):
    connection = sqlite3.connect(":memory:")
    for name, table in tables.items():
        table.to_sql(name, connection)
    connection.executescript(statement)
    content = connection.serialize()
    connection.close()
    return content


def workbook(sheets):
    with pd.ExcelWriter(buffer := io.BytesIO()) as book:
        for name, sheet in sheets.items():
            sheet.to_excel(book, sheet_name=name)
    return buffer.getvalue()


def retitled(*titles):
    return FLAT.set_axis(titles, axis=1).to_csv(index=False)


ONE_ASSET = {
    "plain.csv": CSV,
    "crlf.csv": BARS.to_csv(lineterminator="\r\n").rstrip(),
    "numbered.csv": FLAT.to_csv(),
    "quoted.csv": BARS.to_csv(quoting=1),
    "notes.csv": "Exported,2024-01-01\n\n" + BARS.to_csv() + "\nSource: a vendor\n",
    "newest_first.csv": BARS[::-1].to_csv(),
    "no_header.csv": BARS.to_csv(header=False),
    "no_header_odd_order.csv": BARS[["Low", "High", "Close", "Open", "Volume"]].to_csv(header=False),
    "spaces.txt": BARS.to_csv(sep=" "),
    "decimal_commas.csv": BARS.to_csv(sep=";", decimal=",", date_format="%d.%m.%Y"),
    "epoch.csv": BARS.set_axis(SECONDS).rename_axis("t").to_csv(),
    "compact_dates.csv": BARS.to_csv(date_format="%Y%m%d"),
    "day_numbers.csv": BARS.set_axis((BARS.index - pd.Timestamp("1899-12-30")).days).to_csv(),
    "month_names.csv": BARS.to_csv(date_format="%b %d, %Y"),
    "offsets.csv": BARS.tz_localize("America/New_York").to_csv(),
    "date_and_time.csv": FLAT.assign(Time="16:00")[["Date", "Time", *BARS]].to_csv(index=False, header=False),
    "finnish.csv": retitled("Pvm", "Avaus", "Ylin", "Alin", "Päätös", "Vaihto"),
    "chinese_gbk.csv": retitled("日期", "开盘价", "最高价", "最低价", "收盘价", "成交量").encode("gbk"),
    "yfinance.csv": BY_FIELD.loc[:, (slice(None), "AAA")].to_csv(),
    "a.csv.gz": gzip.compress(CSV),
    "a.csv.bz2": bz2.compress(CSV),
    "a.csv.xz": lzma.compress(CSV),
    "a.zip": zipped({"README": "Prices", "a.csv": CSV}),
    "a.parquet": BARS.to_parquet(),
    "text.parquet": FLAT.astype(str).to_parquet(),
    "a.feather": written(FLAT.to_feather),
    "a.xlsx": workbook({"Prices": BARS}),
    "a.pkl": pickle.dumps(BARS),
    "zone.pkl": pickle.dumps(BARS.tz_localize("Asia/Tokyo")),
    "a.pkl.gz": gzip.compress(pickle.dumps(BARS)),
    "joblib.pkl": written(lambda buffer: joblib.dump(BARS, buffer)),
    "tuple.pkl": pickle.dumps(("AAA", BARS)),
    "candles.pkl": pickle.dumps([[row[0], *map(float, row[1:])] for row in ROWS]),
    "a.db": database(
        {"bars": BARS}, "CREATE TRIGGER t BEFORE UPDATE ON bars BEGIN SELECT RAISE(FAIL, 'no'); END"
    ),
    "records.json": FLAT.to_json(orient="records", date_format="iso"),
    "lines.json": FLAT.to_json(orient="records", lines=True, date_format="iso"),
    "columns.json": BARS.to_json(date_format="iso"),
    "numbered_columns.json": FLAT.to_json(date_format="iso"),
    "index.json": BARS.to_json(orient="index", date_format="iso"),
    "split.json": BARS.to_json(orient="split", date_format="iso"),
    "klines": json.dumps([[*row, row[0] + 86_399_999, "0"] for row in ROWS]),
    "klines_with_turnover": json.dumps(
        [[*row, row[0] + 86_399_999, float(row[4]) * float(row[5]), float(row[5]) / 2] for row in ROWS]
    ),
    "nested_klines": json.dumps({"error": [], "result": {"AAA": ROWS[::-1], "last": SECONDS[-1]}}),
    "chart": json.dumps(
        {
            "chart": {
                "result": [
                    {
                        "meta": {"validRanges": ["1d"]},
                        "timestamp": SECONDS,
                        "indicators": {"quote": [BARS.rename(columns=str.lower).to_dict("list")]},
                    }
                ]
            }
        }
    ),
    "keyed_by_date": json.dumps(
        {
            "Meta Data": {"3. Last Refreshed": "2023-03-31"},
            "Time Series (Daily)": {
                str(day.date()): {
                    f"{number}. {name.lower()}": str(value)
                    for number, (name, value) in enumerate(bar.items(), 1)
                }
                for day, bar in BARS[::-1].iterrows()
            },
        }
    ),
    "nested_records": json.dumps(
        {
            "candles": [
                {"time": row[0], "volume": row[5], "mid": dict(zip("ohlc", row[1:], strict=False))}
                for row in ROWS
            ]
        }
    ),
}
TWO_ASSETS = {
    "by_field.csv": BY_FIELD.to_csv(),
    "by_ticker.csv": BY_TICKER.to_csv(),
    "unnamed_levels.csv": BY_FIELD.rename_axis(columns=[None, None]).to_csv(),
    "prefixed.csv": BY_TICKER.set_axis(BY_TICKER.columns.map("_".join), axis=1).to_csv(),
    "long.csv": LONG.to_csv(),
    "long_by_date.csv": LONG.swaplevel().sort_index().rename_axis(["Tag", "Wert"]).to_csv(),
    "closes.csv": CLOSES.to_csv(),
    "european_closes.csv": CLOSES.to_csv(sep=";", decimal=","),
    "long_closes.csv": LONG["Close"].to_csv(),
    "levels.parquet": BY_FIELD.to_parquet(),
    "long.parquet": LONG.to_parquet(),
    "sheets.xlsx": workbook(FRAMES),
    "levels.xlsx": workbook({"All": BY_TICKER}),
    "frames.pkl": pickle.dumps(FRAMES),
    "levels.pkl": pickle.dumps(BY_FIELD),
    "long.pkl": pickle.dumps(LONG),
    "series.pkl": pickle.dumps(dict(CLOSES.items())),
    "tables.db": database(FRAMES),
    "long.db": database({"prices": LONG}),
    "closes.json": CLOSES.to_json(date_format="iso"),
    "by_symbol.json": json.dumps(
        {symbol: frame.reset_index().astype(str).to_dict("records") for symbol, frame in FRAMES.items()}
    ),
    "files.zip": zipped({f"{symbol}.csv": frame.to_csv() for symbol, frame in FRAMES.items()}),
}


def opened(name):
    content = (ONE_ASSET | TWO_ASSETS)[name]
    return Door({name: content.encode() if isinstance(content, str) else content})


@pytest.mark.parametrize("name", ONE_ASSET)
def test_one_assets_bars_are_read_and_altered(name):
    door = opened(name)
    [asset] = door.panel.assets
    assert asset.values.tolist() == BARS.to_numpy().tolist()
    assert asset.times.tolist() == BARS.index.tolist()
    assert door.untested() == []
    panel = door.walked()
    [altered] = door.reread(panel).panel.assets
    np.testing.assert_allclose(altered.values, asset.values * panel.factors[0], 1e-11)
    [shortened] = door.reread(door.panel.cut(39)).panel.assets
    assert shortened.values.tolist() == asset.values[:40].tolist()


@pytest.mark.parametrize("name", TWO_ASSETS)
def test_each_asset_is_altered_and_ended_apart(name):
    door = opened(name)
    assert door.panel.symbols == list(FRAMES)
    closes = CLOSES.to_numpy().T
    assert [asset.values[:, 3].tolist() for asset in door.panel.assets] == closes.tolist()
    panel = door.walked()
    first, second = door.reread(panel.ended({1: 39})).panel.assets
    np.testing.assert_allclose(first.values[:, 3], closes[0] * panel.factors[0][:, 3], 1e-11)
    np.testing.assert_allclose(second.values[:, 3], (closes[1] * panel.factors[1][:, 3])[:40], 1e-11)


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"SPY\nTLT\n",
        b'{"start": "2020-01-01", "lags": [1, 2]}',
        b"start: 2020-01-01\nend: 2021-01-01\n",
        b"\x89PNG\0\0\0\0",
        b"name,size\nA,1\nB,2\n",
    ],
)
def test_what_is_no_dated_table_passes_unchanged(content):
    door = Door({"a": content, "a.csv": CSV})
    assert door.content("a", door.walked()) == content
    assert (len(door.panel.assets), door.untested()) == (1, [])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("sideways.csv", BARS.T.to_csv().encode()),
        ("a.xml", FLAT.to_xml(parser="etree").encode()),
        ("dict.pkl", pickle.dumps(BARS["Close"].to_dict())),
        ("records.pkl", pickle.dumps(BARS.to_records())),
        ("a.h5", b"\x89HDF\0\0\0\0"),
        ("cut.csv.gz", gzip.compress(CSV)[:99]),
    ],
)
def test_a_dated_file_that_cannot_be_altered_is_named(name, content):
    [named] = Door({name: content}).untested()
    assert name in named
