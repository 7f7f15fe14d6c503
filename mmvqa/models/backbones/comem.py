"""The motion-appearance co-memory network (Gao et al., CVPR 2018)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from mmvqa.models.backbones.base import Fused
from mmvqa.models.backbones.recurrent import RecurrentBackbone, projection, standardize
from mmvqa.models.layers import MaskedBiRNN, weighted_softmax
from mmvqa.registry import MODELS
from mmvqa.structures import Masked


class _EpisodicMemory(nn.Module):
    """One stream's memory, and the hop that updates it."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.gate = nn.Sequential(
            nn.Linear(2 * channels, channels // 2), nn.Tanh(), nn.Linear(channels // 2, 1, False)
        )
        self.from_fact = nn.Linear(channels, 2 * channels)
        self.from_state = nn.Linear(channels, 2 * channels, bias=False)
        self.update = nn.Sequential(nn.Linear(3 * channels, channels), nn.ReLU())

    def summarize(self, inputs: Tensor, gates: Tensor) -> Tensor:
        """The attention GRU: a GRU whose update gate is each clip's attention."""
        state = inputs.new_zeros(len(inputs), inputs.shape[-1] // 2)
        for step, gate in zip(inputs.unbind(1), gates.unsqueeze(-1).unbind(1), strict=True):
            reset, candidate = step.chunk(2, -1)
            reset_by_state, recalled = self.from_state(state).chunk(2, -1)
            candidate = (candidate + (reset + reset_by_state).sigmoid() * recalled).tanh()
            state = state + gate * (candidate - state)
        return state

    def forward(
        self, facts: Tensor, weights: Tensor, memory: Tensor, other: Tensor, question: Tensor
    ) -> Tensor:
        """Return the next memory ``[B, D]``. Both memories gate the facts ``[B, K, D]``."""
        evidence = torch.cat([facts * memory.unsqueeze(1), facts * other.unsqueeze(1)], -1)
        gates = weighted_softmax(self.gate(evidence).squeeze(-1), weights)
        episode = self.summarize(self.from_fact(facts), gates)
        return standardize(self.update(torch.cat([memory, question, episode], -1)))


@MODELS.register_module()
class CoMem(RecurrentBackbone):
    """An appearance and a motion stream, each with a memory that also guides the other.

    The first feature stream is appearance, and the rest are motion. A single stream is projected
    twice.

    Args:
        video_channels: The width of each feature stream.
        text_channels: The text encoder's width.
        hidden_channels: The width of each RNN direction. Memories are twice as wide.
        cell: ``"gru"`` or ``"lstm"``, for the text and the facts.
        hops: The number of memory updates.
        dropout: The rate after the projections and before the output.
    """

    tokens_per_clip = 2

    def __init__(
        self,
        video_channels: Sequence[int],
        text_channels: int,
        hidden_channels: int = 512,
        cell: str = "gru",
        hops: int = 3,
        dropout: float = 0.5,
    ) -> None:
        appearance, *motion = video_channels
        super().__init__([appearance], text_channels, hidden_channels, cell, dropout)
        self.hops, self.appearance_channels = hops, appearance
        self.motion_start = appearance if motion else 0
        self.project_motion = projection(sum(motion) or appearance, hidden_channels, dropout)
        self.fact_rnns = nn.ModuleList(
            MaskedBiRNN(hidden_channels, hidden_channels, cell) for _ in range(2)
        )
        self.memories = nn.ModuleList(_EpisodicMemory(self.out_channels) for _ in range(2))
        self.out = nn.Sequential(
            nn.Dropout(dropout), nn.Linear(2 * self.out_channels, self.out_channels), nn.Tanh()
        )

    def embed_video(self, video: Tensor) -> Tensor:
        appearance = self.project_video(
            self.require_features(video)[..., : self.appearance_channels]
        )
        motion = self.project_motion(video[..., self.motion_start :])
        return torch.stack([appearance, motion], 2)

    def fuse(self, clips: Masked, weights: Tensor, text: Masked) -> Fused:
        weights = weights * clips.mask
        inputs = clips.zeroed() * weights[:, :, None, None]
        facts = [
            standardize(rnn(Masked(inputs[:, :, stream], clips.mask)).values)
            for stream, rnn in enumerate(self.fact_rnns)
        ]
        question = standardize(MaskedBiRNN.final_state(text))
        memories = [question, question]
        for _ in range(self.hops):
            memories = [
                hop(facts[stream], weights, memories[stream], memories[1 - stream], question)
                for stream, hop in enumerate(self.memories)
            ]
        tokens = Masked.cat([*(Masked(stream, weights > 0) for stream in facts), text], dim=1)
        return Fused(tokens, self.out(torch.cat(memories, -1)))
