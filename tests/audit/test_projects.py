"""A project runs from its root as it does for its author, and sees nothing else of the machine."""

import json
import random
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from scripts import BARS, TOTAL

from backcheck import InputError
from backcheck.api._audit import run_audit
from backcheck.audit._program import Code, Program
from backcheck.audit._script_run import run_script
from backcheck.audit.results import survey_script
from backcheck.engine import Project, WholeScript, find_entry
from backcheck.market import Market
from backcheck.options import AuditOptions


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def notebook(*sources):
    cells = [{"cell_type": "markdown" if text[:1] == "#" else "code", "source": text} for text in sources]
    return json.dumps({"cells": cells})


@pytest.fixture
def root(tmp_path, monkeypatch):
    (folder := tmp_path / "project").mkdir()
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def script_at(auditor):
    def make(entry, data=None, module=None, **options):
        program = Program.read(entry.read_text(), entry.name)
        project = program.project(entry, None, module)
        return WholeScript(auditor.engine, program.script.text, Market(data), project=project, **options)

    return make


@pytest.fixture
def run(script_at, root):
    """Run a program once, and return what it printed. Its own assertions must hold."""

    def run(code, name="main.py", **options):
        write(root, {name: code})
        report = script_at(root / name, **options).survey(30)
        assert not getattr(report, "raised", report), report
        return report.output

    return run


def test_the_root_is_the_option_or_the_current_folder_or_the_entrys(tmp_path, monkeypatch):
    write(tmp_path, {"home/work/src/main.py": "", "other/x": ""})
    home = tmp_path / "home"
    entry = home / "work/src/main.py"
    monkeypatch.setenv("HOME", str(home))
    for current, given, expected_root, expected_folder in [
        (home / "work", None, home / "work", home / "work"),
        (entry.parent, "..", home / "work", entry.parent),
        (tmp_path / "other", home / "work", home / "work", home / "work"),
        (tmp_path / "other", None, entry.parent, entry.parent),
        (home, None, entry.parent, entry.parent),
        (tmp_path, None, entry.parent, entry.parent),
    ]:
        monkeypatch.chdir(current)
        project = Project.of(entry, given)
        assert (project.root, project.folder) == (expected_root, expected_folder)
    with pytest.raises(InputError, match="not inside"):
        Project.of(entry, tmp_path / "other")
    with pytest.raises(InputError, match="no folder"):
        Project.of(entry, entry)
    assert Project.of(None).readable(str(entry)) is None


def test_no_spelling_reaches_a_hidden_file_or_leaves_the_root(root):
    write(root, {"a/open": "", ".env": "", ".git/key": "", "a/.b/key": "", "../key": "", "../far/key": ""})
    for name, target in {"env": ".env", "git": ".git", "up": "..", "a/far": "../../far", ".a": "a"}.items():
        (root / name).symlink_to(target)
    project = Project.of(root / "main.py")
    parts = ["a", "A", "..", ".", "project", ".env", ".ENV", "env", ".git", "git", "up", "far", ".a", ".b"]
    generator = random.Random(0)
    readable, listed = set(), set()
    for _ in range(600):
        folders = generator.choices(parts, k=generator.randrange(4))
        start = generator.choice(["", "", f"{root}/", "/elsewhere/", "C:/"])
        asked = start + generator.choice("/\\").join(
            [*folders, generator.choice([*parts, "key", "open", "open"])]
        )
        readable.add(project.readable(asked))
        listed.update(project.names(asked) or [])
    assert readable == {None, root / "a/open"}
    assert listed <= {"a", "open", *root.parts}


def test_a_module_is_found_as_python_finds_it(root):
    write(root, {"src/pkg/__main__.py": "", "src/pkg/run.py": "", "plain/x.py": "", "tool.py": ""})
    entries = [find_entry(module, None).relative_to(root).as_posix() for module in ("pkg", "pkg.run", "tool")]
    assert entries == ["src/pkg/__main__.py", "src/pkg/run.py", "tool.py"]
    for module, words in {"plain": "no __main__.py", "absent": "no module absent", "../x": "name"}.items():
        with pytest.raises(InputError, match=words):
            find_entry(module, None)


