// record KERNEL FILE INPUT...
//
// Calls a kernel on made-up inputs, and writes them and the results to a
// safetensors file. An input is "f32 2 3" or "bf16 2 3" with its shape, or a
// scalar such as "i32=5".

#include "rotary_qk_norm.h"
#include "softcap.h"
#include "window.h"

#include <bit>
#include <cmath>
#include <fstream>
#include <iterator>
#include <map>
#include <sstream>

using namespace attn;

static Tensor makeUp(const std::string &description) {
  if (description.starts_with("i32="))
    return std::stoi(description.substr(4));
  std::istringstream words(description);
  std::string type;
  words >> type;
  std::vector<int64_t> shape(std::istream_iterator<int64_t>(words), {});
  Tensor tensor =
      Tensor::empty(type == "f32" ? DType::F32 : DType::BF16, shape);
  static double angle = 0;
  for (int64_t i = 0; i < tensor.elementCount(); ++i) {
    auto value = static_cast<float>(std::sin(angle += 1 + i % 7));
    if (type == "f32")
      tensor.data<float>()[i] = value;
    else
      static_cast<uint16_t *>(tensor.data())[i] =
          std::bit_cast<uint32_t>(value) >> 16;
  }
  return tensor;
}

int main(int argc, char **argv) {
  std::map<std::string, attn_code *> codes{
      {"rotary_qk_norm", &rotary_qk_norm_attn_code},
      {"softcap", &softcap_attn_code},
      {"window", &window_attn_code}};
  Kernel kernel = load(*codes.at(argv[1]), {.threads = 3});
  std::vector<Argument> inputs;
  std::vector<Results::Entry> all;
  for (int i = 3; i < argc; ++i) {
    inputs.emplace_back(makeUp(argv[i]));
    all.push_back({kernel.inputNames().at(i - 3), inputs.back().tensor});
  }
  for (const Results::Entry &result : kernel(inputs))
    all.push_back(result);

  std::map<DType, std::string> types{
      {DType::F32, "F32"}, {DType::BF16, "BF16"}, {DType::I32, "I32"}};
  std::string header, data;
  for (const auto &[name, tensor] : all) {
    std::string shape, start = std::to_string(data.size());
    for (int64_t extent : tensor.shape())
      shape += (shape.empty() ? "" : ",") + std::to_string(extent);
    data.append(static_cast<char *>(tensor.data()),
                tensor.elementCount() * bytesPerElement(tensor.type()));
    header += (header.empty() ? "{\"" : ",\"") + name + R"(":{"dtype":")" +
              types.at(tensor.type()) + R"(","shape":[)" + shape +
              R"(],"data_offsets":[)" + start + "," +
              std::to_string(data.size()) + "]}";
  }
  uint64_t length = (header += "}").size();
  std::ofstream(argv[2]).write(reinterpret_cast<char *>(&length), 8)
      << header << data;
}
