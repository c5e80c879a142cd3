"""Connects the quiz to evaluation and training, through the interfaces that every family implements.

A block is a set of questions about one strategy. A template is one kind of question, and its tier is its
difficulty. A corpus is a training set, and a workspace holds the files that a model with tools may read.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from random import Random
from typing import Any

from backcheck.benchmark import (
    Attempt,
    Context,
    CorpusSettings,
    Entrant,
    Family,
    Grading,
    Item,
    Message,
    Row,
    Score,
    Section,
    Suite,
    Trainable,
    Workspace,
    corpus_path,
    refuse_lost_items,
    seed_for,
)
from backcheck.errors import InputError, UnscoredError
from backcheck.families.quiz._bars import FILE_NAME, extract_table
from backcheck.families.quiz._baselines import BASELINES, baseline_results
from backcheck.families.quiz._build import Recipe, build_block
from backcheck.families.quiz._figures import quiz_section
from backcheck.families.quiz._generation import DEFAULT_COUNT, generated_questions
from backcheck.families.quiz._marking import Mark, mark, mark_by_key
from backcheck.families.quiz._question import VERSION, Question, questions_by_item, read_questions
from backcheck.families.quiz._recipe import make_recipe
from backcheck.families.quiz._results import QuizResult
from backcheck.families.quiz._strategies import SAMPLED, STRATEGIES
from backcheck.families.quiz._templates import TEMPLATES
from backcheck.families.quiz._verify import check, files_for
from backcheck.grammars.single import DIFFICULTIES, SPLITS_NOTE, Split, corpus_facts
from backcheck.market import Market
from backcheck.options import QuestionOptions, as_names
from backcheck.storage import digest, source_name

# A corpus varies the account, so that a model cannot memorise one starting cash and commission.
_CORPUS_CASH = (10_000, 25_000, 50_000, 100_000)
_CORPUS_COMMISSIONS = (0, 0.0005, 0.001, 0.002)


def question_workspace(question: Question, market: Market) -> Workspace:
    """Return the workspace for a model that answers the question with tools."""
    return _workspace(partial(files_for, question, market), partial(mark, question))


def _workspace(files: Callable[[], dict[str, str]], mark_reply: Callable[[str], Mark]) -> Workspace:
    """Return a workspace that holds `files`.

    A reply counts as the model's final answer if it states an answer outside its code blocks.
    """

    def is_answer(reply: str) -> bool:
        outside_code = "".join(reply.split("```")[::2])
        return mark_reply(outside_code).given is not None

    return Workspace(files, is_answer=is_answer)


class _Suite(Suite[QuizResult]):
    """The questions of one run, read from a file or generated from the seed."""

    def __init__(self, context: Context) -> None:
        options = context.options
        market = context.market
        source = options.questions
        # Beside other families, a corpus under `--tasks` is theirs.
        if source is None and len(as_names(options.suites)) == 1:
            source = corpus_path(options.tasks)
        if source is None:
            refuse_lost_items(context, "quiz", option="--questions")
            recipe = make_recipe(QuestionOptions(seed=options.seed), market)
            count = context.count(DEFAULT_COUNT, few=6)
            questions = generated_questions(recipe, count, options, context.items_file("quiz"), is_run=True)
        else:
            questions = list(read_questions(source).values())
        self._seed = options.seed
        self._questions = questions_by_item(questions[: options.limit])
        if options.tools or options.tool_gain or options.agent_cmd:
            self._require_bars(market)
        self.items = {
            item: Item(
                [Message("user", question.question)],
                question_workspace(question, market),
                question.model_dump(include={"type", "difficulty"}),
            )
            for item, question in self._questions.items()
        }
        self.inputs = {f"question {item}": question.fingerprint for item, question in self._questions.items()}
        self.reads_data = not market.is_synthetic
        self.settings = {
            "questions": source_name(source),
            "question_count": len(self.items),
            "questions_hash": digest(list(self.inputs.values())),
        }
        verify = partial(check, market=market, engine=context.engine)
        # The baselines are answers that need no model. They are recomputed whenever a run resumes, because
        # their guesses on one question depend on the other questions.
        self._baseline_results_for_epochs = cache(
            partial(baseline_results, self._questions, verify, options.seed)
        )
        self._epochs = options.epochs

    def _require_bars(self, market: Market) -> None:
        """Raise `InputError` unless the bars of at least one question can be loaded."""
        for item, question in self._questions.items():
            try:
                files_for(question, market)
            except UnscoredError as error:
                reason = f"For question {item}, {error}."
            else:
                return
        raise InputError(f"Tools need each question's bars, and none could be had. {reason}")

    def blank(self, **key: Any) -> QuizResult:
        result = QuizResult.pending(self._questions[key["item"]], **key)
        if result.model in BASELINES:
            return self._baseline_results_for_epochs(max(self._epochs, result.epoch))[result.key()]
        return result

    def is_finished(self, result: QuizResult) -> bool:
        return result.passed is not None

    async def play(self, attempt: Attempt[QuizResult]) -> None:
        item = str(attempt.result.item)
        reply = await attempt.ask(
            attempt.item.messages, seed=seed_for(self._seed, item, attempt.result.epoch)
        )
        result = attempt.result.with_reply(self._questions[item], reply.text)
        attempt.keep(**dict(result) | {"cut_off": reply.cut_off})


class Quiz(Family[QuizResult], Trainable):
    """The family `quiz`.

    `Trainable` builds a corpus in batches, which it calls units. In the quiz, a unit is one block of
    questions. By default, the block has one question from every template.
    """

    name = "quiz"
    result = QuizResult
    version = VERSION
    ability = "backtesting"
    baselines = BASELINES
    has_standing_baselines = True
    rows_in_a_unit = len(TEMPLATES)
    rows_in_a_shard = 2000
    runs_code = False

    def suite(self, context: Context) -> Suite[QuizResult]:
        return _Suite(context)

    def section(self, entrants: Sequence[Entrant[QuizResult]]) -> Section:
        return quiz_section(entrants)

    def card(self, settings: CorpusSettings) -> str:
        if (highest := max(settings.level or [1])) > len(DIFFICULTIES):
            raise InputError(f"The quiz's levels are 1 to 3, for easy, medium and hard, and not {highest}.")
        guess = " With four options, a guess earns 0.25." if settings.multiple_choice else ""
        return (
            "Questions about backtests, each with its bars in the prompt. Backtrader gave each answer, and "
            f"an independent simulator confirmed it. The ground truth is the answer.{guess} {SPLITS_NOTE} "
            "No row has a reference, since an answer with no working would teach a model to guess."
        )

    def rows(self, settings: CorpusSettings, seed: int, split: Split, unit: int) -> Iterator[Row]:
        rng = Random(f"{seed}/{unit}")
        recipe = replace(
            _corpus_recipe(seed, settings, split),
            cash=rng.choice(_CORPUS_CASH),
            commission=rng.choice(_CORPUS_COMMISSIONS),
        )
        positions = _template_positions(recipe.templates, settings, unit, rng) if settings.level else None
        for question in build_block(recipe, unit, split, positions):
            assert question.setup
            yield Row(
                id=digest(question.stem),
                prompt=[("user", question.question)],
                ground_truth=question.answer,
                level=DIFFICULTIES.index(TEMPLATES[question.type].tier) + 1,
                difficulty=question.difficulty or "",
                template=question.type,
                markets=[question.setup.bars.fingerprint],
                **corpus_facts(question.setup.scenario.rules),
            )

    def score(self, ground_truth: str, completion: str, grading: Callable[[], Grading]) -> Score:
        answer, is_right = mark_by_key(completion, ground_truth)
        return Score(reward=float(is_right), passed=is_right, parsed=answer is not None)

    def row_workspace(self, ground_truth: str, prompt: str, grading: Callable[[], Grading]) -> Workspace:
        return _workspace(lambda: {FILE_NAME: extract_table(prompt)}, partial(mark_by_key, key=ground_truth))


def _template_positions(
    templates: Sequence[str], settings: CorpusSettings, unit: int, rng: Random
) -> list[int]:
    """Choose the templates for one block, and return their indices in `templates`.

    The questions cycle through the levels in `settings`. Levels 1 to 3 are the tiers easy, medium and hard. A
    block must not use a template twice, so the number of questions is the size of the smallest tier.
    """
    positions_by_tier = [
        [position for position, name in enumerate(templates) if TEMPLATES[name].tier == tier]
        for tier in DIFFICULTIES
    ]
    count = min(map(len, positions_by_tier))
    shuffled = [rng.sample(positions, len(positions)) for positions in positions_by_tier]
    levels = [settings.level_of(unit * count + turn) or 1 for turn in range(count)]
    return [shuffled[level - 1].pop() for level in levels]


@cache
def _corpus_recipe(seed: int, settings: CorpusSettings, split: Split) -> Recipe:
    """Return the recipe for a corpus, whose questions hold their bars in the prompt."""
    options = QuestionOptions(
        seed=seed,
        bars=settings.bars,
        inline_bars=True,
        all_templates=True,
        free_response=not settings.multiple_choice,
    )
    # The five strategies that Backtrader-Bench published are in the test split. Listing `SAMPLED` four more
    # times makes half of that split random rule sets, which vary far more.
    strategies = [*STRATEGIES, *[SAMPLED] * 4] if split == "test" else [SAMPLED]
    return replace(make_recipe(options, Market()), strategies=strategies)


QUIZ = Quiz()
