// What rewrites say of their choices. `--explain` prints it, and so does
// attn-opt with `--remarks-filter=attn`.

#ifndef ATTN_SIMPLIFY_REMARKS_H
#define ATTN_SIMPLIFY_REMARKS_H

#include "Graph/Names.h"
#include "mlir/IR/Remarks.h"

namespace attn::graph {

inline mlir::remark::RemarkOpts getRemarkOptions() {
  return mlir::remark::RemarkOpts::name("rewrite").category("attn");
}

/// `how` follows the value's name.
inline void noteRewrite(mlir::Value value, const std::string &how) {
  mlir::remark::passed(value.getLoc(), getRemarkOptions())
      << llvm::StringRef(nameOf(value) + " " + how);
}

inline void noteDeclined(mlir::Value value, const std::string &rewrite,
                         const std::string &reason) {
  mlir::remark::missed(value.getLoc(), getRemarkOptions()) << llvm::StringRef(
      nameOf(value) + " is not " + rewrite + ", because " + reason);
}

} // namespace attn::graph

#endif // ATTN_SIMPLIFY_REMARKS_H
