#include "CPU/Machine.h"

#include "llvm/TargetParser/AArch64TargetParser.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/X86TargetParser.h"

#include <unistd.h>

using namespace llvm;

namespace attn::cpu {

static const StringMap<bool> &hostFeatures() {
  static const StringMap<bool> features = sys::getHostCPUFeatures();
  return features;
}

/// LLVM lists only the newest of a family for some names, such as AVX2 but not
/// AVX for x86-64-v3.
static StringMap<bool> getX86Features(StringRef name) {
  SmallVector<StringRef> listed;
  X86::getFeaturesForCPU(name, listed);
  StringMap<bool> features;
  for (StringRef feature : listed) {
    features[feature] = true;
    X86::updateImpliedFeatures(feature, /*Enabled=*/true, features);
  }
  return features;
}

static std::vector<std::string> spell(const StringMap<bool> &features) {
  std::vector<std::string> spelled;
  for (const auto &feature : features)
    spelled.push_back((feature.second ? "+" : "-") + feature.first().str());
  llvm::sort(spelled);
  return spelled;
}

Expected<Machine> Machine::get(StringRef name) {
  Machine machine;
  machine.name = name.empty() ? sys::getHostCPUName() : name;
  machine.triple = Triple(sys::getProcessTriple());
  machine.cores = sysconf(_SC_NPROCESSORS_CONF);
  if (name.empty()) {
    machine.features = spell(hostFeatures());
  } else if (X86::parseArchX86(name, /*Only64Bit=*/true) != X86::CK_None) {
    machine.triple.setArch(Triple::x86_64);
    machine.features = spell(getX86Features(name));
  } else if (AArch64::parseCpu(name)) {
    machine.triple.setArch(Triple::aarch64);
  } else {
    return createStringError("unknown processor '" + name +
                             "'; give an LLVM name such as x86-64-v3, znver4 "
                             "or neoverse-v1");
  }

  if (machine.triple.isAArch64()) {
    machine.vectorRegisters = 32;
  } else if (is_contained(machine.features, "+avx512f")) {
    machine.vectorBytes = 64;
    machine.vectorRegisters = 32;
    machine.cacheBytes *= 2;
    // Intel's processors have the instruction too, but gain nothing by it.
    machine.hasQuickPairs = is_contained(machine.features, "+avx512bf16") &&
                            StringRef(machine.name).starts_with("znver");
  } else if (is_contained(machine.features, "+avx")) {
    machine.vectorBytes = 32;
  }
  return machine;
}

Error Machine::checkRunsOnHost() const {
  auto refuse = [&](const Twine &reason) {
    return createStringError("code for '" + name +
                             "' cannot run on this processor, which " + reason);
  };
  if (triple.getArch() != Triple(sys::getProcessTriple()).getArch())
    return refuse("is not " + triple.getArchName());
  // Virtual machines hide system features that generated code never uses.
  constexpr StringLiteral used[] = {"avx",   "sse", "ssse", "fma",
                                    "f16c",  "bmi", "gfni", "lzcnt",
                                    "movbe", "xop", "tbm",  "egpr"};
  for (StringRef feature : features) {
    if (!feature.consume_front("+") || hostFeatures().lookup(feature))
      continue;
    if (any_of(used, [&](StringRef its) { return feature.starts_with(its); }))
      return refuse("lacks " + feature);
  }
  return Error::success();
}

} // namespace attn::cpu
