"""A mock of an OpenAI-compatible server, on loopback."""

import base64
import io
import json
import os
import threading
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest.mock import patch

import numpy as np
import openai
from PIL import Image


def completion(text, ending="stop", **more):
    return {"choices": [{"message": {"content": text}, "finish_reason": ending}], **more}


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def do_POST(self):
        server = self.server
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        *images, text = request["messages"][0]["content"]
        files = (base64.b64decode(image["image_url"]["url"].split(",")[1]) for image in images)
        frames = [np.array(Image.open(io.BytesIO(file))) for file in files]
        with server.lock:
            server.requests.append(request)
            server.keys.add(self.headers["Authorization"])
            found = server.reply(len(server.requests), text["text"], frames)
        if callable(found):
            found(self)
        elif isinstance(found, int):
            self.send(found, {"error": {"message": f"No: {self.headers['Authorization']}"}})
        else:
            self.send(200, found)

    def send(self, status, body):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Retry-After-Ms", "1")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def hang(self):
        self.server.released.wait()


@contextmanager
def chat_server(reply, stands_for=None):
    """Yield a server that keeps its ``requests``.

    ``reply`` takes a request's number, its text and its frames. It gives a body, a status, or a
    function of the handler. A client that is made for the address ``stands_for`` comes here.
    """
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server, ExitStack() as stack:
        server.reply, server.requests, server.keys = reply, [], set()
        server.lock, server.released = threading.Lock(), threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        stack.enter_context(patch.dict(os.environ, NO_PROXY="127.0.0.1"))
        if stands_for:
            client = openai.OpenAI

            def redirected(base_url, **settings):
                assert base_url == stands_for
                return client(base_url=server.url, **settings)

            stack.enter_context(patch("openai.OpenAI", redirected))
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.released.set()
            server.shutdown()
