"""Requests to an OpenAI-compatible server. Its official client times them out and retries them."""

import math
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from multiprocessing.pool import ThreadPool
from threading import Lock
from typing import Any
from urllib.parse import urlsplit

from mmvqa.errors import UserError
from mmvqa.io.cache.store import digest
from mmvqa.io.journal import Journal
from mmvqa.io.replies.reasoning import without_reasoning
from mmvqa.messages import printable

Content = list[dict[str, Any]]
"""The parts of a user's message."""

KEY_VARIABLE = "OPENAI_API_KEY"
_USUAL_OPTIONS = {"temperature": 0, "max_tokens": 64}
# After this many failures in a row, a tiny request tells a dead server from bad questions.
_FAILURES_BEFORE_A_CHECK = 8
_ADVICE = {
    401: f"Put the right key in {KEY_VARIABLE}.",
    404: "Check the model's name, and the address, which usually ends in /v1.",
}


@dataclass(frozen=True)
class Endpoint:
    """A server, and how to call it.

    Attributes:
        url: Its base address.
        timeout: The seconds to wait for each try.
        retries: How often to try again, after a 408, 409, 429, 5xx, time-out or lost connection.
        parallel: How many requests to have open at once.
        options: More fields for each request. None leaves a usual one out.
    """

    url: str
    timeout: float = 120
    retries: int = 4
    parallel: int = 4
    options: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        # The address is not repeated in these messages, since it may hold a key.
        try:
            parts = urlsplit(self.url)
            valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            valid = False
        if not valid or not self.url.isprintable():
            raise UserError("The endpoint must be an address such as http://127.0.0.1:8000/v1.")
        if "@" in parts.netloc or parts.query or parts.fragment:
            raise UserError(
                f"The endpoint may hold no user and no query. Put its key in {KEY_VARIABLE}."
            )
        if not (0 < self.timeout < math.inf and self.retries >= 0 and 1 <= self.parallel <= 64):
            raise UserError(
                "--timeout must be above 0, --retries at least 0, and --parallel from 1 to 64."
            )
        if fixed := sorted(self.options.keys() & {"model", "messages", "stream", "n"}):
            raise UserError(f"--request-options cannot set {', '.join(fixed)}.")


class _NoReply(Exception):
    """The server answered, but not with a model's reply."""


def _text_of(completion: Any) -> str:
    try:
        choice = completion.choices[0]
        text = choice.message.content or getattr(choice.message, "refusal", None) or ""
        said = without_reasoning(text).strip()
    except (AttributeError, IndexError, KeyError, TypeError):
        raise _NoReply("The response is no chat completion.") from None
    if not said and choice.finish_reason == "length":
        raise _NoReply(
            "The model ran out of tokens before it answered. Raise the limit, as with "
            """--request-options '{"max_tokens": 4000}'."""
        )
    if not said and choice.finish_reason != "stop":
        raise _NoReply(f"The reply is empty, and ended with {choice.finish_reason!r}.")
    return text


class Server:
    """One model on a server. No request whose reply is in the journal is sent again.

    Attributes:
        failures: How many requests failed for each reason.
    """

    def __init__(self, model: str, endpoint: Endpoint, journal: Journal) -> None:
        import openai

        self.model, self.endpoint, self.journal = model, endpoint, journal
        self.failures: Counter[str] = Counter()
        self._key = os.environ.get(KEY_VARIABLE, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise UserError(f"{KEY_VARIABLE} holds characters that no key has.")
        self._client = openai.OpenAI(
            base_url=endpoint.url,
            api_key=self._key or "none",  # The client insists on one.
            timeout=endpoint.timeout,
            max_retries=endpoint.retries,
        )
        options = _USUAL_OPTIONS | dict(endpoint.options)
        self._options = {name: value for name, value in options.items() if value is not None}
        self._errors = openai.OpenAIError, _NoReply, ValueError
        self._lock, self._failed_in_a_row = Lock(), 0
        self._stopped: str | None = None

    def _without_key(self, text: str) -> str:
        """Servers echo a wrong key. A stand-in such as "x" or "none" could be part of an answer."""
        return text.replace(self._key, "[key]") if len(self._key) >= 8 else text

    def _create(self, content: Content) -> Any:
        messages: Any = [{"role": "user", "content": content}]
        return self._client.chat.completions.create(
            model=self.model, messages=messages, extra_body=self._options
        )

    def _is_alive(self) -> bool:
        try:
            self._create([{"type": "text", "text": "Reply with OK."}])
        except self._errors:
            return False
        return True

    def _note_failure(self, error: Exception) -> None:
        reason = printable(self._without_key(str(error)), 400)
        advice = _ADVICE.get(getattr(error, "status_code", 0))
        with self._lock:
            self.failures[reason] += 1
            self._failed_in_a_row += 1
            due = self._failed_in_a_row % _FAILURES_BEFORE_A_CHECK == 0
            if not self._stopped and (advice or (due and not self._is_alive())):
                advice = advice or "Once it does, the same command goes on from here."
                self._stopped = (
                    f"{self.endpoint.url} does not answer for {self.model}: {reason}\n{advice}"
                )

    def _send(self, key: str, content: Content) -> None:
        if self._stopped:
            return
        try:
            reply = _text_of(self._create(content))
        except self._errors as error:
            self._note_failure(error)
        else:
            self.journal.add({key: self._without_key(reply)})
            self._failed_in_a_row = 0

    def replies(self, messages: Sequence[Content]) -> list[str | None]:
        """Return the reply to each message, or None where its request failed.

        Raises:
            UserError: If the server refuses the key or the model, or has stopped answering.
        """
        settings = self.endpoint.url.rstrip("/"), self.model, self._options
        keys, known = [digest([settings, content]) for content in messages], self.journal.entries
        pairs = zip(keys, messages, strict=True)
        if lacking := {key: content for key, content in pairs if key not in known}:
            # Unlike an executor's threads, these do not keep Ctrl-C waiting for a hung request.
            with ThreadPool(min(self.endpoint.parallel, len(lacking))) as pool:
                pool.starmap(self._send, lacking.items(), chunksize=1)
            if self._stopped:
                raise UserError(self._stopped)
        return [known.get(key) for key in keys]
