#ifndef ATTN_KERNEL_REAL
#define ATTN_KERNEL_REAL

include "mlir/IR/OpBase.td"

// What a function computes in. `custom<Real>` writes `: f64`, and nothing for f32.
def Real : AnyTypeOf<[F32, F64]>;

// An optional operand has the type of another.
class OptionalLike<string optional, string other> : OptionalTypesMatchWith<
    optional # " has the type of " # other, other, optional, "$_self">;

#endif // ATTN_KERNEL_REAL