@pytest.mark.slow
def test_it_reads_its_files_and_sees_only_its_own_writes(run, root, prices):
    write(root, {"conf/a.json": '{"n": 3}', "conf/b.ini": "[s]\nn = 4", "log.txt": "old\n", "old/x/y": "y"})
    write(root, {".env": "KEY=1", ".git/HEAD": "", "../secret.json": "{}", "main.py": ""})
    (root / "link").symlink_to(".env")
    np.save(root / "weights.npy", np.arange(3.0))
    with closing(sqlite3.connect(root / "names.db")) as database:
        database.executescript("PRAGMA journal_mode=WAL; CREATE TABLE t(x); INSERT INTO t VALUES (7);")
    code = f"""
import configparser, glob, json, logging, os, shutil, sqlite3, tempfile
from pathlib import Path
import numpy as np, pandas as pd
here = Path(__file__).resolve().parent
assert here == Path.cwd() and json.loads((here / "conf/a.json").read_text()) == {{"n": 3}}
for spelling in [{str(root / "conf/a.json")!r}, "Conf\\\\A.json", "C:/work/conf/a.json",]:
    assert json.load(open(spelling)) == {{"n": 3}}
assert configparser.ConfigParser().read("conf/b.ini") and os.path.getsize("log.txt") == 4
assert os.listdir() == ["conf", "log.txt", "main.py", "names.db", "old", "weights.npy"]
assert glob.glob("**/*.json", recursive=True) == ["conf/a.json"] and len(list(here.rglob("*"))) == 10
assert [names for _, _, names in os.walk("old")] == [[], ["y"]]
for path in [".env", "link", ".git", ".git/HEAD", "../secret.json", {str(root / ".env")!r}, "/etc/passwd"]:
    assert not os.path.exists(path), path
    try:
        raise SystemExit(open(path).read())
    except FileNotFoundError:
        pass
assert np.load("weights.npy", mmap_mode="r").sum() == np.fromfile("weights.npy")[-3:].sum() == 3
database = sqlite3.connect("names.db")
database.execute("INSERT INTO t VALUES (1)")
database.commit()
assert sqlite3.connect("file:names.db?mode=ro", uri=True).execute("SELECT sum(x) FROM t").fetchone() == (8,)
logging.basicConfig(filename="log.txt", format="%(message)s")
logging.error("new")
assert open("log.txt").read() == "old\\nnew\\n"
shutil.copy2("conf/a.json", "copy.json")
os.remove("conf/a.json")
assert os.listdir("conf") == ["b.ini"] and not Path("conf/a.json").exists() and json.load(open("copy.json"))
shutil.move("old", "new")
assert Path("new/x/y").read_text() == "y" and not os.path.exists("old")
shutil.rmtree("conf")
assert not os.path.isdir("conf")
Path(".cache").mkdir()
pd.DataFrame({{"x": [1]}}).to_parquet(".cache/x.parquet")
os.chdir(".cache")
assert pd.read_parquet("x.parquet").x[0] == 1
with tempfile.TemporaryDirectory() as folder, tempfile.NamedTemporaryFile(dir=folder) as file:
    file.write(b"1")
{BARS}"""
    write(root, {"main.py": code})
    before = contents(root.parent)
    run(code, data=str(prices))
    assert contents(root.parent) == before


@pytest.mark.slow
def test_it_imports_from_any_folder_of_the_project(script_at, root):
    files = ["space/deep/one.py", "lib/two.py", "plugins/three.py", "by_path/four.py", "src/five.py"]
    write(root, {name: f"VALUE = {value}" for value, name in enumerate(files, 1)})
    code = """
import importlib.util, pkgutil, sys
sys.path.append("../lib")
import space.deep.one, two, five, statistics
[plugin] = pkgutil.iter_modules(["plugins"])
three = importlib.import_module("plugins." + plugin.name)
spec = importlib.util.spec_from_file_location("four", "by_path/four.py")
spec.loader.exec_module(four := importlib.util.module_from_spec(spec))
print(*(module.VALUE for module in (space.deep.one, two, three, four, five, statistics)))
"""
    write(root, {"scripts/main.py": code, "scripts/statistics.py": "VALUE = 6"})
    script = script_at(root / "scripts/main.py")
    report = script.survey(30)
    assert (report.raised, report.output) == (None, "1 2 3 4 5 6")
    assert script.modules == sorted([*files, "scripts/statistics.py"])
    assert script.with_edit("lib/two.py", "VALUE = 9").survey(30).output == "1 9 3 4 5 6"


