"""Reading what a text model declares of its length and pooling, in sentence-transformers' files."""

import json
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from pickle import UnpicklingError
from typing import Any, NoReturn

import numpy as np

from manyview.data.matrices import Array
from manyview.data.split import RECOMMENDED
from manyview.encoding.encoders.pooling import ACTIVATIONS, MODES, Dense, Pooling
from manyview.encoding.steps import UnitRows
from manyview.messages import InputError, Option, listing

# The switches of older files, in the order in which their poolings stand side by side.
SWITCHES = {
    "pooling_mode_cls_token": "cls",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "pooling_mode_weightedmean_tokens": "weightedmean",
    "pooling_mode_lasttoken": "lasttoken",
}
# The network's settings are in `sentence_FAMILY_config.json`; but for old models, it is `bert`.
FAMILIES = ("bert", "roberta", "distilbert", "camembert", "albert", "xlm-roberta", "xlnet")
# Settings of the network, each with the one value that is honoured. An empty one is honoured too.
USUAL_NETWORK = {
    "transformer_task": "feature-extraction",
    "module_output_name": "token_embeddings",
    "modality_config": {"text": {"method": "forward", "method_output_name": "last_hidden_state"}},
}
FOLLOWED = ("max_seq_length", "do_lower_case", "unpad_inputs")  # the last changes only the speed


def declared_pooling(name: str, revision: str | None, network_limit: int) -> Pooling:
    """Return a model's pooling. If it declares none, that is the mean of the tokens.

    Raises:
        InputError: if it declares what cannot be honoured.
    """
    model = ModelFiles(name, revision)
    modules = model.settings("modules.json")
    if not modules:
        return Pooling(network_limit)
    try:
        return _of_modules(model, modules, network_limit)
    except (KeyError, TypeError, AttributeError) as error:
        model.refuse(f"its modules are described in a way that is not understood ({error!r})")


@dataclass(frozen=True)
class ModelFiles:
    """The files of a model in a folder or on the hub."""

    name: str
    revision: str | None

    def find(self, file: str) -> Path | None:
        """Return a file's place on this machine, or None if the model is known to lack it."""
        if Path(self.name).is_dir():
            path = Path(self.name, file)
            return path if path.is_file() else None
        return _hub_file(self.name, file, self.revision)

    def settings(self, file: str) -> Any:
        """Return what a JSON file holds, or an empty dict if there is none."""
        path = self.find(file)
        try:
            return {} if path is None else json.loads(path.read_bytes())
        except ValueError:
            self.refuse(f"its {file} is damaged")

    def refuse(self, reason: str) -> NoReturn:
        raise InputError(
            f"Cannot embed text as {self.name!r} declares: {reason}. Choose another ",
            Option("text_encoder"),
            f", such as {RECOMMENDED['text']}, or embed the texts yourself and give the numbers as "
            "a view.",
        )


