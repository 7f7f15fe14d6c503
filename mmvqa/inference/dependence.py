"""Whether one answer depends on its evidence, and on the video at all."""

from dataclasses import dataclass

from mmvqa.errors import UserError
from mmvqa.inference.inferencer import VideoQAInferencer
from mmvqa.io.predictions import Prediction, chosen_clips
from mmvqa.io.records import Record, canonical_answer
from mmvqa.messages import quoted
from mmvqa.structures.answerer import ModelInput
from mmvqa.visualization.pictures import is_still


@dataclass(frozen=True)
class Dependence:
    """What a model says to one question.

    Attributes:
        answer: From the video as it is.
        no_video: With every clip blank.
        no_evidence: From the clips that it did not mark. None unless it marked some, and not all.
    """

    answer: Prediction
    no_video: Prediction
    no_evidence: Prediction | None

    def _changes(self, other: Prediction) -> bool:
        texts = {canonical_answer(found.prediction or "") for found in (self.answer, other)}
        return len(texts) > 1

    @property
    def sentence(self) -> str:
        same, blind = quoted(self.answer.prediction), quoted(self.no_video.prediction)
        needs_video = self._changes(self.no_video)
        if self.no_evidence is None:
            if needs_video:
                return f"The answer depends on the video: with none, the model says {blind}."
            return f"The answer does not depend on the video: with none, it is still {same}."
        rest = quoted(self.no_evidence.prediction)
        match self._changes(self.no_evidence), needs_video:
            case True, True:
                return (
                    f"The answer depends on the marked clips: without them the model says {rest}, "
                    f"and with no video {blind}."
                )
            case True, False:
                return (
                    f"The answer may be a guess from the question: without the marked clips the "
                    f"model says {rest}, but with no video it says {same} again."
                )
            case False, True:
                return (
                    f"The answer depends on the video, but not on the marked clips: without them "
                    f"it is still {same}, and with no video the model says {blind}."
                )
        return (
            "The answer depends on neither the marked clips nor the video: without them, and with "
            f"no video, it is still {same}."
        )


def check_answer(ask: VideoQAInferencer, record: Record) -> Dependence:
    """Ask a question as it is, with no video, and with its evidence removed."""
    (batch,), model = ask.preprocess([record]), ask.loaded.answerer()
    (sample,), (clips,) = batch["data_samples"], batch["inputs"]

    def answer_from(keep: list[bool] | None) -> Prediction:
        (found,) = model.answer([ModelInput(sample, clips, keep)])
        if found.error and not found.has_answer:
            raise UserError(found.error)
        return found

    answer = answer_from(None)
    rest = [not is_chosen for is_chosen in chosen_clips(answer) or ()]
    has_rest = any(rest) and not is_still(answer)
    blind = answer_from([False] * len(clips))
    return Dependence(answer, blind, answer_from(rest) if has_rest else None)
