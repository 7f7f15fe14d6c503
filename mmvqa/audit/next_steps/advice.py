"""Choosing what to do about each flag and warning. No step promises a cure."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from mmvqa.audit.measures.figures import ModelFigures
from mmvqa.audit.next_steps.commands import Commands
from mmvqa.audit.next_steps.files import Files
from mmvqa.audit.next_steps.question_sets import VIDEOS_TO_REPAIR, QuestionSet, QuestionSets
from mmvqa.audit.next_steps.words import command, flags
from mmvqa.audit.probing.answers import Answers
from mmvqa.audit.probing.models import Subject
from mmvqa.audit.report.findings import Finding
from mmvqa.audit.report.phrases import FLAGS
from mmvqa.checkpoints.loading import LoadedModel
from mmvqa.config.model_options import MAX_FRAMES
from mmvqa.evaluation.sources import source_of

Step = tuple[str, str]
"""A sentence, and the command that it leads to."""

_REPAIRS = {
    "position": "Try the repairs, such as rotating the options",
    "rotation": "Try the repairs, such as rotating the options",
    "calibration": "Try the repairs, which calibrate its confidence",
    "evidence": "Try the repairs, which set its evidence against evenly spaced frames",
    "accuracy": "Try the repairs, such as other ways to choose an option",
}
# The method that is built against each weakness, and its class.
_METHODS = {"scene": ("igv-sparse", "SparseIGV")} | dict.fromkeys(
    ("wording", "frequency", "tail"), ("confounder", "Confounder")
)
_VIDEOS_TO_TRAIN = 30
_MORE_VIDEOS = 4


@dataclass(frozen=True)
class _Advisor:
    """The steps for one model. Those that do not suit it return None."""

    figures: ModelFigures
    answers: Answers
    commands: Commands | None
    sets: QuestionSets
    files: Files

    def _score(self, questions: QuestionSet) -> str:
        dump = self.files.answers(self.figures.name, self.answers.records, self.answers.predictions)
        return command("score", dump, *questions.written(self.files, False).flags)

    def _repair(self, commands: Commands, topic: str) -> Step:
        sentence = _REPAIRS[topic]
        if commands.model.repairs:
            sentence = "It is repaired already, so fit its repairs anew"
        if questions := self.sets.to_fit(commands.model):
            sentence += f"; this fits on {questions.label}, and writes a MODEL to audit beside it."
        elif len(set(map(source_of, self.sets.data.audited.records))) < VIDEOS_TO_REPAIR:
            sentence = "There are too few videos to fit a repair, so add some, and score these."
            return self._more_videos(commands) or (sentence, self._score(self.sets.audited))
        else:
            sentence += (
                "; this writes a MODEL to audit beside it, though figures on the same questions "
                "are then optimistic."
            )
        return sentence, commands.repair(questions or self.sets.audited)

    def _is_asked_as_audited(self, commands: Commands) -> bool:
        """A file of questions leads to the plain videos, and not to those a dataset makes up."""
        return commands.model.name not in self.sets.data.wrappers

    def _frames(self, commands: Commands, level: str) -> Step | None:
        if not (commands.model.is_zero_shot and "frames" in commands.model.options_taken):
            return None
        now = commands.model.config["model"].get("num_frames", 4)
        if level == "shortcut" or self.figures.probes["one_frame"].change.low > 0:
            frames, sentence = 1, "It makes poor use of several frames, so audit it with just one."
        else:
            frames = min(2 * now, MAX_FRAMES)
            sentence = f"It gets {now} at most, so see whether it gains from {frames} frames."
        return (
            None if frames == now else (sentence, commands.audit(self.sets.audited, frames=frames))
        )

    def _more_videos(self, commands: Commands) -> Step | None:
        limit, whole = self.sets.settings.limit, self.sets.everything
        if limit is None or limit >= len(whole.split.videos):
            return None
        sentence = "The sample may be too small to tell, so audit more videos."
        return sentence, commands.audit(whole, _MORE_VIDEOS * limit)

    def _evidence(self, commands: Commands) -> Step:
        audited = self.sets.data.audited
        record = self.sets.hard().split.records[0]
        sentence = "Look at the clips that it picks for a question, before you rely on them."
        return sentence, commands.show_evidence(record, audited.videos[record.video])

    def _train(self, commands: Commands, topic: str) -> Step | None:
        (method, kind), training, model = _METHODS[topic], self.sets.training, commands.model
        if model.is_zero_shot or kind in model.config["model"]["type"] or training is None:
            return None
        if len(training.split.videos) < _VIDEOS_TO_TRAIN or not self.sets.is_usable(
            training, model
        ):
            return None
        sentence = (
            f"Training with {method} may lessen this, so train a small model on the same "
            "questions, and audit the two together."
        )
        return sentence, commands.train(method, training, self.sets.audited)

    def _by_asking(self, commands: Commands, topic: str, level: str) -> Step | None:
        model = commands.model
        if topic in ("position", "rotation", "calibration"):
            return self._repair(commands, topic)
        if topic == "evidence" and model.is_zero_shot and model.reader:
            return self._repair(commands, topic)
        if topic in ("evidence", "grounding"):
            return self._evidence(commands)
        if not self._is_asked_as_audited(commands):
            return None
        if topic == "frames":
            return self._frames(commands, level)
        if topic == "accuracy":
            can_gain = model.reader and self.figures.positions
            return self._more_videos(commands) or (
                self._repair(commands, topic) if can_gain else None
            )
        return self._train(commands, topic) if topic in _METHODS else None

    def on_questions(self, questions: QuestionSet, reason: str) -> Step:
        """Probe the model on them or, if it cannot be asked, score the answers that it gave."""
        if self.commands and self._is_asked_as_audited(self.commands):
            return f"{reason}, so audit it on {questions.label}.", self.commands.audit(questions)
        return f"{reason}, so score it on {questions.label}.", self._score(questions)

    def step(self, topic: str, level: str) -> Step:
        if self.commands and (found := self._by_asking(self.commands, topic, level)):
            return found
        live = "A file cannot be repaired, so give the live model to `mmvqa repair` if you can"
        if topic == "position":
            sentence = f"{live}; until then, report its accuracy by the right option's place."
            return sentence, self._score(self.sets.by_place)
        sentences = {
            "calibration": f"{live}; until then, go by its accuracy for each type of question.",
            "spelling": "Report accuracy_normalized beside accuracy, and see what it writes.",
            "accuracy": "See which types of question it fails, and if its replies are misread.",
        }
        if topic in sentences:
            return sentences[topic], self._score(self.sets.audited)
        return self.on_questions(self.sets.hard(topic), "No repair addresses this")

    def how_to_decline(self) -> str:
        """Return a sentence for a model that never declines, and could."""
        found, commands = self.figures.declining, self.commands
        if not (found and found.never and commands):
            return ""
        model, options = commands.model, commands.settings.options
        if not (model.is_zero_shot and model.reader) or options.decline:
            return ""
        how = "`mmvqa.apis.repair(..., decline=True)`" if commands.is_function else "--decline"
        return f" With {how}, it checks each question's premise first."


def _on_the_data(
    topic: str, advisors: Sequence[_Advisor], sets: QuestionSets, files: Files
) -> Step:
    inflated, questions = (
        "accuracy",
        {"time_words": sets.untimed, "overlap": sets.unseen}.get(topic),
    )
    if topic not in ("time_words", "overlap"):
        # For a wording, the blind model's errors leave out more than any single word gives away.
        questions = sets.hard(topic if advisors or topic == "scene" else None)
    if topic == "time_words":
        inflated, advisors = "grounding scores", [a for a in advisors if a.figures.grounding]
    if advisors and questions:
        reason = f"This can inflate the {inflated} of {advisors[0].figures.name}"
        return advisors[0].on_questions(questions, reason)
    questions = questions or sets.audited
    sentence = f"Score models on {questions.label} too, once you have checked those for shortcuts."
    if topic == "time_words":
        sentence = f"Report grounding on {questions.label} separately, as `mmvqa score` does."
    if questions == sets.audited:
        sentence = "No question is free of it, so add some that are, and audit again."
    more = flags(scenes=sets.settings.scenes, out=files.path(questions.name, ""))
    return sentence, command("audit", *questions.written(files, True).flags, *more)


def with_next_steps(
    findings: Sequence[Finding],
    subjects: Mapping[str, Subject],
    answers: Mapping[str, Answers],
    sets: QuestionSets,
    files: Files,
) -> list[Finding]:
    """Give each flag and warning its next step, and write the files that those read."""
    advisors = {}
    for figures in sets.figures.models:
        name, commands = figures.name, None
        if isinstance(model := subjects[name], LoadedModel):
            commands = Commands(name, model, sets.settings, files)
        advisors[name] = _Advisor(figures, answers[name], commands, sets, files)

    def advised(finding: Finding) -> Finding:
        advisor = None if finding.model is None else advisors[finding.model]
        if advisor and finding.topic == "declining":
            return replace(finding, detail=finding.detail + advisor.how_to_decline())
        if finding.level not in FLAGS:
            return finding
        if advisor:
            sentence, text = advisor.step(finding.topic, finding.level)
        else:
            sentence, text = _on_the_data(finding.topic, list(advisors.values()), sets, files)
        return replace(finding, next_step=sentence, command=text)

    return list(map(advised, findings))
