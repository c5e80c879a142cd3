"""A stored audit is reused only for the very code, modules and prices that it ran on."""

import time

import pytest

import backcheck
from backcheck.api._stored_audits import StoredAudits
from backcheck.audit import Audit
from backcheck.audit._findings import Finding
from backcheck.market import Market
from backcheck.options import AuditOptions
from backcheck.storage import RunFolder

pytestmark = pytest.mark.slow

OUT_OF_BUDGET = Finding(level="warning", topic="runs", name="out_of_budget", message="Raise --budget.")
SCRIPT = """\
import pandas as pd
import helper

close = pd.read_csv("SPY_1d.csv", index_col=0, parse_dates=True)["close"]
is_long = close > close.rolling(helper.DAYS).mean()
returns = is_long.shift(int(open("lag.ini").read()), fill_value=False) * close.pct_change().fillna(0)
print(f"Total return: {(1 + returns).prod() - 1:.2%}")
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    (folder / "main.py").write_text(SCRIPT)
    (folder / "helper.py").write_text("DAYS = 10\n")
    (folder / "lag.ini").write_text("1")
    Market(start="2023-01-01", end="2024-01-01").bars("SPY", None).frame.to_csv(folder / "SPY_1d.csv")
    return folder


@pytest.fixture(scope="module")
def audit(project):
    record = backcheck.audit_file(project / "main.py")
    assert record["verdict"] == "none_found"
    return Audit.model_validate(record)


@pytest.fixture
def is_run(project, audit, tmp_path):
    """Returns whether the store asks for a new audit, which it is given after `meanwhile` has been called."""

    def ask(meanwhile=lambda: None, **changes):
        time.sleep(0.02)  # Lets the file system's clock tick after the last edit.
        with RunFolder(tmp_path / "audits", settings={}) as folder:
            stored, program = StoredAudits(folder, AuditOptions()), project / "main.py"
            if stored.reusable(program):
                return False
            meanwhile()
            stored.page_of(program).touch()
            stored.store(program, audit.model_copy(update=changes))
        return True

    return ask


def append_line(path):
    with path.open("a") as file:
        file.write("\n")


@pytest.mark.parametrize("name", ["main.py", "helper.py", "SPY_1d.csv", "lag.ini", "spy_daily.csv"])
def test_a_file_that_changes_between_audits_or_during_one_is_audited_again(name, project, is_run):
    assert [is_run(), is_run()] == [True, False]
    append_line(project / name)
    assert is_run(meanwhile=lambda: append_line(project / name))
    if name != "spy_daily.csv":  # The script could be served that file, but is not.
        assert is_run()
    assert not is_run()


@pytest.mark.parametrize(
    "changes", [{"ran": False}, {"verdict": "inconclusive"}, {"findings": [OUT_OF_BUDGET]}]
)
def test_an_audit_that_crashed_or_did_not_finish_is_tried_again(changes, is_run):
    assert [is_run(**changes), is_run(), is_run()] == [True, True, False]
