#include "AOT/AOT.h"

#include "Codegen/Passes.h"
#include "JIT/JIT.h"
#include "Runtime/Code.h"
#include "Runtime/Fail.h"

#include "llvm/IR/Constants.h"
#include "llvm/TargetParser/Host.h"

namespace attn::aot {

using llvm::Constant;

std::vector<std::string> getDefaultProcessors(const std::string &architecture,
                                              bool isForGPU) {
  llvm::Triple triple(architecture.empty()
                          ? llvm::sys::getProcessTriple()
                          : llvm::StringRef(architecture).lower());
  if (triple.isAArch64())
    return {"generic"};
  if (triple.getArch() != llvm::Triple::x86_64)
    fail("unknown architecture '{}'; there are x86_64 and aarch64",
         architecture);
  if (isForGPU)
    return {"x86-64"};
  return {"x86-64-v4", "x86-64-v3", "x86-64"};
}

/// Adds one variant's functions to `unit`, with names that start with `prefix`.
static Executable addVariant(jit::Unit &unit, const KernelPlan &plan,
                             Specialization facts, const cpu::Machine &machine,
                             const std::string &prefix, std::string &warnings) {
  // Calls are held to the other sizes, but the code is that of the JIT.
  std::erase_if(facts.sizes, [&](const auto &size) {
    return !plan.spec.getSignature().featureSizes.contains(size.first);
  });
  Diagnostics diagnostics;
  Executable description =
      plan.spec.emit(facts, machine, unit, prefix, diagnostics);
  if (warnings.find(diagnostics.text) == std::string::npos)
    warnings += diagnostics.text;
  return description;
}

/// The fields are those of `attn_code`.
static void defineCode(llvm::Module &module, const std::string &symbol,
                       llvm::StringRef description,
                       llvm::ArrayRef<Constant *> functions) {
  llvm::LLVMContext &context = module.getContext();
  auto *pointer = llvm::PointerType::getUnqual(context);
  auto integer = [&](int64_t value) {
    return llvm::ConstantInt::get(llvm::Type::getInt64Ty(context), value);
  };
  auto hidden = [&](Constant *contents) {
    return new llvm::GlobalVariable(module, contents->getType(), true,
                                    llvm::GlobalValue::PrivateLinkage,
                                    contents);
  };
  Constant *code = llvm::ConstantStruct::getAnon(
      {integer(archiveVersion),
       hidden(llvm::ConstantDataArray::getString(context, description)),
       integer(description.size()),
       hidden(llvm::ConstantArray::get(
           llvm::ArrayType::get(pointer, functions.size()), functions)),
       llvm::ConstantPointerNull::get(pointer)});
  new llvm::GlobalVariable(module, code->getType(), /*isConstant=*/false,
                           llvm::GlobalValue::ExternalLinkage, code, symbol);
}

static void addKernel(jit::Unit &unit, const KernelPlan &plan,
                      llvm::ArrayRef<cpu::Machine> machines,
                      std::string &warnings) {
  std::vector<CodeVariant> variants;
  std::vector<Constant *> functions;
  for (const cpu::Machine &machine : machines) {
    std::vector<std::string> features;
    for (llvm::StringRef feature : machine.features)
      if (feature.consume_front("+"))
        features.push_back(feature.str());
    for (const Specialization &facts : plan.variants) {
      std::string prefix =
          fmt::format("{}.{}.{}", plan.name, machine.name, variants.size());
      variants.push_back(
          {facts, machine.name, features,
           addVariant(unit, plan, facts, machine, prefix, warnings)});
      for (llvm::StringRef suffix : {workspaceSuffix, entrySuffix})
        functions.push_back(
            unit.getModule().getFunction(prefix + suffix.str()));
    }
  }
  Signature signature = plan.signature;
  signature.name = plan.name;
  defineCode(unit.getModule(), plan.getSymbol(),
             Archive::write(signature, plan.rowCounts, variants), functions);
}

std::string writeObject(llvm::ArrayRef<KernelPlan> plans,
                        llvm::ArrayRef<std::string> processors,
                        llvm::CodeGenFileType fileType, std::string &warnings) {
  std::vector<cpu::Machine> machines;
  for (const std::string &name : processors) {
    machines.push_back(
        require(cpu::Machine::get(name == "native" ? "" : name)));
    if (machines.back().triple != machines.front().triple)
      fail("{} and {} cannot share an object file", processors.front(), name);
  }
  jit::Unit unit;
  for (const KernelPlan &plan : plans)
    addKernel(unit, plan, machines, warnings);
  for (llvm::Function &function : unit.getModule())
    if (!function.isDeclaration())
      function.setLinkage(llvm::GlobalValue::InternalLinkage);
  return require(unit.generateCode(machines.back(), fileType))
      ->getBuffer()
      .str();
}

std::string writePTX(const KernelPlan &plan, std::string &warnings) {
  jit::Unit unit;
  return addVariant(unit, plan, plan.usual, require(cpu::Machine::get("")),
                    plan.name, warnings)
      .ptx;
}

} // namespace attn::aot
