"""Real rollouts of verifiers on a corpus's first row, against a scripted model on loopback.

    pip install verifiers uv    # beside a Backcheck without the extra `eval`
    backcheck corpus --kind codegen --level 1 --count 2 -o corpus
    python benchmarks/with_verifiers.py corpus

The model writes a file, reads it in a second call, practises the reference and answers: once with the
reference, and once without.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from backcheck.corpus import read_split

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from provider import Provider

corpus = Path(sys.argv[1]).resolve()
reference = next(read_split(corpus, "train"))["extra_info"]["reference"]
answers = [reference, "I do not know."]


def scripted(messages):
    calls = [
        {"code": "import os; print(sorted(os.listdir())); open('kept.txt', 'w').write('kept')"},
        {"code": "print(open('kept.txt').read())"},
        {"tool": "practice", "code": reference},
    ]
    made = sum(each["role"] == "tool" for each in messages)
    return calls[made] if made < len(calls) else answers.pop(0)


with Provider() as provider, tempfile.TemporaryDirectory() as runs:
    provider.models["scripted"] = scripted
    command = [
        Path(sys.executable).with_name("vf-eval"),
        "backcheck-verifiers",
        "--env.taskset.corpus",
        corpus,
    ]
    command += ["--env.agent.runtime.type", "subprocess", "--no-push", "--no-rich", "-o", runs]
    command += ["-m", "scripted", "--client.base-url", provider.url, "--client.api-key-var", "SCRIPTED_KEY"]
    command += ["-n", "1", "-r", "2", "-c", "1"]
    subprocess.run(command, env=os.environ | {"SCRIPTED_KEY": "none"}, stdout=subprocess.DEVNULL, check=True)
    [stored] = Path(runs).glob("*/traces.jsonl")
    traces = [trace for line in stored.read_text().splitlines() for trace in json.loads(line)["traces"]]

last = provider.requests[-1]
outputs = [each["content"] for each in last["messages"] if each["role"] == "tool"]
print("tools:", [each["function"]["name"] for each in last["tools"]], "\noutputs:", outputs)
for trace in traces:
    print(trace["rewards"], trace["metrics"], trace.get("errors"))
right, wrong = (trace["rewards"]["backcheck"]["score"] for trace in traces)
assert any("You can run Python" in str(each["content"]) for each in last["messages"])
assert (outputs[1], right > 0.6, wrong) == ("kept", True, 0)
