"""Writes verified questions and tasks as Parquet shards for training."""

from backcheck.corpus._build import Builder, build_shards
from backcheck.corpus._card import write_card
from backcheck.corpus._rows import build_unit
from backcheck.corpus._shards import read_split

__all__ = ["Builder", "build_shards", "build_unit", "read_split", "write_card"]
