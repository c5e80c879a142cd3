"""Implements `backcheck grade`, which grades language models' replies that already exist.

An answer is a pair of a task and a model's response. A verdict is the outcome of grading one answer. A
verdict is "unscored" if grading was stopped by an error that the reply did not cause. Each verdict is saved
in a journal, an append-only file, so that an interrupted command can resume. A task's family is its kind,
such as `codegen`. A judge is a language model that assesses the answer's code.
"""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from pathlib import Path

from pydantic import SerializeAsAny

from backcheck._version import __version__
from backcheck.api._arguments import with_options
from backcheck.api._judges import as_judge
from backcheck.api._outputs import journal_beside, output_file, refuse_to_overwrite
from backcheck.benchmark import Grading, Response, Task, Verdict, family_of, grouped, load_tasks
from backcheck.engine import Engine, engine_of_this_process
from backcheck.errors import InputError, SandboxError, UnscoredError
from backcheck.market import Market
from backcheck.options import GradeOptions
from backcheck.replies import Judge, extract_code
from backcheck.storage import (
    Journal,
    Record,
    RecordSource,
    digest,
    hide_from_agents,
    map_in_order,
    map_on_ray,
    ray_started,
    read_records,
    write_records,
)

# Extra threads for calls to the judge model. They wait on the network, so they need no core of their own.
_JUDGE_CALLS_AT_ONCE = 8


@with_options(GradeOptions)
def grade(options: GradeOptions) -> list[Verdict]:
    """Grade models' replies to tasks of any family, and return a verdict for each, in order.

    Args:
        responses: A file of records with `task_id` and `response`, or the records themselves.
        tasks: A task file, the records themselves, `"examples"` or `"quantcode"`.
        data: A price file, a folder of them, or `"synthetic"`.
        judge: An Inspect model's name, or a function from a prompt to a reply, which several threads
            may call at once. A judge that fails leaves the answer unscored.
        output: Where to write the verdicts. With an output, the same call resumes after an interruption.
        lookahead: False skips the check for look-ahead, to save time. Each verdict's `causal` is then None.
        stock_backtrader: Run Backtrader without Backcheck's speed patches. The verdicts are the same.
        ray: True to run the backtests on Ray, or a cluster's address.
        progress: Called with a label, the number done and the total.

    The other arguments are those of `backcheck grade`.

    Raises:
        InputError: for a file or argument that cannot be used, before anything is graded.
        SandboxError: if this system has no sandbox and `allow_unconfined` is not set.
    """
    jobs, progress, judge = options.cores, options.report_progress, options.judge
    path = None
    if options.output is not None:
        path = output_file(options.output, options.responses, options.tasks, options.data)
    answers = _read_answers(options.responses, load_tasks(options.tasks))
    refuse_to_overwrite(path, partial(_has_only_verdicts_on, answers), force=options.force)
    market = options.market().adjusted_if_yahoo()
    has_retryable_answers = False
    with ExitStack() as stack:
        engine = stack.enter_context(Engine(**options.limits(), unpatched=options.stock_backtrader))
        grading = Grading(engine, market, lookahead=options.lookahead)
        reason_by_ungradable_id: dict[str, str] = {}  # For example, bars may be missing.
        answered_tasks = {str(task.id): task for task, _ in answers}.values()
        for tasks in grouped(answered_tasks, attrgetter("kind")).values():
            reason_by_ungradable_id |= family_of(tasks[0]).check(tasks, grading)
        ask_judge = stack.enter_context(as_judge(judge, max_retries=options.max_retries))
        # The journal is kept while any answer is worth retrying, so that a second call redoes only those.
        journal_file = stack.enter_context(journal_beside(path, is_done=lambda: not has_retryable_answers))
        journal = Journal(journal_file, _StoredVerdict, attrgetter("key"))
        grader = _ResumableGrader(
            grading, journal, options.timeout, ask_judge, judge if isinstance(judge, str) else None
        )

        if ray := options.ray_address or options.ray:
            # These are the arguments of `engine_of_this_process`. The 1 is its number of jobs.
            engine_settings = (1, options.timeout, options.allow_unconfined, options.stock_backtrader)
            grade_remotely = partial(_grade_on_ray, market, options.lookahead, engine_settings)
            waiting = grader.ungraded_answers(
                [
                    (task, response)
                    for task, response in answers
                    if str(task.id) not in reason_by_ungradable_id
                ]
            )
            with ray_started(ray, jobs=jobs):
                for done, stored in enumerate(map_on_ray(grade_remotely, waiting), 1):
                    if stored:
                        journal.add(stored)
                    progress("running on Ray", done, len(waiting))
        progress("grading", 0, len(answers))
        threads = jobs + (_JUDGE_CALLS_AT_ONCE if judge else 0)
        verdicts = map_in_order(
            lambda answer: grader.verdict(*answer), answers, jobs=threads, progress=progress, label="grading"
        )
        if path:
            write_records(path, verdicts)
            hide_from_agents(path)  # Verdicts hold the answers' code.
        has_retryable_answers = any(
            verdict.unscored and response.response is not None and str(task.id) not in reason_by_ungradable_id
            for verdict, (task, response) in zip(verdicts, answers, strict=True)
        )
    return verdicts


