"""A text encoder reads and pools as its model declares. The network here is tiny and random."""

import json
import os
import shutil
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from PIL import Image
from safetensors.numpy import load_file, save_file

import manyview as mv
from manyview.encoding.encoders.declarations import declared_pooling
from manyview.encoding.encoders.networks import load_network
from manyview.encoding.encoders.pretrained import PretrainedEncoder, PretrainedModels
from manyview.persistence import format2
from manyview.persistence.model_file import ModelFile, read_model, write_model
from manyview.persistence.tree import Part, map_parts

transformers = pytest.importorskip("transformers")
pytestmark = pytest.mark.slow

WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "a", "b", "c"]
TEXTS = ["b", "a b c a", "c a b " * 200]
WEIGHTS = np.random.default_rng(0).normal(size=(3, 8)).astype(np.float32)


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    folder = tmp_path_factory.mktemp("network")
    (folder / "vocab.txt").write_text("\n".join(WORDS))
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1}
    config = transformers.BertConfig(
        vocab_size=len(WORDS), num_attention_heads=1, max_position_embeddings=700, **sizes
    )
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        module = transformers.BertModel(config).eval()
    module.save_pretrained(folder)
    tokenizer = transformers.BertTokenizer.from_pretrained(
        folder, model_max_length=550, do_lower_case=False
    )
    tokenizer.save_pretrained(folder)
    return folder, module


@pytest.fixture
def declare(network, tmp_path):
    """Return a function that gives the network modules and files, and returns its folder."""

    def declare(modules=("Transformer", "Pooling"), **files):
        shutil.copytree(network[0], tmp_path, dirs_exist_ok=True)
        listed = [
            {
                "path": kind * (i > 0),
                "type": kind if "." in kind else f"sentence_transformers.{kind}",
            }
            for i, kind in enumerate(modules)
        ]
        files = {"modules": listed, "Pooling": {"pooling_mode": "mean"}} | files
        for name, settings in files.items():
            path = tmp_path / (f"{name}/config.json" if name.istitle() else f"{name}.json")
            path.parent.mkdir(exist_ok=True)
            path.write_text(json.dumps(settings))
        return PretrainedModels(text=str(tmp_path), device="cpu")

    return declare


def expected(network, pool, length=550):
    """Embed each text by itself."""
    rows = []
    for text in TEXTS:
        tokens = [2, *map(WORDS.index, text.split()[: length - 2]), 3]
        rows.append(pool(network[1](torch.tensor([tokens])).last_hidden_state[0].detach().numpy()))
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def embedded(models, texts=TEXTS):
    return PretrainedEncoder.fit("text", models)(texts, models)


@pytest.mark.parametrize(
    ("settings", "pool"),
    [
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, lambda x: x[0]),
        ({"pooling_mode": "lasttoken"}, lambda x: x[-1]),
        ({"pooling_mode": "weightedmean"}, lambda x: np.arange(1, len(x) + 1) @ x),
        (
            {"pooling_mode_mean_sqrt_len_tokens": True, "pooling_mode_max_tokens": True},
            lambda x: np.append(x.max(0), x.sum(0) / len(x) ** 0.5),
        ),
    ],
)
def test_tokens_are_pooled_as_declared(network, declare, settings, pool):
    assert_allclose(embedded(declare(Pooling=settings)), expected(network, pool), atol=1e-5)


@pytest.mark.parametrize(("declared", "length"), [(4, 4), (580, 580), (None, 550)])
def test_the_length_is_the_declared_one_or_else_the_tokenizers(network, declare, declared, length):
    models = declare(sentence_bert_config={"max_seq_length": declared})
    assert_allclose(embedded(models), expected(network, lambda x: x.mean(0), length), atol=1e-5)


def test_the_default_prompt_and_lower_case_are_applied(network, declare):
    models = declare(
        sentence_bert_config={"do_lower_case": True},
        config_sentence_transformers={"prompts": {"p": "a b "}, "default_prompt_name": "p"},
    )
    assert_allclose(
        embedded(models, ["C A"]), expected(network, lambda x: x.mean(0))[1:2], atol=1e-5
    )


