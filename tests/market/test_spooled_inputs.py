"""Inputs beyond the limit on memory are kept on disk, and are served as the others are."""

from backcheck.market import Market, Panel, Register
from backcheck.market.inputs import _register


def test_a_table_on_disk_is_served_and_cut_as_one_in_memory(monkeypatch):
    market = Market(start="2022-01-01", end="2022-06-01")
    files = {f"{name}.csv": market.bars(name, None).frame.to_csv().encode() for name in ("AAA", "BBB", "CCC")}
    monkeypatch.setattr(_register, "_MAX_BYTES_IN_MEMORY", len(files["AAA.csv"]) + 1)
    register = Register()
    for name, content in files.items():
        register.admit(name, content, name)
    panel = Panel(tuple(register.settle()))
    for name, content in files.items():
        assert register.content(name, None, register.asset) == content
        assert register.content(name, panel.cut(9), register.asset).splitlines() == content.splitlines()[:11]
