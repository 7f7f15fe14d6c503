"""How each benchmark lays out its files."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from mmvqa.io.tables.nesting import Nesting

ANSWER_FORMS = ("text", "letter", "from0", "from1")


@dataclass(frozen=True)
class Join:
    """A second file with the answers, beside the questions'.

    Attributes:
        questions: How the name of the questions' file ends, before its extension.
        answers: The same for the answers' file.
        on: The column that both have.
        nesting: Where the answers' rows are, unless they are a plain list.
        subset: Whether only some questions have a published answer. The others are left out.
    """

    questions: str
    answers: str
    on: str
    nesting: Nesting | None = None
    subset: bool = False


@dataclass(frozen=True)
class Layout:
    """What a kind of file looks like, and what its columns mean.

    Attributes:
        name: Its name for ``--layout``. The forms of one benchmark share it.
        marks: The columns that such a file has, once it is unnested.
        without: The columns that it never has.
        lists: The columns whose cells are lists.
        patterns: What every cell of a field, or else of a column, starts with. A group named
            ``video``, ``task`` or ``pair`` is that field, and one named ``type`` is the type of a
            row that has none.
        nesting: Where the rows are, unless they are a plain list.
        join: Where the answers are, if the file has none.
        columns: Each field's columns, where not the usual ones. The first that is there counts.
        ids_within_video: Whether ids start again for each video. They become ``{video}_{id}``.
        answer_as: How an answer names its option. It wins where several ways fit.
        retyped: Whether some copies have the option's text in its place. Then it does not win.
        option_text: The key of an option's text, where options are objects.
        blanks: What stands for an empty cell in a field.
        types: Names for the types that the file gives as codes.
    """

    name: str
    marks: Sequence[str] = ()
    without: Sequence[str] = ()
    lists: Sequence[str] = ()
    patterns: Mapping[str, str] = field(default_factory=dict)
    nesting: Nesting | None = None
    join: Join | None = None
    columns: Mapping[str, Sequence[str]] = field(default_factory=dict)
    ids_within_video: bool = False
    answer_as: str | None = None
    retyped: bool = False
    option_text: str | None = None
    blanks: Mapping[str, str] = field(default_factory=dict)
    types: Mapping[str, str] = field(default_factory=dict)


USUAL_COLUMNS: Mapping[str, Sequence[str]] = {
    "id": ["id", "question_id", "qid"],
    "video": [
        "video",
        "gif_name",
        "video_id",
        "video_name",
        "video_path",
        "video_file",
        "filename",
    ],
    "question": ["question", "questions", "question_text"],
    "answer": ["answer", "answers", "correct_answer"],
    "options": ["options", "choices", "candidates"],
    "type": ["type", "question_type", "answer_type"],
    "spans": ["spans", "span", "relevant_windows"],
    "start": ["start", "start_time", "span_start"],
    "end": ["end", "end_time", "span_end"],
    "window": ["window"],
    "window_start": ["window_start"],
    "window_end": ["window_end"],
    "duration": [],  # Under that name, a table may as well have the length of its span.
    "task": [],
    "pair": [],
    "source": ["source_video"],
    "subtitle_file": ["subtitle_file"],
    "subtitle_offset": ["subtitle_offset"],
}

# In these files, start and end trim the video. They are not evidence.
_TRIMMED = {"window_start": ["start"], "window_end": ["end"]}
_TRIMMED |= {name: list(USUAL_COLUMNS[name][1:]) for name in ("start", "end")}


def _numbered(names: str) -> dict[str, str]:
    return {str(number): name for number, name in enumerate(names.split())}


_FIRST_WORD = r"(?i)(?P<type>what|who|how|when|where)(?:\s|\Z)"
_MSVD = Layout("msvd", ["video_id", "id"], patterns={"video": r"\d+\Z", "question": _FIRST_WORD})
_SPELLED_OUT = {"video": r"video(?P<video>0|[1-9]\d*)(?:\.mp4)?\Z", "question": _FIRST_WORD}
_NEXT = Layout(
    "nextqa",
    ["qid", "frame_count"],
    without=["id", "question_id"],
    patterns={"id": r"\d+\Z"},
    ids_within_video=True,
    answer_as="from0",
    retyped=True,
)
_VIDEO_MME = Layout(
    "videomme",
    ["duration", "sub_category", "task_type"],
    without=["type"],
    nesting=["*", "questions", "*"],
    columns={"video": ["video", "videoID"], "type": ["duration"]},
    answer_as="letter",
)
_EGOSCHEMA = Layout(
    "egoschema",
    ["q_uid"],
    without=["video"],
    join=Join("questions", "subset_answers", "q_uid", ["{q_uid}", "=answer"], subset=True),
    columns={"id": ["q_uid", "video_idx"], "video": ["q_uid", "video_idx"], "options": ["option"]},
    answer_as="from0",
)
_MLVU = Layout(
    "mlvu",
    ["duration", "candidates", "question_type"],
    columns={"task": ["question_type"]},
    answer_as="text",
)
_MVBENCH = Layout(
    "mvbench",
    ["video", "candidates"],
    without=["id", "qid"],
    lists=["candidates"],
    columns={
        "type": [*USUAL_COLUMNS["type"], "task_type"],
        "task": ["task_type", "task"],
        **_TRIMMED,
    },
    answer_as="text",
)
_LONG_VIDEO_BENCH = Layout(
    "longvideobench",
    ["video_id", "video_path", "correct_choice", "id"],
    columns={
        "video": ["video_path"],
        "answer": ["correct_choice"],
        "type": ["question_category"],
        "subtitle_file": ["subtitle_path"],
        "subtitle_offset": ["starting_timestamp_for_subtitles"],
    },
    answer_as="from0",
    blanks={"options": "N/A", "answer": "-1"},
)
_PERCEPTION = Layout(
    "perception",
    ["video_name", "options", "area"],
    without=["answer"],
    nesting=["{video_name}", "mc_question", "*"],
    columns={"answer": ["answer_id"], "type": ["area"]},
    ids_within_video=True,
    answer_as="from0",
    blanks={"answer": "-1"},
)
_TEMPCOMPASS = Layout(
    "tempcompass",
    ["video_id", "dim"],
    without=["type"],
    nesting=["{video_id}", "{dim}", "*"],
    columns={"answer": ["answer", "gt-answer"], "type": ["dim"], "task": ["task_type"]},
    answer_as="letter",
)

# The first that fits a file is its layout.
LAYOUTS = (
    Layout(
        "tgif",
        patterns={"id": r"(?P<type>ACTION|TRANS|COUNT|FRAMEQA)\d+\Z"},
        # Despite its name, vid_id identifies the question.
        columns={"id": [*USUAL_COLUMNS["id"], "vid_id"]},
        answer_as="from0",
        types={"trans": "transition", "frameqa": "frame"}
        | _numbered("object number color location"),
    ),
    Layout(
        "frozenbilm",
        ["qid", "video_id", "a0", "answer_id"],
        without=["answer"],
        columns={"answer": ["answer_id"], **_TRIMMED},
        ids_within_video=True,
        answer_as="from0",
    ),
    Layout(
        "tvqa",
        ["vid_name", "q", "a0"],
        columns={
            "video": ["vid_name"],
            "question": ["q"],
            "answer": ["answer_idx"],
            "type": ["show_name"],
            "spans": ["ts"],
        },
        answer_as="from0",
        blanks={"spans": "NaN-NaN"},
    ),
    _NEXT,
    replace(_NEXT, marks=["qid", "a0"]),
    replace(_MSVD, marks=["video_id", "answer_type"], patterns=_SPELLED_OUT),  # ClipBERT
    replace(_MSVD, marks=["video", "question_id"], patterns=_SPELLED_OUT),  # MMAction2
    replace(  # HQGA, whose type is the video's category
        _MSVD,
        marks=["video", "qid", "type"],
        without=["id", "question_id"],
        patterns={**_MSVD.patterns, "type": r"\d+\Z"},
        columns={"type": []},
    ),
    replace(_MSVD, marks=["video", "qid"]),
    _MSVD,
    Layout(
        "activitynet",
        ["video_name", "question_id"],
        patterns={"id": r"v_.+_\d+\Z"},
        join=Join("q", "a", "question_id"),
        types=_numbered("motion spatial temporal yes/no color object location number other"),
    ),
    Layout(
        "star",
        ["video_id", "question_id", "choices"],
        patterns={"id": r"(?P<type>Interaction|Sequence|Prediction|Feasibility)_T\d+_\d+\Z"},
        columns=_TRIMMED,
        answer_as="text",
        option_text="choice",
    ),
    _VIDEO_MME,
    _EGOSCHEMA,
    replace(_EGOSCHEMA, marks=["video_idx", "option"], join=None),
    _LONG_VIDEO_BENCH,
    replace(_LONG_VIDEO_BENCH, marks=["video_path", "question_category", "duration_group"]),
    _PERCEPTION,
    replace(_PERCEPTION, marks=["video_name", "options", "answer_id"]),
    replace(_PERCEPTION, marks=["in mc_question"]),
    _TEMPCOMPASS,
    replace(_TEMPCOMPASS, marks=["video", "dim", "candidates"]),  # VLMEvalKit
    _MLVU,
    replace(
        _MLVU,
        marks=["duration", "candidates", "task_type"],
        columns={"type": ["task_type"], "task": ["task_type"]},
    ),
    # Only two of TVBench's files differ from MVBench's. One has STAR's ids, and the question_id
    # of the other is a kind of question.
    replace(
        _MVBENCH,
        name="tvbench",
        marks=[*_MVBENCH.marks, "is_seq"],
        columns={**_MVBENCH.columns, "id": []},
    ),
    replace(_MVBENCH, name="tvbench", patterns={"id": r"Sequence_T\d+_\d+\Z"}),
    _MVBENCH,
    Layout(
        "vinoground",
        ["idx", "GT"],
        without=["answer", *USUAL_COLUMNS["id"]],
        patterns={"idx": r"(?P<pair>\d+)_(?:pos|neg)\Z"},
        columns={"id": ["idx"], "answer": ["GT"]},
        answer_as="letter",
    ),
    Layout(
        "vsibench",
        ["scene_name", "ground_truth"],
        columns={"video": ["scene_name"], "answer": ["ground_truth"]},
        answer_as="letter",
    ),
    Layout(
        "videochatgpt",
        ["video_name", "Q", "A"],
        without=["question", "B"],
        columns={"question": ["Q"], "answer": ["A"]},
    ),
    Layout(
        "qvhighlights",
        ["qid", "query", "vid"],
        without=[*USUAL_COLUMNS["video"], *USUAL_COLUMNS["question"]],
        columns={"video": ["vid"], "question": ["query"], "duration": ["duration"]},
    ),
    Layout(
        "llava",
        ["in conversations"],
        nesting=["*", "conversations", "<turns>"],
        columns={"id": []},  # It is the conversation's, and often the video's.
    ),
    Layout("table"),
)
