"""An export, read by Harbor's own loader and graded by its own test scripts, with no container.

    backcheck tasks build --count 2 -o tasks.jsonl
    backcheck tasks export tasks.jsonl --format harbor -o harbor
    HARBOR/bin/python benchmarks/with_harbor.py harbor .venv/bin

Harbor needs Python 3.12, so it may have an environment of its own. The last argument holds a `python` with
Backcheck's dependencies, which stands in for the verifier's image and runs the export's own Backcheck.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path
from types import SimpleNamespace

from harbor.models.task.task import Task
from harbor.models.task.verifier_mode import resolve_verifier_environment_definition
from harbor.verifier.verifier import Verifier


def rewards(task, work, answer):
    reward = work / "reward.json"
    path = f"{Path(sys.argv[2]).absolute()}{os.pathsep}{os.environ['PATH']}"
    variables = os.environ | {"PATH": path, "PYTHONPATH": str(work / "package")}
    subprocess.run([task.paths.test_path, answer, reward], env=variables, check=True)
    return Verifier._parse_reward_json(SimpleNamespace(trial_paths=SimpleNamespace(reward_json_path=reward)))


def check(folder, work):
    assert Task.is_valid_dir(folder)
    task = Task(folder)
    verifier = resolve_verifier_environment_definition(task.config, task.paths)
    assert (verifier.directory, verifier.bundled_tests) == (task.paths.tests_dir, True)

    seen = [
        task.instruction,
        *(path.read_text() for path in task.paths.environment_dir.rglob("*") if path.is_file()),
    ]
    key = json.dumps(json.loads((task.paths.tests_dir / "task.jsonl").read_text())["answer_key"])
    seeds = re.findall(r"(?<![.\d])\d{10,}", key)
    secrets = [*seeds, (task.paths.solution_dir / "answer.md").read_text(), "answer_key"]
    assert seeds
    assert not any(secret in text for secret in secrets for text in seen)

    zipfile.ZipFile(task.paths.tests_dir / "backcheck.zip").extractall(work / "package")
    subprocess.run([task.paths.solve_path, work / "right.md"], check=True)
    (work / "empty.md").touch()
    right, empty = (rewards(task, work, work / name) for name in ("right.md", "empty.md"))
    print(f"{task.name}: the reference earns {right['reward']:.3g} and an empty answer {empty['reward']:.3g}")
    assert (right, empty) == ({"reward": 1}, {"reward": 0})  # Harbor's pass@k needs just this shape.


for folder in sorted(Path(sys.argv[1]).iterdir()):
    with tempfile.TemporaryDirectory() as work:
        check(folder, Path(work))
