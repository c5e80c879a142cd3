import hashlib
import json

import pytest
from samples import tasks

from backcheck.benchmark import load_tasks
from backcheck.errors import InputError
from backcheck.families.codegen import _published


def test_the_examples_cover_three_difficulties():
    assert sorted(task.difficulty for task in load_tasks("examples").values()) == sorted(
        ["easy", "medium", "hard"] * 4
    )


def test_a_task_typed_by_hand_is_tidied():
    typed = {
        "ID": 7.0,
        "Description": " Buy. ",
        "Symbol": "spy",
        "timeframe": "60 Min",
        "difficulty": "Easy",
        "source": "",
    }
    clean = {"id": 7, "description": "Buy.", "symbol": "SPY", "timeframe": "1h", "difficulty": "easy"}
    assert load_tasks([typed]) == load_tasks([clean])


@pytest.mark.parametrize(
    ("records", "cause"),
    [
        ([], "no tasks"),
        ([{"id": 1}], "'description' is missing"),
        (tasks(1, timeframe="often"), "expected a timeframe"),
        ([*tasks(1), *tasks(1, id="0")], "record 2: the id '0' is used"),
    ],
)
def test_bad_tasks_name_their_cause(records, cause):
    with pytest.raises(InputError, match=cause):
        load_tasks(records)


@pytest.fixture
def published(provider, monkeypatch, tmp_path):
    monkeypatch.setenv("BACKCHECK_CACHE", str(tmp_path))
    monkeypatch.setattr(_published, "URL", f"{provider.url}/tasks")
    return provider.files


def test_the_published_tasks_are_downloaded_once_and_checked(published, monkeypatch, tmp_path):
    content = json.dumps([{"id": 1, "reformulated_task": "Buy.", "yf_symbol": "SPY"}]).encode()
    with pytest.raises(InputError, match="Cannot download"):
        load_tasks("quantcode")
    published["/v1/tasks"] = content
    with pytest.raises(InputError, match="not the pinned task set"):
        load_tasks("quantcode")
    monkeypatch.setattr(_published, "SHA256", hashlib.sha256(content).hexdigest())
    assert load_tasks("quantcode")["1"].symbol == "SPY"
    (tmp_path / "tasks/quantcode.json").write_text("damaged")
    assert load_tasks("quantcode")["1"].symbol == "SPY"
    published.clear()
    assert load_tasks("quantcode")["1"].symbol == "SPY"


def test_the_400_real_tasks_have_the_pinned_hash_and_load(published, shared):
    published["/v1/tasks"] = (shared / "data/quantcode_tasks.json").read_bytes()
    assert len(load_tasks("quantcode")) == 400
