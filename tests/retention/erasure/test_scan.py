from hypothesis import given, strategies as st

from attestmem.ledger.files import sparse
from attestmem.retention.erasure.scan import PROBE_SIZE, scan

probes = st.binary(min_size=PROBE_SIZE, max_size=PROBE_SIZE)


@given(
    st.sets(probes, max_size=4), st.lists(st.binary(max_size=20), min_size=5, max_size=5), st.integers(0, 4)
)
def test_the_scan_agrees_with_a_plain_search(wanted, gaps, planted):
    data = (
        b"".join(gap + probe for gap, probe in zip(gaps, sorted(wanted)[:planted], strict=False)) + gaps[-1]
    )
    assert scan([data], wanted).found == {probe for probe in wanted if probe in data}


def test_a_probe_is_found_across_blocks_and_beside_holes(tmp_path, monkeypatch):
    monkeypatch.setattr(sparse, "_BLOCK", 4096)
    places = [4096 - 13, 3 * 4096 - 1, (1 << 20) - 31, (1 << 21) + 5]
    wanted = {place: bytes(range(n + 1, n + 1 + PROBE_SIZE)) for n, place in enumerate(places)}
    with (tmp_path / "sparse").open("wb") as file:
        for place, probe in wanted.items():
            file.seek(place)
            file.write(probe)
    absent = bytes(range(100, 100 + PROBE_SIZE))
    found = scan([tmp_path / "sparse", tmp_path / "removed"], {absent, *wanted.values()}).found
    assert found == set(wanted.values())
