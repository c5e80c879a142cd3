"""No command writes over a user's files, or counts a damaged file as if it were whole."""

import json
import shutil

import pytest
from provider import MODEL
from samples import TRADES, tasks, write_lines

import backcheck


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize(
    "files",
    [
        {"results.jsonl": "mine"},
        {"run.json": '{"settings": {}, "inputs": {}}', ".lock": ""},
        {"run.json": "not JSON", "journal.jsonl": "mine"},
        {".lock": "mine"},
    ],
    ids=" ".join,
)
@pytest.mark.parametrize("name", ["eval", "audit", "corpus", "mine", "build"])
def test_a_folder_that_is_no_run_is_left_as_it_was(provider, command, tmp_path, name, files):
    folder = tmp_path / "out.partial"
    folder.mkdir()
    for file, text in files.items():
        (folder / file).write_text(text)
    (tmp_path / "strategy.py").write_text(TRADES)
    arguments = {
        "eval": ["eval", "--model", "baseline/idle", "-o", folder],
        "audit": ["audit", tmp_path / "strategy.py", "--data", "synthetic", "-o", folder],
        "corpus": ["corpus", "--kind", "quiz", "--count", 1, "-o", folder],
        "mine": ["quiz", "mine", "--generator", MODEL, "--solver", MODEL, "--attempts", 1, "-o", folder],
        "build": ["quiz", "build", "--count", 1, "-o", tmp_path / "out"],
    }
    status, _, errors = command(*arguments[name])
    assert (status, "not a run's folder" in errors) == (2, True)
    assert contents(folder) == {file: text.encode() for file, text in files.items()}


@pytest.fixture(scope="module")
def questions():
    return backcheck.build_questions(count=2, jobs=1)


@pytest.fixture(scope="module")
def finished(tmp_path_factory, questions):
    folder = tmp_path_factory.mktemp("finished")
    (folder / ".gitkeep").touch()
    backcheck.evaluate(
        ["codegen", "quiz"], models="baseline/idle", tasks=tasks(), questions=questions, output=folder
    )
    return folder


@pytest.mark.slow
def test_one_commands_results_are_not_replaced_by_anothers(questions, tmp_path):
    backcheck.evaluate("quiz", models="baseline/random", questions=questions, output=tmp_path)
    with pytest.raises(backcheck.InputError, match="other settings"):
        backcheck.build_corpus("quiz", count=1, output=tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda lines: lines * 2, "duplicate result"),
        (lambda lines: [lines[0], *lines[:-1]], "line 2: a duplicate"),
        (lambda lines: lines[:-1], "some are missing"),
        (lambda lines: lines[1:], "2 codegen results, and summary.json counts 3"),
        (lambda lines: lines[:3], "0 quiz results"),
        (lambda lines: [*lines[:-1], lines[-1][:40]], "not valid JSON"),
        (lambda lines: [*lines, lines[0].replace("baseline/idle", "other")], "not from this run"),
    ],
)
def test_damaged_results_are_refused(command, finished, tmp_path, damage, cause):
    results = shutil.copytree(finished, tmp_path / "run") / "results.jsonl"
    lines = results.read_text().splitlines(keepends=True)
    results.write_text("".join(reversed(lines)))
    assert command("report", results.parent)[0] == 0
    results.write_text("".join(damage(sorted(lines, key=lambda line: json.loads(line)["suite"]))))
    status, _, errors = command("report", results.parent)
    assert (status, cause in errors) == (2, True)


def test_a_repeated_question_is_refused_and_a_shared_id_is_said(command, questions, tmp_path):
    file = write_lines(tmp_path / "questions.jsonl", questions[:1] * 3)
    for arguments in (["quiz", "verify", file], ["eval", "--questions", file, "-o", tmp_path / "run"]):
        status, _, errors = command(*arguments)
        assert (status, "line 2" in errors, "duplicate of number 1" in errors) == (2, True, True)
    status, _, errors = command("quiz", "verify", write_lines(file, [each | {"id": 7} for each in questions]))
    assert (status, "'7' is duplicated on 2 different questions" in errors) == (0, True)


@pytest.mark.parametrize(
    ("field", "value"),
    [
        *(("start", start) for start in ("soon", "", "NaT", "2021-02-30", "9999-12-01", "2021-01-04T00:00Z")),
        ("timeframe", "often"),
    ],
)
def test_a_question_with_impossible_bars_is_an_input_error(command, questions, tmp_path, field, value):
    question = json.loads(json.dumps(questions[0]))
    question["setup"]["bars"][field] = value
    status, _, errors = command("quiz", "verify", write_lines(tmp_path / "questions.jsonl", [question]))
    assert (status, f"line 1: the field 'setup.bars.{field}'" in errors) == (2, True)
