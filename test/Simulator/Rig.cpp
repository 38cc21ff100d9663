#include "Rig.h"

#include <fmt/format.h>

namespace attn {

std::vector<uint32_t> Rig::run(const std::string &body) {
  // The body starts on line 10.
  std::string ptx = R"(.version 8.0
.target sm_90a
.extern .shared .align 1024 .b8 shared[];

.visible .entry probe(.param .u64 in, .param .u64 .ptr .align 1 out, .param .align 64 .b8 map[128]) {
  .reg .pred %p<9>; .reg .b16 %h<9>; .reg .b32 %r<300>, %t, %s; .reg .b64 %rd<9>, %in, %out, %mine, %map;
  ld.param.u64 %in, [in]; ld.param.u64 %out, [out]; mov.b64 %map, map; cvta.param.u64 %map, %map;
  mov.u32 %t, %tid.x; mov.u32 %s, shared; mad.wide.u32 %mine, %t, 4, %out;

)" + body + "\n}";
  std::unique_ptr<Device> device = sim::createDevice("sm_90a");
  alignas(ATTN_TENSOR_MAP_BYTES) char map[ATTN_TENSOR_MAP_BYTES] = {};
  if (box)
    device->encode(*box, map);
  void *in = input.data(), *out = output.data();
  device->permit({{{"input", in, 4 * std::ssize(input), false},
                   {"output", out, 4 * std::ssize(output), true}}});
  void *parameters[] = {(void *)&in, (void *)&out, map};
  device->load(ptx, {{"probe"}})
      ->launch({0, blocks, threads, sharedBytes, parameters}, nullptr);
  return output;
}

std::string listRegisters(int first, int count) {
  std::string list;
  for (int index = first; index < first + count; ++index)
    list += fmt::format("{}%r{}", list.empty() ? "{" : ", ", index);
  return list + "}";
}

} // namespace attn
