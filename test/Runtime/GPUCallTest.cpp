// Calls of the cuda target, through the mock driver.

#include "Runtime/GPU/Device.h"
#include "Runtime/GPU/DeviceMemory.h"
#include "Runtime/GPU/Refusals.h"
#include "Runtime/MockDriver.h"
#include "Support/Errors.h"
#include "attn/attn.h"

#include <dlpack/dlpack.h>
#include <thread>

namespace attn {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::IsNan;

/// It has a check, a temporary and a scalar.
constexpr std::string_view spec = R"(
attn.graph @pick(%x: float[N], %at: i32[M], %by: f32) -> (out) {
  %sums = attn.scan sum "n" %x over "n"
  %o = attn.map "m" (%sums[%at[m]] * %by)
  attn.return %o
})";

/// The mock's memory is the host's, so tests can read and write it.
template <typename T>
Tensor upload(const std::vector<T> &values, int ordinal = 0) {
  Tensor tensor = GPU{openCUDADevice(ordinal), ordinal}.allocate(
      dtypeOf<T>(), {std::ssize(values)});
  std::ranges::copy(values, tensor.data<T>());
  return tensor;
}

std::vector<float> read(const Tensor &tensor) {
  return {tensor.data<float>(), tensor.data<float>() + tensor.elementCount()};
}

class GPUCall : public testing::Test {
protected:
  void TearDown() override {
    driver.isCapturing = false;
    MockDriver::destroyGraphs();
  }

  /// The mock runs the calls at once, as if the graph were replayed.
  void capture(const std::function<void()> &calls) {
    ++driver.capture;
    driver.isCapturing = true;
    calls();
    driver.isCapturing = false;
  }

  /// Its workspace grows with `count`, but not the memory of its input.
  void runOnOnes(int64_t count) {
    kernel.run({Tensor(x.data<float>(), {count}, {0}).onGPU(), at, by}, {out});
    EXPECT_THAT(read(out), ElementsAre(8, 2));
  }

  MockDriver &driver = MockDriver::get();
  Kernel kernel = compile(spec, {.target = Target::CUDA});
  Tensor x = upload<float>({1, 2, 3, 4}), at = upload<int>({3, 0}),
         beyond = upload<int>({3, 4}), out = upload<float>({-1, -1}), by = 2.0F;
  int streams[2] = {};
};

TEST_F(GPUCall, AllocatesResultsWhereTheInputsAre) {
  Tensor result =
      kernel(upload<float>({1, 2, 3, 4}, 1), upload<int>({3, 0}, 1), by)[0];
  EXPECT_EQ(result.gpu(), 1);
  EXPECT_EQ(driver.ordinal, 1);
  EXPECT_THAT(read(result), ElementsAre(20, 2));
  EXPECT_EQ(kernel(x, at, by)[0].gpu(), 0);
  EXPECT_EQ(driver.ordinal, 0);
}

TEST_F(GPUCall, NeitherWaitsNorAllocatesWhenWarm) {
  kernel.run({x, at, by}, {out}, {.stream = streams});
  auto countSlowCalls = [&] {
    return driver.allocations + driver.loads + driver.waits + driver.fills;
  };
  int before = countSlowCalls();
  kernel.run({x, at, 3.0F}, {out}, {.stream = streams});
  EXPECT_EQ(countSlowCalls(), before);
  EXPECT_EQ(driver.stream, streams);
  EXPECT_THAT(read(out), ElementsAre(30, 3));
}

TEST_F(GPUCall, CanBeCapturedWhenCold) {
  driver.isCapturing = true;
  kernel.run({x, at, by}, {out}, {.stream = streams});
  EXPECT_THAT(read(out), ElementsAre(20, 2));
}

TEST_F(GPUCall, HoldsNoMoreWorkspaceThanItNeeds) {
  runOnOnes(4);
  int64_t others = driver.bytes;
  driver.peakBytes = 0;
  for (int64_t count : {1000, 2100, 4400})
    runOnOnes(count);
  EXPECT_LE(driver.peakBytes - others, 4400 * sizeof(float));

  int allocations = driver.allocations;
  for (int64_t count = 4500; count < 4800; count += 100)
    runOnOnes(count);
  EXPECT_EQ(driver.allocations, allocations + 1);

  for (int call = 0; call < DeviceWorkspace::patience; ++call)
    runOnOnes(4);
  EXPECT_EQ(driver.bytes, others);
}

TEST_F(GPUCall, EachGraphHasWorkspacesOfItsOwnUntilItEnds) {
  runOnOnes(1000);
  int64_t before = driver.bytes;
  capture([&] { runOnOnes(1000); });
  capture([&] {
    runOnOnes(1000);
    runOnOnes(2000);
  });
  runOnOnes(1000);
  EXPECT_GE(driver.bytes - before, (1000 + 1000 + 2000) * sizeof(float));
  MockDriver::destroyGraphs();
  runOnOnes(1000);
  EXPECT_EQ(driver.bytes, before);
}

