"""A video whose sound tells facts that its pictures do not show."""

import io
import random
import shutil
import subprocess
import wave
from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import cycle
from pathlib import Path

import numpy as np
from PIL import Image

from mmvqa.errors import UserError
from mmvqa.io.records import Record
from mmvqa.io.video.encoding import H264, FrameEncoder, SoundEncoder, writing_mp4
from mmvqa.io.video.reading import read_frames, scan_video
from mmvqa.progress import progress

_SECONDS, _FPS, _SIZE, _RATE = 300, 10, (320, 240), 22_050  # The last is espeak-ng's.
_LEAST_PAUSE = 0.6

_VALUES = {
    "number": "12 17 23 28 35 41 46 52 64 79 83 96",
    "colour": "red green blue yellow purple orange pink brown black white silver",
    "name": "Oliver Jessica Michael Rebecca Daniel Susan William Jennifer Peter Monica",
    "day": "Monday Tuesday Wednesday Thursday Friday Saturday Sunday",
    "month": "January February April June July August September October November December",
    "city": "London Paris Tokyo Chicago Berlin Madrid Sydney Toronto Boston Moscow",
    "fruit": "apple banana cherry lemon mango strawberry pineapple coconut peach",
    "room": "kitchen garage basement bedroom bathroom attic library hallway",
    "animal": "tiger rabbit dolphin eagle monkey spider turtle penguin elephant",
    "language": "French German Spanish Italian Russian Japanese Chinese Portuguese Swedish",
}
# What is said, and what is asked. Even seeds take every other one, and odd seeds the rest.
_FACTS = """\
The evening ferry leaves from pier {number}.|Where does the boat depart from tonight?
Our train will arrive at platform {number}.|Which platform should we wait on for the train?
The hotel has put us in room {number}.|What is the number of the room where they are staying?
We have invited {number} guests to the wedding.|How many people were asked to the marriage?
The repair of the bicycle cost {number} dollars.|How much was paid to fix the bike?
My grandfather planted {number} trees on the farm.|How many trees did grandpa put in the ground?
The button that opens the gate is {colour}.|What colour do you press to unlock the gate?
The door code is written on the {colour} card.|Which colour of card has the entry code?
The neighbours painted their fence {colour}.|What colour is the fence next door now?
Visitors must wear a {colour} badge at the factory.|What colour of pass do the plant's guests need?
My sister has a cat called {name}.|What is the name of the sister's pet?
Our new dentist is called {name}.|Who looks after their teeth now?
The chess tournament was won by {name}.|Who came first in the chess competition?
I borrowed the ladder from {name}.|Who lent the ladder?
The rubbish is collected every {day}.|On which day do they pick up the trash?
The museum is always closed on {day}.|On which day can you not visit the museum?
The plumber promised to come on {day}.|When will someone be here to fix the pipes?
The choir practices every {day} evening.|On which day do the singers rehearse?
My passport expires in {month}.|In which month does the passport run out?
The new bridge will open in {month}.|From which month can people cross the bridge?
The rent goes up again in {month}.|In which month will the flat become more expensive?
Our manager is going to retire in {month}.|When does the boss stop working?
The lost suitcase was found in {city}.|Where did the missing luggage turn up?
The next conference takes place in {city}.|Which city will host the coming meeting?
My uncle owns a bakery in {city}.|Where is the uncle's bread shop?
The company is moving its office to {city}.|Which city is the firm relocating to?
The secret ingredient of the sauce is {fruit}.|What gives the sauce its special taste?
The birthday cake will be {fruit} flavoured.|What will the cake for the party taste of?
The teacher is allergic to {fruit} juice.|Which fruit makes the teacher ill?
The new shampoo smells of {fruit}.|What scent does the hair wash have?
The spare key is hidden in the {room}.|Where can the extra key be found?
The smoke alarm in the {room} is broken.|Where is the fire detector that does not work?
I left my reading glasses in the {room}.|Where were the spectacles forgotten?
Water is leaking from the ceiling of the {room}.|Which part of the house has a drip?
The password for the computer is {animal}.|Which word do you type to log in?
The mascot of our school is the {animal}.|Which creature represents the school?
The captain has a tattoo of a small {animal}.|What is inked on the captain's skin?
The old coin has a picture of a large {animal}.|Which creature is shown on the antique money?
The instruction manual is written in {language}.|What language is the user guide in?
My cousin is taking lessons in {language}.|Which language is the cousin learning?"""
_FILLERS = """\
Well, I think we should get started now.|It has been a rather long week for all of us.
Let me know if you cannot hear me at the back.|There are a few more things to mention.
I am not sure that everyone agrees with that.|We can come back to this point later.
The weather has been changing a lot lately.|Somebody asked me about this the other day.
That reminds me of something I read last year.|Please take a moment to think it over.
It is always good to plan a little ahead.|Nobody expected it to take so much time.
I will try to keep the next part short.|Most of you have probably heard this before.
The traffic was terrible on the way here.|We should take a short break quite soon.
I forgot to bring my notes this morning.|Things usually work out in the end.
There is plenty of coffee for everyone.|I would like to hear your opinion as well.
The shops were very busy over the weekend.|It is hard to remember all these details.
My phone keeps running out of power.|Anyway, let us move on to something else."""


