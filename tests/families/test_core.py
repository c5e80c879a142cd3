import pytest

from backcheck.benchmark.cells import rate_cell
from backcheck.families.defaults import default_families
from backcheck.options import EvalOptions
from backcheck.stats.rates import rate


@pytest.mark.parametrize(
    ("passes", "count", "text"),
    [(369, 370, "99.7% (98\u201399.95)"), (1, 370, "0.3% (0.05\u20132)"), (10, 10, "100% (72\u2013100)")],
)
def test_only_all_or_none_is_shown_as_100_or_0_percent(passes, count, text):
    assert str(rate_cell(rate([1] * passes + [0] * (count - passes)))) == text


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
