"""The former name of `Engine.run_program`, until its callers have moved."""

from backcheck.engine._engine import Engine


class Scripts(Engine):
    run = Engine.run_program  # type: ignore[assignment]
