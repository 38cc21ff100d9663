attn_add_mlir_library(AttnCompiler
  Compile.cpp
  Explain.cpp
  Origins.cpp
  Pipeline.cpp
  Registry.cpp
  SourceLimits.cpp
  Spec.cpp
  SpecText.cpp
  LINK AttnCache AttnFrontEnd AttnGPULowering AttnJIT AttnReference)
