"""Asking a model about a video."""

import os
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine.dataset import Compose, pseudo_collate
from mmengine.infer import BaseInferencer
from PIL import Image

from mmvqa.checkpoints.loading import LoadedModel, Source, load_model
from mmvqa.config.model_options import Endpoint, ModelOptions
from mmvqa.errors import UserError
from mmvqa.inference.questions import Options, Video, as_records
from mmvqa.inference.text_notes import text_notes
from mmvqa.io.cache.videos import warn_of_flaws
from mmvqa.io.files import file_stamp, make_folder, refuse_overwriting
from mmvqa.io.predictions import Prediction
from mmvqa.io.records import Record, Span, rows_by_video
from mmvqa.io.replies.parser import shown_answer
from mmvqa.io.video.checking import check_video
from mmvqa.messages import printable
from mmvqa.models.pretrained.reader import check_question
from mmvqa.progress import progress
from mmvqa.structures import VQADataSample
from mmvqa.structures.answerer import answer_batch
from mmvqa.visualization.notebook import ShownDict
from mmvqa.visualization.pictures import Illustrator, picture_path, pictures_in, save_picture

BATCH_SIZE = 16
_BATCH_BYTES = 2**28  # A batch that holds this much takes no further video.
# A table can have thousands of questions with a rare word.
_DETAILED_WARNINGS = 10


def _figures(
    records: Sequence[Record], answers: Sequence[Prediction], videos: Sequence[Path | None]
) -> Iterator[tuple[str, Image.Image]]:
    illustrator = Illustrator()
    for record, answer, video in zip(records, answers, videos, strict=True):
        yield f"{record.question} {shown_answer(answer)}", illustrator.draw(record, answer, video)


