import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from corpus_rows import right_reply

from backcheck import InputError
from backcheck.benchmark import Score
from backcheck.families.codegen import BASELINES
from backcheck.rewards import compute_score, compute_score_parts, compute_scores, reward, shaped_reward

PARTS = ("parsed", "ran", "traded", "causal", "timing", "passed")


def test_a_batch_shows_how_far_each_answer_got(coding_rows, quiz_rows):
    task, question = coding_rows[0], quiz_rows[0]
    reference = task["extra_info"]["reference"]
    cases = [
        (task, "No.", (0, 0, 0, 0, 0, 0)),
        (task, reference.replace("self.position", "other.position"), (1, 0, 0, 0, 0, 0)),
        (task, BASELINES["idle"], (1, 1, 0, 0, 0, 0)),
        (task, reference, (1, 1, 1, 1, 1, 1)),
        (question, "<<< -1234.56 >>>", (1, 0, 0, 0, 0, 0)),
        (question, right_reply(question), (1, 0, 0, 0, 0, 1)),
    ]
    batch = {
        "data_sources": np.array([row["data_source"] for row, _, _ in cases], dtype=object),
        "solution_strs": [reply for _, reply, _ in cases],
        "ground_truths": [row["reward_model"]["ground_truth"] for row, _, _ in cases],
    }
    scores = compute_scores(**batch, extra_infos=np.array([{}] * len(cases)))
    assert [tuple(each[name] for name in PARTS) for each in scores] == [parts for _, _, parts in cases]
    assert (
        [each["score"] for each in scores] == list(map(compute_score, *batch.values())) == [0, 0, 0, 1, 0, 1]
    )


def test_shaping_adds_parts_logs_them_and_leaves_a_fault_unscored(coding_rows):
    truth, logged = coding_rows[0]["reward_model"], {}
    rewards = shaped_reward(parsed=0.125, ran=0.25)(
        [""] * 3,
        [BASELINES["idle"], "No.", BASELINES["idle"]],
        data_source=["backcheck/codegen"] * 3,
        reward_model=[truth, truth, {"ground_truth": "{}"}],
        log_metric=logged.__setitem__,
    )
    assert rewards == [0.375, 0, None]
    assert (logged["backcheck/ran"], logged["backcheck/reward"]) == (0.5, 0)


def test_shaping_gives_nothing_to_an_answer_that_peeks():
    assert Score(reward=0, passed=False, ran=True, causal=False).numbers({"ran": 1})["score"] == 0


@pytest.mark.parametrize("weights", [{"speed": 1}, {"ran": "1"}, {"ran": float("nan")}, [1]])
def test_bad_weights_are_refused(weights):
    with pytest.raises(InputError, match=r"weight|no part"):
        compute_score_parts("backcheck/quiz", "<<< 1 >>>", "1", weights=weights)


def test_columns_count_by_position_whatever_holds_them(quiz_rows):
    rows = quiz_rows[::-1]
    replies = list(map(right_reply, rows))
    blocks = [np.array([{"role": "assistant", "content": np.array([{"text": each}])}]) for each in replies]
    for table in (pd.DataFrame(quiz_rows).iloc[::-1], pa.Table.from_pylist(rows)):
        columns = {name: table[name] for name in ("data_source", "reward_model")}
        assert reward([], replies, **columns) == reward([], blocks, **columns) == [1] * len(rows)


def test_a_row_with_no_ground_truth_is_never_scored():
    assert reward([], ["<<< None >>>"], data_source=["backcheck/quiz"], reward_model=[None]) == [None]
    with pytest.raises(InputError, match="no ground_truth"):
        compute_score("backcheck/quiz", "<<< None >>>", None)