@lru_cache
def _hub_file(name: str, file: str, revision: str | None) -> Path | None:
    """Return a file of a model on the hub, downloaded if need be; None if the model lacks it."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    cached = try_to_load_from_cache(name, file, revision=revision)
    if cached is not None:  # a path, or else the hub's earlier word that there is no such file
        return Path(cached) if isinstance(cached, str) else None
    try:
        return Path(hf_hub_download(name, file, revision=revision))
    except OSError as error:
        responses = (getattr(cause, "response", None) for cause in (error, error.__cause__))
        if any(getattr(response, "status_code", None) == 404 for response in responses):
            return None
        raise InputError(
            f"Cannot tell how the text encoder {name!r} pools its tokens, since the hub gave no "
            f"answer for its {file}. Connect to it, or pass the model's folder as ",
            Option("text_encoder"),
            ".",
        ) from error


def _of_modules(model: ModelFiles, modules: list[dict[str, str]], network_limit: int) -> Pooling:
    kinds = [_kind(module["type"]) for module in modules]
    folders = [module["path"] for module in modules]
    if kinds[:2] != ["Transformer", "Pooling"] or folders[0]:
        model.refuse(
            f"its modules are {listing(kinds)}, and the first two must be a Transformer in the "
            "model's own folder and a Pooling"
        )
    network = _network_settings(model)
    pooling = _required(model, f"{folders[1]}/config.json")
    overall = model.settings("config_sentence_transformers.json")
    if overall.get("model_type", "SentenceTransformer") != "SentenceTransformer":
        model.refuse(f"it is a {overall['model_type']}")
    prompt_name = overall.get("default_prompt_name")
    prompt = overall["prompts"][prompt_name] if prompt_name else ""
    if prompt and not pooling.get("include_prompt", True):
        model.refuse("it leaves its prompt out of the pooling")
    later = zip(kinds[2:], folders[2:], strict=True)
    declared = Pooling(
        network_limit,
        modes=_modes(model, pooling),
        layers=tuple(_layer(model, kind, folder) for kind, folder in later if kind != "Dropout"),
        prompt=prompt or "",
        lower_case=bool(network.get("do_lower_case")),
        n_dimensions=overall.get("truncate_dim"),
    )
    if length := network.get("max_seq_length"):
        return replace(declared, max_tokens=length, overrides_tokenizer=True)
    return declared


def _kind(class_path: str) -> str:
    """Return the name of one of sentence-transformers' classes, or the whole path of another."""
    is_known = class_path.startswith("sentence_transformers.")
    return class_path.rpartition(".")[2] if is_known else f"{class_path} (its own code)"


def _required(model: ModelFiles, file: str) -> dict[str, Any]:
    return model.settings(file) or model.refuse(f"its {file} is missing")


def _network_settings(model: ModelFiles) -> dict[str, Any]:
    files = (model.settings(f"sentence_{family}_config.json") for family in FAMILIES)
    settings: dict[str, Any] = next(filter(None, files), {})
    for key, value in settings.items():
        if value and key not in FOLLOWED and value != USUAL_NETWORK.get(key):
            model.refuse(f"it sets {key} to {value!r}")
    return settings


def _modes(model: ModelFiles, settings: dict[str, Any]) -> tuple[str, ...]:
    switched_on = [mode for switch, mode in SWITCHES.items() if settings.get(switch)]
    named = settings.get("pooling_mode") or switched_on or "mean"
    modes = (named,) if isinstance(named, str) else tuple(named)
    unknown = [mode for mode in modes if mode not in MODES]
    unknown += [
        key
        for key, is_on in settings.items()
        if key.startswith("pooling_mode_") and is_on and key not in SWITCHES
    ]
    if unknown:
        model.refuse(f"it pools by {listing(unknown)}")
    return modes


def _layer(model: ModelFiles, kind: str, folder: str) -> Dense | UnitRows:
    if kind == "Normalize":
        return UnitRows()
    if kind != "Dense":
        model.refuse(f"it has the module {kind}")
    settings = _required(model, f"{folder}/config.json")
    ends = {settings.get("module_input_name"), settings.get("module_output_name")}
    if settings.get("use_residual") or ends - {None, "sentence_embedding"}:
        model.refuse(f"its {folder} is no plain layer on the pooled embedding")
    class_path = settings.get("activation_function", "torch.nn.Tanh")
    activation = class_path.rpartition(".")[2]
    if not class_path.startswith("torch.") or activation not in ACTIVATIONS:
        model.refuse(f"its {folder} has the activation {class_path}")
    tensors = _tensors(model, folder)
    weights = tensors["linear.weight"]
    return Dense(weights, tensors.get("linear.bias", np.zeros_like(weights[:, 0])), activation)


def _tensors(model: ModelFiles, folder: str) -> dict[str, Array]:
    from safetensors import SafetensorError
    from transformers.modeling_utils import load_state_dict  # which runs no code from a file

    path = model.find(f"{folder}/model.safetensors") or model.find(f"{folder}/pytorch_model.bin")
    if path is None:
        model.refuse(f"its {folder} has no weights")
    try:
        tensors = load_state_dict(str(path))
    except (SafetensorError, UnpicklingError, OSError, RuntimeError, ValueError) as error:
        model.refuse(f"the weights in its {folder} cannot be read ({type(error).__name__})")
    return {name: tensor.float().numpy().copy() for name, tensor in tensors.items()}
