import pytest
import torch

from mmvqa.cli import build_parser, main


@pytest.mark.parametrize(
    "command",
    [
        "score log --ann a --ann b",
        "test c --frames 2 --frames=4",
        "ask m v q --dtype float32 --dtype float16",
    ],
)
def test_two_values_of_a_flag_that_takes_one_are_refused(command, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(command.split())
    assert "given twice" in capsys.readouterr().err


def test_lists_are_joined_and_one_value_may_be_repeated():
    words = [
        "eval",
        "m",
        "--ann",
        "a",
        "b",
        "--out",
        "o",
        "--ann",
        "c",
        "--out",
        "o",
        "--features",
        "f",
    ]
    parser = build_parser()
    for args in (parser.parse_args(words), parser.parse_args(words)):
        assert list(map(str, [*args.ann, args.out, *args.features])) == [*"abcof"]


def test_running_out_of_gpu_memory_says_what_to_do(monkeypatch, capsys):
    def run(args):
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2 GiB. GPU 0 has")

    monkeypatch.setattr("mmvqa.cli.test.run", run)
    assert main(["test", "config"]) == 2
    error = capsys.readouterr().err
    assert "Tried to allocate 2 GiB.\n" in error and "--device auto" in error