TEST_F(GPUCall, ReportsARefusalOnceOnItsOwnStream) {
  kernel.run({x, beyond, by}, {out}, {.stream = &streams[0]});
  EXPECT_THAT(read(out), Each(IsNan()));
  kernel.run({x, at, by}, {out}, {.stream = &streams[1]});
  kernel.wait(&streams[1]);
  EXPECT_ERROR(kernel.wait(&streams[0]), "out of range");
  kernel.run({x, at, by}, {out}, {.stream = &streams[0]});
  kernel.wait(&streams[0]);
  EXPECT_THAT(read(out), ElementsAre(20, 2));

  kernel.run({x, beyond, by}, {out}, {.stream = &streams[1]});
  EXPECT_ERROR(kernel.waitForAllStreams(), "out of range");
}

TEST_F(GPUCall, TheNextCallReportsARefusalWithoutWaiting) {
  kernel.run({x, beyond, by}, {out});
  int waits = driver.waits;
  EXPECT_ERROR(kernel.run({x, at, by}, {out}),
               "an earlier call of pick was refused on the GPU: ");
  EXPECT_EQ(driver.waits, waits);
  kernel.run({x, at, by}, {out});
  EXPECT_THAT(read(out), ElementsAre(20, 2));
}

TEST_F(GPUCall, ReportsARefusalInAGraphOnAnyStream) {
  capture([&] { kernel.run({x, beyond, by}, {out}, {.stream = &streams[0]}); });
  MockDriver::destroyGraphs();
  EXPECT_ERROR(kernel.wait(&streams[1]), "out of range");
}

TEST_F(GPUCall, ARefusalFillsEachResultButNoGapAndNoCache) {
  constexpr int copies = 20; // More than one launch of the epilogue can fill.
  std::string names = "new_cache, next: i32", values = "%new, %next", maps;
  for (int i = 0; i < copies; ++i) {
    std::string name = "copy" + std::to_string(i);
    names += ", " + name;
    values += ", %" + name;
    maps += "%" + name + " = attn.map \"sd\" (%k * 2)\n";
  }
  Kernel append = compile(
      "attn.graph @f(%cache: float[N,D], %k: float[S,D], %at: i32) -> (" +
          names + R"() {
      %new = attn.update "sd" %cache[%at + s, d] = %k
      %next = attn.map "" (%at + S)
      )" + maps +
          "attn.return " + values + "}",
      {.target = Target::CUDA});
  Tensor room = upload(std::vector<float>(8, 7)),
         ones = upload<float>({1, 1, 1, 1});
  Tensor cache = Tensor(x.data<float>(), {2, 2}).onGPU();
  Results results = append(
      {cache, Tensor(ones.data<float>(), {2, 2}).onGPU(), 1},
      {{"new_cache", cache},
       {"copy0", Tensor(room.data<float>() + 5, {2, 2}, {-4, 2}).onGPU()}});
  EXPECT_ERROR(append.wait(), "out of range");
  EXPECT_THAT(read(cache), ElementsAre(1, 2, 3, 4));
  EXPECT_EQ(*results["next"].data<int>(), -1);
  EXPECT_THAT(read(room),
              ElementsAre(7, IsNan(), 7, IsNan(), 7, IsNan(), 7, IsNan()));
  for (int i = 1; i < copies; ++i)
    EXPECT_THAT(read(results["copy" + std::to_string(i)]), Each(IsNan()));
}

TEST(Epilogue, Assembles) {
  // NOLINTBEGIN(bugprone-command-processor)
  if (std::system("command -v ptxas > /dev/null") != 0)
    GTEST_SKIP() << "needs ptxas";
  FILE *assembler = popen("ptxas -arch sm_80 -o /dev/null -", "w");
  // NOLINTEND(bugprone-command-processor)
  std::fputs(Epilogue::getPTX().c_str(), assembler);
  EXPECT_EQ(pclose(assembler), 0);
}

TEST_F(GPUCall, UsesTheCallersWorkspace) {
  int64_t bytes = kernel.workspaceBytes({x, at, by});
  std::shared_ptr<void> memory = GPU{openCUDADevice(0)}.allocate(bytes);
  kernel.run({x, at, by}, {out}, {memory.get(), bytes});
  EXPECT_THAT(read(out), ElementsAre(20, 2));
  int allocations = driver.allocations;
  kernel.run({x, beyond, by}, {out}, {memory.get(), bytes});
  EXPECT_EQ(driver.allocations, allocations);
  EXPECT_ERROR(kernel.wait(), "out of range");

  EXPECT_ERROR(kernel.run({x, at, by}, {out}, {memory.get(), bytes - 1}),
               "but the call needs");
  EXPECT_ERROR(kernel.run({x, at, by}, {out},
                          {static_cast<char *>(memory.get()) + 64, bytes}),
               "a multiple of 256");
}

