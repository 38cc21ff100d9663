// Ordinary instructions, against values worked out from the PTX manual.
#include "Rig.h"
#include "Support/Errors.h"

#include <set>

namespace attn {
namespace {

using testing::Each;

/// Each leaves its result in %r0.
using Cases = std::initializer_list<std::pair<std::string, uint32_t>>;

std::vector<uint32_t> runWarp(const std::string &code) {
  Rig rig{.output = std::vector<uint32_t>(32)};
  return rig.run(code + "; st.global.b32 [%mine], %r0;");
}

void expectResults(Cases cases) {
  for (const auto &[code, result] : cases)
    EXPECT_THAT(runWarp(code), Each(result)) << code;
}

template <typename Rule>
void expectByLane(const std::string &code, Rule rule) {
  std::vector<uint32_t> results = runWarp(code);
  for (uint32_t lane = 0; lane < 32; ++lane)
    EXPECT_EQ(results[lane], uint32_t(rule(lane))) << code << ", lane " << lane;
}

TEST(SimulatedInstruction, Integers) {
  expectResults({
      {"mad.lo.s32 %r0, -3, 5, 1", -14},
      {"mul.hi.s32 %r0, -2, 0x40000000", -1},
      {"mul.hi.u32 %r0, -2, 0x40000000", 0x3FFFFFFF},
      {"mul.wide.s32 %rd0, -2, 3; mov.b64 {_, %r0}, %rd0", -1},
      {"mul.wide.u16 %r0, 0xFFFF, 2", 0x1FFFE},
      {"mul.hi.u64 %rd0, -1, 5; cvt.u32.u64 %r0, %rd0", 4},
      {"add.cc.s64 %rd0, -1, 1; addc.s32 %r0, 2, 3", 6},
      {"sub.cc.s32 %r0, 0, 1; subc.cc.s32 %r0, 5, 3", 1},
      {"div.s32 %r0, -7, 2", -3},
      {"rem.s32 %r0, -7, 2", -1},
      {"div.u32 %r0, -7, 2", 0x7FFFFFFC},
      {"min.s32 %r0, -1, 1", -1},
      {"min.u32 %r0, -1, 1", 1},
      {"max.s32 %r0, -1, 1", 1},
      {"max.s16x2 %r0, 0xFFFF0005, 0x00010002", 0x00010005},
      {"abs.s32 %r0, -4", 4},
      {"shr.s32 %r0, -8, 40", -1},
      {"shr.u32 %r0, -8, 28", 15},
      {"shl.b32 %r0, 1, 32", 0},
      {"shf.l.wrap.b32 %r0, 0x80000000, 1, 33", 3},
      {"shf.r.clamp.b32 %r0, 5, 6, 40", 6},
      {"bfe.u32 %r0, 0xABCD, 4, 8", 0xBC},
      {"bfe.s32 %r0, 0xABCD, 4, 8", 0xFFFFFFBC},
      {"bfi.b32 %r0, 0xFF5, 0xABCD, 8, 4", 0xA5CD},
      {"prmt.b32 %r0, 0x33221180, 0x77665544, 0x8741U", 0xFF774411},
      {"popc.b64 %r0, -1", 64},
      {"clz.b32 %r0, 5", 29},
      {"brev.b32 %r0, 6", 0x60000000},
      {"setp.lt.s32 %p0, -1, 0; not.pred %p0, %p0; selp.b32 %r0, 1, 2, %p0", 2},
  });
}

TEST(SimulatedInstruction, Floats) {
  expectResults({
      // (1 + 2^-12)^2 - 1 keeps its last term only if fused.
      {"fma.rn.f32 %r0, 0f3F800800, 0f3F800800, 0fBF800000", 0x3A000400},
      {"mul.ftz.f32 %r0, 0f00800000, 0f3F000000", 0},
      {"mul.f32 %r0, 0f00800000, 0f3F000000", 0x00400000},
      {"div.rn.f32 %r0, 0f3F800000, 0f40400000", 0x3EAAAAAB},
      {"sub.f32 %r0, 0f7F800000, 0f7F800000", 0x7FFFFFFF},
      {"max.f32 %r0, 0f7FC00000, 0f3F800000", 0x3F800000},
      {"max.NaN.f32 %r0, 0f3F800000, 0f7FC00000", 0x7FFFFFFF},
      {"min.f32 %r0, 0f00000000, 0f80000000", 0x80000000},
      {"copysign.f32 %r0, 0fBF800000, 0f40000000", 0xC0000000},
      {"add.rn.f16x2 %r0, 0x3C004000, 0x3C004000", 0x40004400},
      {"fma.rn.bf16x2 %r0, 0x3F804000, 0x40004000, 0x3F803F80", 0x404040A0},
      {"setp.ltu.f32 %p0, 0f7FC00000, 0f00000000; selp.b32 %r0, 1, 0, %p0", 1},
      {"setp.ne.f32 %p0, 0f7FC00000, 0f00000000; selp.b32 %r0, 1, 0, %p0", 0},
      {"testp.infinite.f32 %p0, 0f7F800000; selp.f32 %r0, 1, 0, %p0", 1},
      {"sqrt.rn.f64 %rd0, 0d4010000000000000; cvt.rn.f32.f64 %r0, %rd0",
       0x40000000},
  });
}

TEST(SimulatedInstruction, Conversions) {
  expectResults({
      {"cvt.rn.bf16x2.f32 %r0, 0f3F808000, 0f3F818000", 0x3F803F82},
      {"cvt.rn.f16x2.f32 %r0, 0f477FF000, 0f33800000", 0x7C000001},
      {"cvt.f32.f16 %r0, 0x8001", 0xB3800000},
      {"cvt.rzi.s32.f32 %r0, 0fC0200000", -2},
      {"cvt.rni.s32.f32 %r0, 0f40200000", 2},
      {"cvt.rzi.s32.f32 %r0, 0f7F800000", 0x7FFFFFFF},
      {"cvt.rzi.u32.f32 %r0, 0f7FC00000", 0},
      {"cvt.rmi.f32.f32 %r0, 0fBF000000", 0xBF800000},
      {"cvt.rn.f32.s32 %r0, -1", 0xBF800000},
      {"cvt.rn.f32.u32 %r0, -1", 0x4F800000},
      {"cvt.s32.s8 %r0, 0x180", -128},
      {"mov.b32 {%h0, %h1}, 0x12345678; mov.b32 %r0, {%h1, %h0}", 0x56781234},
  });
}

TEST(SimulatedInstruction, MemorySpaces) {
  expectResults({
      {"ld.shared.b32 %r0, [%s]", -1},
      {"st.shared.v2.b32 [shared+8], {1, 0x80}; cvt.u64.u32 %rd0, %s;"
       "cvta.shared.u64 %rd0, %rd0; ld.s8 %r0, [%rd0+12]",
       -128},
      {"st.shared.b32 [%s], 0; red.shared.add.f32 [%s], 0f3F800000;"
       "ld.shared.b32 %r0, [%s]",
       0x42000000},
  });
  expectByLane(".local .align 4 .b8 depot[8]; st.local.b32 [depot+4], %t;"
               "cvta.local.u64 %rd0, depot; ld.b32 %r0, [%rd0+4]",
               std::identity());
  expectByLane("st.shared.b32 [%s], 0; atom.shared.add.u32 %r0, [%s], 2",
               [](int lane) { return 2 * lane; });
  expectByLane("st.shared.b32 [%s], 7; atom.shared.max.u32 %r0, [%s], %t",
               [](int lane) { return std::max(7, lane - 1); });
}

TEST(SimulatedInstruction, Exchanges) {
  expectByLane("shfl.sync.bfly.b32 %r0, %t, 2, 31, -1",
               [](int lane) { return lane ^ 2; });
  expectByLane("sub.s32 %r1, 31, %t; shfl.sync.idx.b32 %r0, %t, %r1, 31, -1",
               [](int lane) { return 31 - lane; });
  expectResults({
      {"setp.lt.u32 %p0, %t, 3; vote.sync.ballot.b32 %r0, !%p0, -1", ~7},
  });
}

TEST(SimulatedInstruction, DivergentLanesMeetAgain) {
  expectByLane(R"(mov.b32 %r1, 0;
    { .reg .pred p; AGAIN: add.s32 %r1, %r1, 2; setp.lt.u32 p, %r1, %t; @p bra AGAIN; }
    setp.lt.u32 %p0, %t, 16; @%p0 bra LATE;
    MEET: shfl.sync.bfly.b32 %r0, %r1, 16, 31, -1; bra END;
    LATE: add.s32 %r1, %r1, 100; bra MEET;
    END: mov.b32 %r0, %r0)",
               [](int lane) {
                 int other = lane ^ 16;
                 return std::max(2, other + other % 2) + (other < 16 ? 100 : 0);
               });
  expectByLane(R"(and.b32 %r1, %t, 1; mov.b32 %r0, 5;
    TABLE: .branchtargets ODD, EVEN; xor.b32 %r1, %r1, 1; brx.idx %r1, TABLE;
    ODD: mov.b32 %r0, 6; EVEN: mov.b32 %r0, %r0)",
               [](int lane) { return 5 + lane % 2; });
}

