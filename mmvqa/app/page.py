"""A web page on which to ask a model about a video."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import quote

from mmvqa.app.card import answer_card, mistake_card
from mmvqa.errors import UserError
from mmvqa.inference.inferencer import VideoQAInferencer
from mmvqa.io.predictions import Prediction
from mmvqa.io.video.packets import video_codec

# What browsers play. Any other video gets its frames shown, and no player.
_PLAYABLE_SUFFIXES = (".mp4", ".webm")
_PLAYABLE_CODECS = ("h264", "vp8", "vp9", "av1")
_HOUR = 3600
# Gradio's defaults, or its environment variables, would switch each of these on.
_SWITCHED_OFF = ("share", "ssr_mode", "mcp_server", "run_history", "enable_monitoring", "pwa")


def require_gradio() -> None:
    if find_spec("gradio") is None:
        raise UserError(
            "The page needs Gradio, which is an optional extra. In mmvqa's checkout, run: "
            'pip install -e ".[app]"'
        )


def _player_url(upload: Path) -> str | None:
    if upload.suffix.lower() in _PLAYABLE_SUFFIXES and video_codec(upload) in _PLAYABLE_CODECS:
        return f"gradio_api/file={quote(str(upload))}"
    return None


def _reply(ask: VideoQAInferencer, video: str, question: str, options: str, by_id: bool) -> str:
    if not video:
        return mistake_card("Give a video's id first." if by_id else "Upload a video first.")
    choices = [line for line in options.splitlines() if line.strip()]
    try:
        results = ask(video, question, choices, return_vis=True)
    except UserError as error:
        # The user knows an upload by its name, not by the folder that it was put in.
        return mistake_card(str(error) if by_id else str(error).replace(video, Path(video).name))
    prediction, picture = Prediction(**results["predictions"][0]), results["visualization"][0]
    return answer_card(question, prediction, picture, None if by_id else _player_url(Path(video)))


def _page(ask: VideoQAInferencer, by_id: bool) -> Any:
    import gradio as gr

    def reply(video: str | None, question: str | None, options: str | None) -> str:
        name = (video or "").strip() if by_id else str(video or "")
        return _reply(ask, name, question or "", options or "", by_id)

    with gr.Blocks(
        title="mmvqa", analytics_enabled=False, delete_cache=(_HOUR, 24 * _HOUR)
    ) as page:
        gr.Markdown("# Ask a video")
        with gr.Row(equal_height=True):
            # Not gr.Video, which refuses GIFs and cannot show the AVI files of the benchmarks.
            video = gr.Textbox(label="Video id") if by_id else gr.File(label="Video", height=170)
            with gr.Column():
                question = gr.Textbox(label="Question", max_lines=1)
                options = gr.Textbox(
                    label="Options, one to a line",
                    lines=3,
                    visible=ask.loaded.takes_options is not False,
                )
                button = gr.Button("Ask", variant="primary")
        card = gr.HTML(min_height=120)
        gr.on(
            [button.click, question.submit],
            reply,
            [video, question, options],
            card,
            concurrency_limit=1,  # The inferencer remembers its last video.
            api_visibility="private",
        )
        # An answer must not stand beside another video.
        video.change(None, None, card, js="() => ''")
    return page


@contextmanager
def _upload_folder() -> Iterator[None]:
    """Keep uploads in a folder that only this user can read, and that goes when the page does."""
    before = os.environ.get("GRADIO_TEMP_DIR")
    with tempfile.TemporaryDirectory(prefix="mmvqa_app_") as folder:
        os.environ["GRADIO_TEMP_DIR"] = folder
        try:
            yield
        finally:
            del os.environ["GRADIO_TEMP_DIR"]
            os.environ.update({"GRADIO_TEMP_DIR": before} if before else {})


@contextmanager
def serving(ask: VideoQAInferencer, by_id: bool, host: str, port: int | None) -> Iterator[str]:
    """Serve the page from another thread, and yield its address.

    Args:
        ask: The model.
        by_id: Whether it reads precomputed features, so that the page asks for an id, not a file.
        host: The address to listen on.
        port: By default, the first free one from 7860.
    """
    with _upload_folder():
        page = _page(ask, by_id)
        try:
            page.launch(
                server_name=host,
                server_port=port,
                prevent_thread_lock=True,
                quiet=True,
                footer_links=[],
                **dict.fromkeys(_SWITCHED_OFF, False),
            )
        except (OSError, OverflowError) as error:
            raise UserError(
                f"Cannot listen on {host}{f', port {port}' if port else ''}. The port may be in "
                "use, or the address not this machine's. Choose another --port or --host."
            ) from error
        try:
            yield page.local_url
        finally:
            page.close(verbose=False)
