// The simulator against what an H100 did: see test/GPU/Hardware/README.md.
// Cases of what attn never uses, such as tf32 and TMA's NaN fill, are left out.
#include "Rig.h"
#include "Support/Errors.h"

#include "llvm/Support/JSON.h"
#include "llvm/Support/MemoryBuffer.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <cstring>

namespace attn {
namespace {

using Numbers = std::vector<int64_t>;
using Table = std::vector<Numbers>;
using fmt::format;

struct Case {
  template <typename T = int64_t>
  T get(llvm::StringRef key) const {
    T value{};
    llvm::json::Path::Root root;
    if (const llvm::json::Value *found = json.get(key))
      EXPECT_TRUE(fromJSON(*found, value, root)) << key.str();
    return value;
  }
  std::string getText(llvm::StringRef key) const {
    return get<std::string>(key);
  }
  Case getPart(llvm::StringRef key) const { return {*json.getObject(key)}; }

  Table unpack(llvm::StringRef key) const {
    Case packed = getPart(key);
    auto first = packed.get<Numbers>("first"), use = packed.get<Numbers>("use");
    auto steps = packed.get<Table>("steps");
    Table table;
    for (size_t i = 0; i < first.size(); ++i)
      for (int64_t &entry : table.emplace_back(steps[use[i]]))
        entry += first[i];
    return table;
  }

  llvm::json::Object json;
};

std::vector<Case>
readCases(const std::string &name,
          llvm::function_ref<bool(const Case &)> isWanted = nullptr) {
  auto file =
      llvm::MemoryBuffer::getFile("test/GPU/Hardware/data/" + name + ".json");
  llvm::json::Value recording =
      llvm::cantFail(llvm::json::parse((*file)->getBuffer()));
  std::vector<Case> cases;
  for (llvm::json::Value &one : *recording.getAsObject()->getArray("cases"))
    if (Case next{*one.getAsObject()};
        next.getText("type") != "tf32" && next.getText("kind") != "tf32" &&
        !next.get<bool>("nan_fill") && (!isWanted || isWanted(next)))
      cases.push_back(next);
  EXPECT_FALSE(cases.empty());
  return cases;
}

void setElement(std::vector<uint32_t> &words, size_t index, int bytes,
                uint32_t value) {
  std::memcpy(reinterpret_cast<char *>(words.data()) + index * bytes, &value,
              bytes);
}

uint32_t getElement(const std::vector<uint32_t> &words, size_t index,
                    int bytes) {
  uint32_t value = 0;
  std::memcpy(&value,
              reinterpret_cast<const char *>(words.data()) + index * bytes,
              bytes);
  return value;
}

/// Of a whole number from 0 to 255.
uint32_t toHalf(int value, const std::string &type) {
  auto bits = std::bit_cast<uint32_t>(float(value));
  return type == "bf16" ? bits >> 16 : value ? (bits >> 13) - (112 << 10) : 0;
}

/// Each thread has `count` words of the input, from word `start`, or of the
/// output. They go to or from the registers from `first` on.
std::string loadWords(int first, int count, int start = 0) {
  std::string code = format("mad.wide.u32 %rd0, %t, {}, %in;", 4 * count);
  for (int i = 0; i < count; ++i)
    code +=
        format("ld.global.b32 %r{}, [%rd0+{}];", first + i, 4 * (start + i));
  return code;
}

std::string storeWords(int first, int count) {
  std::string code = format("mad.wide.u32 %rd0, %t, {}, %out;", 4 * count);
  for (int i = 0; i < count; ++i)
    code += format("st.global.b32 [%rd0+{}], %r{};", 4 * i, first + i);
  return code;
}

/// The first thread copies the start of the input to all of shared memory, or
/// all of that to the output.
std::string copyShared(const Rig &rig, bool inwards) {
  return format(
      R"({{ bar.sync 0; setp.ne.u32 %p0, %t, 0; @%p0 bra DONE;
      mov.b32 %r290, 0; mov.b64 %rd1, {0};
      NEXT: add.s32 %r291, %s, %r290; {1}
      add.s32 %r290, %r290, 16; add.s64 %rd1, %rd1, 16;
      setp.lt.u32 %p0, %r290, {2}; @%p0 bra NEXT;
      fence.proxy.async; DONE: bar.sync 0; }})",
      inwards ? "%in" : "%out",
      format(fmt::runtime(inwards ? "ld.v4.b32 {0}, [%rd1];"
                                    "st.shared.v4.b32 [%r291], {0};"
                                  : "ld.shared.v4.b32 {0}, [%r291];"
                                    "st.v4.b32 [%rd1], {0};"),
             listRegisters(292, 4)),
      rig.sharedBytes);
}