class VideoQAInferencer(BaseInferencer):
    """Answers questions about videos, with a trained or a pretrained model.

    It takes the four steps of mmengine's inferencers, and returns their dict. It reads a video as
    testing does, but needs neither the dataset nor a filled cache.

    Args:
        checkpoint: A file that training or ``repair`` left, a ``zeroshot_*`` config, or a Hugging
            Face model's name or folder. Or a registered ``Reader``'s name, a name on the
            ``endpoint``, or a function ``(frames, question, options) -> str``.
        features: Precomputed features, as HDF5 files or folders of .npy files. A video is then
            named by its id.
        device: Where to run. By default the GPU, if there is one. ``"auto"`` spreads a chat
            model over all GPUs.
        show_progress: Whether to show a bar while answering.
        evidence: For a pretrained model: whether to look for evidence, or the name of the
            image-text model to look with.
        dtype: For a pretrained model: ``"float32"``, ``"bfloat16"``, ``"float16"`` or
            ``"int8"``. By default the second if the device has it, or else the last where it pays.
        choice: ``"letter"`` shows the options and reads the reply. ``"likelihood"`` scores each,
            and ``"rotations"`` shows them in every rotation.
        frames: The most frames that a model which writes its answers is given.
        prompt: For a chat model or a server: a template with ``{question}``, or an instruction.
        max_new_tokens: The most tokens that a reply may have.
        endpoint: The address of an OpenAI-compatible server.
        decline: Check each question's premise, and set ``declined`` if it is not in the video.
        fps: Give the model this many frames a second, and at most ``frames``.
        subtitles: One video's subtitles, or a folder of them. They are searched for evidence, and
            a chat model or a server reads them.
        frames_as: For a local chat model: ``"video"`` or ``"images"``.
        **search: ``transcribe``, ``speech_model``, ``text_model`` and ``index_frames``, each as
            the flag of that name.

    Example:
        >>> ask = VideoQAInferencer("Salesforce/blip-vqa-base")
        >>> ask("kitchen.mp4", "who is cooking?")["predictions"][0]["prediction"]
        'woman'
    """

    def __init__(
        self,
        checkpoint: Source | LoadedModel,
        *,
        features: str | Path | Sequence[str | Path] | None = None,
        device: str | torch.device | None = None,
        show_progress: bool = True,
        evidence: bool | str = True,
        dtype: str | None = None,
        choice: str | None = None,
        frames: int | None = None,
        prompt: str | None = None,
        max_new_tokens: int | None = None,
        endpoint: str | None = None,
        decline: bool = False,
        fps: float | None = None,
        subtitles: str | Path | None = None,
        frames_as: str | None = None,
        **search: Any,
    ) -> None:
        # Not BaseInferencer's own, which executes a checkpoint's config and loads weights loosely.
        if not isinstance(loaded := checkpoint, LoadedModel):
            server = None if endpoint is None else Endpoint(endpoint)
            how = evidence, dtype, choice, frames, prompt, max_new_tokens, server, decline
            options = ModelOptions(*how, fps, subtitles, frames_as, **search)
            loaded = load_model(loaded, device, options)
            options.require(loaded.options_taken)
        self.loaded = loaded
        files = [features] if isinstance(features, str | os.PathLike) else features or ()
        self.model, self.show_progress = loaded.model, show_progress
        self._by_id = bool(files)
        self.pipeline = self._init_pipeline(loaded, files)
        self._illustrator = Illustrator()
        self._warned: set[str] = set()

    def __call__(
        self,
        video: Video | Sequence[Video],
        question: str | Sequence[str],
        options: Options | None = None,
        *,
        window: Span | None = None,
        batch_size: int = BATCH_SIZE,
        return_vis: bool = False,
        out_dir: str | Path | None = None,
        return_datasamples: bool = False,
    ) -> dict[str, list[Any]]:
        """Answer one question or many. A single video, question or list of options serves for all.

        Each video is read once, wherever its questions stand. The last is kept for the next call.
        Words that the model does not know, or cuts off, get a warning.

        Args:
            video: A video file or a folder of frames; with ``features``, an id. Or a list.
            question: The question, or a list.
            options: For multiple choice, the options, or a list of them per question.
            window: Read only this part of each video: its start and its end, in seconds.
            batch_size: How many questions go through the model at once.
            return_vis: Return each question's evidence picture.
            out_dir: Write the pictures to this folder, as ``00000.png`` and so on.
            return_datasamples: Return ``VQADataSample`` objects in place of dicts.

        Returns:
            ``predictions``: a dict per question, with the fields of ``mmvqa.io.Prediction``. Its
            ``id`` is its place in the list. ``visualization``: a uint8 RGB ``[H, W, 3]`` picture
            per question, or an empty list without ``return_vis``. A notebook shows the pictures.

        Raises:
            UserError: If a question is empty, a video is unreadable, or the options do not suit.
        """
        if batch_size < 1:
            raise UserError(f"batch_size must be at least 1, not {batch_size}.")
        records = self.records(video, question, options, window)
        return self._answer(records, batch_size, return_vis, out_dir, return_datasamples)

    def _answer(
        self,
        records: Sequence[Record],
        batch_size: int,
        return_vis: bool = False,
        out_dir: str | Path | None = None,
        return_datasamples: bool = False,
    ) -> dict[str, list[Any]]:
        by_video = rows_by_video(records)
        for name in () if self._by_id else by_video:
            check_video(name)
            warn_of_flaws([Path(name)])
        if out_dir is not None:
            refuse_overwriting(pictures_in(out_dir), by_video, "folder for the pictures")
            make_folder(out_dir)

        grouped = [records[row] for rows in by_video.values() for row in rows]
        samples: list[VQADataSample] = []
        with progress("Answering", len(records) * self.show_progress, transient=True) as show:
            for batch in self.preprocess(grouped, batch_size):
                samples += self.forward(batch)
                show(len(samples))
        self._warn_of_lost_text(records)
        pictures = self.visualize(grouped, samples, return_vis=return_vis, out_dir=out_dir)
        order = np.argsort([int(record.id) for record in grouped]).tolist()
        samples = [samples[place] for place in order]
        pictures = [pictures[place] for place in order] if return_vis else []
        results = ShownDict(self.postprocess(samples, pictures, return_datasamples))
        answers, paths = [s.prediction for s in samples], [self._path(r.video) for r in records]
        results.figures = partial(_figures, records, answers, paths)
        return results

    def records(
        self,
        video: Video | Sequence[Video],
        question: str | Sequence[str],
        options: Options | None = None,
        window: Span | None = None,
    ) -> list[Record]:
        """Return the questions of a call, or raise a UserError if the model cannot read one."""
        records = as_records(video, question, options, self.loaded.takes_options, window)
        for record in records:
            check_question(self.loaded.reader, record)
        return records

    def _warn_of_lost_text(self, records: Sequence[Record]) -> None:
        for note in (note for record in records for note in text_notes(self.model, record)):
            if note not in self._warned and len(self._warned) >= _DETAILED_WARNINGS:
                warnings.warn("More questions have text that the model cannot read.", stacklevel=4)
                return
            self._warned.add(note)
            warnings.warn(note, stacklevel=4)

    def _init_pipeline(self, loaded: LoadedModel, files: Sequence[str | Path]) -> Compose:
        if loaded.feature_files and not files:
            names = ", ".join(printable(Path(file).name) for file in loaded.feature_files)
            raise UserError(
                f"This model was trained on precomputed features ({names}), so it cannot read a "
                "video. Give such features with --features FILE, and name a video by its id."
            )
        if files:
            loaded.use_features(files)
        return loaded.pipeline()[0]

    def _path(self, video: str) -> Path | None:
        return None if self._by_id else Path(video)

    def _input(self, record: Record) -> Any:
        path = self._path(record.video)
        found = {"filename": str(path), "stamp": file_stamp(path)} if path else {"filename": None}
        return self.pipeline({"record": record, **found})

    def preprocess(self, inputs: Sequence[Record], batch_size: int = 1) -> Iterator[dict[str, Any]]:
        """Yield the model's input for a batch of records at a time."""
        batch: list[Any] = []
        for record in inputs:
            item = self._input(record)
            held = {id(other["inputs"]): other["inputs"].nbytes for other in batch}
            if id(item["inputs"]) not in held and sum(held.values()) > _BATCH_BYTES:
                yield pseudo_collate(batch)
                batch = []
            batch.append(item)
            if len(batch) == batch_size:
                yield pseudo_collate(batch)
                batch = []
        if batch:
            yield pseudo_collate(batch)

    def forward(self, inputs: dict[str, Any]) -> list[VQADataSample]:
        """Answer a batch, with the model's repairs."""
        return answer_batch(self.loaded.answerer(), inputs)

    def visualize(
        self,
        inputs: Sequence[Record],
        preds: Sequence[VQADataSample],
        return_vis: bool = False,
        out_dir: str | Path | None = None,
    ) -> list[np.ndarray]:
        """Draw each answer's evidence, if it is to be returned or written."""
        pictures: list[np.ndarray] = []
        if not return_vis and out_dir is None:
            return pictures
        with progress("Drawing", len(inputs) * self.show_progress, transient=True) as show:
            for done, (record, sample) in enumerate(zip(inputs, preds, strict=True), 1):
                picture = self._illustrator.draw(
                    record, sample.prediction, self._path(record.video)
                )
                if out_dir is not None:
                    save_picture(picture, picture_path(out_dir, int(record.id)))
                if return_vis:
                    pictures.append(np.array(picture))
                show(done)
        return pictures

    def postprocess(
        self,
        preds: Sequence[VQADataSample],
        visualization: list[np.ndarray],
        return_datasamples: bool = False,
    ) -> dict[str, list[Any]]:
        """Return the ``predictions`` and the ``visualization``."""
        predictions = [p if return_datasamples else asdict(p.prediction) for p in preds]
        return {"predictions": predictions, "visualization": visualization}
