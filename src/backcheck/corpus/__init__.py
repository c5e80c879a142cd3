"""Writes verified questions and tasks as Parquet shards for training."""

from backcheck.benchmark import read_split
from backcheck.corpus._build import Builder, build_shards
from backcheck.corpus._card import finished_manifest, write_card
from backcheck.corpus._rows import build_unit

__all__ = ["Builder", "build_shards", "build_unit", "finished_manifest", "read_split", "write_card"]
