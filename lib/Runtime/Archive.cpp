#include "Runtime/Archive.h"

#include <cassert>

namespace attn {

/// Seven bits to a byte, lowest first; the eighth says that more follow.
void Archive::transfer(int64_t &number) {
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

void Archive::transfer(std::string &text) {
  size_t length = text.size();
  transfer(length);
  if (!unread) {
    written += text;
    return;
  }
  text = unread->substr(0, length);
  unread->remove_prefix(length);
}

void Archive::transfer(Size &size) { (*this)(size.terms, size.divisor); }

void Archive::transfer(Size::Term &term) {
  (*this)(term.coefficient, term.factors);
}

void Archive::transfer(Size::Atom &atom) {
  (*this)(atom.function, atom.text, atom.operands);
}

// Binding each field by name stops the build when one is added.

void Archive::transfer(Signature &signature) {
  auto &[name, inputs, results, sizes, featureSizes, rowCounts, requirements,
         expectedWarnings] = signature;
  (*this)(name, inputs, results, sizes, rowCounts, requirements,
          expectedWarnings);
  transferAsList<std::string>(featureSizes);
}

void Archive::transfer(Signature::Axis &axis) {
  auto &[size, mayBroadcast] = axis;
  (*this)(size, mayBroadcast);
}

void Archive::transfer(Signature::Parameter &parameter) {
  auto &[name, type, axes, updates, like] = parameter;
  (*this)(name, type, axes, updates, like);
}

void Archive::transfer(Signature::Requirement &requirement) {
  auto &[size, neededBy] = requirement;
  (*this)(size, neededBy);
}

void Archive::transfer(Specialization &specialization) {
  auto &[tensors, sizes, fewRows, leadingRank, gpu] = specialization;
  (*this)(tensors, leadingRank, gpu);
  for (SizeValues *values : {&sizes, &fewRows})
    transferAsList<std::pair<std::string, int64_t>>(*values);
}

void Archive::transfer(Specialization::Storage &storage) {
  auto &[type, contiguous, aligned, onHost] = storage;
  (*this)(type, contiguous, aligned, onHost);
}

void Archive::transfer(Executable &executable) {
  auto &[workspaceBytes, entry, checkMessages, code, ptx, kernelNames,
         wasStored, updates] = executable;
  (*this)(checkMessages, ptx, kernelNames, updates.begin, updates.end);
}

} // namespace attn
