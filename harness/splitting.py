"""Ways for a stream to arrive."""

from hypothesis import strategies as st


def splits(data):
    """`data` in pieces: byte by byte, or cut anywhere."""
    cuts = st.sets(st.integers(0, len(data))) | st.just(range(len(data)))
    edges = cuts.map(lambda chosen: sorted({0, len(data), *chosen}))
    return edges.map(lambda at: [data[a:b] for a, b in zip(at, at[1:], strict=False)])