@pytest.mark.slow
def test_a_packages_fault_is_placed_by_its_path_from_the_root(auditor, root, prices):
    files = {
        "src/pkg/__init__.py": "",
        "src/pkg/__main__.py": f"from .rules import earned\n{BARS}returns = earned(df.Close)\n{TOTAL}",
        "src/pkg/rules.py": "import json\ndef earned(close):\n    days = json.load(open('days.json'))\n"
        "    trend = close.rolling(days, center=True).mean()\n"
        "    return (close < trend).shift(1, fill_value=False) * close.pct_change()\n",
        "days.json": "21",
    }
    write(root, files)
    audit = run_audit(auditor, AuditOptions(module="pkg", data=str(prices), verdict_only=True), None)
    assert [(fault.kind, fault.file, fault.line) for fault in audit.faults] == [
        ("lookahead", "src/pkg/rules.py", 4)
    ]


@pytest.mark.slow
def test_a_file_with_relative_imports_runs_in_its_package(run, root):
    write(root, {"pkg/__init__.py": "", "pkg/x.py": "VALUE = 1"})
    assert run("from ..x import VALUE\nprint(VALUE, __name__)", "pkg/sub/main.py") == "1 __main__"


@pytest.mark.slow
def test_a_price_file_outside_the_root_is_served_unless_it_is_hidden(run, root, prices):
    bars = (prices / "AAA_1d.csv").read_bytes()
    write(root.parent, {"data/AAA.csv": bars, "data/notes.csv": "a,b\n1,2", ".own/X.csv": bars})
    days = [row.split(",")[:2] for row in bars.decode().splitlines()[1:]]
    write(
        root.parent,
        {"data/bank.csv": "Date,Payee,Balance\n" + "".join(f"{day},shop,{sum}\n" for day, sum in days)},
    )
    code = f"""
import os, pandas as pd
assert os.listdir("../data") == ["AAA.csv"] and not os.path.exists("../data/notes.csv")
assert not os.path.exists("../data/bank.csv")
assert pd.read_csv("../data/AAA.csv").equals(pd.read_csv({str(root.parent / "data/AAA.csv")!r}))
assert not os.path.exists("../.own/X.csv")
try:
    pd.read_csv("cache.csv")
except FileNotFoundError:
    print("no cache")
"""
    assert run(code) == "no cache"
    with pytest.raises(InputError, match=r"reads cache\.csv"):
        run("import pandas as pd\npd.read_csv('cache.csv')")


