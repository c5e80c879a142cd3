import csv
import re
import shutil
import subprocess
from html import unescape

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from stored_runs import quiz_results, store, task_results

import backcheck
from backcheck.report._latex_text import escape, width_of, wrap

ODD_LABELS = [
    '=HYPERLINK("x")',
    "<b>a|b</b> *c* [d](e) `f`",
    r"\input{x} 5% $a_b$ #1 & ~^ --",
    "(Zoë) 通义 β→ 🙂",
    "[a]\nb\x1b",
    "W" * 70,
]


@pytest.fixture
def eleven(tmp_path):
    """A run of eleven entrants in two families, and labels for six of them."""
    models = [
        f"openai-api/lab/a-model-with-a-long-name-{number}@reasoning_effort=high" for number in range(11)
    ]
    answers = ["p", "sp", "nw", "ws", "sn", "p", "s?"]
    entrants = [task_results(model, (answers * 3)[start : start + 6]) for start, model in enumerate(models)]
    entrants += [quiz_results(model, "ppw?"[number % 4] + "pw") for number, model in enumerate(models)]
    run = store(tmp_path / "run", *entrants, turns=2, edition="small", edition_hash="0ddba11")
    return run, dict(zip(models, ODD_LABELS, strict=False))


@pytest.mark.slow
def test_every_export_shows_its_origin_and_keeps_labels_as_text(eleven, tmp_path):
    run, labels = eleven
    files = [tmp_path / f"all.{suffix}" for suffix in ("html", "md", "tex", "csv")]
    backcheck.compare(run, labels=labels, output=files, tables=tmp_path / "tables")
    for file in (*files, *(tmp_path / "tables").glob("codegen-*")):
        visible = re.sub(r"(?m)^%.*|<!--.*?-->|\\allowbreak{}", "", file.read_text(encoding="utf-8"))
        assert all(
            text in visible for text in ("small", "0ddba11", "backcheck 9.8.7", "turns", "timed out")
        ), file

    rendered = MarkdownIt("commonmark").enable("table").render(files[1].read_text(encoding="utf-8"))
    for page in (rendered, files[0].read_text(encoding="utf-8")):
        assert not re.search("<b>a|<em>|<code>f", page)
        assert all(label in unescape(page) for label in ODD_LABELS[:4])
    for file in (files[3], *(tmp_path / "tables").glob("*.csv")):
        with file.open(encoding="utf-8") as lines:
            rows = list(csv.reader(lines))
        assert len({len(row) for row in rows}) == 1
        assert not [cell for row in rows for cell in row if cell.startswith(("=", "+", "@"))]


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="LaTeX is not installed")
@pytest.mark.parametrize("options", ["10pt", "12pt", "twocolumn"])
def test_the_latex_compiles_and_stays_inside_the_page(options, eleven, tmp_path):
    run, labels = eleven
    backcheck.compare(run, labels=labels, output=tmp_path / "all.tex")
    body = r"\usepackage{booktabs}\begin{document}\input{all}\end{document}"
    document = rf"\documentclass[{options}]{{article}}{body}"
    (tmp_path / "paper.tex").write_text(document)
    command = ["pdflatex", "-interaction=nonstopmode", "-draftmode", "paper"]
    ended = subprocess.run(
        command, cwd=tmp_path, capture_output=True, text=True, errors="replace", check=False
    )
    assert ended.returncode == 0, ended.stdout[-2000:]
    assert not re.findall(r"Overfull.*|Float too large.*", ended.stdout)


@given(st.text(), st.floats(5, 20))
def test_any_text_becomes_ascii_latex_and_wraps_to_the_width(text, width):
    assert escape(text).isascii()
    assert not re.search(r"(?<!\\)[%&#_]", escape(text))
    assert all(width_of(line) <= width or len(line) == 1 for line in wrap(text, width))


def test_labels_keep_suffixes_and_stay_distinct(tmp_path, command):
    entrants = [quiz_results(model, "p") for model in ("a/b", "a/b@top_p=0.5", "a/bc", "a/d")]
    entrants.append(quiz_results("a/b", "p", mode="tools", programs=1))
    run = store(tmp_path, *entrants, labels={"a/b": "Stored", "a/bc": "Twin"})
    rows = backcheck.compare(run, labels={"a/b": "B", "a/d": "Twin"})["leaderboard"]
    assert [row["label"] for row in rows] == ["B", "B@top_p=0.5", "Twin (a/bc)", "Twin (a/d)", "B with tools"]
    assert "Nucleus p=0.5" in command("report", run, "--label", "a/b@top_p=0.5=Nucleus p=0.5")[1]
    status, _, errors = command("report", run, "--label", "a/typo=B")
    assert (status, "the runs have only: a/b, " in errors) == (2, True)


def test_an_export_is_replaced_after_a_resume_or_new_labels_but_not_after_an_edit(tmp_path):
    outputs = {"output": [tmp_path / "all.csv", tmp_path / "all.tex"], "tables": tmp_path / "tables"}
    backcheck.compare(store(tmp_path / "run", task_results("a/b", "s?")), labels={"a/b": "Old"}, **outputs)
    run = store(tmp_path / "run", task_results("a/b", "pp"))
    backcheck.compare(run, labels={"a/b": "New"}, **outputs)
    file = tmp_path / "tables/codegen-stages.tex"
    file.write_text(edited := file.read_text().replace("100", "99"))
    with pytest.raises(backcheck.InputError, match="--force"):
        backcheck.compare(run, **outputs)
    assert file.read_text() == edited
    assert "New" in (tmp_path / "all.csv").read_text()
