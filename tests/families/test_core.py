import pytest

from backcheck.benchmark import percent
from backcheck.families.defaults import default_families
from backcheck.options import EvalOptions
from backcheck.stats.rates import rate


@pytest.mark.parametrize(
    ("passes", "count", "text"),
    [(369, 370, "99.7% (98.5-100.0)"), (1, 370, "0.3% (0.0-1.5)"), (10, 10, "100% (72-100)")],
)
def test_only_all_or_none_is_shown_as_100_or_0_percent(passes, count, text):
    assert percent(rate([1] * passes + [0] * (count - passes))) == text


@pytest.mark.parametrize(
    ("options", "families"),
    [
        ({}, ["codegen"]),
        ({"tools": True}, ["codegen"]),
        ({"questions": "questions.jsonl"}, ["quiz"]),
        ({"tasks": [{"id": 1, "description": "Buy.", "kind": "my own"}]}, ["codegen"]),
    ],
)
def test_a_run_that_names_no_family_goes_by_its_items(options, families):
    assert default_families(EvalOptions(output="run", **options)) == families
