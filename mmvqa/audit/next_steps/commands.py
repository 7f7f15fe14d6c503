"""The commands that can be run on one audited model."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mmvqa.audit.next_steps import words
from mmvqa.audit.next_steps.files import Files
from mmvqa.audit.next_steps.question_sets import QuestionSet
from mmvqa.audit.next_steps.words import call, command, flags
from mmvqa.audit.probing.models import reads_videos
from mmvqa.audit.settings import Settings
from mmvqa.checkpoints.loading import LoadedModel
from mmvqa.io.records import Record

_BASES = {
    "igv-sparse": "igv/igv-sparse_gcn-small_custom.py",
    "confounder": "confounder/confounder_gcn-small_msrvtt.py",
}
_TRAINING_CONFIG = """\
# Written by mmvqa audit. A tenth of the training videos is kept for validation.
_base_ = "mmvqa::{base}"

model = dict(head=dict(_delete_=True, type="auto"))
_dataset = dict(type="mmvqa.VideoQADataset", data_root={root!r})
_train = dict(_dataset, ann_file={train!r}, video_dir={train_videos!r})
train_dataloader = dict(dataset=dict(_train, video_range=(0, 0.9)))
val_dataloader = dict(dataset=dict(_train, video_range=(0.9, 1)))
test_dataloader = dict(dataset=dict(_dataset, ann_file={test!r}, video_dir={test_videos!r}))
"""


@dataclass(frozen=True)
class Commands:
    """Commands that ask a model as the audit did. For a function, they are calls in Python."""

    name: str
    model: LoadedModel
    settings: Settings
    files: Files

    @property
    def is_function(self) -> bool:
        return self.model.describe()["kind"] == "function"

    def _options(self, **changes: Any) -> dict[str, Any]:
        options, taken = self.settings.options, self.model.options_taken - {"endpoint"}
        is_server = "endpoint" in self.model.describe()
        found = words.set_options(options, taken | {"endpoint"} if is_server else taken)
        return (
            found | (words.plain_frames(options) if is_server or self.is_function else {}) | changes
        )

    def _source(self) -> str:
        name = self.model.name
        return words.word(Path(name)) if name.startswith("-") else name

    def _flags(self, **changes: Any) -> list[str]:
        features = list(self.settings.features) if self.model.feature_files else []
        others = flags(features=features, imports=list(self.settings.imports))
        return words.model_flags(self._options(**changes)) + others

    def _run(self, verb: str, questions: QuestionSet, changes: dict[str, Any], **more: Any) -> str:
        file = questions.written(self.files, reads_videos(self.model))
        if not self.is_function:
            model = self._source(), *self._flags(**changes)
            return command(verb, *model, *file.flags, *flags(**more))
        function = words.variable(self.model.name)
        first = f"{{{self.name!r}: {function}}}" if verb == "audit" else function
        data = {"ann": file.ann, "videos": file.videos, "ann_options": file.settings}
        return call(verb, first, **data, **self._options(**changes), **more)

    def repair(self, questions: QuestionSet) -> str:
        name = self.name.removesuffix(".json").removesuffix(".repaired")
        return self._run("repair", questions, {}, out=self.files.path(name, ".repaired.json", ""))

    def audit(self, questions: QuestionSet, limit: int | None = None, **changes: Any) -> str:
        """``changes`` are to the model's options."""
        name = "-".join([self.name, questions.name, *(f"{k}-{v}" for k, v in changes.items())])
        more = {"limit": limit, "scenes": self.settings.scenes, "out": self.files.path(name, "")}
        return self._run("audit", questions, changes, **more)

    def show_evidence(self, record: Record, video: Path | None) -> str:
        source = video if reads_videos(self.model) else record.video
        shown = () if self.model.takes_options is False else record.options or ()
        # A text that starts with a hyphen is not taken for a flag if it holds a space.
        question, *options = (
            f"{text} " if text.startswith("-") else text for text in (record.question, *shown)
        )
        pictures = self.files.path(f"{self.name}-evidence", "")
        more = self._flags() + flags(options=options, window=record.window, show_dir=pictures)
        if words.word(source).startswith("-"):  # As YouTube's ids can.
            return command("ask", *more, "--", self._source(), source, question)
        return command("ask", self._source(), source, question, *more)

    def train(self, method: str, training: QuestionSet, audited: QuestionSet) -> str:
        """Write the config of a small model for the same questions, and return its command."""
        paths: dict[str, str | None] = {}
        for split, questions in (("train", training), ("test", audited)):
            # A dataset looks for its videos by other rules than --videos, so the file has paths.
            file = self.files.with_paths(questions.name, questions.split, reads_videos(self.model))
            paths[split] = str(file.ann.absolute())
            paths[f"{split}_videos"] = str(file.videos.absolute()) if file.videos else None
        root, features = str(self.files.out.absolute()), list(self.model.feature_files)
        text = _TRAINING_CONFIG.format(base=_BASES[method], root=root, **paths)
        name = method + "-features" * bool(features)
        config, folder = self.files.write(name, ".py", text), self.files.path(name, "")
        return command("train", config, *flags(features=features, work_dir=folder))
