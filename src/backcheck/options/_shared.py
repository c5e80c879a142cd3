"""Defines the groups of options that several commands share.

Each `option(default, metavar, help)` is both a keyword argument and a command-line flag.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from typing import TYPE_CHECKING, Any, Literal, TypedDict

from backcheck.options._option import Options, PathLike, option
from backcheck.options._private_seed import private_seed
from backcheck.options._settings import parse_settings, parse_temperature

if TYPE_CHECKING:
    from backcheck.market import Market

MAX_JOBS = 1024
TIMEOUT_RANGE = (0.1, 86_400)
"""The shortest and the longest time limit that can be set, in seconds."""
DATA_HELP = "A price file, a folder of SYMBOL_INTERVAL.csv, 'yahoo' or 'synthetic'."
TIMEFRAME_HELP = "The timeframe to use, if the folder has several.  [default: 1d]"
SEED_HELP = "Fixes every random draw."
PRIVATE_SEED_HELP = f"{SEED_HELP} Anyone who knows it can build the answers.  [default: your private seed]"


def output_option(default: Any, metavar: str, help: str) -> Any:
    return option(default, metavar, help, spelled="-o --output")


class EngineArguments(TypedDict):
    """The keyword arguments that configure an `Engine`, which runs backtests in the sandbox."""

    jobs: int
    timeout: float
    allow_unconfined: bool


@dataclass(frozen=True, kw_only=True)
class JobOptions(Options):
    jobs: int | None = option(None, "N", "Backtests at once.  [default: all cores]", within=(1, MAX_JOBS))

    @property
    def cores(self) -> int:
        """Return the number of backtests to run at once: `jobs`, or by default one for each core."""
        from backcheck.storage import available_cores

        return self.jobs or available_cores()


@dataclass(frozen=True, kw_only=True)
class SandboxOptions(JobOptions):
    timeout: float = option(120.0, "S", "Seconds of CPU time and sleep allowed for one backtest.")
    allow_unconfined: bool = option(
        False, None, "Run model-written code even where this system cannot confine it."
    )

    def limits(self) -> EngineArguments:
        return EngineArguments(jobs=self.cores, timeout=self.timeout, allow_unconfined=self.allow_unconfined)


@dataclass(frozen=True, kw_only=True)
class SeedOptions(Options):
    seed: int = option(private_seed, "S", PRIVATE_SEED_HELP)


@dataclass(frozen=True, kw_only=True)
class ForceOptions(Options):
    force: bool = option(False, None, "Replace an output file that holds something else.")


@dataclass(frozen=True, kw_only=True)
class FileOptions(Options):
    """Chooses the source of bars, and how price files are read."""

    data: PathLike = option("synthetic", "D", DATA_HELP)
    adjusted: bool = option(False, None, "Apply Adj Close to all four prices.")
    timezone: str | None = option(None, "ZONE", "The exchange's zone, for intraday files written in another.")
    date_order: Literal["dmy", "mdy"] | None = option(
        None, None, "Whether the day or the month comes first, if a price file's dates are ambiguous."
    )

    def market(self, **market_arguments: Any) -> "Market":
        from backcheck.market import Market

        return Market(
            self.data,
            adjusted=self.adjusted,
            timezone=self.timezone,
            date_order=self.date_order,
            **market_arguments,
        )


@dataclass(frozen=True, kw_only=True)
class MarketOptions(FileOptions, SeedOptions):
    start: str | date | None = option(None, "DATE", "The first date of the bars.")
    end: str | date | None = option(None, "DATE", "The date before which the bars end.")

    def market(self, **market_arguments: Any) -> "Market":
        return super().market(**{"start": self.start, "end": self.end, "seed": self.seed} | market_arguments)


@dataclass(frozen=True, kw_only=True)
class RetryOptions(Options):
    max_retries: int = option(
        4, "N", "Retries of a call after a rate limit or a server error.", within=(0, 100)
    )


@dataclass(frozen=True, kw_only=True)
class CallOptions(RetryOptions):
    """Options for calls to language models."""

    max_tokens: int | None = option(None, "N", "The most tokens in one reply.", within=(1, 10**7))
    token_budget: int | None = option(
        None, "N", "Start no call once the run has used this many tokens.", within=(1, 10**15)
    )
    temperature: float | Literal["none"] | None = option(
        None,
        "T",
        "The tested models' temperature, or 'none' to send none.  [default: 0.1; 0.2 in concordance]",
        within=(0, 2),
        parse=parse_temperature,
    )
    settings: Mapping[str, Any] | None = option(
        None,
        "NAME=X",
        "Any other of Inspect's generation settings, such as top_p=0.9.",
        spelled="--setting",
        parse=parse_settings,
    )
    max_connections: int = option(12, "N", "Calls at once to each model.", within=(1, MAX_JOBS))
    call_timeout: float | None = option(
        None,
        "S",
        "Seconds to wait for a model's reply.  [default: 600; no limit for local/]",
        within=TIMEOUT_RANGE,
    )

    def generation_settings(self) -> dict[str, Any]:
        """Return the tested models' generation settings, by Inspect AI's names. None means "do not send"."""
        dedicated_options = {"temperature": self.temperature, "max_tokens": self.max_tokens}
        chosen = {
            name: None if value == "none" else value
            for name, value in dedicated_options.items()
            if value is not None
        }
        return chosen | dict(self.settings or {})


@dataclass(frozen=True, kw_only=True)
class RayOptions(Options):
    ray: bool | str = option(False, None, "Do the work on Ray: on this machine, or at RAY_ADDRESS.")
    """Python callers may also pass a cluster's address here."""
    ray_address: str | None = option(None, "HOST:PORT", "Do the work on this Ray cluster.")
