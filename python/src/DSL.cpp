// The DSL's ops as they are. attn/_dsl.py adds operators and defaults.

#include "DSL.h"

#include "Inspect.h"
#include "Runtime/Signature.h"
#include "attn/dsl.h"

#include <algorithm>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

namespace nb = nanobind;

namespace attn::python {
namespace {

using dsl::Value;
using Values = std::vector<Value>;
using Extent = dsl::Size;
using Letters = std::vector<std::pair<char, Extent>>;
using Axes = std::vector<int>;

/// The line of Python that is calling into attn.
class Caller {
public:
  Caller()
      : place(nb::cast<decltype(place)>(
            nb::module_::import_("attn._values").attr("find_caller")())) {}
  operator dsl::Location() const { return {place.first.c_str(), place.second}; }

private:
  std::pair<std::string, int> place;
};

/// An arity, and a function of a list of that many indices.
using Function = std::pair<size_t, nb::callable>;

dsl::IndexFunction wrap(const Function &function) {
  return {function.first, [&body = function.second](Span<dsl::Index> indices) {
            return nb::cast<Value>(
                body(Values(indices.begin(), indices.end())));
          }};
}

dsl::Reduction choose(bool isMax) {
  return isMax ? dsl::Reduction::Max : dsl::Reduction::Sum;
}

/// Gives `graph` the inputs of `declarations`, which the language's own parser
/// reads as part of a spec.
Values declare(dsl::Graph &graph, const std::string &declarations) {
  Kernel parsed = compile("attn.graph @inputs(\n" + declarations +
                              "\n) -> (_) {\n%0 = attn.map \"\" (0)\n"
                              "attn.return %0\n}",
                          {}, "<inputs>");
  Values inputs;
  for (const Signature::Parameter &input : parsed.signature().inputs) {
    std::vector<Extent> shape;
    shape.reserve(input.axes.size());
    for (const auto &[size, mayBroadcast] : input.axes)
      shape.push_back(mayBroadcast ? Extent(size) | 1 : Extent(size));
    inputs.push_back(input.type
                         ? graph.input(input.name, *input.type, shape, Caller())
                         : graph.input(input.name, shape, Caller()));
  }
  return inputs;
}

void bindClasses(nb::module_ &m) {
  using Binary = Extent (*)(const Extent &, const Extent &);
  nb::class_<Extent>(m, "Size")
      .def(nb::init<int64_t>())
      .def("text", &Extent::text)
      .def("add", Binary(dsl::operator+))
      .def("subtract", Binary(dsl::operator-))
      .def("multiply", Binary(dsl::operator*))
      .def("divide", Binary(dsl::operator/))
      .def("floordiv", &dsl::floordiv)
      .def("ceildiv", &dsl::ceildiv)
      .def("ceillog2", &dsl::ceillog2)
      .def("min", Binary(dsl::min))
      .def("max", Binary(dsl::max));

  nb::class_<Value>(m, "Value")
      .def(nb::init<bool>(), nb::arg().noconvert())
      .def(nb::init<int64_t>(), nb::arg().noconvert())
      .def(nb::init<double>(), nb::arg().noconvert())
      .def(nb::init<const Extent &>())
      .def("shape", &Value::shape)
      .def("is_boolean", &isBoolean)
      .def("at",
           [](const Value &x, const Values &subscripts) {
             return x.at(subscripts, Caller());
           })
      .def("named", [](const Value &x, std::string_view name) {
        return x.named(name, Caller());
      });

  nb::class_<dsl::Graph>(m, "Graph")
      .def("__init__",
           [](dsl::Graph *graph, std::string_view name) {
             new (graph) dsl::Graph(name, Caller());
           })
      .def("declare", &declare)
      .def(
          "result",
          [](dsl::Graph &graph, std::string_view name, const Value &value,
             std::optional<int> type) {
            graph.result(name, value,
                         type ? std::optional(static_cast<DType>(*type))
                              : std::nullopt,
                         Caller());
          },
          nb::arg(), nb::arg(), nb::arg().none())
      .def("text", &dsl::Graph::text);
}

void bindArithmetic(nb::module_ &m) {
  m.def("pointwise", [](std::string_view spelling, const Values &operands) {
    return dsl::pointwise(spelling, operands, Caller());
  });
  m.def("cast", [](const Value &x, int type) {
    return dsl::cast(x, static_cast<DType>(type), Caller());
  });
  m.def("einsum", [](std::string_view pattern, const Values &operands,
                     const Letters &sizes) {
    return dsl::einsum(pattern, operands, sizes, Caller());
  });
  m.def("map", [](const std::vector<Extent> &shape, const Function &element) {
    return dsl::map(shape, wrap(element), Caller());
  });
  m.def(
      "mask",
      [](const Value &x, const Function &keep,
         const std::optional<Function> &fill) {
        return fill ? dsl::mask(x, wrap(keep), wrap(*fill), Caller())
                    : dsl::mask(x, wrap(keep), dsl::Location(Caller()));
      },
      nb::arg(), nb::arg(), nb::arg().none());
  m.def("softmax", [](const Value &x, const Axes &over) {
    return dsl::softmax(x, over, Caller());
  });
  m.def("joint_softmax", [](const std::vector<std::pair<Value, Axes>> &parts) {
    std::vector<dsl::Scores> scores;
    scores.reserve(parts.size());
    for (const auto &[tensor, over] : parts)
      scores.push_back({tensor, over});
    auto [weights, logSumExp] = dsl::jointSoftmax(scores, Caller());
    return std::pair(weights, logSumExp);
  });
  m.def("reduce", [](bool isMax, const Value &x, const Axes &over) {
    return dsl::reduce(choose(isMax), x, over, Caller());
  });
  m.def(
      "scan",
      [](bool isMax, const Value &x, int axis, bool reverse, bool exclusive,
         const std::optional<Value> &segments) {
        return dsl::scan(choose(isMax), x, axis, {reverse, exclusive, segments},
                         Caller());
      },
      nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
  m.def(
      "dropout",
      [](const Value &x, const Value &rate, const Value &seed,
         const Axes &shared, std::optional<int64_t> stream) {
        return dsl::dropout(x, rate, seed, shared, stream, Caller());
      },
      nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
  m.def("stop_gradient",
        [](const Value &x) { return dsl::stopGradient(x, Caller()); });
  m.def("call", [](std::string_view name, const Values &arguments) {
    return dsl::call(name, arguments, Caller());
  });
}

void bindMoves(nb::module_ &m) {
  m.def("rearrange",
        [](std::string_view pattern, const Value &x, const Letters &sizes) {
          return dsl::rearrange(pattern, x, sizes, Caller());
        });
  m.def(
      "slice",
      [](const Value &x, int axis, const Extent &from,
         const std::optional<Extent> &to) {
        return dsl::slice(x, axis, from, to, Caller());
      },
      nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
  m.def(
      "pad",
      [](const Value &x, int axis, const Extent &before, const Extent &after,
         const std::optional<Value> &fill) {
        return dsl::pad(x, axis, before, after, fill, Caller());
      },
      nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
  m.def("concat", [](const Values &parts, int axis) {
    return dsl::concat(parts, axis, Caller());
  });
  m.def(
      "update",
      [](const Function &target, const Value &source,
         const std::optional<Function> &onlyIf) {
        return dsl::update(wrap(target), source,
                           onlyIf ? std::optional(wrap(*onlyIf)) : std::nullopt,
                           Caller());
      },
      nb::arg(), nb::arg(), nb::arg().none());
  m.def("scatter", [](const Value &source, const std::vector<Extent> &shape,
                      const std::vector<Function> &position) {
    std::vector<dsl::IndexFunction> subscripts;
    std::ranges::transform(position, std::back_inserter(subscripts), wrap);
    return dsl::scatter(source, shape, subscripts, Caller());
  });
}

} // namespace

void bindDSL(nb::module_ &module) {
  bindClasses(module);
  bindArithmetic(module);
  bindMoves(module);
}

} // namespace attn::python
