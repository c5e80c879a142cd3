import json
from pathlib import Path

import pytest
from rules.version_1 import facts

from backcheck.families.codegen._tasks import CodingKey

STORED = [json.loads(line) for line in Path(__file__).with_name("version_1.jsonl").read_text().splitlines()]


def test_a_stored_key_is_written_out_as_it_was_read():
    for row in STORED:
        key = CodingKey.model_validate(row["key"])
        assert key.model_dump(mode="json") == row["key"]
        assert key.fingerprint == row["facts"]["fingerprint"]


@pytest.mark.slow
@pytest.mark.parametrize("row", STORED, ids=lambda row: row["facts"]["fingerprint"])
def test_a_stored_key_keeps_its_markets_fills_and_mutants(row):
    assert facts(CodingKey.model_validate(row["key"])) == row["facts"]
