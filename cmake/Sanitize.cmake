# Flags for every target of a build under AddressSanitizer and UBSan.

# MLIR's classes may lack type information, and generated code has no signatures.
set(sanitizers -fsanitize=address,undefined -fno-sanitize=vptr,function)
add_compile_options(${sanitizers} -fsanitize=fuzzer-no-link
  -fno-sanitize-recover=all -O1 -gline-tables-only)
add_link_options(${sanitizers})
