"""Writes a generated task as a folder that the Harbor evaluation harness can run.

The solver is the agent under test. It runs as root in its container, and can read everything there. The
answer is therefore graded in a second container, the verifier. Only the verifier holds the answer key and
Backcheck.
"""

import io
import json
import re
import sys
import zipfile
from collections.abc import Mapping
from functools import cache
from importlib.metadata import requires
from pathlib import Path

from backcheck._version import __version__
from backcheck.benchmark import INSTALLED, Grading, Task, family_of
from backcheck.errors import InputError
from backcheck.storage import digest

_ANSWER = "/app/answer.md"
_IMAGE = f"python:{sys.version_info.major}.{sys.version_info.minor}-slim"
_NOTE = (
    "Your working folder, /app, holds {files}. You may write and run code there. Write your reply to the "
    f"task below into {_ANSWER}. Only that file is graded."
)
_CONFIG = """\
schema_version = "1.4"
artifacts = ["{answer}"]

[task]
name = "backcheck/{name}"

[metadata]
{metadata}

[agent]
timeout_sec = 1800.0

[verifier]
timeout_sec = 1800.0
environment_mode = "separate"

[verifier.environment]
network_mode = "no-network"
"""
_SOLVER_IMAGE = f"""\
FROM {_IMAGE}
COPY requirements.txt /tmp/
RUN pip install --no-cache-dir -r /tmp/requirements.txt
WORKDIR /app
COPY app/ /app/
"""
# The answer's code can read any folder on Python's import path, so the answer key goes in /tests instead.
_VERIFIER_IMAGE = f"""\
FROM {_IMAGE}
COPY requirements.txt backcheck.zip /tmp/
RUN pip install --no-cache-dir -r /tmp/requirements.txt
RUN python -m zipfile -e /tmp/backcheck.zip /opt/backcheck
ENV PYTHONPATH=/opt/backcheck
COPY test.sh task.jsonl /tests/
"""
_TEST_SCRIPT = f"""\
#!/bin/sh
# Outside a container: test.sh ANSWER REWARD_FILE
export BACKCHECK_REWARD_JOBS=1 BACKCHECK_REWARD_TIMEOUT="${{BACKCHECK_REWARD_TIMEOUT:-120}}"
exec python -P -m backcheck.export._verifier "$(dirname "$0")/task.jsonl" \\
    "${{1:-{_ANSWER}}}" "${{2:-/logs/verifier/reward.json}}" REWARD_PART
"""
_SOLVE_SCRIPT = f"""\
#!/bin/sh
cp "$(dirname "$0")/answer.md" "${{1:-{_ANSWER}}}"
"""


def write_harbor(task: Task, grading: Grading, parent: Path, *, graded_reward: bool) -> str:
    """Write the task's folder under `parent`, and return the folder's name.

    The reward is 1 for a pass and 0 otherwise or, with `graded_reward`, a partial credit from 0 to 1.
    """
    name = _folder_name(task)
    (parent / name / "environment/app").mkdir(parents=True)
    for file, content in _files(task, name, grading, "reward" if graded_reward else "passed").items():
        path = parent / name / file
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        if file in ("tests/test.sh", "solution/solve.sh"):
            path.chmod(0o755)
    return name


def _files(task: Task, name: str, grading: Grading, reward_part: str) -> Mapping[str, str | bytes]:
    """Return the content of each file in the task's folder, by its relative path."""
    family = family_of(task)
    public_files = family.files(task, grading)
    if bad_names := [file for file in public_files if Path(file).name != file or file in ("", "..")]:
        raise InputError(
            f"Task {task.id!r:.40} has a file named {bad_names[0]!r:.60}, which is not a plain file name."
        )
    prompt_texts = [text for _, text in family.messages(task, family.prompt(task, grading))]
    metadata_fields = {
        "id": str(task.id),
        "family": family.name,
        "level": task.level,
        "backcheck": __version__,
    }
    metadata = "\n".join(f"{key} = {_toml(value)}" for key, value in metadata_fields.items() if value)
    solution = {"solution/answer.md": (answer := family.completion(task)), "solution/solve.sh": _SOLVE_SCRIPT}
    return {
        "instruction.md": "\n\n".join(
            [_NOTE.format(files=", ".join(public_files) or "no files"), *prompt_texts]
        )
        + "\n",
        "task.toml": _CONFIG.format(answer=_ANSWER, name=name, metadata=metadata),
        "environment/Dockerfile": _SOLVER_IMAGE,
        "environment/requirements.txt": "".join(
            line for line in _requirements() if line.startswith(INSTALLED)
        ),
        **{f"environment/app/{file}": text for file, text in public_files.items()},
        **(solution if answer else {}),
        "tests/Dockerfile": _VERIFIER_IMAGE,
        "tests/requirements.txt": "".join(_requirements()),
        "tests/backcheck.zip": _zip_of_backcheck(),
        "tests/task.jsonl": task.model_dump_json() + "\n",
        "tests/test.sh": _TEST_SCRIPT.replace("REWARD_PART", reward_part),
    }


def _folder_name(task: Task) -> str:
    """Return a name that is valid for a folder and a container image, and unique to the task's id."""
    raw_name = f"{task.kind}-{task.id}"
    name = re.sub(r"[^a-z0-9]+", "-", raw_name.lower())[:60].strip("-")
    return name if name == raw_name else f"{name}-{digest(raw_name)}"


def _toml(value: object) -> str:
    """Return `value` as TOML.

    For these values, JSON is valid TOML with two exceptions. TOML rejects escaped surrogate pairs, so
    non-ASCII text is not escaped. TOML also rejects a raw DEL character, so that character is escaped.
    """
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


@cache
def _requirements() -> list[str]:
    return [f"{line}\n" for line in requires("backcheck") or [] if "extra ==" not in line]


@cache
def _zip_of_backcheck() -> bytes:
    """Return this copy of Backcheck as a zip, so that the verifier grades exactly as this copy does.

    The entries have no real timestamps, so the same source always gives the same bytes.
    """
    root = Path(__file__).parents[1]
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path in sorted(root.rglob("*")):
            if path.is_file() and "__pycache__" not in path.parts:
                entry = zipfile.ZipInfo(path.relative_to(root.parent).as_posix())
                archive.writestr(entry, path.read_bytes(), zipfile.ZIP_DEFLATED)
    return buffer.getvalue()
