"""What the server takes. It imports nothing heavy, so that ``--help`` can state the defaults."""

from dataclasses import dataclass

from mmvqa.errors import UserError

MAX_CHARACTERS = 2000
"""Of a question, an option or a text to find."""

MAX_MOMENTS = 100


def check_length(text: str, what: str) -> None:
    if len(text) > MAX_CHARACTERS:
        raise UserError(
            f"{what} is longer than the limit of {MAX_CHARACTERS:,} characters. Shorten it."
        )


@dataclass(frozen=True)
class Limits:
    """The limits that flags can change.

    Attributes:
        upload_mb: A request's size, in millions of bytes.
        questions: The questions of one request.
        queue: The requests that are being uploaded, waiting or being answered.
    """

    upload_mb: int = 500
    questions: int = 64
    queue: int = 16

    @property
    def upload_bytes(self) -> int:
        return self.upload_mb * 10**6

    @property
    def too_large(self) -> str:
        return (
            f"The upload is larger than the limit of {self.upload_mb:,} MB. Shorten the video, or "
            "start the server with a larger --max-upload-mb."
        )
