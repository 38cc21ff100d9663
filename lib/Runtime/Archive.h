// Turns what describes compiled code into bytes and back, for object files and
// the disk cache. One `transfer` for each type lists its fields for both ways.

#ifndef ATTN_RUNTIME_ARCHIVE_H
#define ATTN_RUNTIME_ARCHIVE_H

#include "Runtime/Executable.h"
#include "Runtime/Signature.h"

#include <cassert>
#include <string_view>

namespace attn {

/// Change this with any `transfer`, or with how code is called.
constexpr int64_t archiveVersion = 1000 * ATTN_ABI_VERSION + 4;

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
  /// Seven bits to a byte, lowest first; the eighth says that more follow.
  void transfer(int64_t &number) {
    constexpr uint64_t more = 128;
    if (!unread) {
      auto rest = static_cast<uint64_t>(number);
      for (; rest >= more; rest /= more)
        written += static_cast<char>(rest | more);
      written += static_cast<char>(rest);
      return;
    }
    uint64_t bits = 0, byte = more;
    for (int shift = 0; byte & more; shift += 7) {
      assert(!unread->empty() && "the archive has fewer fields than are read");
      byte = static_cast<uint8_t>(unread->front());
      unread->remove_prefix(1);
      bits |= byte % more << shift;
    }
    number = static_cast<int64_t>(bits);
  }

  void transfer(std::string &text) {
    size_t length = text.size();
    transfer(length);
    if (!unread) {
      written += text;
      return;
    }
    text = unread->substr(0, length);
    unread->remove_prefix(length);
  }

  void transfer(SizeExpr &size) { (*this)(size.terms, size.divisor); }

  void transfer(SizeExpr::Term &term) {
    (*this)(term.coefficient, term.factors);
  }

  void transfer(SizeExpr::Atom &atom) {
    (*this)(atom.function, atom.text, atom.operands);
  }

  // Binding each field by name stops the build when one is added.

  void transfer(Signature &signature) {
    auto &[name, inputs, results, sizes, featureSizes, requirements] =
        signature;
    (*this)(name, inputs, results, sizes, requirements);
    transferAsList<std::string>(featureSizes);
  }

  void transfer(Signature::Axis &axis) {
    auto &[size, mayBroadcast] = axis;
    (*this)(size, mayBroadcast);
  }

  void transfer(Signature::Parameter &parameter) {
    auto &[name, type, axes, updates, like, isReal] = parameter;
    (*this)(name, type, axes, updates, like, isReal);
  }

  void transfer(Signature::Requirement &requirement) {
    auto &[size, neededBy] = requirement;
    (*this)(size, neededBy);
  }

  void transfer(Specialization &specialization) {
    auto &[tensors, sizes, fewRows, leadingRank, gpu] = specialization;
    (*this)(tensors, leadingRank, gpu);
    for (SizeValues *values : {&sizes, &fewRows})
      transferAsList<std::pair<std::string, int64_t>>(*values);
  }

  void transfer(Specialization::Storage &storage) {
    auto &[type, contiguous, aligned, onHost] = storage;
    (*this)(type, contiguous, aligned, onHost);
  }

  /// All but the machine code.
  void transfer(Executable &executable) {
    auto &[workspaceBytes, entry, checkMessages, code, ptx, kernelNames,
           wasStored, updates] = executable;
    (*this)(checkMessages, ptx, kernelNames, updates.begin, updates.end);
  }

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
