"""Verified questions and tasks as Parquet shards for training."""

from backcheck.corpus._build import Builder, build_shards
from backcheck.corpus._card import write_card
from backcheck.corpus._rows import build_unit

__all__ = ["Builder", "build_shards", "build_unit", "write_card"]
