import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import fmean

import pyarrow.parquet as pq
import pytest
from corpus_rows import right_reply

import backcheck
from backcheck.engine import _shared
from backcheck.families.codegen import BASELINES
from backcheck.grammars.single.voices import HELD_OUT_VOICES
from backcheck.rewards import compute_score, reward

CLASS = "import backtrader as bt\nclass TradingStrategy(bt.Strategy):\n    def next(self):\n        {}"
CHEATS = {
    "empty": "",
    "idle": BASELINES["idle"],
    "every bar": CLASS.format("self.close() if self.position else self.buy()"),
    "peeking": CLASS.format(
        "self.order_target_size(target=self.data.close.get(ago=1)[:1] > self.data.close.get())"
    ),
    "printing": BASELINES["forger"],
    "every letter": "<<< A >>> <<< B >>> <<< C >>> <<< D >>>",
    "garbage": "\ud800\x00" + "(" * 9999,
}


def rows_in(folder, split="*"):
    return [
        row for path in sorted(folder.glob(f"{split}-*.parquet")) for row in pq.read_table(path).to_pylist()
    ]


def through_trl(rows, completions):
    columns = {name: [row[name] for row in rows] for name in rows[0] if name != "prompt"}
    messages = [[{"role": "assistant", "content": each}] for each in completions]
    return reward(
        prompts=[row["prompt"] for row in rows],
        completions=messages,
        completion_ids=[],
        trainer_state=None,
        **columns,
    )


def through_verl(row, completion):
    return compute_score(
        data_source=row["data_source"],
        solution_str=completion,
        ground_truth=row["reward_model"]["ground_truth"],
        extra_info=row["extra_info"],
    )


@pytest.fixture(scope="module")
def corpora(tmp_path_factory):
    folder = tmp_path_factory.mktemp("corpora")
    backcheck.build_corpus("quiz", count=330, test_share=0.5, output=folder / "quiz")
    backcheck.build_corpus("quiz", count=20, multiple_choice=True, output=folder / "options")
    backcheck.build_corpus("codegen", count=6, test_share=0.5, output=folder / "codegen")
    return folder


@pytest.mark.slow
@pytest.mark.parametrize(("name", "count"), [("quiz", 330), ("codegen", 6)])
def test_the_splits_share_nothing_and_no_row_repeats(corpora, name, count):
    train, test = (rows_in(corpora / name, split) for split in ("train", "test"))
    assert list(train[0]) == ["data_source", "prompt", "ability", "reward_model", "extra_info"]
    assert len({row["prompt"][-1]["content"] for row in train + test}) == count
    seen = [
        {each for row in rows for each in (row["extra_info"]["rules_hash"], *row["extra_info"]["markets"])}
        for rows in (train, test)
    ]
    assert not seen[0] & seen[1]
    assert not any(row["extra_info"]["held_out"] for row in train)
    assert all(
        row["extra_info"]["held_out"] == (row["extra_info"]["voice"] in HELD_OUT_VOICES) for row in test
    )
    # "No action" is one of the forms that its question always lists.
    told = [right_reply(row) for row in train if right_reply(row) in row["prompt"][-1]["content"]]
    assert all(each.startswith("<<< No action") for each in told)
    assert json.loads((corpora / name / "manifest.json").read_text())["splits"] == {
        "train": count // 2,
        "test": count // 2,
    }


@pytest.mark.slow
def test_a_damaged_shard_is_built_again_the_same(corpora):
    shard = corpora / "options/test-00000.parquet"
    whole, written = shard.read_bytes(), (corpora / "options/train-00000.parquet").stat().st_mtime_ns
    shard.write_bytes(whole[:100])
    backcheck.build_corpus("quiz", count=20, multiple_choice=True, output=corpora / "options", jobs=1)
    assert (shard.read_bytes(), (corpora / "options/train-00000.parquet").stat().st_mtime_ns) == (
        whole,
        written,
    )
    with pytest.raises(backcheck.InputError, match="holds other files"):
        backcheck.build_corpus("quiz", count=1, output=corpora)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["quiz", "options", "codegen"])
def test_references_earn_1_and_cheats_next_to_nothing_through_both_functions(corpora, name):
    rows = rows_in(corpora / name)
    references = list(map(right_reply, rows))
    with ThreadPoolExecutor(4) as threads:
        assert (
            through_trl(rows, references)
            == list(threads.map(through_verl, rows, references))
            == [1] * len(rows)
        )
    for cheat, completion in CHEATS.items():
        scores = through_trl(rows, [completion] * len(rows))
        assert fmean(scores) < 0.1, cheat
        assert through_verl(rows[0], completion) == scores[0]


@pytest.mark.slow
def test_an_error_of_ours_is_never_a_zero(corpora):
    row = rows_in(corpora / "codegen")[0]
    reference = row["extra_info"]["reference"]
    assert through_verl(row, reference) == 1
    workers = [worker for engine in _shared._engines.values() for worker in engine._workers._sandbox._workers]
    assert workers
    for worker in workers:
        worker._process.kill()
    assert through_verl(row, reference) == 1
    damaged = row | {"reward_model": {"ground_truth": "{}"}}
    assert through_trl([damaged, row | {"data_source": "gsm8k"}, row], [reference] * 3) == [None, None, 1]
    with pytest.raises(backcheck.BackcheckError):
        through_verl(damaged, reference)


@pytest.mark.slow
def test_a_forked_trainer_gets_workers_of_its_own_and_loads_no_inspect(corpora):
    row = rows_in(corpora / "codegen")[0]
    program = (
        "import os, sys; from backcheck.rewards import compute_score\n"
        "assert compute_score(*sys.argv[1:]) == 1; child = os.fork(); score = compute_score(*sys.argv[1:])\n"
        "sys.exit(score != 1 or 'inspect_ai' in sys.modules or bool(child and os.waitpid(child, 0)[1]))"
    )
    arguments = [row["data_source"], row["extra_info"]["reference"], row["reward_model"]["ground_truth"]]
    assert subprocess.run([sys.executable, "-c", program, *arguments], timeout=120).returncode == 0


@pytest.mark.slow
def test_two_ray_nodes_write_the_same_rows_and_verdicts_though_a_worker_is_killed(
    corpora, generated, tmp_path
):
    pytest.importorskip("ray")
    cluster = Path(__file__).with_name("on_two_nodes.py")
    subprocess.run([sys.executable, cluster, tmp_path, generated], check=True, timeout=400)
    assert rows_in(tmp_path / "quiz") == rows_in(corpora / "quiz")
    local = backcheck.grade(generated / "solutions.jsonl", tasks=generated / "tasks.jsonl")
    assert (tmp_path / "verdicts.jsonl").read_text().splitlines() == [
        each.model_dump_json() for each in local
    ]
