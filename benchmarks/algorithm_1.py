"""The confounder paper's Algorithm 1, line by line: the oracle for our loss, and its baseline."""

import torch
from torch import Tensor

from mmvqa.models.backbones import Fused
from mmvqa.models.methods import Confounder
from mmvqa.structures import Masked, VQABatch


def _take(sequences: Masked, samples: Tensor) -> Masked:
    """Return the rows of these samples, each of which has one row or one per option."""
    parts = (sequences.values, sequences.mask)
    return Masked(*(x.unflatten(0, (len(samples), -1))[samples].flatten(0, 1) for x in parts))


def algorithm_1(model: Confounder, batch: VQABatch, negatives: Tensor) -> Tensor:
    """Return the loss without confounder dropout. Sample i's X' is sample ``negatives[i]``."""
    size, head, q = len(negatives), model.confounders, model.confounder_loss.q
    z, c, half = head.queries, head.prior.softmax(0), len(head.queries) // 2
    paired = negatives != torch.arange(size, device=negatives.device)
    real = batch.answer_mask

    def f(text: Masked, video: Masked) -> Fused:
        return model.fuse(model.embed_video(video), video.mask.float(), model.embed_text(text))

    def probability(logits: Tensor, samples: Tensor) -> Tensor:
        if real is not None:
            logits = logits.masked_fill(~real[samples], -torch.inf)
        return logits.float().softmax(1).gather(1, batch.labels[samples, None]).squeeze(1)

    def gce(states: Tensor, samples: Tensor) -> Tensor:
        logits = model.shortcut_head(states.mean(1).unflatten(0, (size, -1)))  # Line 6
        losses = (1 - probability(logits, samples) ** q) / q
        return (losses * paired).sum() / paired.sum().clamp(min=1)

    positives = torch.arange(size, device=negatives.device)
    x_q, x_v = batch.question if batch.options is None else batch.options, batch.video
    pairs = (x_q, x_v), (x_q, _take(x_v, negatives)), (_take(x_q, negatives), x_v)  # Line 1
    fused = [f(*pair) for pair in pairs]  # Line 2
    z_x, z_q, z_v = (head.encode(each.tokens) for each in fused)  # Line 3
    adjusted = ((fused[0].pooled.unsqueeze(1) + z + z_x) * c.unsqueeze(1)).sum(1)
    answer = model.head(adjusted.unflatten(0, (size, -1)))  # Line 4
    z_qq, z_qv, z_vq, z_vv = z_q[:, :half], z_q[:, half:], z_v[:, :half], z_v[:, half:]  # Line 5
    causal = -probability(answer, positives).log().mean()  # Line 7
    confounder = gce(z_qq, positives) + gce(z_vq, negatives)  # Line 8
    if batch.options is None:
        confounder = confounder + gce(z_qv, negatives) + gce(z_vv, positives)
    return causal + confounder  # Line 9
