include "mlir/Pass/PassBase.td"

def Specialize : Pass<"attn-specialize", "mlir::ModuleOp"> {
  let summary = "Record the facts of a call that compiled code depends on";
  let description = [{
    Sets the `specialization` attribute of the entry graph. Every tensor is
    taken to be contiguous unless it is listed in `strided`. Names that the
    graph lacks are ignored, so that one command serves many specs.
  }];
  let options = [
    Option<"floatType", "float", "std::string", "\"f32\"",
           "The type of float inputs and results">,
    ListOption<"sizes", "sizes", "std::string",
               "Sizes to make constant, such as D=64">,
    ListOption<"strided", "strided", "std::string",
               "Tensors whose innermost stride is not 1">,
    Option<"gpu", "gpu", "bool", "false",
           "Take tensors to be aligned, and scalars to be on the host">,
    ListOption<"unaligned", "unaligned", "std::string",
               "Tensors on a GPU whose rows are not aligned">,
    Option<"leadingRank", "leading-rank", "int64_t", "1",
           "How many axes ... stands for">,
    Option<"rows", "rows", "int64_t", "0",
           "How many rows each sweep has, if that is few">
  ];
}

def Fuse : Pass<"attn-fuse", "mlir::ModuleOp"> {
  let summary = "Turn a specialized graph into a function of sweeps and loops";
  let description = [{
    A plan first gives each value its home. Each result then asks for a kernel,
    which looks through pointwise ops and products back to values in memory, and
    asks for their kernels in turn.

    Kernels that hand each other a quadratic value go into an `scf.for`, whose
    trips each make and use one block of its rows. If there is no way to cut
    such a value, it is stored whole with a warning.
  }];
  let options = [
    Option<"blockRows", "block-rows", "int64_t", "0",
           "The rows of a block, in place of the plan's choice">
  ];
  let dependentDialects = [
    "attn::kernel::KernelDialect", "mlir::arith::ArithDialect",
    "mlir::func::FuncDialect", "mlir::math::MathDialect",
    "mlir::memref::MemRefDialect", "mlir::scf::SCFDialect"];
}

def MergeSweeps : Pass<"attn-merge-sweeps", "mlir::func::FuncOp"> {
  let summary = "Merge the sweeps of sums that walk the same matrix";
  let description = [{
    Two sweeps merge if they have a dot in common, and the same batch, rows and
    columns, or those with rows and columns exchanged. Attention's gradient so
    goes from three sweeps with eight products to one with five.

    The pass expects canonical, deduplicated IR, and leaves repeated ops for
    `cse`. The `merged` attributes say which kernels each one came from.
  }];
  let options = [
    Option<"sameRows", "same-rows", "bool", "false",
           "Merge only accumulates, and never exchange rows and columns">
  ];
}
