"""Meaningful inputs for each example that has a formula. Floats are f64 until narrowed."""

from typing import NamedTuple

import numpy as np


class Shape(NamedTuple):
    B: int = 2
    H: int = 3
    G: int = 1
    Q: int = 95
    T: int = 97
    D: int = 7
    E: int = 5


# Sweeps put vector lanes along the rows if there are many, and along memory if there are few.
MANY_ROWS = Shape(Q=50, T=300)
FEW_ROWS = Shape(Q=1, T=300)
LAYOUTS = [MANY_ROWS, FEW_ROWS]


def make_inputs(name, shape):
    return getattr(Maker(shape), name)()


class Maker:
    """Has a method for each example."""

    def __init__(self, shape):
        self.shape = shape
        self.random = np.random.default_rng(shape)

    def _normal(self, *sizes):
        return self.random.standard_normal(sizes)

    def _lengths(self):
        """The first sequence is as long as can be."""
        s = self.shape
        lengths = self.random.integers(s.T // 3, s.T + 1, s.B, np.int32)
        lengths[:1] = s.T
        return lengths

    def _core(self, shape=None, **more):
        B, H, G, Q, T, D, E = shape or self.shape
        q, k, v = self._normal(B, H, Q, D), self._normal(B, G, T, D), self._normal(B, G, T, E)
        return {"q": q, "k": k, "v": v, **more}

    def _pool(self, lengths, filled):
        """A shuffled page table with -1 where unused, and pools with NaN beyond `filled`."""
        s = self.shape
        size = 16 if s.Q == 1 else 13
        entries = s.T // size + 2
        count = s.B * entries
        pages = self.random.permutation(count).astype(np.int32).reshape(s.B, entries)
        pages[np.arange(entries) * size >= lengths[:, None]] = -1
        pools = [np.full((count, s.G, size, width), np.nan) for width in (s.D, s.E)]
        for table, length in zip(pages, filled, strict=True):
            page, slot = np.divmod(np.arange(length), size)
            for pool in pools:
                pool[table[page], :, slot] = self._normal(length, s.G, pool.shape[-1])
        return pages, *pools

    dense = causal = sigmoid = linear = _core

    def projection(self):
        s = self.shape
        return {"x": self._normal(s.T, s.D), "w": self._normal(s.D, s.E)}

    def masked(self):
        """Full, scattered and empty thirds, broadcast over heads or else over sequences."""
        s = self.shape
        density = np.array([1, 0.5, 0])[np.arange(s.T) * 3 // max(s.T, 1)]
        leading = (1, s.H) if s.Q == 1 else (s.B, 1)
        return self._core(mask=self.random.random((*leading, s.Q, s.T)) < density)

    def window(self):
        return self._core(width=np.int32(self.shape.T // 2 + 1))

    def document(self):
        starts = self.random.random((self.shape.B, self.shape.T)) * self.shape.T < 4
        return self._core(doc=starts.cumsum(1, dtype=np.int32))

    def padded(self):
        return self._core(length=self._lengths())

    def prefix_lm(self):
        return self._core(prefix=self._lengths() * 2 // 3)

    def alibi(self):
        return self._core(slope=0.5 ** np.linspace(1, 8, self.shape.H))

    def softcap(self):
        return self._core(cap=1.5)

    def rel_bias(self):
        s = self.shape
        return self._core(table=self._normal(s.H, s.Q + s.T - 1))

    def sinks(self):
        return self._core(sink=2 + self._normal(self.shape.H))

    def dropout(self):
        return self._core(rate=np.float32(0.3), seed=np.int64(-0x123456789AB))

    def paged(self):
        lengths = self._lengths()
        pages, k, v = self._pool(lengths, lengths)
        return self._core(k=k, v=v, pages=pages, length=lengths)

    def continuous_batching(self):
        """The first sequence brings up to Q tokens, and each of the others one."""
        s = self.shape
        lengths = self._lengths()
        old = lengths - np.where(np.arange(s.B) == 0, min(s.Q, s.T), 1)
        t = np.arange(s.T)
        sequence, position = np.nonzero((old[:, None] <= t) & (t < lengths[:, None]))
        pages, cache_k, cache_v = self._pool(lengths, old)
        return {
            "q": self._normal(len(sequence), s.H, s.D),
            "k": self._normal(len(sequence), s.G, s.D),
            "v": self._normal(len(sequence), s.G, s.E),
            "sequence": sequence.astype(np.int32),
            "position": position.astype(np.int32),
            "pages": pages,
            "cache_k": cache_k,
            "cache_v": cache_v,
        }

    def int8_cache(self):
        inputs = self.padded()
        for name in "kv":
            sizes = inputs[name].shape
            inputs[name] = self.random.integers(-128, 128, sizes, np.int8)
            inputs[name + "_scale"] = self.random.uniform(0.005, 0.02, sizes[:3])
        return inputs

    def shared_prefix(self):
        prefix = self._core(self.shape._replace(B=1, T=self.shape.T // 2 + 1))
        return self._core(prefix_k=prefix["k"][0], prefix_v=prefix["v"][0])

    def rotary_qk_norm(self):
        even = self.shape._replace(D=2 * self.shape.D)
        q_scale, k_scale = self.random.uniform(0.5, 1.5, (2, even.D))
        return self._core(even, q_scale=q_scale, k_scale=k_scale)

    def latent(self):
        B, H, _, Q, T, D, E = self.shape
        rope, width = 6, 19
        return {
            "q": self._normal(B, H, Q, D),
            "q_rope": self._normal(B, H, Q, rope),
            "latent": self._normal(B, T, width),
            "k_rope": self._normal(B, T, rope),
            "wk": self._normal(H, D, width) / np.sqrt(width),
            "wv": self._normal(H, width, E) / np.sqrt(width),
        }

    def differential(self):
        a, b = self._core(), self._core()
        pairs = {"q1": a["q"], "q2": b["q"], "k1": a["k"], "k2": b["k"]}
        return pairs | {"v": a["v"], "lambda": 0.6, "scale": self._normal(self.shape.E)}

    def forgetting(self):
        s = self.shape
        return self._core(gate=2 + 2 * self._normal(s.B, s.H, s.T))

    def neighbourhood(self):
        """An image of about T pixels. With one query, it is narrower than the square."""
        s = self.shape
        height = 3 if s.Q == 1 else int(np.sqrt(s.T))
        image = (s.B, s.H, height, s.T // height)
        q, k, v = (self._normal(*image, size) for size in (s.D, s.D, s.E))
        return {"q": q, "k": k, "v": v, "radius": np.int32(2)}

    def chosen_blocks(self):
        """Distinct blocks in any order, among them -1 and a last block that is not whole."""
        s = self.shape
        runs = max(count for count in range(1, 9) if s.Q % count == 0)
        choices = np.tile(np.arange(-1, -(-s.T // 64), dtype=np.int32), (s.B, s.G, runs, 1))
        count = min(choices.shape[-1] - 1, 3)
        return self._core(blocks=self.random.permuted(choices, axis=-1)[..., :count])

    def retention(self):
        return self._core(decay=1 - 0.5 ** np.linspace(1, 7, self.shape.H))

    def relative_vectors(self):
        s = self.shape
        return self._core(rel_k=self._normal(11, s.D), rel_v=self._normal(11, s.E))

    def simplicial(self):
        a, b = self._core(), self._core()
        pairs = {"k1": a["k"], "k2": b["k"], "v1": a["v"], "v2": b["v"]}
        return pairs | {"q": a["q"], "width1": np.int32(5), "width2": np.int32(17)}
