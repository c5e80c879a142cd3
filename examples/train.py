"""Fine-tune a model on a Backcheck corpus, continue with GRPO on its reward, and compare before and after.

    pip install '.[local]' trl
    python examples/train.py -o recipe

The defaults suit a CPU. docs/recipe.md has settings for a GPU and a bigger model. A stage whose output exists
is skipped, so the same command goes on where it stopped.
"""

import argparse
import json
import shlex
import subprocess
import sys
from pathlib import Path

import torch
from datasets import load_dataset
from transformers import AutoModelForCausalLM, DynamicCache
from trl import GRPOConfig, GRPOTrainer, SFTConfig, SFTTrainer

from backcheck.rewards import reward

HAS_GPU = torch.cuda.is_available()
COMMON_SETTINGS = {
    "use_cpu": not HAS_GPU,
    "bf16": HAS_GPU,
    "activation_checkpointing": HAS_GPU,
    "pad_to_multiple_of": None,
    "logging_steps": 1,
    "save_strategy": "no",
    "report_to": "none",
}
SFT_SETTINGS = {
    "num_train_epochs": 1,
    "per_device_train_batch_size": 4,
    "train_sampling_strategy": "group_by_length",  # Less padding.
    "learning_rate": 5e-4,
    "warmup_steps": 4,
    "adam_beta2": 0.95,
    "max_length": None,  # TRL's default would cut the answers off long rows.
}
GRPO_SETTINGS = {
    "max_steps": 8,
    "num_generations": 8,
    "per_device_train_batch_size": 8,  # This counts replies, so a step has one task.
    "learning_rate": 1e-5,
    "temperature": 0.8,
}


def main():
    options = parse_options()
    corpus, tuned, final = (options.output / name for name in ("corpus", "sft", "grpo"))
    count = options.train_rows + options.test_rows

    run_backcheck(
        f"corpus --kind codegen --count {count} --test-share {options.test_rows / count}",
        *("--level", options.level, "--seed", options.seed, "-o", corpus),
    )
    rows = load_dataset(str(corpus), split="train")
    if not tuned.exists():
        fine_tune(options.model, rows, tuned, SFT_SETTINGS | options.sft)
    if not final.exists():
        settings = GRPO_SETTINGS | {"max_completion_length": options.max_tokens} | options.grpo
        reinforce(tuned, rows, final, settings)
    models = [f"{options.provider}/{model}" for model in (options.model, tuned, final)]
    run_backcheck(
        f"eval codegen --temperature 0 --max-tokens {options.max_tokens}",
        *("--tasks", corpus, "--model", "baseline/copy", *models, "-o", options.output / "eval"),
    )


def fine_tune(source, rows, target, settings):
    """Train the model `source` to write each row's reference solution, and save it in `target`."""

    def with_completion(row):
        return {"completion": [{"role": "assistant", "content": row["extra_info"]["reference"]}]}

    trainer = SFTTrainer(
        model=load_model(source),
        train_dataset=rows.map(with_completion).select_columns(["prompt", "completion"]),
        args=SFTConfig(f"{target}-checkpoints", **COMMON_SETTINGS | settings),
    )
    trainer.train()
    trainer.save_model(target)


def reinforce(source, rows, target, settings):
    """Train the model `source` with GRPO on Backcheck's reward, and save it in `target`."""
    trainer = GRPOTrainer(
        model=load_model(source),
        reward_funcs=reward,
        train_dataset=rows,
        args=GRPOConfig(f"{target}-checkpoints", **COMMON_SETTINGS | settings),
    )
    trainer.train()
    trainer.save_model(target)


def load_model(source):
    """Return the model with its embeddings frozen, in float32: bfloat16 would round small updates away."""
    model = AutoModelForCausalLM.from_pretrained(str(source), dtype=torch.float32)
    model.get_input_embeddings().requires_grad_(False)
    if not HAS_GPU:
        model.register_forward_pre_hook(compute_prefix_once, with_kwargs=True)
    return model


def compute_prefix_once(model, args, inputs):
    """Replace the tokens that open every sequence of a batch with their attention cache.

    Those are the system prompt in fine-tuning, and the whole prompt in GRPO. This only saves time: the loss
    and the gradients stay the same.
    """
    tokens, cache = inputs["input_ids"], inputs.get("cache", DynamicCache())
    is_shared = (tokens == tokens[0]).all(dim=0)
    if "attention_mask" in inputs:
        is_shared &= inputs["attention_mask"][:, : tokens.shape[1]].bool().all(dim=0)
    if "labels" in inputs:
        is_shared &= (inputs["labels"] == -100).all(dim=0)
    # The last shared token stays, because its output predicts the next one.
    length = int(is_shared.cumprod(dim=0).sum()) - 1
    if length < 1:
        return None
    model.base_model(input_ids=tokens[:1, :length], cache=cache, use_cache=True)
    cache.batch_repeat_interleave(len(tokens))
    rest = {name: inputs[name][:, length:] for name in {"input_ids", "labels", "position_ids"} & set(inputs)}
    return args, inputs | rest | {"cache": cache}


def run_backcheck(words, *values):
    """Print a `backcheck` command and run it. Each of `values` is one argument, even if it has spaces."""
    command = ["backcheck", *words.split(), *map(str, values)]
    print(shlex.join(command), flush=True)
    if status := subprocess.call([sys.executable, "-m", *command]):
        sys.exit(status)


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add = parser.add_argument
    add("-o", "--output", type=Path, required=True, help="the folder for the corpus, models and report")
    add("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="a Hugging Face name or a folder")
    add("--level", default="1", help="the tasks' level, or a mix such as 1,2,2,3")
    add("--train-rows", type=int, default=360)
    add("--test-rows", type=int, default=100)
    add("--seed", type=int, default=1, help="the corpus's seed")
    add("--max-tokens", type=int, default=256, help="the most tokens in a reply, in GRPO and in eval")
    add("--sft", type=json.loads, default={}, metavar="JSON", help="settings for TRL's SFTConfig")
    add("--grpo", type=json.loads, default={}, metavar="JSON", help="settings for TRL's GRPOConfig")
    add("--provider", default="local", help="what runs the models in eval; on a GPU, vllm")
    return parser.parse_args()


if __name__ == "__main__":
    main()
