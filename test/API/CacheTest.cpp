#include "API/Window.h"

#include <filesystem>
#include <fstream>
#include <functional>
#include <sys/wait.h>
#include <unistd.h>

static long extraCores = 0;

// NOLINTBEGIN(readability-identifier-naming): glibc's name.
extern "C" long __sysconf(int name) noexcept;
// NOLINTEND(readability-identifier-naming)

/// This replaces the C library's in every part of the process.
extern "C" long sysconf(int name) noexcept {
  return __sysconf(name) + (name == _SC_NPROCESSORS_CONF ? extraCores : 0);
}

namespace attn::test {
namespace {

namespace fs = std::filesystem;

class Cache : public testing::Test {
protected:
  Cache() {
    std::string pattern = testing::TempDir() + "attn-cache-XXXXXX";
    home = mkdtemp(pattern.data());
    folder = home / "attn";
    unsetenv("ATTN_CACHE_DIR");
    setenv("XDG_CACHE_HOME", home.c_str(), 1);
    setenv("ATTN_CACHE_MB", "1", 1);
  }
  ~Cache() override {
    setenv("ATTN_CACHE_MB", "0", 1);
    fs::remove_all(home);
  }

  /// Multiplies by `factor` with a new kernel. Says whether it was cached.
  static bool hits(int factor = 2, const Options &options = {},
                   const Tensor &x = 3.0F) {
    Kernel kernel = compile("attn.graph @f(%x: float) -> (out) { %y = attn.map "
                            "\"\" (%x * " +
                                std::to_string(factor) + ") attn.return %y }",
                            options);
    EXPECT_EQ(*kernel(x)[0].data<float>(), 3 * factor);
    EXPECT_EQ(kernel.statistics().loads + kernel.statistics().compilations, 1);
    return kernel.statistics().loads == 1;
  }
  /// The entries of code. Those of signatures are far smaller.
  std::vector<fs::path> list() const {
    std::vector<fs::path> entries(fs::directory_iterator(folder), {});
    std::erase_if(entries,
                  [](auto &path) { return fs::file_size(path) < 500; });
    return entries;
  }

