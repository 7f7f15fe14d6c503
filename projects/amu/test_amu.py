import pytest
import torch

from mmvqa.structures import Masked
from mmvqa.testing import check_backbone
from projects.amu import AMU


def test_it_keeps_the_contract_and_fits_under_every_method() -> None:
    check_backbone(dict(type="mmvqa.AMU", hidden_channels=12))


@pytest.mark.parametrize(("widths", "motion"), [([3, 2, 2], slice(3, 7)), ([3], slice(3))])
def test_it_against_a_loop_over_words_and_streams(widths: list[int], motion: slice) -> None:
    torch.manual_seed(0)
    net, features, words = AMU(widths, 4, 4), torch.randn(5, sum(widths)), torch.randn(3, 4)
    streams = (
        net.project_video[0](features[:, :3]).tanh(),
        net.project_video[1](features[:, motion]).tanh(),
    )
    video, reader, memory = torch.zeros(4), None, None
    for word in words:
        reader = net.reader(word, reader)
        first = [(stream @ net.to_common(word).tanh()).softmax(0) for stream in streams]
        shares = net.choose(word).softmax(0)
        glimpse = sum(shares[n] * first[n] @ streams[n] for n in range(2))
        memory = net.memory(glimpse + video + net.to_common(reader[0]).tanh(), memory)
        refined = [(first[n] + (streams[n] @ memory[0]).softmax(0)) / 2 for n in range(2)]
        shares = net.choose(reader[0]).softmax(0)
        video = sum(shares[n] * refined[n] @ streams[n] for n in range(2))
    expected = net.to_common(reader[1]).tanh() * memory[1].tanh() * video.tanh()

    clips = Masked(net.embed_video(features[None]), torch.ones(1, 5) > 0)
    text = net.embed_text(Masked(words[None], torch.ones(1, 3) > 0))
    pooled = net.fuse(clips, torch.ones(1, 5), text).pooled
    torch.testing.assert_close(pooled[0], expected, rtol=1e-4, atol=1e-8)
