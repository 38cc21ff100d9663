// Loads a kernel that was compiled ahead of time, and picks its variants.

#include "Runtime/Code.h"

#include "Runtime/CAPI.h"
#include "Runtime/GPU/Architecture.h"
#include "Runtime/GPU/Placement.h"
#include "Runtime/Program.h"

#include <algorithm>
#include <atomic>

namespace attn {
namespace {

/// Only features that generated code can use are looked at. No processor has
/// AVX2 but lacks F16C, LZCNT or MOVBE, which not all compilers can ask about.
bool hostLacks([[maybe_unused]] std::string_view feature) {
#ifdef __x86_64__
  __builtin_cpu_init(); // A static initializer may be calling.
#define LACKS(name) (feature == (name) && !__builtin_cpu_supports(name))
  return LACKS("sse3") || LACKS("ssse3") || LACKS("sse4.1") ||
         LACKS("sse4.2") || LACKS("sse4a") || LACKS("popcnt") || LACKS("avx") ||
         LACKS("avx2") || LACKS("fma") || LACKS("fma4") || LACKS("xop") ||
         LACKS("bmi") || LACKS("bmi2") || LACKS("gfni") || LACKS("avx512f") ||
         LACKS("avx512vl") || LACKS("avx512bw") || LACKS("avx512dq") ||
         LACKS("avx512cd") || LACKS("avx512vbmi") || LACKS("avx512vbmi2") ||
         LACKS("avx512vnni") || LACKS("avx512bf16");
#undef LACKS
#else
  return false;
#endif
}

/// Both are architectures, or empty for the CPU.
bool runsOn(const std::string &code, const std::string &gpu) {
  std::optional<Architecture> from = findArchitecture(code),
                              to = findArchitecture(gpu);
  return from && to ? from->runsOn(*to) : code == gpu;
}

class StoredCode : public Source {
public:
  explicit StoredCode(const attn_code &code);

  const Signature &getSignature() const override { return signature; }
  const std::string &getGPU() const { return variants.front().facts.gpu; }
  bool hasCodeFor(const std::string &gpu) const {
    return std::ranges::any_of(variants, [&](const CodeVariant &variant) {
      return runsOn(variant.facts.gpu, gpu);
    });
  }

  std::vector<SizeExpr> getRowCounts(const Specialization &, const Options &,
                                     Diagnostics &) override {
    return rowCounts;
  }
  Executable compile(const Specialization &call, const Options &options,
                     Diagnostics &) override;
  std::string explain(const Specialization &, const Options &,
                      const attn_call &, Diagnostics &) override {
    fail("{} was compiled ahead of time, so it cannot be explained",
         signature.name);
  }
  void interpret(const Specialization &, const attn_call &,
                 Diagnostics &) override {
    fail("{} was compiled ahead of time, so it cannot be interpreted",
         signature.name);
  }

private:
  /// Empty if there is no objection.
  std::string findObjection(const CodeVariant &variant,
                            const Specialization &call) const;

