import pytest

from backcheck.audit import Auditor
from backcheck.market import Market
from backcheck.options import AuditOptions


@pytest.fixture(scope="session")
def prices(tmp_path_factory):
    """A folder with three years of three assets."""
    folder = tmp_path_factory.mktemp("prices")
    for symbol in ("AAA", "BBB", "CCC"):
        frame = Market(start="2020-01-01", end="2023-01-01").bars(symbol, None).frame
        frame.rename(columns=str.title).rename_axis("Date").to_csv(folder / f"{symbol}_1d.csv")
    return folder


@pytest.fixture(scope="session")
def auditor():
    with Auditor(AuditOptions(jobs=2)) as running:
        yield running


@pytest.fixture
def audit(auditor, prices):
    def run(text, name="script.py", path=None, **options):
        return auditor.audit(text, name, AuditOptions(**{"data": str(prices)} | options), path=path)[0]

    return run
