// RUN: attn-opt %s --split-input-file --attn-specialize --attn-fuse --canonicalize --cse --verify-diagnostics \
// RUN:   | FileCheck %s

// CHECK-LABEL: @copy_is_skipped_in_place(
// CHECK-NOT: memref.alloc
// CHECK-COUNT-2: memref.extract_aligned_pointer_as_index
// CHECK: %[[NEEDED:.*]] = arith.{{select|index_castui|extui}}
// CHECK: kernel.loop batch(%n < %[[NEEDED]],
attn.graph @copy_is_skipped_in_place(%cache: float[N], %x: float[S], %at: i32) -> (out) {
  %o = attn.update "s" %cache[%at + s] = %x
  attn.return %o
}

// -----

// CHECK-LABEL: @old_value_is_read_before_the_write(
// CHECK-NOT: memref.alloc
// CHECK: kernel.accumulate
// CHECK: kernel.load %arg1
attn.graph @old_value_is_read_before_the_write(
    %cache: float[N], %x: float[S], %at: i32)
    -> (out, sum) {
  %o = attn.update "s" %cache[%at + s] = %x
  %sum = attn.reduce sum "n" %cache over "n"
  attn.return %o, %sum
}

// -----

// CHECK-LABEL: @old_and_new_together_take_a_snapshot(
// CHECK: %[[OLD:.*]] = memref.alloc
// CHECK: kernel.store %{{.*}}, %[[OLD]]
// CHECK: kernel.load %arg1
// CHECK: kernel.load %[[OLD]]
attn.graph @old_and_new_together_take_a_snapshot(
    %cache: float[N], %x: float[S], %at: i32)
    -> (out, change) {
  %o = attn.update "s" %cache[%at + s] = %x
  %change = attn.map "n" (%o - %cache)
  attn.return %o, %change
}

// -----

// CHECK-LABEL: @chain_shares_one_copy(
// CHECK-NOT: memref.alloc
// CHECK: kernel.load %arg0
// CHECK-NOT: kernel.load %arg0
attn.graph @chain_shares_one_copy(%cache: float[N], %x: float[S], %at: i32) -> (out) {
  %first = attn.update "s" %cache[%at + s] = %x
  %o = attn.update "s" %first[2 * %at + s] = %x
  attn.return %o
}

// -----

// CHECK-LABEL: @distinct_positions_are_unordered(
// CHECK-NOT: attributes {ordered}
// CHECK: return
attn.graph @distinct_positions_are_unordered(%cache: float[N], %x: float[S], %at: i32) -> (out) {
  %o = attn.update "s" %cache[%at + s] = %x
  attn.return %o
}

// -----

// CHECK-LABEL: @loaded_positions_are_ordered(
// CHECK: attributes {ordered}
attn.graph @loaded_positions_are_ordered(%cache: float[N], %x: float[S], %at: i32[S]) -> (out) {
  %o = attn.update "s" %cache[%at[s]] = %x
  attn.return %o
}

// -----

// CHECK-LABEL: @a_table_is_replaced_after_its_check(
// CHECK: %[[NEW:.*]] = memref.alloc
// CHECK-NOT: kernel.store %{{.*}}, %arg
// CHECK: kernel.check
// CHECK: kernel.store %{{.*}}, %arg4
// CHECK: kernel.load %[[NEW]]
// CHECK: kernel.store %{{.*}}, %arg3
attn.graph @a_table_is_replaced_after_its_check(%table: i32[N], %page: i32[S], %pool: float[P]) -> (next, out) {
  %next = attn.update "s" %table[N - S + s] = %page
  %out = attn.map "n" (%pool[%next[n]])
  attn.return %next, %out
}
