"""What the second release wrote still opens, resumes and scores the same."""

import json
import tarfile

import pyarrow.parquet as pq
import pytest
from release_1.test_release_1 import differences, results
from release_2 import make
from release_2.make import CORPUS, FAMILIES, HERE
from samples import read_lines

import backcheck
from backcheck.rewards import compute_score


@pytest.fixture
def stored(tmp_path, monkeypatch):
    with tarfile.open(HERE / "folders.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.slow
@pytest.mark.parametrize("family", FAMILIES)
def test_stored_answers_get_the_same_verdicts(family):
    answers = [HERE / f"{family}_{name}.jsonl" for name in ("solutions", "mutants")]
    responses = [response for path in answers if path.exists() for response in read_lines(path)]
    verdicts = backcheck.grade(responses, tasks=HERE / f"{family}_tasks.jsonl", jobs=1)
    old = read_lines(HERE / f"{family}_verdicts.jsonl")
    assert all(verdict["reward"] > 0.5 for verdict in old[:2])
    assert not differences(old, [verdict.model_dump(mode="json") for verdict in verdicts])


@pytest.mark.slow
def test_a_finished_run_is_reported_as_it_was(stored, command):
    old = json.loads((stored / "runs/funds/summary.json").read_text())
    status, output, errors = command("report", stored / "runs/funds", "--json")
    assert status == 0, errors
    # Baselines have since lost their ranks, and so has the lone model where it scored 0.
    for row, rank in zip(old["leaderboard"], [None, 1, None, None], strict=True):
        row["rank"] = rank
    assert not differences(old, json.loads(output))


@pytest.mark.slow
def test_a_finished_run_resumes_to_the_same_results_with_no_call(stored, provider):
    folder = stored / "runs/funds"
    old = results(folder)
    make.evaluate(folder)
    assert provider.requests == []
    assert not differences(old, results(folder))


@pytest.mark.slow
def test_a_run_of_version_1_takes_a_new_model_on_its_stored_items(stored, provider):
    """The run is `eval codegen quiz --model baseline/reference --limit 2 --level 2 --seed 0`, at 9244a66."""
    with tarfile.open(HERE / "generated_run.tar.xz") as archive:
        archive.extractall(stored, filter="data")
    folder = stored / "generated"
    old, settings = results(folder), json.loads((folder / "summary.json").read_text())["runs"][0]["settings"]
    provider.models["model"] = lambda _: "No."
    summary = backcheck.evaluate(models=make.MODEL, output=folder, jobs=1)
    assert not differences(old, results(folder))
    for name in ("inputs_hash", "codegen_tasks_hash", "questions_hash", "suite"):
        assert summary["runs"][0]["settings"][name] == settings[name]
    asked = {request["messages"][-1]["content"] for request in provider.requests}
    assert asked == {line["prompt"] for line in old.values() if line["model"] == "baseline/reference"}
    with pytest.raises(backcheck.InputError, match="2 items from an earlier version"):
        backcheck.evaluate(models="baseline/idle", limit=3, output=folder, jobs=1)


@pytest.mark.slow
@pytest.mark.parametrize("family", FAMILIES)
def test_a_corpus_resumes_with_its_shards_and_still_rewards_its_reference(family, stored):
    folder = stored / "corpora" / family
    shards = {path: path.read_bytes() for path in folder.glob("*.parquet")}
    manifest = backcheck.build_corpus(family, **CORPUS, output=folder, jobs=1)
    assert sum(manifest["splits"].values()) == CORPUS["count"]
    assert shards == {path: path.read_bytes() for path in folder.glob("*.parquet")}
    row = pq.read_table(folder / "train-00000.parquet").to_pylist()[0]
    truth, reference = row["reward_model"]["ground_truth"], row["extra_info"]["reference"]
    assert compute_score(row["data_source"], reference, truth) > 0.5
    assert compute_score(row["data_source"], "", truth) == 0


@pytest.mark.slow
def test_a_folder_of_audits_opens_and_gives_the_same_verdicts_and_figures(stored):
    def essentials(audit):
        faults = [{name: fault[name] for name in ("kind", "line")} for fault in audit["faults"]]
        return {name: audit[name] for name in ("verdict", "form", "metrics")} | {"faults": faults}

    old = {line["file"]: essentials(line["audit"]) for line in read_lines(stored / "audits/journal.jsonl")}
    assert sorted(audit["verdict"] for audit in old.values()) == ["faulty", "faulty", "none_found"]
    assert not differences(old, {row["file"]: essentials(row) for row in make.audit()})
