#ifndef ATTN_TEST_RUNTIME_SYMBOLS_H
#define ATTN_TEST_RUNTIME_SYMBOLS_H

#include "Runtime/SizeExpr.h"

namespace attn {

inline const SizeExpr g = SizeExpr::symbol("G"), h = SizeExpr::symbol("H"),
                      t = SizeExpr::symbol("T"), d = SizeExpr::symbol("D"),
                      x = SizeExpr::symbol("X"), y = SizeExpr::symbol("Y"),
                      dots = SizeExpr::symbol(SizeExpr::leading);

} // namespace attn

#endif // ATTN_TEST_RUNTIME_SYMBOLS_H
