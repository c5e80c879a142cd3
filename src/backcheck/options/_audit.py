"""Defines the options of `audit` and `mcp`.

Each `option(default, metavar, help)` is both a keyword argument and a command-line flag.
"""

import math
import shlex
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from datetime import date
from typing import Literal

from backcheck.errors import InputError
from backcheck.options._option import PathLike, as_names, check_range, option
from backcheck.options._shared import (
    DATA_HELP,
    SEED_HELP,
    TIMEFRAME_HELP,
    ForceOptions,
    MarketOptions,
    RayOptions,
    SandboxOptions,
)

# A commission above this is almost surely a percentage given in place of a fraction, such as 0.5 for 0.5%.
_MAX_COMMISSION = 0.1


@dataclass(frozen=True, kw_only=True)
class ServerOptions(SandboxOptions):
    """The options that stay fixed while `backcheck mcp` serves many audits."""

    data: PathLike | None = option(
        None, "D", f"{DATA_HELP}  [default: what a script asks for; synthetic for a class or function]"
    )
    python: PathLike | None = option(
        None, "PATH", "The Python that has the script's libraries.  [default: this one]"
    )
    timeout: float = option(600.0, "S", "Seconds of CPU time allowed for one run of a backtest.")
    allow_host: Sequence[str] = option(
        (), "HOST[:PORT]", "A server to which a script's GET requests may go, beside the price services."
    )


@dataclass(frozen=True)
class AuditOptions(ServerOptions, MarketOptions, ForceOptions, RayOptions):
    file: PathLike | None = None
    _: KW_ONLY
    text: str | None = None
    """The source code to audit, in place of `file`."""
    on_verdict: Callable[[str], None] | None = None
    """A callback that gets a sentence with the verdict on faults, before luck and the restatement."""
    module: str | None = option(
        None, "PACKAGE", "Audit what `python -m PACKAGE` runs, in place of a file.", spelled="-m --module"
    )
    root: PathLike | None = option(
        None,
        "DIR",
        "The project's folder, whose files a script may read.  [default: the current folder, if the script "
        "is inside it; or else the script's folder]",
    )
    form: Literal["script", "class", "function"] | None = option(
        None, None, "What to audit in the file.  [default: the script, if it runs its own backtest]"
    )
    equity: str | None = option(None, "NAME", "The variable that holds a script's result.")
    inputs: Sequence[str] = option(
        (), "TEXT", "The answer to a script's next input().", spelled="--input", parse=list
    )
    args: str = option("", "TEXT", "A script's own command line, in quotes.")
    budget: float | None = option(
        None,
        "SECONDS",
        "The seconds of runs allowed for one file's audit.  [default: 300, or 500 runs if that is more]",
        within=(1, 10**6),
    )
    symbol: str | None = option(None, "NAME", "The asset, if the data has several.")
    timeframe: str | None = option(None, "T", TIMEFRAME_HELP)
    start: str | date | None = option(None, "DATE", "The first date scored. Earlier bars warm up.")
    cash: float | None = option(
        None, "X", "The starting cash of a class.  [default: 100000]", within=(1, 10**12)
    )
    commission: float | None = option(
        None, "X", "For a class or function, a fraction of each fill's value: 0.001 is 0.1%.  [default: 0]"
    )
    claim: str | None = option(None, "TEXT", "The claimed edge.  [default: the file's 'Claimed edge:' line]")
    judge: str | Callable[[str], str] | None = option(
        None, "M", "A model to compare the code with the prose."
    )
    trials: int = option(1, "N", "How many strategies were tried to find this one.", within=(1, 10**12))
    cuts: int | None = option(
        None,
        "N",
        "Bars at which to cut the future off.  [default: its decisions and 100 more]",
        within=(1, 10**7),
    )
    benchmark: str | None = option(
        None, "SYMBOL", "The asset to compare with.  [default: the assets that the strategy trades]"
    )
    verdict_only: bool = option(
        False, None, "Stop at the verdict on faults, without measuring luck or restating the result."
    )
    html: PathLike | None = option(None, "F", "Write a page with charts.")
    sarif: PathLike | None = option(None, "F", "Write the problems as SARIF, for code scanning.")
    seed: int = option(0, "S", SEED_HELP)
    """Other commands default to a secret seed. An audit has no answers to hide, and should be repeatable."""

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "allow_host", tuple(as_names(self.allow_host)))
        check_range("commission, a fraction,", self.commission, 0, _MAX_COMMISSION)
        if self.form not in (None, "script", "class", "function"):
            raise InputError(f"form must be script, class or function, not {self.form!r}.")
        self.words()  # Raises now if `args` cannot be split.

    @property
    def first_run_seconds(self) -> float:
        """The longest that the first run may take, apart from the limit of --timeout."""
        return self.budget or math.inf

    @property
    def numpy_seed(self) -> int:
        return self.seed % 2**32  # NumPy takes no larger seed.

    def words(self) -> tuple[str, ...]:
        """Return `args` split into arguments, as a shell would split it."""
        try:
            return tuple(shlex.split(self.args))
        except ValueError as error:
            raise InputError(f"--args cannot be split into words: {error}.") from None