/// Where each slot of each thread lies in a matrix.
struct Layout {
  Layout(const std::string &recording, const std::string &operand,
         const std::string &type, int n = 0) {
    for (const Case &one : readCases(recording))
      if (one.getText("operand") == operand && one.getText("type") == type &&
          one.get("n") == n) {
        rows = one.unpack("row");
        columns = one.unpack("column");
      }
    EXPECT_FALSE(rows.empty());
  }

  /// `visit` gets a position in the threads' elements, a row and a column.
  template <typename Visit>
  void forEach(Visit visit) const {
    for (size_t thread = 0, index = 0; thread < rows.size(); ++thread)
      for (size_t slot = 0; slot < rows[thread].size(); ++slot)
        visit(index++, rows[thread][slot], columns[thread][slot]);
  }

  Table rows, columns;
};

using Matrix = std::function<uint32_t(int row, int column)>;

void expectMatrix(const Layout &layout, const std::vector<uint32_t> &words,
                  const Matrix &expected) {
  std::vector<uint32_t> wanted = words;
  layout.forEach([&](size_t index, int row, int column) {
    wanted[index] = expected(row, column);
  });
  EXPECT_EQ(words, wanted);
}

void expectWarpProduct(const std::string &type, const Matrix &a,
                       const Matrix &b, const Matrix &c, const Matrix &d) {
  Rig rig;
  auto place = [&](const char *operand, const Matrix &matrix, int start,
                   int bytes) {
    Layout("mma_sync", operand, type)
        .forEach([&](size_t index, int row, int column) {
          setElement(rig.input, start * 4 / bytes + index, bytes,
                     matrix(row, column));
        });
  };
  place("a", a, 0, 2);
  place("b", b, 128, 2);
  place("c", c, 256, 4);
  rig.run(loadWords(4, 4) + loadWords(8, 2, 128) + loadWords(10, 4, 256) +
          format("mma.sync.aligned.m16n8k16.row.col.f32.{0}.{0}.f32 {1}, {2}, "
                 "{3}, {4};",
                 type, listRegisters(0, 4), listRegisters(4, 4),
                 listRegisters(8, 2), listRegisters(10, 4)) +
          storeWords(0, 4));
  expectMatrix(Layout("mma_sync", "c", type), rig.output, d);
}

/// Small numbers with no pattern that a wrong layout could keep.
int scramble(int row, int column) {
  return (row * 977u + column * 131u + 7) * 2654435761u >> 25;
}

uint32_t multiplyScrambled(int row, int column) {
  int sum = 8 * row + column;
  for (int k = 0; k < 16; ++k)
    sum += scramble(row, k) * scramble(k + 100, column);
  return std::bit_cast<uint32_t>(float(sum));
}

TEST(SimulatedHardware, WarpFragments) {
  for (std::string type : {"f16", "bf16"})
    expectWarpProduct(
        type, [&](int i, int k) { return toHalf(scramble(i, k), type); },
        [&](int k, int j) { return toHalf(scramble(k + 100, j), type); },
        [](int i, int j) { return std::bit_cast<uint32_t>(8.f * i + j); },
        multiplyScrambled);
}

TEST(SimulatedHardware, SumsRoundBitForBit) {
  for (const Case &one : readCases("rounding")) {
    auto a = one.get<Table>("a"), b = one.get<Table>("b");
    auto c = one.get<Numbers>("c"), d = one.get<Numbers>("mma_sync");
    for (size_t sum = 0; sum < c.size(); ++sum)
      expectWarpProduct(
          one.getText("type"), [&](int, int k) { return a[sum][k]; },
          [&](int k, int) { return b[sum][k]; },
          [&](int, int) { return c[sum]; }, [&](int, int) { return d[sum]; });
  }
}

