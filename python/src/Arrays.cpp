#include "Arrays.h"

#include "Interpreter.h"
#include "Runtime/Fail.h"
#include "Runtime/Memory.h"
#include "Runtime/MemoryLimit.h"
#include "Runtime/Tensor/Layout.h"

#include <forward_list>

namespace attn::python {
namespace {

/// Interned, and never freed since that would come after Python's own end.
struct Attributes {
  static nb::handle intern(const char *name) {
    return PyUnicode_InternFromString(name);
  }
  nb::handle dtype = intern("dtype"), shape = intern("shape"),
             stride = intern("stride"), dataPointer = intern("data_ptr"),
             isCPU = intern("is_cpu"), isCUDA = intern("is_cuda"),
             getDevice = intern("get_device");
};

const Attributes &getAttributes() {
  static const Attributes attributes;
  return attributes;
}

/// A shape or strides, off the heap.
class Extents {
public:
  void append(int64_t extent, const std::string &name) {
    if (count == ATTN_MAX_RANK)
      fail("{} has more than {} axes", name, count);
    extents[count++] = extent;
  }
  static Extents of(const nb::object &tuple, const std::string &name) {
    Extents all;
    for (nb::handle extent : nb::borrow<nb::tuple>(tuple))
      all.append(nb::cast<int64_t>(extent), name);
    return all;
  }
  operator Tensor::Dims() const { return std::span(extents, count); }

private:
  int64_t extents[ATTN_MAX_RANK] = {};
  size_t count = 0;
};

DType findType(const nb::tuple &dtypes, nb::handle dtype,
               const std::string &name) {
  size_t count = dtypes.size();
  for (size_t i = 0; i < count; ++i)
    if (dtypes[i].is(dtype))
      return static_cast<DType>(i);
  for (size_t i = 0; i < count; ++i)
    if (dtypes[i].equal(dtype))
      return static_cast<DType>(i);
  fail("{} has the type {}, which attn does not support", name,
       nb::str(dtype).c_str());
}

Tensor viewBuffer(nb::handle array, DType type, const std::string &name) {
  Py_buffer buffer;
  if (PyObject_GetBuffer(array.ptr(), &buffer, PyBUF_STRIDES) != 0)
    throw nb::python_error();
  // The caller's reference keeps the elements alive.
  std::unique_ptr<Py_buffer, decltype(&PyBuffer_Release)> release(
      &buffer, PyBuffer_Release);
  Extents shape, strides;
  for (int axis = 0; axis < buffer.ndim; ++axis) {
    if (buffer.strides[axis] % buffer.itemsize != 0)
      fail("the strides of {} are not whole numbers of elements", name);
    shape.append(buffer.shape[axis], name);
    strides.append(buffer.strides[axis] / buffer.itemsize, name);
  }
  if (buffer.readonly)
    return {static_cast<const void *>(buffer.buf), type, shape, strides};
  return {buffer.buf, type, shape, strides};
}

nb::object makeTuple(Tensor::Dims extents) {
  nb::object tuple = nb::steal(PyTuple_New(std::ssize(extents)));
  for (Py_ssize_t axis = 0; axis < std::ssize(extents); ++axis)
    PyTuple_SetItem(tuple.ptr(), axis, PyLong_FromLongLong(extents[axis]));
  return tuple;
}

void *getData(nb::handle tensor) {
  return PyLong_AsVoidPtr(tensor.attr(getAttributes().dataPointer)().ptr());
}

Tensor viewTorch(nb::handle tensor, DType type, const std::string &name) {
  const Attributes &names = getAttributes();
  bool isOnHost = tensor.attr(names.isCPU).is(Py_True);
  if (!isOnHost && !tensor.attr(names.isCUDA).is(Py_True))
    fail("{} is on {}, not on the CPU or a CUDA GPU", name,
         nb::str(tensor.attr("device")).c_str());
  Tensor view(getData(tensor), type,
              Extents::of(tensor.attr(names.shape), name),
              Extents::of(tensor.attr(names.stride)(), name));
  return isOnHost ? view
                  : view.onGPU(nb::cast<int>(tensor.attr(names.getDevice)()));
}

struct Inputs {
  Inputs(const Signature &signature, const ArrayLibrary &library,
         const nb::tuple &values) {
    arguments.reserve(signature.inputs.size());
    for (const Signature::Parameter &input : signature.inputs) {
      arguments.emplace_back(
          library.view(values[arguments.size()], input.name));
      gpu = gpu ? gpu : arguments.back().tensor.gpu();
    }
    auto typeOf = [&](size_t i) { return arguments[i].tensor.type(); };
    if (signature.getRealType(typeOf) == DType::F64)
      for (size_t i = 0; i < arguments.size(); ++i)
        if (nb::isinstance<nb::float_>(values[i]))
          arguments[i].tensor = nb::cast<double>(values[i]);
  }

