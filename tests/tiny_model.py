"""Downloads SmolLM2-135M-Instruct (Hugging Face, Apache 2.0) and writes it as GGUF for llama-server."""

import json
from pathlib import Path

FILE = Path.home() / ".cache" / "threadwork-ci" / "smollm2.gguf"
LAYER = {
    "input_layernorm": "attn_norm",
    "post_attention_layernorm": "ffn_norm",
    "self_attn.o_proj": "attn_output",
    **{f"self_attn.{part}_proj": f"attn_{part}" for part in "qkv"},
    **{f"mlp.{part}_proj": f"ffn_{part}" for part in ("gate", "up", "down")},
}


def convert():
    import gguf
    import ml_dtypes  # noqa: F401 - teaches NumPy the weights' number format.
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load_file

    def fetch(name):
        return Path(hf_hub_download("HuggingFaceTB/SmolLM2-135M-Instruct", name))

    shape, tokenizer = (json.loads(fetch(name).read_text()) for name in ("config.json", "tokenizer.json"))
    FILE.parent.mkdir(parents=True, exist_ok=True)
    out = gguf.GGUFWriter(FILE.with_suffix(".part"), "llama")
    out.add_context_length(shape["max_position_embeddings"])
    out.add_embedding_length(shape["hidden_size"])
    out.add_block_count(shape["num_hidden_layers"])
    out.add_feed_forward_length(shape["intermediate_size"])
    out.add_head_count(shape["num_attention_heads"])
    out.add_head_count_kv(shape["num_key_value_heads"])
    out.add_layer_norm_rms_eps(shape["rms_norm_eps"])
    out.add_rope_freq_base(shape["rope_theta"])

    words = sorted(tokenizer["model"]["vocab"], key=tokenizer["model"]["vocab"].get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    out.add_tokenizer_model("gpt2")
    out.add_tokenizer_pre("smollm")
    out.add_token_list(words)
    out.add_token_types([gguf.TokenType.CONTROL if w in special else gguf.TokenType.NORMAL for w in words])
    out.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]])
    out.add_bos_token_id(shape["bos_token_id"])
    out.add_eos_token_id(shape["eos_token_id"])

    names = {"model.embed_tokens.weight": "token_embd", "model.norm.weight": "output_norm"}
    for layer in range(shape["num_hidden_layers"]):
        names |= {
            f"model.layers.{layer}.{theirs}.weight": f"blk.{layer}.{ours}" for theirs, ours in LAYER.items()
        }
    for name, weights in load_file(fetch("model.safetensors")).items():
        if names[name].endswith(("attn_q", "attn_k")):  # llama.cpp interleaves each head's rotary halves.
            half = shape["hidden_size"] // shape["num_attention_heads"] // 2
            weights = weights.reshape(-1, 2, half, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
        out.add_tensor(f"{names[name]}.weight", weights.astype("float32" if weights.ndim == 1 else "float16"))
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()
    FILE.with_suffix(".part").rename(FILE)


if __name__ == "__main__" and not FILE.exists():
    convert()
