"""An edition gives everyone the same items, and gives them to no agent and no export."""

import json
import sys
from dataclasses import replace
from pathlib import Path

import inspect_ai
import pytest
from provider import MODEL, opinion
from samples import tasks, write_lines

import backcheck
from backcheck.benchmark import Context, Item, family_named
from backcheck.editions import EDITIONS, open_suite, read_items, write_items
from backcheck.errors import InputError
from backcheck.families import BUILT_IN
from backcheck.market import Market
from backcheck.options import EvalOptions

SMALL, FULL = EDITIONS["small"], EDITIONS["full"]
PINNED = json.loads(Path(__file__).with_name("edition_hashes.json").read_text())
AGENT = f"{sys.executable} -c pass"


def suite_of(edition, family, engine):
    options = edition.run_options(EvalOptions(family, output=""))
    return open_suite(family_named(family), Context(options, engine, Market(), judge=None))


def test_the_editions_have_their_pinned_hashes_and_the_small_one_begins_the_full_one():
    assert {name: edition.hash for name, edition in EDITIONS.items()} == PINNED
    assert list(SMALL.counts) == list(FULL.counts) == list(BUILT_IN)
    for family in BUILT_IN:
        for small, full in zip(SMALL.items(family), FULL.items(family), strict=True):
            assert small == full[: len(small)]


@pytest.mark.slow
@pytest.mark.parametrize("family", BUILT_IN)
def test_todays_code_gives_every_frozen_item(family, engine):
    suite = suite_of(FULL, family, engine)
    assert list(suite.inputs.values()) == FULL.items(family).hashes
    assert [type(item) for item in suite.items.values()] == [Item] * FULL.counts[family]


def test_an_item_that_is_not_as_it_was_frozen_stops_the_run(engine, tmp_path, monkeypatch):
    items = read_items(SMALL.folder, "quiz")
    items.records[3]["question"] = f"Think hard. {items.records[3]['question']}"
    write_items(tmp_path, "quiz", items)
    monkeypatch.setitem(EDITIONS, "small", replace(SMALL, folder=tmp_path))
    with pytest.raises(InputError, match=f"does not give question {items.records[3]['id']}"):
        suite_of(SMALL, "quiz", engine)


@pytest.mark.slow
def test_two_users_are_asked_the_same_in_every_family_and_the_run_says_which_edition(
    provider, tmp_path, monkeypatch
):
    provider.models["model"] = lambda _: opinion()
    edition = replace(SMALL, counts=dict.fromkeys(SMALL.counts, 1))
    monkeypatch.setitem(EDITIONS, "small", edition)
    asked = []
    for user in ("first", "second"):
        monkeypatch.setenv("BACKCHECK_CONFIG", str(tmp_path / f"{user}-config"))
        provider.requests.clear()
        options = {"models": MODEL, "output": tmp_path / user, "jobs": 1}
        families = None if user == "first" else ["quiz", "judge"]
        [run] = backcheck.evaluate(families, edition="small", **options)["runs"]
        asked.append({json.dumps(request) for request in provider.requests})
        assert (run["edition"], run["edition_hash"]) == ("small", edition.hash)
        assert run["item_counts"] == dict.fromkeys(families or BUILT_IN, 1)
    assert (len(asked[0]), len(asked[1])) == (6, 2)
    assert asked[1] < asked[0]


@pytest.mark.slow
def test_a_folder_keeps_its_edition_and_grows_from_small_to_full(provider, command, tmp_path):
    provider.models["model"] = lambda _: opinion()
    run = tmp_path / "run"
    assert command("eval", "judge", "--edition", "Small", "--model", "baseline/accept", "-o", run)[0] == 0
    assert command("eval", "--model", MODEL, "-o", run)[0] == 0
    assert len(provider.requests) == SMALL.counts["judge"]
    for options, reason in [
        (["--agent-cmd", AGENT], "is public"),
        (["quiz", "--agent-cmd", AGENT, "--seed", 0, "--turns", 2], "is public"),
        (["--model", MODEL, "--limit", 50], "--limit would change"),
    ]:
        status, _, errors = command("eval", *options, "-o", run)
        assert status == 2
        assert reason in errors
    assert "items are public" in command("tasks", "export", run, "-o", tmp_path / "harbor")[2]
    limit = SMALL.counts["judge"] + 1
    assert (
        command("eval", "judge", "--edition", "full", "--model", MODEL, "--model-limit", limit, "-o", run)[0]
        == 0
    )
    assert len(provider.requests) == limit
    assert json.loads((run / "summary.json").read_text())["runs"][0]["edition_hash"] == PINNED["full"]
    assert "holds a run of the edition full" in command("eval", "--edition", "small", "-o", run)[2]


