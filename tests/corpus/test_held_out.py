"""A corpus's test rows are evaluated as they stand, beside a baseline that copies its training rows."""

import json
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import sums
from provider import MODEL, opinion
from samples import read_lines

import backcheck
from backcheck.benchmark import family_named, load_tasks
from backcheck.benchmark._copying import Copier, Example
from backcheck.corpus import read_split
from backcheck.families.codegen import CODEGEN
from backcheck.grammars.single import AVERAGES, split_of
from backcheck.grammars.single.voices import house_rules

EXAMPLES = [
    Example("Buy 10 shares when RSI(14) is under 30.", "rsi = RSI(period=14); buy(size=10) if rsi[0] < 30"),
    Example(
        "Buy 5 shares when the close is 2% above its 20-bar simple moving average.",
        "sma_20 = SMA(period=20); buy(size=5) if close[0] > 1.02 * sma_20[0]",
    ),
]


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    folder = tmp_path_factory.mktemp("held_out")
    backcheck.build_corpus("codegen", level=1, count=4, test_share=0.5, output=folder, jobs=1)
    return folder


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("Buy 1,200 shares when RSI(7) is under 25.", "rsi = RSI(period=7); buy(size=1200) if rsi[0] < 25"),
        ("When RSI(9) is under 35, buy 8 shares.", "rsi = RSI(period=9); buy(size=8) if rsi[0] < 35"),
        (
            "Buy 20 shares when the close is 3.5% above its 5-bar EMA.",
            "sma_20 = EMA(period=5); buy(size=20) if close[0] > 1.035 * sma_20[0]",
        ),
    ],
)
def test_a_copy_takes_the_nearest_row_and_swaps_its_numbers_and_its_average(text, answer):
    assert Copier(EXAMPLES, AVERAGES).answer(text) == answer


@pytest.mark.slow
def test_the_copy_passes_a_corpus_that_leaks_and_fails_one_that_does_not(corpus, tmp_path):
    leaky = shutil.copytree(corpus, tmp_path / "leaky")
    shutil.copy(leaky / "test-00000.parquet", leaky / "train-00001.parquet")
    for tasks, rows, rate in ((corpus, 2, 0), (leaky / "test-00000.parquet", 4, 1)):
        summary = backcheck.evaluate(tasks=tasks, models="baseline/copy", output=tmp_path / f"{rows}", jobs=1)
        assert summary["models"][0]["stages"]["passed"]["value"] == rate
        assert summary["runs"][0]["settings"]["codegen_copy_source"] == f"{rows} training rows of the corpus"


@pytest.mark.slow
def test_a_model_gets_the_rows_prompts_and_grade_takes_their_ids(corpus, provider, tmp_path):
    rows = list(read_split(corpus, "test"))
    references = {row["prompt"][1]["content"]: row["extra_info"]["reference"] for row in rows}
    provider.models["model"] = lambda messages: references[messages[-1]["content"]]
    backcheck.evaluate("codegen", tasks=corpus, models=MODEL, output=tmp_path / "run", jobs=1)
    asked = [request["messages"] for request in provider.requests]
    assert sorted(asked, key=str) == sorted((row["prompt"] for row in rows), key=str)
    assert all(messages[0]["content"].endswith(house_rules(1)) for messages in asked)
    lines = read_lines(tmp_path / "run/results.jsonl")
    infos = [row["extra_info"] for row in rows]
    assert [(line["item"], line["voice"], line["held_out_voice"], line["passed"]) for line in lines] == [
        (info["id"], info["voice"], info["held_out"], True) for info in infos
    ]
    replies = [{"task_id": infos[0]["id"], "response": info["reference"]} for info in infos]
    assert [verdict.passed for verdict in backcheck.grade(replies, tasks=corpus, jobs=1)] == [True, False]


@pytest.mark.slow
def test_what_is_no_corpus_is_refused_with_its_cause(corpus, tmp_path, caplog):
    (tmp_path / "cut.parquet").write_bytes((corpus / "test-00000.parquet").read_bytes()[:200])
    pq.write_table(pa.table({"description": ["Buy."]}), tmp_path / "own.parquet")
    row = next(read_split(corpus, "test"))
    for name, change in {
        "key": {"reward_model": {"ground_truth": "{}"}},
        "quiz": {"data_source": "backcheck/quiz"},
    }.items():
        pq.write_table(pa.Table.from_pylist([row | change]), tmp_path / f"{name}.parquet")
    causes = {
        ".": "no 'test' split",
        "absent.parquet": "There is no file",
        "cut.parquet": "damaged or cut short",
        "own.parquet": "not written by `backcheck corpus`",
        "key.parquet": "row 1: in the ground truth",
        "quiz.parquet": "backcheck eval quiz",
    }
    for name, cause in causes.items():
        with pytest.raises(backcheck.InputError, match=cause):
            load_tasks(tmp_path / name)
    assert len(load_tasks(corpus / "train-00000.parquet")) == 2
    assert "not held out" in caplog.text


@pytest.mark.slow
def test_a_built_task_is_a_test_task_and_carries_its_house_rules(command, provider, tmp_path):
    path = tmp_path / "tasks.jsonl"
    _, output, _ = command("tasks", "build", "--count", 1, "--level", 2, "--jobs", 1, "--json", "-o", path)
    [task] = load_tasks(path).values()
    expected = f"{CODEGEN.system_prompt}\n\n{house_rules(2)}"
    assert json.loads(output)["system_prompt"] == read_lines(path)[0]["system_prompt"] == expected
    assert (split_of(task.answer_key.rules), task.answer_key.version, bool(task.voice)) == ("test", 2, True)
    [name] = backcheck.export_tasks(path, output=tmp_path / "harbor")
    assert expected in (tmp_path / "harbor" / name / "instruction.md").read_text()
    provider.models["model"] = lambda _: opinion()
    backcheck.evaluate("judge", tasks=path, models=MODEL, limit=1, output=tmp_path / "run", jobs=1)
    assert house_rules(2) in provider.requests[0]["messages"][-1]["content"]


def test_a_users_task_keeps_the_plain_system_prompt():
    [task] = load_tasks(
        [{"id": 1, "description": "Buy.", "system_prompt": "Mine.", "voice": "calm"}]
    ).values()
    assert CODEGEN.messages(task, "Buy.") == [("system", CODEGEN.system_prompt), ("user", "Buy.")]


def test_a_users_family_is_asked_for_test_tasks():
    [record] = backcheck.build_tasks(kind="sums", count=1, level=1, seed=3, jobs=1)
    assert sums.Sum.model_validate(record).terms == family_named("sums").generate(3, 0, 1, "test").terms
