#ifndef ATTN_SIMULATOR_FAULT_H
#define ATTN_SIMULATOR_FAULT_H

#include <fmt/format.h>

#include <stdexcept>

namespace attn::sim {

/// What an instruction did wrong. Its warp adds who and where.
class Fault : public std::runtime_error {
public:
  template <typename... Values>
  explicit Fault(fmt::format_string<Values...> format, Values &&...values)
      : runtime_error(fmt::format(format, std::forward<Values>(values)...)) {}
};

} // namespace attn::sim

#endif // ATTN_SIMULATOR_FAULT_H
