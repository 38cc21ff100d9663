#include "attn/Kernel.h"

#include "API/Program.h"
#include "Runtime/Binding.h"
#include "Runtime/Executor.h"
#include "Runtime/Fail.h"

#include <algorithm>
#include <deque>
#include <llvm/Support/MemoryBuffer.h>

namespace attn {
namespace {

/// One call in the making. Each thread keeps those it made last, so that a
/// warm call takes no lock, solves no sizes and allocates nothing.
struct Call {
  uint64_t program;
  Binding binding;
  const Executable *executable = nullptr;
};

Call &findCall(uint64_t program, const Signature &signature,
               const TensorList &tensors) {
  // Room for the different layers that a model runs in turn.
  constexpr size_t capacity = 16;
  thread_local std::vector<Call> recent;
  thread_local size_t oldest = 0;
  for (Call &call : recent)
    if (call.program == program && call.binding.fits(tensors))
      return call;
  Call call{program, Binding(signature, tensors)};
  if (recent.size() < capacity)
    return recent.emplace_back(std::move(call));
  return recent[oldest++ % capacity] = std::move(call);
}

} // namespace

Tensor Results::operator[](size_t position) const {
  if (position >= size())
    fail("there is no result {}; the kernel has {}", position, size());
  return entries[position].tensor;
}

Tensor Results::operator[](std::string_view name) const {
  std::vector<std::string_view> others;
  for (const Entry &entry : entries) {
    if (entry.name == name)
      return entry.tensor;
    others.push_back(entry.name);
  }
  fail("there is no result named '{}'; the results are {}", name,
       fmt::join(others, ", "));
}

Kernel::Kernel(std::shared_ptr<Program> program)
    : program(std::move(program)) {}

void Kernel::call(Arguments inputs, Arguments results,
                  std::vector<Results::Entry> *returned) const {
  const Signature &signature = program->getSignature();
  thread_local TensorList tensors;
  orderArguments(signature, inputs, results, tensors);
  Call &call = findCall(program->getId(), signature, tensors);

  size_t position = signature.inputs.size();
  if (returned) // `tensors` will point into it.
    returned->reserve(signature.results.size());
  for (const Signature::Parameter &result : signature.results) {
    const Tensor *&tensor = tensors[position];
    if (returned) {
      returned->push_back(
          {result.name, tensor ? *tensor : call.binding.allocate(position)});
      tensor = &returned->back().tensor;
    } else if (!tensor) {
      fail("the result {} is missing; run() needs all of {}", result.name,
           fmt::join(resultNames(), ", "));
    }
    ++position;
  }

  attn_call operands = call.binding.attach(signature, tensors);
  const Specialization &specialization = call.binding.getSpecialization();
  if (program->getOptions().target == Target::Reference) {
    program->interpret(specialization, operands);
    return;
  }
  if (!call.executable)
    call.executable = &program->getExecutable(specialization);
  execute(*call.executable, operands, program->getOptions().threads);
}

Results Kernel::operator()(Arguments inputs, Arguments results) const {
  std::vector<Results::Entry> returned;
  call(inputs, results, &returned);
  return Results(std::move(returned));
}

void Kernel::run(Arguments inputs, Arguments results) const {
  call(inputs, results, nullptr);
}

std::string Kernel::explain(Arguments inputs) const {
  TensorList tensors;
  orderArguments(signature(), inputs, {}, tensors);
  Binding binding(signature(), tensors);
  std::deque<Tensor> results;
  for (size_t i = signature().inputs.size(); i < tensors.size(); ++i)
    tensors[i] = &results.emplace_back(binding.allocate(i));
  return program->explain(binding.getSpecialization(),
                          binding.attach(signature(), tensors));
}

std::vector<std::string> Kernel::inputNames() const {
  return getNames(signature().inputs);
}

std::vector<std::string> Kernel::resultNames() const {
  return getNames(signature().results);
}

std::vector<std::string> Kernel::warnings() const {
  return program->getWarnings();
}

CompileStatistics Kernel::statistics() const {
  return program->getStatistics();
}

const Signature &Kernel::signature() const { return program->getSignature(); }

Kernel compile(std::string_view text, const Options &options,
               std::string_view name) {
  return Kernel(std::make_shared<Kernel::Program>(text, name, options));
}

Kernel compileFile(const std::string &path, const Options &options) {
  auto file = llvm::MemoryBuffer::getFile(path);
  if (!file)
    fail("cannot read {}: {}", path, file.getError().message());
  return compile((*file)->getBuffer(), options, path);
}

} // namespace attn
