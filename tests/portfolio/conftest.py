import pytest

import backcheck
from backcheck.benchmark import Grading, load_tasks
from backcheck.market import Market


@pytest.fixture(scope="session")
def funds(tmp_path_factory):
    """A folder with a task of each level, their solutions and their mutants."""
    folder = tmp_path_factory.mktemp("funds")
    files = {name: folder / f"{name}.jsonl" for name in ("solutions", "mutants")}
    options = {"kind": "portfolio", "count": 5, "seed": 2, "jobs": 1, "mutants_per_task": 1}
    backcheck.build_tasks(output=folder / "tasks.jsonl", **options, **files)
    return folder


@pytest.fixture(scope="session")
def fund_tasks(funds):
    return {task.level: task for task in load_tasks(funds / "tasks.jsonl").values()}


@pytest.fixture
def grading(engine):
    return Grading(engine, Market())
