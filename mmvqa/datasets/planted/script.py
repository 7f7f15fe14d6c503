"""What happens in each planted video, and what is asked about it."""

import zlib
from dataclasses import dataclass

import numpy as np

NUM_CLIPS = 16
SECONDS_PER_CLIP = 0.5
AGREEMENT = 0.9
WOBBLE = 0.45

VARIANTS = ("scene", "scene-inside", "wording", "none")
SUBJECTS = ("red circle", "green square", "blue triangle", "yellow diamond")
SCENES = ("beach", "forest", "snow", "desert", "night", "sea", "sunset", "city")
# Each action's change per clip in (x, y, size, width over height), in units of one step.
ACTIONS = {
    "moves left": (-1, 0, 0, 0),
    "moves right": (1, 0, 0, 0),
    "rises": (0, -1, 0, 0),
    "falls": (0, 1, 0, 0),
    "grows": (0, 0, 1, 0),
    "shrinks": (0, 0, -1, 0),
    "flattens": (0, 0, 0, 1),
    "stretches": (0, 0, 0, -1),
}
WORDINGS = (
    "what does the {} do",
    "what happens to the {}",
    "how does the {} behave",
    "which action does the {} make",
    "describe the motion of the {}",
    "tell me about the {}",
    "what is the {} doing",
    "name the move of the {}",
)


@dataclass(frozen=True)
class Event:
    """A shape acts from clip ``start`` on. ``steps`` ``[clips, 4]`` is its change in each."""

    subject: str
    action: str
    start: int
    steps: np.ndarray

    @property
    def end(self) -> int:
        return self.start + len(self.steps)


@dataclass(frozen=True)
class Script:
    """One video and its question. The first event is the evidence; a second is a distractor."""

    events: tuple[Event, ...]
    scene: str
    scene_inside: bool
    horizon: float
    question: str


def _events(rng: np.random.Generator) -> tuple[Event, ...]:
    count = 1 + int(rng.random() < 0.5)
    subjects = rng.permutation(len(SUBJECTS))[:count]
    actions = rng.permutation(len(ACTIONS))[:count]
    lengths = rng.integers(2, 5, count)
    while True:
        starts = rng.integers(0, NUM_CLIPS - lengths + 1)
        if count == 1 or starts.max() >= (starts + lengths).min():
            break
    events = []
    for subject, index, start, length in zip(subjects, actions, starts, lengths, strict=True):
        action, step = list(ACTIONS.items())[index]
        steps = np.array(step) + rng.normal(0, WOBBLE, (length, 4))
        events.append(Event(SUBJECTS[subject], action, int(start), steps))
    return tuple(events)


def write_script(variant: str, seed: int, split: str, index: int) -> Script:
    """Return a video's script. With one seed, the variants differ only in their shortcut."""
    rng = np.random.default_rng([seed, zlib.crc32(split.encode()), index])
    events = _events(rng)
    answer, choices = list(ACTIONS).index(events[0].action), len(ACTIONS)
    other = (answer + rng.integers(1, choices)) % choices
    shortcut = answer if rng.random() < AGREEMENT else other
    scene, wording = rng.integers(choices, size=2)
    if split != "ood" and variant.startswith("scene"):
        scene = shortcut
    if split != "ood" and variant == "wording":
        wording = shortcut
    return Script(
        events=events,
        scene=SCENES[scene],
        scene_inside=variant == "scene-inside",
        horizon=rng.uniform(0.4, 0.7),
        question=WORDINGS[wording].format(events[0].subject) + "?",
    )
