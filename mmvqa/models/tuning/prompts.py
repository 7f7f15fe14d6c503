"""Questions and replies as a pretrained model's tokens."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any

import torch
from torch import Tensor

from mmvqa.io.records import Record
from mmvqa.models.encoders.text import Text, TextEncoder
from mmvqa.models.heads.answer import options_of
from mmvqa.models.preprocessor import VQAPreprocessor, answerable, padded_options
from mmvqa.models.pretrained.decoding import padded_tokens
from mmvqa.models.pretrained.hub_reader import HubReader
from mmvqa.models.pretrained.prompts import reply_for
from mmvqa.models.pretrained.reader import Reply, question_for
from mmvqa.structures import Masked
from mmvqa.structures.batch import NO_LABEL


@dataclass(frozen=True, slots=True)
class Prompts(Masked):
    """B bare questions, and the replies that are to be scored.

    Attributes:
        replies: The tokens of each of the ``B * O`` options, or of each answer in
            training. None where the model is to write the reply.
        first_tokens: ``[C]``, what the batch's open answers start with. Each is a class.
        written: The model's own replies, once its head has written them.
        reader: The model that writes them.
        stems: The starts that they share, as ``PackedDecoder`` takes them.
    """

    replies: list[list[int]] | None = None
    first_tokens: Tensor | None = None
    reader: HubReader | None = None
    written: list[Reply] = field(default_factory=list)
    stems: list[tuple[int, int]] | None = None


class PromptEncoder(TextEncoder):
    """A reader's own tokenizer and word embeddings. Their weights are the backbone's."""

    def __init__(self, reader: HubReader, embedding: torch.nn.Embedding, choice: bool) -> None:
        super().__init__()
        self._prompt, self._embed = reader.prompt_tokens, embedding.forward
        self.choice, self.out_channels = choice, embedding.embedding_dim

    def tokenize(self, texts: Sequence[Text], device: torch.device) -> Masked:
        return padded_tokens([self._prompt(str(text), self.choice) for text in texts], device)

    def forward(self, tokens: Masked) -> Masked:
        return tokens.holding(self._embed(tokens.values).float())


class ReplyPreprocessor(VQAPreprocessor):
    """Tokenizes the answers and the options as replies, which the model scores.

    Args:
        reader: The model that replies.
        encoder: Its questions' encoder.
        **kwargs: The optional arguments of ``VQAPreprocessor``.
    """

    def __init__(self, reader: HubReader, encoder: PromptEncoder, **kwargs: Any) -> None:
        label = attrgetter("answer_index")
        super().__init__(encoder.tokenize, label, encoder.choice, **kwargs)
        self._reader = (reader,)  # In a tuple, since its weights are the backbone's.

    def _answer_tokens(self, record: Record) -> list[int]:
        (reader,), index = self._reader, record.answer_index
        if reader.choice == "letter" and record.options and index is not None:
            return reader.reply_tokens(reply_for(record.options, index), False)
        return reader.reply_tokens(record.answer or "", False)

    def texts(self, records: Sequence[Record], training: bool) -> dict[str, Any]:
        (reader,), scored = self._reader, self.reads_options
        asked = (question_for(reader, record, scored) for record in records)
        questions = padded_tokens((reader.prompt_tokens(q, scored) for q in asked), self.device)
        replies = first_tokens = answer_mask = None
        labels = torch.full((len(records),), NO_LABEL)
        if scored:
            options, answer_mask = padded_options([options_of(record) for record in records])
            replies = [reader.reply_tokens(option or "-", True) for option in options]
            labels, answer_mask = self.labels(records), answerable(records, answer_mask)
        elif training:
            replies = list(map(self._answer_tokens, records))
            starts = questions.values.new_tensor([reply[0] for reply in replies])
            first_tokens, labels = starts.unique(return_inverse=True)
        prompts = Prompts(questions.values, questions.mask, replies, first_tokens, reader)
        return {"question": prompts, "options": None, "answer_mask": answer_mask, "labels": labels}
