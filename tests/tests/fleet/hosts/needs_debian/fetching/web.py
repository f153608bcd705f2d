"""Serves /srv/www on loopback: port 8000 is HTTP and also a proxy, 8001 is another origin, and 8443 is HTTPS.

It returns once it listens. Each request adds a line to /tmp/requests.
"""

import base64
import hashlib
import json
import os
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

LOGIN = "Basic " + base64.b64encode(b"me:hush").decode()


class Handler(BaseHTTPRequestHandler):
    asked = 0

    def do_GET(self):
        url = urlsplit(self.path)
        kind, _, rest = url.path[1:].partition("/")
        file = Path("/srv/www", rest or kind)
        if url.netloc and self.headers["Proxy-Authorization"] != LOGIN:
            self.answer(407)
        elif kind == "private" and self.headers["Authorization"] != LOGIN:
            self.answer(401, **{"WWW-Authenticate": "Basic"})
        elif kind == "moved":
            self.answer(302, Location=f"http://127.0.0.1:8001/{rest}")
        elif kind == "loop":
            self.answer(302, Location="/loop")
        elif kind == "cut":
            self.answer(200, b"half", **{"Content-Length": 100})
        elif kind == "third":
            Handler.asked += 1
            self.answer(200 if Handler.asked >= 3 else 503, b"up")
        elif kind == "echo":
            body = self.rfile.read(int(self.headers["Content-Length"] or 0)).decode()
            seen = [self.command, url.query, body, self.headers["X-Note"], self.headers["Authorization"]]
            self.answer(200, json.dumps(seen).encode(), **{"Content-Type": "application/json"})
        elif file.is_file():
            tag = '"%s"' % hashlib.md5(file.read_bytes()).hexdigest()
            self.answer(*((304,) if self.headers["If-None-Match"] == tag else (200, file.read_bytes())), ETag=tag)
        else:
            self.answer(404, b"nothing")

    do_HEAD = do_POST = do_PUT = do_GET

    def answer(self, status, body=b"", **headers):
        with open("/tmp/requests", "a") as log:
            print(status, self.path, file=log)
        self.send_response_only(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)


servers = [ThreadingHTTPServer(("127.0.0.1", port), Handler) for port in (8000, 8001, 8443)]
tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain("/root/web.pem", "/root/web.key")
servers[-1].socket = tls.wrap_socket(servers[-1].socket, server_side=True)
if os.fork() == 0:
    for server in servers:
        threading.Thread(target=server.serve_forever).start()
    threading.Event().wait()
