"""Grading answers that already exist."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from operator import attrgetter

from backcheck._version import __version__
from backcheck.api._arguments import (
    MAX_JOBS,
    PathLike,
    check_range,
    file_errors_explained,
    output_file,
    partial_folder,
)
from backcheck.api._judges import as_judge
from backcheck.engine import DEFAULT_TIMEOUT, Engine, engine_of_this_process
from backcheck.errors import InputError, SandboxError, UnscoredError
from backcheck.families.codegen import (
    Grader,
    Response,
    Task,
    Verdict,
    judge_prompt,
    load_tasks,
    with_judgement,
)
from backcheck.market import DateLike, DateOrder, Market
from backcheck.replies import Judge
from backcheck.runs import (
    Journal,
    Progress,
    Record,
    RecordSource,
    available_cores,
    digest,
    map_in_order,
    map_on_ray,
    no_progress,
    ray_started,
    read_records,
    write_records,
)

_JUDGE_CALLS_AT_ONCE = 8


@file_errors_explained()
def grade(
    responses: RecordSource,
    *,
    tasks: RecordSource,
    data: PathLike = "synthetic",
    judge: str | Callable[[str], str] | None = None,
    output: PathLike | None = None,
    start: DateLike | None = None,
    end: DateLike | None = None,
    adjusted: bool = False,
    timezone: str | None = None,
    date_order: DateOrder | None = None,
    seed: int = 0,
    lookahead: bool = True,
    timeout: float = DEFAULT_TIMEOUT,
    max_retries: int = 4,
    stock_backtrader: bool = False,
    ray: bool | str = False,
    jobs: int | None = None,
    allow_unconfined: bool = False,
    progress: Progress | None = None,
) -> list[Verdict]:
    """Grade models' replies to coding tasks, and return a verdict for each, in order.

    Args:
        responses: A file of records with `task_id` and `response`, or the records themselves.
        tasks: A task file, the records themselves, `"examples"` or `"quantcode"`.
        data: A price file, a folder of them, or `"synthetic"`.
        judge: An Inspect model's name, or a function from a prompt to a reply, which several threads
            may call at once. A judge that fails leaves the answer unscored.
        output: Where to write the verdicts. With it, the same call resumes an interrupted one.
        lookahead: False leaves `causal` unchecked, which is quicker.
        stock_backtrader: Tune nothing of Backtrader. The verdicts are the same, and come more slowly.
        ray: True to run the backtests on Ray, or a cluster's address.
        progress: Called with a label, the number done and the total.

    The other arguments are those of `backcheck grade`.

    Raises:
        InputError: for a file or argument that cannot be used, before anything is graded.
        SandboxError: if this system cannot confine code and `allow_unconfined` is not set.
    """
    check_range("jobs", jobs, 1, MAX_JOBS)
    check_range("max_retries", max_retries, 0, 100)
    jobs, progress = jobs or available_cores(), progress or no_progress
    path = None if output is None else output_file(output, responses, tasks, data)
    answers = _read_answers(responses, load_tasks(tasks))
    market = Market(
        data, start=start, end=end, adjusted=adjusted, timezone=timezone, date_order=date_order, seed=seed
    )
    with ExitStack() as stack:
        engine = stack.enter_context(
            Engine(jobs=jobs, timeout=timeout, allow_unconfined=allow_unconfined, stock=stock_backtrader)
        )
        grader = Grader(engine, market, lookahead=lookahead)
        missing_bars = grader.check_bars(list({str(task.id): task for task, _ in answers}.values()))
        ask_judge = stack.enter_context(as_judge(judge, max_retries=max_retries))
        folder = partial_folder(path, stack)
        key = attrgetter("key")
        journal = folder.journal(_Step, key) if folder else Journal(None, _Step, key)
        grading = _Grading(grader, journal, timeout, ask_judge, judge if isinstance(judge, str) else None)

        if ray:
            remote = partial(
                _execute_remotely, grader.market, lookahead, (1, timeout, allow_unconfined, stock_backtrader)
            )
            waiting = grading.not_yet_run([each for each in answers if str(each[0].id) not in missing_bars])
            with ray_started(ray, jobs=jobs):
                for done, step in enumerate(map_on_ray(remote, waiting), 1):
                    if step:
                        journal.add(step)
                    progress("running on Ray", done, len(waiting))
        progress("grading", 0, len(answers))
        threads = jobs + (_JUDGE_CALLS_AT_ONCE if judge else 0)
        verdicts = map_in_order(
            lambda answer: grading.verdict(*answer), answers, jobs=threads, progress=progress, label="grading"
        )
        if path:
            write_records(path, verdicts)
        can_retry = any(
            verdict.unscored and response.response is not None and str(task.id) not in missing_bars
            for verdict, (task, response) in zip(verdicts, answers, strict=True)
        )
        if folder and not can_retry:
            folder.discard()
    return verdicts


class _Step(Record):
    """A verdict under a hash of all that it depends on, so a changed input is never given an old one."""

    key: str
    verdict: Verdict


@dataclass(frozen=True)
class _Grading:
    grader: Grader
    journal: Journal[str, _Step]
    timeout: float
    judge: Judge | None
    judge_name: str | None

    def verdict(self, task: Task, response: Response) -> Verdict:
        verdict, reply = Verdict(task_id=response.task_id), response.response
        if reply is None:
            return verdict.left_unscored("the response is null")
        try:
            key = self._inputs(task, reply)
            verdict = self._once(key, lambda: self.grader.execute(task, reply))
            if self.judge and verdict.needs_judge:
                # A function has no name by which a later call could know it for the same judge.
                judged_key = [*key, self.judge_name] if self.judge_name else None
                verdict = self._once(judged_key, partial(_judged, self.judge, task, verdict))
        except (UnscoredError, SandboxError) as error:
            verdict = verdict.left_unscored(str(error).rstrip("."))
        return verdict.model_copy(update={"task_id": response.task_id})

    def not_yet_run(self, answers: list[tuple[Task, Response]]) -> list[tuple[str, Task, str]]:
        """Each with the key of its step."""
        replies = ((task, response.response) for task, response in answers if response.response is not None)
        keyed = {digest(self._inputs(task, reply)): (task, reply) for task, reply in replies}
        return [(key, *answer) for key, answer in keyed.items() if self.journal.get(key) is None]

    def _inputs(self, task: Task, reply: str) -> list[object]:
        grader = self.grader
        return [
            __version__,
            task.model_dump(mode="json"),
            reply,
            grader.fingerprint(task),
            self.timeout,
            grader.lookahead,
        ]

    def _once(self, inputs: object, work: Callable[[], Verdict]) -> Verdict:
        if inputs is None:
            return work()
        key = digest(inputs)
        if (step := self.journal.get(key)) is None:
            self.journal.add(step := _Step(key=key, verdict=work()))
        return step.verdict


def _execute_remotely(
    market: Market,
    lookahead: bool,
    engine_settings: tuple[int, float, bool, bool],
    answer: tuple[str, Task, str],
) -> _Step | None:
    """None after a fault of ours, which leaves the answer to the caller's own machine."""
    key, task, reply = answer
    grader = Grader(engine_of_this_process(*engine_settings), market, lookahead=lookahead)
    try:
        return _Step(key=key, verdict=grader.execute(task, reply))
    except (UnscoredError, SandboxError):
        return None


def _judged(judge: Judge, task: Task, verdict: Verdict) -> Verdict:
    prompt = judge_prompt(task, verdict)
    return with_judgement(verdict, prompt, judge(prompt))


def _read_answers(responses: RecordSource, tasks: dict[str, Task]) -> list[tuple[Task, Response]]:
    answers = []
    for place, response in read_records(responses, Response):
        if str(response.task_id) not in tasks:
            raise InputError(f"{place}: there is no task with the id {response.task_id!r:.60}.")
        answers.append((tasks[str(response.task_id)], response))
    if not answers:
        raise InputError("There are no responses to grade.")
    return answers
