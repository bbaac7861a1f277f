"""A web server on loopback that has one file, and can be told to misbehave."""

import threading
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class WebServer(ThreadingHTTPServer):
    def __init__(self, content):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.content = content
        self.mishaps = []
        """For each request in turn: a status to answer with, or `("drop", bytes to send first)`."""
        self.honours_ranges = self.honours_conditions = self.sends_etag = True
        self.framing = "length"
        """How a whole file's end shows: by its `length`, by `chunks`, or only by the connection's `close`."""
        self.sent = []
        """The span of the file that each answer held."""
        self.url = f"http://127.0.0.1:{self.server_port}/data/a.jsonl.gz"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """A client may well hang up."""


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        mishap = server.mishaps.pop(0) if server.mishaps else None
        size, etag = len(server.content), f'"{zlib.crc32(server.content)}"'
        asked = self.headers["Range"] if server.honours_ranges else None
        first, _, last = (asked or "0-").removeprefix("bytes=").partition("-")
        start, stop = int(first), int(last) + 1 if last else size
        if isinstance(mishap, int):
            self.send_error(mishap)
        elif server.honours_conditions and self.headers["If-None-Match"] == etag:
            self.send_error(304)
        elif asked and start >= size:
            self.send_error(416)
        else:
            end = min(start + mishap[1], stop) if mishap else stop
            framing = "length" if asked else server.framing
            server.sent.append((start, end))
            self.send_response(206 if asked else 200)
            if framing == "length":
                self.send_header("Content-Length", stop - start)
            elif framing == "chunks":
                self.send_header("Transfer-Encoding", "chunked")
            if asked:
                self.send_header("Content-Range", f"bytes {start}-{stop - 1}/{size}")
            if server.sends_etag:
                self.send_header("ETag", etag)
            self.end_headers()
            body = server.content[start:end]
            if framing == "chunks":
                body = b"%x\r\n%b\r\n" % (len(body), body) + b"0\r\n\r\n" * (end == size)
            self.wfile.write(body)

    def log_message(self, *_):
        pass
