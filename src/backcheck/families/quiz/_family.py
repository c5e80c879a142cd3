"""The family `quiz`."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import islice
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
    seed_for,
)
from backcheck.errors import InputError, UnscoredError
from backcheck.families.quiz._bars import FILE_NAME, table_in
from backcheck.families.quiz._baselines import BASELINES, baseline_results
from backcheck.families.quiz._build import Recipe, build_block
from backcheck.families.quiz._figures import quiz_section
from backcheck.families.quiz._generation import DEFAULT_COUNT, generated_questions
from backcheck.families.quiz._marking import Mark, mark, mark_by_key
from backcheck.families.quiz._question import VERSION, Question, by_item, read_questions
from backcheck.families.quiz._recipe import make_recipe
from backcheck.families.quiz._results import QuizResult
from backcheck.families.quiz._strategies import STRATEGIES
from backcheck.families.quiz._templates import TEMPLATES
from backcheck.families.quiz._verify import check, files_for
from backcheck.grammars.single import DIFFICULTIES, SPLITS_NOTE, Split, about, split_of
from backcheck.market import Market
from backcheck.options import QuestionOptions
from backcheck.storage import digest, source_name

_CASH = (10_000, 25_000, 50_000, 100_000)
_COMMISSIONS = (0, 0.0005, 0.001, 0.002)


def workspace_of(question: Question, market: Market) -> Workspace:
    return _workspace(partial(files_for, question, market), partial(mark, question))


def _workspace(files: Callable[[], dict[str, str]], marked: Callable[[str], Mark]) -> Workspace:
    return Workspace(
        files, is_answer=lambda reply: marked("".join(reply.split("```")[::2])).given is not None
    )


class _Suite(Suite[QuizResult]):
    def __init__(self, context: Context) -> None:
        options, market = context.options, context.market
        if options.questions is None:
            recipe = make_recipe(QuestionOptions(seed=options.seed), market)
            kept_in = context.items_file("quiz")
            given = dict(
                enumerate(
                    generated_questions(recipe, context.count(DEFAULT_COUNT, few=6), options, kept_in), 1
                )
            )
        else:
            given = read_questions(options.questions)
        self._seed, self._questions = options.seed, by_item(dict(islice(given.items(), options.limit)))
        if options.tools or options.tool_gain or options.agent_cmd:
            self._refuse_if_no_bars(market)
        self.items = {
            item: Item(
                [Message("user", each.question)],
                workspace_of(each, market),
                each.model_dump(include={"type", "difficulty"}),
            )
            for item, each in self._questions.items()
        }
        self.inputs = {f"question {item}": each.fingerprint for item, each in self._questions.items()}
        self.reads_data = not market.is_synthetic
        self.settings = {
            "questions": source_name(options.questions),
            "question_count": len(self.items),
            "questions_hash": digest(list(self.inputs.values())),
        }
        checker = partial(check, market=market, engine=context.engine)
        # Worked out afresh in each start, since a guess goes by the other questions.
        self._baselines = cache(partial(baseline_results, self._questions, checker, options.seed))
        self._epochs = options.epochs

    def _refuse_if_no_bars(self, market: Market) -> None:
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
            return self._baselines(max(self._epochs, result.epoch))[result.key()]
        return result

    def is_finished(self, result: QuizResult) -> bool:
        return result.passed is not None

    async def play(self, attempt: Attempt[QuizResult]) -> None:
        item = str(attempt.result.item)
        reply = await attempt.ask(
            attempt.item.messages, seed=seed_for(self._seed, item, attempt.result.epoch)
        )
        attempt.keep(
            **dict(attempt.result.marked(self._questions[item], reply.text)) | {"cut_off": reply.cut_off}
        )


class Quiz(Family[QuizResult], Trainable):
    name, result, version, ability = "quiz", QuizResult, VERSION, "backtesting"
    baselines, has_standing_baselines = BASELINES, True
    rows_in_a_unit, rows_in_a_shard, runs_code = len(TEMPLATES), 2000, False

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
            f"an independent simulator confirmed it. The ground truth is the answer.{guess} {SPLITS_NOTE}"
        )

    def rows(self, settings: CorpusSettings, seed: int, split: Split, unit: int) -> Iterator[Row]:
        draw = Random(f"{seed}/{unit}")
        recipe = replace(
            _corpus_recipe(seed, settings), cash=draw.choice(_CASH), commission=draw.choice(_COMMISSIONS)
        )
        places = _places(recipe.templates, settings, unit, draw) if settings.level else None
        for question in build_block(recipe, unit, lambda rules: split_of(rules) == split, places):
            assert question.setup
            yield Row(
                id=digest(question.stem),
                prompt=[("user", question.question)],
                ground_truth=question.answer,
                reference=f"<<< {question.answer} >>>",
                level=DIFFICULTIES.index(TEMPLATES[question.type].tier) + 1,
                difficulty=question.difficulty or "",
                template=question.type,
                markets=[question.setup.bars.fingerprint],
                **about(question.setup.scenario.rules),
            )

    def score(self, ground_truth: str, completion: str, grading: Callable[[], Grading]) -> Score:
        given, is_right = mark_by_key(completion, ground_truth)
        return Score(reward=float(is_right), passed=is_right, parsed=given is not None)

    def workspace_in(self, ground_truth: str, prompt: str, grading: Callable[[], Grading]) -> Workspace:
        return _workspace(lambda: {FILE_NAME: table_in(prompt)}, partial(mark_by_key, key=ground_truth))


def _places(templates: Sequence[str], settings: CorpusSettings, unit: int, draw: Random) -> list[int]:
    """Templates for the levels in turn, and so few that none is asked twice of the block's one strategy."""
    tiers = [[n for n, name in enumerate(templates) if TEMPLATES[name].tier == each] for each in DIFFICULTIES]
    count, decks = min(map(len, tiers)), [draw.sample(places, len(places)) for places in tiers]
    return [decks[(settings.level_of(unit * count + turn) or 1) - 1].pop() for turn in range(count)]


@cache
def _corpus_recipe(seed: int, settings: CorpusSettings) -> Recipe:
    options = QuestionOptions(
        seed=seed,
        bars=settings.bars,
        inline_bars=True,
        all_templates=True,
        free_response=not settings.multiple_choice,
    )
    # Half of the strategies are sampled rule sets, which vary far more than the five published ones.
    return replace(make_recipe(options, Market()), strategies=[*STRATEGIES, *[STRATEGIES[-1]] * 4])


QUIZ = Quiz()
