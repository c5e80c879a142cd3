"""Downloads a model with the Llama architecture, and converts it to CTranslate2's format.

The model provider `local` then runs it on this machine's CPU.
"""

import json
import logging
import shutil
import tempfile
from pathlib import Path
from typing import Any

import filelock
import huggingface_hub
import ml_dtypes  # noqa: F401 - teaches NumPy the bfloat16 that checkpoints are stored in.
import numpy as np
import safetensors.numpy
import tokenizers
from ctranslate2.specs import common_spec, transformer_spec

from backcheck.errors import InputError
from backcheck.storage import cache_folder, digest

_log = logging.getLogger(__name__)

_DEFAULT_OWNER = "HuggingFaceTB"
# CTranslate2's int8 also rounds activations, with one scale for a token. SmolLM2 has a few huge activations,
# so the others are lost, and its replies change beyond use.
_PRECISION = "float32"


def fetch_and_convert(name: str) -> Path:
    """Return the converted model's folder in the cache, converting the model on first use.

    `name` is a folder, Hugging Face's `OWNER/NAME`, or the name of a SmolLM2 model.
    """
    source = Path(name) if Path(name, "config.json").is_file() else None
    repository = name if "/" in name else f"{_DEFAULT_OWNER}/{name}"
    files = sorted(source.glob("*.*")) if source else []
    # A local folder is converted again if its files change. A downloaded model is cached by its name alone.
    identity = [(str(path.resolve()), path.stat().st_mtime_ns) for path in files] or repository
    folder = cache_folder("models") / f"{Path(name).name}-{_PRECISION}-{digest(identity)}"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(f"{folder}.lock"):
        if not folder.exists():
            with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
                draft = Path(scratch, "model")
                draft.mkdir()
                try:
                    _convert(source or _download(repository), draft)
                except (KeyError, ValueError, FileNotFoundError, safetensors.SafetensorError) as error:
                    raise InputError(
                        f"local/{name} is not a chat model that can be converted: {error}."
                    ) from None
                draft.rename(folder)
    return folder


def _download(repository: str) -> Path:
    _log.warning("Fetching %s from Hugging Face and converting it. This happens once.", repository)

    def fetch(file: str) -> Path:
        return Path(huggingface_hub.hf_hub_download(repository, file))

    try:
        config = fetch("config.json")
        _check_architecture(_read_json(config), repository)
        if "chat_template" not in _read_json(fetch("tokenizer_config.json")):
            fetch("chat_template.jinja")
        fetch("tokenizer.json")
        try:
            fetch("model.safetensors")
        except huggingface_hub.errors.RemoteEntryNotFoundError:
            for shard in set(_read_json(fetch("model.safetensors.index.json"))["weight_map"].values()):
                fetch(shard)
    except InputError:
        raise
    except Exception as error:  # noqa: BLE001 - the hub's client lets its transports' errors through.
        reason = str(error).strip().partition("\n")[0].partition(". ")[0].rstrip(".")
        raise InputError(f"The model {repository} could not be downloaded ({reason}).") from None
    return config.parent


