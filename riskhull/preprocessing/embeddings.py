"""Pretrained static text embeddings: a tokenizer, and one vector for each token."""

import logging
import os
import subprocess
import sys
import zlib
from collections.abc import Sequence
from functools import cache, cached_property
from itertools import accumulate, chain
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np

from riskhull.core.serialization import Array, Serializable
from riskhull.preprocessing.sparse_product import multiply_sparse

if TYPE_CHECKING:
    from tokenizers import CompiledTokenizer

SETTING = "RISKHULL_TEXT_EMBEDDINGS"
DEFAULT_SOURCE = "minishlab/potion-base-8M@bf8b056651a2c21b8d2565580b8569da283cab23"
MAX_CHARACTERS = 2000
"""The mean of more tokens says little more about a text."""

_FILE_NAMES = ("tokenizer.json", "model.safetensors")
_DOWNLOAD_TIMEOUT_SECONDS = 300
_DOWNLOAD_SCRIPT = """
import sys, huggingface_hub
for file_name in sys.argv[3:]:
    huggingface_hub.hf_hub_download(sys.argv[1], file_name, revision=sys.argv[2])
"""
# A vector's norm is its token's weight. More uniform weights keep words such as "not" and "who".
_NORM_POWER = 0.6
_BLOCK_TEXTS = 4096

_logger = logging.getLogger(__name__)


class StaticEmbeddings(Serializable):
    """Embeds a text as the normalized sum of its tokens' vectors, as Model2Vec does."""

    tokenizer_file: Array
    """The bytes of `tokenizer.json`, compressed with zlib."""
    vectors: Array
    """(tokens, d) int8"""
    scales: Array
    """(tokens,) the unit of each vector; 0 for special tokens, such as the unknown one."""

    @classmethod
    def read_files(cls, tokenizer_path: Path, tensors_path: Path) -> Self:
        from safetensors.numpy import load_file

        content, tensors = tokenizer_path.read_bytes(), load_file(tensors_path)
        # Model2Vec and Sentence Transformers use these names. A quantized vocabulary has `mapping`.
        vectors = tensors["embeddings" if "embeddings" in tensors else "embedding.weight"]
        vectors = vectors[tensors.get("mapping", slice(None))].astype(np.float32, copy=False)
        norms = np.sqrt(np.einsum("td,td->t", vectors, vectors)) + 1e-30
        units = np.maximum(vectors.max(axis=1), -vectors.min(axis=1)) / 127 + 1e-30
        scales = units / norms * (norms * tensors.get("weights", 1)) ** _NORM_POWER
        tokenizer = _compile_tokenizer(content)
        if tokenizer.get_vocab_size() != len(vectors):
            raise ValueError(f"{len(vectors)} vectors for {tokenizer.get_vocab_size()} tokens")
        scales[[index for index, token in tokenizer.added_tokens.items() if token.special]] = 0
        return cls(
            tokenizer_file=np.frombuffer(zlib.compress(content, 1), np.uint8),
            vectors=np.rint(vectors / units[:, None]).astype(np.int8),
            scales=scales.astype(np.float32),
        )

    @property
    def n_dimensions(self) -> int:
        return self.vectors.shape[1]

    @cached_property
    def _tokenizer(self) -> CompiledTokenizer:
        return _compile_tokenizer(zlib.decompress(self.tokenizer_file.tobytes()))

    def embed_texts(self, texts: Sequence[str]) -> np.ndarray:
        """Return (n_texts, d) float16 unit vectors, or zeros for a text without a known token."""
        embedded = np.empty((len(texts), self.n_dimensions), np.float16)
        for start in range(0, len(texts), _BLOCK_TEXTS):
            block = slice(start, start + _BLOCK_TEXTS)
            tokens = [*map(self._tokenize, texts[block])]
            indptr = np.array([0, *accumulate(map(len, tokens))], np.int32)
            token_ids = np.fromiter(chain.from_iterable(tokens), np.int32, indptr[-1])
            sums = multiply_sparse(self.scales[token_ids], token_ids, indptr, self.vectors)
            embedded[block] = sums / np.maximum(np.linalg.norm(sums, axis=1, keepdims=True), 1e-20)
        return embedded

    def _tokenize(self, text: str) -> list[int]:
        text = text[:MAX_CHARACTERS].encode(errors="replace").decode()  # Without lone surrogates.
        return self._tokenizer.encode(
            text, add_special_tokens=False, padding=None, truncation=None
        ).ids


def load_embeddings() -> StaticEmbeddings | None:
    """Load the embeddings that `SETTING` names, or return None if they are off or unavailable.

    The outcome is cached, so a process that is forked after this call never downloads.
    """
    return _load_source(os.environ.get(SETTING) or DEFAULT_SOURCE)


@cache
def _load_source(source: str) -> StaticEmbeddings | None:
    if source.lower() == "none":
        return None
    try:
        return StaticEmbeddings.read_files(*_locate_files(source))
    except Exception as error:  # Each library raises its own types, and no fit needs embeddings.
        _logger.warning("%s=%r could not be loaded: %r", SETTING, source, error)
        return None


def _locate_files(source: str) -> list[Path]:
    if Path(source).is_dir():
        return [Path(source, name) for name in _FILE_NAMES]
    from huggingface_hub import try_to_load_from_cache

    repository, _, revision = source.partition("@")
    revision = revision or "main"

    def find_cached_files() -> list[Path]:
        paths = [try_to_load_from_cache(repository, n, revision=revision) for n in _FILE_NAMES]
        return [Path(path) for path in paths if isinstance(path, str)]

    if len(find_cached_files()) < len(_FILE_NAMES):
        # The HTTP client leaves threads running, after which this process could not fork safely.
        command = [sys.executable, "-c", _DOWNLOAD_SCRIPT, repository, revision, *_FILE_NAMES]
        process = subprocess.run(
            command, capture_output=True, text=True, timeout=_DOWNLOAD_TIMEOUT_SECONDS, check=False
        )
        if process.returncode:
            raise OSError(f"The download failed: {process.stderr.strip()[-300:]}")
    return find_cached_files()


def _compile_tokenizer(content: bytes) -> CompiledTokenizer:
    from tokenizers import Tokenizer

    return Tokenizer.from_str(content.decode()).compile()
