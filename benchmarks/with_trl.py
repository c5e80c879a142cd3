"""A real step of TRL's GRPO with Backcheck's environment, on a corpus's first row.

    pip install trl datasets
    backcheck corpus --kind codegen --level 1 --count 2 -o corpus
    python benchmarks/with_trl.py corpus

No model small enough for a CPU calls tools, so a tiny untrained one stands in, and its replies are scripted:
it lists its files, practises the reference and answers, once with the reference and once without. TRL does
the rest: it parses and runs the calls, asks for the rewards and takes the step.
"""

import json
import sys
import tempfile

import torch
from datasets import load_dataset
from transformers import AutoTokenizer, LlamaConfig, LlamaForCausalLM
from trl import GRPOConfig, GRPOTrainer
from trl.chat_template_utils import qwen2_5_chat_template

from backcheck.episodes import TrlEnvironment
from backcheck.rewards import reward

rows = load_dataset(sys.argv[1], split="train").select([0])
reference = rows[0]["extra_info"]["reference"]
tokenizer = AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")
tokenizer.chat_template = qwen2_5_chat_template  # The same markers, with tools.


def call(name, code):
    return f"<tool_call>\n{json.dumps({'name': name, 'arguments': {'code': code}})}\n</tool_call>"


turns = [
    [call("python", "import os; print(sorted(os.listdir()))")] * 2,
    [call("practice", reference)] * 2,
    [reference, "I do not know."],
]


class Scripted(LlamaForCausalLM):
    def generate(self, input_ids, **_):
        self.last_seen = tokenizer.decode(input_ids[0])
        texts = [text + tokenizer.eos_token for text in turns.pop(0)]
        replies = tokenizer(texts, padding=True, padding_side="right", return_tensors="pt").input_ids
        return torch.cat([input_ids, replies], 1)


size = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
model = Scripted(LlamaConfig(vocab_size=len(tokenizer), max_position_embeddings=32_768, **size))
with tempfile.TemporaryDirectory() as checkpoints:
    trainer = GRPOTrainer(
        model=model,
        processing_class=tokenizer,
        environment_factory=TrlEnvironment,
        reward_funcs=reward,
        train_dataset=rows,
        args=GRPOConfig(
            output_dir=checkpoints,
            max_steps=1,
            num_generations=2,
            per_device_train_batch_size=2,
            max_completion_length=16_384,
            max_tool_calling_iterations=12,
            use_cpu=True,
            bf16=False,
            logging_steps=1,
            save_strategy="no",
            report_to="none",
        ),
    )
    trainer.train()

step = trainer.state.log_history[0]
print(
    "outputs:",
    [each.partition("</tool_response>")[0] for each in model.last_seen.split("<tool_response>")[1:]],
)
print(
    {
        name: value
        for name, value in step.items()
        if name.startswith(("reward", "tools/", "backcheck/", "grad"))
    }
)
assert "You can run Python" in model.last_seen
assert (step["tools/call_frequency"], step["tools/failure_frequency"]) == (2, 0)
assert min(step["reward_std"], step["grad_norm"]) > 0
