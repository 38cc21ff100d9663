#ifndef ATTN_TEST_RUNTIME_SYMBOLS_H
#define ATTN_TEST_RUNTIME_SYMBOLS_H

#include "Runtime/Size.h"

namespace attn {

inline const Size g = Size::symbol("G"), h = Size::symbol("H"),
                  t = Size::symbol("T"), d = Size::symbol("D"),
                  x = Size::symbol("X"), y = Size::symbol("Y"),
                  dots = Size::symbol(Size::leading);

} // namespace attn

#endif // ATTN_TEST_RUNTIME_SYMBOLS_H
