"""Runs what is posted to 127.0.0.1:PORT on chdb, with config.xml and data/ from the working folder."""

import sys
import urllib.parse
from http.server import BaseHTTPRequestHandler, HTTPServer

from chdb import session

engine = session.Session("data?config-file=config.xml")


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.answer(200, b"Ok.\n")

    def do_POST(self) -> None:
        settings = dict(urllib.parse.parse_qsl(urllib.parse.urlsplit(self.path).query))
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        statement = settings.pop("query", "") + "\n" + body
        try:
            for name, value in settings.items():
                engine.query(f"SET {name} = {value}")
            self.answer(200, engine.query(statement, "JSONEachRow").bytes())
        except RuntimeError as error:
            self.answer(500, str(error).encode())

    def answer(self, status: int, body: bytes) -> None:
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
