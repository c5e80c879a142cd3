"""Blame and fixes, on programs that run in the test's own process."""

import ast

import numpy as np
import pandas as pd
import pytest

from backcheck import InputError
from backcheck.audit._faults import Fault
from backcheck.audit._program import imported_paths, read_program
from backcheck.audit.blame import Clue, Sources, locate_fault, propose_fixes
from backcheck.engine import Notes
from backcheck.guest import notes as guest
from backcheck.guest.location import MAIN_FILE, Location

DAYS = pd.bdate_range("2021-01-01", periods=120)
CLOSE = pd.Series(100 + 5 * np.sin(np.arange(120) / 4), DAYS)
CUT = 60
OTHER_FUTURE = CLOSE.where(DAYS[CUT] >= DAYS, CLOSE + np.arange(120) - 50)
EARN = "returns = signal.shift(1) * close.pct_change()\n"


def notes_of(files, close, last):
    """Run the modules and then the script in one namespace, which stands in for importing."""
    notes = guest.Notes(DAYS[last].to_datetime64(), len(DAYS) - last - 1, 0, len(DAYS))
    namespace = {guest.NOTES: notes, "close": close, "pd": pd}
    for file in sorted(files, reverse=True):
        exec(compile(guest.with_notes(ast.parse(files[file]), file), file, "exec"), namespace)
    return Notes(**notes.report())


def blame(files, clue, closes=(CLOSE, OTHER_FUTURE)):
    sources = Sources(files, result_names=frozenset({"returns"}))
    return locate_fault(
        sources, clue, lambda earlier: tuple(notes_of(files, close, CUT - earlier) for close in closes)
    )


def place(files, clue, closes=(CLOSE, OTHER_FUTURE)):
    return blame(files, clue, closes)[:2]


def fixes(files, kind, location):
    fault = Fault(kind=kind, evidence="").at(location)
    edits = (proposal.edit for proposal in propose_fixes(Sources(files), fault))
    return [(edit.file, edit.text.split("\n")[location.line - 1].strip()) for edit in edits]


def test_a_leak_is_blamed_where_it_enters_and_not_on_a_report():
    code = "peak = close.max()\nscaled = close / close.mean()\nsignal = (scaled > 1) * 1.0\n" + EARN
    assert place({MAIN_FILE: code}, Clue("lookahead")) == ("lookahead", (MAIN_FILE, 2))


def test_a_leak_in_a_module_is_blamed_and_fixed_there():
    files = {
        MAIN_FILE: "window = 9\nsignal = (close > trend(close, window)) * 1.0\n" + EARN,
        "lib/smooth.py": "def trend(c, n):\n    line = c.rolling(n, center=True).mean()\n    return line\n",
    }
    kind, location = place(files, Clue("lookahead"))
    assert (kind, location) == ("lookahead", ("lib/smooth.py", 2))
    assert fixes(files, kind, location)[0] == (
        "lib/smooth.py",
        "line = c.rolling(n, center=False).mean()",
    )


def test_picking_the_best_over_the_whole_period_is_hindsight():
    code = (
        "scores = {n: float(close.diff(n).mean()) for n in (2, 5, 9)}\n"
        "best = max(scores, key=scores.get)\n"
        "signal = (close.diff(best) > 0) * 1.0\n" + EARN
    )
    assert place({MAIN_FILE: code}, Clue("lookahead", is_far=True)) == ("hindsight", (MAIN_FILE, 2))


UP_AND_DOWN = tuple(CLOSE.where(DAYS[CUT] != DAYS, CLOSE.iloc[CUT - 1] * factor) for factor in (1.1, 0.9))


def test_earning_the_deciding_bar_is_blamed_on_the_product_in_its_own_file():
    files = {
        MAIN_FILE: "signal = (close.diff() > 0) * 1.0\nreturns = earn(signal, close)\n",
        "books.py": "def earn(signal, close):\n    fee = 0\n    return signal * close.pct_change() - fee\n",
    }
    kind, location = place(files, Clue("same_bar", "side"), UP_AND_DOWN)
    assert (kind, location) == ("same_bar", ("books.py", 3))
    assert fixes(files, kind, location)[0] == (
        "books.py",
        "return signal.shift(1, fill_value=0) * close.pct_change() - fee",
    )


def test_a_signal_that_reads_one_bar_ahead_is_lookahead_although_it_pays_like_same_bar():
    code = "signal = (close.shift(-1) > close) * 1.0\n" + EARN
    assert place({MAIN_FILE: code}, Clue("same_bar", "side"), UP_AND_DOWN) == ("lookahead", (MAIN_FILE, 1))


def test_a_stop_that_ignores_gaps_is_blamed_on_its_price():
    code = """returns, stop = [], 0.95 * close.iloc[59]
for o, low in zip(close[60:], close[60:]):
    if low <= stop:
        count = 1
        returns.append(stop / 100 - 1)
"""
    kind, location = place({MAIN_FILE: code}, Clue("fill", "gap"), UP_AND_DOWN)
    assert (kind, location) == ("fill", (MAIN_FILE, 5))
    assert fixes({MAIN_FILE: code}, kind, location) == [(MAIN_FILE, "returns.append(min(stop, o) / 100 - 1)")]


def test_a_line_is_confirmed_only_if_the_runs_begin_to_differ_there_alone():
    centred = "line = close.rolling(9, center=True).mean()\n"
    one_leak = centred + "signal = (close > line) * 1.0\n" + EARN
    two_leaks = centred + "soon = close.shift(-2)\nsignal = (soon > line) * 1.0\n" + EARN
    assert blame({MAIN_FILE: one_leak}, Clue("lookahead")) == ("lookahead", (MAIN_FILE, 1), True)
    assert blame({MAIN_FILE: two_leaks}, Clue("lookahead")) == ("lookahead", (MAIN_FILE, 1), False)


