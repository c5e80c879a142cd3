"""What an evaluation keeps of each item."""

from pydantic import BaseModel, ConfigDict

from backcheck.families.codegen._tasks import TaskId
from backcheck.families.codegen._verdict import Verdict
from backcheck.runs import Text, Usage


class Turn(BaseModel):
    """One reply and what became of it. `verdict` is None until the reply has been run."""

    model_config = ConfigDict(frozen=True)

    reply: Text
    cut_off: bool = False
    usage: Usage = Usage()
    verdict: Verdict | None = None
    grading_seconds: float = 0
    judge_usage: Usage = Usage()


class Result(Verdict):
    """A line of `results.jsonl`: the verdict on a model's last reply to one item in one epoch."""

    suite: str = "codegen"
    model: str
    item: TaskId
    epoch: int
    turns: int
    generated: bool = False
    """Graded by its fills, so that `passed` is `faithful`."""
    difficulty: Text | None = None
    source: Text | None = None
    timeframe: str | None = None
    fingerprint: str | None = None
    """Of the prompt and the bars. Results pair up across runs only where this is equal."""
    prompt: Text = ""
    history: list[Turn] = []  # noqa: RUF012 - pydantic copies defaults.

    def key(self) -> tuple[str, str, int]:
        return self.model, str(self.item), self.epoch
