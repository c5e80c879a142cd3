import json
from pathlib import Path
from statistics import fmean

import pytest
from samples import IDLE, read_lines, strategy

import backcheck
from backcheck.benchmark import load_tasks, tasks_hash
from backcheck.families.codegen import BASELINES


def answered(generated, code):
    tasks = generated / "tasks.jsonl"
    return backcheck.grade(
        [{"task_id": task["id"], "response": code} for task in read_lines(tasks)],
        tasks=tasks,
        lookahead=False,
    )


@pytest.mark.slow
def test_the_suites_version_and_seed_fix_its_content(generated):
    """If this fails on purpose, raise VERSION: labs compare scores by it."""
    assert tasks_hash(load_tasks(generated / "tasks.jsonl").values()) == "c00d98459df3f399"


@pytest.mark.slow
def test_tasks_stored_by_version_1_still_grade():
    """Never rewrite this file: it stands for users' own. Each line is a task with its solution."""
    stored = Path(__file__).with_name("stored_tasks.jsonl")
    assert [verdict.faithful for verdict in backcheck.grade(stored, tasks=stored)] == [True] * 3


@pytest.mark.slow
def test_a_task_depends_on_neither_the_jobs_nor_the_count(generated, command, tmp_path):
    status, output, _ = command(
        "tasks", "build", "--count", 3, "--jobs", 1, "-o", tmp_path / "three", "--json"
    )
    assert (generated / "tasks.jsonl").read_bytes().startswith((tmp_path / "three").read_bytes())
    assert (status, json.loads(output)["hash"]) == (0, tasks_hash(load_tasks(tmp_path / "three").values()))
    assert [task["difficulty"] for task in read_lines(tmp_path / "three")] == ["easy", "medium", "hard"]
    assert backcheck.build_tasks(count=1, seed=1) != read_lines(tmp_path / "three")[:1]


@pytest.mark.slow
def test_an_interrupted_build_resumes(tmp_path):
    seen = []

    def stop_at_two(label, done, total):
        seen.append(done)
        if seen == [0, 1, 2]:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        backcheck.build_tasks(count=3, output=tmp_path / "tasks", jobs=1, progress=stop_at_two)
    backcheck.build_tasks(count=3, output=tmp_path / "tasks", jobs=1, progress=stop_at_two)
    assert seen == [0, 1, 2, 2, 3]
    assert [path.name for path in tmp_path.iterdir()] == ["tasks"]


@pytest.mark.slow
def test_every_reference_is_faithful_and_no_mutant_is(generated):
    def never_asked(prompt):
        raise AssertionError

    right, wrong = (
        backcheck.grade(generated / name, tasks=generated / "tasks.jsonl", judge=never_asked)
        for name in ("solutions.jsonl", "mutants.jsonl")
    )
    assert [(verdict.faithful, verdict.reward) for verdict in right] == [(True, 1)] * 9
    assert [(verdict.traded, verdict.faithful, verdict.passed) for verdict in wrong] == [
        (True, False, False)
    ] * 27
    assert 0.3 < fmean(verdict.reward for verdict in wrong) < max(verdict.reward for verdict in wrong) <= 0.8


@pytest.mark.parametrize(
    "code",
    [
        IDLE,
        BASELINES["template"],
        strategy("self.close() if self.position else self.buy()"),
        strategy("self.buy(size=0.01)"),
    ],
    ids=["idle", "template", "churn", "always_buy"],
)
@pytest.mark.slow
def test_answers_that_ignore_the_task_earn_about_nothing(generated, code):
    verdicts = answered(generated, code)
    assert not any(verdict.faithful for verdict in verdicts)
    assert fmean(verdict.reward for verdict in verdicts) < 0.04


@pytest.mark.slow
def test_a_task_whose_rules_were_edited_is_not_graded(generated):
    task = read_lines(generated / "tasks.jsonl")[0]
    task["answer_key"]["rules"]["sizing"]["amount"] *= 0.5
    with pytest.raises(backcheck.InputError, match="do not give the fills"):
        backcheck.grade([{"task_id": task["id"], "response": IDLE}], tasks=[task])


@pytest.mark.slow
def test_the_gallery_shows_real_tasks(generated):
    gallery = " ".join((Path(__file__).parents[2] / "docs/gallery.md").read_text().split())
    for task in read_lines(generated / "tasks.jsonl")[:6]:
        assert " ".join(task["description"].split()) in gallery
    assert " ".join(read_lines(generated / "solutions.jsonl")[2]["response"].split()) in gallery
