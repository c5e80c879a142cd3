"""Writes stand-in price files. A stand-in replaces a file that a user's script opens but that is missing."""

import re
import tempfile
from dataclasses import replace
from pathlib import Path

import pandas as pd

from backcheck.errors import InputError
from backcheck.market._asset import Asset
from backcheck.market._cells import WORKBOOKS
from backcheck.market._price_file import PriceFile, read_price_file

_MAX_NAME_LENGTH = 100  # A script chooses the symbol, and file systems limit a name's length.


def convert_file(file: PriceFile, suffix: str) -> PriceFile:
    """Return a file in the format that `suffix` names. A converted file holds only the first asset."""
    if _file_format(file.path.suffix.lower()) == _file_format(suffix):
        return file
    return write_stand_in(file.listings[0].asset, suffix)


def write_stand_in(asset: Asset, suffix: str) -> PriceFile:
    """Return an asset as a file in Yahoo's layout, in the format that `suffix` names."""
    if _file_format(suffix) == "workbook":
        raise InputError("The script reads an Excel workbook. Give that workbook with --data.")
    bars = asset.bars
    frame = bars.frame.rename(columns=str.title)
    frame.insert(frame.columns.tolist().index("Volume"), "Adj Close", asset.values[:, 3])
    is_daily = (frame.index == pd.DatetimeIndex(frame.index).normalize()).all()
    frame = frame.rename_axis("Date" if is_daily else "Datetime")
    stem = re.sub(r"[^\w^=.-]", "-", f"{bars.symbol or 'SYN'}_{bars.timeframe}")[-_MAX_NAME_LENGTH:]
    with tempfile.TemporaryDirectory() as folder:
        if suffix == ".parquet":
            frame.to_parquet(path := Path(folder, f"{stem}.parquet"))
        else:
            frame.to_csv(path := Path(folder, f"{stem}.csv"))
        file = read_price_file(path)
    return replace(file, listings=[replace(file.listings[0], source=bars.origin)])


def _file_format(suffix: str) -> str:
    if suffix in WORKBOOKS:
        return "workbook"
    return "parquet" if suffix == ".parquet" else "text"