  fs::path home, folder;
};

TEST_F(Cache, ServesOnlyTheSameCompilation) {
  EXPECT_FALSE(hits());
  EXPECT_TRUE(hits());
  EXPECT_FALSE(hits(5));
  EXPECT_FALSE(hits(2, {}, /*x=*/3.0));
  EXPECT_FALSE(hits(2, {.cache = false}));
#ifdef __x86_64__
  EXPECT_FALSE(hits(2, {.cpu = "x86-64"}));
#endif
  setenv("ATTN_TILES", "columns:48", 1);
  EXPECT_FALSE(hits());
  unsetenv("ATTN_TILES");
  extraCores = 64;
  EXPECT_FALSE(hits());
  extraCores = 0;
  EXPECT_TRUE(hits());
}

TEST_F(Cache, KeepsCodeForAGPU) {
  EXPECT_FALSE(hits());
  EXPECT_FALSE(hits(2, {.target = Target::CUDASim}));
  EXPECT_TRUE(hits(2, {.target = Target::CUDASim}));
  EXPECT_FALSE(hits(2, {.target = Target::CUDASim, .gpu = "sm_80"}));
}

TEST_F(Cache, KeepsChecksAndWarnings) {
  constexpr std::string_view spec = R"(
attn.graph @f(%q: float[Q,D], %k: float[T,D], %row: i32) -> (out) {
  %s = attn.einsum "qd,td->qt" %q, %k
  %c = attn.scan sum "qt" %s over "t"
  %both = attn.scan sum "qt" %c over "q"
  %o = attn.einsum "qt,td->qd" %both, %k
  %r = attn.map "d" (%o[%row, d])
  attn.return %r
})";
  Tensor x = makeRandom({20, 4});
  Kernel first = compile(spec), second = compile(spec);
  EXPECT_EQ(toVector(first(x, x, 3)[0]), toVector(second(x, x, 3)[0]));
  EXPECT_EQ(first.statistics().loads + second.statistics().loads, 1);
  EXPECT_THAT(first.warnings(),
              testing::Contains(testing::HasSubstr("%both is stored whole")));
  EXPECT_EQ(first.warnings(), second.warnings());
  for (const Kernel &kernel : {first, second})
    EXPECT_ERROR(kernel(x, x, 20), "out of range");
}

TEST_F(Cache, LeavesAKernelAbleToDoMore) {
  Window in(1, 20, 8), wider(1, 20, 16);
  compile(windowSpec);
  wider.expectAnswer(wider.runOn(compile(windowSpec)));
  in.expectAnswer(in.runOn(compile(windowSpec, {.target = Target::Reference})));
  EXPECT_THAT(compile(windowSpec).explain({in.q, in.k, in.v, in.width}),
              testing::HasSubstr("workspace"));
  for (const char *name : {"q", "k", "q"})
    EXPECT_EQ(
        compile(windowSpec).gradient({.wrt = {name}}).resultNames().back(),
        std::string("d_") + name);
}

TEST_F(Cache, ReplacesDamagedEntries) {
  hits(5);
  fs::path other = home / "other";
  fs::rename(list().at(0), other);
  hits();
  fs::path entry = list().at(0);
  std::function<void()> damages[] = {
      [&] { fs::resize_file(entry, 0); },
      [&] { fs::resize_file(entry, fs::file_size(entry) / 2); },
      [&] { std::fstream(entry).seekp(200) << "garbage"; },
      [&] { fs::rename(other, entry); }};
  for (const auto &damage : damages) {
    damage();
    EXPECT_FALSE(hits());
    EXPECT_TRUE(hits());
  }
}

TEST_F(Cache, IsPrivate) {
  hits();
  EXPECT_EQ(fs::status(folder).permissions(), fs::perms::owner_all);
  fs::path entry = list().at(0);
  EXPECT_EQ(fs::status(entry).permissions(),
            fs::perms::owner_read | fs::perms::owner_write);
  fs::permissions(entry, fs::perms::others_write, fs::perm_options::add);
  EXPECT_FALSE(hits());
  fs::permissions(folder, fs::perms::group_write, fs::perm_options::add);
  EXPECT_FALSE(hits());
  EXPECT_FALSE(hits(5));
  EXPECT_THAT(list(), testing::SizeIs(1));
}

TEST_F(Cache, IsHarmlessWhereItCannotWrite) {
  std::ofstream(folder) << "a file in the way";
  EXPECT_FALSE(hits());
  EXPECT_FALSE(hits());
}

TEST_F(Cache, DropsWhatWasUsedLongestAgo) {
  hits();
  fs::path used = list().at(0), stale = folder / "stale.attn-code";
  std::ofstream(stale) << std::string(1 << 20, ' ');
  std::ofstream(folder / "notes.txt") << std::string(2 << 20, ' ');
  auto now = fs::last_write_time(stale);
  fs::last_write_time(stale, now - std::chrono::hours(1));
  fs::last_write_time(used, now - std::chrono::hours(2));
  EXPECT_TRUE(hits());
  hits(5);
  EXPECT_FALSE(fs::exists(stale));
  EXPECT_TRUE(fs::exists(used));
  EXPECT_TRUE(fs::exists(folder / "notes.txt"));
}

TEST_F(Cache, IsSharedByProcessesAtOnce) {
  constexpr int processes = 8, factors = 5;
  for (int i = 0; i < processes; ++i) {
    if (fork() != 0)
      continue;
    for (int round = 0; round < 2 * factors; ++round)
      hits(round % factors);
    _exit(HasFailure());
  }
  for (int i = 0, status = -1; i < processes; ++i) {
    wait(&status);
    EXPECT_EQ(status, 0);
  }
  EXPECT_THAT(list(), testing::SizeIs(factors));
  EXPECT_TRUE(hits());
}

} // namespace
} // namespace attn::test
