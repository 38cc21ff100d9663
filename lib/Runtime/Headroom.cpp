#include "Runtime/Headroom.h"

#include "Runtime/Fail.h"
#include "Runtime/MemoryLimit.h"

#include <atomic>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

namespace attn {
namespace {

/// What glibc maps to give a heap to any thread but the first.
constexpr int64_t threadHeapBytes = int64_t{128} << 20;

/// For the dialects, the standard library and a code generator.
constexpr int64_t leastBytes = int64_t{16} << 20;

std::atomic<int64_t> allHeld = 0;
/// The steps that this thread is in.
thread_local int depth = 0;

/// Tries the limits that make an allocation fail: `ulimit -v` and `-d`, and
/// strict accounting. No page is touched.
bool canMap(int64_t bytes) {
  void *memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return memory != MAP_FAILED && munmap(memory, bytes) == 0;
}

int64_t getDefaultStackBytes() {
  pthread_attr_t attributes;
  size_t bytes = 0;
  pthread_attr_init(&attributes);
  pthread_attr_getstacksize(&attributes, &bytes);
  pthread_attr_destroy(&attributes);
  return static_cast<int64_t>(bytes);
}

} // namespace

Headroom::Headroom(int64_t bytes) {
  if (depth == 0)
    bytes += leastBytes;
  // The estimates leave a wide margin, which need only be there to reserve.
  constexpr int64_t margin = 4;
  requireMemory(bytes / margin);
  if (depth == 0 && gettid() != getpid())
    bytes += threadHeapBytes;
  if (!add(bytes))
    fail("out of memory: compiling needs {} MiB, which this process's limits "
         "do not leave",
         (allHeld + bytes) >> 20);
  ++depth;
}

Headroom::~Headroom() {
  allHeld -= held;
  --depth;
}

bool Headroom::addThreads(int64_t count) {
  return add(count * (getDefaultStackBytes() + threadHeapBytes));
}

bool Headroom::add(int64_t bytes) {
  int64_t all = allHeld += bytes;
  if (!canMap(all)) {
    allHeld -= bytes;
    return false;
  }
  held += bytes;
  return true;
}

} // namespace attn