class _StoredVerdict(Record):
    """A verdict, keyed by a hash of its inputs so that a changed input is always graded again."""

    key: str
    verdict: SerializeAsAny[Verdict]


@dataclass(frozen=True)
class _ResumableGrader:
    """Grades and judges answers, skipping each step whose verdict the journal already holds."""

    grading: Grading
    journal: Journal[str, _StoredVerdict]
    timeout: float
    judge: Judge | None
    judge_name: str | None

    def verdict(self, task: Task, response: Response) -> Verdict:
        verdict = Verdict(task_id=response.task_id)
        reply = response.response
        if reply is None:
            return verdict.left_unscored("the response is null")
        try:
            inputs = self._grading_inputs(task, reply)
            verdict = self._load_or_compute(inputs, lambda: family_of(task).grade(task, reply, self.grading))
            if (judge := self.judge) and (judging := family_of(task).judging(task, verdict)):
                prompt, verdict_from_reply = judging
                # A Python function has no model name for the journal's key, so its verdicts are not stored.
                judging_inputs = [*inputs, self.judge_name] if self.judge_name else None
                verdict = self._load_or_compute(judging_inputs, lambda: verdict_from_reply(judge(prompt)))
        except (UnscoredError, SandboxError) as error:
            verdict = verdict.left_unscored(str(error).rstrip("."))
        return verdict.model_copy(update={"task_id": response.task_id})

    def ungraded_answers(self, answers: list[tuple[Task, Response]]) -> list[tuple[str, Task, str]]:
        """Return the journal key, task and reply of each answer that has no stored verdict."""
        replies = ((task, response.response) for task, response in answers if response.response is not None)
        keyed = {digest(self._grading_inputs(task, reply)): (task, reply) for task, reply in replies}
        return [(key, *answer) for key, answer in keyed.items() if self.journal.get(key) is None]

    def _grading_inputs(self, task: Task, reply: str) -> list[object]:
        fingerprint = family_of(task).fingerprint(task, self.grading)
        return [
            __version__,
            task.model_dump(mode="json"),
            reply,
            fingerprint,
            self.timeout,
            self.grading.lookahead,
        ]

    def _load_or_compute(self, inputs: object, compute_verdict: Callable[[], Verdict]) -> Verdict:
        """Return the journal's verdict for `inputs`, or call `compute_verdict` and store its verdict.

        If `inputs` is None, the journal is not used.
        """
        if inputs is None:
            return compute_verdict()
        key = digest(inputs)
        if (stored := self.journal.get(key)) is None:
            stored = _StoredVerdict(key=key, verdict=compute_verdict())
            self.journal.add(stored)
        return stored.verdict


def _grade_on_ray(
    market: Market,
    lookahead: bool,
    engine_settings: tuple[int, float, bool, bool],
    answer: tuple[str, Task, str],
) -> _StoredVerdict | None:
    """Grade one answer on a Ray worker. After an error, return None so that it is graded locally."""
    key, task, reply = answer
    grading = Grading(engine_of_this_process(*engine_settings), market, lookahead=lookahead)
    try:
        return _StoredVerdict(key=key, verdict=family_of(task).grade(task, reply, grading))
    except (UnscoredError, SandboxError):
        return None


def _has_only_verdicts_on(answers: list[tuple[Task, Response]], path: Path) -> bool:
    """Return whether every record in the file is a verdict on code from one of these answers."""
    responses = grouped([response for _, response in answers], lambda response: str(response.task_id))

    def matches_a_reply(verdict: Verdict) -> bool:
        replies = [response.response or "" for response in responses.get(str(verdict.task_id), [])]
        is_verdict = "code" in verdict.model_fields_set  # A file of replies has task ids too.
        return is_verdict and any(_has_code(reply, verdict.code or "") for reply in replies)

    try:
        return all(matches_a_reply(verdict) for _, verdict in read_records(path, Verdict))
    except InputError:
        return False


def _has_code(reply: str, code: str) -> bool:
    """Return whether `code` was extracted from `reply`.

    A substring test is not enough, because extraction may join, unindent or unescape code blocks.
    """
    return all(line.strip() in reply for line in code.splitlines()) or code == extract_code(reply)


def _read_answers(responses: RecordSource, tasks: dict[str, Task]) -> list[tuple[Task, Response]]:
    answers = []
    for location, response in read_records(responses, Response):
        if str(response.task_id) not in tasks:
            raise InputError(f"{location}: there is no task with the id {response.task_id!r:.60}.")
        answers.append((tasks[str(response.task_id)], response))
    if not answers:
        raise InputError("There are no responses to grade.")
    return answers
