"""Runs Debian's nginx-light on loopback, in a folder of its own."""

import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from harness import call

CONFIGURATION = """
load_module /usr/lib/nginx/modules/ngx_http_echo_module.so;
daemon off;
master_process off;
pid nginx.pid;
events {{}}
http {{
    log_format times '$msec $request_time $body_bytes_sent';
    access_log access.log times;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
    uwsgi_temp_path .; scgi_temp_path .;
    sendfile on;
    server {{
        listen 127.0.0.1:{http};
        listen 127.0.0.1:{https} ssl;
        ssl_certificate certificate.pem;
        ssl_certificate_key key.pem;
        location / {{ root {files}; }}
        location /whole/ {{ alias {files}/; max_ranges 0; }}
        location /private/ {{ alias {files}/; auth_basic private; auth_basic_user_file users; }}
        location ~ ^/moved(/.*) {{ return 302 $1; }}
        location ~ ^/plain(/.*) {{ return 302 http://127.0.0.1:{http}$1; }}
        location ~ ^/slow(/.*) {{ echo_sleep 0.05; echo_exec $1; }}
    }}
}}
"""


@dataclass
class Traffic:
    """What a server was asked for."""

    requests: int
    round_trips: int
    """The longest chain of requests in which each began after the last one ended."""
    bytes: int


@dataclass
class Server:
    """Serves a folder at `/`, and again under these prefixes.

    `/whole` ignores ranges, `/private` wants the user `me` with the password `secret`, `/moved`
    redirects, `/plain` redirects to http, and `/slow` adds 50 ms to each request.
    """

    http: str
    https: str
    folder: Path

    @property
    def certificate(self) -> Path:
        return self.folder / "certificate.pem"

    def traffic(self) -> Traffic:
        """What was asked for since the last call."""
        time.sleep(0.2)
        log = self.folder / "access.log"
        lines = [[float(word) for word in line.split()] for line in log.read_text().splitlines()]
        log.write_text("")
        round_trips, last = 0, 0.0
        for end, duration, _ in sorted(lines):
            # The log's times are rounded to milliseconds.
            if end - duration > last - 0.002:
                round_trips, last = round_trips + 1, end
        return Traffic(len(lines), round_trips, int(sum(size for _, _, size in lines)))


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


@contextmanager
def serve(files: Path) -> Iterator[Server]:
    with tempfile.TemporaryDirectory() as name:
        folder, http, https = Path(name), free_port(), free_port()
        request = """req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out certificate.pem -days 1
            -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:false"""
        call("openssl", *request.split(), cwd=folder)
        (folder / "users").write_text("me:{PLAIN}secret\n")
        text = CONFIGURATION.format(files=files.resolve(), http=http, https=https)
        (folder / "nginx.conf").write_text(text)
        command = ["/usr/sbin/nginx", "-p", name, "-c", "nginx.conf", "-e", "error.log"]
        with subprocess.Popen(command) as nginx:
            try:
                while not (folder / "nginx.pid").exists():
                    if nginx.poll() is not None:
                        raise RuntimeError((folder / "error.log").read_text())
                    time.sleep(0.01)
                yield Server(f"http://127.0.0.1:{http}", f"https://127.0.0.1:{https}", folder)
            finally:
                nginx.terminate()
