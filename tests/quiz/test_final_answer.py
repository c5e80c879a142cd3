import pytest
from hypothesis import given
from hypothesis import strategies as st

from backcheck.families.quiz import Question, is_same_value, mark
from backcheck.families.quiz._final_answer import final_choice, final_value

QUESTION = Question(question="P/L?\nA. $1.50\nB. $-1234.50\nC. $7.00\nD. $8.00\n\nRespond.", answer="B")


@pytest.mark.parametrize(
    "reply",
    [
        "<<< B >>>", "<<<B>>>", "<<< **B** >>>", "<<< b >>>", "<<< B. $-1234.50 >>>",
        "<<<\nB\n>>>", "<< B >>",
        "B", "b", "(B)", "**B**", "B.", "B) $-1234.50", "B. $-1234.50\n\nIt follows from the fills.",
        "ANSWER: B", "**ANSWER:** B", "**Answer: B**", "Final answer:\n\nB", "## Answer\n**B**",
        "The answer is B.", "So the correct option is (B), since A is too small.", "I would go with option B",
        "Option B is correct.", "That gives -1234.50, which matches option B.", r"$\boxed{\text{B}}$",
        "<answer>B</answer>", '{"answer": "B"}', '```json\n{"reasoning": "not A", "answer": "b"}\n```',
        '{"type": "result", "result": "Done.\\n\\u003c\\u003c\\u003c B \\u003e\\u003e\\u003e"}',
        "I must respond <<< X >>> where X is A, B, C, or D.\n<<< B >>>",
        "<<< A >>> Wait, I left out the fees. With them: <<< B >>>",
        "<think>The answer is A.</think>Answer: B", "The answer is A loss of some size.\nAnswer: B",
        "A. is too small\nC. is too large\nD. too\nAnswer: B", "<<< B >>>\n<<< B >>>",
        "<<< -$1,234.50 >>>", "The answer is \u22121234.5",
    ],
)  # fmt: skip
def test_the_forms_that_models_use_are_read(reply):
    assert mark(QUESTION, reply) == ("B", True)


@pytest.mark.parametrize(
    "reply",
    [
        "", "I cannot tell without the data.", "<<< X >>>", "<<< E >>>",
        "A B C D", "A, B, C, D", "ABCD", "A\nB\nC\nD",
        "<<< A >>> <<< C >>> <<< D >>> <<< B >>>", "<<< A >>> or <<< B >>>", "<<< A, B >>>", "<<< A or B >>>",
        "1. <<< A >>>\n2. <<< B >>>", "Answer: A\nAnswer: C\nAnswer: B", "The answer is A or B.",
        "A. $1.50\nB. $-1234.50\nC. $7.00\nD. $8.00", "<think>Answer: B", "A backtest is needed.",
        "Respond in the form <<< X >>> where X is A, B, C, or D.", "<<< $1.50 >>> <<< $-1234.50 >>>",
    ],
)  # fmt: skip
def test_a_reply_with_no_single_answer_is_unparsed(reply):
    assert mark(QUESTION, reply) == (None, False)


@pytest.mark.parametrize(
    ("given", "key", "is_same"),
    [
        ("-$1,234.5", "$-1234.50", True),
        ("1234.504", "$1234.50", True),
        ("1234.51", "$1234.50", False),
        ("1234.50", "$-1234.50", False),
        ("12.0", "12", True),
        ("12.3", "12", False),
        ("12 or 13", "12", False),
        ("8, 7", "8 profitable and 7 losing", True),
        ("8 losing and 7 profitable", "8 profitable and 7 losing", False),
        ("buy - 40 shares", "Buy — 40 shares purchased", True),
        ("Sell — 40 shares", "Buy — 40 shares purchased", False),
        ("No action", "No action — the strategy held its current position", True),
        ("Buy", "No action — the strategy held its current position", False),
        ("never recovered after bar 9", "Not recovered by end of backtest after bar 9", True),
        ("bar 9", "Not recovered by end of backtest after bar 9", False),
        ("2021-03-04 at 5.00", "2021-03-04 at $5.00", True),
        ("2021-03-05 at 5.00", "2021-03-04 at $5.00", False),
    ],
)
def test_a_free_response_is_compared_by_its_figures(given, key, is_same):
    assert is_same_value(given, key) == is_same


@given(
    st.lists(
        st.sampled_from([*'AB{}"\n:-.$,(1', "<<<", ">>>", "answer", " is ", "\\boxed{", "</think>"])
    ).map("".join)
)
def test_any_reply_is_read_without_an_error(reply):
    assert final_choice(reply, "ABCD") in (None, *"AB")
    assert mark(QUESTION, reply).given in (None, *"ABCD")
    assert final_value(reply) != ""
