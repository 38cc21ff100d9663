#include "Codegen/ConvertToLLVM.h"
#include "GPU/Passes.h"
#include "mlir/Conversion/GPUToNVVM/GPUToNVVMPass.h"
#include "mlir/Conversion/NVVMToLLVM/NVVMToLLVM.h"

using namespace mlir;

namespace attn::gpu {

#define GEN_PASS_DEF_CONVERTTONVVM
#include "GPU/Passes.h.inc"

namespace {

/// Swizzled tiles repeat at this many bytes.
constexpr uint64_t sharedAlignment = 1024;

struct ConvertToNVVMPass : impl::ConvertToNVVMBase<ConvertToNVVMPass> {
  void runOnOperation() override {
    LLVMTypeConverter converter(&getContext());
    configureGpuToNVVMTypeConverter(converter);
    RewritePatternSet patterns(&getContext());
    // Some of these call libdevice, so all others go first.
    populateGpuToNVVMConversionPatterns(converter, patterns, /*benefit=*/0);
    populateNVVMToLLVMConversionPatterns(patterns);

    LLVMConversionTarget target(getContext());
    target.addLegalOp<mlir::gpu::GPUModuleOp>();
    target.addDynamicallyLegalDialect<NVVM::NVVMDialect>([](Operation *op) {
      auto assembly = dyn_cast<NVVM::BasicPtxBuilderInterface>(op);
      return !assembly || assembly.hasIntrinsic();
    });
    if (failed(convertToLLVM(getOperation(), converter, target,
                             std::move(patterns))))
      return signalPassFailure();
    for (auto shared : getOperation().getOps<LLVM::GlobalOp>()) {
      shared.setAlignment(sharedAlignment);
      shared.setLinkage(LLVM::Linkage::External);
    }
  }
};

} // namespace
} // namespace attn::gpu
