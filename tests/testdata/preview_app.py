"""An app that shows what it was sent, and answers with the headers in its query."""
import base64
import hashlib
import os
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit


class App(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        address = urlsplit(self.path)
        if self.headers["Upgrade"]:
            return self.echo_frames()
        if address.path == "/garbage":
            self.close_connection = True
            return self.wfile.write(b"not HTTP\r\n\r\n")
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        self.send_response(200)
        for name, value in parse_qsl(address.query):
            self.send_header(name, value)
        self.send_header("Content-Type", "text/plain")
        self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(f"app saw {self.command} {address.path}\n{self.headers}".encode() + body)
        if address.path == "/stream":
            time.sleep(3600)

    do_POST = do_GET

    def echo_frames(self):
        key = self.headers["Sec-WebSocket-Key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
        self.send_response(101)
        self.send_header("Upgrade", "websocket")
        self.send_header("Connection", "Upgrade")
        self.send_header("Sec-WebSocket-Accept", base64.b64encode(hashlib.sha1(key.encode()).digest()).decode())
        self.end_headers()
        while head := self.rfile.read(6):
            size, mask = head[1] & 127, head[2:]
            self.wfile.write(bytes([head[0], size, *(byte ^ mask[i % 4] for i, byte in enumerate(self.rfile.read(size)))]))


ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), App).serve_forever()
