// RUN: attn-opt %s --split-input-file --verify-diagnostics

func.func @no_program(%n: index) {
  // expected-error @+1 {{must hold one tile program, with its tile sizes}}
  cpu.block batch %n siblings %n rows [%n, %n] of %n columns [%n, %n] part %n {} schedule {}
  return
}

// -----

func.func @no_predicates(%n: index, %fills: i1) {
  // expected-error @+1 {{and a tile.skip}}
  %live:2 = cpu.classify() roles [] rows [%n, %n] columns [%n, %n] fills if %fills scans 0 lanes 8 {}
  return
}

// -----

func.func @no_test(%n: index) {
  // expected-error @+1 {{ends in a cpu.classify}}
  cpu.for_live [%n, %n] step 8 {} do {}
  return
}
