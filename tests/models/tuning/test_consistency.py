"""The consistency loss over a question's versions."""

from dataclasses import replace

import pytest
import torch

from mmvqa.errors import UserError
from mmvqa.models.interventions import Intervention, RotateOptions, ShuffleOptions, Version
from mmvqa.models.pretrained.decoding import padded_tokens
from mmvqa.models.pretrained.reader import question_for
from mmvqa.models.tuning.prompts import Prompts
from tests.tuning import (
    CHOICES,
    OPEN,
    SMOOTH,
    consistent,
    losses,
    tuned_batch,
    tuned_model,
)

UNANSWERED = [replace(record, answer=None, answer_index=None) for record in CHOICES]


def letters_alone(model, record, row):
    """The letters' log-probabilities in one prompt, with nothing shared."""
    reader, batch = model.backbone.reader, tuned_batch("smolvlm", CHOICES, [row])
    clips = model.embed_video(model.data_preprocessor(batch)["inputs"].video)
    tokens = padded_tokens([reader.prompt_tokens(question_for(reader, record), False)], "cpu")
    text = model.embed_text(Prompts(tokens.values, tokens.mask))
    decoder = model.fuse(clips, clips.mask.float(), text).decoder
    replies = [reader.reply_tokens(letter, True) for letter in "ABCD"[: len(record.options)]]
    return torch.stack([next(decoder.rate([0], [reply]))[1].sum() for reply in replies])


@torch.no_grad()
def test_the_losses_are_those_of_each_rotation_read_alone(tiny):
    model, answer, divergence = consistent(tiny), [], []
    for row, record in enumerate(CHOICES):
        options, turns = record.options, range(len(record.options))
        rotated = (replace(record, options=options[n:] + options[:n]) for n in turns)
        log_p = torch.stack([letters_alone(model, r, row).roll(n) for n, r in enumerate(rotated)])
        answer += (-log_p[:, record.answer_index]).tolist()
        mean = log_p.mean(0).log_softmax(0)
        divergence += (mean.exp() * (mean - log_p.log_softmax(1))).sum(1).tolist()
    found = losses(model, CHOICES)
    usual = found["loss_answer"] + found["loss_reply"]
    assert usual.item() == pytest.approx(sum(answer) / len(answer), 1e-4)
    assert found["loss_consistency"].item() == pytest.approx(sum(divergence) / len(answer), 1e-3)


def test_without_answers_it_learns_consistency_and_reads_none(tiny):
    model = consistent(tiny)
    first = losses(model, UNANSWERED)
    assert first == losses(consistent(tiny, use_answers=False), CHOICES)
    optimizer = torch.optim.Adam([p for p in model.parameters() if p.requires_grad], 0.003)
    for _ in range(15):
        optimizer.zero_grad()
        (found := losses(model, UNANSWERED))["loss_consistency"].backward()
        optimizer.step()
    assert found["loss_answer"] == 0 and found["loss_consistency"] < first["loss_consistency"] / 2
    # Its own mean has moved with it, and is nearer than the untuned model's.
    assert (
        losses(model, CHOICES)["loss_consistency"] < losses(model, UNANSWERED)["loss_consistency"]
    )


def test_an_open_question_is_learnt_as_under_erm(tiny):
    expected = losses(tuned_model(tiny, "smolvlm", std=SMOOTH), OPEN)["loss_answer"]
    assert sum(losses(consistent(tiny), OPEN).values()).item() == pytest.approx(
        expected.item(), 1e-4
    )
    assert sum(losses(consistent(tiny), OPEN[:2] + CHOICES[2:]).values()).isfinite()


@pytest.mark.parametrize("intervention", [RotateOptions(), ShuffleOptions()])
def test_an_option_about_the_others_stays(intervention):
    record = replace(
        CHOICES[2], options=("a", "b", "c", "all of the above"), answer="a", answer_index=0
    )
    torch.manual_seed(0)
    versions = [version for _ in range(30) for version in intervention(record)]
    assert {version.record.options[0] for version in versions} == {"a", "b", "c"}
    for shown, order in versions:
        assert order[3] == 3 and shown.options == tuple(record.options[n] for n in order)


def test_a_users_intervention_is_a_part_and_is_checked(tiny):
    class Shouted(Intervention):
        def __call__(self, record):
            return [Version(record), Version(replace(record, question=record.question.upper()))]

    class Dropped(Intervention):
        def __call__(self, record):
            return [Version(replace(record, options=record.options[:2], answer_index=None))]

    assert losses(consistent(tiny, Shouted), CHOICES)["loss_consistency"] > 0
    with pytest.raises(UserError, match="every option once"):
        losses(consistent(tiny, Dropped), CHOICES)
    with pytest.raises(UserError, match='choice="letter"'):
        losses(consistent(tiny, choice="likelihood"), CHOICES)
