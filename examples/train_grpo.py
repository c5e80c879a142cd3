"""A few GRPO steps on the CPU, with TRL, on a Backcheck corpus and its reward.

    pip install trl datasets
    backcheck corpus --kind quiz --count 200 --multiple-choice --bars 24 -o corpus
    python examples/train_grpo.py corpus

A model this small can only guess, so it gets options and the first words of an answer. To spare the CPU, only
its last layers learn.
"""

import sys
import tempfile

from datasets import load_dataset
from transformers import AutoModelForCausalLM, AutoTokenizer
from trl import GRPOConfig, GRPOTrainer

from backcheck.rewards import reward

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
tokenizer, model = (
    AutoTokenizer.from_pretrained(NAME),
    AutoModelForCausalLM.from_pretrained(NAME, dtype="float32"),
)
model.requires_grad_(False)
model.model.layers[-2:].requires_grad_(True)


def primed(row):
    text = tokenizer.apply_chat_template(row["prompt"], tokenize=False, add_generation_prompt=True)
    return {"prompt": text + "Of the options A, B, C and D, the right one is option"}


with tempfile.TemporaryDirectory() as checkpoints:
    trainer = GRPOTrainer(
        model=model,
        processing_class=tokenizer,
        reward_funcs=reward,
        train_dataset=load_dataset(sys.argv[1], split="train").map(primed),
        args=GRPOConfig(
            output_dir=checkpoints,
            max_steps=3,
            num_generations=4,
            per_device_train_batch_size=1,
            gradient_accumulation_steps=4,
            max_completion_length=1,
            gradient_checkpointing=False,
            use_cpu=True,
            bf16=False,
            logging_steps=1,
            save_strategy="no",
            report_to="none",
        ),
    )
    trainer.train()

for step in trainer.state.log_history:
    if "reward" in step:
        print({name: round(step[name], 3) for name in ("step", "reward", "reward_std", "grad_norm")})