/// An operand of wgmma: in registers if it has no table of addresses.
struct Factor {
  Table bytes;
  uint64_t descriptor = 0;
  bool transposed = false;
};

/// An unswizzled K-major operand, beyond those of the recordings.
Factor placePlainly(int lines) {
  constexpr int start = 96 << 10;
  Factor factor{Table(lines, Numbers(16)), 0x1000080000 + start / 16};
  for (int line = 0; line < lines; ++line)
    for (int k = 0; k < 16; ++k)
      factor.bytes[line][k] =
          start + line / 8 * 256 + line % 8 * 16 + k / 8 * 128 + k % 8 * 2;
  return factor;
}

void expectWarpgroupProduct(const std::string &type, const Factor &a,
                            const Factor &b) {
  int n = b.bytes.size(), words = 28 << 10;
  Rig rig{.threads = 128,
          .sharedBytes = 4 * words,
          .input = std::vector<uint32_t>(words + 512),
          .output = std::vector<uint32_t>(64 * n)};
  auto valueAt = [](int64_t byte) { return scramble(byte / 256, byte % 256); };
  for (const Table *table : {&a.bytes, &b.bytes})
    for (const Numbers &line : *table)
      for (int64_t byte : line)
        setElement(rig.input, byte / 2, 2, toHalf(valueAt(byte), type));
  Layout("wgmma_fragments", "a", type, 64)
      .forEach([&](size_t index, int i, int k) {
        setElement(rig.input, 2 * words + index, 2,
                   toHalf(scramble(i, k), type));
      });
  // The recorded addresses count from %s, which is 1024.
  bool shared = !a.bytes.empty();
  rig.run(
      copyShared(rig, true) + loadWords(200, 4, words) +
      format("wgmma.fence.sync.aligned;"
             "wgmma.mma_async.sync.aligned.m64n{0}k16.f32.{1}.{1} {2}, "
             "{3}, {4}, 0, 1, 1, {5} {6:d};"
             "wgmma.commit_group.sync.aligned;"
             "wgmma.wait_group.sync.aligned 0;",
             n, type, listRegisters(0, n / 2),
             shared ? format("{}", a.descriptor + 64) : listRegisters(200, 4),
             b.descriptor + 64, shared ? format("{:d},", a.transposed) : "",
             b.transposed) +
      storeWords(0, n / 2));
  // A narrow accumulator is the start of the widest.
  Layout layout("wgmma_fragments", "d", "bf16", 256);
  for (Numbers &slots : layout.rows)
    slots.resize(n / 2);
  expectMatrix(layout, rig.output, [&](int i, int j) {
    float sum = 0;
    for (int k = 0; k < 16; ++k)
      sum += (shared ? valueAt(a.bytes[i][k]) : scramble(i, k)) *
             valueAt(b.bytes[j][k]);
    return std::bit_cast<uint32_t>(sum);
  });
}

TEST(SimulatedHardware, WarpgroupFragments) {
  for (int n : {8, 24, 256})
    expectWarpgroupProduct("bf16", {}, placePlainly(n));
  expectWarpgroupProduct("f16", {}, placePlainly(64));
}

TEST(SimulatedHardware, Descriptors) {
  for (const Case &one : readCases("wgmma_descriptors")) {
    SCOPED_TRACE(one.getText("descriptor"));
    Factor recorded{one.unpack("byte"),
                    std::stoull(one.getText("descriptor"), nullptr, 16),
                    one.getText("major") == "mn"};
    std::string type = one.getText("type");
    if (one.getText("operand") == "a")
      expectWarpgroupProduct(type, recorded, placePlainly(one.get("n")));
    else
      expectWarpgroupProduct(
          type, one.get<bool>("a_in_registers") ? Factor() : placePlainly(64),
          recorded);
  }
}