def _read_json(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8"))


def _check_architecture(config: Any, name: str) -> None:
    """Raise `InputError` unless the conversion handles every option in the model's configuration."""
    head_count = config.get("num_attention_heads", 1)
    is_plain = not any(config.get(option) for option in ("attention_bias", "mlp_bias"))
    is_plain &= config.get("hidden_act", "silu") in ("silu", "swish")
    is_plain &= config.get("head_dim") in (None, config.get("hidden_size", 0) // head_count)
    if config.get("model_type") != "llama" or not is_plain:
        raise InputError(
            f"{name} does not have the plain Llama layout that `local` can run. Serve it with vLLM, Ollama "
            "or llama.cpp, and use that provider."
        )
    if not _has_plain_rope(config):
        raise InputError(
            f"{name} scales its RoPE positions, and so does not have the plain Llama layout that `local` can "
            "run. Serve it with vLLM, Ollama or llama.cpp, and use that provider."
        )


def _has_plain_rope(config: Any) -> bool:
    """Return whether rotary position embeddings (RoPE) are unscaled, under either config key for them."""
    unscaled_values = {"rope_type": "default", "type": "default", "partial_rotary_factor": 1, "factor": 1}
    settings = [
        ("partial_rotary_factor", config.get("partial_rotary_factor")),
        *(config.get("rope_scaling") or {}).items(),
        *(config.get("rope_parameters") or {}).items(),
    ]
    return all(name == "rope_theta" or value in (None, unscaled_values.get(name)) for name, value in settings)


def _convert(source: Path, target: Path) -> None:
    config = _read_json(source / "config.json")
    tokenizer_config = _read_json(source / "tokenizer_config.json")
    _check_architecture(config, str(source))
    weights: dict[str, Any] = {}
    for shard in sorted(source.glob("*.safetensors")):
        weights |= safetensors.numpy.load_file(shard)
    spec = _build_model_spec(config, weights)

    tokenizer = tokenizers.Tokenizer.from_file(str(source / "tokenizer.json"))
    vocabulary = [tokenizer.id_to_token(n) or f"<unused {n}>" for n in range(config["vocab_size"])]
    special_tokens = {
        name: token["content"] if isinstance(token, dict) else token
        for name in ("bos_token", "eos_token")
        if (token := tokenizer_config.get(name))
    }
    spec.register_vocabulary(vocabulary)
    spec.config.eos_token = spec.config.unk_token = special_tokens["eos_token"]
    spec.config.bos_token = special_tokens.get("bos_token", special_tokens["eos_token"])
    spec.config.layer_norm_epsilon = config["rms_norm_eps"]
    spec.validate()
    spec.optimize(quantization=_PRECISION)
    spec.save(str(target))

    shutil.copyfile(source / "tokenizer.json", target / "tokenizer.json")
    chat_format = {
        "template": tokenizer_config.get("chat_template")
        or (source / "chat_template.jinja").read_text(encoding="utf-8"),
        "tokens": special_tokens,
        "end_ids": [vocabulary.index(special_tokens["eos_token"])],
        "context": config["max_position_embeddings"],
    }
    (target / "chat.json").write_text(json.dumps(chat_format), encoding="utf-8")


def _build_model_spec(config: Any, weights: dict[str, Any]) -> Any:
    """Return CTranslate2's description of the model, filled with the checkpoint's weights."""

    def weight(*names: str) -> Any:
        return np.concatenate([weights[f"{name}.weight"] for name in names]).astype(np.float32)

    rope = config.get("rope_parameters") or config.get("rope_scaling") or {}
    spec = transformer_spec.TransformerDecoderModelSpec.from_config(
        config["num_hidden_layers"],
        config["num_attention_heads"],
        activation=common_spec.Activation.SWISH,
        pre_norm=True,
        ffn_glu=True,
        rms_norm=True,
        rotary_dim=0,
        rotary_interleave=False,
        rotary_base=rope.get("rope_theta") or config.get("rope_theta", 10_000),
        num_heads_kv=config.get("num_key_value_heads"),
    )
    decoder = spec.decoder
    decoder.scale_embeddings = False
    decoder.embeddings.weight = weight("model.embed_tokens")
    decoder.layer_norm.gamma = weight("model.norm")
    decoder.projection.weight = weight("lm_head" if "lm_head.weight" in weights else "model.embed_tokens")
    for number, layer in enumerate(decoder.layer):
        prefix = f"model.layers.{number}"
        attention, feed_forward = layer.self_attention, layer.ffn
        attention.layer_norm.gamma = weight(f"{prefix}.input_layernorm")
        attention.linear[0].weight = weight(*(f"{prefix}.self_attn.{part}_proj" for part in "qkv"))
        attention.linear[1].weight = weight(f"{prefix}.self_attn.o_proj")
        feed_forward.layer_norm.gamma = weight(f"{prefix}.post_attention_layernorm")
        feed_forward.linear_0.weight = weight(f"{prefix}.mlp.gate_proj")
        feed_forward.linear_0_noact.weight = weight(f"{prefix}.mlp.up_proj")
        feed_forward.linear_1.weight = weight(f"{prefix}.mlp.down_proj")
    return spec
