#include "Runtime/MemoryLimit.h"

#include "Support/Errors.h"
#include "attn/Tensor.h"

#include <cstring>
#include <filesystem>
#include <fstream>

namespace attn {
namespace {

namespace fs = std::filesystem;

/// A machine with 1,024,000 bytes available, and as much free swap.
class AvailableMemory : public testing::Test {
protected:
  AvailableMemory() {
    std::string pattern = testing::TempDir() + "attn-root-XXXXXX";
    root = mkdtemp(pattern.data());
    write("proc/meminfo", "MemTotal: 9000 kB\nMemAvailable:    1000 kB\n"
                          "SwapFree:  1000 kB\n");
  }
  ~AvailableMemory() override { fs::remove_all(root); }

  void write(const std::string &path, const char *text) {
    fs::create_directories((root / path).parent_path());
    std::ofstream(root / path) << text;
  }

  fs::path root;
};

TEST_F(AvailableMemory, IsTheMachinesWithoutALimit) {
  write("proc/self/cgroup", "0::/\n");
  write("sys/fs/cgroup/memory.max", "max\n");
  EXPECT_EQ(findAvailableMemory(root), 2'048'000);
  EXPECT_GT(findAvailableMemory(root / "no proc"), int64_t{1} << 60);
}

TEST_F(AvailableMemory, IsWhatTheTightestGroupLeaves) {
  write("proc/self/cgroup", "0::/jobs/mine\n");
  write("sys/fs/cgroup/jobs/mine/memory.max", "9000\n");
  write("sys/fs/cgroup/jobs/memory.max", "10000\n");
  write("sys/fs/cgroup/jobs/memory.current", "8000\n");
  write("sys/fs/cgroup/jobs/memory.stat",
        "anon 7700\ninactive_file 100\nactive_file 200\n");
  EXPECT_EQ(findAvailableMemory(root), 2300);
}

TEST_F(AvailableMemory, IsFoundInAContainerOfTheFirstVersion) {
  write("proc/self/cgroup", "5:cpu:/\n4:memory:/docker/0123\n");
  write("sys/fs/cgroup/memory/memory.limit_in_bytes", "10000\n");
  write("sys/fs/cgroup/memory/memory.usage_in_bytes", "8000\n");
  write("sys/fs/cgroup/memory/memory.stat", "total_inactive_file 100\n");
  EXPECT_EQ(findAvailableMemory(root), 2100);
}

TEST(MemoryClaim, CountsWhatIsNotYetWritten) {
  int64_t most = findAvailableMemory() / 5 * 3;
  {
    Tensor first = Tensor::empty(DType::U8, {most});
    EXPECT_ERROR(Tensor::empty(DType::U8, {most}), "out of memory");
  }
  EXPECT_NO_THROW(Tensor::empty(DType::U8, {most}));
}

TEST(MemoryClaim, DoesNotCountWrittenPagesTwice) {
  constexpr int64_t mebibyte = 1 << 20;
  Tensor first = Tensor::empty(DType::U8, {64 * mebibyte});
  std::memset(first.data(), 1, 64 * mebibyte);
  setenv("ATTN_MEMORY_MB", "2048", 1);
  EXPECT_NO_THROW(requireMemory(findAvailableMemory() - 32 * mebibyte));
  EXPECT_ERROR(requireMemory(2048 * mebibyte), "2048 MiB more are needed");
  unsetenv("ATTN_MEMORY_MB");
}

} // namespace
} // namespace attn
