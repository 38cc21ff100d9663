// Functions that processors have no instruction for, from f64 arithmetic on
// scalars or vectors. Each is within a few units in the last place, unless it
// says otherwise.

#ifndef ATTN_CODEGEN_DOUBLEMATH_H
#define ATTN_CODEGEN_DOUBLEMATH_H

#include "Codegen/Emitter.h"

namespace attn {

/// These four take an f64.
Expr emitExp(const Expr &x);
Expr emitLog(const Expr &x);
Expr emitTanh(const Expr &x);
Expr emitErf(const Expr &x);

/// These take f32 or f64. Angles beyond 2^45 give NaN.
Expr emitSin(const Expr &x);
Expr emitCos(const Expr &x);
/// In f64, the error grows with the logarithm of the result.
Expr emitPow(const Expr &x, const Expr &y);

/// The size of `magnitude` with the sign of `sign`.
Expr copySign(const Expr &magnitude, const Expr &sign);

} // namespace attn

#endif // ATTN_CODEGEN_DOUBLEMATH_H
