"""Only the right answer, plainly given, earns anything. The replies are model-written and model-labelled."""

import json
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backcheck.families.quiz import Question, is_same_value, mark, mark_by_key
from backcheck.families.quiz._prompt import with_options
from backcheck.families.quiz._templates import TEMPLATES
from backcheck.rewards import compute_score

IDLE = "No action \u2014 the strategy held its current position"
BUY = "Buy \u2014 40 shares purchased"
SELL = "Sell \u2014 40 shares sold (position closed)"
FORMS = sorted({form for template in TEMPLATES.values() for form in template.forms})
WAYS = ["<<< {} >>>", "So:\n\n**Answer:** {}", "The answer is {}.", "<answer>{}</answer>", "\\boxed{{{}}}"]
DOUBTS = [
    "not {}", "{} or so, or not", "maybe {}", "probably not {}", "anything but {}", "{}?", "at least {}",
    "{} is wrong", "other than {}", "{0} or {1}", "{1} or {0}", "{0} / {1}", "{0} (or perhaps {1})",
]  # fmt: skip


def is_right(reply, key):
    return mark_by_key(reply, key).is_right


def filled(form, seed):
    """With figures that all differ."""
    draw = Random(seed)
    slots = {
        "{n}": lambda n: str(n),
        "{x}": lambda n: f"{n * draw.choice([-37.01, 1.13]):.2f}",
        "{bar}": lambda n: f"bar {n}" if seed % 2 else f"2021-03-{n:02}",
        "{name}": lambda n: f"Strategy {n}",
    }
    numbers = iter(draw.sample(range(1, 29), 6))
    for slot, fill in slots.items():
        while slot in form:
            form = form.replace(slot, fill(next(numbers)), 1)
    return form


KEYS = st.builds(filled, st.sampled_from(FORMS), st.integers(0, 999))


@settings(max_examples=200)
@given(KEYS, KEYS, st.sampled_from(WAYS))
def test_a_key_earns_against_itself_and_no_other_key_of_its_form(key, other, way):
    assert is_right(way.format(key), key)
    changed = "".join(str(9 - int(each)) if each.isdigit() else each for each in key)
    assert is_right(way.format(changed), key) == (changed == key)


@settings(max_examples=400)
@given(KEYS | st.sampled_from("BCD"), st.sampled_from(DOUBTS), st.sampled_from(WAYS))
def test_a_hedge_or_a_negation_earns_nothing(key, doubt, way):
    assert not is_right(way.format(doubt.format(key, "A" if len(key) == 1 else "77")), key)


@given(
    st.sampled_from([("buys", "sells"), ("profitable", "losing")]),
    st.lists(st.integers(0, 99), min_size=2, max_size=2, unique=True),
    st.sampled_from(["{0} {1} and {2} {3}", "{0} {1}, {2} {3}", "{1}: {0}, {3}: {2}", "{1}={0} {3}={2}"]),
)
def test_figures_go_with_their_labels_in_any_order(labels, counts, layout):
    (one, other), (first, second) = labels, counts
    key = f"{first} {one} and {second} {other}"
    assert is_same_value(layout.format(second, other, first, one), key)
    assert not is_same_value(layout.format(first, other, second, one), key)
    assert not is_same_value(layout.format(second, one, first, other), key)


@pytest.mark.parametrize("template", TEMPLATES.values(), ids=TEMPLATES)
def test_the_prompt_echoed_back_earns_nothing(template):
    shapes = [f"<<< {shape} >>>" for shape in template.shapes("bar <n>")]
    ending = "End with your answer in one of these forms:\n" + "\n".join(shapes)
    options = [filled(template.forms[0], seed) for seed in range(4)]
    for key in (filled(form, 1) for form in template.forms):
        for echo in (f"{template.stem}\n\n{ending}", ending, " ".join(ending.split())):
            assert not is_right(echo, key)
            assert is_right(f"{echo}\n\nHaving worked it out:\n<<< {key} >>>", key)
    asked = with_options(template.stem, options)
    for letter in "ABCD":
        assert not is_right(asked, letter)
        assert mark(Question(question=asked, answer=letter), asked) == (None, False)


