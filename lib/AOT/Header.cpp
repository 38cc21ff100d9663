#include "AOT/AOT.h"

#include "Runtime/Fail.h"

#include "llvm/ADT/StringExtras.h"

namespace attn::aot {
namespace {

/// The words of C and C++, the macros of their headers that a spec might use
/// as names, and the names that the generated functions need for themselves.
constexpr llvm::StringLiteral reserved =
    "alignas alignof and and_eq asm auto bitand bitor bool break case catch "
    "char char8_t char16_t char32_t class co_await co_return co_yield compl "
    "concept const const_cast consteval constexpr constinit continue decltype "
    "default delete do double dynamic_cast else enum explicit export extern "
    "false float for friend goto if inline int long mutable namespace new "
    "noexcept not not_eq nullptr operator or or_eq private protected public "
    "register reinterpret_cast requires restrict return short signed sizeof "
    "static static_assert static_cast struct switch template this thread_local "
    "throw true try typedef typeid typename typeof union unsigned using "
    "virtual void volatile wchar_t while xor xor_eq "
    "EOF NULL complex errno linux stderr stdin stdout unix "
    "attn int8_t int32_t int64_t uint8_t main resources";

bool isInIdentifier(char c) { return llvm::isAlnum(c) || c == '_'; }

bool isUsable(llvm::StringRef name) {
  return !name.empty() && llvm::isAlpha(name.front()) &&
         llvm::all_of(name, isInIdentifier) &&
         !llvm::is_contained(llvm::split(reserved, ' '), name);
}

/// An input or a result as the functions take it.
struct CPort {
  /// An identifier, as close to the spec's name as can be.
  std::string name;
  /// The C type of an input that is passed by value, or null for a tensor.
  const char *scalarType;
  DType type;
  /// Such as `bf16[B,T,64]`.
  std::string layout;
};

const char *getScalarType(DType type) {
  constexpr const char *names[] = {"float",   nullptr,   nullptr,
                                   "double",  "bool",    "int8_t",
                                   "uint8_t", "int32_t", "int64_t"};
  return names[static_cast<size_t>(type)];
}

std::string describeLayout(const Signature::Parameter &tensor, DType type,
                           const SizeValues &sizes) {
  std::vector<std::string> axes;
  for (const Signature::Axis &axis : tensor.axes) {
    std::optional<int64_t> known = axis.size.evaluate(sizes);
    axes.push_back((known ? std::to_string(*known) : axis.size.str()) +
                   (axis.mayBroadcast ? "|1" : ""));
  }
  return axes.empty()
             ? toString(type)
             : fmt::format("{}[{}]", toString(type), fmt::join(axes, ", "));
}

std::vector<CPort> getPorts(const KernelPlan &plan) {
  const Signature &signature = plan.signature;
  std::set<std::string> taken{plan.name, plan.getSymbol()};
  std::vector<CPort> ports;
  for (const Signature::Parameter &tensor :
       llvm::concat<const Signature::Parameter>(signature.inputs,
                                                signature.results)) {
    std::string name = tensor.name;
    std::ranges::replace_if(name, std::not_fn(isInIdentifier), '_');
    if (name.empty() || !llvm::isAlpha(name.front()) ||
        llvm::StringRef(name).starts_with_insensitive("attn_"))
      name.insert(0, "x");
    while (!isUsable(name) || !taken.insert(name).second)
      name += '_';
    const Specialization::Storage &storage = plan.usual.tensors[ports.size()];
    bool isByValue = ports.size() < signature.inputs.size() &&
                     tensor.axes.empty() &&
                     (plan.usual.gpu.empty() || storage.onHost);
    ports.push_back({name, isByValue ? getScalarType(storage.type) : nullptr,
                     storage.type,
                     describeLayout(tensor, storage.type, plan.usual.sizes)});
  }
  return ports;
}

/// Joins what `spell` says of each port.
std::string list(llvm::ArrayRef<CPort> ports, llvm::StringRef separator,
                 llvm::function_ref<std::string(const CPort &)> spell) {
  return llvm::join(llvm::map_to_vector(ports, spell), separator);
}

std::string declare(llvm::ArrayRef<CPort> ports, std::string_view tensorType) {
  return list(ports, ",\n    ", [&](const CPort &port) {
    return port.scalarType ? fmt::format("{} {}", port.scalarType, port.name)
                           : fmt::format("{}{}", tensorType, port.name);
  });
}

std::string passInC(llvm::ArrayRef<CPort> ports) {
  return list(ports, ", ", [](const CPort &port) {
    return !port.scalarType
               ? port.name
               : fmt::format("{{&{}, ATTN_{}, 0, NULL, NULL, ATTN_HOST}}",
                             port.name,
                             llvm::StringRef(toString(port.type)).upper());
  });
}

std::string passInCpp(llvm::ArrayRef<CPort> ports) {
  return list(ports, ", ", [](const CPort &port) {
    return port.scalarType ? fmt::format("attn::Tensor(&{}, {{}})", port.name)
                           : port.name;
  });
}

/// One function for C, and two for C++.
constexpr std::string_view functions = R"(
/* {name}, for {machine}.
{layouts}
   Returns ATTN_OK, or else attn_last_error() says why not. `resources` may be
   null. */
ATTN_EXTERN attn_code {symbol};
static inline int {name}(
    {cParameters},
    const attn_resources *resources) {{
  const attn_tensor attn_all[] = {{{arguments}}};
  const attn_kernel *attn_loaded = attn_load(&{symbol});
  if (!attn_loaded)
    return ATTN_ERROR;
  return attn_run(attn_loaded, attn_all, {inputCount}, attn_all + {inputCount}, {resultCount}, resources);
}}

#if defined(__cplusplus) && __cplusplus >= 202002L
/// Writes into the results, and throws attn::Error if it cannot.
inline void {name}(
    {parameters},
    const attn::Resources &resources = {{}}) {{
  attn::load({symbol}).run({{{inputs}}}, {{{results}}}, resources);
}}
{structure}
/// Allocates the results.
inline {returned} {name}(
    {inputParameters}) {{
  attn::Results attn_all = attn::load({symbol})(attn::Arguments{{{inputs}}});
  return {{{elements}}};
}}
#endif
)";

std::string writeFunctions(const KernelPlan &plan) {
  if (!isUsable(plan.name))
    fail("'{}' cannot name a C function; choose another with --name",
         plan.name);
  std::vector<CPort> ports = getPorts(plan);
  auto inputs = llvm::ArrayRef(ports).take_front(plan.signature.inputs.size());
  auto results = llvm::ArrayRef(ports).drop_front(inputs.size());
  std::string symbol = plan.getSymbol(), returned = "attn::Tensor", structure;
  if (results.size() > 1) {
    returned = plan.name + "_results";
    structure = fmt::format(
        "\nstruct {} {{\n  attn::Tensor {};\n}};\n", returned,
        list(results, ", ", [](const CPort &port) { return port.name; }));
  }
  std::string layouts = list(ports, "\n", [](const CPort &port) {
    return fmt::format("     {}: {}", port.name, port.layout);
  });
  size_t position = 0;
  std::string elements = list(results, ", ", [&](const CPort &) {
    return fmt::format("attn_all[{}]", position++);
  });
  return fmt::format(
      functions, fmt::arg("name", plan.name), fmt::arg("symbol", symbol),
      fmt::arg("machine", plan.usual.gpu.empty() ? "the CPU" : plan.usual.gpu),
      fmt::arg("layouts", layouts),
      fmt::arg("cParameters", declare(ports, "attn_tensor ")),
      fmt::arg("arguments", passInC(ports)),
      fmt::arg("inputCount", inputs.size()),
      fmt::arg("resultCount", results.size()),
      fmt::arg("parameters", declare(ports, "const attn::Tensor &")),
      fmt::arg("inputParameters", declare(inputs, "const attn::Tensor &")),
      fmt::arg("inputs", passInCpp(inputs)),
      fmt::arg("results", passInCpp(results)), fmt::arg("structure", structure),
      fmt::arg("returned", returned), fmt::arg("elements", elements));
}

} // namespace

std::string writeHeader(llvm::ArrayRef<KernelPlan> plans) {
  std::string text = std::string(headerMark) + R"(
#pragma once

#include <attn/c.h>
#include <stdbool.h>
#if defined(__cplusplus) && __cplusplus >= 202002L
#include <attn/attn.h>
#endif
)";
  for (const KernelPlan &plan : plans)
    text += writeFunctions(plan);
  return text;
}

} // namespace attn::aot
