"""What the first release wrote still opens, resumes and scores the same, and its seeds give the same."""

import json
import tarfile
from collections import Counter

import pyarrow.parquet as pq
import pytest
from release_1 import make
from release_1.make import CORPORA, HERE, QUESTIONS, RUNS
from samples import read_lines

import backcheck
from backcheck.rewards import compute_score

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


def rows(folder):
    found = {
        split: [row for path in sorted(folder.glob(f"{split}-*")) for row in pq.read_table(path).to_pylist()]
        for split in ("train", "test")
    }
    for row in found["train"] + found["test"]:
        if row["data_source"] == "backcheck/codegen":
            row["reward_model"]["ground_truth"] = json.loads(row["reward_model"]["ground_truth"])
            # The first release left out the fence that the prompt asks for.
            reference = row["extra_info"]["reference"]
            row["extra_info"]["reference"] = reference.removeprefix("```python\n").removesuffix("```")
    return found


@pytest.mark.slow
def test_a_seed_gives_the_same_tasks_solutions_and_mutants(tmp_path):
    files = {name: tmp_path / f"{name}.jsonl" for name in ("output", "solutions", "mutants")}
    backcheck.build_tasks(count=3, mutants_per_task=1, jobs=1, **files)
    old = [read_lines(HERE / f"{name}.jsonl") for name in ("tasks", "solutions", "mutants")]
    assert not differences(old, [read_lines(path) for path in files.values()])


@pytest.mark.slow
def test_stored_answers_get_the_same_verdicts():
    responses = read_lines(HERE / "solutions.jsonl") + read_lines(HERE / "mutants.jsonl")
    verdicts = backcheck.grade(responses, tasks=HERE / "tasks.jsonl", jobs=1)
    old = read_lines(HERE / "verdicts.jsonl")
    assert [each["passed"] for each in old] == [True] * 3 + [False] * 3
    assert not differences(old, [verdict.model_dump(mode="json") for verdict in verdicts])


@pytest.mark.parametrize("name", QUESTIONS)
@pytest.mark.slow
def test_a_seed_gives_the_same_questions_and_stored_ones_verify(name):
    old = read_lines(HERE / f"{name}.jsonl")
    assert not differences(old, backcheck.build_questions(**QUESTIONS[name], jobs=1))
    report = backcheck.verify_questions(HERE / f"{name}.jsonl")
    assert (report["checked"], report["details"]) == (len(old), [])


@pytest.mark.slow
@pytest.mark.parametrize("name", RUNS)
def test_a_finished_run_is_reported_as_it_was(name, stored, command):
    old = json.loads((stored / "runs" / name / "summary.json").read_text())
    status, output, errors = command("report", stored / "runs" / name, "--json")
    assert status == 0, errors
    assert not differences(old, json.loads(output))


# The finished part of `generated_half` stands for `generated`, whose items take seconds to build again.
@pytest.mark.parametrize(("name", "state"), [("own", ""), ("own", "_half"), ("generated", "_half")])
@pytest.mark.slow
def test_a_run_resumes_to_the_same_results_and_repeats_no_call(name, state, stored, models):
    finished = stored / "runs" / name
    old = {"summary": json.loads((finished / "summary.json").read_text()), "results": results(finished)}
    folder = stored / "runs" / f"{name}{state}"
    if state:
        finished.rename(stored / "elsewhere")
        folder = folder.rename(finished)  # A run is named after its folder.
    # Tools served only the quiz in these runs.
    summary = make.evaluate(name, folder, tool_gain=False)
    if RUNS[name].get("tool_gain"):
        summary = backcheck.evaluate("quiz", tool_gain=True, output=folder, jobs=1)
    left = json.loads((stored / "runs/calls_left.json").read_text())[name] if state else {}
    assert Counter(map(make.kind_of, models.requests)) == left
    if name == "generated":  # Measured afresh, the win rate counts costs, which make one trade a loss.
        after_costs = old["results"][f"concordance {make.MODEL} SYN2 1"]["measured"]["after_costs"]
        assert after_costs["win_rate"] == 10 / 29
        after_costs["win_rate"] = 9 / 29
    assert not differences(old["results"], results(folder))
    assert not differences(old["summary"], summary)


@pytest.mark.parametrize("state", ["", "_half"], ids=["finished", "half"])
@pytest.mark.parametrize("kind", CORPORA)
@pytest.mark.slow
def test_a_corpus_resumes_to_the_same_rows_and_keeps_its_shards(kind, state, stored):
    finished, folder = stored / "corpora" / kind, stored / "corpora" / f"{kind}{state}"
    old, kept = rows(finished), {path: path.stat().st_mtime_ns for path in folder.glob("*.parquet")}
    manifest = backcheck.build_corpus(kind, **CORPORA[kind], output=folder, jobs=1)
    assert manifest["splits"] == {split: len(each) for split, each in old.items()}
    assert not differences(old, rows(folder))
    assert kept == {path: path.stat().st_mtime_ns for path in kept}
    assert len({pq.read_schema(path).to_string() for path in folder.glob("*.parquet")}) == 1


@pytest.mark.parametrize("kind", CORPORA)
@pytest.mark.slow
def test_a_seed_gives_the_same_training_rows(kind, stored):
    """A resumed corpus shows it for the test split."""
    old = rows(stored / "corpora" / kind)["train"]
    backcheck.build_corpus(kind, count=len(old), test_share=0, seed=0, output=stored / "new", jobs=1)
    assert not differences(old, rows(stored / "new")["train"])


@pytest.mark.parametrize("kind", CORPORA)
@pytest.mark.slow
def test_a_stored_row_rewards_its_reference_and_not_an_empty_answer(kind, stored):
    row = pq.read_table(stored / "corpora" / kind / "train-00000.parquet").to_pylist()[0]
    truth, reference = row["reward_model"]["ground_truth"], row["extra_info"]["reference"]
    assert [compute_score(row["data_source"], each, truth) for each in (reference, "")] == [1, 0]
