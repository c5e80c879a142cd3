"""What an evaluation keeps of each task."""

from typing import Any

from pydantic import BaseModel, ConfigDict, SerializeAsAny, model_validator

from backcheck.benchmark._results import Result
from backcheck.benchmark._verdict import Verdict
from backcheck.storage import Text, Usage


class Turn(BaseModel):
    """One reply and what became of it. `verdict` is None until the reply has been run."""

    model_config = ConfigDict(frozen=True)

    reply: Text
    cut_off: bool = False
    usage: Usage = Usage()
    verdict: SerializeAsAny[Verdict] | None = None
    grading_seconds: float = 0
    judge_usage: Usage = Usage()


class TaskResult(Verdict, Result):
    """The verdict on an entrant's last reply, after all of its turns."""

    suite: str = "codegen"
    turns: int = 0
    generated: bool = False
    """Graded by execution alone, so that `passed` needs no judge."""
    level: int | None = None
    difficulty: Text | None = None
    source: Text | None = None
    timeframe: str | None = None
    judge: str | None = None
    """Set once that judge has given a verdict."""
    prompt: Text = ""
    history: list[Turn] = []  # noqa: RUF012 - pydantic copies defaults.

    @model_validator(mode="before")
    @classmethod
    def _sum_up_usage(cls, record: Any) -> Any:
        """The first release counted it in the turns alone."""
        if (
            isinstance(record, dict)
            and "usage" not in record
            and isinstance(turns := record.get("history"), list)
        ):
            return record | {"usage": sum((Turn.model_validate(each).usage for each in turns), Usage())}
        return record

    @property
    def judges(self) -> dict[str, Usage]:
        return {self.judge or "": sum((turn.judge_usage for turn in self.history), Usage())}
