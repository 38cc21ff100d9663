// Any file is refused with an attn::Error or gives tensors, which are the same
// after they are written and read again.

#include "attn-run/Elements.h"
#include "attn-run/Safetensors.h"
#include "attn/Error.h"

#include <llvm/Support/EndianStream.h>
#include <sys/mman.h>
#include <unistd.h>

using namespace attn;
using namespace attn::run;

static TensorFile openBytes(const std::string &bytes) {
  static const int file = memfd_create("tensors", 0);
  if (ftruncate(file, 0) != 0 ||
      pwrite(file, bytes.data(), bytes.size(), 0) != std::ssize(bytes))
    std::abort();
  return TensorFile("/proc/self/fd/" + std::to_string(file));
}

static Results readAll(const std::string &bytes) {
  std::vector<Results::Entry> tensors;
  try {
    TensorFile file = openBytes(bytes);
    for (const std::string &name : file.getNames())
      tensors.push_back({name, file.read(name)});
  } catch (const Error &) { // NOLINT(bugprone-empty-catch)
  }
  return Results(std::move(tensors));
}

extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  llvm::StringRef input(data, size);
  std::string bytes, written;
  llvm::raw_string_ostream file(bytes), copy(written);
  // Few mutations would keep a header's length right, so one may come alone.
  if (input.starts_with("{\"")) {
    llvm::support::endian::write<uint64_t>(file, size,
                                           llvm::endianness::little);
    file << input << std::string(4096, '\x81');
  } else {
    file << input;
  }

  Results tensors = readAll(bytes);
  writeTensors(tensors, copy);
  auto isSame = [](const Results::Entry &a, const Results::Entry &b) {
    return a.name == b.name && a.tensor.type() == b.tensor.type() &&
           std::ranges::equal(a.tensor.shape(), b.tensor.shape()) &&
           std::ranges::equal(getBytes(a.tensor), getBytes(b.tensor));
  };
  if (!std::ranges::equal(tensors, readAll(written), isSame))
    std::abort();
  return 0;
}
