attn_add_mlir_library(AttnCompiler
  Compile.cpp
  Explain.cpp
  Origins.cpp
  Pipeline.cpp
  SourceLimits.cpp
  Spec.cpp
  SpecText.cpp
  LINK AttnCache AttnFrontEnd AttnGPU AttnJIT AttnReference)
