"""What a family of tasks is made from, outside this package. These names are public."""

from backcheck.families import Grading, Task, TaskFamily, Verdict, register
from backcheck.rules import Split

__all__ = ["Grading", "Split", "Task", "TaskFamily", "Verdict", "register"]
