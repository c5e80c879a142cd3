"""Tests the replies of the provider `local`, on a tiny model of random weights."""

import json

import anyio
import numpy as np
import pytest
import safetensors.numpy
import tokenizers
from inspect_ai.model import ChatMessageSystem, ChatMessageUser, GenerateConfig, get_model

WORDS = ["end", *"abcdefghijklmnopqrstuvwxyz"]
WIDTH = 32


def save_tiny_model(folder, outlier=1):
    """Its chat template ignores roles, so a system message gives the same tokens as a user's words."""
    rng = np.random.default_rng(0)
    matrices = [f"self_attn.{part}_proj" for part in "qkvo"] + [
        f"mlp.{p}_proj" for p in ("gate", "up", "down")
    ]
    norms = ["norm", "layers.0.input_layernorm", "layers.0.post_attention_layernorm"]
    weights = {f"model.layers.0.{name}": rng.normal(0, 0.3, (WIDTH, WIDTH)) for name in matrices}
    weights |= {f"model.{name}": np.ones(WIDTH) for name in norms}
    weights |= {name: rng.normal(0, 0.3, (len(WORDS), WIDTH)) for name in ("model.embed_tokens", "lm_head")}
    weights["lm_head"][WORDS.index("end")] = 0  # It then never ends a reply early.
    # The outlier scales one activation that has a weight of zero, and so should change nothing.
    weights["model.norm"][0] = outlier
    weights["lm_head"][:, 0] = 0
    folder.mkdir()
    safetensors.numpy.save_file(
        {f"{name}.weight": weight.astype(np.float32) for name, weight in weights.items()},
        folder / "model.safetensors",
    )
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel({w: n for n, w in enumerate(WORDS)}, "end"))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer.save(str(folder / "tokenizer.json"))
    template = "{% for message in messages %}{{ message.content }} {% endfor %}"
    (folder / "tokenizer_config.json").write_text(json.dumps({"chat_template": template, "eos_token": "end"}))
    config = {
        "model_type": "llama",
        "hidden_size": WIDTH,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
        "vocab_size": len(WORDS),
        "rms_norm_eps": 1e-5,
        "max_position_embeddings": 64,
    }
    (folder / "config.json").write_text(json.dumps(config))


@pytest.mark.slow
def test_a_reused_system_prompt_changes_no_reply(tmp_path, monkeypatch):
    monkeypatch.setenv("BACKCHECK_CACHE", str(tmp_path / "cache"))
    save_tiny_model(tmp_path / "tiny")
    model, outputs = get_model(f"local/{tmp_path / 'tiny'}"), {}
    chats = [
        ("a b c d e", "x y"),
        ("a b c d e", "z w v u"),
        ("k l m n", "x y"),
        ("a", "x y"),
        ("k l m n", ""),
    ]

    async def ask(key, messages):
        output = await model.generate(messages, config=GenerateConfig(max_tokens=8, temperature=0))
        outputs[key] = (output.completion, output.usage.input_tokens, output.usage.output_tokens)

    async def ask_all():
        async with anyio.create_task_group() as group:
            for system, user in chats:
                apart = [ChatMessageSystem(content=system), ChatMessageUser(content=user)]
                group.start_soon(ask, (system, user, "apart"), apart)
                group.start_soon(ask, (system, user, "joined"), [ChatMessageUser(content=f"{system} {user}")])

    anyio.run(ask_all)
    replies = [outputs[*chat, "apart"] for chat in chats]
    assert replies == [outputs[*chat, "joined"] for chat in chats]
    assert len({text for text, _, _ in replies}) == len(chats)
    assert {length for _, _, length in replies} == {8}


@pytest.mark.slow
def test_one_huge_activation_does_not_drown_the_others(tmp_path, monkeypatch):
    monkeypatch.setenv("BACKCHECK_CACHE", str(tmp_path / "cache"))

    async def reply(outlier):
        save_tiny_model(folder := tmp_path / f"outlier-{outlier}", outlier)
        config = GenerateConfig(max_tokens=8, temperature=0)
        return (await get_model(f"local/{folder}").generate("a b c", config=config)).completion

    plain = anyio.run(reply, 1)
    assert len(plain.split()) == 8
    assert anyio.run(reply, 10_000) == plain
