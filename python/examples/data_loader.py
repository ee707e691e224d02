"""data_loader.py FILE... [--device gpu]: feed PyTorch random crops as normalised planar floats.

One call decodes a batch. It reads only what the crops cover, and with a GPU the pixels are made
there and become a tensor without a copy.
"""

import argparse
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

import wavelane

MEAN, DEVIATION = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])


def batches(
    paths: Sequence[Path], size: int, side: int, device: str, seed: int = 0
) -> Iterator[Any]:
    """One shuffled pass over the files, as arrays of (size, 3, side, side)."""
    random = np.random.default_rng(seed)
    limits = np.array([(it.width - side, it.height - side) for it in map(wavelane.info, paths)])
    order = random.permutation(len(paths))
    for chosen in np.split(order, range(size, len(order), size)):
        corners = random.integers(0, limits[chosen], endpoint=True)
        yield wavelane.decode_batch(
            [paths[index] for index in chosen],
            regions=[(x, y, side, side) for x, y in corners],
            format="planar-srgb32f",
            scale=1 / DEVIATION,
            offset=-MEAN / DEVIATION,
            stack=True,
            device=device,
        )


def main() -> None:
    import torch

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--batch", type=int, default=256)
    parser.add_argument("--side", type=int, default=224)
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--device", default="cpu")
    args = parser.parse_args()

    for epoch in range(args.epochs):
        start = time.perf_counter()
        for batch in batches(args.files, args.batch, args.side, args.device, epoch):
            images = torch.from_dlpack(batch)
            mean = images.mean().item()  # A model would go here.
        speed = len(args.files) / (time.perf_counter() - start)
        print(f"{speed:.0f} images/s: {tuple(images.shape)} on {images.device}, mean {mean:.3f}")


if __name__ == "__main__":
    main()
