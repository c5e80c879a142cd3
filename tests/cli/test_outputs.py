"""An output replaces only an earlier output of the same work, unless it is forced."""

import shutil
from pathlib import Path

import pytest
from samples import BROKEN, TRADES, tasks, write_lines

import backcheck
from backcheck.market import Market

pytestmark = pytest.mark.slow

BUILD_TASKS = "tasks build --level 1 --jobs 1"
COMMANDS = {
    "audit": "audit broken.py --html {}",
    "grade": "grade replies.jsonl --tasks tasks.jsonl --no-lookahead --jobs 1 -o {}",
    "page": "report idle -o {}",
    "tasks": f"{BUILD_TASKS} --count 1 -o {{}}",
    "questions": "quiz build --count 1 --bars 100 --template net_pnl --jobs 1 -o {}",
}
OTHER_WORK = {
    "audit": "audit other.py --html {}",
    "grade": "grade other_replies.jsonl --tasks tasks.jsonl --no-lookahead --jobs 1 -o {}",
    "page": "report template -o {}",
    **{name: f"{COMMANDS[name]} --seed 5" for name in ("tasks", "questions")},
}


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    [task] = tasks(1)
    write_lines(folder / "tasks.jsonl", [task])
    for name, reply in {"replies": TRADES, "other_replies": BROKEN}.items():
        write_lines(folder / f"{name}.jsonl", [{"task_id": task["id"], "response": reply}])
    for name in ("broken.py", "other.py"):
        (folder / name).write_text("def strategy(df):\n    return 1 / 0\n")
    for name in ("idle", "template"):
        backcheck.evaluate(models=f"baseline/{name}", tasks=[task], output=folder / name, jobs=1)
    return folder


@pytest.fixture
def run(inputs, command, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(inputs, tmp_path / "work"))

    def is_allowed(line):
        status, _, errors = command(*line.split())
        assert status != 2 or "--force" in errors, errors
        return status != 2

    return is_allowed


@pytest.mark.parametrize("name", COMMANDS)
def test_only_the_same_work_or_force_replaces_a_file(name, run):
    output, line = Path("out"), COMMANDS[name].format("out")
    paid_replies = Path("other_replies.jsonl").read_bytes()
    output.write_bytes(paid_replies)
    assert not run(line)
    assert output.read_bytes() == paid_replies
    assert not Path("out.partial").exists()

    assert run(f"{line} --force")
    assert output.read_bytes() != paid_replies
    assert run(line)

    written = output.read_bytes()
    assert not run(OTHER_WORK[name].format("out"))
    assert output.read_bytes() == written


def test_solutions_do_not_replace_a_models_replies(run):
    assert not run(f"{BUILD_TASKS} --count 1 --solutions replies.jsonl")


def test_a_set_of_tasks_may_grow_but_not_shrink(run):
    assert run(f"{BUILD_TASKS} --count 1 -o out")
    assert run(f"{BUILD_TASKS} --count 2 -o out")
    assert not run(f"{BUILD_TASKS} --count 1 -o out")
    assert len(Path("out").read_text().splitlines()) == 2


@pytest.mark.parametrize("output", ["board.csv", "board.md", "board.tex", "board.html"])
def test_a_report_may_gain_a_run_but_not_lose_one(output, run):
    assert run(f"report idle -o {output}")
    assert run(f"report idle template -o {output}")
    assert not run(f"report idle -o {output}")


def test_a_leaderboard_does_not_replace_prices_or_the_users_additions(run):
    Market(start="2024-01-01", end="2024-03-01").bars("SPY", None).frame.to_csv("SPY.csv")
    assert not run("report idle -o SPY.csv")
    assert run("report idle -o board.md")
    with Path("board.md").open("a") as file:
        file.write("We chose this one.")
    assert not run("report idle -o board.md")


def test_an_input_is_not_replaced_even_by_force(run, command):
    status, _, errors = command("audit", "broken.py", "--html", "broken.py", "--force")
    assert (status, "also an input" in errors) == (2, True)
