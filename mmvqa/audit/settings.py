"""What an audit is given, and the files that it writes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mmvqa.config.model_options import ModelOptions
from mmvqa.errors import UserError
from mmvqa.io.prediction_files.opening import PredictionSettings

FIGURES, REPORT, HARD = "audit.json", "report.html", "hard.jsonl"


@dataclass(frozen=True)
class Settings:
    """What to audit on, and how. Each is the flag of ``mmvqa audit`` with that name."""

    ann: Path | None = None
    videos: Path | None = None
    train_ann: Path | None = None
    data_root: Path | None = None
    split: str | None = None
    limit: int | None = None
    scenes: str | None = None
    features: Sequence[Path] = ()
    imports: Sequence[str] = ()
    options: ModelOptions = field(default_factory=ModelOptions)
    ann_options: Mapping[str, Any] = field(default_factory=dict)
    prediction_options: PredictionSettings | None = None

    def __post_init__(self) -> None:
        if self.limit is not None and self.limit < 1:
            raise UserError(f"--limit is a number of videos, and cannot be {self.limit}.")
        if self.data_root and self.videos:
            raise UserError("Give --data-root DIR or --videos DIR, not both.")
        if self.split and not self.data_root:
            raise UserError("--split needs --data-root DIR.")
