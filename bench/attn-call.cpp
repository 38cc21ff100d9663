// Times calls on strided views through the public C++ API, for bench/run.
//
// Each line of stdin is a job, and the answer is the best time in ms:
//
//   SECONDS "SPEC" "INPUTS" "OUT" {NAME TYPE OFFSET RANK {EXTENT STRIDE}...}...
//
// Each input is a permutation of the dense array at its offset in the file
// INPUTS. The result `out` is laid out like q, and is written to the file OUT.

#include <attn/attn.h>

#include <algorithm>
#include <chrono>
#include <deque>
#include <fstream>
#include <iomanip>
#include <iostream>
#include <map>
#include <sstream>

using namespace attn;

static DType parseType(const std::string &name) {
  for (DType type : {DType::F32, DType::BF16, DType::F16, DType::Bool,
                     DType::I32, DType::I64})
    if (name == toString(type))
      return type;
  throw Error("unknown type " + name);
}

static int64_t countBytes(const Tensor &tensor) {
  return tensor.elementCount() * bytesPerElement(tensor.type());
}

static Tensor allocateView(DType type, Tensor::Dims shape,
                           Tensor::Dims strides) {
  auto dense = std::make_shared<Tensor>(Tensor::empty(type, shape));
  return {dense->data(), type, shape, strides, dense};
}

static Tensor readInput(std::istream &job, std::istream &file) {
  std::string type;
  int64_t offset = 0;
  size_t rank = 0;
  job >> type >> offset >> rank;
  std::vector<int64_t> shape(rank), strides(rank);
  for (size_t axis = 0; axis < rank; ++axis)
    job >> shape[axis] >> strides[axis];
  Tensor view = allocateView(parseType(type), shape, strides);
  if (!file.seekg(offset).read(static_cast<char *>(view.data()),
                               countBytes(view)))
    throw Error("cannot read an input");
  return view;
}

template <typename Call>
static double getBestSeconds(double seconds, Call call) {
  using Clock = std::chrono::steady_clock;
  using Seconds = std::chrono::duration<double>;
  Seconds best = Seconds::max();
  auto stop = Clock::now() + Seconds(seconds);
  for (int calls = 0; calls < 3 || Clock::now() < stop; ++calls) {
    auto start = Clock::now();
    call();
    best = std::min<Seconds>(best, Clock::now() - start);
  }
  return best.count();
}

static double serve(std::istringstream job) {
  static std::map<std::string, Kernel> kernels;
  double seconds = 0;
  std::string spec, inputPath, outPath;
  job >> seconds >> std::quoted(spec) >> std::quoted(inputPath) >>
      std::quoted(outPath);
  if (!kernels.contains(spec))
    kernels.emplace(spec, compileFile(spec));
  const Kernel &kernel = kernels.at(spec);

  std::ifstream file(inputPath, std::ios::binary);
  std::deque<std::string> names;
  std::vector<Argument> inputs, results;
  while (job >> names.emplace_back())
    inputs.emplace_back(names.back(), readInput(job, file));
  auto q = std::ranges::find(inputs, "q", &Argument::name);
  if (q == inputs.end())
    throw Error("the job has no q");
  Tensor out =
      allocateView(q->tensor.type(), q->tensor.shape(), q->tensor.strides());
  for (const Results::Entry &result : kernel(inputs, {{"out", out}}))
    results.emplace_back(result.tensor);

  double best = getBestSeconds(seconds, [&] { kernel.run(inputs, results); });
  std::ofstream(outPath, std::ios::binary)
      .write(static_cast<char *>(out.data()), countBytes(out));
  return best;
}

int main() try {
  for (std::string line; std::getline(std::cin, line);)
    std::cout << serve(std::istringstream(line)) * 1e3 << '\n' << std::flush;
} catch (const std::exception &error) {
  std::cerr << error.what() << '\n';
  return 1;
}
