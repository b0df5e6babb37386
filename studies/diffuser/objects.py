"""The pictures that the micromirrors show, and their split into training, validation and test."""

import gzip
import hashlib
import math
import struct
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Self

import numpy as np
import torch
from sklearn.datasets import load_digits
from torch.nn.functional import adaptive_avg_pool2d

from ...acquisition.files import IMAGES, FrameSequence, natural_order
from ...rig import HoloflowError

IDX_HEADER = struct.Struct(">4I")  # the kind of file, then pictures, rows and columns
IDX_PICTURES = 0x803
HELD_OUT_SHARE = 0.15  # for validation, and as much again for the test
MOST_HELD_OUT = 1000  # which gives a mean score to about 0.003
FEWEST_OBJECTS = 20


def read_objects(source: Path | None, widest: int) -> np.ndarray:
    """Read (n, side, side) objects from 0 to 1, at most `widest` across. By default they are scikit-learn's digits."""
    pictures = read_pictures(source) if source else iter(load_digits(return_X_y=True)[0].reshape(-1, 8, 8))
    first = next(pictures)
    side = min(max(first.shape), widest)
    objects = np.stack([binned(picture, side) for picture in chain([first], pictures)])
    objects -= objects.min(axis=(1, 2), keepdims=True)
    brightest = objects.max(axis=(1, 2), keepdims=True)
    if not brightest.all():
        raise HoloflowError(f"Picture {brightest.argmin()} of {source} is blank, so nothing can be scored against it")
    return objects / brightest


def read_pictures(source: Path) -> Iterator[np.ndarray]:
    """Yield the pictures of any film, or of MNIST's files. A folder is read file by file, so sizes may differ."""
    files = [path for path in source.glob("[!.]*") if path.suffix.lower() in IMAGES or path.match("*idx3?ubyte*")]
    for path in [files[at] for at in natural_order([path.stem for path in files])] or [source]:
        if path.name.endswith(("ubyte", "ubyte.gz")):
            yield from _read_idx(path)
        else:
            with ExitStack() as opened:
                yield from (frame.pixels for frame in FrameSequence(path, opened))


def binned(picture: np.ndarray, side: int) -> np.ndarray:
    """Return the mean of the picture in each of `side`² equal parts."""
    return adaptive_avg_pool2d(torch.from_numpy(picture.astype(np.float32))[None], (side, side))[0].numpy()


def digest(pictures: np.ndarray) -> str:
    """Return the hash by which a resumed study knows that its input is the same."""
    return hashlib.sha256(np.ascontiguousarray(pictures).data).hexdigest()


def _read_idx(path: Path) -> np.ndarray:
    try:
        content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        kind, *shape = IDX_HEADER.unpack_from(content)
    except (OSError, EOFError, zlib.error, struct.error) as error:
        raise HoloflowError(f"Cannot read {path}: {getattr(error, 'strerror', None) or 'it is damaged'}") from None
    if kind != IDX_PICTURES or not all(shape):
        raise HoloflowError(f"{path} holds no pictures: give MNIST's images file, such as train-images-idx3-ubyte")
    if len(content) != IDX_HEADER.size + math.prod(shape):
        raise HoloflowError(f"Cannot read {path}: it is damaged or cut short")
    return np.frombuffer(content, np.uint8, offset=IDX_HEADER.size).reshape(shape)


@dataclass(frozen=True)
class Split:
    """Positions in a stack of objects. Copies of one object stay together, so none is both learnt and tested."""

    training: np.ndarray
    validation: np.ndarray
    test: np.ndarray

    @classmethod
    def of(cls, objects: np.ndarray, most_training: int, seed: int) -> Self:
        """Split the objects at random, and keep copies of one object in the same part."""
        kinds: dict[bytes, int] = {}
        kind = np.array([kinds.setdefault(each.tobytes(), len(kinds)) for each in objects])
        if len(kinds) < FEWEST_OBJECTS:
            raise HoloflowError(f"Training needs at least {FEWEST_OBJECTS} different objects, not {len(kinds)}")
        held = min(round(HELD_OUT_SHARE * len(kinds)), MOST_HELD_OUT)
        test, validation, training = np.split(np.random.default_rng(seed).permutation(len(kinds)), [held, 2 * held])
        return cls(*(np.flatnonzero(np.isin(kind, part)) for part in (training[:most_training], validation, test)))
