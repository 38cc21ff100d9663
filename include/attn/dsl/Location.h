#ifndef ATTN_DSL_LOCATION_H
#define ATTN_DSL_LOCATION_H

namespace attn::dsl {

/// The line of the user's program that a message points at. Unlike
/// std::source_location, it can describe a line in another language. `file`
/// need only outlive the call that it is passed to.
struct Location {
  const char *file;
  int line;

  /// As a default argument, this is where the function is called.
  static constexpr Location here(const char *file = __builtin_FILE(),
                                 int line = __builtin_LINE()) {
    return {file, line};
  }
};

} // namespace attn::dsl

#endif // ATTN_DSL_LOCATION_H
