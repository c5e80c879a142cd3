import json
from pathlib import Path
from random import Random

import pytest

import backcheck
from backcheck.families.quiz import TEMPLATES, read_questions
from backcheck.families.quiz._answers import Backtest
from backcheck.families.quiz._setup import Labels
from backcheck.families.quiz._shortcuts import shortcut_choice
from backcheck.families.quiz._verify import load_bars, load_setup
from backcheck.market import Market

STORED = Path(__file__).with_name("stored_questions.jsonl")


def records(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def other_letter(record):
    return record | {"answer": "A" if record["answer"] != "A" else "B"}


def test_questions_stored_by_the_first_release_still_verify():
    found = backcheck.verify_questions(STORED)
    assert found == {"checked": 4, "wrong": [], "ambiguous": [], "unchecked": [], "details": []}


def test_wrong_keys_edited_text_and_twin_options_are_reported_by_line(tmp_path, command):
    first, _, _, free = records(STORED)
    question = read_questions([first])[1]
    wrong_option = next(option for option in question.options if option != question.value)
    lines = [
        first,
        other_letter(first),
        None,
        first | {"question": first["question"].replace(wrong_option, question.value)},
        first | {"question": first["question"].replace("$50000", "$60000")},
        free | {"answer": "$1.00"},
        {"question": "Why?\nA. 1\nB. 2\nC. 3\nD. 4", "answer": "a"},
    ]
    path = tmp_path / "q.jsonl"
    path.write_text("\n".join(json.dumps(line) if line else "" for line in lines))
    status, output, _ = command("quiz", "verify", path, "--json")
    found = json.loads(output)
    assert (status, found["checked"], found["wrong"], found["ambiguous"], found["unchecked"]) == (
        1,
        5,
        [2, 5, 6],
        [4],
        [7],
    )
    assert command("quiz", "verify", STORED)[:2] == (0, "Checked 4: 0 wrong, 0 ambiguous, 0 unchecked.\n")


@pytest.mark.slow
def test_other_bars_than_the_questions_were_built_on_are_refused(tmp_path):
    for name, seed in (("a", 0), ("b", 1)):
        Market(start="2020-01-01", end="2021-06-01", seed=seed).bars("X", None).frame.to_csv(
            tmp_path / f"{name}.csv"
        )
    questions = backcheck.build_questions(count=2, data=tmp_path / "a.csv")
    assert backcheck.verify_questions(questions, data=tmp_path / "a.csv")["details"] == []
    with pytest.raises(backcheck.InputError, match="name their file or folder with --data"):
        backcheck.verify_questions(questions)
    with pytest.raises(backcheck.InputError, match="not those that it was built on"):
        backcheck.verify_questions(questions, data=tmp_path / "b.csv")


@pytest.mark.parametrize(("name", "count", "ambiguous"), [("30", 30, []), ("pool", 76, [60, 66, 68])])
@pytest.mark.slow
def test_every_published_key_is_confirmed_and_every_changed_one_caught(shared, name, count, ambiguous):
    path, data = shared / f"data/quiz_published_{name}.jsonl", shared / "data/market"
    found = backcheck.verify_questions(path, data=data)
    assert (found["checked"], found["wrong"], found["ambiguous"]) == (count, [], ambiguous)
    changed = backcheck.verify_questions(list(map(other_letter, records(path))), data=data / "AAPL_1d.csv")
    assert sorted(changed["wrong"] + changed["ambiguous"]) == list(range(1, count + 1))
    assert set(changed["ambiguous"]) <= set(ambiguous)


@pytest.mark.parametrize("name", ["30", "pool"])
@pytest.mark.slow
def test_backtrader_gives_every_published_value(shared, name):
    market = Market(shared / "data/market")
    for question in read_questions(shared / f"data/quiz_published_{name}.jsonl").values():
        bars = load_bars(question, market)
        scenario, ask = load_setup(question, bars)
        values = Backtest(scenario, bars, (scenario.fast, scenario.slow)).answer(ask)
        assert TEMPLATES[ask.template].format_answer(values, Labels(bars, dated=True)) == question.value


def test_the_shortcuts_pass_the_published_set_without_data(shared):
    questions = read_questions(shared / "data/quiz_published_30.jsonl").values()
    assert (
        sum("ABCD"[shortcut_choice(each.stem, each.options, Random(0))] == each.letter for each in questions)
        >= 26
    )
