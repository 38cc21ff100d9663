#include "attn/Kernel.h"

#include "Runtime/Binding/Binding.h"
#include "Runtime/CPU/Executor.h"
#include "Runtime/Callback.h"
#include "Runtime/Fail.h"
#include "Runtime/GPU/Placement.h"
#include "Runtime/Program.h"

#include <algorithm>
#include <deque>

namespace attn {
namespace {

/// One call in the making. Each thread keeps those it made last, so that a
/// warm call takes no lock, solves no sizes and allocates nothing.
struct Call {
  uint64_t program;
  Binding binding;
  /// The binding's specialization, and where the tensors last lay.
  Specialization facts = binding.getSpecialization();
  const Executable *executable = nullptr;
  /// Null unless the code is for a GPU.
  DeviceExecutor *executor = nullptr;
};

/// Picks the GPU that is to run the call, if the target has one. Says whether
/// the tensors are already there.
bool chooseDevice(auto &program, Call &call, const TensorList &tensors) {
  if (!program.isForGPU()) {
    requireOnHost(program.source->getSignature(), tensors);
    return false;
  }
  std::optional<int> gpu = findGPU(program.source->getSignature(), tensors);
  if (!call.executor || call.executor->getGPU().ordinal != gpu.value_or(0)) {
    DeviceExecutor &executor = program.getExecutor(gpu.value_or(0));
    call.facts.gpu = chooseArchitecture(
        executor.getGPU().device->getProperties(), program.options.gpu);
    call.executor = &executor;
    call.executable = nullptr;
  }
  return gpu.has_value();
}

/// Binding::attach, with what a GPU adds to the call and to its facts.
attn_call attach(Call &call, const Signature &signature,
                 const TensorList &tensors) {
  attn_call operands = call.binding.attach(signature, tensors);
  if (!call.executor)
    return operands;
  checkFitsGPU(signature, tensors, operands);
  if (notePlacement(signature, tensors, operands, call.facts))
    call.executable = nullptr;
  operands.workers =
      call.executor->getGPU().device->getProperties().multiprocessors;
  return operands;
}

/// A call that is only asked about, with stand-ins for missing results.
struct Rehearsal {
  Rehearsal(auto &program, Arguments inputs, Arguments results)
      : tensors(order(program.source->getSignature(), inputs, results)),
        call{program.id, Binding(program.source->getSignature(), tensors)} {
    chooseDevice(program, call, tensors);
    for (size_t i = 0; i < tensors.size(); ++i)
      if (!tensors[i])
        tensors[i] = &standIns.emplace_back(call.binding.allocate(i));
    operands = attach(call, program.source->getSignature(), tensors);
  }

  static TensorList order(const Signature &signature, Arguments inputs,
                          Arguments results) {
    TensorList tensors;
    orderArguments(signature, inputs, results, tensors);
    return tensors;
  }

  TensorList tensors;
  Call call;
  std::deque<Tensor> standIns;
  attn_call operands;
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

bool updatesInPlace(const Signature &signature, const attn_call &call) {
  const attn_view *view = call.tensors + signature.inputs.size();
  for (const Signature::Parameter &result : signature.results) {
    if (result.updates && view->data == call.tensors[*result.updates].data)
      return true;
    ++view;
  }
  return false;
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
                  const Resources &resources,
                  std::vector<Results::Entry> *returned) const {
  const Signature &signature = program->source->getSignature();
  // A call further up this thread's stack still needs what the thread keeps.
  bool isNested = CallbackScope::isActive();
  thread_local TensorList keptTensors;
  TensorList ownTensors, &tensors = isNested ? ownTensors : keptTensors;
  orderArguments(signature, inputs, results, tensors);
  std::optional<Call> nested;
  if (isNested)
    nested.emplace(Call{program->id, Binding(signature, tensors)});
  Call &call = nested ? *nested : findCall(program->id, signature, tensors);
  const GPU *home = chooseDevice(*program, call, tensors)
                        ? &call.executor->getGPU()
                        : nullptr;

  size_t position = signature.inputs.size();
  if (returned) // `tensors` will point into it.
    returned->reserve(signature.results.size());
  for (const Signature::Parameter &result : signature.results) {
    const Tensor *&tensor = tensors[position];
    if (returned) {
      returned->push_back(
          {result.name,
           tensor ? *tensor : call.binding.allocate(position, home)});
      tensor = &returned->back().tensor;
    } else if (!tensor) {
      fail("the result {} is missing; run() needs all of {}", result.name,
           fmt::join(resultNames(), ", "));
    }
    ++position;
  }

  attn_call operands = attach(call, signature, tensors);
  if (program->options.target == Target::Reference) {
    program->runStep([&](Diagnostics &diagnostics) {
      program->source->interpret(call.facts, operands, diagnostics);
    });
    return;
  }
  if (!call.executable)
    call.executable = &program->getExecutable(
        program->classifyRows(call.facts, operands.sizes), resources.poll);
  const Executable &code = *call.executable;
  if (home)
    call.executor->queue(code, signature, tensors, operands, resources);
  else if (call.executor)
    call.executor->runOnCopies(code, signature, tensors, operands, resources);
  else
    execute(code, operands, program->options.threads, resources,
            resources.poll && updatesInPlace(signature, operands));
}

Results Kernel::operator()(Arguments inputs, Arguments results,
                           const Resources &resources) const {
  std::vector<Results::Entry> returned;
  reportingLackOfMemory([&] { call(inputs, results, resources, &returned); });
  return Results(std::move(returned));
}

void Kernel::run(Arguments inputs, Arguments results,
                 const Resources &resources) const {
  reportingLackOfMemory([&] { call(inputs, results, resources, nullptr); });
}

int64_t Kernel::workspaceBytes(Arguments inputs, Arguments results,
                               const Resources &resources) const {
  Rehearsal rehearsal(*program, inputs, results);
  if (program->options.target == Target::Reference)
    return 0;
  const Executable &code = program->getExecutable(
      program->classifyRows(rehearsal.call.facts, rehearsal.operands.sizes),
      resources.poll);
  if (!program->isForGPU())
    rehearsal.operands.workers =
        countWorkers(program->options.threads, resources.pool);
  return code.workspaceBytes(&rehearsal.operands);
}

void Kernel::wait(void *stream) const { program->wait(stream); }

void Kernel::waitForAllStreams() const { program->wait(std::nullopt); }

std::string Kernel::explain(Arguments inputs) const {
  Rehearsal rehearsal(*program, inputs, {});
  Specialization facts =
      program->classifyRows(rehearsal.call.facts, rehearsal.operands.sizes);
  std::string report;
  program->runStep([&](Diagnostics &diagnostics) {
    report = program->source->explain(facts, program->options,
                                      rehearsal.operands, diagnostics);
  });
  return report;
}

std::vector<std::string> Kernel::inputNames() const {
  return getNames(signature().inputs);
}

std::vector<std::string> Kernel::resultNames() const {
  return getNames(signature().results);
}

std::vector<std::string> Kernel::warnings() const {
  std::scoped_lock lock(program->mutex);
  return program->warnings;
}

CompileStatistics Kernel::statistics() const {
  std::scoped_lock lock(program->mutex);
  return program->statistics;
}

const Signature &Kernel::signature() const {
  return program->source->getSignature();
}

void Kernel::plan(const Specialization &facts) const {
  if (program->options.target != Target::Reference)
    program->getRowCounts(facts);
}

const GPU &Kernel::gpu() const {
  if (!program->isForGPU())
    fail("the kernel's target is not a GPU");
  return program->getExecutor(0).getGPU();
}

} // namespace attn
