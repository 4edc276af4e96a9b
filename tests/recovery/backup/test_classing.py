from attestmem.ledger.events import EVENT_TYPES


def test_every_type_of_event_says_what_a_restore_does_with_it():
    unclassed = [name for name, kind in EVENT_TYPES.items() if kind.after_restore is None]
    assert not unclassed, "set `after_restore` on these: see ledger/events/base.py"
