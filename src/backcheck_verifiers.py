"""Serves a Backcheck training corpus as a taskset of `verifiers`, a library of RL environments.

Run it with `vf-eval backcheck-verifiers --env.taskset.corpus DIR`.
"""

import asyncio
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import verifiers.v1 as vf
from pydantic import Field
from verifiers.v1.harnesses.null import NullHarness

from backcheck.benchmark import MAX_ROUNDS, TOOLS, ToolState, validate_weights
from backcheck.corpus import read_split
from backcheck.episodes import Episode
from backcheck.grammars.single import Split

__all__ = ["BackcheckHarness", "BackcheckTaskset"]


class RowData(vf.TaskData):
    row: dict[str, Any]


class BackcheckHarness(NullHarness):
    """Offers only Backcheck's tools. The default harness adds a shell, which could read the answers."""

    async def launch(
        self,
        ctx: vf.ModelContext,
        trace: vf.Trace,
        runtime: vf.Runtime,
        endpoint: str,
        secret: str,
        mcp_urls: dict[str, str],
        data: RowData,
        tool_interception_url: str | None = None,
    ) -> vf.ProgramResult:
        # The note tells the model about its tools and files. It is added here, not in `load`, because making
        # the files of every row would be slow.
        note = await asyncio.to_thread(lambda: Episode(data.row).note())
        data = data.model_copy(update={"prompt": f"{note}\n\n{data.prompt}"})
        return await super().launch(
            ctx, trace, runtime, endpoint, secret, mcp_urls, data, tool_interception_url
        )


class EpisodeState(vf.State):
    row: dict[str, Any] = Field(default_factory=dict)
    tools: ToolState = Field(default_factory=ToolState)


class Workspace(vf.Toolset[vf.SharedToolsetConfig, EpisodeState]):
    """Serves the tools to all rollouts from one process, so that the sandbox's workers start only once."""

    TOOL_PREFIX = None  # Keep the tools' names as they are.

    @vf.tool
    async def python(self, code: str) -> str:
        return await self._call("python", code)

    @vf.tool
    async def practice(self, code: str) -> str:
        return await self._call("practice", code)

    # verifiers reads a tool's description from its docstring.
    python.__doc__, practice.__doc__ = TOOLS["python"], TOOLS["practice"]

    async def _call(self, tool: str, code: str) -> str:
        state = self.state
        return await asyncio.to_thread(lambda: Episode(state.row, state=state.tools).call(tool, code))


class RowConfig(vf.TaskConfig):
    weights: dict[str, float] = Field(default_factory=dict)
    """A weight for each part of the reward."""


class RowTask(vf.Task[RowData, EpisodeState, RowConfig]):
    async def setup(self, trace: vf.Trace) -> None:
        trace.state.row = self.data.row

    @vf.stop
    async def out_of_rounds(self, trace: vf.Trace) -> bool:
        return bool(trace.num_turns > MAX_ROUNDS)

    @vf.reward
    async def backcheck(self, trace: vf.Trace) -> float:
        parts = await asyncio.to_thread(
            lambda: Episode(self.data.row).score(trace.last_reply, self.config.weights)
        )
        score = parts.pop("score")
        trace.record_metrics(parts)
        return score


class CorpusConfig(vf.TasksetConfig):
    corpus: Path = Path("corpus")
    """A folder that `backcheck corpus` wrote."""
    split: Split = "train"
    task: RowConfig = RowConfig()
    tools: vf.SharedToolsetConfig = vf.SharedToolsetConfig()


class BackcheckTaskset(vf.Taskset[RowTask, CorpusConfig]):
    @classmethod
    def toolsets(cls, config: CorpusConfig) -> list[vf.Toolset]:
        return [Workspace(config.tools)]

    def load(self) -> Iterator[RowTask]:
        validate_weights(self.config.task.weights)
        for row in read_split(self.config.corpus, self.config.split):
            text_by_role = {message["role"]: message["content"] for message in row["prompt"]}
            data = RowData(
                id=row["extra_info"]["id"],
                prompt=text_by_role["user"],
                system_prompt=text_by_role.get("system"),
                row={name: row[name] for name in ("data_source", "prompt", "reward_model")},
            )
            yield RowTask(data, self.config.task)


if __name__ == "__main__":
    Workspace.run()
