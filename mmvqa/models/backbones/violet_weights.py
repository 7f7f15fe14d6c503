"""What VIOLET starts from: its authors' checkpoints, or a BERT and a Video Swin."""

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
from mmvqa.models.encoders.pretrained import load_hub_model, read_weights

NORM_EPS = 1e-12  # BERT's

_BERT = {
    "layer.#.attention.self.qkv.": "blocks.#.qkv.",
    "layer.#.attention.output.dense.": "blocks.#.attention_out.",
    "layer.#.attention.output.LayerNorm.": "blocks.#.attention_norm.",
    "layer.#.intermediate.dense.": "blocks.#.mlp_in.",
    "layer.#.output.dense.": "blocks.#.mlp_out.",
    "layer.#.output.LayerNorm.": "blocks.#.mlp_norm.",
}
_PROJECTIONS = "query", "key", "value"
_VIOLET = {f"trsfr.{theirs}": ours for theirs, ours in _BERT.items()} | {
    "enc_img.emb_cls": "cls",
    "enc_img.emb_pos": "places",
    "enc_img.emb_len": "frames",
    "enc_img.norm.": "video_norm.",
    "enc_txt.emb_txt.": "text.model.embeddings.",
}


def _parameters_of(violet: nn.Module, part: str) -> Weights:
    return dict(violet.get_submodule(part).named_parameters(part))


def _swin_names(violet: nn.Module, prefix: str) -> dict[str, str]:
    """MMAction2 numbers the last norm by its stage, and Video Swin's authors do not."""
    last = len(violet.get_submodule("swin").get_submodule("layers")) - 1  # type: ignore[arg-type]
    return {f"{prefix}norm.": f"swin.norm{last}.", prefix: "swin."}


def load_bert(violet: nn.Module, name: str, num_heads: int, revision: str | None) -> None:
    """Start the cross-modal transformer from a Hugging Face BERT's layers."""
    model = load_hub_model(name, revision=revision)
    config = model.config
    if (config.model_type, getattr(config, "hidden_act", None)) != ("bert", "gelu") or (
        config.layer_norm_eps != NORM_EPS
    ):
        raise UserError(f"{name!r} is no plain BERT. Fix model.backbone.pretrained_bert.")
    if config.num_attention_heads != num_heads:
        raise UserError(f"{name!r} needs model.backbone.num_heads={config.num_attention_heads}.")
    parameters, saved = _parameters_of(violet, "blocks"), dict(model.encoder.state_dict())
    join_projections(saved, _PROJECTIONS)
    weights, unused = renamed(saved, _BERT, parameters)
    load_strictly(parameters, weights, unused, source=name, trunk="", advice="a BERT")


def load_swin(violet: nn.Module, source: str) -> None:
    """Start the Swin from a file of one, alone or inside an MMAction2 recognizer."""
    parameters, saved = _parameters_of(violet, "swin"), read_weights(source)
    prefix = "backbone." * any(key.startswith("backbone.") for key in saved)
    weights, unused = renamed(saved, _swin_names(violet, prefix), parameters)
    load_strictly(parameters, weights, unused, source=source, trunk=prefix, advice="a Video Swin")


@torch.no_grad()
def load_violet(violet: nn.Module, text_encoder: nn.Module, source: str) -> None:
    """Fill the backbone and the text encoder from a checkpoint of VIOLET's authors."""
    parameters: Weights = dict(violet.named_parameters())
    parameters |= dict(text_encoder.named_parameters("text"))
    saved = read_weights(source)
    join_projections(saved, _PROJECTIONS)
    weights, unused = renamed(saved, _VIOLET | _swin_names(violet, "enc_img.swin."), parameters)
    for name in {"cls", "places", "frames"} & weights.keys():
        rows = weights[name].reshape(-1, weights[name].shape[-1])
        # They keep rows for larger frames than they read. Frames past their sixth start at zero.
        short = name == "places" and len(rows) < len(parameters[name])
        weights[name] = rows if short else first_rows(torch.zeros_like(parameters[name]), rows)
    advice = "a checkpoint of VIOLET, with the text encoder HFEmbeddings"
    load_strictly(parameters, weights, unused, source=source, trunk="enc_|trsfr", advice=advice)
