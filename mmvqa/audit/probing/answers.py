"""What one model said."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from mmvqa.io.predictions import Prediction
from mmvqa.io.records import Record


@dataclass
class Answers:
    """A model's answers, in the order of the audited questions. None is a failed request.

    Attributes:
        records: The questions as the model got them. A wrapper may have added spans.
        predictions: Its ordinary answers.
        probes: Its answers under each change of the video, by the change's name.
        queries: The answers of its ``"text"`` and ``"video"`` queries, if it has any.
        rotations: For each question, its answers with the options rotated by 1, 2, ... places.
        skipped: Why it could not have each of the other probes.
    """

    records: list[Record]
    predictions: list[Prediction]
    probes: dict[str, list[Prediction | None]] = field(default_factory=dict)
    queries: dict[str, list[Prediction]] = field(default_factory=dict)
    rotations: list[list[Prediction | None]] | None = None
    skipped: dict[str, str] = field(default_factory=dict)

    def among(self, rows: Sequence[int]) -> "Answers":
        """Return the answers to some of the questions."""
        return Answers(
            [self.records[row] for row in rows],
            [self.predictions[row] for row in rows],
            {name: [own[row] for row in rows] for name, own in self.probes.items()},
            {name: [own[row] for row in rows] for name, own in self.queries.items()},
            self.rotations and [self.rotations[row] for row in rows],
            self.skipped,
        )

    def respell(self, spelling: Callable[[Record, str], str]) -> None:
        """Change the text of every answer to an open question."""
        every: list[Sequence[Prediction | None]] = [self.predictions, *self.probes.values()]
        for found in every:
            for record, own in zip(self.records, found, strict=True):
                if own and own.prediction and not record.options:
                    own.prediction = spelling(record, own.prediction)
