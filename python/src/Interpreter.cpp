#include "Interpreter.h"

#include <algorithm>
#include <nanobind/stl/string.h>
#include <unistd.h>

namespace nb = nanobind;

namespace attn::python {
namespace {

/// Never freed, since that would come after Python's own end.
nb::handle warningCategory;

/// The package of each frame on Python's stack, innermost first.
std::vector<std::string> listCallers() {
  std::vector<std::string> packages;
  for (nb::object frame =
           nb::borrow(reinterpret_cast<PyObject *>(PyEval_GetFrame()));
       frame && !frame.is_none(); frame = frame.attr("f_back")) {
    // Converting it with str() would run the handlers of signals.
    std::string module;
    nb::try_cast(frame.attr("f_globals").attr("get")("__name__"), module);
    packages.push_back(module.substr(0, module.find('.')));
  }
  return packages;
}

/// The `stacklevel` of the first frame that is not attn's or a framework's.
Py_ssize_t findUsersFrame() {
  std::vector<std::string> callers = listCallers();
  auto user = std::ranges::find_if(callers, [](const std::string &package) {
    return package != "attn" && package != "torch" && package != "jax";
  });
  return 1 + (user - callers.begin());
}

bool isCalledByAttnThroughJAX() {
  std::vector<std::string> callers = listCallers();
  std::erase(callers, "jax");
  return !callers.empty() && callers.front() == "attn";
}

void warn(const std::vector<std::string> &messages) {
  for (const std::string &message : messages)
    if (PyErr_WarnEx(warningCategory.ptr(), message.c_str(),
                     findUsersFrame()) != 0)
      throw nb::python_error();
}

/// Other threads need not wait for the GIL to find that they do not.
bool handlesSignals() { return gettid() == getpid(); }

} // namespace

void bindWarnings(nb::module_ &m) {
  warningCategory = PyErr_NewExceptionWithDoc(
      "attn.CompilerWarning",
      "A kernel is right but costly: it stores its scores whole, say.",
      PyExc_UserWarning, nullptr);
  m.attr("CompilerWarning") = warningCategory;
}

void warnAhead(Callable &callable) { warn(callable.takeWarnings()); }

void poll(Callable &callable) {
  std::vector<std::string> messages = callable.takeWarnings();
  if (messages.empty() && !handlesSignals())
    return;
  nb::gil_scoped_acquire acquire;
  warn(messages);
  if (PyErr_CheckSignals() != 0)
    throw nb::python_error();
}

void pollUnderXLA() {
  static auto *const raised = new std::optional<nb::python_error>;
  if (!handlesSignals())
    return;
  nb::gil_scoped_acquire acquire;
  if (!*raised && isCalledByAttnThroughJAX() && PyErr_CheckSignals() != 0) {
    raised->emplace();
    Py_AddPendingCall(
        [](void *) {
          (*raised)->restore();
          raised->reset();
          return -1;
        },
        nullptr);
  }
  if (*raised)
    throw Interrupted();
}

void followTorchThreads() {
  thread_local bool isFollowing = false;
  if (isFollowing)
    return;
  static PyObject *const name = PyUnicode_InternFromString("torch");
  nb::handle torch = PyDict_GetItem(PyImport_GetModuleDict(), name);
  if (!torch || !nb::hasattr(torch, "get_num_threads"))
    return;
  // OpenMP's count is each thread's own, and PyTorch sets it on its first use
  // there.
  torch.attr("get_num_threads")();
  isFollowing = true;
}

} // namespace attn::python
