"""Questions and replies as a pretrained model's tokens."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from mmvqa.io.records import Record
from mmvqa.models.encoders.text import Text, TextEncoder
from mmvqa.models.heads.answer import options_of
from mmvqa.models.preprocessor import VQAPreprocessor, answerable, padded_options
from mmvqa.models.pretrained.reader import Reader
from mmvqa.structures import Masked
from mmvqa.structures.batch import NO_LABEL


@dataclass(frozen=True, slots=True)
class Prompts(Masked):
    """B bare questions, and the replies that are to be scored.

    Attributes:
        replies: The tokens ``[B * O, T]`` of each option, or of an open question's answer in
            training. None where the model is to write the reply.
        first_tokens: ``[C]``, what the batch's open answers start with. Each is a class.
        written: The model's own replies, once its head has written them.
    """

    replies: Masked | None = None
    first_tokens: Tensor | None = None
    written: list[str] = field(default_factory=list)


def padded_tokens(rows: Sequence[Sequence[int]], device: torch.device) -> Masked:
    return Masked.pad([torch.tensor(row, dtype=torch.long) for row in rows]).to(device)


class PromptEncoder(TextEncoder):
    """A reader's own tokenizer and word embeddings. Their weights are the backbone's."""

    def __init__(self, reader: Reader, embedding: torch.nn.Embedding, choice: bool) -> None:
        super().__init__()
        self._prompt, self._embed = reader.prompt_tokens, embedding.forward
        self.choice, self.out_channels = choice, embedding.embedding_dim

    def tokenize(self, texts: Sequence[Text], device: torch.device) -> Masked:
        return padded_tokens([self._prompt(str(text), self.choice) for text in texts], device)

    def forward(self, tokens: Masked) -> Masked:
        return tokens.holding(self._embed(tokens.values))


class ReplyPreprocessor(VQAPreprocessor):
    """Tokenizes the answers and the options as replies, which the model scores.

    Args:
        reader: The model that replies.
        encoder: Its questions' encoder.
        **kwargs: The optional arguments of ``VQAPreprocessor``.
    """

    def __init__(self, reader: Reader, encoder: PromptEncoder, **kwargs: Any) -> None:
        super().__init__(encoder.tokenize, lambda own: own.answer_index, encoder.choice, **kwargs)
        self._reply = reader.reply_tokens

    def texts(self, records: Sequence[Record], training: bool) -> dict[str, Any]:
        questions = self.tokenize([record.question for record in records], self.device)
        replies = first_tokens = answer_mask = None
        labels = torch.full((len(records),), NO_LABEL)
        if self.reads_options:
            options, answer_mask = padded_options([options_of(record) for record in records])
            replies = padded_tokens([self._reply(own or "-", True) for own in options], self.device)
            labels, answer_mask = self.labels(records), answerable(records, answer_mask)
        elif training:
            rows = [self._reply(record.answer or "", False) for record in records]
            replies = padded_tokens(rows, self.device)
            first_tokens, labels = replies.values[:, 0].unique(return_inverse=True)
        prompts = Prompts(questions.values, questions.mask, replies, first_tokens)
        return {"question": prompts, "options": None, "answer_mask": answer_mask, "labels": labels}