@pytest.mark.slow
def test_a_run_of_other_items_cannot_become_an_editions(tmp_path):
    backcheck.evaluate(models="baseline/forger", tasks=tasks(1), output=tmp_path / "run")
    with pytest.raises(InputError, match="items that are not an edition's"):
        backcheck.evaluate("judge", edition="small", output=tmp_path / "run")


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        (["--tasks", "examples"], "--tasks would change"),
        (["--questions", "q.jsonl"], "--questions would change"),
        (["--limit", 3], "--model-limit asks"),
        (["--level", 2, "--seed", 7], "--level and --seed would change"),
        (["--data", "yahoo", "--adjusted"], "--data and --adjusted would change"),
        (["--start", "2020-01-01", "--end", "2021-01-01"], "--start and --end would change"),
        (["--timezone", "UTC", "--date-order", "dmy"], "--timezone and --date-order would change"),
        (["--agent-cmd", AGENT], "is public"),
        (["poetry"], "no family named 'poetry'"),
        (["--edition", ""], "Choose from: small, full"),
    ],
)
def test_what_would_change_the_items_is_refused_before_any_work(command, tmp_path, options, reason):
    status, _, errors = command("eval", "--edition", "small", *options, "-o", tmp_path / "run")
    assert (status, (tmp_path / "run").exists()) == (2, False)
    assert reason in errors


@pytest.mark.parametrize("family", ["codegen", "portfolio", "research"])
def test_a_copy_of_a_public_task_is_neither_exported_nor_given_to_an_agent(family, tmp_path):
    path = write_lines(tmp_path / "tasks.jsonl", [FULL.items(family).records[-1] | {"id": "mine"}])
    with pytest.raises(InputError, match="'mine' is in the public edition full"):
        backcheck.export_tasks(path, output=tmp_path / "harbor")
    with pytest.raises(InputError, match="in the public edition full"):
        backcheck.evaluate(tasks=path, agent_cmd=AGENT, output=tmp_path / "run")
    assert list(tmp_path.iterdir()) == [path]


def test_public_questions_and_assets_are_not_given_to_an_agent(tmp_path):
    for family, options in [
        ("quiz", {"questions": SMALL.items("quiz").records[:1]}),
        ("concordance", {"seed": SMALL.market_seed}),
    ]:
        with pytest.raises(InputError, match="in the public edition small"):
            backcheck.evaluate(family, agent_cmd=AGENT, output=tmp_path / family, **options)


@pytest.mark.parametrize("words", [["corpus"], ["tasks", "export"], ["tasks", "build"], ["quiz", "build"]])
def test_commands_that_write_items_say_why_they_take_no_edition(command, words):
    status, _, errors = command(*words, "--edition=small")
    assert status == 2
    assert "items are public" in errors


@pytest.mark.slow
def test_inspect_asks_an_editions_items_and_its_log_records_the_edition(tmp_path):
    options = {"model": "baseline/accept", "log_dir": str(tmp_path), "display": "none", "ctl_server": False}
    [log] = inspect_ai.eval("backcheck/judge", task_args={"edition": "small"}, **options)
    assert sorted(sample.id for sample in log.samples) == sorted(
        case["id"] for case in SMALL.items("judge").records
    )
    [run] = backcheck.compare([log.location])["runs"]
    assert (run["edition"], run["edition_hash"]) == ("small", PINNED["small"])
    with pytest.raises(InputError, match="is public"):
        inspect_ai.eval("backcheck/judge", task_args={"edition": "small", "agent_cmd": AGENT}, **options)
