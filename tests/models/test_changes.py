import shutil

import numpy as np
import pytest
from safetensors.numpy import save_file

from attestmem.models import files, pins
from attestmem.models.inference import Models
from attestmem.models.layout import distance_rows
from attestmem.models.weights import Weights

PAIR = ("Where is the cat?", "The cat sleeps in the barn.")


def test_a_change_is_added_to_its_layer_and_may_bring_a_head(tmp_path):
    base = {"bert.a.weight": np.eye(2, dtype=np.float32), "bert.b.weight": np.eye(2, dtype=np.float32)}
    change = {"a.up": [[1], [2]], "a.down": [[3, 4]], "head.bias": [5]}
    save_file(base, tmp_path / "base")
    save_file(
        {k: np.array(v, np.float16) for k, v in change.items()}, tmp_path / "change", {"passage_side": "0"}
    )
    weights = Weights(tmp_path / "base", tmp_path / "change")
    assert weights["a.weight"].tolist() == [[4, 4], [6, 9]]
    assert weights["b.weight"].tolist() == [[1, 0], [0, 1]]
    assert (weights["head.bias"].tolist(), weights.passage_side) == ([5], 0)


@pytest.fixture
def constant_change(tmp_path, monkeypatch):
    """Stands in for the re-ranker's change, and makes every logit 7."""
    head = {"classifier.weight": np.zeros((1, 384), np.float16), "classifier.bias": np.full(1, 7, np.float16)}
    shutil.copytree(files.CHANGES, tmp_path, dirs_exist_ok=True)
    save_file(head, tmp_path / "reranker.safetensors", {"passage_side": "1"})
    monkeypatch.setattr(files, "CHANGES", tmp_path)
    monkeypatch.setenv("ATTESTMEM_MODEL_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def reranker_folder(tmp_path):
    return shutil.copytree(files.source_folder(pins.DEFAULT_RERANKER, "reranker"), tmp_path / "reranker")


def test_the_change_is_part_of_the_digest(request):
    shipped = files.digest(pins.DEFAULT_RERANKER, "reranker")
    request.getfixturevalue("constant_change")
    changed = files.digest(pins.DEFAULT_RERANKER, "reranker")
    assert changed not in (shipped, pins.PINNED[pins.DEFAULT_RERANKER].digest)
    assert pins.DEFAULT_RERANKER in files.names_by_digest()[changed]


def test_a_default_model_gets_its_change_from_a_folder_too(constant_change, reranker_folder):
    local = Models(reranker=str(reranker_folder))
    assert local.digests("careful") == Models().digests("careful")
    assert local.rerank([PAIR])[0].logit == 7


def test_a_users_own_model_gets_no_change(constant_change, reranker_folder):
    with (reranker_folder / "config.json").open("a") as config:
        config.write("\n")
    assert Models(reranker=str(reranker_folder)).rerank([PAIR])[0].logit != 7


def test_near_distances_have_rows_of_their_own_and_far_ones_share():
    rows = distance_rows(512, {"position_buckets": 256, "max_position_embeddings": 512})
    # As `make_log_bucket_position` of the transformers library gives them.
    assert (rows[[0, 1, 128, 129, 130, 300, 511], 0] - 256).tolist() == [0, 1, 128, 129, 130, 207, 255]
    assert (rows + rows.T == 512).all()
