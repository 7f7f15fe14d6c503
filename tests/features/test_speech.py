import json
import os
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from scipy.io import wavfile
from scipy.signal import resample_poly

from mmvqa.errors import UserError
from mmvqa.features import speech
from mmvqa.features.sentences import sentences
from mmvqa.features.speech import Transcriber
from mmvqa.features.voice_activity import possible_speech
from mmvqa.models.pretrained.whisper import Piece, Whisper, align, repeated_tokens
from tests.sounds import beeps, write_with_sound
from tests.videos import write_numbered

RATE = 16_000
# A sentence is three beeps, and its pitch is its number: alone, and then a minute with no pause.
STARTS = [2, 45, *np.arange(80, 140, 1.5), 170]


class BeepReader:
    """Stands in for Whisper, and writes a word for each beep. Higher ones end a sentence."""

    def __init__(self):
        self.windows, self.fails_at, self.most_words = 0, None, None

    def to(self, device):
        return self

    def listen(self, samples):
        assert len(samples) <= 1500
        if self.windows == self.fails_at:
            raise KeyboardInterrupt
        self.windows += 1
        is_loud = samples.std(1) > 0.3
        pieces = []
        for step in np.flatnonzero(is_loud & ~np.append(False, is_loud[:-1])):
            pitch = np.abs(np.fft.rfft(samples[step])).argmax() * 50
            text = " end." if pitch == 3500 else f" {(pitch - 500) // 50}"
            pieces.append(Piece(text, step, 0.5, -0.1))
        return pieces[: self.most_words]


@pytest.fixture(scope="module")
def talk(tmp_path_factory):
    track = np.zeros(175 * RATE, np.float32)
    for number, start in enumerate(STARTS):
        sentence = beeps(1.5, [0, 0.4], pitch=500 + 50 * number) + beeps(1.5, [0.8], pitch=3500)
        track[round(start * RATE) :][: len(sentence)] = sentence
    return write_with_sound(
        tmp_path_factory.mktemp("talk") / "a.mov", {0: track}, codec="pcm_s16le"
    )


@pytest.fixture
def reader(monkeypatch):
    reader = BeepReader()
    monkeypatch.setattr(speech, "Whisper", lambda *_: reader)
    monkeypatch.setattr(speech, "pinned_revision", lambda name, revision: revision or "0" * 40)
    return reader


def assert_all_is_heard(cues):
    assert [cue.text for cue in cues] == [f"{n} {n} end." for n in range(len(STARTS))]
    spans = np.array([cue[:2] for cue in cues])
    assert spans == pytest.approx(np.add.outer(STARTS, [0, 1]), abs=0.3)


def test_sentences_are_whole_and_in_time_across_windows_and_silences(talk, reader):
    assert_all_is_heard(Transcriber().cues(talk))
    assert reader.windows == 3  # The sound would fill six.


def test_what_follows_an_early_stop_is_heard(talk, reader):
    reader.most_words = 12
    assert_all_is_heard(Transcriber().cues(talk))


def test_a_copy_needs_no_model_and_a_damaged_entry_is_made_again(talk, reader, cache_dir, tmp_path):
    cues, again = Transcriber().cues(talk), Transcriber()
    assert again.cues(shutil.copy(talk, tmp_path / "b.mov")) == cues and "_model" not in vars(again)
    (entry,) = (cache_dir / "v1" / "speech" / again.key).iterdir()
    entry.write_bytes(entry.read_bytes().replace(b"7 7", b"8 8"))
    assert again.cues(talk) == cues and reader.windows == 6


def test_a_killed_run_goes_on_from_its_last_window(talk, reader):
    reader.fails_at = 2
    with pytest.raises(KeyboardInterrupt):
        Transcriber().cues(talk)
    reader.fails_at = None
    assert_all_is_heard(Transcriber().cues(talk))
    assert reader.windows == 3


def test_two_jobs_do_the_work_once(talk, reader):
    listen = reader.listen
    reader.listen = lambda samples: time.sleep(0.1) or listen(samples)
    with ThreadPoolExecutor(2) as pool:
        for cues in pool.map(lambda _: Transcriber().cues(talk), range(2)):
            assert_all_is_heard(cues)
    assert reader.windows == 3


