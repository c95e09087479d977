"""Servers on loopback that answer as the notification services are documented to.

Apprise knows those services by their public names, so it reaches these through a proxy, which
answers every tunnel itself and connects to nothing.
"""

import email
import email.policy
import json
import socketserver
import ssl
import threading
import urllib.request
from base64 import b64decode
from collections import defaultdict
from email.header import decode_header, make_header
from hashlib import md5
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from tests.support.servers import self_signed

HOSTS = {
    "ntfy.example": "ntfy",
    "api.telegram.org": "telegram",
    "qyapi.weixin.qq.com": "wecom",
    "oapi.dingtalk.com": "dingtalk",
    "open.feishu.cn": "feishu",
}
TOKEN = "S3CRETtoken0123456789abcdefghijklmno"
ANSWERS = {
    # The status and the body of a success, and then of a refusal.
    "ntfy": ((200, {"id": "1"}), (429, {"code": 42901, "error": f"limit for {TOKEN}"})),
    "telegram": (
        (200, {"ok": True, "result": {}}),
        (429, {"ok": False, "error_code": 429, "description": "Too Many Requests"}),
    ),
    "wecom": ((200, {"errcode": 0}), (200, {"errcode": 45009, "errmsg": f"limit {TOKEN}"})),
    "dingtalk": ((200, {"errcode": 0}), (200, {"errcode": 130101, "errmsg": f"fast {TOKEN}"})),
    "feishu": ((200, {"code": 0}), (200, {"code": 11232, "msg": f"rate {TOKEN}"})),
}


class Services:
    """`texts` and `pictures` are what each has accepted. Each refuses while in `refusing`."""

    def __init__(self, monkeypatch):
        self.texts, self.pictures = defaultdict(list), defaultdict(list)
        self.refusing, self.refused = set(), set()
        self.takes_pictures = True
        self_signed("service-key.pem", "service.pem", HOSTS)
        self._tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        self._tls.load_cert_chain("service.pem", "service-key.pem")
        self._servers = [
            ThreadingHTTPServer(("127.0.0.1", 0), _Proxy),
            socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Smtp),
        ]
        for server in self._servers:
            server.owner = self
            threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        proxy, smtp = (f"127.0.0.1:{server.server_address[1]}" for server in self._servers)
        for name in ("https_proxy", "http_proxy"):
            monkeypatch.setenv(name, f"http://{proxy}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(Path("service.pem").absolute()))
        self.urls = {
            "ntfy": f"ntfys://ntfy.example/{TOKEN}",
            "telegram": f"tgram://123456789:{TOKEN}/42",
            "wecom": f"wecombot://{TOKEN}",
            "dingtalk": f"dingtalk://{TOKEN}",
            "feishu": f"feishu://{TOKEN}",
            "mail": f"mailto://{smtp}?from=door@example.org&to=desk@example.org",
        }

    def close(self):
        urllib.request.install_opener(None)  # It remembers the proxy.
        for server in self._servers:
            server.shutdown()
            server.server_close()

    def take(self, name, text, picture):
        if name in self.refusing or (picture and not self.takes_pictures):
            self.refused.add(name)
            return False
        self.texts[name] += [text] if text else []
        self.pictures[name] += [picture] if picture else []
        return True


def _parts(message):
    """The text and the picture of a mail or a form."""
    leaves = [part for part in message.walk() if not part.is_multipart()]
    contents = [part.get_payload(decode=True) for part in leaves]
    picture = next((content for content in contents if content.startswith(b"\xff\xd8")), None)
    return next((c.decode() for c in contents if c is not picture and b" " in c), ""), picture


class _Proxy(BaseHTTPRequestHandler):
    def do_CONNECT(self):
        self.send_response(200)
        self.end_headers()
        with self.server.owner._tls.wrap_socket(self.connection, server_side=True) as inner:
            _Service(inner, self.client_address, self.server)

    def log_message(self, *_):
        pass


class _Service(_Proxy):
    def do_POST(self):
        name, kind = HOSTS[self.headers["Host"]], self.headers.get("Content-Type", "")
        body, text, picture = self.rfile.read(int(self.headers["Content-Length"])), "", None
        if kind.startswith("multipart"):
            head = f"Content-Type: {kind}\r\n\r\n".encode()
            text, picture = _parts(email.message_from_bytes(head + body))
        elif body.startswith(b"\xff\xd8"):
            text, picture = str(make_header(decode_header(self.headers["X-Message"]))), body
        elif image := (keys := json.loads(body)).get("image"):
            picture = b64decode(image["base64"])
            assert md5(picture).hexdigest() == image["md5"]
        else:
            text = keys.get("message") or keys.get("text") or keys["content"]["text"]
            text = text["content"] if isinstance(text, dict) else text
        status, answer = ANSWERS[name][not self.server.owner.take(name, text, picture)]
        self.send_response(status)
        self.send_header("Content-Length", str(len(json.dumps(answer))))
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())


class _Smtp(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"220 ready\r\n")
        while (command := self.rfile.readline()[:4].upper()) not in (b"", b"QUIT"):
            is_taken = True
            if command == b"DATA":
                self.wfile.write(b"354 go on\r\n")
                mail = email.message_from_bytes(b"".join(iter(self.rfile.readline, b".\r\n")))
                is_taken = self.server.owner.take("mail", *_parts(mail))
            self.wfile.write(b"250 ok\r\n" if is_taken else b"451 try later\r\n")
        self.wfile.write(b"221 bye\r\n")