def test_a_selection_of_features_is_blamed_and_not_the_honest_fit_after_it():
    code = """from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.linear_model import Ridge
X, y = pd.concat({k: close.diff(k) for k in range(1, 9)}, axis=1).fillna(0), close.diff().shift(-1).fillna(0)
selector = SelectKBest(f_regression, k=2).fit(X, y)
X = X.loc[:, selector.get_support()]
model = Ridge().fit(X[:40], y[:40])
signal = pd.Series(model.predict(X), X.index)
"""
    assert place({MAIN_FILE: code + EARN}, Clue("lookahead")) == ("lookahead", (MAIN_FILE, 4))


def test_the_next_bars_return_that_a_position_earns_is_not_blamed_for_a_leak():
    code = """next_return = close.pct_change().shift(-1)
signal = (close > close.rolling(9, center=True).mean()) * close.shift(-1)
returns = signal * next_return
"""
    assert place({MAIN_FILE: code}, Clue("lookahead")) == ("lookahead", (MAIN_FILE, 2))


def test_a_leak_in_a_long_table_is_not_blamed_on_the_line_that_builds_it():
    code = """long = pd.concat([close.rename_axis("date").reset_index(name="p").assign(name=n) for n in "ab"])
long["line"] = long.groupby("name")["p"].transform("mean")
returns = long["p"] > long["line"]
"""
    assert blame({MAIN_FILE: code}, Clue("lookahead")) == ("lookahead", (MAIN_FILE, 2), True)


def test_a_result_inside_a_method_depends_on_what_its_callers_computed():
    code = """from dataclasses import dataclass
@dataclass
class Outcome:
    daily: object
    def report(self):
        returns = self.daily.cumsum()
line = close.rolling(9, center=True).mean()
outcome = Outcome((close > line).shift(1) * close.pct_change())
outcome.report()
"""
    assert place({MAIN_FILE: code}, Clue("lookahead")) == ("lookahead", (MAIN_FILE, 7))


def test_a_label_is_known_by_its_use_whatever_its_name():
    code = """from sklearn.linear_model import Ridge
table = pd.DataFrame({"a": close.diff().fillna(0)})
table["yarin"] = close.diff().shift(-1).fillna(0)
cevap = table["yarin"].values
model = Ridge().fit(table[["a"]], cevap)
signal = pd.Series(model.predict(table[["a"]]), close.index)
"""
    assert place({MAIN_FILE: code + EARN}, Clue("lookahead")) == ("lookahead", (MAIN_FILE, 5))


def test_labels_that_reach_into_the_test_period_are_blamed_on_the_fit_and_purged():
    code = """from sklearn.linear_model import Ridge
X, pieces = close.diff().fillna(0).to_frame(), []
y = close.diff(9).shift(-9).fillna(0)
for start in range(16, 120, 11):
    model = Ridge().fit(X[:start], y[:start])
    pieces.append(pd.Series(model.predict(X[start : start + 11]), X.index[start : start + 11]))
signal = pd.concat(pieces)
"""
    files = {MAIN_FILE: code + EARN}
    kind, location = place(files, Clue("lookahead"))
    assert (kind, location) == ("lookahead", (MAIN_FILE, 5))
    assert fixes(files, kind, location)[0][1] == "model = Ridge().fit(X[:start][:-9], y[:start][:-9])"


def test_without_notes_the_order_is_blamed():
    order = Location("strategy.py", 7)
    sources = Sources({MAIN_FILE: "x = 1\n", "broken.py": "def ("})
    assert (
        locate_fault(sources, Clue("lookahead", order_location=order), lambda _: (Notes(), Notes())).location
        == order
    )


def test_a_scripts_modules_are_found_without_running_anything(tmp_path):
    files = {
        "main.py": "import os, pandas, pkg.a, broken\n"
        "try:\n    from . import x\nexcept ImportError:\n    from plain import b\n",
        "pkg/__init__.py": "raise SystemExit",
        "pkg/a.py": "def f():\n    from . import c\n    from .. import beyond\n",
        "pkg/c.py": "import main",
        "pkg/unused.py": "",
        "plain/b.py": "",
        "broken.py": "def (",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    expected = ["broken.py", "pkg/__init__.py", "pkg/a.py", "pkg/c.py", "plain/b.py"]
    assert imported_paths(tmp_path / "main.py") == [tmp_path / name for name in expected]


@pytest.mark.parametrize(
    ("head", "encoding"),
    [("# coding: latin-1", "latin-1"), ("#!/bin/python\n# -*- coding: gbk -*-", "gbk"), ("", "utf-8-sig")],
)
def test_a_script_is_decoded_as_python_decodes_it(tmp_path, head, encoding):
    text = f"{head}\nname = 'café'\n"
    (tmp_path / "a.py").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert read_program(tmp_path / "a.py") == text


@pytest.mark.parametrize(
    "content", [b"x = '\xe9'", b"\n\n\nx = '\xe9'", b"# coding: nonsense\n", b"# coding: hex\nx"]
)
def test_a_script_that_python_could_not_decode_is_refused(tmp_path, content):
    (tmp_path / "a.py").write_bytes(content)
    with pytest.raises(InputError, match="Save it with the UTF-8 encoding"):
        read_program(tmp_path / "a.py")
