#ifndef ATTN_KERNEL_VARIATION
#define ATTN_KERNEL_VARIATION

include "mlir/IR/OpBase.td"

def VariationOpInterface : OpInterface<"VariationOpInterface"> {
  let cppNamespace = "::attn::kernel";
  let description = [{
    An op in a kernel that is not pointwise: its values vary along other axes
    than its operands do.
  }];
  let methods = [InterfaceMethod<
    "The axes of a result or a block argument, given those of all operands.",
    "uint64_t", "findAxes",
    (ins "const ::attn::kernel::AxisInfo &":$axes, "::mlir::Value":$value,
         "uint64_t":$ofOperands)>];
}

defvar NotPointwise = DeclareOpInterfaceMethods<VariationOpInterface>;

#endif // ATTN_KERNEL_VARIATION