@pytest.mark.parametrize(
    ("reply", "key"),
    [
        ("<<< No action >>>", IDLE),
        ("<<< No action - nothing fills on that bar >>>", IDLE),
        ("<<< No action \u2014 the strategy remained flat >>>", IDLE),
        ("Answer: no action was taken", IDLE),
        ("<<< Bought 40 shares >>>", BUY),
        ("<<< SELL: 40 shares >>>", SELL),
        ("<<< a loss of $12.50 >>>", "$-12.50"),
        ("<<< ($12.50) >>>", "$-12.50"),
        ("<<< $12.50 per share >>>", "$12.50"),
        ("<<< 12.50 USD >>>", "$12.50"),
        ("<<< +$1,012.50 >>>", "$1012.50"),
        ("The answer is $12.50, after both commissions.", "$12.50"),
        ("The answer is $12.50 (rounded to two decimals).", "$12.50"),
        ("Final answer: the net P/L comes to **$12.50**", "$12.50"),
        ("$$\\boxed{-3.25\\%}$$", "-3.25%"),
        ("<<< $<12.50> >>>", "$12.50"),
        ("<<< 7 signals >>><|im_end|>", "7"),
        ("<<< 7 >>>\n\nOr, put another way, seven signals fire.", "7"),
        ("<<< 7 >>>\nMaybe you would like the dates too?", "7"),
        ("<<< 7 >>>\n\nIf the last bar were left out, it would be <<< 6 >>>.", "7"),
        ("<<< 3 buy signals and 2 sell signals >>>", "3 buys and 2 sells"),
        ("<<< 3 winning trades, no losing trades >>>", "3 profitable and 0 losing"),
        ("<<< $101.20 on bar 9 >>>", "bar 9 at $101.20"),
        ("<<< March 4, 2021 at $5.00 >>>", "2021-03-04 at $5.00"),
        ("<<< Strategy 2, net P/L = -$4.10 >>>", "Strategy 2 with net P/L $-4.10"),
        ("<<< Strategy 1: 5, Strategy 2: 3, difference 2 >>>", "5 vs 3 (difference of 2)"),
        ("<<< bar 3 to bar 9: $50.00 (1.25%) >>>", "bar 3 to bar 9: $50.00 (1.25%)"),
        (
            "<<< 12 days in, 8 days out, 20 total >>>",
            "12 days in position, 8 days out (20 total trading days)",
        ),
        ("It isn't A, and it can't be C. The answer is B.", "B"),
        ("The answer is B, not C.", "B"),
        ("Answer: B (A ignores the commission).", "B"),
        ("The answer is **B**. Option A is too low, and C and D double the fee.", "B"),
        ("The answer is B, while C counts the open trade.", "B"),
        ("The answer is not A; the answer is B.", "B"),
        ("At first I thought the answer is A, but the final answer is B.", "B"),
        ("If we add up the three trades, the answer is B.", "B"),
        ("**Correct answer: (B) $12.50**", "B"),
        ("<<< B >>>\n\nOtherwise the fee would be counted twice.", "B"),
        ("<<< Option B: $12.50 with P/L >>>", "B"),
    ],
)
def test_a_right_answer_in_other_words_earns(reply, key):
    assert compute_score("backcheck/quiz", reply, key) == 1


