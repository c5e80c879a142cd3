import io

import pandas as pd
import pytest
from samples import read_lines, write_lines

import backcheck
from backcheck.families.quiz import Question, files_for, mark
from backcheck.market import Market


@pytest.fixture(scope="module")
def asked(tmp_path_factory):
    path = tmp_path_factory.mktemp("asked") / "questions.jsonl"
    backcheck.build_questions(portfolio=True, count=3, seed=1, jobs=1, output=path)
    return path


@pytest.mark.slow
def test_a_seed_fixes_the_questions(asked):
    questions = read_lines(asked)
    assert [each["type"] for each in questions] == ["turnover", "weight_on_day", "contribution"]
    assert [each["difficulty"] for each in questions] == ["easy", "medium", "hard"]
    assert (questions[0]["id"], questions[0]["answer"]) == ("00000-59fc1d", "C")


@pytest.mark.slow
def test_a_wrong_key_a_changed_text_and_another_market_are_found(asked, tmp_path):
    first, *_ = right = read_lines(asked)
    changes = [
        {"answer": "AB"[first["answer"] == "A"]},
        {"question": first["question"].replace("1,000,000", "2,000,000")},
        {"portfolio": first["portfolio"] | {"seed": 1}},
    ]
    spoiled = [first | change | {"id": number} for number, change in enumerate(changes)]
    found = backcheck.verify_questions(write_lines(tmp_path / "mixed.jsonl", [*right, *spoiled]))
    assert (found["checked"], found["wrong"], found["unchecked"]) == (5, [4, 5], [6])


@pytest.mark.slow
def test_a_solver_gets_the_bars_and_the_text_shows_none_of_them(asked):
    question = Question.model_validate(read_lines(asked)[1])
    [(name, text)] = files_for(question, Market()).items()
    table = pd.read_csv(io.StringIO(text))
    assert f"The file {name} " in question.stem
    assert f"header {', '.join(table.columns)}." in question.stem
    assert all(symbol in question.stem for symbol in table["symbol"].unique())
    assert not any(str(each) in question.question for each in (table["date"][0], question.portfolio.seed))
    assert len(set(question.options)) == 4


@pytest.mark.slow
def test_they_are_evaluated(asked, tmp_path):
    backcheck.evaluate("quiz", questions=asked, models="baseline/reference", output=tmp_path)
    lines = [each for each in read_lines(tmp_path / "results.jsonl") if each["model"] == "baseline/reference"]
    assert [(each["passed"], each["detail"], each["needs_file"]) for each in lines] == [(True, "", True)] * 3


@pytest.mark.slow
def test_a_value_can_be_asked_for():
    options = {"templates": "contribution", "tiers": "easy", "free_response": True}
    [question] = map(Question.model_validate, backcheck.build_questions(portfolio=True, count=1, **options))
    replies = [f"<<< {question.answer} >>>", f"<<< {float(question.answer[:-1]) + 0.01:.2f}% >>>"]
    assert [mark(question, reply).is_right for reply in replies] == [True, False]


@pytest.mark.parametrize(
    ("words", "told"), [(["--cash", 5], "cash cannot"), (["--template", "sma"], "turnover")]
)
def test_an_option_for_single_assets_is_refused(command, words, told):
    status, _, errors = command("quiz", "build", "--portfolio", *words)
    assert (status, told in errors) == (2, True)
