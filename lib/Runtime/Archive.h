// Turns what describes compiled code into bytes and back, for object files and
// the disk cache. One `transfer` for each type lists its fields for both ways.

#ifndef ATTN_RUNTIME_ARCHIVE_H
#define ATTN_RUNTIME_ARCHIVE_H

#include "Runtime/Executable.h"
#include "Runtime/Signature.h"

#include <string_view>

namespace attn {

/// Change this with any `transfer`, or with how code is called.
constexpr int64_t archiveVersion = 1000 * ATTN_ABI_VERSION + 3;

/// It trusts its bytes to be what the same version wrote.
class Archive {
public:
  template <typename... Fields>
  static std::string write(Fields... fields) {
    Archive archive;
    archive(fields...);
    return std::move(archive.written);
  }

  template <typename... Fields>
  static void read(std::string_view bytes, Fields &...fields) {
    Archive archive;
    archive.unread = bytes;
    archive(fields...);
  }

  template <typename... Fields>
  void operator()(Fields &...fields) {
    (transfer(fields), ...);
  }

private:
  void transfer(int64_t &number);
  void transfer(std::string &text);
  void transfer(Size &size);
  void transfer(Size::Term &term);
  void transfer(Size::Atom &atom);
  void transfer(Signature &signature);
  void transfer(Signature::Axis &axis);
  void transfer(Signature::Parameter &parameter);
  void transfer(Signature::Requirement &requirement);
  void transfer(Specialization &specialization);
  void transfer(Specialization::Storage &storage);
  /// All but the machine code.
  void transfer(Executable &executable);

  template <typename T>
  void transfer(T &value) {
    if constexpr (std::is_scalar_v<T>) {
      auto number = static_cast<int64_t>(value);
      transfer(number);
      value = static_cast<T>(number);
    } else {
      value.transfer(*this);
    }
  }
  template <typename T>
  void transfer(std::vector<T> &items) {
    size_t count = items.size();
    transfer(count);
    items.resize(count);
    for (T &item : items)
      transfer(item);
  }
  template <typename T>
  void transfer(std::optional<T> &item) {
    bool isPresent = item.has_value();
    transfer(isPresent);
    if (isPresent)
      transfer(item ? *item : item.emplace());
  }
  template <typename A, typename B>
  void transfer(std::pair<A, B> &pair) {
    (*this)(pair.first, pair.second);
  }
  template <typename Item, typename Container>
  void transferAsList(Container &container) {
    std::vector<Item> items(container.begin(), container.end());
    transfer(items);
    container = Container(items.begin(), items.end());
  }

  std::string written;
  /// Empty when writing.
  std::optional<std::string_view> unread;
};

} // namespace attn

#endif // ATTN_RUNTIME_ARCHIVE_H
