"""What one model said."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from mmvqa.io.predictions import Prediction
from mmvqa.io.records import Record


@dataclass
class Answers:
    """A model's answers, in the order of the audited questions. None is one that failed.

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
            {name: [found[row] for row in rows] for name, found in self.probes.items()},
            {name: [found[row] for row in rows] for name, found in self.queries.items()},
            self.rotations and [self.rotations[row] for row in rows],
            self.skipped,
        )