std::set<std::vector<uint32_t>> runWithSeeds(const Rig &rig,
                                             const std::string &body) {
  std::set<std::vector<uint32_t>> outcomes;
  for (int seed = 0; seed < 8; ++seed) {
    setenv("ATTN_SIM_SEED", std::to_string(seed).c_str(), 1);
    outcomes.insert(Rig(rig).run(body));
  }
  unsetenv("ATTN_SIM_SEED");
  return outcomes;
}

TEST(SimulatedSchedule, MissingBarrierChangesResults) {
  auto exchange = [](const std::string &barrier) {
    return runWithSeeds({.threads = 64},
                        "mad.lo.s32 %r0, %t, 4, %s; st.shared.b32 [%r0], %t;" +
                            barrier +
                            "xor.b32 %r0, %r0, 128; ld.shared.b32 %r0, [%r0];"
                            "st.global.b32 [%mine], %r0;");
  };
  EXPECT_EQ(exchange("bar.sync 0;").size(), 1u);
  EXPECT_GT(exchange("").size(), 1u);
}

TEST(SimulatedSchedule, BlocksRunInAnyOrder) {
  EXPECT_GT(runWithSeeds({.blocks = 5, .threads = 1},
                         "mov.u32 %r0, %ctaid.x; st.global.b32 [%out], %r0;")
                .size(),
            1u);
}

} // namespace
} // namespace attn
