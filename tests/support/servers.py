"""Servers on loopback: a network camera, a webhook, an MQTT broker and an RTSP server."""

import json
import queue
import subprocess
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from paho.mqtt import client as paho

from tests.support.parts import free_port, is_listening, program, wait_for
from tests.support.pictures import jpeg


class _Http:
    def __init__(self):
        owner = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                with suppress(ConnectionError):
                    owner.answer(self)

            def do_POST(self):
                self.do_GET()

            def log_message(self, *_):
                pass

        self.closed = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}/"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.closed.set()
        self._server.shutdown()
        self._server.server_close()


class MjpegCamera(_Http):
    """Streams the pictures that it was last given, round and round. With none it is silent."""

    def __init__(self, *pictures, rate=15):
        self._period = 1 / rate
        self.show(*pictures)
        super().__init__()

    def show(self, *pictures):
        self._jpegs = [jpeg(picture) for picture in pictures]

    def answer(self, request):
        request.send_response(200)
        request.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
        request.end_headers()
        count = 0
        while not self.closed.wait(self._period):
            if jpegs := self._jpegs:
                data, count = jpegs[count % len(jpegs)], count + 1
                head = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % len(
                    data
                )
                request.wfile.write(head + data + b"\r\n")


class RawServer(_Http):
    """Calls `answer` with each request's handler, to write what it likes."""

    def __init__(self, answer):
        self.answer = answer
        super().__init__()


class Webhook(_Http):
    """Answers with each of `statuses` in turn, then with 200. None hangs."""

    def __init__(self, *statuses):
        self.statuses = list(statuses)
        self.accepted = []
        self.headers = None
        super().__init__()

    def answer(self, request):
        body = json.loads(request.rfile.read(int(request.headers["Content-Length"])))
        self.headers = request.headers
        status = self.statuses.pop(0) if self.statuses else 200
        if status is None:
            self.closed.wait()
            return
        if status == 200:
            self.accepted.append(body)
        request.send_response(status)
        request.end_headers()


class _Program:
    process = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def _launch(self, *command):
        self.process = subprocess.Popen(
            command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        wait_for(lambda: is_listening(self.port))

    def kill(self):
        self.process.kill()
        self.process.wait()


class Broker(_Program):
    """Mosquitto. It keeps its subscribers' sessions over a `stop`."""

    def __init__(self, *settings):
        self.port = free_port()
        self._config = Path("mosquitto.conf").absolute()
        lines = ["user root", "persistence true", f"persistence_location {Path.cwd()}/"]
        lines += [f"listener {self.port} 127.0.0.1", "allow_anonymous true", *settings]
        self._config.write_text("\n".join(lines) + "\n")

    def start(self):
        self._launch(program("mosquitto"), "-c", self._config)

    def stop(self):
        self.process.terminate()
        self.process.wait()


class Subscriber:
    """Hears every topic, in a session that outlasts the connection unless it has a `name`."""

    def __init__(self, port, ca_file=None, name=None):
        self.messages = []
        subscribed = queue.SimpleQueue()
        client = self._client = paho.Client(
            paho.CallbackAPIVersion.VERSION2, name or "listener", clean_session=bool(name)
        )
        client.on_message = lambda _, __, m: self.messages.append(
            (m.topic, m.payload.decode(errors="surrogateescape"))
        )
        client.on_connect = lambda *_: client.subscribe("#", qos=1)
        client.on_subscribe = lambda *_: subscribed.put(True)
        client.reconnect_delay_set(1, 1)
        if ca_file:
            client.tls_set(ca_file)
        client.connect("localhost", port)
        client.loop_start()
        subscribed.get(timeout=10)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._client.disconnect()
        self._client.loop_stop()

    def say(self, topic, payload):
        self._client.publish(topic, payload, qos=1)

    def catch_up(self):
        """Wait for all that the broker has retained."""
        self._client.publish("marker", "!", qos=0)
        wait_for(lambda: self.on("marker"))

    def on(self, ending):
        return [payload for topic, payload in self.messages if topic.endswith(ending)]


class RtspServer(_Program):
    """MediaMTX, with FFmpeg publishing an H.264 clip on each of `names`, in real time."""

    def __init__(self, clip, names=("door",), **settings):
        self._settings = settings
        self.port = free_port()
        self.urls = [f"rtsp://127.0.0.1:{self.port}/{name}" for name in names]
        self._clip = clip
        self._publishers = []

    def start(self):
        config = Path(f"mediamtx-{self.port}.yml")
        keys = {"rtspAddress": f"127.0.0.1:{self.port}", "rtspTransports": ["tcp"]}
        keys.update(dict.fromkeys(("rtmp", "hls", "webrtc", "srt"), False), **self._settings)
        config.write_text(json.dumps({**keys, "paths": {"all_others": None}}))
        self._launch(program("mediamtx"), config)
        play = [
            program("ffmpeg"),
            "-nostdin",
            "-v",
            "quiet",
            "-re",
            "-stream_loop",
            "-1",
            "-i",
            self._clip,
        ]
        for url in self.urls:
            self._publishers.append(
                subprocess.Popen([*play, "-c", "copy", "-rtsp_transport", "tcp", "-f", "rtsp", url])
            )
        time.sleep(0.5)

    def kill(self):
        super().kill()
        while self._publishers:
            self._publishers[-1].kill()
            self._publishers.pop().wait()


def as_h264(source, target, *options):
    """A clip as a network camera would send it: no B-frames, and a key frame each second."""
    encode = [
        "-an",
        "-r",
        "15",
        "-c:v",
        "libx264",
        "-preset",
        "veryfast",
        "-bf",
        "0",
        "-g",
        "15",
        "-pix_fmt",
        "yuv420p",
    ]
    subprocess.run(
        [program("ffmpeg"), "-v", "error", "-y", "-i", source, *encode, *options, target],
        check=True,
    )
    return target


def self_signed(key, certificate, hosts=("localhost",)):
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost"
    names = [
        "-addext",
        f"subjectAltName={','.join(f'DNS:{host}' for host in hosts)}",
        "-keyout",
        key,
        "-out",
        certificate,
    ]
    subprocess.run([program("openssl"), *request.split(), *names], check=True, capture_output=True)
    Path(key).chmod(0o644)