def test_later_layers_are_applied_in_order_and_saved(network, declare, tmp_path):
    models = declare(
        ("Transformer", "Pooling", "Normalize", "Dense"),
        Dense={"activation_function": "torch.nn.modules.activation.Tanh"},
    )
    tensors = {"linear.weight": WEIGHTS, "linear.bias": np.ones(3, np.float32)}
    save_file(tensors, tmp_path / "Dense/model.safetensors")
    encoder = PretrainedEncoder.fit("text", models)
    write_model(tmp_path / "m.mv", "", {"encoder": encoder})
    loaded = read_model(tmp_path / "m.mv").sections()["encoder"]
    right = expected(network, lambda x: np.tanh(WEIGHTS @ x.sum(0) / np.linalg.norm(x.sum(0)) + 1))
    assert_allclose(loaded(TEXTS, models), right, atol=1e-5)
    assert loaded.key("a") == encoder.key("a")


def test_a_released_model_keeps_the_mean_of_512_tokens(network, declare):
    models = declare(Pooling={"pooling_mode": "cls"}, sentence_bert_config={"max_seq_length": 4})
    new = PretrainedEncoder.fit("text", models)
    new(TEXTS, models)  # whose embeddings are then in the cache
    fields = {
        name: vars(new)[name] for name in ["kind", "name", "revision", "checksum", "width", "given"]
    }
    migrated = format2._todays_part(Part("pretrained-encoder", **fields))
    old = map_parts(migrated, ModelFile("m.mv", 2, "", None, {})._build)
    assert_allclose(old(TEXTS, models), expected(network, lambda x: x.mean(0), 512), atol=1e-5)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"modules": ("Transformer", "Pooling", "LSTM")}, "it has the module LSTM"),
        ({"modules": ("custom.Transformer", "Pooling")}, "its own code"),
        ({"modules": ("Transformer", "Pooling", "Dense")}, "Dense/config.json is missing"),
        ({"Pooling": {"pooling_mode": "attention"}}, "it pools by 'attention'"),
        ({"sentence_bert_config": {"transformer_task": "fill-mask"}}, "sets transformer_task"),
    ],
)
def test_what_cannot_be_honoured_is_refused(declare, files, message):
    with pytest.raises(mv.InputError, match=message):
        embedded(declare(**files))


def rewrite_weights(folder, change):
    path = folder / "model.safetensors"
    weights = change(load_file(path))
    later = (
        max(file.stat().st_mtime for file in folder.iterdir()) + 2
    )  # some disks keep whole seconds
    path.unlink()
    save_file(weights, path, {"format": "pt"})
    os.utime(path, (later, later))


def test_a_folder_that_was_saved_again_is_read_again(network, declare, tmp_path):
    first = PretrainedEncoder.fit("text", declare())
    models = declare(Pooling={"pooling_mode": "cls"})
    assert_allclose(embedded(models), expected(network, lambda x: x[0]), atol=1e-5)
    rewrite_weights(tmp_path, lambda weights: {name: 2 * x for name, x in weights.items()})
    assert PretrainedEncoder.fit("text", models).checksum != first.checksum


def test_a_layer_that_the_files_lack_is_not_made_up(declare, tmp_path):
    def drop(word):
        rewrite_weights(
            tmp_path, lambda weights: {k: x for k, x in weights.items() if word not in k}
        )

    models = declare()
    whole = embedded(models)
    drop("pooler")
    assert_allclose(embedded(models), whole)
    drop("query")
    with pytest.raises(mv.InputError, match=r"lack the weights '.*query"):
        embedded(models)


def test_a_cut_file_of_weights_is_named(declare, tmp_path):
    models = declare()
    os.truncate(tmp_path / "model.safetensors", 3000)
    with pytest.raises(mv.InputError, match="Cannot load the text encoder"):
        embedded(models)


def test_a_masked_autoencoder_sees_the_whole_picture(tmp_path):
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1}
    config = transformers.ViTMAEConfig(image_size=32, patch_size=8, num_attention_heads=1, **sizes)
    picture = Image.fromarray(np.random.default_rng(0).integers(256, size=(32, 32, 3), dtype="u1"))
    processor = {"image_processor_type": "ViTImageProcessor", "size": 32}
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(processor))
    with torch.random.fork_rng([]):
        transformers.ViTMAEModel(config).save_pretrained(tmp_path)
        network = load_network("picture", str(tmp_path), None)
        assert_allclose(*network([picture] * 2, torch.device("cpu"), None), atol=1e-5)


def test_a_hub_that_gives_no_answer_is_not_taken_to_declare_nothing(monkeypatch):
    error = FileNotFoundError("offline")
    monkeypatch.setattr("huggingface_hub.hf_hub_download", Mock(side_effect=error))
    with pytest.raises(mv.InputError, match="Cannot tell how"):
        declared_pooling("some/model", "0" * 40, 128)
    error.response = Mock(status_code=404)
    assert declared_pooling("some/model", "0" * 40, 128).modes == ("mean",)
