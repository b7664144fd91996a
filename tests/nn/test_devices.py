"""No path that takes `device=` mixes the tensors of two devices. The GPU is simulated."""

import numpy as np
import pytest
import simulated_gpu
import torch
from numpy.testing import assert_allclose
from samples import blobs, reviews
from simulated_gpu import DeviceError

import manyview as mv
from manyview import methods
from manyview.estimators.checkpoints import Checkpoint
from manyview.opinions import Opinion, conflict_matrix, dempster, dirichlet_loss

VIEWS, LABELS = blobs(30)
VIEWS["rna"] = VIEWS["rna"][4:]
SMALL = {"epochs": 3, "n_clusters": 3, "hidden": (4, 4), "latent_dim": 4, "random_state": 0}
NEURAL = [
    name for name in methods.ESTIMATORS if "epochs" in methods.estimator_class(name)().get_params()
]

pytestmark = pytest.mark.filterwarnings("ignore::manyview.ManyviewWarning")


def small(name, **parameters):
    model = methods.estimator_class(name)(**parameters)
    return model.set_params(**{k: v for k, v in SMALL.items() if k in model.get_params()})


def answers(model):
    found = [model.predict_proba(VIEWS)]
    if hasattr(model, "assess"):
        found.append(model.assess(VIEWS).view_reliability)
    for method in ("transform", "reconstruct"):
        if hasattr(model, method):
            found.append(getattr(model, method)(VIEWS))
    return np.hstack(found)


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        *[(name, {}) for name in NEURAL],
        ("GTMCClassifier", {"attention": "printed"}),
        ("IMCClusterer", {"target": "consensus"}),
    ],
)
def test_a_neural_method_fits_predicts_and_saves_on_a_gpu(gpu, name, parameters, tmp_path):
    with gpu:
        model = small(name, device="cuda", **parameters).fit(VIEWS, LABELS)
        calls_in_fit = gpu.n_calls
        found = answers(model)
        model.save(tmp_path / "model.mv")
    assert 0 < calls_in_fit < gpu.n_calls
    on_cpu = mv.load_model(tmp_path / "model.mv").set_params(device="cpu")
    assert_allclose(found, answers(on_cpu), atol=1e-6)


def test_training_resumes_on_a_gpu(gpu, tmp_path, monkeypatch):
    """IMC has a buffer that only a later epoch makes."""

    def offer(checkpoint, take):
        keep(checkpoint, take)
        if "target" in take().tensors:
            raise KeyboardInterrupt

    keep, model = Checkpoint.offer, small("IMCClusterer", device="cuda", pretraining=0.4)
    with gpu:
        with monkeypatch.context() as patch:
            patch.setattr(Checkpoint, "offer", offer)
            with pytest.raises(KeyboardInterrupt), mv.checkpoints(tmp_path / "kept", every=0):
                model.fit(VIEWS)
        with mv.checkpoints(tmp_path / "kept", resume=True):
            resumed = model.fit(VIEWS).history_
        assert resumed == model.fit(VIEWS).history_


@pytest.mark.parametrize("labels", [torch.arange(4) % 3, torch.full((4, 3), 1 / 3)])
def test_the_head_and_the_opinions_stay_on_the_gpu(gpu, labels):
    with gpu:
        head = mv.layers.HierarchicalFusion([2, 2], 3).to("cuda")
        output = head(torch.ones(4, 4, device="cuda").split(2, 1), torch.ones(4, 2))
        results = [
            head.loss(output, labels.to("cuda")),
            dirichlet_loss(dempster(output.view_evidence), labels.to("cuda")),
            conflict_matrix(Opinion.from_evidence(output.view_evidence)),
        ]
        assert {result.device for result in results} == {simulated_gpu.GPU}


@pytest.mark.parametrize(
    ("target", "fault", "message"),
    [
        ("layers.gtmc_loss.class_shares", lambda y, k: torch.ones(len(y), k), "two devices"),
        ("nn.loop.Generator", lambda device: torch.Generator(), "generator of another device"),
        ("estimators.neural.evidential._opinion", lambda e: e.numpy(), "cannot become an array"),
    ],
    ids=["tensor", "generator", "array"],
)
def test_the_simulation_catches_a_planted_fault(gpu, monkeypatch, target, fault, message):
    monkeypatch.setattr(f"manyview.{target}", fault)
    with gpu, pytest.raises(DeviceError, match=message):
        small("GTMCClassifier", device="cuda").fit(VIEWS, LABELS).assess(VIEWS)


@pytest.mark.slow
def test_a_default_predictor_runs_its_encoders_on_the_gpu(gpu, tmp_path):
    transformers = pytest.importorskip("transformers")
    image = pytest.importorskip("PIL.Image")
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    text, picture = tmp_path / "text", tmp_path / "picture"
    with torch.random.fork_rng([]):
        transformers.BertModel(transformers.BertConfig(vocab_size=6, **sizes)).save_pretrained(text)
        vision = transformers.ViTConfig(image_size=16, patch_size=8, **sizes)
        transformers.ViTModel(vision).save_pretrained(picture)
    (text / "vocab.txt").write_text("[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\nthe")
    transformers.BertTokenizer.from_pretrained(text).save_pretrained(text)
    transformers.ViTImageProcessor(size={"height": 16, "width": 16}).save_pretrained(picture)
    table, y = reviews(40)
    table["photo"] = [str(tmp_path / f"{row}.png") for row in range(40)]
    for row, path in enumerate(table["photo"]):
        image.new("RGB", (16, 16), (6 * row, 0, 0)).save(path)

    for encoders in ({"text_encoder": text}, {"picture_encoder": picture}):
        rows = table if "picture_encoder" in encoders else table.drop(columns="photo")
        model = mv.TrustedClassifier(learners="linear", device="cuda", **encoders)
        calls_before = gpu.n_calls
        with gpu:
            assert np.isfinite(model.fit({"shop": rows}, y).predict_proba({"shop": rows})).all()
        assert gpu.n_calls > calls_before
