import json
import os
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest

import backcheck
from backcheck.export._verifier import main as verify

IDS = ['../"$(x)\n\x7f\U0001f600', "A", "a"]


@pytest.fixture(scope="module")
def task():
    return backcheck.build_tasks(level=1, count=1, jobs=1)[0]


@pytest.fixture(scope="module")
def exported(task, tmp_path_factory):
    folder = tmp_path_factory.mktemp("harbor")
    names = backcheck.export_tasks([task | {"id": each} for each in IDS], output=folder)
    assert sorted(names) == sorted(each.name for each in folder.iterdir())
    return [folder / name for name in names]


@pytest.mark.slow
def test_any_id_stays_text(exported):
    assert [tomllib.loads((each / "task.toml").read_text())["metadata"]["id"] for each in exported] == IDS


@pytest.mark.slow
def test_the_solver_gets_the_bars_and_no_key(task, exported):
    seen = [exported[0] / "instruction.md", *(exported[0] / "environment").rglob("*.*")]
    assert {each.name for each in seen} == {"instruction.md", "requirements.txt", "bars.csv"}
    text = "".join(each.read_text() for each in seen)
    assert task["description"] in text
    assert not any(str(market["seed"]) in text for market in task["answer_key"]["hidden"])


@pytest.mark.slow
def test_its_own_scripts_and_package_give_the_reference_1(exported, tmp_path):
    answer, reward = tmp_path / "answer.md", tmp_path / "logs/reward.json"
    with zipfile.ZipFile(exported[0] / "tests/backcheck.zip") as package:
        package.extractall(tmp_path / "package")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    variables = os.environ | {"PATH": path, "PYTHONPATH": str(tmp_path / "package")}
    subprocess.run([exported[0] / "solution/solve.sh", answer], check=True)
    subprocess.run([exported[0] / "tests/test.sh", answer, reward], env=variables, check=True)
    assert json.loads(reward.read_text()) == {"reward": 1}
    assert set(json.loads(reward.with_name("parts.json").read_text()).values()) == {1}


@pytest.mark.slow
def test_a_near_miss_earns_0_for_pass_at_k_and_more_if_the_reward_is_graded(task, exported, tmp_path):
    reference = (exported[0] / "solution/answer.md").read_text()
    (tmp_path / "answer.md").write_text(reference.replace("size=", "size=1 + "))
    [name] = backcheck.export_tasks([task], output=tmp_path / "graded", graded_reward=True)
    rewards = []
    for folder in (exported[0], tmp_path / "graded" / name):
        part = (folder / "tests/test.sh").read_text().split()[-1]
        verify(folder / "tests/task.jsonl", tmp_path / "answer.md", tmp_path / "reward.json", part)
        rewards += json.loads((tmp_path / "reward.json").read_text()).values()
    assert rewards[0] == 0 < rewards[1] < 1
    assert len(rewards) == 2


@pytest.mark.slow
def test_a_missing_an_empty_and_a_linked_answer_earn_0(exported, tmp_path):
    (tmp_path / "empty").touch()
    (tmp_path / "linked").symlink_to(exported[0] / "solution/answer.md")
    for name in ("missing", "empty", "linked"):
        verify(exported[0] / "tests/task.jsonl", tmp_path / name, tmp_path / "reward.json")
        assert json.loads((tmp_path / "reward.json").read_text())["reward"] == 0


@pytest.mark.slow
def test_what_cannot_be_exported_is_refused(task, exported, tmp_path):
    for tasks, options, said in [
        ("examples", {"output": tmp_path}, "Only generated"),
        ([task], {"output": tmp_path, "format": "zip"}, "only format"),
        ([task], {"output": exported[0]}, "in use"),
    ]:
        with pytest.raises(backcheck.InputError, match=said):
            backcheck.export_tasks(tasks, **options)
    assert not list(tmp_path.iterdir())
