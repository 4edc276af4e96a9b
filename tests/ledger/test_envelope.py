import pytest
import rfc8785
from hypothesis import given, settings, strategies as st

from attestmem.ledger.envelope import FORMAT, Envelope, canonical

SAFE = 2**53 - 1
TEXT = st.text(st.characters(max_codepoint=127), max_size=6) | st.text(max_size=4)
VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-SAFE, SAFE)
    | st.floats(allow_nan=False, allow_infinity=False)
    | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=5,
)


@settings(max_examples=400)
@given(st.dictionaries(TEXT, VALUES, max_size=3))
def test_facts_are_written_as_rfc_8785_has_them(fields):
    assert canonical(fields) == rfc8785.dumps(fields)


@pytest.mark.parametrize("number", [SAFE + 1, -SAFE - 1, 10**16, 10**30])
def test_an_integer_that_other_readers_would_round_is_refused(number):
    with pytest.raises(rfc8785.IntegerDomainError):
        canonical({"numbers": [number]})


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_an_envelope_of_each_format_is_encoded_again_byte_for_byte(number):
    leaf = Envelope(7, 1, "MemoryWritten", "ab", {}, "cd", number).encode()
    assert b'"format":%d' % number in leaf
    assert Envelope.decode(leaf, 7).encode() == leaf