  std::vector<Argument> arguments;
  std::optional<int> gpu;
};

} // namespace

Tensor ArrayLibrary::view(nb::handle value, const std::string &name) const {
  if (nb::isinstance(value, type)) {
    DType elementType =
        findType(dtypes, nb::getattr(value, getAttributes().dtype), name);
    return (stream.is_none() ? viewBuffer : viewTorch)(value, elementType,
                                                       name);
  }
  if (nb::isinstance<nb::bool_>(value))
    return value.is(Py_True);
  if (nb::isinstance<nb::float_>(value))
    return static_cast<float>(nb::cast<double>(value));
  if (nb::isinstance<nb::int_>(value)) {
    int64_t integer = 0;
    if (!nb::try_cast(value, integer))
      fail("{} does not fit in 64 bits", name);
    return integer;
  }
  throw nb::type_error(
      fmt::format("{} must be a {} or a number, not {}", name,
                  stream.is_none() ? "numpy.ndarray" : "torch.Tensor",
                  nb::inst_name(value).c_str())
          .c_str());
}

nb::object ArrayLibrary::allocate(DType elementType, Tensor::Dims shape,
                                  std::optional<int> gpu) const {
  nb::handle dtype = dtypes[static_cast<size_t>(elementType)];
  if (gpu)
    return emptyOnGPU(makeTuple(shape), dtype, *gpu);
  if (stream.is_none())
    return empty(makeTuple(shape), dtype);
  int64_t bytes = rowMajorBytes(elementType, shape), strides[ATTN_MAX_RANK];
  setRowMajorStrides(shape, strides);
  nb::object tensor = empty(makeTuple(shape),
                            makeTuple(std::span(strides, shape.size())), dtype);
  // NumPy does this itself.
  if (bytes >= leastForHugePages)
    adviseHugePages(getData(tensor), bytes);
  return tensor;
}

nb::list call(Callable &callable, const ArrayLibrary &library,
              const nb::tuple &inputs, const nb::tuple &given) {
  const Signature &signature = callable.getSignature();
  auto [arguments, gpu] = Inputs(signature, library, inputs);

  // Copied out, since allocating lets other threads at the binding.
  std::vector<std::pair<DType, Extents>> wanted(signature.results.size());
  const Binding &binding = callable.bind(arguments);
  for (size_t i = 0; i < wanted.size(); ++i) {
    const Binding::Description &result = binding.describe(arguments.size() + i);
    wanted[i].first = result.type;
    for (int64_t extent : result.shape)
      wanted[i].second.append(extent, signature.results[i].name);
  }

  nb::list arrays;
  std::vector<Argument> results;
  results.reserve(wanted.size());
  std::forward_list<MemoryClaim> claims;
  for (const auto &[type, shape] : wanted) {
    size_t i = results.size();
    bool isGiven = i < given.size() && !given[i].is_none();
    nb::object array =
        isGiven ? nb::borrow(given[i]) : library.allocate(type, shape, gpu);
    const Tensor &result =
        results.emplace_back(library.view(array, signature.results[i].name))
            .tensor;
    if (int64_t bytes = result.elementCount() * bytesPerElement(type);
        !isGiven && !gpu && bytes >= MemoryClaim::leastRemembered)
      claims.emplace_front(result.data(), bytes);
    arrays.append(array);
  }

  Resources resources{.poll = [&] { poll(callable); }};
  // PyTorch hands it out again only to work that follows on the same stream.
  nb::object workspace;
  auto allocateWorkspace = [&](int64_t bytes) {
    nb::gil_scoped_acquire acquire;
    workspace = library.allocate(DType::U8, {bytes}, gpu);
    return getData(workspace);
  };
  if (gpu) {
    resources.stream =
        PyLong_AsVoidPtr(nb::object(library.stream(*gpu)[0]).ptr());
    resources.allocate = std::ref(allocateWorkspace);
  } else {
    followTorchThreads();
  }
  {
    nb::gil_scoped_release release;
    callable.choose(gpu.has_value()).run(arguments, results, resources);
  }
  return arrays;
}

std::string explain(Callable &callable, const ArrayLibrary &library,
                    const nb::tuple &inputs) {
  auto [arguments, gpu] = Inputs(callable.getSignature(), library, inputs);
  nb::gil_scoped_release release;
  return callable.choose(gpu.has_value()).explain(arguments);
}

} // namespace attn::python
