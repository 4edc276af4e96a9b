import shutil

import numpy as np
import pytest

from attestmem.ledger.errors import ServiceUnavailable
from attestmem.models import files
from attestmem.models.inference import Models
from attestmem.models.pins import DEFAULT_EMBEDDER

PAIR = ("Where is the cat?", "The cat sleeps in the barn.")
OTHERS = [("Why?", "x " * 200), ("张", "</s> [SEP]")]


def test_a_score_does_not_depend_on_its_batch(real_models):
    for score in (real_models.rerank, real_models.read):
        assert score([PAIR]) == score([*OTHERS, PAIR])[-1:]
    assert (real_models.embed([PAIR[1]])[0] == real_models.embed([OTHERS[0][1], PAIR[1]])[1]).all()


def test_the_models_tell_an_answer_from_none(real_models):
    pairs = [PAIR, ("Who repaired the roof?", PAIR[1])]
    (near, far), (answer, none) = real_models.rerank(pairs), real_models.read(pairs)
    assert near.logit > far.logit + 5
    assert answer.margin > 0 > none.margin
    assert "barn" in PAIR[1][slice(*answer.span)]


def test_a_specific_word_is_rarer_than_a_common_one(real_models):
    common, specific, unknown = real_models.rarity(["house", "insulin", "wibblefrotz"])
    assert 0 <= common < specific < unknown == 1


@pytest.fixture
def embedder_folder(real_models, tmp_path, monkeypatch):
    folder = tmp_path / "embedder"
    shutil.copytree(files.source_folder(DEFAULT_EMBEDDER, "embedder"), folder)
    real_models.load("fast")
    monkeypatch.setenv("ATTESTMEM_MODEL_CACHE", str(tmp_path / "cache"))
    return folder


def test_a_model_from_a_folder_is_the_same_model(real_models, embedder_folder):
    local = Models(embedder=str(embedder_folder))
    assert local.embedder_id == real_models.embedder_id
    assert np.array_equal(local.embed(PAIR), real_models.embed(PAIR))


def test_other_files_give_another_digest(real_models, embedder_folder):
    with (embedder_folder / "config.json").open("a") as config:
        config.write("\n")
    assert Models(embedder=str(embedder_folder)).embedder_id != real_models.embedder_id


def test_files_that_differ_from_their_digest_are_refused(embedder_folder):
    with pytest.raises(ServiceUnavailable, match="do not match its digest"):
        files.converted(str(embedder_folder), "embedder", "0" * 64)


def test_a_folder_that_lacks_a_file_is_an_outage_that_says_what_it_needs(tmp_path):
    with pytest.raises(ServiceUnavailable, match=r"model\.safetensors"):
        Models(embedder=str(tmp_path)).embed(["text"])


def test_a_model_of_another_kind_is_refused(embedder_folder):
    with pytest.raises(ServiceUnavailable, match="another kind of model"):
        Models(reader=str(embedder_folder)).read([PAIR])


@pytest.mark.parametrize(
    ("question", "answering", "near_miss"),
    [
        ("Has the parcel arrived?", "Parcel signed for on Monday.", "A parcel was ordered on Monday."),
        ("Who fixed the boiler?", "Boiler repaired by Ruiz & Sons.", "The boiler was repaired last week."),
        ("What does Ann play?", "Ann: I took up the cello.", "Bo: I took up the cello, Ann."),
    ],
)
def test_the_reader_tells_an_answer_from_a_near_miss(real_models, question, answering, near_miss):
    answer, miss = real_models.read([(question, answering), (question, near_miss)])
    assert answer.margin > miss.margin + 1


def test_a_passage_longer_than_the_model_reads_is_cut_and_its_span_stays_inside(real_models):
    passage = "The cat sleeps in the barn. " + "It rained all day. " * 200
    (answer,) = real_models.read([(PAIR[0], passage)])
    assert "barn" in passage[slice(*answer.span)]
