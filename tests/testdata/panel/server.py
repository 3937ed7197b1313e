"""Serves this folder, and keeps what its pages report in /tmp/fact-NAME."""
import http.server
import os


class Site(http.server.SimpleHTTPRequestHandler):
    def do_PUT(self):
        path = "/tmp/fact-" + self.path.strip("/")
        with open(path + ".new", "wb") as file:
            file.write(self.rfile.read(int(self.headers["Content-Length"])))
        os.replace(path + ".new", path)
        self.send_response(204)
        self.end_headers()


http.server.ThreadingHTTPServer(("127.0.0.1", 8100), Site).serve_forever()
