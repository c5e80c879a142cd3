"""What the first release wrote still opens, resumes or is refused clearly, and scores the same."""

import json
import tarfile
from collections import Counter

import pyarrow.parquet as pq
import pytest
from release_1 import make
from release_1.make import CORPORA, HERE, QUESTIONS, RUNS
from samples import read_lines

import backcheck
from backcheck.benchmark import load_tasks
from backcheck.families.codegen import CODEGEN
from backcheck.rewards import compute_score
from backcheck.source_code import without_prose

# Of this machine and moment, or prose that may be reworded.
_MAY_DIFFER = ("seconds", "versions", "confined", "detail", "hint", "warnings")
_RENAMED = {
    "task_count": "codegen_task_count",
    "tasks_hash": "codegen_tasks_hash",
}


@pytest.fixture
def stored(tmp_path):
    with tarfile.open(HERE / "folders.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


@pytest.fixture
def models(provider):
    provider.models.update(model=make.model, judge=make.judge)
    return provider


def differences(old, new, place=""):
    """Only the fields that the old record has are compared, since later releases add more."""
    if isinstance(old, dict) and isinstance(new, dict):
        names = [name for name in old if not any(word in name for word in _MAY_DIFFER)]
        new = {name: new[now] for name, now in _RENAMED.items() if now in new} | new
        if "comparisons" in old:
            new["comparisons"] = [pair for pair in new["pairs"] if pair["suite"] == "codegen"]
        pairs = [(name, old[name], new.get(name, "<missing>")) for name in names]
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        pairs = zip(range(len(old)), old, new, strict=True)
    else:
        is_same = new == (pytest.approx(old, rel=1e-9) if isinstance(old, float) else old)
        return [] if is_same else [f"{place} was {old!r:.200} and is {new!r:.200}"]
    return [each for name, was, now in pairs for each in differences(was, now, f"{place}/{name}")]


def results(folder):
    """By entrant and item, since a later release may order them otherwise, or add a baseline."""
    names = ("suite", "model", "mode", "item", "epoch")
    lines = read_lines(folder / "results.jsonl")
    return {
        " ".join(str(line[name]) for name in names if name != "mode" or line["suite"] == "quiz"): line
        for line in lines
    }


def files(folder):
    return {
        path.name: path.read_bytes() for path in folder.iterdir() if path.name not in (".lock", "run.json")
    }


@pytest.mark.slow
def test_stored_answers_get_the_same_verdicts():
    responses = read_lines(HERE / "solutions.jsonl") + read_lines(HERE / "mutants.jsonl")
    verdicts = backcheck.grade(responses, tasks=HERE / "tasks.jsonl", jobs=1)
    old = read_lines(HERE / "verdicts.jsonl")
    assert [each["passed"] for each in old] == [True] * 3 + [False] * 3
    assert not differences(old, [verdict.model_dump(mode="json") for verdict in verdicts])


@pytest.mark.slow
def test_stored_tasks_give_judges_the_same_code():
    """A run of judges resumes only if its cases are the same."""
    tasks = load_tasks(HERE / "tasks.jsonl").values()
    codes = [*map(CODEGEN.reference, tasks), *(CODEGEN.mutants(task, 1)[0][1] for task in tasks)]
    old = read_lines(HERE / "solutions.jsonl") + read_lines(HERE / "mutants.jsonl")
    assert list(map(without_prose, codes)) == [without_prose(line["response"]) for line in old]


@pytest.mark.parametrize("name", QUESTIONS)
@pytest.mark.slow
def test_stored_questions_verify(name):
    old = read_lines(HERE / f"{name}.jsonl")
    report = backcheck.verify_questions(HERE / f"{name}.jsonl")
    assert (report["checked"], report["details"]) == (len(old), [])


@pytest.mark.slow
@pytest.mark.parametrize("name", RUNS)
def test_a_finished_run_is_reported_as_it_was(name, stored, command):
    old = json.loads((stored / "runs" / name / "summary.json").read_text())
    status, output, errors = command("report", stored / "runs" / name, "--json")
    assert status == 0, errors
    assert not differences(old, json.loads(output))


@pytest.mark.parametrize("state", ["", "_half"], ids=["finished", "half"])
@pytest.mark.slow
def test_a_run_resumes_to_the_same_results_and_repeats_no_call(state, stored, models):
    name = "own"
    finished = stored / "runs" / name
    old = {"summary": json.loads((finished / "summary.json").read_text()), "results": results(finished)}
    folder = stored / "runs" / f"{name}{state}"
    if state:
        finished.rename(stored / "elsewhere")
        folder = folder.rename(finished)  # A run is named after its folder.
    summary = make.evaluate(name, folder)
    left = json.loads((stored / "runs/calls_left.json").read_text())[name] if state else {}
    assert Counter(map(make.kind_of, models.requests)) == left
    assert not differences(old["results"], results(folder))
    assert not differences(old["summary"], summary)


@pytest.mark.parametrize(("family", "option"), [("codegen", "--tasks"), ("quiz", "--questions")])
@pytest.mark.slow
def test_a_run_that_kept_no_items_says_so_and_loses_nothing(family, option, stored, models):
    folder = stored / "runs/generated_half"
    kept = files(folder)
    with pytest.raises(backcheck.InputError, match=f"kept no copy of its {family} items.*{option}"):
        make.evaluate("generated", folder, suites=family)
    assert (files(folder), models.requests) == (kept, [])


@pytest.mark.parametrize("kind", CORPORA)
def test_a_finished_corpus_is_left_as_it_is_and_an_unfinished_one_is_refused(kind, stored):
    finished, half = stored / "corpora" / kind, stored / "corpora" / f"{kind}_half"
    kept = files(finished), files(half)
    manifest = backcheck.build_corpus(kind, **CORPORA[kind], output=finished, jobs=1)
    assert manifest == json.loads(kept[0]["manifest.json"])
    with pytest.raises(backcheck.InputError, match="unfinished or damaged corpus of version 1"):
        backcheck.build_corpus(kind, **CORPORA[kind], output=half, jobs=1)
    with pytest.raises(backcheck.InputError, match="count was"):
        backcheck.build_corpus(kind, **CORPORA[kind] | {"count": 99}, output=finished, jobs=1)
    assert (files(finished), files(half)) == kept


@pytest.mark.parametrize("kind", CORPORA)
@pytest.mark.slow
def test_a_corpus_is_evaluated_with_exactly_its_test_rows_prompts(kind, stored, provider):
    folder = stored / "corpora" / kind
    provider.models["model"] = lambda _: "No."
    names = [make.MODEL, "baseline/reference"]
    backcheck.evaluate(tasks=folder, models=names, limit=2, output=stored / "run", jobs=1)
    rows = pq.read_table(folder / "test-00000.parquet").to_pylist()[:2]
    asked = [request["messages"] for request in provider.requests]
    assert sorted(asked, key=str) == sorted((row["prompt"] for row in rows), key=str)
    lines = read_lines(stored / "run/results.jsonl")
    passed = {line["item"] for line in lines if line["model"] == names[1] and line["passed"]}
    assert passed == {row["extra_info"]["id"] for row in rows}


@pytest.mark.parametrize("kind", CORPORA)
@pytest.mark.slow
def test_a_stored_row_rewards_its_reference_and_not_an_empty_answer(kind, stored):
    row = pq.read_table(stored / "corpora" / kind / "train-00000.parquet").to_pylist()[0]
    truth, reference = row["reward_model"]["ground_truth"], row["extra_info"]["reference"]
    assert [compute_score(row["data_source"], each, truth) for each in (reference, "")] == [1, 0]
