"""Pretrained networks, loaded through transformers. None of a model's own code is ever run."""

import hashlib
import sys
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError

from manyview.data.matrices import Array
from manyview.data.split import RECOMMENDED
from manyview.encoding.encoders.pooling import Pooling
from manyview.messages import InputError, Option, listing

USUAL_TOKENS = 512  # are read by a network that states no limit
NO_LIMIT = 10**9  # a tokenizer without a limit states a larger one
BATCH_TOKENS = 2**13  # in one pass, which bounds the memory that long texts take


@dataclass(frozen=True)
class Network:
    """A loaded network that embeds texts or pictures.

    Attributes:
        prepare: its tokenizer or image processor.
        revision: the hub's commit; None for a folder.
        checksum: of its weights, which is the same wherever they are kept.
    """

    module: Any
    prepare: Any
    revision: str | None
    checksum: str

    @torch.inference_mode()
    def __call__(
        self, items: Sequence[Any], device: torch.device, pooling: Pooling | None
    ) -> Array:
        """Return (items, d) embeddings of length 1. Texts need a `pooling`."""
        self.module.to(device)
        if pooling is None:
            return self._embed_pictures(items, device)
        return np.array([pooling(x) for x in self._states(items, device, pooling)], np.float32)

    @property
    def token_limit(self) -> int:
        """The most tokens that both the tokenizer and the network's positions allow."""
        positions = getattr(self.module.config, "max_position_embeddings", None) or -1
        table = getattr(getattr(self.module, "embeddings", None), "position_embeddings", None)
        if (padding := getattr(table, "padding_idx", None)) is not None:
            positions -= padding + 1  # RoBERTa counts on from there
        limits = [n for n in (self.prepare.model_max_length, positions) if 0 < n < NO_LIMIT]
        return int(min(limits, default=USUAL_TOKENS))

    def _states(
        self, texts: Sequence[str], device: torch.device, pooling: Pooling
    ) -> Iterator[Array]:
        """Yield each text's (tokens, d) last hidden states, without the padding."""
        most = pooling.max_tokens
        if not pooling.overrides_tokenizer:
            most = min(most, self.prepare.model_max_length)
        texts = [pooling.prompt + text for text in texts]
        texts = [text.lower() for text in texts] if pooling.lower_case else texts
        batch = self.prepare(
            texts, padding=True, truncation=True, max_length=most, return_tensors="pt"
        ).to(device)
        size = max(BATCH_TOKENS // max(batch["input_ids"].shape[1], 1), 1)
        for start in range(0, len(texts), size):
            part = {name: values[start : start + size] for name, values in batch.items()}
            states = self.module(**part).last_hidden_state
            for of_text, is_token in zip(states, part["attention_mask"].bool(), strict=True):
                yield of_text[is_token].float().cpu().numpy()

    def _embed_pictures(self, pictures: Sequence[Any], device: torch.device) -> Array:
        """Return the mean over the patches.

        A vision transformer's class token stands beside that mean, as in Oquab et al. (2024).
        """
        pixels = self.prepare(list(pictures), return_tensors="pt")["pixel_values"].to(device)
        states = self.module(pixel_values=pixels).last_hidden_state
        if states.ndim == 4:  # a convolutional network's channels, by height and width
            pooled = states.mean((2, 3))
        else:
            pooled = torch.cat([states[:, 0], states.mean(1)], 1)
        return torch.nn.functional.normalize(pooled.float()).cpu().numpy()


def load_network(kind: str, name: str, revision: str | None) -> Network:
    """Load a network for `text` or a `picture`, from a folder or the Hugging Face Hub."""
    try:
        import PIL  # noqa: F401
        import transformers
    except ImportError as error:
        raise InputError(
            f"A {kind} encoder needs manyview's extra `encoders`: pip install transformers pillow"
        ) from error
    try:
        with _silence(transformers.logging), torch.random.fork_rng([]):
            if Path(name).is_dir():
                return _load(kind, name, revision, _last_change(Path(name)))
            return _load(kind, name, revision or _latest(name), None)
    except (OSError, ValueError, KeyError, ImportError, RuntimeError, SafetensorError) as error:
        cause = str(error).strip().partition("\n")[0][:200]
        at = f" at revision {revision}" if revision else ""
        raise InputError(
            f"Cannot load the {kind} encoder {name!r}{at}: {cause} ",
            Option(f"{kind}_encoder"),
            f" takes a name on the Hugging Face Hub, such as {RECOMMENDED[kind]}, or a folder with "
            "such a model.",
        ) from error


@lru_cache
def _latest(name: str) -> str:
    """Return the hub's latest commit of a model.

    The hub keeps a download in a folder that is named after its commit.
    """
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(name, "config.json")).parent.name


def _last_change(folder: Path) -> int:
    """Return when a folder's files were last written, as by a new round of fine-tuning."""
    return max((file.stat().st_mtime_ns for file in folder.iterdir() if file.is_file()), default=0)


@lru_cache(maxsize=4)
def _load(kind: str, name: str, revision: str | None, last_change: int | None) -> Network:
    """Load a network, once for each revision on the hub and each `last_change` of a folder."""
    from transformers import AutoImageProcessor, AutoModel, AutoTokenizer

    options: dict[str, Any] = {"revision": revision, "trust_remote_code": False}
    whole, loading = AutoModel.from_pretrained(name, output_loading_info=True, **options)
    module = whole.float().eval()
    if kind == "text":
        module = module.get_encoder() if module.config.is_encoder_decoder else module
        prepare = AutoTokenizer.from_pretrained(name, **options)
        prepare.pad_token = prepare.pad_token or prepare.eos_token
        prepare.padding_side = "right"  # on the left, other texts would move a text's positions
    else:
        prepare = AutoImageProcessor.from_pretrained(name, **options)
        if module.config.model_type == "vit_mae":  # which would hide most patches, at random
            module.config.mask_ratio = 0.0
    towers = dict(module.named_children())  # a model such as CLIP has one for each kind
    module = towers.get("text_model" if kind == "text" else "vision_model", module)
    _refuse_random_layers(whole, module, loading["missing_keys"])
    return Network(module, prepare, revision, _checksum(module))


def _refuse_random_layers(
    whole: torch.nn.Module, used: torch.nn.Module, missing: Collection[str]
) -> None:
    """Stop if the files lack layers that are used, which transformers would make at random."""
    used_weights = set(_weights(used))
    lacking = [
        name
        for name, weight in whole.named_parameters()
        if name in missing and weight.ndim == 2 and weight in used_weights
    ]
    if lacking:
        raise ValueError(f"its files lack the weights {listing(lacking, 1)}.")


def _weights(module: torch.nn.Module) -> list[torch.nn.Parameter]:
    """Return the weights but for a pooler's, which is unused and may be random."""
    return [weight for name, weight in module.named_parameters() if "pooler" not in name]


def _checksum(module: torch.nn.Module) -> str:
    """Return a checksum of the weights' values alone, since their names may change."""
    digests = sorted(
        hashlib.sha256(w.detach().numpy().tobytes()).digest() for w in _weights(module)
    )
    return hashlib.sha256(b"".join(digests)).hexdigest()


@contextmanager
def _silence(logging: Any) -> Iterator[None]:
    """Stop transformers from reporting each unused head, and from drawing bars in logs."""
    level = logging.get_verbosity()
    has_bars = logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    if not sys.stderr.isatty():
        logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if has_bars:
            logging.enable_progress_bar()
