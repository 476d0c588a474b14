"""The kernels that are written in LLVM's own language, so that installing needs no compiler.

An integer *tile* multiplies a few rows of codes by a panel of columns, in registers. One description is
compiled for AVX-512 VNNI, AVX-VNNI or plain AVX2. Codes come as 32-bit words, each of four 8-bit or two
16-bit integers. *Panels* have the shape (panels, words, columns). The rows of 16-bit codes are read from
their panels too. Those of 8-bit codes are unsigned bytes, and each column's sums start from an offset.

Plain AVX2 has no instruction that adds products of bytes to 32-bit sums. There each *half* of a word is
summed in 16 bits over a *span* of words, from an offset of its own, and is widened only then. Such a sum may
wrap around on the way. It ends right, since the codes are kept short enough for its true value to fit.

`dot_products` spells out the order of each sum, so a pair has the same product to the last bit, whichever
others an engine hands over with it.
"""

from dataclasses import dataclass
from functools import reduce
from itertools import chain
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from corrgraph._base import Array, Indices, compiled

_I16, _I32, _I64, _F32 = ir.IntType(16), ir.IntType(32), ir.IntType(64), ir.FloatType()
Sums = list[list[Any]]  # the vectors of each row of a tile
LANES = 8  # partial sums; LLVM splits them over as many registers as the processor needs
STRETCH = 1024  # samples; long rows go so many at a time, which then stay in cache
CACHED = 1 << 15  # float64 values that fill half of a small second-level cache
LONG = 400  # samples; from so many, it pays to put pairs in an order that keeps their columns in cache
PANEL = 32  # float64 sums that fill half of AVX2's registers
SPAN = 64  # words; longer spans need coarser codes, and shorter ones more time for widening


@dataclass(frozen=True)
class Tile:
    """The shape of a tile on one instruction set: `rows` x (`vectors` x `lanes`) pairs."""

    name: str
    needs: frozenset[str]
    lanes: int
    rows: int
    vectors: int
    levels: int  # 8-bit codes run from -levels to levels
    by_halves: bool = False  # whether their products are summed in 16 bits

    @property
    def width(self) -> int:
        return self.lanes * self.vectors


TILES = (
    Tile("avx512vnni", frozenset({"+avx512vnni", "+avx512f"}), lanes=16, rows=6, vectors=4, levels=127),
    Tile("avxvnni", frozenset({"+avxvnni"}), lanes=8, rows=6, vectors=2, levels=127),
    # AVX2 adds pairs of products in 16 bits, with saturation. Seven-bit codes cannot reach it.
    Tile("avx2", frozenset({"+avx2"}), lanes=8, rows=6, vectors=2, levels=63, by_halves=True),
)
_FEATURES = set(cpu_target.target_context.codegen().magic_tuple()[2].split(","))
TILE = next((tile for tile in TILES if tile.needs <= _FEATURES), None)


def _call(b: Any, name: str, result: Any, *operands: Any) -> Any:
    """Call one of LLVM's own functions."""
    signature = ir.FunctionType(result, [operand.type for operand in operands])
    return b.call(cgutils.get_or_insert_function(b.module, signature, name), operands)


def _unpacked(context: Any, b: Any, kinds: Any, values: Any) -> list[Any]:
    """An intrinsic's arguments, with arrays as structures that have `data` and `shape`."""
    return [
        context.make_array(kind)(context, b, value) if isinstance(kind, types.Array) else value
        for kind, value in zip(kinds, values, strict=True)
    ]


def _repeated(b: Any, value: Any, lanes: int) -> Any:
    first = b.insert_element(ir.VectorType(value.type, lanes)(None), value, _I32(0))
    return b.shuffle_vector(first, first, ir.VectorType(_I32, lanes)(None))


def _bits(left: Any) -> int:
    """Those of the left codes. Only 8-bit ones come as plain rows."""
    return 8 if left.shape.type.count == 2 else 16


