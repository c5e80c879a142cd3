"""Does a corpus teach? A small model's pass rate on the test split, before and after tuning on references.

    pip install torch transformers
    backcheck corpus --kind codegen --level 1 --count 400 --test-share 0.15 --seed 1 -o corpus
    python benchmarks/fine_tuning.py corpus --rows 144 -o tuned

For a longer run, leave out --rows, build a larger corpus, or raise --epochs and --threads, with a new
output folder: the model and the replies that one holds are not made again.
"""

import argparse
import json
import math
import random
import time
from itertools import takewhile
from pathlib import Path

import torch
from transformers import (
    AttentionInterface,
    AttentionMaskInterface,
    AutoModelForCausalLM,
    AutoTokenizer,
    DynamicCache,
)

from backcheck.corpus import read_split
from backcheck.rewards import compute_scores
from backcheck.stats.rates import paired_difference, rate

IGNORED = -100


def read(corpus, split, tokenizer):
    rows = list(read_split(corpus, split))
    for row in rows:
        text = tokenizer.apply_chat_template(row["prompt"], tokenize=False, add_generation_prompt=True)
        row["asked"] = tokenizer.encode(text)
        row["answer"] = [*tokenizer.encode(row["extra_info"]["reference"]), tokenizer.eos_token_id]
    return rows


def shared_start(model, rows):
    """How many tokens begin every prompt, and their cache. The system prompt is half of a row."""
    places = zip(*(row["asked"][:-1] for row in rows), strict=False)
    start = [tokens[0] for tokens in takewhile(lambda tokens: len(set(tokens)) == 1, places)]
    model.model(torch.tensor([start]), None, None, cache := DynamicCache())
    cache.batch_repeat_interleave(len(rows))
    return len(start), cache


def padded(sequences, value, side):
    tensors = [torch.tensor(each) for each in sequences]
    return torch.nn.utils.rnn.pad_sequence(tensors, batch_first=True, padding_value=value, padding_side=side)


def loss_on(model, rows):
    """Of the answers' tokens alone."""
    start, cache = shared_start(model, rows)
    tokens = padded([row["asked"][start:] + row["answer"] for row in rows], 0, "right")
    labels = padded(
        [[IGNORED] * (len(row["asked"]) - start) + row["answer"] for row in rows], IGNORED, "right"
    )
    states = model.model(tokens[:, :-1], None, None, cache).last_hidden_state
    is_answer = labels[:, 1:] != IGNORED
    return torch.nn.functional.cross_entropy(model.lm_head(states[is_answer]), labels[:, 1:][is_answer])


def tune(model, rows, options):
    """Weights stay in float32, since bfloat16 would round most updates away."""
    model.get_input_embeddings().requires_grad_(False)
    weights = [each for each in model.parameters() if each.requires_grad]
    optimizer = torch.optim.AdamW(
        weights, options.learning_rate, betas=(0.9, 0.95), weight_decay=0, fused=True
    )
    draw = random.Random(options.seed)
    order = [row for _ in range(options.epochs) for row in draw.sample(rows, len(rows))]
    steps = math.ceil(len(order) / options.batch)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / 4, 1 - step / steps)
    )
    for step in range(steps):
        with torch.autocast("cpu", torch.bfloat16):
            loss = loss_on(model, order[step * options.batch : (step + 1) * options.batch])
        loss.backward()
        torch.nn.utils.clip_grad_norm_(weights, 1)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
        print(
            f"step {step + 1} of {steps}: loss {loss.item():.3f}, {time.process_time():.0f} s of CPU",
            flush=True,
        )


def grouped_attention(module, query, key, value, attention_mask, scaling, **_):
    """Heads that share keys are asked together. The usual code copies the whole cache for each."""
    groups = query.shape[1] // key.shape[1]
    together, mask = query.reshape(*key.shape[:2], -1, key.shape[3]), attention_mask.repeat(1, 1, groups, 1)
    found = torch.nn.functional.scaled_dot_product_attention(together, key, value, mask, scale=scaling)
    return found.reshape(query.shape).transpose(1, 2), None


AttentionInterface.register("grouped", grouped_attention)
AttentionMaskInterface.register("grouped", AttentionMaskInterface()["eager"])


