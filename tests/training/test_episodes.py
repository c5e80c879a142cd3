import json

import pytest
from corpus_rows import right_reply

from backcheck import InputError
from backcheck.benchmark import MAX_ROUNDS
from backcheck.episodes import Episode, TrlEnvironment
from backcheck.families.codegen import BASELINES


def calling(name, arguments):
    return {"content": None, "tool_calls": [{"id": "7", "function": {"name": name, "arguments": arguments}}]}


def output(episode, name, code):
    [message] = episode.step(calling(name, json.dumps({"code": code})))
    assert (message["role"], message["tool_call_id"]) == ("tool", "7")
    return message["content"]


@pytest.mark.slow
def test_a_task_is_practised_and_then_scored_and_nothing_hidden_is_shown(coding_rows):
    row = coding_rows[0]
    episode, reference = Episode(row), row["extra_info"]["reference"]
    system, user = episode.messages()
    assert system == row["prompt"][0]
    assert user["content"] == f"{episode.note()}\n\n{row['prompt'][1]['content']}"
    shown = [
        output(episode, "python", "open('kept', 'w').write('7'); print(open('bars.csv').readline())"),
        output(episode, "python", "print(open('kept').read())"),
        output(episode, "practice", reference),
        output(episode, "practice", BASELINES["idle"]),
    ]
    assert shown[:3] == ["date,open,high,low,close,volume", "7", "The practice fills are right."]
    assert "Hint:" in shown[3]
    assert not any(
        seed in text for seed in row["extra_info"]["markets"] for text in [user["content"], *shown]
    )
    assert episode.step({"content": reference}) == []
    assert (episode.score(reference)["score"], episode.score(None)["score"]) == (1, 0)


@pytest.mark.slow
def test_a_question_has_its_bars_as_a_file_and_runs_a_fenced_program(quiz_rows):
    episode, reference = Episode(quiz_rows[0]), right_reply(quiz_rows[0])
    assert [each["function"]["name"] for each in episode.tools] == ["python"]
    program = "```python\nimport pandas as pd\nprint(len(pd.read_csv('bars.csv')))\n```"
    assert episode.step({"content": program}) == [{"role": "user", "content": "The program printed:\n40"}]
    assert episode.step({"content": f"{program}\n{reference}"}) == []
    assert episode.score(reference)["score"] == 1


def test_bad_calls_are_answered_and_rounds_run_out(quiz_rows):
    episode = Episode(quiz_rows[0])
    assert "no tool named 'practice'" in output(episode, "practice", "1")
    for _ in range(MAX_ROUNDS - 1):
        told = episode.step(calling("python", "{not json"))
        assert "not valid JSON" in told[0]["content"]
    assert told[-1]["content"].endswith("Give your answer now.")
    assert episode.step(calling("python", {"code": "print(1)"})) == []


def test_trls_environment_forgets_the_last_rollouts_files(quiz_rows):
    environment = TrlEnvironment()
    assert "bars.csv" in environment.reset(**quiz_rows[0])
    environment.python("open('kept', 'w').close()")
    assert environment.python("import os; print('kept' in os.listdir())") == "True"
    environment.reset(**quiz_rows[1])
    assert environment.python("import os; print('kept' in os.listdir())") == "False"


@pytest.mark.parametrize("change", [{"prompt": "text"}, {"reward_model": None}, {"data_source": "gsm8k"}])
def test_what_is_no_row_is_refused(change, quiz_rows):
    with pytest.raises(InputError, match="data_source"):
        Episode(quiz_rows[0] | change)
