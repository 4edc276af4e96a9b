"""A downstream system that takes webhooks on loopback, and checks them with the `standardwebhooks` package.

As a program, `consumer.py PORT SECRET FILE`, it appends each notice to the file before it answers.
"""

import json
import ssl
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

from standardwebhooks import Webhook


class Receiver(HTTPServer):
    """`answer` gives the status and the headers for a notice."""

    def __init__(self, port=0, pem=None):
        """With `pem`, which is a certificate and its key, it speaks HTTPS."""
        super().__init__(("127.0.0.1", port), _Handler)
        if pem:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(pem)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if pem else 'http'}://127.0.0.1:{self.server_port}/notices"
        self.secret, self.tries = None, []
        self.answer = lambda notice: (204, {})


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        payload = Webhook(self.server.secret).verify(body, dict(self.headers))
        notice = payload["data"]
        assert (payload["type"], self.headers["webhook-id"]) == (f"notice.{notice['kind']}", notice["id"])
        self.server.tries.append(notice)
        status, headers = self.server.answer(notice)
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def receiving(pem=None):
    with Receiver(pem=pem) as receiver:
        thread = threading.Thread(target=receiver.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield receiver
        finally:
            receiver.shutdown()
            thread.join()


def _main(port, secret, file):
    def keep(notice):
        with open(file, "a") as kept:  # noqa: PTH123
            print(json.dumps(notice), file=kept)
        return 204, {}

    with Receiver(int(port)) as receiver:
        receiver.secret, receiver.answer = secret, keep
        print("ready", flush=True)
        receiver.serve_forever()


if __name__ == "__main__":
    _main(*sys.argv[1:])
