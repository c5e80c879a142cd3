"""Tests Backcheck against llama.cpp's server, with a real model, on this machine's loopback.

    python benchmarks/with_llama_cpp.py SmolLM2-1.7B-Instruct-Q4_0.gguf [CHECK]...

The script starts `llama-server`, which must be on PATH, with one slot and a short context. Each check runs
`evaluate` against it, prints what it saw, and fails the script if that is wrong. The tasks are short products
of two numbers, so that a CPU suffices. The check `tool_call` needs a model that can call tools.
"""

import json
import math
import os
import re
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import httpx

import backcheck
from backcheck.benchmark import Workspace
from backcheck.extending import Task, TaskFamily, Verdict, register

MODEL = "openai-api/llama/model"
KEY = "loopback-key"
CONTEXT_TOKENS = 768
ENDLESS = {"extra_body": {"ignore_eos": True}}


class Product(Task):
    product: int


class Products(TaskFamily):
    name, task = "products", Product

    def generate(self, seed, index, level, split):
        left, right = 4831 + 101 * index, 7919 - 53 * index
        description = f"Run the program print({left} * {right}), and tell me the number that it prints."
        return Product(id=index, description=description, product=left * right)

    def grade(self, task, reply, grading):
        passed = str(task.product) in reply.replace(",", "")
        failure = None if passed else "wrong"
        return Verdict(task_id=task.id, passed=passed, reward=float(passed), failure=failure)

    def reference(self, task):
        return str(task.product)

    def workspace(self, task, grading):
        return Workspace()  # It has the tool `python`, and no practice feedback.


@contextmanager
def llama_server(model_file):
    """Run the server, and point the provider `openai-api/llama` at it."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    template = Path(__file__).with_name("smollm2_tools.jinja")
    command = (
        *("llama-server", "--model", model_file, "--host", "127.0.0.1", "--port", port),
        *("--ctx-size", CONTEXT_TOKENS, "--parallel", 1, "--threads", 1, "--no-warmup", "--metrics"),
        *("--jinja", "--chat-template-file", template, "--log-verbosity", 1),
    )
    # The server reads its key from the same variable as the provider.
    os.environ.update(LLAMA_BASE_URL=f"http://127.0.0.1:{port}/v1", LLAMA_API_KEY=KEY)
    with subprocess.Popen(list(map(str, command))) as server:
        try:
            while not is_ready():
                if server.poll() is not None:
                    sys.exit("llama-server ended before it was ready.")
                time.sleep(0.5)
            yield
        finally:
            server.terminate()


def get(path):
    root = os.environ["LLAMA_BASE_URL"].removesuffix("/v1")
    return httpx.get(root + path, headers={"Authorization": f"Bearer {KEY}"}, timeout=None, trust_env=False)


def is_ready():
    try:
        return get("/health").is_success
    except httpx.ConnectError:
        return False


def counters():
    """Return the server's own totals of tokens and seconds."""
    lines = re.findall(r"^llamacpp:(\w+_total) (\S+)$", get("/metrics").text, re.MULTILINE)
    return {name: float(value) for name, value in lines}


def evaluate(count=1, **options):
    """Return the results of `count` tasks."""
    with tempfile.TemporaryDirectory() as folder:
        defaults = {"limit": count, "seed": 0, "temperature": 0, "max_tokens": 8, "jobs": 1}
        backcheck.evaluate("products", models=MODEL, output=folder, **defaults | options)
        return list(map(json.loads, Path(folder, "results.jsonl").read_text().splitlines()))


def long_tasks(count, words):
    text = "word " * words
    return [{"id": index, "kind": "products", "description": text, "product": 1} for index in range(count)]


def usage():
    """Six calls at once wait for the one slot. Their tokens and seconds must be the server's own."""
    before = counters()
    usages = [result["usage"] for result in evaluate(6)]
    spent = {name: total - before[name] for name, total in counters().items()}
    totals = {name: sum(usage[name] for usage in usages) for name in usages[0]}
    ours = totals["input_tokens"] - totals["cached_tokens"], totals["output_tokens"], totals["seconds"]
    seconds = spent["prompt_seconds_total"] + spent["tokens_predicted_seconds_total"]
    servers = spent["prompt_tokens_total"], spent["tokens_predicted_total"], seconds
    is_right = all(math.isclose(*pair, rel_tol=0.01) for pair in zip(ours, servers, strict=True))
    return is_right, f"new tokens in, tokens out and seconds: {ours}; by the server's metrics: {servers}"


def token_limit():
    """A reply that reaches the limit on tokens is scored, and marked as cut off."""
    [result] = evaluate(settings=ENDLESS)
    return result["failure"] == "cut_off" and not result["unscored"], result["detail"]


def full_context():
    """A reply that fills the context is cut off too."""
    [result] = evaluate(tasks=long_tasks(1, CONTEXT_TOKENS - 20), max_tokens=None, settings=ENDLESS)
    return result["failure"] == "cut_off" and not result["unscored"], result["detail"]


def long_prompts():
    """Prompts that are too long are unscored, and however many there are, a short one is still asked."""
    tasks = [*long_tasks(20, 2 * CONTEXT_TOKENS), long_tasks(21, 1)[-1]]
    *refused, answered = evaluate(len(tasks), tasks=tasks, max_connections=1)
    are_named = all(result["unscored"] and "context length" in result["detail"] for result in refused)
    return are_named and not answered["unscored"], refused[0]["detail"]


def time_out():
    """A call that takes too long is unscored, and does not keep the server from the next."""
    [slow] = evaluate(max_tokens=CONTEXT_TOKENS, settings=ENDLESS, call_timeout=0.2)
    [later] = evaluate()
    return slow["unscored"] and "timed out" in slow["detail"] and not later["unscored"], slow["detail"]


def wrong_key():
    """A refused key leaves the item unscored."""
    os.environ["LLAMA_API_KEY"] = "another-key"
    [result] = evaluate()
    os.environ["LLAMA_API_KEY"] = KEY
    return result["unscored"] and "401" in result["detail"], result["detail"]


def tool_call():
    """The model calls `python`, the sandbox runs its program, and the model repeats what that printed."""
    [result] = evaluate(tools=True, max_tokens=60, token_budget=CONTEXT_TOKENS)
    replies = [turn["reply"] for turn in result["history"]]
    seen = f"{result['tool_calls']} call(s), {result['steps']}, and then {replies} {result['detail']}"
    return result["tool_calls"] > 0 and result["passed"], seen


def cut_tool_call():
    """A tool call that is cut short is not run, and the server accepts the conversation that holds it."""
    [result] = evaluate(tools=True, max_tokens=22, token_budget=CONTEXT_TOKENS // 2)
    seen = f"{result['tool_calls']} call(s) in {result['usage']['calls']} replies, and {result['steps']} run"
    return result["tool_calls"] > 0 and result["usage"]["calls"] > 1 and not result["steps"], seen


CHECKS = (usage, token_limit, full_context, long_prompts, time_out, wrong_key, tool_call, cut_tool_call)

if __name__ == "__main__":
    model_file, *names = sys.argv[1:] or sys.exit(__doc__)
    if unknown := set(names) - {check.__name__ for check in CHECKS}:
        sys.exit(f"There is no check named {min(unknown)}.")
    register(Products())
    failures = 0
    with llama_server(model_file):
        for check in CHECKS:
            if check.__name__ in names or not names:
                is_right, seen = check()
                failures += not is_right
                print("ok  " if is_right else "FAIL", f"{check.__name__}: {seen}", flush=True)
    sys.exit(bool(failures))
