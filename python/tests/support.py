"""Pictures, and files of them from OpenJPEG."""

import io
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import imagecodecs
import numpy as np
from PIL import Image, Jpeg2KImagePlugin

ROOT = Path(__file__).resolve().parents[2]
ASTRONAUT = ROOT / "samples" / "astronaut.jp2"


def picture(shape, dtype="uint8", bits=None, seed=0):
    """Slopes and noise that reach both ends of the range."""
    dtype = np.dtype(dtype)
    bits = bits or 8 * dtype.itemsize
    slopes = sum(np.indices(shape)[axis] * (3 + axis) for axis in range(len(shape))) % 200 / 200
    values = 0.9 * slopes + 0.1 * np.random.default_rng(seed).random(shape)
    values.flat[:2] = 0, 1
    lowest = -(1 << bits - 1) if dtype.kind == "i" else 0
    return (np.rint(values * ((1 << bits) - 1)) + lowest).astype(dtype)


def by_imagecodecs(pixels, **options):
    return imagecodecs.jpeg2k_encode(pixels, **{"reversible": True, **options})


def by_pillow(pixels, **options):
    """Written by Pillow's own encoder, whatever is registered."""
    image, file = Image.fromarray(pixels), io.BytesIO()
    image.encoderinfo = options
    Jpeg2KImagePlugin._save(image, file, "")
    return file.getvalue()


def open_by_pillow(data):
    return Jpeg2KImagePlugin.Jpeg2KImageFile(io.BytesIO(data))


def same(actual, expected):
    np.testing.assert_array_equal(actual, expected, strict=True)


def peak_error(actual, expected):
    assert actual.shape == expected.shape
    return np.abs(actual.astype(np.int64) - expected).max()


def psnr(actual, expected, peak=255):
    return 10 * np.log10(peak**2 / np.mean((actual.astype(float) - expected) ** 2))


def box(kind, body):
    return (8 + len(body)).to_bytes(4) + kind + body


def with_header_boxes(jp2, color, *boxes):
    """A JP2 file with another enumerated colour space, and more boxes after it."""
    start = jp2.index(b"jp2h") - 4
    end = start + int.from_bytes(jp2[start : start + 4])
    image_header = jp2[start + 8 : start + 30]
    body = image_header + box(b"colr", b"\1\0\0" + color.to_bytes(4)) + b"".join(boxes)
    return jp2[:start] + box(b"jp2h", body) + jp2[end:]


@contextmanager
def serve(data):
    """Serve ranges of /a.jp2 on loopback. Gives the host and port, and the pieces that are sent."""
    sent = []

    class Ranges(BaseHTTPRequestHandler):
        def answer(self, status, body, **headers):
            self.send_response(status)
            for name, value in {"Content-Length": len(body), **headers}.items():
                self.send_header(name, value)
            self.end_headers()

        def do_HEAD(self):
            self.answer(200, data)

        def do_GET(self):
            if not self.path.startswith("/a.jp2"):
                return self.answer(404, b"")
            first, last = map(int, self.headers["Range"].removeprefix("bytes=").split("-"))
            sent.append(body := data[first : last + 1])
            span = f"bytes {first}-{first + len(body) - 1}/{len(data)}"
            self.answer(206, body, **{"Content-Range": span})
            self.wfile.write(body)

    with ThreadingHTTPServer(("127.0.0.1", 0), Ranges) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"127.0.0.1:{server.server_port}", sent
        finally:
            server.shutdown()