  Signature signature;
  std::vector<SizeExpr> rowCounts;
  std::vector<CodeVariant> variants;
};

StoredCode::StoredCode(const attn_code &code) {
  if (code.version != archiveVersion)
    fail("this kernel was compiled by another version of attn than its "
         "runtime, {}; compile it again",
         attn_version());
  Archive::read({code.description, static_cast<size_t>(code.descriptionBytes)},
                signature, rowCounts, variants);
  for (size_t i = 0; i < variants.size(); ++i) {
    variants[i].executable.workspaceBytes = code.functions[i].workspaceBytes;
    variants[i].executable.entry = code.functions[i].entry;
    variants[i].executable.wasStored = true;
  }
}

std::string StoredCode::findObjection(const CodeVariant &variant,
                                      const Specialization &call) const {
  const Specialization &facts = variant.facts;
  auto object = [&](std::string_view found, std::string_view compiledFor,
                    std::string_view flag) {
    return fmt::format("{}, but {} was compiled for {}; see attn-compile --{}",
                       found, signature.name, compiledFor, flag);
  };
  for (size_t i = 0; i < call.tensors.size(); ++i) {
    const std::string &name = getTensorName(signature, i);
    const Specialization::Storage &given = call.tensors[i];
    const Specialization::Storage &wanted = facts.tensors[i];
    if (given.type != wanted.type)
      return object(name + " is " + toString(given.type), toString(wanted.type),
                    "types");
    if (wanted.contiguous && !given.contiguous)
      return object("the last axis of " + name + " has a stride other than 1",
                    "1", "strided");
    if (given.onHost != wanted.onHost)
      return object(name + (given.onHost ? " is on the host" : " is on a GPU"),
                    wanted.onHost ? "the host" : "a GPU", "gpu-scalars");
    if (wanted.aligned && !given.aligned)
      return name + " is not aligned";
  }
  for (const auto &[name, size] : facts.sizes)
    if (call.sizes.at(name) != size)
      return object(fmt::format("{} is {}", name, call.sizes.at(name)),
                    std::to_string(size), "sizes");
  if (call.leadingRank != facts.leadingRank)
    return object(fmt::format("the rank of '...' is {}", call.leadingRank),
                  std::to_string(facts.leadingRank), "leading-rank");
  // Code for many rows serves for few too.
  for (const auto &[rows, kind] : facts.fewRows)
    if (kind != 0 && call.fewRows.at(rows) != kind)
      return "it is for another number of rows";
  for (const std::string &feature : variant.cpuFeatures)
    if (hostLacks(feature))
      return fmt::format(
          "code for '{}' cannot run on this processor, which lacks {}",
          variant.cpu, feature);
  return "";
}

Executable StoredCode::compile(const Specialization &call,
                               const Options &options, Diagnostics &) {
  std::string objection =
      fmt::format("{} was not compiled for '{}'", signature.name, options.cpu);
  for (const CodeVariant &variant : variants) {
    if ((!options.cpu.empty() && options.cpu != variant.cpu) ||
        !runsOn(variant.facts.gpu, call.gpu))
      continue;
    objection = findObjection(variant, call);
    if (objection.empty())
      return variant.executable;
  }
  // The last variant asks the least, so its objection is the one that matters.
  throw Error(objection);
}

const attn_kernel &loadOnce(attn_code &code) {
  std::atomic_ref slot(code.kernel);
  attn_kernel *loaded = slot.load(std::memory_order_acquire);
  if (loaded)
    return *loaded;
  auto fresh = std::make_unique<attn_kernel>(attn_kernel{load(code, {})});
  // It is never freed, so destructors may call it while the program exits.
  return slot.compare_exchange_strong(loaded, fresh.get()) ? *fresh.release()
                                                           : *loaded;
}

} // namespace

Kernel load(const attn_code &code, Options options) {
  auto source = std::make_unique<StoredCode>(code);
  const std::string &gpu = source->getGPU();
  if (!gpu.empty() && options.target == Target::CPU)
    options.target = Target::CUDA;
  bool wantsGPU =
      options.target == Target::CUDA || options.target == Target::CUDASim;
  if (options.gpu.empty())
    options.gpu = gpu;
  if ((wantsGPU && gpu.empty()) || !source->hasCodeFor(options.gpu))
    fail("{} was compiled for {}", source->getSignature().name,
         gpu.empty() ? "the CPU" : gpu);
  return Kernel(std::make_shared<Kernel::Program>(
      std::move(options), [&](Diagnostics &) { return std::move(source); }));
}

const Kernel &load(attn_code &code) { return loadOnce(code).kernel; }

} // namespace attn

const attn_kernel *attn_load(attn_code *code) {
  const attn_kernel *kernel = nullptr;
  attn::capi::guard([&] {
    kernel = &attn::loadOnce(*attn::capi::notNull(code, "the code"));
  });
  return kernel;
}
