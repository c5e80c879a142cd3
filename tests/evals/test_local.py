import json
import os

import anyio
import pytest
from inspect_ai.model import GenerateConfig, get_model

from backcheck.errors import InputError


def test_a_real_model_answers_each_request_of_a_batch():
    if not (name := os.environ.get("BACKCHECK_TEST_MODEL")):
        pytest.skip("BACKCHECK_TEST_MODEL does not name a model to download")
    model, outputs = get_model(f"local/{name}"), {}

    async def ask(country, limit):
        config = GenerateConfig(max_tokens=limit, temperature=0)
        outputs[country] = await model.generate(f"What is the capital of {country}?", config=config)

    async def ask_all():
        async with anyio.create_task_group() as group:
            for question in (("France", 20), ("the island nation of Japan", 20), ("Peru", 2)):
                group.start_soon(ask, *question)

    anyio.run(ask_all)
    assert "Paris" in outputs["France"].completion
    assert "Tokyo" in outputs["the island nation of Japan"].completion
    assert (outputs["Peru"].stop_reason, outputs["Peru"].usage.output_tokens) == ("max_tokens", 2)


@pytest.mark.slow
def test_another_architecture_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("BACKCHECK_CACHE", str(tmp_path / "cache"))
    for name in ("config.json", "tokenizer_config.json"):
        (tmp_path / name).write_text(json.dumps({"model_type": "gpt2"}))
    with pytest.raises(InputError, match="plain Llama layout"):
        get_model(f"local/{tmp_path}")


@pytest.mark.parametrize(
    ("rope", "cause"),
    [
        ({"rope_parameters": {"rope_type": "llama3", "factor": 32, "rope_theta": 5e5}}, "scales its RoPE"),
        ({"rope_parameters": {"full_attention": {"rope_type": "yarn"}}}, "scales its RoPE"),
        ({"rope_parameters": {"rope_type": "default", "partial_rotary_factor": 0.5}}, "scales its RoPE"),
        ({"rope_scaling": {"type": "linear", "factor": 2}}, "scales its RoPE"),
        ({"rope_parameters": {"rope_type": "default", "rope_theta": 1e5}}, "num_hidden_layers"),
    ],
)
def test_only_plain_rope_gets_as_far_as_conversion(tmp_path, monkeypatch, rope, cause):
    monkeypatch.setenv("BACKCHECK_CACHE", str(tmp_path / "cache"))
    for name in ("config.json", "tokenizer_config.json"):
        (tmp_path / name).write_text(json.dumps({"model_type": "llama", **rope}))
    with pytest.raises(InputError, match=cause):
        get_model(f"local/{tmp_path}")
