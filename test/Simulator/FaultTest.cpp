// Each fault is planted in a kernel that is fine without it.
#include "Rig.h"
#include "Support/Errors.h"

namespace attn {
namespace {

/// `body` has one "?", which stands for `right` or for `wrong`.
void expectFault(Rig rig, const std::string &body, const std::string &right,
                 const std::string &wrong, const std::string &message) {
  auto fill = [&](const std::string &text) {
    return std::string(body).replace(body.find('?'), 1, text);
  };
  rig.run(fill(right));
  EXPECT_ERROR(rig.run(fill(wrong)), message);
}

TEST(SimulatedFault, NamesItsPlace) {
  expectFault({.threads = 64}, "\nst.global.b32 [%mine+?], 0;", "3840", "3844",
              "kernel probe, block 0, thread 63, PTX line 11 (`st.global.b32 "
              "[%mine+3844], 0`): out of bounds: writes 4 bytes");
}

TEST(SimulatedFault, Accesses) {
  expectFault({}, "ld.global.b32 %r0, [%in+?];", "0", "-4",
              "byte -4 of input (4096 bytes)");
  expectFault({}, "ld.global.v2.b32 {%r0, %r1}, [%in+?];", "8", "4",
              "misaligned");
  expectFault({}, "red.global.add.u32 [?], 1;", "%out", "%in",
              "writes to input, which is read-only");
  expectFault({}, "ld.shared.b32 %r0, [%s+?];", "4092", "4096",
              "out of bounds: reads 4 bytes at shared address 5120");
  expectFault({}, "st.shared.b32 [%s+?], 0;", "4", "2", "misaligned");
  expectFault({}, "ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%r0}, [%s+?];",
              "16", "8", "misaligned");
}

TEST(SimulatedFault, UnknownText) {
  expectFault({}, "add?.s32 %r0, 1, 2;", "", ".odd",
              "does not know the instruction at PTX line 10 (`add.odd.s32 %r0, "
              "1, 2`)");
  expectFault({}, "add.s32 %r0, 1?;", ", 2", "", "does not know");
  expectFault({}, "mov.b32 ?, 1;", "%r0", "%x", "'%x' is not declared");
  // A mode that is not simulated must not pass for one that is.
  expectFault({}, "add.?.f32 %r0, 1, 2;", "rn", "rz", "does not know");
  expectFault({}, "shfl.sync.idx.b32 %r0, %t, 1, ?, -1;", "31", "0x1C1F",
              "does not know");
}

TEST(SimulatedFault, LaunchLimits) {
  Rig{.sharedBytes = 227 << 10}.run("");
  EXPECT_ERROR(Rig{.sharedBytes = 228 << 10}.run(""),
               "233472 bytes of shared memory, but the limit is 232448");
  EXPECT_ERROR(Rig{.threads = 1056}.run(""), "1056 threads");
}

TEST(SimulatedFault, ThreadCopyNotWaitedFor) {
  expectFault({.threads = 1}, R"(
      cp.async.cg.shared.global [%s], [%in], 16; cp.async.commit_group;
      cp.async.cg.shared.global [%s+16], [%in], 16; cp.async.commit_group;
      cp.async.wait_group 1; ld.shared.b32 %r0, [%s+?];)",
              "12", "16", "nothing has waited for the copy to it at line 12");
}

Rig withBox() {
  Rig rig{.threads = 1};
  rig.box = {rig.output.data(), 4, 128, 2, {32, 32}, {4, 128}, {32, 8}};
  return rig;
}

void expectBoxFault(const std::string &body, const std::string &right,
                    const std::string &wrong, const std::string &message) {
  expectFault(withBox(), body, right, wrong, message);
}

std::string loadBox(const std::string &bytes, const std::string &origin) {
  return "mbarrier.init.shared.b64 [%s+2048], 1;"
         "mbarrier.arrive.expect_tx.shared.b64 _, [%s+2048], " +
         bytes +
         "; cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_"
         "tx::bytes [%s], [%map, {" +
         origin + ", 0}], [%s+2048];";
}
const std::string waitForBox =
    "{ .reg .pred p; WAIT: mbarrier.try_wait.parity.shared.b64 p, [%s+2048], 0;"
    "@!p bra WAIT; }";

TEST(SimulatedFault, BulkLoads) {
  expectBoxFault(loadBox("1024", "0") + "? ld.shared.b32 %r0, [%s];",
                 waitForBox, "", "nothing has waited for the copy");
  expectBoxFault(loadBox("1024", "0") + "?", waitForBox, "",
                 "exits, but nothing has waited");
  expectBoxFault(loadBox("?", "0") + waitForBox, "1024", "1040",
                 "lacks 0 of 1 arrivals and 16 bytes");
  expectBoxFault(loadBox("1024", "?") + waitForBox, "4", "2", "misaligned box");
  expectBoxFault(loadBox("1024", "0") + waitForBox + "st.shared.b8 [%s+?], 0;",
                 "2056", "2055", "holds the mbarrier");
}

TEST(SimulatedFault, BulkStores) {
  std::string store = "cp.async.bulk.tensor.2d.global.shared::cta.bulk_group "
                      "[%map, {0, 0}], [%s]; cp.async.bulk.commit_group;";
  std::string write = "st.shared.b32 [%s], 0;";
  std::string wait = "cp.async.bulk.wait_group.read 0;";
  expectBoxFault(store + "?" + write, wait, "", "still being read");
  expectBoxFault(store + "?", wait, "", "without waiting for a bulk store");
  expectBoxFault(write + "?" + store + wait, "fence.proxy.async.shared::cta;",
                 "", "no fence.proxy.async");
}

TEST(SimulatedFault, TensorMapsThatTheDriverRefuses) {
  auto expectRefusal = [](auto spoil, const std::string &message) {
    Rig rig = withBox();
    spoil(*rig.box);
    EXPECT_ERROR(rig.run(""), message);
  };
  expectRefusal([](auto &box) { box.data = (char *)box.data + 8; }, "address");
  expectRefusal([](auto &box) { box.sizes[1] = 0; }, "a size");
  expectRefusal([](auto &box) { box.strides[1] = 136; }, "a stride");
  expectRefusal([](auto &box) { box.strides[1] = -128; }, "a stride");
  expectRefusal([](auto &box) { box.box[1] = 257; }, "1 to 256");
  expectRefusal([](auto &box) { box.box[0] = 6; }, "multiple of 16 bytes");
  expectRefusal([](auto &box) { box.swizzle_bytes = 64; }, "swizzle");
}

TEST(SimulatedFault, ProductsInFlight) {
  std::string product =
      "wgmma.fence.sync.aligned;"
      "wgmma.mma_async.sync.aligned.m64n8k16.f32.bf16.bf16 {%r0, %r1, %r2, "
      "%r3}, {%r4, %r5, %r6, %r7}, 0x1000080040, 0, 1, 1, 0;"
      "wgmma.commit_group.sync.aligned;";
  auto expectNeedsWait = [&](const std::string &use,
                             const std::string &message) {
    expectFault({.threads = 128},
                product + "mov.b32 %r8, %r0; wgmma.wait_group.sync.aligned ?;" +
                    use,
                "0", "1", message);
  };
  expectNeedsWait("add.f32 %r9, %r1, %r1;", "touches an accumulator");
  expectNeedsWait("add.f32 %r9, %r8, %r8;", "touches an accumulator");
  expectNeedsWait("add.s32 %r4, 1, 1;", "overwrites an A register");
  expectNeedsWait("st.shared.b32 [%s], 0;", "still being read by line 10");
}

TEST(SimulatedFault, Deadlocks) {
  expectFault({.threads = 96}, "bar.sync 1, ?;", "96", "128",
              "deadlock\n  warp 0, 1, 2: waiting for barrier 1, which has 96 "
              "of 128 threads, at line 10");
  expectFault({}, R"(setp.lt.u32 %p0, %t, 16; @%p0 bra ?;
      bar.warp.sync -1; ret;
      ELSEWHERE: bar.warp.sync -1; END: ret;)",
              "END", "ELSEWHERE", "in lanes 0xffff for its other lanes");
  expectFault({.threads = 384}, R"(setp.lt.u32 %p0, %t, 128;
      @%p0 setmaxnreg.dec.sync.aligned.u32 ?;
      @!%p0 setmaxnreg.inc.sync.aligned.u32 240;)",
              "24", "40", "72 more registers a thread");
}

TEST(SimulatedFault, UninitializedMBarrier) {
  expectFault({.threads = 1}, "? mbarrier.arrive.shared.b64 _, [%s];",
              "mbarrier.init.shared.b64 [%s], 1;", "", "no mbarrier");
}

} // namespace
} // namespace attn
