#include "Runtime/GPU/Refusals.h"

#include "Runtime/Tensor/Layout.h"

#include <algorithm>
#include <atomic>
#include <fmt/format.h>
#include <utility>

namespace attn {
namespace {

/// The epilogue's one parameter.
struct Orders {
  static constexpr size_t capacity = 92;

  void *status;
  /// Null if another launch follows, with the results that did not fit.
  void *mailbox;
  const std::string *messages;
  int64_t results = 0;
  /// Each result has its address, the byte to write, the number of bytes and of
  /// axes, and then each axis's extent and stride in bytes, innermost first.
  int64_t words[capacity] = {};
};

/// One block runs it. It almost always returns at once, so filling is simple
/// and slow.
constexpr std::string_view epiloguePTX = R"(
.version 7.0
.target sm_80
.address_size 64

.visible .entry attn_epilogue(.param .align 8 .b8 orders[{ordersBytes}])
{{
  .reg .pred %p;
  .reg .b32 %thread, %threads, %byte;
  .reg .b64 %status, %word, %mailbox, %message, %results, %result, %data, %bytes;
  .reg .b64 %rank, %index, %step, %rest, %outer, %address, %axis, %left;
  .reg .b64 %extent, %stride, %unread;

  ld.param.u64 %status, [orders];
  ld.volatile.global.u64 %word, [%status];
  setp.eq.u64 %p, %word, 0;
  @%p bra DONE;
  mov.u32 %thread, %tid.x;
  mov.u32 %threads, %ntid.x;
  cvt.u64.u32 %step, %threads;
  ld.param.u64 %results, [orders+24];
  mov.u64 %result, orders;
  add.u64 %result, %result, 32;
RESULT:
  setp.eq.u64 %p, %results, 0;
  @%p bra TELL;
  ld.param.u64 %data, [%result];
  ld.param.u32 %byte, [%result+8];
  ld.param.u64 %bytes, [%result+16];
  ld.param.u64 %rank, [%result+24];
  add.u64 %result, %result, 32;
  cvt.u64.u32 %index, %thread;
BYTE:
  setp.ge.u64 %p, %index, %bytes;
  @%p bra NEXT;
  mov.u64 %rest, %index;
  mov.u64 %address, %data;
  mov.u64 %axis, %result;
  mov.u64 %left, %rank;
AXIS:
  ld.param.u64 %extent, [%axis];
  ld.param.u64 %stride, [%axis+8];
  div.u64 %outer, %rest, %extent;
  mul.lo.u64 %extent, %outer, %extent;
  sub.u64 %rest, %rest, %extent;
  mad.lo.u64 %address, %rest, %stride, %address;
  mov.u64 %rest, %outer;
  add.u64 %axis, %axis, 16;
  sub.u64 %left, %left, 1;
  setp.ne.u64 %p, %left, 0;
  @%p bra AXIS;
  st.global.u8 [%address], %byte;
  add.u64 %index, %index, %step;
  bra BYTE;
NEXT:
  mad.lo.u64 %result, %rank, 16, %result;
  sub.u64 %results, %results, 1;
  bra RESULT;
TELL:
  // All have read the status word before one clears it.
  bar.sync 0;
  setp.ne.u32 %p, %thread, 0;
  @%p bra DONE;
  ld.param.u64 %mailbox, [orders+8];
  setp.eq.u64 %p, %mailbox, 0;
  @%p bra DONE;
  st.volatile.global.u64 [%status], 0;
  // An earlier message stays until the host has taken it.
  ld.volatile.global.u64 %unread, [%mailbox];
  setp.ne.u64 %p, %unread, 0;
  @%p bra DONE;
  and.b64 %word, %word, 0xFFFFFFFF;
  sub.u64 %word, %word, 1;
  ld.param.u64 %message, [orders+16];
  mad.lo.u64 %message, %word, {messageBytes}, %message;
  st.volatile.global.u64 [%mailbox], %message;
DONE:
  ret;
}}
)";

/// A result as Orders::words has it, with contiguous axes merged.
class Filling {
public:
  explicit Filling(const Tensor &result) {
    int64_t width = bytesPerElement(result.type());
    // All ones are NaN in every float type, and -1 in the signed integers.
    append({reinterpret_cast<int64_t>(result.data()),
            result.type() == DType::Bool ? 0 : 0xFF,
            result.elementCount() * width, 1, width, 1});
    for (size_t axis = result.rank(); axis-- > 0;) {
      int64_t extent = result.shape()[axis], stride = result.strides()[axis];
      if (extent == 1 || stride * width == words[size - 2] * words[size - 1]) {
        words[size - 2] *= extent;
        continue;
      }
      append({extent, stride * width});
      ++words[rankPlace];
    }
  }

  std::span<const int64_t> getWords() const { return {words, size}; }

private:
  static constexpr size_t rankPlace = 3;

  void append(std::initializer_list<int64_t> more) {
    for (int64_t word : more)
      words[size++] = word;
  }

  int64_t words[4 + 2 * (ATTN_MAX_RANK + 1)];
  size_t size = 0;
};

} // namespace

Status::Status(const GPU &gpu)
    : device(*gpu.device), mailbox(device.allocateMapped(sizeof(void *)),
                                   [owner = gpu.device](void *memory) {
                                     owner->releaseMapped(memory);
                                   }),
      word(gpu.allocate(sizeof(int64_t))) {
  *static_cast<const std::string **>(mailbox.get()) = nullptr;
}

int64_t *Status::start(Device::Stream stream) {
  if (!std::exchange(isClear, false))
    device.zero(word.get(), sizeof(int64_t), stream);
  return static_cast<int64_t *>(word.get());
}

const std::string *Status::takeRefusal() {
  std::atomic_ref message(*static_cast<const std::string **>(mailbox.get()));
  return message.load() ? message.exchange(nullptr) : nullptr;
}

std::array<Device::Region, 2> Status::getRegions() const {
  return {{{"the status word", word.get(), sizeof(int64_t), true},
           {"the mailbox", mailbox.get(), sizeof(void *), true}}};
}

std::string Epilogue::getPTX() {
  return fmt::format(epiloguePTX, fmt::arg("ordersBytes", sizeof(Orders)),
                     fmt::arg("messageBytes", sizeof(std::string)));
}

Epilogue::Epilogue(Device &device)
    : module(device.load(getPTX(), std::array{std::string("attn_epilogue")})) {}

void Epilogue::queue(const Executable &executable, const Signature &signature,
                     const TensorList &tensors, Status &status,
                     Device::Stream stream) const {
  Orders orders{status.word.get(), nullptr, executable.checkMessages.data()};
  size_t used = 0;
  auto launch = [&] {
    void *parameter = &orders;
    module->launch({.kernel = 0,
                    .blocks = 1,
                    .threads = 256,
                    .sharedBytes = 0,
                    .parameters = &parameter},
                   stream);
    orders.results = 0;
    used = 0;
  };
  size_t position = signature.inputs.size();
  for (const Signature::Parameter &result : signature.results) {
    const Tensor &tensor = *tensors[position++];
    // A refused call leaves what it updates in place as it was.
    if (result.updates && isSameView(tensor, *tensors[*result.updates]))
      continue;
    Filling filling(tensor);
    if (used + filling.getWords().size() > Orders::capacity)
      launch();
    std::ranges::copy(filling.getWords(), orders.words + used);
    used += filling.getWords().size();
    ++orders.results;
  }
  orders.mailbox = status.mailbox.get();
  launch();
  status.isClear = true;
}

} // namespace attn
