"""Texts by their meaning: the cosine between the vectors that an embedder gives them."""

import sqlite3
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, fields
from functools import cached_property, lru_cache
from hashlib import blake2b
from os import PathLike, getpid
from pathlib import Path
from threading import Lock
from typing import Any
from uuid import uuid4
from weakref import finalize

import numpy as np

from medoidal._base.errors import InputError, Option
from medoidal._base.invariants import require
from medoidal._base.limits import MAX_COLUMNS
from medoidal._base.types import Matrix, Objects, Points, Survey
from medoidal.distances.base import check_texts
from medoidal.distances.dense import UnitVectorMetric
from medoidal.distances.onnx_embedder import onnx_embedder
from medoidal.distances.registry import DEFAULT_EMBEDDER

TEXTS_TO_JUDGE = 64
TEXTS_AT_ONCE = 256
# What a text is taken to need in a pass. A step is then a few seconds' work, so that workers share
# even a small input, and its progress shows.
WORKING_BYTES = 32 << 10
STORES_A_WORKER = 2  # an old model's and a new one's
_ONE_CALLER = Lock()  # a user's function need not be safe in threads


class _VectorStore:
    """Vectors by their texts' hashes, in a private temporary file that goes when this does."""

    def __init__(self) -> None:
        self._lock, self._file = Lock(), sqlite3.connect("", check_same_thread=False)
        self._file.execute("CREATE TABLE vectors (key BLOB PRIMARY KEY, vector BLOB)")
        finalize(self, self._file.close)

    def get(self, key: bytes) -> bytes | None:
        with self._lock:
            row = self._file.execute("SELECT vector FROM vectors WHERE key = ?", [key]).fetchone()
        return row[0] if row else None

    def put(self, vectors: dict[bytes, bytes]) -> None:
        with self._lock, self._file:
            self._file.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", vectors.items())


@lru_cache(maxsize=STORES_A_WORKER)
def _store_of_copies(token: str, process: int) -> _VectorStore:
    """It outlives the task that brought the metric. A forked process must not share its file."""
    return _VectorStore()


@dataclass(frozen=True)
class EmbeddingMetric(UnitVectorMetric):
    """The embedder is not loaded until a text is encoded, and sees each text once."""

    embedder: str | Callable[..., Any]  # a hub name, a folder, or the user's function
    dimensions: int
    text_bytes: int  # of a usual text

    def check(self) -> None:
        require(0 < self.dimensions <= MAX_COLUMNS, "its vectors have no valid length")

    def __getstate__(self) -> dict[str, Any]:
        """The copies that tasks bring to a worker share their vectors, by a token."""
        state = {field.name: getattr(self, field.name) for field in fields(self)}
        return state | {"_token": self._token, "_is_copy": True}

    @property
    def by_words(self) -> bool:
        return True

    @property
    def width(self) -> int:
        return self.dimensions

    @property
    def row_bytes(self) -> int:
        return 4 * self.dimensions + self.text_bytes

    @property
    def held_bytes(self) -> int:
        return max(self.row_bytes, WORKING_BYTES)

    def settings(self) -> dict[str, Any]:
        function = getattr(self.embedder, "__qualname__", type(self.embedder).__qualname__)
        return {"model": self.embedder if isinstance(self.embedder, str) else function}

    @cached_property
    def _token(self) -> str:
        return uuid4().hex

    @cached_property
    def _store(self) -> _VectorStore:
        is_copy = "_is_copy" in vars(self)
        return _store_of_copies(self._token, getpid()) if is_copy else _VectorStore()

    def encode(self, objects: Objects, start: int = 0) -> Points:
        check_texts(objects, start)
        points = np.full((len(objects), self.width), np.nan, np.float32)
        for first in range(0, len(objects), TEXTS_AT_ONCE):
            part = enumerate(objects[first : first + TEXTS_AT_ONCE], first)
            keys = {row: _key(text) for row, text in part if text and not text.isspace()}
            with _ONE_CALLER if callable(self.embedder) else nullcontext():
                found = {key: self._store.get(key) for key in keys.values()}
                if new := {key: objects[row] for row, key in keys.items() if found[key] is None}:
                    found |= self._keep(list(new), _vectors(self.embedder, list(new.values())))
            for row, key in keys.items():
                points[row] = np.frombuffer(found[key] or b"", np.float32)
        return points

    def _keep(self, keys: list[bytes], vectors: Matrix) -> dict[bytes, bytes]:
        if vectors.shape[1] != self.width:
            raise ValueError(
                f"The embedder gave vectors of {vectors.shape[1]} numbers, where it gave "
                f"{self.width} at the fit. Use the same one, or fit afresh."
            )
        kept = dict(zip(keys, map(np.ndarray.tobytes, self.normalised(vectors)), strict=True))
        self._store.put(kept)
        return kept


def _key(text: str) -> bytes:
    return blake2b(text.encode(errors="surrogatepass"), digest_size=16).digest()


def _vectors(embedder: str | Callable[..., Any], texts: list[str]) -> Matrix:
    given = (embedder if callable(embedder) else onnx_embedder(embedder))(texts)
    try:
        vectors = np.array(list(given), np.float64)
    except (TypeError, ValueError):
        vectors = np.empty(0)
    shaped = vectors.ndim == 2 and vectors.size and len(vectors) == len(texts)
    if not (shaped and np.isfinite(vectors).all()):
        raise ValueError(
            "An embedder takes a list of texts, and must return as many vectors of finite numbers, "
            "all of one length."
        )
    return vectors


def check_embed(embed: Any, metric: Any, metric_params: Any) -> None:
    if not (isinstance(embed, bool | str | PathLike | None) or callable(embed)) or embed == "":
        wanted = "True, a hub name, a folder or a function"
        raise InputError(Option("embed"), f" must be {wanted}, not {type(embed).__name__}.")
    if embed and (metric not in ("auto", "cosine") or metric_params):
        raise InputError(Option("embed"), " compares by cosine. Leave ", Option("metric"), " out.")


def embedding_metric(embed: Any, survey: Survey) -> EmbeddingMetric:
    """``embed`` is True, a hub name, a folder or a function."""
    if survey.schema.kind != "text":
        advice = Option("text", of_read=True)
        raise InputError(Option("embed"), " needs texts. Name their column with ", advice, ".")
    embedder = DEFAULT_EMBEDDER if embed is True else embed
    if not callable(embedder) and Path(embedder).is_dir():  # the model may be used from elsewhere
        embedder = str(Path(embedder).resolve())
    texts = [of for of in survey.sample(TEXTS_TO_JUDGE) if isinstance(of, str) and of.strip()]
    first = texts[0] if texts else "text"
    vectors, size = _vectors(embedder, [first]), sum(map(len, texts)) // max(1, len(texts))
    metric = EmbeddingMetric("embedding", embedder, vectors.shape[1], size)
    metric._keep([_key(first)], vectors)
    return metric
