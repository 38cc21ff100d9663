attn_tablegen(AttnGPULoweringGenerated Passes.td
  Passes.h.inc "-gen-pass-decls -name GPULowering")
attn_add_mlir_library(AttnGPULowering
  ConvertToNVVM.cpp
  DeviceFunction.cpp
  DoubleMath.cpp
  EmitPTX.cpp
  ExpandMath.cpp
  OutlineKernels.cpp
  ReadScalars.cpp
  LINK AttnGPU
  DEPENDS AttnGPULoweringGenerated)