def test_a_cache_that_cannot_be_written_does_no_harm(talk, reader, cache_dir):
    cache_dir.write_text("not a folder")
    assert_all_is_heard(Transcriber().cues(talk))


def test_without_sound_no_model_is_needed(reader, tmp_path):
    silent = write_with_sound(tmp_path / "silent.mp4", {0: np.zeros(3 * RATE)})
    transcriber = Transcriber()
    for video in (silent, write_numbered(tmp_path / "a.mp4", 3), tmp_path):
        assert transcriber.cues(video) == []
    assert "_model" not in vars(transcriber)


def kept_seconds(samples):
    blocks = np.array_split(samples.astype(np.float32), 7)
    return np.concatenate([sound.steps for _, sound in possible_speech(blocks)]) / 50


def test_steady_sound_is_left_out_however_loud_and_a_faint_change_is_kept():
    clock, noise = np.arange(45 * RATE) / RATE, np.random.default_rng(0).normal(size=45 * RATE)
    hum = np.sign(np.sin(2 * np.pi * 60 * clock)) / 5
    for steady in (0 * noise, noise / 1000, noise / 4, hum, np.sin(2 * np.pi * 440 * clock) / 2):
        assert not len(kept_seconds(steady))
    syllable = beeps(45, [19.9], pitch=400) + beeps(45, [19.9], pitch=1200)
    for sound in (syllable / 1000, syllable / 5 + noise / 20):
        assert kept_seconds(sound)[[0, -1]] == pytest.approx([19.6, 20.4], abs=0.1)


def texts(written, seconds=None, focus=0.5, log_probability=-0.2):
    parts = written.split("|")
    pieces = [Piece(text, step, focus, log_probability) for step, text in enumerate(parts)]
    steps = np.arange(len(parts)) * 10 if seconds is None else np.multiply(seconds, 50)
    return [sentence.cue.text for sentence in sentences(pieces, steps)]


def test_text_is_split_at_stops_and_long_pauses():
    assert texts(" Dr|.| Lee| paid| 3|.|5|.| Why|?") == ["Dr. Lee paid 3.5.", "Why?"]
    assert texts("你|好|。|再|见") == ["你好。", "再见"]
    assert texts(" so| then|,| we| left", [0, 0.3, 60, 60, 60.3]) == ["so then,", "we left"]
    assert texts(" a| b| c" + "| d" * 12, [0, 1, 2, *np.arange(12) + 3.5]) == [
        "a b c",
        "d " * 11 + "d",
    ]


def test_labels_of_sounds_and_made_up_words_are_dropped():
    assert texts(" [|Music|]| Hello|.| (|door| slams|)| ♪") == ["Hello."]
    assert texts(" Thank| you|.", focus=0.05) == texts(" you", log_probability=-2.5) == []


def test_a_word_without_focus_stays_in_its_sentence_and_does_not_time_it():
    pieces = [Piece(" A", 0, 0.6, 0), Piece(" long", 1, 0.6, 0), Piece(" week.", 2, 0.1, 0)]
    (sentence,) = sentences(pieces, np.array([50, 75, 5000]))
    assert sentence.cue == (0.9, 1.9, "A long week.")


def test_alignment_never_goes_back():
    attention = np.array([[0.1, 0.9, 0, 0], [0.6, 0, 0.4, 0], [0, 0, 0.2, 0.8]])
    assert align(attention) == [1, 2, 3] and align(attention[:0]) == []


def test_a_loop_keeps_its_first_round():
    assert repeated_tokens([9, 8] + [1, 2, 3] * 8) == 21
    assert repeated_tokens([9, 8] + [1, 2, 3] * 3) == repeated_tokens([*range(99)]) == 0


