import os
from pathlib import Path

import pytest
from hypothesis import settings
from provider import Provider

import backcheck
from backcheck.cli import main
from backcheck.engine import Engine
from backcheck.market import Market, Timeframe

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_folder(tmp_path_factory):
    """Keeps the tests away from the user's private seed, and repeatable."""
    folder = tmp_path_factory.mktemp("config")
    (folder / "seed").write_text("0")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BACKCHECK_CONFIG", str(folder))
        yield folder


@pytest.fixture(scope="session")
def shared():
    if not (folder := os.environ.get("BACKCHECK_TEST_DATA")):
        pytest.skip("BACKCHECK_TEST_DATA does not name the folder of real bars, tasks and cases")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def engine():
    with Engine(jobs=2) as running:
        yield running


@pytest.fixture(scope="session")
def bars():
    return Market(start="2024-01-01", end="2024-07-01").bars("TEST", Timeframe.parse("1d"))


@pytest.fixture(scope="session")
def generated(tmp_path_factory):
    """A folder with nine generated tasks, their solutions and their mutants."""
    folder = tmp_path_factory.mktemp("generated")
    files = {name: folder / f"{name}.jsonl" for name in ("solutions", "mutants")}
    backcheck.build_tasks(count=9, output=folder / "tasks.jsonl", jobs=2, **files)
    return folder


@pytest.fixture
def provider(monkeypatch):
    with Provider() as server:
        monkeypatch.setenv("LOOP_BASE_URL", server.url)
        monkeypatch.setenv("LOOP_API_KEY", "loopback-secret-key")
        yield server


@pytest.fixture
def command(capsys):
    """Runs the command in this process, and returns its exit status, output and errors."""

    def run(*arguments):
        with pytest.raises(SystemExit) as ended:
            main([str(argument) for argument in arguments])
        return ended.value.code, *capsys.readouterr()

    return run
