"""Requests to an OpenAI-compatible server. Its official client retries them."""

import math
import os
import re
import warnings
from collections.abc import Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field
from importlib import import_module
from threading import Lock, Thread
from typing import Any
from urllib.parse import urlsplit

from mmvqa.errors import UserError
from mmvqa.io.replies.parser import REQUEST_FAILED
from mmvqa.messages import printable
from mmvqa.models.pretrained.reader import Reply

Content = list[dict[str, Any]]
"""The parts of a user's message."""

KEY_VARIABLE = "OPENAI_API_KEY"
_USUAL_OPTIONS = {"temperature": 0, "max_tokens": 64}
_TOKENS_FOR_REASONING = 4096
_REFUSES_TEMPERATURE = re.compile(r"(?=.*temperature).*(unsupported|not support)", re.I | re.S)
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
        timeout: The seconds that each try may take, to the end of its reply.
        retries: How often to try again, after a 408, 409, 429, 5xx, time-out or lost connection.
        parallel: How many requests to have open at once.
        options: More fields for each request. None leaves a usual one out.
        sends_key: Whether the user's key may go there.
    """

    url: str
    timeout: float = 120
    retries: int = 4
    parallel: int = 4
    options: Mapping[str, Any] = field(default_factory=dict)
    sends_key: bool = True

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


def _reply_in(completion: Any) -> Reply:
    try:
        choice = completion.choices[0]
        text = choice.message.content or getattr(choice.message, "refusal", None) or ""
        if not isinstance(text, str):
            raise TypeError
    except (AttributeError, IndexError, KeyError, TypeError):
        raise _NoReply("The response is no chat completion.") from None
    ending = choice.finish_reason or "stop"
    if not text.strip() and ending not in ("stop", "length", "content_filter"):
        raise _NoReply(f"The reply is empty, and ended with {ending!r}.")
    return Reply(text, ending)


def _http_client(seconds: float) -> Any:
    """Return a client with a limit on a whole try. The usual one limits each read alone."""
    import openai

    class Timed(openai.DefaultHttpxClient):
        def send(self, request: Any, **settings: Any) -> Any:
            send, opened, settings["stream"] = super().send, [], True
            done: Future[Any] = Future()

            def fetch() -> None:
                try:
                    opened.append(send(request, **settings))
                    opened[0].read()
                    done.set_result(opened[0])
                except Exception as error:  # It is raised where the result is asked for.
                    done.set_exception(error)

            Thread(target=fetch, daemon=True).start()
            try:
                return done.result(seconds)
            except TimeoutError:  # The client tries again only after its HTTP library's errors.
                library = import_module(type(request).__module__.partition(".")[0])
                raise library.ReadTimeout("timed out", request=request) from None
            finally:
                for response in opened:
                    response.close()

    return Timed()


class Client:
    """One model on a server. Any thread may call ``send``.

    Attributes:
        options: The fields of a request, as the user set them.
    """

    def __init__(self, model: str, endpoint: Endpoint, max_new_tokens: int | None = None) -> None:
        import openai

        self.model, self.endpoint = model, endpoint
        self._key = os.environ.get(KEY_VARIABLE, "").strip() if endpoint.sends_key else ""
        if not (self._key.isascii() and self._key.isprintable()):
            raise UserError(f"{KEY_VARIABLE} holds characters that no key has.")
        self._client = openai.OpenAI(
            base_url=endpoint.url,
            api_key=self._key or "none",  # The client insists on one.
            timeout=endpoint.timeout,
            max_retries=endpoint.retries,
            http_client=_http_client(endpoint.timeout),
        )
        self._chosen = dict(endpoint.options)
        if max_new_tokens:
            given = "max_completion_tokens" if "max_completion_tokens" in self._chosen else None
            self._chosen[given or "max_tokens"] = max_new_tokens
        options = _USUAL_OPTIONS | self._chosen
        self.options = {name: value for name, value in options.items() if value is not None}
        self._accepted, self._warned = dict(self.options), set[str]()
        if "max_completion_tokens" in self.options and "max_tokens" not in self._chosen:
            del self._accepted["max_tokens"]
        self._errors = openai.OpenAIError, _NoReply, ValueError
        self._lock, self._failed_in_a_row = Lock(), 0
        self._stopped: str | None = None

    def _without_key(self, text: str) -> str:
        """Servers echo a wrong key. A stand-in such as "x" or "none" could be part of an answer."""
        return text.replace(self._key, "[key]") if len(self._key) >= 8 else text

    def _warn_once(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            warnings.warn(message, stacklevel=2)

    def _adapted(self, options: dict[str, Any], refusal: str) -> dict[str, Any] | None:
        """Return the options as OpenAI's reasoning models take them, if a refusal asks for that."""
        options = dict(options)
        if "max_tokens" in options and "max_completion_tokens" in refusal:
            del options["max_tokens"]
            limit = self._chosen.get("max_tokens") or _TOKENS_FOR_REASONING
            limit = options.setdefault("max_completion_tokens", limit)
            self._warn_once(
                f"{self.model} takes no max_tokens, so it gets max_completion_tokens={limit}, "
                "its reasoning included. --max-new-tokens changes that."
            )
            return options
        if "temperature" in options.keys() - self._chosen and _REFUSES_TEMPERATURE.match(refusal):
            del options["temperature"]
            self._warn_once(f"{self.model} takes no temperature of 0, so its answers may vary.")
            return options
        return None

    def _create(self, content: Content) -> Any:
        import openai

        messages: Any = [{"role": "user", "content": content}]
        options = self._accepted
        while True:
            try:
                found = self._client.chat.completions.create(
                    model=self.model, messages=messages, extra_body=options
                )
            except openai.BadRequestError as error:
                if (adapted := self._adapted(options, str(error))) is None:
                    raise
                options = adapted
            else:
                self._accepted = options
                return found

    def _is_alive(self) -> bool:
        try:
            self._create([{"type": "text", "text": "Reply with OK."}])
        except self._errors:
            return False
        return True

    def _note_failure(self, error: Exception) -> str:
        """Return the reason, and stop all further requests if they would fail too."""
        import openai

        reason = printable(self._without_key(str(error)), 400)
        if isinstance(error, openai.APITimeoutError):
            reason = f"It timed out after {self.endpoint.timeout:g} s. Raise --timeout."
        advice = _ADVICE.get(getattr(error, "status_code", 0))
        if advice == _ADVICE[401] and not self.endpoint.sends_key:
            advice = "No key goes to an address from a file. Repeat that address with --endpoint."
        with self._lock:
            self._failed_in_a_row += 1
            due = self._failed_in_a_row % _FAILURES_BEFORE_A_CHECK == 0
            if not self._stopped and (advice or (due and not self._is_alive())):
                advice = advice or "Once it does, the same command goes on from here."
                self._stopped = (
                    f"{REQUEST_FAILED} {self.endpoint.url} does not answer for {self.model}: "
                    f"{reason}\n{advice}"
                )
        return reason

    def send(self, content: Content) -> Reply:
        """Return the reply to a message. It has an ``error`` if the request failed.

        Raises:
            UserError: If the server refuses the key or the model, or has stopped answering.
        """
        if self._stopped:
            raise UserError(self._stopped)
        try:
            reply = _reply_in(completion := self._create(content))
        except self._errors as error:
            reason = self._note_failure(error)
            if self._stopped:
                raise UserError(self._stopped) from None
            return Reply("", error=reason)
        self._failed_in_a_row = 0
        if getattr(completion, "system_fingerprint", None) == "fp_ollama":
            self._warn_once(
                "Ollama cuts a prompt that is longer than its context, and does not say so. Start "
                "it with an OLLAMA_CONTEXT_LENGTH that holds all the frames, or lower --frames."
            )
        return Reply(self._without_key(reply.text), reply.ending)
