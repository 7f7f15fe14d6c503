"""Other projects' ViT weights, under our names."""

import torch
from torch import nn

from mmvqa.errors import UserError
from mmvqa.models.backbones.weights import (
    Weights,
    first_rows,
    join_projections,
    load_strictly,
    renamed,
)
from mmvqa.models.encoders.pretrained import is_weights_file, load_hub_model, read_weights

_HUGGING_FACE = {
    "embeddings.cls_token": "cls",
    "embeddings.position_embeddings": "patches.places",
    "embeddings.patch_embeddings.projection.": "patches.project.",
    "layers.#.layernorm_before.": "blocks.#.attention_norm.",
    "layers.#.attention.qkv.": "blocks.#.qkv.",
    "layers.#.attention.o_proj.": "blocks.#.attention_out.",
    "layers.#.layernorm_after.": "blocks.#.mlp_norm.",
    "layers.#.mlp.fc1.": "blocks.#.mlp_in.",
    "layers.#.mlp.fc2.": "blocks.#.mlp_out.",
    "layernorm.": "norm.",
}
_MMPRETRAIN = {
    "cls_token": "cls",
    "pos_embed": "patches.places",
    "patch_embed.projection.": "patches.project.",
    "layers.#.ln1.": "blocks.#.attention_norm.",
    "layers.#.attn.qkv.": "blocks.#.qkv.",
    "layers.#.attn.proj.": "blocks.#.attention_out.",
    "layers.#.ln2.": "blocks.#.mlp_norm.",
    "layers.#.ffn.layers.0.0.": "blocks.#.mlp_in.",
    "layers.#.ffn.layers.1.": "blocks.#.mlp_out.",
    "ln1.": "norm.",
}
_ALL_IN_ONE = {
    "transformer.cls_token": "cls",
    "transformer.pos_embed": "patches.places",
    "transformer.temporal_embed": "frames",
    "transformer.patch_embed.proj.": "patches.project.",
    "transformer.blocks.#.norm1.": "blocks.#.attention_norm.",
    "transformer.blocks.#.attn.qkv.": "blocks.#.qkv.",
    "transformer.blocks.#.attn.proj.": "blocks.#.attention_out.",
    "transformer.blocks.#.norm2.": "blocks.#.mlp_norm.",
    "transformer.blocks.#.mlp.fc1.": "blocks.#.mlp_in.",
    "transformer.blocks.#.mlp.fc2.": "blocks.#.mlp_out.",
    "transformer.norm.": "norm.",
    "token_type_embeddings.weight": "modalities",
    "pooler.dense.": "pooler.",
    "text_embeddings.": "text.model.embeddings.",
}
_TRUNK = r"(transformer\.)?(layers|blocks|embeddings|patch_embed|pre_norm)\."
_TEXT_PLACES = "text.model.embeddings.position_embeddings.weight"


def _read_hub(name: str, num_heads: int, revision: str | None) -> Weights:
    model = load_hub_model(name, revision=revision)
    config = model.config
    if config.model_type != "vit" or config.hidden_act != "gelu":
        raise UserError(f"{name!r} is no plain ViT, so it cannot be model.backbone.pretrained.")
    if config.num_attention_heads != num_heads:
        raise UserError(f"{name!r} needs model.backbone.num_heads={config.num_attention_heads}.")
    weights = dict(model.state_dict())
    join_projections(weights, ("q_proj", "k_proj", "v_proj"))
    return weights


def _reshape(weights: Weights, parameters: Weights) -> None:
    """Turn an image model's shapes into ours, in place."""
    if {"cls", "patches.places", "patches.project.weight"} <= weights.keys():
        places = weights["patches.places"][0]
        weights["cls"], weights["patches.places"] = weights["cls"][0, 0] + places[0], places[1:]
        kernel = weights["patches.project.weight"]
        weights["patches.project.weight"] = kernel.permute(0, 2, 3, 1).flatten(1)
    if "frames" in weights:
        weights["frames"] = first_rows(torch.zeros_like(parameters["frames"]), weights["frames"][0])
    if _TEXT_PLACES in weights:
        weights[_TEXT_PLACES] = first_rows(parameters[_TEXT_PLACES], weights[_TEXT_PLACES])


@torch.no_grad()
def load_vit_weights(
    vit: nn.Module,
    text_encoder: nn.Module,
    source: str,
    num_heads: int,
    revision: str | None = None,
) -> None:
    """Load every weight that ``source`` should have, or none, and log what was left out.

    An image model has no frame or modality embeddings. They start at zero, so that a single frame
    at first reads as it did there. All-in-one also holds the text encoder's embeddings.
    """
    parameters: Weights = dict(vit.named_parameters())
    if not is_weights_file(source):
        saved, names = _read_hub(source, num_heads, revision), _HUGGING_FACE
    elif "transformer.cls_token" in (saved := read_weights(source)):
        names = _ALL_IN_ONE
        parameters |= dict(text_encoder.named_parameters("text"))
    else:
        saved, names = {k.removeprefix("backbone."): v for k, v in saved.items()}, _MMPRETRAIN

    weights, unused = renamed(saved, names, parameters)
    _reshape(weights, parameters)
    may_lack = ("project_text.",) + ("frames", "modalities", "pooler.") * (names is not _ALL_IN_ONE)
    advice = "a Hugging Face or mmpretrain ViT, or All-in-one with the text encoder HFEmbeddings"
    load_strictly(
        parameters, weights, unused, source=source, trunk=_TRUNK, advice=advice, may_lack=may_lack
    )
    for name in {"frames", "modalities"} - weights.keys():
        parameters[name].zero_()
