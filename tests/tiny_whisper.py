"""Downloads Whisper tiny (OpenAI, Apache 2.0) and writes it as faster-whisper reads it."""

import json
import shutil
from pathlib import Path

FOLDER = Path.home() / ".cache" / "threadwork-ci" / "whisper-tiny"


def convert():
    import numpy
    from ctranslate2.specs import WhisperSpec
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load_file
    from tokenizers import Tokenizer

    def fetch(name):
        return hf_hub_download("openai/whisper-tiny", name)

    shape, weights = json.loads(Path(fetch("config.json")).read_text()), load_file(fetch("model.safetensors"))
    spec = WhisperSpec(
        *(shape[f"{a}_{b}"] for a in ("encoder", "decoder") for b in ("layers", "attention_heads"))
    )

    def linear(into, *names):
        """Several projections are joined into one. That of the keys has no bias."""
        matrices = [weights[f"{name}.weight"] for name in names]
        biases = [
            weights.get(f"{n}.bias", numpy.zeros(len(m), m.dtype))
            for n, m in zip(names, matrices, strict=True)
        ]
        into.weight, into.bias = numpy.concatenate(matrices), numpy.concatenate(biases)

    def norm(into, name):
        into.gamma, into.beta = weights[f"{name}.weight"], weights[f"{name}.bias"]

    def attention(into, name, groups):
        for projection, group in zip(into.linear, [*groups, ["out"]], strict=True):
            linear(projection, *(f"{name}.{part}_proj" for part in group))
        norm(into.layer_norm, f"{name}_layer_norm")

    for half, name in ((spec.encoder, "model.encoder"), (spec.decoder, "model.decoder")):
        half.position_encodings.encodings = weights[f"{name}.embed_positions.weight"]
        norm(half.layer_norm, f"{name}.layer_norm")
        for number, layer in enumerate(half.layer):
            at = f"{name}.layers.{number}"
            attention(layer.self_attention, f"{at}.self_attn", ["qkv"])
            if half is spec.decoder:
                attention(layer.attention, f"{at}.encoder_attn", ["q", "kv"])
            linear(layer.ffn.linear_0, f"{at}.fc1")
            linear(layer.ffn.linear_1, f"{at}.fc2")
            norm(layer.ffn.layer_norm, f"{at}.final_layer_norm")
    linear(spec.encoder.conv1, "model.encoder.conv1")
    linear(spec.encoder.conv2, "model.encoder.conv2")
    spec.decoder.embeddings.weight = spec.decoder.projection.weight = weights[
        "model.decoder.embed_tokens.weight"
    ]

    ids = Tokenizer.from_file(fetch("tokenizer.json")).get_vocab()
    spec.register_vocabulary(sorted(ids, key=ids.get))
    generation = json.loads(Path(fetch("generation_config.json")).read_text())
    spec.config.lang_ids = sorted(generation["lang_to_id"].values())
    spec.config.suppress_ids = generation["suppress_tokens"]
    spec.config.suppress_ids_begin = generation["begin_suppress_tokens"]
    spec.validate()
    spec.optimize("int8")
    (draft := FOLDER.with_suffix(".part")).mkdir(parents=True, exist_ok=True)
    spec.save(str(draft))
    shutil.copyfile(fetch("tokenizer.json"), draft / "tokenizer.json")
    draft.rename(FOLDER)


if __name__ == "__main__" and not FOLDER.exists():
    convert()