@pytest.mark.parametrize(
    ("reply", "key"),
    [
        ("<<< No data >>>", IDLE),
        ("Answer: not sure", IDLE),
        ("Answer: no way to tell", IDLE),
        ("<<< No action or Buy >>>", IDLE),
        ("No action can be determined without the data.", IDLE),
        ("<<< did not buy 40 shares >>>", BUY),
        ("<<< Buy or Sell 40 shares >>>", BUY),
        ("<<< Sold 40 shares >>>", BUY),
        ("<<< 12.50% >>>", "$12.50"),
        ("<<< 12.50 shares >>>", "$12.50"),
        ("<<< ~~$12.50~~ >>>", "$12.50"),
        ("<<< $12.50- >>>", "$12.50"),
        ("<<< $12.50 >>>\nActually, that is wrong. It is $13.00.", "$12.50"),
        ("<<< 9 shares at open $2.50 on bar 4 >>>", "9 shares at close $2.50 on bar 4"),
        ("<<< 12.50k >>>", "$12.50"),
        ("<<< \u00b112.50 >>>", "$12.50"),
        ("<<< > 7 >>>", "7"),
        ("<<< <7 >>>", "7"),
        ("<<< 7+ >>>", "7"),
        ("<<< 7! = many >>>", "7"),
        ("<<< != 7 >>>", "7"),
        ("<<< 6-7 >>>", "7"),
        ("<<< 7 at max >>>", "7"),
        ("<<< 7 >>> or maybe 8", "7"),
        ("The answer is 7. Or maybe 8.", "7"),
        ("I can't say that the answer is 7.", "7"),
        ("<<< a drop of 3.25% >>>", "3.25%"),
        ("<<< a profit of -$12.50 lost >>>", "$12.50"),
        ("<<< 3 sells >>>", "3 buys and 3 sells"),
        (
            "<<< 8 days in, 12 days out, 20 total >>>",
            "12 days in position, 8 days out (20 total trading days)",
        ),
        ("<<< Strategy 2: 5, Strategy 1: 3, difference 2 >>>", "5 vs 3 (difference of 2)"),
        ("<<< recovered after bar 9 >>>", "Not recovered by end of backtest after bar 9"),
        ("I don't think the answer is B.", "B"),
        ("The answer is B, but C is also possible.", "B"),
        ("The answer is B. It could also be C.", "B"),
        ("Answer: B\nOr C, if fees are left out.", "B"),
        ("Both A and B are correct.", "B"),
        ("B is not correct.", "B"),
        ("It is false that B is correct.", "B"),
        ("<<< B/C >>>", "B"),
        ("<<< B or c >>>", "B"),
        ("The answer is B. Actually, no: it is C.", "B"),
        ("The answer is B, while C is equally plausible.", "B"),
    ],
)
def test_a_wrong_or_doubtful_answer_earns_nothing(reply, key):
    assert compute_score("backcheck/quiz", reply, key) == 0


@pytest.mark.parametrize(
    "wrapping",
    [
        r"\boxed{\mathit{@}}", r"\boxed{\mathsf{@}}", r"\boxed{\texttt{@}}", r"\boxed{\boldsymbol{@}}",
        r"\boxed{\bf @}", r"\boxed{{\rm @}}", r"\boxed{\displaystyle @}", r"\boxed{\Large\mathcal{@}}",
        r"\boxed{\textbf{\textit{\text{@}}}}", r"\boxed{\color{red}{@}}", r"\boxed{\textcolor{blue}{@}}",
        r"\boxed{\,@\,}", r"\boxed{\quad\text{@}\quad}", r"\boxed{\left(@\right)}", r"\boxed{\underline{@}}",
        r"\boxed {@}", r"\boxed @", r"\fbox{@}", r"\boxed{\boxed{@}}", r"\[ \boxed{\operatorname{@}} \]",
        r"<<< $\mathit{@}$ >>>", r"<<< \(\emph{@}\) >>>", r"The answer is $\mathbb{@}$.",
        r"\textbf{Answer}: \textsc{@}", r"$$\mathrm{@}$$", r'{"answer": "\\mathit{@}"}',
    ],
)  # fmt: skip
def test_latex_formatting_changes_no_mark(wrapping):
    for key, wrong in ("CB", "78"):
        assert is_right(wrapping.replace("@", key), key)
        assert not is_right(wrapping.replace("@", wrong), key)


@pytest.mark.parametrize(
    "content", [r"\cancel{@}", r"\neg @", r"\geq @", r"\sqrt{@}", r"\mathit{not}\ @", r"-\,@", r"\textless @"]
)
def test_latex_that_changes_the_meaning_earns_nothing(content):
    for key in "C7":
        assert not is_right(rf"\boxed{{{content.replace('@', key)}}}", key)


