"""Gradually refined attention, by an attention memory unit (Xu et al., ACM MM 2017)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from mmvqa.models.backbones import Backbone, Fused
from mmvqa.models.layers import weighted_softmax
from mmvqa.registry import MODELS
from mmvqa.structures import Masked


def _lstm(channels: int) -> nn.LSTMCell:
    """Return a cell that starts as TensorFlow's does: Xavier's weights, and a forget bias of 1."""
    cell, bound = nn.LSTMCell(channels, channels), channels**-0.5
    for weight, bias in ((cell.weight_ih, cell.bias_ih), (cell.weight_hh, cell.bias_hh)):
        nn.init.uniform_(weight, -bound, bound)
        nn.init.zeros_(bias)
    nn.init.ones_(cell.bias_ih[channels : 2 * channels])
    return cell


def _attend(streams: Tensor, weights: Tensor, query: Tensor) -> Tensor:
    """Pool each stream of ``[B, 2, K, D]`` to ``[B, 2, D]``, by its products with ``[B, D]``."""
    shares = weighted_softmax((streams * query[:, None, None]).sum(3), weights.unsqueeze(1))
    return (shares.unsqueeze(3) * streams).sum(2)


@MODELS.register_module()
class AMU(Backbone):
    """Reads the question word by word, and refines its attention to appearance and motion at each.

    Args:
        video_channels: The widths of the appearance stream and then of any motion streams. With
            none of those, appearance stands in for motion.
        text_channels: The width of a word. It is projected if it is not ``hidden_channels``.
        hidden_channels: D, the width of everything else.
        dropout: The rate on the embedded clips and words, and on the output. The authors have none.
    """

    tokens_per_clip = 2

    def __init__(
        self,
        video_channels: Sequence[int],
        text_channels: int,
        hidden_channels: int = 256,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        width = self.clip_channels = self.word_channels = self.out_channels = hidden_channels
        appearance, *motion = video_channels
        self.widths = appearance, sum(motion) or appearance
        self.project_video = nn.ModuleList(nn.Linear(channels, width) for channels in self.widths)
        same_width = text_channels == width
        self.project_text = nn.Identity() if same_width else nn.Linear(text_channels, width)
        self.to_common, self.choose = nn.Linear(width, width), nn.Linear(width, 2)
        for layer in self.modules():
            if isinstance(layer, nn.Linear):
                nn.init.xavier_uniform_(layer.weight)
        self.reader, self.memory = _lstm(width), _lstm(width)
        self.dropout = nn.Dropout(dropout)

    def embed_video(self, video: Tensor) -> Tensor:
        """Map ``[B, K, C]`` to appearance and motion, ``[B, K, 2, D]``."""
        streams = self.require_features(video)[..., : self.widths[0]], video[..., -self.widths[1] :]
        projected = [
            project(stream) for project, stream in zip(self.project_video, streams, strict=True)
        ]
        return self.dropout(torch.stack(projected, 2).tanh())

    def embed_text(self, text: Masked) -> Masked:
        return text.holding(self.dropout(self.project_text(text.zeroed())))

    def _blend(self, pooled: Tensor, text: Tensor) -> Tensor:
        """Average the two streams ``[B, 2, D]``, in the shares that a text ``[B, D]`` asks for."""
        return (self.choose(text).softmax(1).unsqueeze(2) * pooled).sum(1)

    def _step(self, word: Tensor, state: Tensor, streams: Tensor, weights: Tensor) -> Tensor:
        """Read a word ``[B, D]``. The state ``[5, B, D]`` is the video so far, and both LSTMs'."""
        video, *lstms = state.unbind()
        question, question_cell = self.reader(word, tuple(lstms[:2]))
        first = _attend(streams, weights, self.to_common(word).tanh())
        written = self._blend(first, word) + video + self.to_common(question).tanh()
        memory, memory_cell = self.memory(written, tuple(lstms[2:]))
        video = self._blend((first + _attend(streams, weights, memory)) / 2, question)
        return torch.stack([video, question, question_cell, memory, memory_cell])

    def fuse(self, clips: Masked, weights: Tensor, text: Masked) -> Fused:
        values, weights = clips.zeroed(), weights * clips.mask
        streams, questions = values.transpose(1, 2), []
        state = values.new_zeros(5, len(values), self.out_channels)
        for word, real in zip(text.zeroed().unbind(1), text.mask.unbind(1), strict=True):
            state = torch.where(real.unsqueeze(1), self._step(word, state, streams, weights), state)
            questions.append(state[1])
        video, _, question_cell, _, memory_cell = state.unbind()
        pooled = self.to_common(question_cell).tanh() * memory_cell.tanh() * video.tanh()
        seen = Masked(values.flatten(1, 2), (weights > 0).repeat_interleave(2, 1))
        tokens = Masked.cat([seen, text.holding(torch.stack(questions, 1))], 1)
        return Fused(tokens, self.dropout(pooled))