def _spoken(text: str) -> np.ndarray:
    """Return a sentence's samples, without the silence around it."""
    command = ["espeak-ng", "-v", "en-us", "-s", "150", "--stdout", text]
    with wave.open(io.BytesIO(subprocess.check_output(command))) as file:
        samples = np.frombuffer(file.readframes(_SECONDS * _RATE), np.int16)
    return np.trim_zeros(samples) / np.float32(2**15)


def _frames(footage: Sequence[Path]) -> Iterator[np.ndarray]:
    for clip in cycle(footage):
        times = scan_video(clip)
        shown = times.searchsorted(np.arange(times[0], times[-1], 1 / _FPS), "right") - 1
        for frame in read_frames(clip, shown.clip(max=len(times) - 2).tolist()[: _SECONDS * _FPS]):
            yield np.asarray(Image.fromarray(frame).resize(_SIZE))


def _script(video: str, seed: int, chance: random.Random) -> list[tuple[str, Record | None]]:
    """Return the sentences in the order they are said. A fact comes with its question."""
    script: list[tuple[str, Record | None]] = []
    for number, fact in enumerate(_FACTS.splitlines()[seed % 2 :: 2]):
        sentence, question = fact.split("|")
        kind = sentence.partition("{")[2].partition("}")[0]
        options, right = tuple(chance.sample(_VALUES[kind].split(), 4)), chance.randrange(4)
        record = Record(f"{seed}_{number}", video, question, options[right], options, right, kind)
        script.append((sentence.format_map({kind: record.answer}), record))
    script += [(filler, None) for filler in _FILLERS.replace("\n", "|").split("|")]
    return chance.sample(script, len(script))


def spoken_video(footage: Sequence[Path], out: Path, seed: int) -> list[Record]:
    """Write five minutes of the footage with 20 facts said over it, and return their questions.

    The facts are said at random times, among idle talk and silence. Even and odd seeds share no
    fact, so settings can be chosen on one kind and reported on the other.
    """
    if not shutil.which("espeak-ng"):
        raise UserError("The speech is made by the program espeak-ng. Install it.")
    if not footage:
        raise UserError("There are no clips to lay the speech over.")
    chance = random.Random(seed)
    script = _script(out.name, seed, chance)
    voices = [_spoken(sentence) for sentence, _ in script]
    spare = _SECONDS * _RATE - sum(len(voice) + _LEAST_PAUSE * _RATE for voice in voices)
    shares = [chance.random() ** 4 for _ in range(len(script) + 1)]  # Most pauses are short.
    track, end, records = np.zeros((_SECONDS * _RATE, 1), np.float32), 0, []
    for (_, record), voice, share in zip(script, voices, shares, strict=False):
        start = end + int(_LEAST_PAUSE * _RATE + spare * share / sum(shares))
        track[start : (end := start + len(voice)), 0] = voice
        if record:
            record.spans = ((round(start / _RATE, 2), round(end / _RATE, 2)),)
            record.duration = float(_SECONDS)
            records.append(record)
    with writing_mp4(out) as file, progress(f"Writing {out.name}", _SECONDS * _FPS) as show:
        picture = FrameEncoder(file, "libx264", H264, Fraction(1, _FPS))
        sound = SoundEncoder(file, iter([track]), _RATE, "mono")
        frames = _frames(chance.sample(footage, len(footage)))
        for tick in range(_SECONDS * _FPS):
            picture.add(next(frames), tick, tick + 1)
            sound.fill((tick + 1) / _FPS)
            show(tick + 1)
        picture.finish()
        sound.finish()
    return records
