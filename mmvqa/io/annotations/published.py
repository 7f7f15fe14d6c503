"""The published benchmarks. docs/guides/benchmarks.md says whose prompt each one has."""

from mmvqa.io.annotations.benchmark import Benchmark
from mmvqa.io.annotations.layouts import LAYOUTS, Layout


def _layouts(*names: str) -> list[Layout]:
    return [layout for layout in LAYOUTS if layout.name in names]


def _in(folder: str, tasks: str) -> dict[str, str]:
    return dict.fromkeys(tasks.split(), folder)


_BY_LETTER = (
    "{question}\n{options}\nAnswer with the option's letter from the given choices directly."
)
_BEST_OPTION = (
    " Based on your observations, select the best option that accurately addresses the question.\n"
    "Question: {question}\nOptions:\n{options:(A)}\nOnly give the best option."
)
_MVBENCH_PROMPT = (
    "Carefully watch the video and pay attention to the cause and sequence of events, the detail "
    "and movement of objects, and the action and pose of persons." + _BEST_OPTION
)
_MLVU_PROMPT = "Carefully watch this video and pay attention to every detail." + _BEST_OPTION
_VIDEO_MME_PROMPT = (
    "Select the best answer to the following multiple-choice question based on the video. Respond "
    "with only the letter (A, B, C, or D) of the correct option.\n"
    "{question}\n{options}\nThe best answer is:"
)

# Tasks are in their authors' order, by which other tools number the questions.
_STAR, _CLEVRER, _PERCEPTION = (
    "star/Charades_v1_480",
    "clevrer/video_validation",
    "perception/videos",
)
_MVBENCH_TASKS = {
    "action_sequence": _STAR,
    "action_prediction": _STAR,
    "action_antonym": "ssv2_video",
    "fine_grained_action": "Moments_in_Time_Raw/videos",
    "unexpected_action": "FunQA_test/test",
    "object_existence": _CLEVRER,
    "object_interaction": _STAR,
    "object_shuffle": _PERCEPTION,
    "moving_direction": _CLEVRER,
    "action_localization": "sta/sta_video",
    "scene_transition": "scene_qa/video",
    "action_count": _PERCEPTION,
    "moving_count": _CLEVRER,
    "moving_attribute": _CLEVRER,
    "state_change": _PERCEPTION,
    "fine_grained_pose": "nturgbd",
    "character_order": _PERCEPTION,
    "egocentric_navigation": "vlnqa",
    "episodic_reasoning": "tvqa/frames_fps3_hq",
    "counterfactual_inference": _CLEVRER,
}
_TVBENCH_TASKS = """action_count object_count action_sequence object_shuffle scene_transition
    action_localization action_antonym unexpected_action egocentric_sequence moving_direction"""
_MLVU_TASKS = {
    "plotQA": "1_plotQA",
    "findNeedle": "2_needle",
    "ego": "3_ego",
    "count": "4_count",
    "order": "5_order",
    "anomaly_reco": "6_anomaly_reco",
    "topic_reasoning": "7_topic_reasoning",
}
_MLVU_TEST_TASKS = (
    "plotQA needleQA ego count order anomaly_reco topic_reasoning sportsQA tutorialQA"
)

_WITH_MORE_THAN_A_LAYOUT = (
    Benchmark("tgif", _layouts("tgif"), tasks=_in("", "action transition frameqa count")),
    Benchmark("videomme", _layouts("videomme"), _VIDEO_MME_PROMPT),
    Benchmark("mvbench", _layouts("mvbench"), _MVBENCH_PROMPT, None, _MVBENCH_TASKS, "tasks"),
    Benchmark(
        "tvbench",
        _layouts("tvbench", "mvbench"),
        _MVBENCH_PROMPT,
        tasks={task: task for task in _TVBENCH_TASKS.split()},
        average="tasks",
    ),
    Benchmark("egoschema", _layouts("egoschema"), _BY_LETTER),
    Benchmark("mlvu", _layouts("mlvu"), _MLVU_PROMPT, None, _MLVU_TASKS, "tasks"),
    Benchmark(
        "mlvu-test", _layouts("mlvu"), _MLVU_PROMPT, None, _in("", _MLVU_TEST_TASKS), "tasks"
    ),
    Benchmark("longvideobench", _layouts("longvideobench"), f"{_BY_LETTER}\n"),
    Benchmark(
        "tempcompass",
        _layouts("tempcompass"),
        "{question}\n{options}\nPlease directly give the best option:",
        "{question}\nPlease answer yes or no:",
        _in("", "multi-choice yes_no caption_matching"),
    ),
    Benchmark(
        "activitynet",
        _layouts("activitynet"),
        open_prompt="{question}? Answer the question using a single word or phrase.",
    ),
    Benchmark("perception", _layouts("perception"), _BY_LETTER),
    Benchmark(
        "vinoground", _layouts("vinoground"), None, None, _in("", "textscore videoscore"), "pairs"
    ),
)

# Of two that share a layout, the earlier one is taken where nothing tells them apart.
PUBLISHED = {benchmark.name: benchmark for benchmark in _WITH_MORE_THAN_A_LAYOUT}
for _layout in LAYOUTS:
    PUBLISHED.setdefault(_layout.name, Benchmark(_layout.name, _layouts(_layout.name)))
