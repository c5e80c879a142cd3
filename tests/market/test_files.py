import io

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from backcheck.errors import InputError, UnscoredError
from backcheck.market import Market, Timeframe, read_bars

CLEAN = """\
Date,Open,High,Low,Close,Adj Close,Volume
2024-01-11,1000.5,1002.25,999.0,1001.0,500.5,1200
2024-01-12,1001.0,1003.0,1000.0,1002.5,501.25,3400
2024-01-15,1002.5,1004.0,1001.5,1003.0,501.5,5600
2024-01-16,1003.0,1005.0,1002.0,1004.0,502.0,7800
"""
DAILY = Timeframe.parse("1d")


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("prices") / "X.csv"

    def read(text, **options):
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return read_bars(path, **options)

    return read


def intraday(*times):
    return "Datetime,Open,High,Low,Close,Volume\n" + "".join(f"{time},1,2,1,2,5\n" for time in times)


def test_a_clean_file(read):
    bars = read(CLEAN)
    assert bars.timeframe == DAILY
    assert bars.frame.loc["2024-01-11"].tolist() == [1000.5, 1002.25, 999.0, 1001.0, 1200]
    assert read(CLEAN, adjusted=True).frame.loc["2024-01-11"].tolist() == [
        500.25,
        501.125,
        499.5,
        500.5,
        1200,
    ]


@pytest.mark.slow
@given(
    separator=st.sampled_from(",;\t|"),
    decimal=st.sampled_from(".,"),
    dates=st.sampled_from(
        ["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y", "%d/%m/%y", "%Y%m%d", "%b %d, %Y", "%d-%b-%Y", "%Y/%m/%d"]
    ),
    case=st.sampled_from([str.upper, str.lower, " {} ".format]),
    top=st.sampled_from(["", "\ufeff", "Prices of X, daily\n\n", "\n\n"]),
    ending=st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
    order=st.permutations(range(4)),
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(
    read, separator, decimal, dates, case, top, ending, order
):
    table = pd.read_csv(io.StringIO(CLEAN), parse_dates=["Date"]).iloc[order].rename(columns=case)
    text = table.to_csv(index=False, sep=separator, decimal=decimal, date_format=dates, lineterminator=ending)
    assert read(top + text + separator * 6 + ending).fingerprint == read(CLEAN).fingerprint


def test_grouped_thousands(read):
    assert (
        read(CLEAN.replace("1002.25", '"$1,002.25"').replace("1200", '"1,200"')).fingerprint
        == read(CLEAN).fingerprint
    )


@pytest.mark.parametrize("index", [None, "Date"])
def test_parquet_reads_like_csv(read, tmp_path, index):
    pd.read_csv(io.StringIO(CLEAN), parse_dates=["Date"], index_col=index).to_parquet(tmp_path / "X.parquet")
    assert read_bars(tmp_path / "X.parquet").fingerprint == read(CLEAN).fingerprint


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no header row"),
        (CLEAN.split("\n")[0], "no rows"),
        (CLEAN.replace("Low", "Least"), "no Low column"),
        (CLEAN.replace("Adj Close", "close"), "more than one Close"),
        (CLEAN.replace("1003.0,1000.0", "abc,1000.0"), "line 3: High is 'abc'"),
        (CLEAN.replace("1003.0,1000.0", ",1000.0"), "line 3: High is missing"),
        (CLEAN.replace("1003.0,1000.0", "1e999,1000.0"), "line 3: a value is infinite"),
        (CLEAN.replace("1003.0,1000.0", "999,1000.0"), "line 3: High is below Low"),
        (CLEAN.replace("3400", "3,400"), "line 3: the row has 8 values"),
        (CLEAN.replace("2024-01-12", "soon"), "line 3: 'soon' is not a date"),
        (CLEAN.replace("2024-01-12", "2024-01-11"), "appears twice"),
        (intraday("01/02/2024", "01/03/2024"), "ambiguous"),
        (intraday("13/02/2024", "02/14/2024"), "some dates have the day first"),
        ("Date;Open;High;Low;Close\n2024-01-02;1,234;1,234;1,234;1,234\n", "ambiguous"),
        (b"\x81\xd8\xd8\x00\x00", "not text in UTF-8, UTF-16 or Windows-1252"),
        (CLEAN.replace("1002.25", "1002\u00b725").encode("cp1252"), "line 2: High is '1002.25'"),
    ],
)
def test_a_bad_file_names_its_cause(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


def test_times_stay_on_the_exchanges_clock_across_a_change_of_offset(read):
    bars = read(
        intraday("2024-03-08T09:30:00-05:00", "2024-03-08T09:35:00-05:00", "2024-03-11T09:30:00-04:00")
    )
    assert (str(bars.timeframe), list(bars.frame.index.strftime("%H:%M"))) == (
        "5m",
        ["09:30", "09:35", "09:30"],
    )


def test_utc_times_are_converted_when_the_zone_is_evident_or_given(read):
    us_session = read(intraday("2024-03-08 14:30:00Z", "2024-03-08 15:30:00Z"))
    night = intraday("2024-03-08 00:00:00+00:00", "2024-03-08 01:00:00+00:00")
    hours = [
        bars.frame.index[0].hour for bars in (us_session, read(night), read(night, timezone="Asia/Tokyo"))
    ]
    assert hours == [9, 0, 9]


def test_a_folder_is_looked_up_by_symbol_and_timeframe(tmp_path):
    (tmp_path / "brk_b_1D.CSV").write_text(CLEAN)
    market = Market(tmp_path, start="2024-01-12", end="2024-01-16")
    assert list(market.bars("BRK_B", DAILY).frame.index.day) == [12, 15]
    with pytest.raises(UnscoredError, match="no BRK_B_5m"):
        market.bars("BRK_B", Timeframe.parse("5 min"))


def test_a_single_file_stands_for_every_symbol_but_not_every_timeframe(tmp_path):
    (tmp_path / "prices.csv").write_text(CLEAN)
    assert len(Market(tmp_path / "prices.csv").bars("ANY", DAILY)) == 4
    with pytest.raises(UnscoredError, match="holds 1d bars, not 1h"):
        Market(tmp_path / "prices.csv").bars("ANY", Timeframe.parse("60m"))


@pytest.mark.slow
def test_every_real_file_has_the_timeframe_in_its_name(shared):
    paths = sorted((shared / "data/market").glob("*.csv"))
    assert paths
    assert [str(read_bars(path).timeframe) for path in paths] == [path.stem.split("_")[1] for path in paths]
