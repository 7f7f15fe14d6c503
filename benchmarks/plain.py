"""Plain transformers, one question at a time. It is the baseline, and the tests' oracle."""

import sys
from collections.abc import Sequence
from itertools import islice
from typing import Any

import av
import numpy as np
import torch
from PIL import Image


class PlainReader:
    """Calls ``generate`` for each question, and shares nothing between them."""

    def __init__(self, name: str, dtype: torch.dtype = torch.float32, device: Any = "cpu") -> None:
        import transformers as tf

        self.is_blip = tf.AutoConfig.from_pretrained(name).model_type == "blip"
        kind = tf.BlipForQuestionAnswering if self.is_blip else tf.AutoModelForImageTextToText
        self.model = kind.from_pretrained(name, dtype=dtype).to(device).eval()
        self.processor = tf.AutoProcessor.from_pretrained(name)
        if hasattr(self.processor.image_processor, "do_image_splitting"):
            self.processor.image_processor.do_image_splitting = False
        if self.is_blip:  # It has no video input. All frames' patches become one sequence.
            self.model.vision_model.register_forward_hook(self._join_frames)

    @staticmethod
    def _join_frames(module: Any, inputs: Any, output: Any) -> None:
        output.last_hidden_state = output.last_hidden_state.flatten(0, 1)[None]

    def inputs(self, frames: Sequence[np.ndarray], text: str) -> Any:
        images = [Image.fromarray(frame) for frame in frames]
        if self.is_blip:
            found = self.processor(images=images, text=text, return_tensors="pt")
        else:
            content = [
                *({"type": "image", "image": x} for x in images),
                {"type": "text", "text": text},
            ]
            options: dict[str, Any] = {
                "tokenize": True,
                "return_dict": True,
                "return_tensors": "pt",
            }
            if self.model.config.model_type == "internvl":
                options["processor_kwargs"] = {"crop_to_patches": False}
            found = self.processor.apply_chat_template(
                [{"role": "user", "content": content}], add_generation_prompt=True, **options
            )
        return found.to(self.model.device, dtype=self.model.dtype)

    @torch.no_grad()
    def answer(self, frames: Sequence[np.ndarray], text: str, max_new_tokens: int = 10) -> str:
        inputs = self.inputs(frames, text)
        tokens = self.model.generate(**inputs, max_new_tokens=max_new_tokens, do_sample=False)[0]
        start = 1 if self.is_blip else inputs["input_ids"].shape[1]
        return self.processor.tokenizer.decode(tokens[start:], skip_special_tokens=True)


def main(name: str, video: str, question: str, dtype: str) -> None:
    """Answer from 4 even frames, as a short script that knows nothing of mmvqa would."""
    with av.open(video) as file:
        wanted = [file.streams.video[0].frames * n // 8 for n in (1, 3, 5, 7)]
        frames = enumerate(islice(file.decode(video=0), wanted[-1] + 1))
        even = [frame.to_ndarray(format="rgb24") for n, frame in frames if n in wanted]
    reader = PlainReader(
        name, getattr(torch, dtype), "cuda" if torch.cuda.is_available() else "cpu"
    )
    print(reader.answer(even, question), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