TEST_F(GPUCall, ARefusalOutlivesTheAllocatorsWorkspace) {
  std::shared_ptr<void> memory;
  int64_t asked = 0, before = driver.bytes;
  auto allocate = [&](int64_t bytes) {
    memory = GPU{openCUDADevice(0)}.allocate(asked = bytes);
    return memory.get();
  };
  kernel.run({x, beyond, by}, {out}, {.allocate = allocate});
  EXPECT_EQ(asked, kernel.workspaceBytes({x, at, by}));
  memory.reset();
  EXPECT_EQ(driver.bytes - before, ATTN_EMPTY_BYTES + sizeof(int64_t));
  EXPECT_ERROR(kernel.wait(), "out of range");
  EXPECT_ERROR(kernel.run({x, at, by}, {out},
                          {.allocate = [](int64_t) { return nullptr; }}),
               "out of memory");
}

TEST_F(GPUCall, ReadsAScalarOnTheGPU) {
  Tensor five = upload<float>({5});
  kernel.run({x, at, Tensor(five.data<float>(), {}).onGPU()}, {out});
  EXPECT_THAT(read(out), ElementsAre(50, 5));
}

TEST_F(GPUCall, CompilesAgainOnlyForAnotherAlignment) {
  Tensor room = upload<float>({1, 1, 1, 1, 2, 2, 2, 2, 2});
  auto runFrom = [&](int start) {
    Tensor part = Tensor(room.data<float>() + start, {4}).onGPU();
    kernel.run({part, at, by}, {out});
    return kernel.statistics().compilations;
  };
  EXPECT_EQ(runFrom(0), 1);
  EXPECT_EQ(runFrom(4), 1);
  EXPECT_EQ(runFrom(1), 2);
  EXPECT_EQ(runFrom(3), 2);
  EXPECT_THAT(read(out), ElementsAre(14, 2));
}

TEST_F(GPUCall, CopiesTheHostsTensorsAndLeavesTheirGaps) {
  std::vector<float> values = {4, 3, 2, 1}, room = {-1, -1, -1};
  std::vector<int> places = {3, 4};
  Tensor reversed(&values[3], {4}, {-1}), spread(room.data(), {2}, {2}),
      indices(places.data(), {2});
  EXPECT_ERROR(kernel.run({reversed, indices, by}, {spread}), "out of range");
  EXPECT_THAT(room, ElementsAre(-1, -1, -1));
  places[1] = 0;
  kernel.run({reversed, indices, by}, {spread});
  EXPECT_THAT(room, ElementsAre(20, -1, 2));
}

TEST_F(GPUCall, TakesEmptyTensors) {
  EXPECT_EQ(kernel(x, upload<int>({}), by)[0].elementCount(), 0);
  kernel.run({upload<float>({}), at, by}, {out});
  EXPECT_ERROR(kernel.wait(), "out of range");
}

TEST_F(GPUCall, RefusesTensorsInDifferentPlaces) {
  EXPECT_ERROR(kernel(x, Tensor::empty(DType::I32, {2}), by),
               "x is on GPU 0 but at is in the host's memory");
  EXPECT_ERROR(kernel(x, upload<int>({0}, 1), by),
               "x is on GPU 0 but at is on GPU 1");
  EXPECT_ERROR(compile(spec)(x, at, by),
               "x is on GPU 0, but the kernel's target is not cuda");
}

TEST_F(GPUCall, RefusesSizesBeyondItsIndices) {
  Tensor vast = Tensor(x.data<float>(), {1 << 30}, {0}).onGPU();
  EXPECT_ERROR(kernel(vast, at, by),
               "N is 1073741824, but sizes on a GPU must be below 2^30");
}

TEST_F(GPUCall, ServesThreadsThatShareAStream) {
  std::vector<std::jthread> threads;
  for (float scale : {1.0F, 2.0F, 3.0F})
    threads.emplace_back([&, scale] {
      Tensor mine = upload<float>({scale, scale, scale, scale});
      for (int i = 0; i < 20; ++i)
        EXPECT_THAT(read(kernel(mine, at, 1.0F)[0]),
                    ElementsAre(4 * scale, scale));
    });
}

TEST_F(GPUCall, CrossesDLPack) {
  DLManagedTensor *managed = upload<float>({1}, 1).toDLPack();
  EXPECT_EQ(managed->dl_tensor.device.device_type, kDLCUDA);
  EXPECT_EQ(managed->dl_tensor.device.device_id, 1);
  EXPECT_EQ(Tensor::fromDLPack(managed).gpu(), 1);
}

} // namespace
} // namespace attn
