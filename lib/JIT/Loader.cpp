#include "JIT/JIT.h"

#include "Codegen/Backend.h"
#include "Codegen/Passes.h"
#include "llvm/ExecutionEngine/Orc/AbsoluteSymbols.h"
#include "llvm/ExecutionEngine/Orc/ExecutionUtils.h"
#include "llvm/ExecutionEngine/Orc/LLJIT.h"
#include "llvm/ExecutionEngine/Orc/SelfExecutorProcessControl.h"

using namespace llvm;

namespace attn::jit {

Expected<Executable> load(Executable executable, const Objects &objects,
                          StringRef name,
                          const StringMap<void *> &hostFunctions) {
  initializeBackends();
  // Kernels have no initializers, and linking must start no threads, so that it
  // works in a forked child.
  auto control = orc::SelfExecutorProcessControl::Create(
      nullptr, std::make_unique<orc::InPlaceTaskDispatcher>());
  if (!control)
    return control.takeError();
  auto created = orc::LLJITBuilder()
                     .setExecutorProcessControl(std::move(*control))
                     .setPlatformSetUp(orc::setUpInactivePlatform)
                     .create();
  if (!created)
    return created.takeError();
  std::shared_ptr<orc::LLJIT> jit = std::move(*created);

  orc::SymbolMap symbols;
  for (const auto &function : hostFunctions)
    symbols[jit->mangleAndIntern(function.first())] = {
        orc::ExecutorAddr::fromPtr(function.second), JITSymbolFlags::Callable};
  if (Error error =
          jit->getMainJITDylib().define(orc::absoluteSymbols(symbols)))
    return error;
  // Code may call libm and libgcc. A program that loads attn with dlopen need
  // not have them among its own symbols, but the null handle looks in ours too.
  jit->getMainJITDylib().addGenerator(
      std::make_unique<orc::DynamicLibrarySearchGenerator>(
          sys::DynamicLibrary(nullptr), /*GlobalPrefix=*/'\0'));
  for (const std::string &object : objects)
    if (Error error =
            jit->addObjectFile(MemoryBuffer::getMemBufferCopy(object)))
      return error;

  auto sizer = jit->lookup((name + workspaceSuffix).str());
  if (!sizer)
    return sizer.takeError();
  auto entry = jit->lookup((name + entrySuffix).str());
  if (!entry)
    return entry.takeError();
  executable.workspaceBytes = sizer->toPtr<attn_workspace_bytes>();
  executable.entry = entry->toPtr<attn_entry>();
  executable.code = std::move(jit);
  return executable;
}

} // namespace attn::jit
