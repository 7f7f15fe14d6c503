"""Who may ask, and how much: decided from a request's headers, before its body is read."""

import asyncio
import base64
import ipaddress
import secrets
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

from fastapi import HTTPException, Request
from fastapi.exception_handlers import http_exception_handler
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from mmvqa.app.limits import Limits

# An upload that stalls would hold its place in the queue for ever.
_STALLED_SECONDS = 60


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost" or host.endswith(".localhost")


def _host_name(request: Request) -> str:
    with suppress(ValueError):
        return urlsplit(f"//{request.headers.get('host', '')}").hostname or ""
    return ""


def _offered_token(request: Request) -> bytes:
    """A program sends it as a bearer token. A browser asks its user, and sends it as a password."""
    scheme, _, value = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            return base64.b64decode(value).partition(b":")[2]
    return value.encode("latin-1")


def _is_from_another_site(request: Request) -> bool:
    """Any page may post a form to any address. Browsers tell where it came from."""
    if site := request.headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    origin = request.headers.get("origin")
    return origin is not None and origin.partition("://")[2] != request.headers.get("host")


def _impatient(receive: Receive) -> Receive:
    more_body = True

    async def receive_in_time() -> Message:
        nonlocal more_body
        try:
            async with asyncio.timeout(_STALLED_SECONDS if more_body else None):
                message = await receive()
        except TimeoutError:
            raise HTTPException(408, f"The upload stalled for {_STALLED_SECONDS} s.") from None
        more_body = message.get("more_body", False)
        return message

    return receive_in_time


@dataclass
class Gate:
    """Lets requests in, and counts those that are in.

    Attributes:
        limits: Of which it keeps a declared size and the queue's length.
        token: What every request but ``/health`` must carry, if anything.
        is_local: Whether the server listens on this machine alone.
        queue: How many posts are in.
    """

    limits: Limits
    token: str | None
    is_local: bool
    queue: int = 0

    def _check_sender(self, request: Request) -> None:
        if self.token is None:
            # Another site can point its own name at 127.0.0.1, and so pass for this one.
            if self.is_local and not is_loopback(_host_name(request)):
                raise HTTPException(
                    403, "Without a token, this server answers only as localhost or 127.0.0.1."
                )
        elif request.scope["path"] != "/health" and not secrets.compare_digest(
            _offered_token(request), self.token.encode()
        ):
            raise HTTPException(
                401,
                "This server needs its token: as `Authorization: Bearer TOKEN`, or in a browser "
                "as the password, with any user name.",
                {"WWW-Authenticate": 'Basic realm="mmvqa", charset="UTF-8"'},
            )
        if request.method not in ("GET", "HEAD") and _is_from_another_site(request):
            raise HTTPException(403, "Pages of other sites may not use this server.")

    def _check_room(self, request: Request) -> None:
        if int(request.headers.get("content-length", 0)) > self.limits.upload_bytes:
            raise HTTPException(413, self.limits.too_large)
        if self.queue >= self.limits.queue:
            raise HTTPException(
                503,
                f"The server is busy: its queue is at the limit of {self.limits.queue}. Try again "
                "in a moment.",
                {"Retry-After": "5"},
            )

    def guard(self, app: ASGIApp) -> ASGIApp:
        """Return the app behind this gate. As a dependency, it would run after the upload."""

        async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
            if scope["type"] != "http":
                return await app(scope, receive, send)
            request = Request(scope)
            is_post = request.method == "POST"
            try:
                self._check_sender(request)
                if is_post:
                    self._check_room(request)
            except HTTPException as refusal:
                response = await http_exception_handler(request, refusal)
                return await response(scope, receive, send)
            self.queue += is_post
            try:
                await app(scope, _impatient(receive), send)
            finally:
                self.queue -= is_post

        return guarded
