import json
import random
import re
from html.parser import HTMLParser

import pytest
from hypothesis import given
from hypothesis import strategies as st
from provider import JUDGE, MODEL, opinion
from samples import TRADES, tasks
from scipy.stats import binomtest

import backcheck
from backcheck.benchmark.cells import percent
from backcheck.stats.rates import paired_difference, rate


@given(st.lists(st.booleans(), min_size=1))
def test_the_interval_is_wilsons(outcomes):
    found, expected = rate(outcomes), binomtest(sum(outcomes), len(outcomes)).proportion_ci(method="wilson")
    assert (found.low, found.high) == pytest.approx(tuple(expected), abs=1e-9)


def test_the_paired_interval_covers_the_truth_about_as_often_as_it_says():
    draw = random.Random(0)
    intervals = [paired_difference(draw.choices([1, 0, -1], [0.25, 0.65, 0.1], k=40)) for _ in range(2000)]
    assert 0.93 < sum(each.low <= 0.15 <= each.high for each in intervals) / 2000 < 0.98


def test_the_page_rounds_no_share_to_all_or_nothing():
    shares = (0, 1 / 9000, 0.5, 369 / 370, 8999 / 9000, 1)
    assert list(map(percent, shares)) == ["0%", "0.01%", "50%", "99.7%", "99.99%", "100%"]


@pytest.mark.slow
def test_runs_are_paired_only_on_the_same_tasks_and_bars(tmp_path, command):
    for name, model, options in (
        ("a", "idle", {}),
        ("b", "template", {"limit": 6}),
        ("c", "template", {"seed": 1}),
    ):
        backcheck.evaluate(models=f"baseline/{model}", tasks=tasks(8), output=tmp_path / name, **options)
    status, output, errors = command(
        "report", *(tmp_path / name for name in "abc"), "-o", tmp_path / "all.html", "--json"
    )
    [pair] = json.loads(output)["pairs"]
    assert (status, pair["first"], pair["second"]) == (0, "baseline/template (b)", "baseline/idle")
    assert (pair["difference"]["value"], pair["difference"]["tasks"], pair["p_value"]) == (1, 6, 2 / 2**6)
    assert "differ in tasks or bars" in errors
    assert "not run" in (tmp_path / "all.html").read_text()
    assert "+100.0" in command("report", tmp_path / "a", tmp_path / "b")[1]


@pytest.mark.slow
def test_text_from_tasks_and_models_stays_text_and_the_page_loads_nothing(provider, tmp_path):
    markup = '</pre><script src="x"></script>{{ 7 * 7 }}'
    provider.models.update(model=lambda _: f"{TRADES}\n# {markup}", judge=lambda _: opinion(False, markup))
    given = tasks(1, id=markup, description=markup, difficulty=markup, source=markup)
    backcheck.evaluate(models=MODEL, judge=JUDGE, tasks=given, output=tmp_path)
    tags, attributes, texts = set(), set(), []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, pairs: (tags.add(tag), attributes.update(dict(pairs)))
    parser.handle_data = texts.append
    parser.feed((tmp_path / "report.html").read_text())
    assert "script" not in tags
    assert "src" not in attributes
    assert all(
        link.startswith("#") for link in re.findall(r'href="(.*?)"', (tmp_path / "report.html").read_text())
    )
    assert "".join(texts).count(markup) >= 6
