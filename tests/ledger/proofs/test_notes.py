import pytest

from attestmem import IntegrityError, InvalidInput
from attestmem.ledger.proofs.checkpoints import Checkpoint
from attestmem.ledger.proofs.notes import Signer, VerifierKey

SIGNER = Signer("log.example", bytes(range(32)))
CHECKPOINT = Checkpoint("log.example", 7, bytes(range(32)))


def test_a_checkpoint_opens_with_its_key_alone():
    note = SIGNER.sign(CHECKPOINT.text())
    assert Checkpoint.open(note, [VerifierKey.parse(f"{SIGNER.key}\r\n")]) == CHECKPOINT
    with pytest.raises(IntegrityError, match="no signature by the expected key"):
        Checkpoint.open(note, [Signer("log.example", bytes(32)).key])


def test_no_character_of_a_signed_checkpoint_can_be_changed():
    note = SIGNER.sign(CHECKPOINT.text())
    for at, character in enumerate(note):
        with pytest.raises(IntegrityError):
            Checkpoint.open(note[:at] + chr(ord(character) ^ 1) + note[at + 1 :], [SIGNER.key])


@pytest.mark.parametrize("text", ["", "name", "name+00000000+AAAA", str(SIGNER.key).replace("log", "gol")])
def test_a_malformed_verifier_key_is_refused(text):
    with pytest.raises(InvalidInput, match="not a verifier key"):
        VerifierKey.parse(text)
