import re
from pathlib import Path
from typing import get_args

from backcheck import Verdict
from backcheck.engine import FailureName

DOCS = Path(__file__).parents[1] / "docs"


def test_the_python_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    [example] = re.findall(r"```python\n(.*?)```", (DOCS / "python.md").read_text(), re.DOTALL)
    exec(example, {})
    assert (tmp_path / "leaderboard.html").exists()


def test_every_failure_name_and_verdict_field_is_documented():
    page = (DOCS / "grading.md").read_text()
    assert [name for name in (*get_args(FailureName), *Verdict.model_fields) if f"`{name}`" not in page] == []
