"""Defines the outcome of a restatement, which is a program's result with every fault taken out."""

from dataclasses import dataclass, field

from pydantic import BaseModel, ConfigDict, Field

from backcheck.audit._faults import Fault, FaultKind, RestatingMethod
from backcheck.audit._metrics import Metrics
from backcheck.market import Floats
from backcheck.storage import Text


class Fix(BaseModel):
    """The edits after which no fault was found, with the metrics of the edited copy."""

    diff: Text
    metrics: Metrics


class Step(BaseModel):
    """The result once one more fault has been taken out."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    kind: FaultKind
    file: Text | None = None
    line: int | None = None
    method: RestatingMethod
    detail: Text
    """A sentence that says how the fault was taken out."""
    is_estimate: bool = False
    total_return: float = Field(alias="return")
    sharpe: float


class Restated(BaseModel):
    """The result with every fault taken out, and the steps that lead there from the reported result."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    total_return: float = Field(alias="return")
    sharpe: float
    is_estimate: bool = False
    """True if any step is an estimate."""
    steps: list[Step] = []


@dataclass(frozen=True)
class Restatement:
    """All that was learnt by taking a program's faults out."""

    faults: list[Fault]
    """Every fault, including those that showed only once another had been taken out."""
    restated: Restated | None = None
    """None if there is no result, if the audit is inconclusive, or if some fault could not be taken out."""
    fix: Fix | None = None
    returns: Floats | None = None
    """The restated return on each scored bar, if a step changed the returns and they are all known."""
    untested: list[str] = field(default_factory=list)
    """Phrases that name what could not be restated, or could not be tested once a fault was taken out."""
