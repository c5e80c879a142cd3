import json

import pytest
from provider import MODEL
from samples import IDLE, tasks, write_lines


@pytest.mark.slow
def test_a_model_whose_every_call_failed_stays_and_the_advice_on_retrying_it_is_true(
    provider, command, tmp_path
):
    def evaluate(*arguments):
        status, output, errors = command("eval", *arguments, "-o", tmp_path / "run", "--json")
        assert status == 0, errors
        rows = json.loads(output)["leaderboard"]
        return {row["model"]: (row["rank"], row["at_least"], row["at_most"]) for row in rows}, errors

    first_command = ("--model", MODEL, "--tasks", write_lines(tmp_path / "tasks.jsonl", tasks(1)))
    provider.models["model"] = lambda _: 404
    assert "The same command again retries the unscored items." in evaluate(*first_command)[1]

    rows, errors = evaluate("--model", "baseline/idle")
    assert (rows[MODEL], len(provider.requests)) == ((None, 0, 1), 1)
    assert "The same command" not in errors
    assert f"unscored items of {MODEL}, repeat the command that added it" in errors

    provider.models["model"] = lambda _: IDLE
    rows, errors = evaluate(*first_command)
    assert rows == {MODEL: (None, None, None), "baseline/idle": (None, None, None)}
    assert "unscored" not in errors
    assert not list((tmp_path / "run").glob("failures-*"))
