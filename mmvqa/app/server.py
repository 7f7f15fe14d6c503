"""The app as a whole, and its life on a socket."""

import errno
import socket
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exception_handlers import http_exception_handler
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException
from starlette.middleware.body_limit import RequestBodyLimitMiddleware

from mmvqa import __version__
from mmvqa.app.gate import Gate, is_loopback
from mmvqa.app.host import Host
from mmvqa.app.limits import MAX_CHARACTERS, Limits
from mmvqa.app.page import page_routes
from mmvqa.app.routes import api_routes
from mmvqa.errors import UserError
from mmvqa.inference.inferencer import VideoQAInferencer
from mmvqa.io.records import MAX_OPTIONS
from mmvqa.messages import printable

_GRACE_SECONDS = 3
_NO_ROOM = errno.ENOSPC, errno.EDQUOT, errno.EFBIG


def _full_disk(error: BaseException | None) -> JSONResponse | None:
    """Return the reply for a failure that a lack of room is behind."""
    while error and not (isinstance(error, OSError) and error.errno in _NO_ROOM):
        error = error.__cause__
    if not isinstance(error, OSError):
        return None
    return JSONResponse({"detail": f"The server cannot store the upload: {error.strerror}."}, 507)


async def _bad_form(request: Request, error: HTTPException) -> Response:
    """FastAPI writes a large upload to disk as it reads the form, and blames the form for all."""
    return _full_disk(error) or await http_exception_handler(request, error)


def _refusal(request: Request, error: Exception) -> JSONResponse:
    """Give every mistake as one sentence. FastAPI's own list would echo the whole input."""
    detail, text_field = str(error), {"/ask": "question", "/find": "text"}.get(request.url.path)
    if text_field and "json" in request.headers.get("content-type", ""):
        detail = f"Send a form, and not JSON: as `curl -F video=@FILE -F {text_field}=TEXT` does."
    elif isinstance(error, RequestValidationError):
        first = error.errors()[0]
        field = first["loc"][1] if len(first["loc"]) > 1 else first["loc"][0]
        detail = f"{printable(field, 60)}: {first['msg'].removeprefix('Value error, ')}."
    return _full_disk(error) or JSONResponse({"detail": detail}, 422)


def _build_app(host: Host) -> FastAPI:
    limits = host.gate.limits
    app = FastAPIOffline(
        title="mmvqa",
        version=__version__,
        description=(
            f"Ask about a video, or search it. A request may have {limits.upload_mb:,} MB and "
            f"{limits.questions} questions, a question {MAX_OPTIONS} options, and each text "
            f"{MAX_CHARACTERS:,} characters. The queue holds {limits.queue} requests."
        ),
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None},
        telemetry={"auto_configure": False},
        exception_handlers={
            UserError: _refusal,
            RequestValidationError: _refusal,
            400: _bad_form,
            413: lambda request, error: JSONResponse({"detail": limits.too_large}, 413),
        },
    )
    # For a body that is sent in chunks. The gate, which goes around it, sees only a declared size.
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=limits.upload_bytes)
    app.add_middleware(host.gate.guard)
    app.include_router(api_routes(host))
    app.include_router(page_routes(host))
    return app


def listen(host: str, ports: range) -> socket.socket:
    """Take the first free port."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    for port in ports:
        try:
            return socket.create_server((host.strip("[]"), port), family=family)
        except (OSError, TypeError) as error:
            failure = error
            if getattr(error, "errno", None) != errno.EADDRINUSE:
                break
    raise UserError(
        f"Cannot listen on {printable(host)}, port {port}. The port may be in use, or the address "
        "not this machine's. Choose another --port or --host."
    ) from failure


def is_local(listener: socket.socket) -> bool:
    return is_loopback(listener.getsockname()[0])


@contextmanager
def run_server(
    ask: VideoQAInferencer, listener: socket.socket, limits: Limits, token: str | None = None
) -> Iterator[str]:
    """Serve the page and the service from another thread, and yield their address."""
    address, port = listener.getsockname()[:2]
    address = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(address, address)
    with ExitStack() as stack:
        # Only this user can read it.
        folder = tempfile.TemporaryDirectory(prefix="mmvqa_uploads_", ignore_cleanup_errors=True)
        host = Host(ask, Gate(limits, token, is_local(listener)), Path(folder.name))
        config = uvicorn.Config(
            _build_app(host),
            ws="none",
            lifespan="off",
            log_config=None,
            log_level="warning",
            timeout_graceful_shutdown=_GRACE_SECONDS,
        )
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        # In reverse: a job that is running cannot be stopped, so the uploads do not wait for it.
        for step in *(worker.close for worker in host.workers), folder.cleanup, host.kept.clear:
            stack.callback(step)
        try:
            yield f"http://{f'[{address}]' if ':' in address else address}:{port}/"
        finally:
            server.should_exit = True
            for worker in host.workers:
                worker.is_stopping = True
            thread.join()