class _Vectors:
    """Vector shorthands over an LLVM builder."""

    def __init__(self, builder: Any) -> None:
        assert TILE is not None
        self.builder, self.tile = builder, TILE
        self.ints, self.floats = ir.VectorType(_I32, TILE.lanes), ir.VectorType(_F32, TILE.lanes)
        self.halves = ir.VectorType(_I16, 2 * TILE.lanes)

    def pointer(self, data: Any, index: Any, vector: int) -> Any:
        """To the `vector`-th vector from `index` on."""
        address = self.builder.gep(data, [self.builder.add(index, _I64(vector * self.tile.lanes))])
        return self.builder.bitcast(address, ir.VectorType(data.type.pointee, self.tile.lanes).as_pointer())

    def load(self, data: Any, index: Any) -> list[Any]:
        """A value for each column of the tile."""
        return [self.builder.load(self.pointer(data, index, c), align=4) for c in range(self.tile.vectors)]

    def broadcast(self, data: Any, index: Any) -> Any:
        return _repeated(self.builder, self.builder.load(self.builder.gep(data, [index])), self.tile.lanes)

    def multiply_add(self, total: Any, left: Any, right: Any, bits: int) -> Any:
        """Add to each lane of `total`, or to each half of it, the products of the integers that it holds."""
        b, lanes = self.builder, self.tile.lanes
        kind = ir.VectorType(ir.IntType(bits), 32 * lanes // bits)
        if self.tile.by_halves:
            name, sums = ("pmadd.ub.sw", self.halves) if bits == 8 else ("pmadd.wd", self.ints)
            products = _call(b, f"llvm.x86.avx2.{name}", sums, b.bitcast(left, kind), b.bitcast(right, kind))
            return b.bitcast(b.add(b.bitcast(total, sums), products), self.ints)
        kind = kind if binding.llvm_version_info[0] >= 22 else self.ints  # LLVM changed the signature
        name = f"llvm.x86.avx512.{'vpdpbusd' if bits == 8 else 'vpdpwssd'}.{32 * lanes}"
        return _call(b, name, self.ints, total, b.bitcast(left, kind), b.bitcast(right, kind))

    def sums(self, left: Any, panels: Any, offset: Any, corner: Any, words: Any, starts: Any) -> Sums:
        """For each row of the tile, its `starts` plus its products over a range of `words`."""
        if not (self.tile.by_halves and _bits(left) == 8):
            return self._added(left, panels, corner, words, starts)
        b, n_columns = self.builder, self.builder.extract_value(offset.shape, 1)
        cells = [[cgutils.alloca_once_value(b, start) for start in own] for own in starts]

        def add_span(first: Any) -> None:
            after = b.add(first, _I64(SPAN))
            span = first, b.select(b.icmp_unsigned("<", after, words[1]), after, words[1])
            offsets = self.load(offset.data, b.add(b.mul(b.udiv(after, _I64(SPAN)), n_columns), corner[1]))
            halves = self._added(left, panels, corner, span, [offsets] * self.tile.rows)
            for cell, own in zip(chain(*cells), chain(*halves), strict=True):
                b.store(self.multiply_add(b.load(cell), own, self.halves([1] * 16), 16), cell)

        add_span(words[0])  # often the only one, and outside a loop its sums stay in registers
        with cgutils.for_range_slice(b, b.add(words[0], _I64(SPAN)), words[1], _I64(SPAN)) as (first, _):
            add_span(first)
        return [[b.load(cell) for cell in own] for own in cells]

    def _added(self, left: Any, panels: Any, corner: Any, words: Any, starts: Any) -> Sums:
        b, (i, j), width = self.builder, corner, _I64(self.tile.width)
        n_words, bits = b.extract_value(panels.shape, 1), _bits(left)
        together, rows = _I64(1) if bits == 8 else width, []
        for row in (b.add(i, _I64(r)) for r in range(self.tile.rows)):
            within = b.urem(row, together)
            rows.append(b.gep(left.data, [b.add(b.mul(b.sub(row, within), n_words), within)]))
        cells = [[cgutils.alloca_once_value(b, start) for start in own] for own in starts]
        with cgutils.for_range_slice(b, words[0], words[1], _I64(1)) as (k, _):
            columns = self.load(panels.data, b.add(b.mul(j, n_words), b.mul(k, width)))
            for row, own in zip(rows, cells, strict=True):
                word = self.broadcast(row, b.mul(k, together))
                for cell, column in zip(own, columns, strict=True):
                    b.store(self.multiply_add(b.load(cell), word, column, bits), cell)
        return [[b.load(cell) for cell in own] for own in cells]

    def size(self, total: Any, scale: Any) -> Any:
        b, name = self.builder, f"llvm.fabs.v{self.tile.lanes}f32"
        return b.fmul(_call(b, name, self.floats, b.sitofp(total, self.floats)), scale)

    def larger(self, first: Any, second: Any) -> Any:
        return self.builder.select(self.builder.fcmp_ordered(">", first, second), first, second)

    def reached(self, value: Any, limit: Any) -> Any:
        b = self.builder
        return b.zext(b.bitcast(b.fcmp_ordered(">=", value, limit), ir.IntType(self.tile.lanes)), _I64)


def _filter_tile(_: Any, left: Any, panels: Any, offset: Any, limits: Any, i: Any, j: Any, masks: Any) -> Any:
    """Test the tile whose first pair is (i, j); return whether `masks` was written.

    Bit c of `masks[r]` is set where the pair (i + r, j + c) may reach its bar; see `Limits`.
    """

    def emit(context: Any, b: Any, signature: Any, values: Any) -> Any:
        left, panels, offset, limits, i, j, masks = _unpacked(context, b, signature.args, values)
        limits = _unpacked(context, b, signature.args[3], cgutils.unpack_tuple(b, limits))
        v, (need, weight, coarse_need, scale, slack) = _Vectors(b), (array.data for array in limits)
        words, rows = (_I64(0), b.extract_value(panels.shape, 1)), range(v.tile.rows)
        starts = [v.ints(None)] * v.tile.vectors if v.tile.by_halves else v.load(offset.data, j)
        sums = v.sums(left, panels, offset, (i, j), words, [starts] * len(rows))
        sizes = [list(map(v.size, own, v.load(scale, j))) for own in sums]

        # Nearly every tile fails one comparison a row, made with the block's largest slack.
        possible, places = _I64(0), [b.add(i, _I64(r)) for r in rows]
        for own, place in zip(sizes, places, strict=True):
            possible = b.or_(possible, v.reached(reduce(v.larger, own), v.broadcast(coarse_need, place)))
        any_possible = b.icmp_unsigned("!=", possible, _I64(0))
        with cgutils.if_unlikely(b, any_possible):
            slacks = v.load(slack, j)
            for r, place in enumerate(places):
                mask, own_weight, own_need = _I64(0), v.broadcast(weight, place), v.broadcast(need, place)
                for c, size in enumerate(sizes[r]):
                    bits = v.reached(b.fadd(size, b.fmul(own_weight, slacks[c])), own_need)
                    mask = b.or_(mask, b.shl(bits, _I64(c * v.tile.lanes)))
                b.store(mask, b.gep(masks.data, [_I64(r)]))
        return any_possible

    return types.boolean(left, panels, offset, limits, types.int64, types.int64, masks), emit


def _add_tile(
    _: Any, left: Any, panels: Any, offset: Any, i: Any, j: Any, start: Any, stop: Any, out: Any, at: Any
) -> Any:
    """Multiply the words from `start` to `stop` of the tile whose first pair is (i, j).

    The sums go into the matrix `out`, from its flat position `at`. Those of later words are added there.
    """

    def emit(context: Any, b: Any, signature: Any, values: Any) -> None:
        left, panels, offset, i, j, start, stop, out, at = _unpacked(context, b, signature.args, values)
        v, stride = _Vectors(b), b.extract_value(out.shape, 1)
        rows = [b.gep(out.data, [b.add(at, b.mul(stride, _I64(r)))]) for r in range(v.tile.rows)]
        fresh, offsets = b.icmp_unsigned("==", start, _I64(0)), b.gep(offset.data, [j])
        starts = [v.load(b.select(fresh, offsets, row), _I64(0)) for row in rows]
        for row, sums in zip(rows, v.sums(left, panels, offset, (i, j), (start, stop), starts), strict=True):
            for c, total in enumerate(sums):
                b.store(total, v.pointer(row, _I64(0), c), align=4)

    index = types.int64
    return types.void(left, panels, offset, index, index, index, index, out, index), emit


def _trailing_zeros(_: Any, mask: Any) -> Any:
    """The position of the lowest bit that is set."""
    return mask(mask), lambda _, b, __, values: b.cttz(values[0], ir.IntType(1)(0))


def _count_ones(_: Any, mask: Any) -> Any:
    return types.int64(mask), lambda _, b, __, values: b.ctpop(values[0])


filter_tile: Any = intrinsic(_filter_tile)
add_tile: Any = intrinsic(_add_tile)
trailing_zeros: Any = intrinsic(_trailing_zeros)
count_ones: Any = intrinsic(_count_ones)


def _total(b: Any, sums: Any) -> Any:
    """Add a vector's halves until one lane is left."""
    while half := sums.type.count // 2:
        lanes = (ir.VectorType(_I32, half)(list(range(k, k + half))) for k in (0, half))
        sums = b.fadd(*(b.shuffle_vector(sums, sums, chosen) for chosen in lanes))
    return b.extract_element(sums, _I32(0))


def _row_products(_: Any, left: Any, i: Any, right: Any, columns: Any, start: Any, stop: Any) -> Any:
    """The products of row `i` of `left` with a tuple of rows of `right`, from sample `start` to `stop`."""

    def emit(context: Any, b: Any, signature: Any, values: Any) -> Any:
        left, i, right, columns, start, stop = _unpacked(context, b, signature.args, values)
        n, kind = b.extract_value(left.shape, 1), ir.VectorType(left.data.type.pointee, LANES)
        others = [b.gep(right.data, [b.mul(j, n)]) for j in cgutils.unpack_tuple(b, columns)]
        rows, suffix = [b.gep(left.data, [b.mul(i, n)]), *others], f"v{LANES}{kind.element.intrinsic_name}"
        cells = [cgutils.alloca_once_value(b, kind(None)) for _ in others]

        def add_products(k: Any, bits: Any) -> None:
            """Those of the samples from `k` on. Lanes whose bits are not set get zeros."""
            mask = b.bitcast(b.trunc(bits, ir.IntType(LANES)), ir.VectorType(ir.IntType(1), LANES))
            pointers = (b.bitcast(b.gep(row, [k]), kind.as_pointer()) for row in rows)
            name, alignment = f"llvm.masked.load.{suffix}.p0", _I32(4)
            u, *vs = (_call(b, name, kind, pointer, alignment, mask, kind(None)) for pointer in pointers)
            for cell, v in zip(cells, vs, strict=True):
                b.store(_call(b, f"llvm.fmuladd.{suffix}", kind, u, v, b.load(cell)), cell)

        n_left = b.urem(stop, n.type(LANES))
        with cgutils.for_range_slice(b, start, rest := b.sub(stop, n_left), n.type(LANES)) as (k, _):
            add_products(k, n.type(-1))
        add_products(rest, b.not_(b.shl(n.type(-1), n_left)))
        return context.make_tuple(b, signature.return_type, [_total(b, b.load(cell)) for cell in cells])

    index, products = types.int64, types.UniTuple(left.dtype, len(columns))
    return products(left, index, right, types.UniTuple(index, len(columns)), index, index), emit


row_products: Any = intrinsic(_row_products)


@compiled
def _dot_products(left: Array, right: Array, rows: Indices, columns: Indices) -> Array:
    products, last = np.zeros(len(rows), left.dtype), len(rows) - 1
    for start in range(0, left.shape[1], STRETCH):
        stop, a = min(start + STRETCH, left.shape[1]), 0
        while a <= last:
            i = rows[a]
            if a == last or rows[a + 1] != i:
                products[a] += row_products(left, i, right, (columns[a],), start, stop)[0]
                a += 1
                continue
            b = a + 1  # where fewer than four pairs share the row, the last one is repeated
            c = b + ((b < last) & (rows[min(b + 1, last)] == i))
            d = c + ((c < last) & (rows[min(c + 1, last)] == i))
            four = columns[a], columns[b], columns[c], columns[d]
            u, v, w, x = row_products(left, i, right, four, start, stop)
            u, v, w, x = u + products[a], v + products[b], w + products[c], x + products[d]
            products[a], products[b], products[c], products[d] = u, v, w, x
            a = d + 1
    return products


def dot_products(left: Array, right: Array, rows: Indices, columns: Indices) -> Array:
    """The dot products of chosen pairs. They wait on memory, so are quickest where equal `rows` adjoin."""
    left, right = np.ascontiguousarray(left), np.ascontiguousarray(right, left.dtype)
    if left.shape[1] < LONG:
        return _dot_products(left, right, rows, columns)
    strips = (columns // (CACHED // min(left.shape[1], STRETCH))).astype(np.uint16)  # these sort by radix
    order, products = np.argsort(strips, kind="stable"), np.empty(len(rows), left.dtype)
    products[order] = _dot_products(left, right, rows[order], columns[order])
    return products


def _add_rows(
    _: Any, out: Any, i: Any, j: Any, panel: Any, top: Any, rows: Any, weights: Any, start: Any, stop: Any
) -> Any:
    """To ``out[i, j : j + PANEL]``, add ``weights[k] * panel[rows[k] - top]`` for each k in the range."""

    def emit(context: Any, b: Any, signature: Any, values: Any) -> None:
        out, i, j, panel, top, rows, weights, start, stop = _unpacked(context, b, signature.args, values)
        kind, first = ir.VectorType(ir.DoubleType(), PANEL), b.add(b.mul(i, b.extract_value(out.shape, 1)), j)
        sums = b.bitcast(b.gep(out.data, [first]), kind.as_pointer())
        cell = cgutils.alloca_once_value(b, b.load(sums, align=8))
        with cgutils.for_range_slice(b, start, stop, _I64(1)) as (k, _):
            place = b.sub(b.zext(b.load(b.gep(rows.data, [k])), _I64), top)
            row = b.load(b.gep(b.bitcast(panel.data, kind.as_pointer()), [place]), align=8)
            weight = _repeated(b, b.load(b.gep(weights.data, [k])), PANEL)
            b.store(_call(b, f"llvm.fmuladd.v{PANEL}f64", kind, weight, row, b.load(cell)), cell)
        b.store(b.load(cell), sums, align=8)

    index = types.int64
    return types.void(out, index, index, panel, index, rows, weights, index, index), emit


add_rows: Any = intrinsic(_add_rows)
