"""Each of NumPy's functions lifts to a program with its values, shape and dtype."""

import re

import pytest

from tests.lift.python_code import check, function, values

ARRAYS = {"a": values(3, 4), "b": values(4, 2), "s": values(3, 3), "t": values(2, 3, 4)}
ARRAYS |= {"u": values(3), "v": values(4), "z": values(3, 4, dtype="complex128")}
ARRAYS |= {"h": values(3, 4, dtype="float32"), "n": values(3, 4, dtype="int16")}
ARRAYS |= {"ids": values(5, dtype="int64") % 3, "m": values(3, 4, dtype="bool")}
EXPRESSIONS = """
a @ b; t @ b; v @ b; a @ v; v @ v; a.dot(b); np.dot(t, b); np.dot(a, t.mT); np.dot(2, a)
np.dot(u, t); np.inner(a, t); np.outer(u, a); np.vdot(z, z); np.vecdot(z, v); np.matvec(t, v)
np.vecmat(u, z); np.tensordot(t, a); np.tensordot(t, a, ([2, 1], [1, 0])); np.tensordot(u, v, 0)
np.kron(a, b); np.kron(u, t); np.einsum("ij,jk", a, b); np.einsum("...j,jk->k...", t, b)
np.einsum("ii->i", s); np.einsum("ii", s); np.einsum(a, [0, 1], b, [1, 2], [2, 0])
np.einsum("ijk->kij", t); np.einsum("ij->", n); np.einsum("ji", a); np.linalg.multi_dot([s, a, b])
np.linalg.matrix_power(s, 3); np.cross(s, u); np.cross(a, a[::-1], axis=0); np.trace(s)
t.trace(1, 1, 2); np.diag(u); np.diag(u, 1); np.diag(u, -2); np.diag(a, 1); t.diagonal(-1, 2, 1)
np.tril(t); np.triu(a, 1); np.tril(v, -1); np.eye(3, 4, 1) * a; np.tri(3, 4) * n; np.identity(3) + s
np.linalg.norm(a); np.linalg.norm(t, axis=1); np.linalg.norm(z, 1, 0); np.linalg.norm(a, np.inf)
np.linalg.norm(a, 1); np.linalg.norm(v, 3); np.linalg.norm(n, "fro", keepdims=True)
np.linalg.norm(v, 0); a.sum(); n.sum(0); m.sum(1); t.sum((0, 2), keepdims=True); a.sum(where=m)
n.mean(); h.mean(1); a.prod(0); a.mean(1, where=m | True); t.max(1); np.amin(n); a.argmax()
t.argmin(1); m.any(0); np.all(n, 1); np.ptp(a, 0); a.var(); z.var(0); n.std(1, ddof=1)
np.average(a, 0, u); np.average(n, weights=a**2); np.cov(a); np.cov(v); a.cumsum(); np.cumsum(n, 1)
np.cumprod(t, 1); np.diff(a); np.diff(t, 2, 1); np.count_nonzero(m, 0); np.nansum(a)
np.add.reduce(a); np.maximum.reduce(t, 1); np.multiply.outer(u, a); np.subtract.outer(u, v)
np.maximum.accumulate(a, 1); np.logaddexp.reduce(a, 1); np.logaddexp(a, v)
np.logical_or.reduce(m, 1); h * 2.5; h + n; n * 2; n / 2; n // 2; n % 3; n**2; 2**a; -n; abs(z)
m + m; m * a; m & ~m[0]; m ^ (a > 1); n > 1000000; h * np.float64(2); h + [1, 2, 3, 4]
np.sqrt(n * n); np.floor(n); np.trunc(a); np.log1p(a**2); np.expm1(a); np.sign(a); np.exp2(a)
np.reciprocal(a); np.isnan(np.log(a)); np.isfinite(1 / n); np.arctan2(a, v); np.radians(a); z.real
z.imag; z.conj() * z; np.angle(z); a.imag; np.where(m, h, 0); np.where(n, 1, 2.5); a.clip(-1, v**2)
a.round(1); a.astype(int); n.astype("float32") / 3; m.astype(float); np.add(n, n, dtype=float)
np.multiply(a, v, out=a * 0); t.reshape(6, 4); t.reshape(-1, 2, order="F"); t.T.ravel()
a.flatten("F"); t.transpose(1, 0, 2); t.swapaxes(0, 2); np.moveaxis(t, [0, 1], [2, 0])
np.rollaxis(t, 2); np.expand_dims(a, (0, 2)); t[:1, :, :1].squeeze(); np.atleast_3d(a)
np.broadcast_to(v, (2, 3, 4)); np.flip(t); np.flip(t, 1); np.fliplr(a); np.rot90(a)
np.rot90(t, 3, (1, 2)); np.roll(a, 5); np.roll(t, -1, 2); np.roll(t, (1, 2), (0, 2))
np.repeat(a, 2); a.repeat(2, 0); a.repeat([1, 0, 2], 0); np.tile(u, 2); np.tile(a, (2, 1, 2))
np.stack([a, h], 1); np.concatenate([a, s], 1); np.concatenate(t, 1); np.concatenate([a, v], None)
np.vstack([a, v]); np.hstack([u, v]); np.dstack([a, a]); np.column_stack([u, a])
np.block([[a, s], [v, u]]); np.append(u, 1); np.split(a, 2, 1)[1]; np.array_split(v, 3)[1]
np.split(t, [1, 3], 2)[1]; np.pad(a, 1); np.pad(a, ((0, 2), (1, 0)), constant_values=7)
np.pad(a, 2, "edge"); np.pad(v, (2, 5), "wrap"); np.pad(a, 2, "reflect"); np.delete(a, 1, 1)
np.array([[u[0], 1], [2, v[1]]]); np.meshgrid(u, v)[0]
np.lib.stride_tricks.sliding_window_view(a, (2, 3))
np.lib.stride_tricks.sliding_window_view(t, 2, 1)[:, ::2]
np.lib.stride_tricks.as_strided(v, (3, 2), v.strides * 2); np.convolve(v, u)
np.convolve(u[:2], v, "same"); np.correlate(v, u); np.correlate(z[0], z[1, :2], "same")
np.correlate(u[:2], v, "same"); np.correlate(u, v, "full"); a[1]; a[-1, 2]; t[..., 1]
t[:, None, ::-2, 1:3]; a[ids]; a[:, [3, -1]]; a[ids, ids]; t[0, :, ids]; t[:, ids, 1]
t[[0, 1], :, [2, 3]]; a[ids[:, None], ids]; a[ids[0]]; a[np.ix_([0, 2], ids)]
a[np.arange(3), ids[:3]]; a[np.arange(3) > 0]; s[np.triu_indices(3, 1)]; a[1:1]; a.take(ids, 1)
np.take_along_axis(a, ids[:3, None], 1); np.bincount(ids, a.ravel()[:5], minlength=3)
np.apply_along_axis(lambda x: np.outer(x, x), 1, t); np.fromfunction(lambda i, j: i - j, (3, 4)) * a
np.indices((3, 4))[1] * a; np.linspace(0, 1, 4) * a; np.full_like(a, 2) * a; np.sort(a, 1) * 2
np.linalg.inv(s) @ u; np.linalg.eigh(s + s.T)[0]; np.fft.rfft(a).real; sum(a); max(v) - min(u[0], 1)
m**2; np.float32(n) / 3; np.fmod(n, -3); np.nan_to_num(np.log(a)); np.corrcoef(a); np.c_[u, s]
np.r_[u, 1, v]; a[:0].any(0); a[:0].all(0); a[np.arange(3) - 1]; a[-np.arange(3)]; a[range(3), 1]
np.average(t, (2, 1), a.T**2); np.linalg.solve(s, b=[u[0], 1, 2]); np.arange(0, 8, step=2) * v
np.divide(a, n, out=a * 0, where=m); np.einsum("ij,kj", n * 99, n * 99, out=np.zeros((3, 3)))
np.arange(1, 30, dtype=float).cumprod() * v[0]; (m * 1.0) // (m * 1.0) + a; v / np.arange(4) // -3
np.square((ids * 2**40).astype(float)) * v[0]; (ids + 1.0) % (ids * 0).astype(float) + v[0]
math.prod(v, start=2); math.fsum(n[0] * 5000); math.hypot(*u); round(v[0], ndigits=1); np.median(a)
"""
STATEMENTS = """
a[1] = v | a[:, 1:3] += u[:, None] | a[::2, ::-3] = 0 | a.T[1] *= 2 | a.reshape(2, 6)[1, 2:] = v
a[a < 0] = 0 | a[m] *= 2 | a[ids] = v | a[ids, 0] += 1 | np.add.at(a, ids, v)
np.subtract.at(a, (ids, ids), 2) | a[1:] = a[:-1] | a += a[0] | np.maximum.at(a, ids, v)
a[ids[0]] = v | a[ids[1]][1:] -= u | np.fill_diagonal(a, u) | np.einsum("ii->i", a[:, :3])[:] = u
a.fill(3) | np.exp(a, out=a) | np.copyto(a, v) | a.flat[::5] = 1 | a[np.diag_indices(3)] += u
a @= np.outer(v, v) | a.sort() | x = a[0]; a[0] = 0; a[1] += x | x = a[0, 0]; a[0] = 0; a[1] += x
x = a[[0]]; x += 1 | x = a.copy(); x[0] = 0; a -= x | x = np.asarray(a); x[0] = 1
x = a.astype(float); x[0] = 1 | x, y = np.split(a, 2, 1); x += y | x = a[0, 0]; x += 1
np.put_along_axis(a, ids[None, :1], 0, 1) | x = a.flat[1:3]; x[0] = 0 | x = np.diff(a, 0); x[0] = 0
x = a[0, 0, ...]; a[0] = 0; a[1] += x | x = a[np.array(1)]; x[0] = 0 | a[:, m[0]] = 0
x = np.tensordot(u, u, 1); y = x; x += 1; a += y
a[m[:, 0]] = v | a[:, 1::2] = s[:, :2] | a[2::-2, 3::2] = 7 | np.add(a, 1, out=a, where=m)
"""


def lifts(body):
    used = [name for name in ARRAYS if re.search(rf"\b{name}\b", body)]
    return check(function(", ".join(used), body), *(ARRAYS[name] for name in used))


@pytest.mark.parametrize("line", EXPRESSIONS.strip().splitlines())
def test_an_expression_has_numpys_values_and_dtype(line):
    for expression in line.split("; "):
        try:
            lifts(f"return {expression}")
        except Exception as error:
            error.add_note(expression)
            raise


@pytest.mark.parametrize("line", STATEMENTS.strip().splitlines())
def test_a_write_reaches_every_alias_and_no_argument(line):
    for statement in line.split(" | "):
        check(function(", ".join(ARRAYS), f"{statement}; return a"), *ARRAYS.values())