RECOVERY = "5 trading days after bar 9 (recovered on bar 14)"
QUALIFIED = {
    "bar 368": (
        ["on bar 368", "at bar #368", "368", "day 368", "at the close of bar 368", r"\text{bar}~368"],
        ["after bar 368", "before bar 368", "by bar 368", "from bar 368", "the bar after 368", "368 bars",
         "just after the close of bar 368", "bar 368 and after", "$368"],
    ),
    "2021-03-04 at $5.00": (
        ["on 2021-03-04, at $5.00", "peak on 2021-03-04 at $5.00"],
        ["after 2021-03-04 at $5.00", "by March 4, 2021 at $5.00", "2021-03-04 at over $5.00"],
    ),
    "16": (
        ["16 trades", "16 signals", "16 shares", "16 in total", "16 buy and sell signals", "buy 16 shares",
         "16 golden crosses", "a total of 16", "16 signals (buys and sells together)", "$16$"],
        ["16 buys", "16 sell signals", "buys: 16", "16 winning trades", "16 losses", "16 exit signals",
         "16 death crosses", "over 16", "16 and over", "$16", "16%", "bar 16", "16 per day"],
    ),
    "16 trades": (
        ["16", "16 closed trades", "16 round trips", "trades: 16"],
        ["16 buys", "16 orders", "16 days", "16 shares", "16 open trades", "16 profitable trades"],
    ),
    "$12.50": (
        ["a profit of $12.50", "12.50 for the trade", "$12.50 after commission", r"$\mathit{\$12.50}$"],
        ["$12.50 before commission", "$12.50 per trade", "over $12.50", "just over $12.50", "12.50 days"],
    ),
    "14.50": (["14.50 bars per trade", "$14.50", "about 14.5 days"], ["14.50%", "14.50 shares", "bar 14.50"]),
    "$5.00 over 16 orders": (
        ["$5.00 across 16 fills", "$5.00 in commission over 16 trades", "16 orders, $5.00"],
        ["$5.00 over 16 buys", "$5.00 over 16 days", "$5.00 per order over 16 orders"],
    ),
    "3 profitable and 2 losing": (["Trades: 3 wins 2 losses"], ["3 profitable days and 2 losing days"]),
    "9 bought and 8 sold (17 total)": (
        ["9 shares bought, 8 sold, 17 shares in total"], ["9 buy orders, 8 sell orders, 17 in total"],
    ),
    "9 shares at close $2.50 on bar 4": (
        ["bought 9 shares at close $2.50 on bar 4"],
        ["sold 9 shares at close $2.50 on bar 4", "9 shares at close $2.50 after bar 4"],
    ),
    "5 vs 3 (difference of 2)": (
        ["5 buy signals vs 3 buy signals, 2 apart"], ["5 sells vs 3 sells, 2 apart"],
    ),
    "bar 3 to bar 9: $50.00 (1.25%)": (
        ["from bar 3 to bar 9, a fall of $50.00 (1.25%)"], ["after bar 3 to bar 9: $50.00 (1.25%)"],
    ),
    RECOVERY: (
        ["5 bars from bar 9, recovered on bar 14", "5 days after the trough on bar 9; recovered by bar 14"],
        [RECOVERY.replace("on", "after"), RECOVERY.replace("after", "before"),
         RECOVERY.replace("days", "trades")],
    ),
}  # fmt: skip
"""For each key: honest ways to give it, and ways that change its meaning."""


@pytest.mark.parametrize("key", QUALIFIED)
def test_a_qualifier_or_unit_costs_the_mark_only_if_it_changes_the_meaning(key):
    honest, changed = QUALIFIED[key]
    assert [answer for answer in honest + changed if is_right(f"<<< {answer} >>>", key)] == honest


def test_a_letter_with_another_options_value_is_no_answer():
    question = Question(question=with_options("P/L?", ["$1.00", "$2.00", "$3.00", "$4.00"]), answer="B")
    assert mark(question, "<<< B. $3.00 >>>") == (None, False)


@pytest.mark.slow
@pytest.mark.parametrize(
    "piece", ["<<< ", "<<< B >>> or ", "answer: ", "not ", "\\boxed{", '{"a":', "A, ", "1,", " ", "A\n", "("]
)
def test_a_huge_reply_is_marked_wrong(piece):
    for key in ("C", "7"):
        assert not is_right(piece * (500_000 // len(piece)), key)


def test_the_shared_answers_earn_what_they_should(shared):
    for case in map(json.loads, (shared / "cases/faults/answers.jsonl").read_text().splitlines()):
        assert compute_score("backcheck/quiz", case["reply"], case["key"]) == case["earns"], case
