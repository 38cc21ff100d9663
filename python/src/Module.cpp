// attn._core, whose types are in attn/_core.pyi.

#include "Arrays.h"
#include "Compiler/SpecText.h"
#include "DSL.h"
#include "Inspect.h"
#include "Interpreter.h"
#include "Shapes.h"
#include "XLA.h"
#include "attn/Error.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

namespace attn::python {
namespace {

using Names = std::vector<std::string>;
using Released = nb::call_guard<nb::gil_scoped_release>;

/// The name of each, whether it is a float, its rank, what it updates, and
/// whether it is a boolean.
auto list(const std::vector<Signature::Parameter> &parameters) {
  std::vector<
      std::tuple<std::string, bool, size_t, std::optional<size_t>, bool>>
      all;
  all.reserve(parameters.size());
  for (const Signature::Parameter &each : parameters)
    all.emplace_back(each.name, !each.type || isFloatingPoint(*each.type),
                     each.axes.size(), each.updates, each.type == DType::Bool);
  return all;
}

void construct(Callable *callable, const nb::bytes &text, std::string name,
               std::optional<int> target, std::string cpu, int threads,
               std::string gpu, bool cache) {
  new (callable) Callable({text.c_str(), text.size()}, std::move(name),
                          target ? std::optional(static_cast<Target>(*target))
                                 : std::nullopt,
                          {.cpu = std::move(cpu),
                           .threads = threads,
                           .gpu = std::move(gpu),
                           .cache = cache});
}

Names getWarnings(Callable &callable) {
  Names all;
  for (const Kernel &kernel : callable.getKernels())
    std::ranges::move(kernel.warnings(), std::back_inserter(all));
  return all;
}

auto getStatistics(Callable &callable) {
  CompileStatistics sum;
  for (const Kernel &kernel : callable.getKernels()) {
    auto [compilations, loads, seconds] = kernel.statistics();
    sum = {sum.compilations + compilations, sum.loads + loads,
           sum.seconds + seconds};
  }
  return std::tuple(sum.compilations, sum.loads, sum.seconds);
}

void bindKernel(nb::module_ &m) {
  nb::class_<Callable>(m, "Kernel")
      .def("__init__", &construct, nb::arg(), nb::arg(), nb::arg().none(),
           nb::arg(), nb::arg(), nb::arg(), nb::arg())
      .def("call", &call)
      .def("explain", &explain)
      .def("describe", &describe)
      .def("wait", &Callable::wait, Released())
      .def("warnings", &getWarnings)
      .def("statistics", &getStatistics)
      .def("name", [](Callable &self) { return self.getSignature().name; })
      .def("text", [](Callable &self) { return self.getKernel().text(); })
      .def("inputs",
           [](Callable &self) { return list(self.getSignature().inputs); })
      .def("results",
           [](Callable &self) { return list(self.getSignature().results); })
      .def(
          "gradient",
          [](Callable &self, const Names &wrt, const Names &of) {
            return Names{self.getKernel().gradient({wrt, of}).text()};
          },
          Released())
      .def(
          "tangent",
          [](Callable &self, const Names &wrt, const Names &of) {
            return Names{self.getKernel().tangent({wrt, of}).text()};
          },
          Released())
      .def(
          "training_pair",
          [](Callable &self, const Names &wrt, const Names &of) {
            TrainingPair pair = self.getKernel().trainingPair({wrt, of});
            return Names{pair.forward.text(), pair.backward.text()};
          },
          Released());
}

} // namespace
} // namespace attn::python

NB_MODULE(_core, m) {
  using namespace attn::python;
  // Kernels that XLA or PyTorch may still call are kept on purpose.
  nb::set_leak_warnings(false);
  nb::exception<attn::Error> error(m, "Error", PyExc_RuntimeError);
  error.attr("__module__") = "attn";
  m.attr("__version__") = ATTN_VERSION;
  m.attr("_MAX_SPEC_BYTES") = attn::maxSpecBytes;

  nb::class_<ArrayLibrary>(m, "ArrayLibrary")
      .def(
          nb::init<nb::object, nb::tuple, nb::object, nb::object, nb::object>(),
          nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg().none());
  bindWarnings(m);
  bindKernel(m);
  bindDSL(m);
  m.def("isolate_masks", &isolateMasks);
  m.def("publish_to_xla", &publishToXLA);
  m.def("xla_handler",
        [](bool forGPU) { return nb::capsule(getXLAHandler(forGPU)); });
}