def write_whisper(folder, is_multilingual=True):
    import transformers
    from tokenizers.pre_tokenizers import ByteLevel

    marks = ["endoftext", "startoftranscript", "en", "de", "transcribe", "notimestamps"]
    tokens = [*sorted(ByteLevel.alphabet()), *(f"<|{mark}|>" for mark in marks)]
    tokenizer = transformers.WhisperTokenizer({t: n for n, t in enumerate(tokens)}, [])
    extractor = transformers.WhisperFeatureExtractor()
    transformers.WhisperProcessor(extractor, tokenizer).save_pretrained(folder)
    ids = dict(bos_token_id=256, eos_token_id=256, pad_token_id=256, decoder_start_token_id=257)
    sizes = dict(layers=1, attention_heads=2, ffn_dim=8)
    sizes = {f"{part}_{key}": n for part in ("encoder", "decoder") for key, n in sizes.items()}
    config = transformers.WhisperConfig(
        vocab_size=len(tokens), d_model=8, max_target_positions=32, init_std=1.0, **sizes, **ids
    )
    torch.manual_seed(0)
    transformers.WhisperForConditionalGeneration(config).save_pretrained(folder)
    settings = dict(ids, alignment_heads=[[0, 1]], no_timestamps_token_id=261)
    settings |= dict(is_multilingual=is_multilingual)
    if is_multilingual:
        settings |= dict(lang_to_id={"<|en|>": 258, "<|de|>": 259}, task_to_id={"transcribe": 260})
    (folder / "generation_config.json").write_text(json.dumps(settings))
    return str(folder)


@pytest.mark.parametrize("is_multilingual", [True, False])
def test_a_random_whisper_is_steady_and_quiet_and_not_believed(is_multilingual, tmp_path, capfd):
    folder, sound = write_whisper(tmp_path / "model", is_multilingual), beeps(2, [0.5, 1])
    video = write_with_sound(tmp_path / "a.mp4", {0: sound})
    capfd.readouterr()
    model = Whisper(folder)
    pieces = model.listen(sound.reshape(-1, 320))
    assert pieces and pieces == model.listen(sound.reshape(-1, 320))
    assert Transcriber(folder).cues(video) == []
    assert capfd.readouterr() == ("", "")


def test_the_key_follows_the_weights(tmp_path, monkeypatch):
    first = Transcriber(folder := write_whisper(tmp_path / "model")).key
    assert Transcriber(str(shutil.copytree(folder, tmp_path / "copy@1"))).key == first
    (tmp_path / "model" / "model.safetensors").write_bytes(b"other")
    assert Transcriber(folder).key != first
    monkeypatch.setattr(speech, "pinned_revision", lambda name, revision: (revision or "1") * 40)
    assert Transcriber("a/b").key == Transcriber("a/b@1").key != Transcriber("a/b@0").key


def test_a_model_that_cannot_do_it_is_refused(talk, tiny, tmp_path):
    with pytest.raises(UserError, match="it is a blip model"):
        Transcriber(str(tiny("blip"))).cues(talk)
    folder = write_whisper(tmp_path / "model")
    (tmp_path / "model" / "generation_config.json").unlink()
    with pytest.raises(UserError, match="no alignment_heads"):
        Transcriber(folder).cues(talk)


@pytest.mark.skipif(not os.environ.get("MMVQA_TEST_HUB"), reason="MMVQA_TEST_HUB is unset")
@pytest.mark.skipif(not shutil.which("espeak-ng"), reason="espeak-ng is absent")
def test_the_released_model_hears_speech_and_nothing_else(tmp_path):
    chance, track, spans = np.random.default_rng(0), np.zeros(120 * RATE), []
    said = {3: "The shops were very busy over the weekend.", 70: "It has been a long week."}
    for start, text in said.items():
        subprocess.run(["espeak-ng", "-s", "150", "-w", tmp_path / "a.wav", text], check=True)
        voice = resample_poly(np.trim_zeros(wavfile.read(tmp_path / "a.wav")[1]) / 2**15, 320, 441)
        track[start * RATE :][: len(voice)] = voice
        spans.append((start, start + len(voice) / RATE))
    track[20 * RATE : 60 * RATE] = chance.normal(0, 0.2, 40 * RATE)
    notes = [beeps(0.3, [0], pitch=220 * 2 ** (n / 12)) for n in chance.integers(24, size=100)]
    track[90 * RATE :] = np.concatenate(notes) / 3
    video = write_with_sound(tmp_path / "a.mov", {0: track}, codec="pcm_s16le")
    cues = Transcriber("openai/whisper-tiny").cues(video)
    assert len(cues) == 2 and "weekend" in cues[0].text and "long week" in cues[1].text
    assert np.array([cue[:2] for cue in cues]) == pytest.approx(np.array(spans), abs=1)