@torch.inference_mode()
def replies(model, tokenizer, rows, most):
    """Greedy. A finished reply leaves the batch."""
    start, cache = shared_start(model, rows)
    tokens = padded([row["asked"][start:] for row in rows], IGNORED, "left")
    mask = torch.cat([torch.ones(len(rows), start, dtype=torch.bool), tokens != IGNORED], 1)
    written, active = [[] for _ in rows], torch.arange(len(rows))
    for _ in range(most):
        positions = (mask.cumsum(1) - 1)[:, -tokens.shape[1] :]
        logits = model(tokens.clamp(min=0), mask, positions, cache, logits_to_keep=1).logits
        tokens = logits.argmax(-1)
        for index, token in zip(active.tolist(), tokens[:, 0].tolist(), strict=True):
            written[index].append(token)
        if not len(going := (tokens[:, 0] != tokenizer.eos_token_id).nonzero()[:, 0]):
            break
        if len(going) < len(active):
            cache.batch_select_indices(going)
            tokens, mask, active = tokens[going], mask[going], active[going]
        mask = torch.nn.functional.pad(mask, (0, 1), value=True)
    return tokenizer.batch_decode(written, skip_special_tokens=True)


def measure(name, rows, options, journal_file):
    """Each row's reward in parts. The replies are kept, so that the same command goes on where it stopped."""
    if not journal_file.exists():
        tokenizer = AutoTokenizer.from_pretrained(name)
        model = AutoModelForCausalLM.from_pretrained(
            name, dtype=torch.bfloat16, attn_implementation="grouped"
        )
        by_length, texts = sorted(rows, key=lambda row: len(row["asked"])), {}
        for first in range(0, len(rows), 20):
            batch = by_length[first : first + 20]
            ids = [row["extra_info"]["id"] for row in batch]
            texts |= zip(ids, replies(model, tokenizer, batch, options.max_tokens), strict=True)
            print(f"{len(texts)} replies of {name}, {time.process_time():.0f} s of CPU", flush=True)
        journal_file.write_text(json.dumps(texts, indent=1))
    texts = json.loads(journal_file.read_text())
    return compute_scores(
        [row["data_source"] for row in rows],
        [texts[row["extra_info"]["id"]] for row in rows],
        [row["reward_model"]["ground_truth"] for row in rows],
    )


def shown(found):
    return f"{found.value:.0%} ({found.low:.0%} to {found.high:.0%})"


def report(rows, before, after):
    groups = {
        "all": range(len(rows)),
        "indicators seen in training": [n for n, row in enumerate(rows) if not row["extra_info"]["held_out"]],
        "held-out indicators": [n for n, row in enumerate(rows) if row["extra_info"]["held_out"]],
    }
    for title, chosen in groups.items():
        print(f"{title}: {len(chosen)} test rows")
        for part in ("parsed", "ran", "traded", "passed") if chosen else ():
            was, now = ([scores[n][part] for n in chosen] for scores in (before, after))
            gain = paired_difference([new - old for old, new in zip(was, now, strict=True)])
            print(f"  {part}: {shown(rate(was))} before, {shown(rate(now))} after, a gain of {shown(gain)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--rows", type=int, help="train on the first so many; by default, on all")
    parser.add_argument("--test-rows", type=int, help="likewise")
    parser.add_argument("--epochs", type=int, default=1)
    parser.add_argument("--batch", type=int, default=3)
    parser.add_argument("--learning-rate", type=float, default=5e-4)
    parser.add_argument("--max-tokens", type=int, default=280)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    tokenizer, tuned = AutoTokenizer.from_pretrained(options.model), options.output / "model"
    if not tuned.exists():
        model = AutoModelForCausalLM.from_pretrained(options.model, dtype=torch.float32)
        tune(model, read(options.corpus, "train", tokenizer)[: options.rows], options)
        model.save_pretrained(tuned)
        tokenizer.save_pretrained(tuned)
    rows = read(options.corpus, "test", tokenizer)[: options.test_rows]
    print(f"The longest reference has {max(len(row['answer']) for row in rows)} tokens.")
    after = measure(tuned, rows, options, options.output / "after.json")
    before = measure(options.model, rows, options, options.output / "before.json")
    report(rows, before, after)


if __name__ == "__main__":
    main()
