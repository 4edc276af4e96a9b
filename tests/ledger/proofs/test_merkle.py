import base64
import json
from hashlib import sha256

import pytest
from hypothesis import given, strategies as st

from attestmem import IntegrityError
from attestmem.ledger.proofs import merkle
from support.shared import shared_data


def naive_root(leaves):
    """RFC 6962, section 2.1, as written."""
    if len(leaves) == 1:
        return leaves[0]
    split = 1
    while split * 2 < len(leaves):
        split *= 2
    return sha256(b"\x01" + naive_root(leaves[:split]) + naive_root(leaves[split:])).digest()


def tree_of(size):
    leaves = [merkle.leaf_hash(b"%d" % number) for number in range(size)]
    return leaves, lambda level, index: naive_root(leaves[index << level : (index + 1) << level])


def rejects(check, *arguments):
    try:
        check(*arguments)
    except IntegrityError:
        return True
    return False


def published(name):
    cases = [json.loads(line) for line in shared_data(f"merkle/{name}.jsonl").read_text().splitlines()]
    assert len(cases) == 98
    for case in cases:
        hashes = {k: base64.b64decode(v or "") for k, v in case.items() if k.startswith(("root", "leafHash"))}
        yield {**case, **hashes, "proof": [base64.b64decode(node or "") for node in case["proof"] or ()]}


def test_published_inclusion_cases_are_judged_rightly():
    for case in published("inclusion"):
        arguments = (case[name] for name in ("leafHash", "leafIdx", "treeSize", "proof", "root"))
        assert rejects(merkle.verify_inclusion, *arguments) == case["wantErr"], case["desc"]


def test_published_consistency_cases_are_judged_rightly():
    for case in published("consistency"):
        arguments = (case[name] for name in ("size1", "size2", "proof", "root1", "root2"))
        assert rejects(merkle.verify_consistency, *arguments) == case["wantErr"], case["desc"]


def test_frontier_has_the_root_of_the_reference_at_every_size():
    leaves, nodes = tree_of(70)
    frontier = merkle.Frontier()
    for size, leaf in enumerate(leaves, 1):
        frontier.add(leaf)
        assert frontier.root() == naive_root(leaves[:size]) == merkle.Frontier.of(nodes, size).root()


@given(st.integers(2, 90), st.data())
def test_proofs_verify_and_fail_once_a_hash_is_changed(size, data):
    leaves, nodes = tree_of(size)
    index, root = data.draw(st.integers(0, size - 2)), naive_root(leaves)
    inclusion, consistency = (
        merkle.inclusion_proof(nodes, index, size),
        merkle.consistency_proof(nodes, index + 1, size),
    )
    for proof, check in (
        (inclusion, lambda path: merkle.verify_inclusion(leaves[index], index, size, path, root)),
        (
            consistency,
            lambda path: merkle.verify_consistency(
                index + 1, size, path, naive_root(leaves[: index + 1]), root
            ),
        ),
    ):
        check(proof)
        proof[data.draw(st.integers(0, len(proof) - 1))] = bytes(32)
        with pytest.raises(IntegrityError):
            check(proof)