TEST(SimulatedHardware, MatrixLoads) {
  auto isLoad = [](const Case &one) {
    return one.getText("instruction") == "ldmatrix";
  };
  for (const Case &one : readCases("matrix_moves", isLoad)) {
    int count = one.get("matrices");
    Rig rig{.sharedBytes = 512};
    for (int index = 0; index < 256; ++index)
      setElement(rig.input, index, 2, index);
    std::string move = format(
        "mad.lo.s32 %r9, %t, 16, %s; {}.sync.aligned.m8n8.x{}{}.shared.b16",
        one.getText("instruction"), count,
        one.get<bool>("transposed") ? ".trans" : "");
    std::string registers = listRegisters(0, count);
    rig.run(copyShared(rig, true) + move + registers + ", [%r9];" +
            storeWords(0, count));
    Table lanes = one.unpack("address_lane"), elements = one.unpack("element");
    for (int index = 0; index < 64 * count; ++index) {
      auto [thread, slot] = std::div(index, 2 * count);
      int shared = 8 * lanes[thread][slot] + elements[thread][slot];
      EXPECT_EQ(getElement(rig.output, index, 2), shared);
    }
  }
}

TEST(SimulatedHardware, BulkCopies) {
  for (const Case &one : readCases("tma")) {
    bool loads = one.getText("direction") == "load";
    int bytes = one.getText("type") == "f32" ? 4 : 2;
    Rig rig{.threads = 1,
            .input = std::vector<uint32_t>(4096),
            .output = std::vector<uint32_t>(4096, ~0u)};
    for (int index = 0; index < 4096; ++index)
      setElement(rig.input, index, bytes, index + 1);
    auto origin = one.get<Numbers>("origin");
    attn_tensor_box &box = rig.box.emplace();
    box.data = loads ? rig.input.data() : rig.output.data();
    box.element_bytes = bytes;
    box.swizzle_bytes = one.get("swizzle");
    box.rank = origin.size();
    for (int axis = 0; axis < box.rank; ++axis) {
      box.sizes[axis] = one.get<Numbers>("sizes")[axis];
      box.strides[axis] = one.get<Numbers>("strides")[axis] * bytes;
      box.box[axis] = one.get<Numbers>("box")[axis];
    }
    std::string shared = format("[%s+{}]", one.get("shared_offset"));
    std::string tensor = format("[%map, {{{}}}]", fmt::join(origin, ", "));
    std::string copy = format("cp.async.bulk.tensor.{}d.", box.rank);
    if (loads)
      rig.run(format("mbarrier.init.shared.b64 [%s+4088], 1;"
                     "mbarrier.arrive.expect_tx.shared.b64 _, [%s+4088], {};"
                     "{}shared::cluster.global.mbarrier::complete_tx::bytes "
                     "{}, {}, [%s+4088];"
                     "mbarrier.try_wait.parity.shared.b64 %p0, [%s+4088], 0;",
                     one.get("transaction_bytes"), copy, shared, tensor) +
              copyShared({.sharedBytes = 4080}, false));
    else
      rig.run(copyShared(rig, true) + copy + "global.shared::cta.bulk_group" +
              tensor + ", " + shared +
              "; cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;");
    size_t index = 0;
    for (const Numbers &row : one.unpack("destination"))
      for (int64_t value : row)
        ASSERT_EQ(getElement(rig.output, index++, bytes),
                  value & ((1ll << 8 * bytes) - 1));
  }
}

TEST(SimulatedHardware, MBarriers) {
  const std::map<std::string, std::string> instructions = {
      {"init", "mbarrier.init.shared.b64 [%s], {};"},
      {"arrive", "mbarrier.arrive.shared.b64 _, [%s], {};"},
      {"arrive_expect_tx", "mbarrier.arrive.expect_tx.shared.b64 _, [%s], {};"},
      {"expect_tx", "mbarrier.expect_tx.shared.b64 [%s], {};"},
      {"complete_tx", "mbarrier.complete_tx.shared.b64 [%s], {};"},
      {"cp_async_arrive_noinc",
       "cp.async.mbarrier.arrive.noinc.shared.b64 [%s];"}};
  auto isEmitted = [&](const Case &one) {
    return llvm::all_of(*one.json.getArray("steps"),
                        [&](const llvm::json::Value &step) {
                          return instructions.contains(
                              (*step.getAsArray())[0].getAsString()->str());
                        });
  };
  for (const Case &one : readCases("mbarrier", isEmitted)) {
    const llvm::json::Array &steps = *one.json.getArray("steps");
    std::string code;
    std::vector<uint32_t> expected;
    auto answers = one.get<Table>("try_wait");
    for (const llvm::json::Value &value : steps) {
      const llvm::json::Array &step = *value.getAsArray();
      code +=
          format(fmt::runtime(instructions.at(step[0].getAsString()->str())),
                 *step[1].getAsInteger());
      for (int parity : {0, 1}) {
        code += format("mbarrier.try_wait.parity.shared.b64 %p0, [%s], {};"
                       "selp.b32 %r{}, 1, 0, %p0;",
                       parity, expected.size());
        expected.push_back(answers[expected.size() / 2][parity]);
      }
    }
    Rig rig{.threads = 1, .output = std::vector<uint32_t>(expected.size())};
    EXPECT_EQ(rig.run(code + storeWords(0, expected.size())), expected)
        << one.getText("name");
  }
}

