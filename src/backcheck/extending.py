"""What a family of tasks is made from, outside this package. These names are public."""

from backcheck.benchmark import Grading, Task, TaskFamily, Verdict, register
from backcheck.grammars.single import Split

__all__ = ["Grading", "Split", "Task", "TaskFamily", "Verdict", "register"]
