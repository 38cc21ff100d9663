#ifndef ATTN_ERROR_H
#define ATTN_ERROR_H

#include <stdexcept>

namespace attn {

/// A bad spec, a bad call or a lack of memory, told in the spec's own names.
class Error : public std::runtime_error {
public:
  using std::runtime_error::runtime_error;
};

} // namespace attn

#endif // ATTN_ERROR_H
