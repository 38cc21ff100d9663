#ifndef ATTN_KERNEL_H
#define ATTN_KERNEL_H

#include "attn/Resources.h"
#include "attn/Tensor.h"

#include <string>
#include <vector>

struct attn_code;

namespace attn {

struct GPU;
struct Signature;
struct Specialization;

enum class Target : std::uint8_t {
  CPU,
  /// The slow interpreter that defines what each op means.
  Reference,
  /// An NVIDIA GPU, from sm_80 on.
  CUDA,
  /// The same GPU code, interpreted on the host and checked as it runs.
  CUDASim
};

struct Options {
  Target target = Target::CPU;
  /// An LLVM processor name such as "haswell"; empty for this machine.
  std::string cpu = {};
  /// Zero takes OpenMP's default.
  int threads = 0;
  /// A GPU architecture such as "sm_80"; empty for the device's own.
  std::string gpu = {};
  /// Whether to keep compiled code on disk for later processes.
  bool cache = true;
};

/// What a call returns, in the spec's order.
class Results {
public:
  struct Entry {
    std::string name;
    Tensor tensor;
  };

  explicit Results(std::vector<Entry> entries) : entries(std::move(entries)) {}

  Tensor operator[](std::size_t position) const;
  Tensor operator[](std::string_view name) const;
  std::size_t size() const { return entries.size(); }
  auto begin() const { return entries.begin(); }
  auto end() const { return entries.end(); }

private:
  std::vector<Entry> entries;
};

struct CompileStatistics {
  std::int64_t compilations = 0;
  /// Code that came from the disk cache or an object file instead.
  std::int64_t loads = 0;
  /// The time that both took.
  double seconds = 0;
};

/// What to differentiate. An empty list stands for all that are floats.
struct Differentiation {
  /// The names of inputs.
  std::vector<std::string> wrt = {};
  /// The names of results.
  std::vector<std::string> of = {};
};

struct TrainingPair;

/// A spec, ready to call from any number of threads. The first call with new
/// element types, head sizes or innermost strides compiles code for them, which
/// all copies of the kernel share.
///
/// With tensors on a GPU, a call only queues its work. With tensors on the
/// host, a kernel for a GPU copies them in and out, and waits.
class Kernel {
public:
  /// `kernel(q, k, v)`
  template <std::convertible_to<Tensor>... Inputs>
  Results operator()(const Inputs &...inputs) const {
    return (*this)(Arguments{Argument(inputs)...});
  }

  /// `kernel({{"q", q}, {"k", k}, {"v", v}})`. Writes into the `results` that
  /// are given and allocates the others.
  Results operator()(Arguments inputs, Arguments results = {},
                     const Resources &resources = {}) const;

  /// Writes into `results`, which must all be given. The cheapest call.
  void run(Arguments inputs, Arguments results,
           const Resources &resources = {}) const;

  /// How much of Resources::workspace such a call needs. It compiles the call.
  std::int64_t workspaceBytes(Arguments inputs, Arguments results = {},
                              const Resources &resources = {}) const;

  /// Waits for the kernel's calls on a GPU's stream. Throws if one was refused,
  /// for an index out of range, say, unless a later call has thrown for that.
  void wait(void *stream = nullptr) const;
  /// The same for every stream of each GPU that the kernel has used.
  void waitForAllStreams() const;

  /// Describes the code for such a call, its cost, and the tiles that it
  /// visits. It runs the call on one thread and discards the results.
  std::string explain(Arguments inputs) const;

  /// A kernel that also takes `d_<result>` and also gives `d_<input>`.
  Kernel gradient(const Differentiation &which = {}) const;
  /// The same work as two kernels, to call at different times.
  TrainingPair trainingPair(const Differentiation &which = {}) const;
  /// A kernel that also takes `t_<input>` and also gives `t_<result>`.
  Kernel tangent(const Differentiation &which = {}) const;

  /// The spec. That of a derivative compiles like any other.
  std::string text() const;
  std::vector<std::string> inputNames() const;
  std::vector<std::string> resultNames() const;
  /// The compiler's warnings so far.
  std::vector<std::string> warnings() const;
  CompileStatistics statistics() const;

  /// For attn's own tools: the type is not public.
  const Signature &signature() const;
  /// Likewise: plans such calls, for the sake of their `warnings`.
  void plan(const Specialization &facts) const;
  /// Likewise: the GPU that the kernel copies the host's tensors to.
  const GPU &gpu() const;

private:
  class Program;
  explicit Kernel(std::shared_ptr<Program> program);
  friend Kernel compile(std::string_view, const Options &, std::string_view);
  friend Kernel load(const attn_code &, Options);

  /// With `returned`, allocates the missing results and lists all there.
  void call(Arguments inputs, Arguments results, const Resources &resources,
            std::vector<Results::Entry> *returned) const;

  std::shared_ptr<Program> program;
};

struct TrainingPair {
  /// Gives the results, and after them the residuals `saved_<name>`.
  Kernel forward;
  /// Takes the inputs, the residuals and `d_<result>`, and gives `d_<input>`.
  Kernel backward;
};

/// Parses and verifies a spec. `name` is the file name that messages show.
Kernel compile(std::string_view text, const Options &options = {},
               std::string_view name = "<spec>");

Kernel compileFile(const std::string &path, const Options &options = {});

/// The kernel of an object file from attn-compile, whose header declares
/// `code`. It is the same one each time.
const Kernel &load(attn_code &code);
/// A new one. `options.cpu` picks among the processors that it is for.
Kernel load(const attn_code &code, Options options);

} // namespace attn

#endif // ATTN_KERNEL_H
