import re
import runpy
from dataclasses import replace
from itertools import islice
from pathlib import Path
from random import Random

import pytest

from backcheck.grammars.single import DIFFICULTIES, classic_rules, mutants, sample_rules
from backcheck.grammars.single._conditions import DateIn, Pattern
from backcheck.grammars.single._rescaling import map_parts
from backcheck.grammars.single.grammar import SINGLE
from backcheck.grammars.single.voices import HELD_OUT_VOICES, VOICES, describe, describe_rules, house_rules
from backcheck.grammars.single.voices._clauses import clauses_of
from backcheck.grammars.single.voices._page import words_for, write_page
from backcheck.grammars.single.voices._registry import voice_named
from backcheck.grammars.single.voices._words import Words
from backcheck.storage import digest

WORDING = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/wording.py"))
SAMPLED = [sample_rules(Random(seed), DIFFICULTIES[seed % 3]) for seed in range(360)]
TEXTS = [describe(rules, Random(seed), 3, "test") for seed, rules in enumerate(SAMPLED)]
FRIDAY = DateIn("weekday", 4, 4)
# These mutants depart from a house rule, or from an indicator's explanation, that no task overrides.
SETTLED_ONCE = {"indicator_seed", "smoothing", "sample_deviation", "no_reset", "unfinished_bar"}


def said(rules, voice, seed):
    """The clauses alone, since a remark that changed would hide a clause that did not."""
    return clauses_of(rules, words_for(rules, voice_named(voice), seed, is_brief=False))


def by_pattern_names(rules):
    """The rules with no pattern's meaning, which its explanation gives once for all rule sets."""
    return map_parts(rules, lambda part: replace(part, meaning=FRIDAY) if isinstance(part, Pattern) else part)


def level_1_rules(count):
    draws = (SINGLE.draw_rules(Random(seed), 1, ("train", "test")[seed % 2]) for seed in range(10**6))
    return list(islice(filter(None, draws), count))


def runs_of_words(text, length):
    words = re.findall(r"[a-z]+|\d+", text.lower())
    return {tuple(words[start : start + length]) for start in range(len(words) - length + 1)}


@pytest.mark.slow
def test_every_mutant_is_worded_differently_unless_it_breaks_a_house_rule():
    unsaid = set()
    for seed, rules in enumerate(SAMPLED[:36]):
        voice = VOICES[seed // 3 % len(VOICES)]
        clauses = said(rules, voice, seed)
        for mutant in mutants(rules):
            if said(mutant.rules, voice, seed) == clauses and by_pattern_names(
                mutant.rules
            ) != by_pattern_names(rules):
                unsaid.add(mutant.kind)
    assert unsaid <= SETTLED_ONCE


@pytest.mark.slow
@pytest.mark.parametrize("voice", VOICES)
def test_a_voice_says_every_clause_and_leaves_no_template_unfilled(voice):
    for seed, rules in enumerate(SAMPLED[VOICES.index(voice) :: 25]):
        text = write_page(rules, voice_named(voice), seed)
        assert not re.search(r"[{}|~]|<\w+>|\.\.|\w  \w|\b(the|an?) (the|an?)\b|\ban one", text), text
        for clause in said(rules, voice, seed):
            assert re.sub(r"\ba(n|~)", "a", clause.text.lower()) in re.sub(r"\ban", "a", text.lower())


def test_only_the_test_split_has_the_held_out_voices():
    trained = {describe(SAMPLED[0], Random(seed), 1, "train").voice for seed in range(100)}
    assert len(HELD_OUT_VOICES) >= 3
    assert trained == set(VOICES) - set(HELD_OUT_VOICES)
    assert {description.voice for description in TEXTS} == set(VOICES)


@pytest.mark.slow
def test_any_sixty_tasks_are_varied():
    for seed in range(20):
        sample = [description.text for description in Random(seed).sample(TEXTS, 60)]
        assert WORDING["distinct_words"](sample) >= 1000
        assert WORDING["recurring_share"](sample) <= 0.2


def test_the_measure_counts_every_occurrence_of_a_sentence_whatever_its_numbers():
    texts = ["## Entry\n- Buy 10 shares. Sell at 1.5%.", "**Entry**\n1) buy 25 shares"]
    assert WORDING["recurring_share"](texts) == 4 / 5
    assert WORDING["distinct_words"](texts) == 5


@pytest.mark.slow
def test_no_long_run_of_words_is_shared_with_the_published_tasks(shared):
    published = WORDING["read_texts"](shared / "data/quantcode_tasks.json")
    theirs = set().union(*(runs_of_words(text, 12) for text in published))
    ours = [house_rules(1), house_rules(2), *(description.text for description in TEXTS)]
    assert not theirs & set().union(*(runs_of_words(text, 12) for text in ours))


@pytest.mark.slow
def test_level_1_is_brief_and_keeps_the_wording_that_the_recipe_was_measured_on():
    texts = [describe(rules, Random(seed), 1, "test").text for seed, rules in enumerate(level_1_rules(60))]
    assert max(len(text.split()) for text in texts) <= 70
    assert digest("\n".join([house_rules(1), *texts])) == "818a1988fd0fea90"


def test_a_question_needs_no_house_rules():
    rules = classic_rules("rsi_strategy", {})
    text = describe_rules(rules, Random(0))
    assert "starting with bar 20 (the first bar of the data is bar 1)" in text
    assert all(words in text for words in ("Wilder", "next open", "round down"))
    assert not any(words in text for words in ("Backtrader", "trailing", "Cooldown"))


def test_an_outline_cannot_leave_out_a_section():
    with pytest.raises(ValueError, match="each of these sections once"):
        replace(voice_named("forum"), outlines=((("entry", "exit"),),))


@pytest.mark.parametrize(
    ("book", "expected"),
    [
        ({"percent": "<points> bp", "count": "<spelled>"}, ("30 bp", "three", "2.5", "17")),
        ({"percent": "<digits>%", "count": "<digits>"}, ("0.3%", "3", "2.5", "17")),
    ],
)
def test_units_change_the_words_and_not_the_amount(book, expected):
    words = Words([book], (), 0)
    assert (words.percent(0.3), words.count(3), words.count(2.5), words.count(17)) == expected


def test_noon_is_12_pm():
    words = Words([{"clock": "<hour12>:<minute> <half>"}], (), 0)
    assert [words.time(minutes) for minutes in (570, 720, 785)] == ["9:30 am", "12:00 pm", "1:05 pm"]
