"""A few GRPO steps on the CPU, with TRL, on a Backcheck corpus and its reward.

    pip install trl datasets
    backcheck corpus --kind quiz --count 200 --multiple-choice -o corpus
    python examples/train_grpo.py corpus

A model this small can only guess, so it gets options: that is enough for its rewards to differ.
"""

import sys
import tempfile

from datasets import load_dataset
from trl import GRPOConfig, GRPOTrainer

from backcheck.rewards import reward

with tempfile.TemporaryDirectory() as checkpoints:
    trainer = GRPOTrainer(
        model="HuggingFaceTB/SmolLM2-135M-Instruct",
        reward_funcs=reward,
        train_dataset=load_dataset(sys.argv[1], split="train"),
        args=GRPOConfig(
            output_dir=checkpoints,
            max_steps=4,
            num_generations=4,
            per_device_train_batch_size=1,
            gradient_accumulation_steps=4,
            max_completion_length=16,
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
