"""A fine-tuning step of BLIP, beside a plain transformers and peft loop."""

from typing import Any

import torch
from mmengine import Config
from mmengine.optim import OptimWrapper
from mmengine.runner import Runner
from PIL import Image

from benchmarks.timing import Figures, race
from mmvqa.apis import prepare_config
from mmvqa.config.splits import read_split
from mmvqa.devices import local_device
from mmvqa.errors import UserError
from mmvqa.io.video.reading import read_frames, scan_video
from mmvqa.io.video.sampling import sample_clips
from mmvqa.models.tuning import TunedBLIP
from mmvqa.registry import MODELS, building


class PlainTuner:
    """transformers' forward pass and loss, with the same adapters, on each question's frames."""

    def __init__(self, name: str, rank: int, frames: int, device: torch.device) -> None:
        import peft
        import transformers as tf

        model = tf.BlipForQuestionAnswering.from_pretrained(name)
        model.vision_model.register_forward_hook(self._join_frames)
        adapters = peft.LoraConfig(r=rank, target_modules=TunedBLIP.adapted)
        self.model = peft.get_peft_model(model, adapters).to(device).train()
        self.processor, self.frames, self.device = (
            tf.AutoProcessor.from_pretrained(name),
            frames,
            device,
        )
        self.optimizer = _optimizer(self.model)

    def _join_frames(self, module: Any, inputs: Any, output: Any) -> None:
        patches = output.last_hidden_state
        output.last_hidden_state = patches.unflatten(0, (-1, self.frames)).flatten(1, 2)

    def inputs(self, images: list[Image.Image], questions: list[str], answers: list[str]) -> Any:
        inputs = self.processor(images=images, text=questions, padding=True, return_tensors="pt")
        replies = self.processor.tokenizer(answers, padding=True, return_tensors="pt")
        replies.input_ids[:, 0] = self.model.config.text_config.bos_token_id
        inputs["decoder_input_ids"] = replies.input_ids
        inputs["labels"] = replies.input_ids.masked_fill(replies.attention_mask == 0, -100)
        return inputs.to(self.device)

    def step(self, inputs: Any) -> None:
        self.model(**inputs).loss.backward()
        self.optimizer.step()
        self.optimizer.zero_grad()


def _optimizer(model: torch.nn.Module) -> torch.optim.Optimizer:
    return torch.optim.AdamW(
        [weight for weight in model.parameters() if weight.requires_grad], fused=True
    )


def measure(cfg: Config, rounds: int) -> Figures:
    """Time the same training batches. Ours include their loading, and the plain loop's do not."""
    cfg, device = prepare_config(cfg, splits=["train"]), local_device()
    with building():
        model, loader = MODELS.build(cfg.model), Runner.build_dataloader(cfg.train_dataloader, 0)
    if not isinstance(model.backbone, TunedBLIP):
        raise UserError("This benchmark is for a BLIP config, such as erm_blip_msvd.")
    model.to(device).train()
    optimizer, count = OptimWrapper(_optimizer(model)), cfg.features.num_clips
    plain = PlainTuner(cfg.model.backbone.name, cfg.model.backbone.get("rank", 8), count, device)

    files, batches = read_split(cfg.train_dataloader.dataset).videos, list(loader.batch_sampler)
    inputs = []
    for rows in batches[: rounds + 1]:
        records = [loader.dataset.get_data_info(row)["record"] for row in rows]
        images: list[Image.Image] = []
        for path in filter(None, (files[record.video] for record in records)):
            places = sample_clips(len(scan_video(path)) - 1, count).frames[:, 0].tolist()
            images += map(Image.fromarray, read_frames(path, places))
        inputs.append(
            plain.inputs(images, [r.question for r in records], [r.answer for r in records])
        )

    def ours(number: int) -> None:
        model.train_step(
            loader.collate_fn([loader.dataset[row] for row in batches[number]]), optimizer
        )

    seconds = race({"plain": lambda number: plain.step(inputs[number]), "ours": ours}, rounds)
    return {
        "questions a step": len(batches[0]),
        "plain loop, s/step": seconds["plain"],
        "ours, s/step": seconds["ours"],
        "speed-up": seconds["plain"] / seconds["ours"],
    }