@pytest.mark.slow
def test_a_desks_habits_do_not_stop_it_and_its_clock_is_the_same_in_every_run(script_at, root):
    code = """
import argparse, datetime, multiprocessing, os, subprocess, sys, time, tkinter as tk, webbrowser
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor, as_completed
import joblib, pandas as pd
from IPython.display import clear_output, display
from IPython.core.interactiveshell import InteractiveShell
from google.colab import drive
from tkinter import *
import getpass, shutil
drive.mount("/content/drive")
InteractiveShell.ast_node_interactivity = Label(text=getpass.getuser())
assert shutil.disk_usage(".").free
from tqdm.notebook import tqdm
class App(tk.Tk):
    def __init__(self):
        super().__init__()
        self.title("Backtest")
App().mainloop()
clear_output()
webbrowser.open("report.html")
assert os.system("clear") == subprocess.check_call([sys.executable, "-m", "pip", "install", "x"]) == 0
start = time.time()
time.sleep(3600)
assert 3600 < time.time() - start < 3601
with ThreadPoolExecutor(64) as pool:
    assert [f.result() for f in as_completed([pool.submit(abs, -n) for n in tqdm(range(99))])] == [*range(99)]
with multiprocessing.get_context("spawn").Pool(4) as pool, ProcessPoolExecutor() as executor:
    assert pool.map_async(abs, [-1]).get() == list(executor.map(abs, [-1])) == [1]
assert joblib.Parallel(n_jobs=-1)(joblib.delayed(abs)(n) for n in [-1, -2]) == [1, 2]
parser = argparse.ArgumentParser()
parser.add_argument("--days", type=int)
assert parser.parse_args().days == 5 and sys.stdin.readline() == "y\\n"
print(datetime.datetime.now(), datetime.date.today(), pd.Timestamp.now(), time.time())
sys.exit(pd.Series([1, 2]))
"""
    write(root, {"main.py": code})
    script = script_at(root / "main.py", arguments=["--days", "5"], inputs=["y"])
    first, second = script.survey(30), script.survey(30)
    assert first.raised is None
    assert first.output == second.output
    assert float(first.output.split()[-1]) == pytest.approx(
        (root / "main.py").stat().st_mtime + 3600, abs=600
    )


@pytest.mark.slow
def test_a_notebook_runs_in_its_folder_with_its_magics(run, root):
    write(root, {"books/a.py": "a = 1", "books/b.ipynb": notebook("b = a + 1"), "data/n.json": "4"})
    text = notebook(
        "!pip install x\n%matplotlib inline\n%run a.py\n%run ./b.ipynb",
        "# Title",
        "%%writefile c.py\nc = 3",
        "from c import c\n%cd ../data\n%env N=5\nimport os",
        "%%time\na, b, c, open('n.json').read(), os.environ['N']",
    )
    assert run(text, "books/main.ipynb") == "(1, 2, 3, '4', '5')"
    code = Program.read(text, "main.ipynb").script
    assert [code.cell_of(line) for line in (1, 4, 5, 6, 7, 12)] == [1, 1, 3, 3, 4, 5]


@pytest.mark.slow
def test_a_strategy_function_imports_its_projects_modules(audit, root, prices):
    write(root, {"lib/rules.py": "def tomorrow(close):\n    return close.shift(-1) > close"})
    code = "from lib.rules import tomorrow\ndef strategy(df):\n    return tomorrow(df.Close)"
    outcome = audit(code, path=root / "strategy.py", data=str(prices / "AAA_1d.csv"), verdict_only=True)
    assert [(fault.kind, fault.line) for fault in outcome.faults] == [("lookahead", 3)]


@pytest.mark.slow
@pytest.mark.parametrize(("use", "skips"), [("", True), ("plt.gca().lines[0]", False)])
def test_reruns_skip_a_chart_unless_the_script_needs_it(script_at, root, prices, use, skips):
    rule = "returns = (df.Close.diff() > 0).shift(1, fill_value=False) * df.Close.pct_change()"
    code = f"{BARS}import matplotlib.pyplot as plt\nplt.plot(df.Volume)\n{use}\n{rule}\n{TOTAL}"
    write(root, {"main.py": code})
    script = script_at(root / "main.py", data=str(prices))
    assert run_script(Code(code), script, AuditOptions()).subject
    assert script._job.skips_drawing == skips


@pytest.mark.slow
def test_a_forked_rerun_draws_what_a_fresh_one_draws(script_at, root, prices):
    code = f"""{BARS}first = np.random.default_rng().random(len(df))
__import__('scipy.stats')
held = first + np.random.default_rng().random(len(df)) + np.random.rand(len(df)) > 1.5
returns = held * df.Close.pct_change()
{TOTAL}"""
    write(root, {"main.py": code})
    script = script_at(root / "main.py", data=str(prices))
    _, shortlist = survey_script(script, 30)
    targets = [shortlist.target(shortlist.matches[0])]
    fresh, forked = (script.fetch(script.panel, targets) for _ in range(2))
    assert fresh[0] is not None
    assert fresh == forked