TEST(SimulatedHardware, ThreadCopies) {
  auto skipsL1 = [](const Case &one) { return one.getText("cache") == "cg"; };
  for (const Case &one : readCases("cp_async", skipsL1)) {
    int given = 0;
    for (const Numbers &expected : one.get<Table>("destination")) {
      Rig rig{.threads = 1, .sharedBytes = 32};
      for (int index = 0; index < 16; ++index)
        setElement(rig.input, index, 1, index + 1);
      rig.run(format("cp.async.{}.shared.global [%s], [%in], {}, {};"
                     "cp.async.commit_group; cp.async.wait_group 0;",
                     one.getText("cache"), one.get("size"), given++) +
              copyShared(rig, false));
      for (size_t index = 0; index < expected.size(); ++index)
        EXPECT_EQ(getElement(rig.output, index, 1), expected[index]);
    }
  }
}

std::vector<uint32_t> evaluate(const std::string &instruction,
                               const std::vector<uint32_t> &inputs) {
  Rig rig{.threads = std::ssize(inputs), .input = inputs};
  return rig.run(loadWords(0, 1) + instruction + " %r0, %r0;" +
                 storeWords(0, 1));
}

TEST(SimulatedHardware, ApproximationsAtEdges) {
  for (const Case &one : readCases("approx")) {
    if (one.getText("kind") != "edges")
      continue;
    auto inputs = one.get<Numbers>("input");
    auto outputs = one.get<Numbers>("output");
    std::string instruction = one.getText("instruction");
    auto results = evaluate(instruction, {inputs.begin(), inputs.end()});
    for (size_t i = 0; i < inputs.size(); ++i) {
      auto wanted = std::bit_cast<float>(uint32_t(outputs[i]));
      if (std::isnormal(wanted) || std::fpclassify(wanted) == FP_SUBNORMAL)
        EXPECT_NEAR(std::bit_cast<float>(results[i]) / wanted, 1, 2e-5)
            << instruction << " of " << inputs[i];
      else
        EXPECT_EQ(results[i], outputs[i]) << instruction << " of " << inputs[i];
    }
  }
}

TEST(SimulatedHardware, ApproximationsErrAsMuch) {
  const std::map<std::string, double (*)(double)> functions = {
      {"ex2.approx.ftz.f32", std::exp2}, {"tanh.approx.f32", std::tanh}};
  int compared = 0;
  for (const Case &one : readCases("approx")) {
    auto function = functions.find(one.getText("instruction"));
    if (function == functions.end() || one.get<double>("from") > 1 ||
        one.get<double>("to") < 2)
      continue;
    std::vector<uint32_t> inputs(1024);
    for (size_t i = 0; i < inputs.size(); ++i)
      inputs[i] = std::bit_cast<uint32_t>(1 + i / 1024.f);
    auto results = evaluate(function->first, inputs);
    double worst = 0;
    for (size_t i = 0; i < inputs.size(); ++i)
      worst = std::max(worst, std::abs(std::bit_cast<float>(results[i]) /
                                           function->second(1 + i / 1024.0) -
                                       1));
    EXPECT_NEAR(worst / one.getPart("relative").get<double>("error"), 1, 0.4)
        << function->first;
    ++compared;
  }
  EXPECT_EQ(compared, 2);
}

} // namespace
} // namespace attn
