#ifndef ATTN_COMPILER_REGISTRY_H
#define ATTN_COMPILER_REGISTRY_H

namespace mlir {
class DialectRegistry;
} // namespace mlir

namespace attn {

/// Adds every dialect that the compiler reads or makes.
void registerDialects(mlir::DialectRegistry &registry);

/// Makes the compiler's passes available by name.
void registerPasses();

} // namespace attn

#endif // ATTN_COMPILER_REGISTRY_H
