attn_add_unit_tests(aot-tests
  CallFromC.c
  KernelTest.cpp
  LINK attn::attn)
set_source_files_properties(CallFromC.c PROPERTIES
  SKIP_PRECOMPILE_HEADERS ON COMPILE_OPTIONS "-std=c99;-pedantic;-Werror")
attn_add_kernel(aot-tests SPEC Inputs/window.mlir SIZES D=8 STRIDED k)
attn_add_kernel(aot-tests SPEC Inputs/window.mlir NAME window_gpu SIZES D=8 GPU sm_80)
attn_add_kernel(aot-tests SPEC Inputs/window.mlir NAME wide_gpu SIZES D=128 GPU sm_80)
attn_add_kernel(aot-tests SPEC Inputs/window.mlir NAME trained SIZES D=8
  CPU native GRAD WRT q v)
attn_add_kernel(aot-tests SPEC Inputs/awkward.mlir LEADING_RANK 2)
attn_add_kernel(aot-tests SPEC Inputs/scale.mlir NAME scale_f64 FLOAT f64)
set_source_files_properties(KernelTest.cpp PROPERTIES
  COMPILE_DEFINITIONS INPUTS="${CMAKE_CURRENT_SOURCE_DIR}/Inputs")
