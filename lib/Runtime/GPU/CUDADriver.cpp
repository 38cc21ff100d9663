#include "Runtime/GPU/CUDADriver.h"

#include "Runtime/Fail.h"

#include <dlfcn.h>

namespace attn::cuda {
namespace {

void *openLibrary() {
  void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (!library)
    fail("the cuda target needs NVIDIA's driver, and cannot open it: {}",
         dlerror());
  return library;
}

const Driver &getFunctions() {
  static const Driver functions;
  return functions;
}

const Driver &start() {
  const Driver &driver = getFunctions();
  int status = driver.init.attempt(0);
  if (status == ErrorNoDevice)
    fail("the cuda target needs an NVIDIA GPU, and the driver finds none");
  if (status == ErrorStubLibrary)
    fail("the cuda target needs NVIDIA's driver, but libcuda.so.1 is only the "
         "toolkit's stub");
  check(status, "cuInit");
  return driver;
}

} // namespace

void *findSymbol(const char *name) {
  // It stays open, as others in the process may share it.
  static void *const library = openLibrary();
  return dlsym(library, name);
}

void check(int status, const char *name) {
  if (status == Success)
    return;
  if (status == Routine<>::missing)
    fail("NVIDIA's driver is too old: it has no {}", name);
  const char *text = nullptr;
  getFunctions().getErrorString.attempt(status, &text);
  fail("CUDA error {} in {}: {}", status, name, text ? text : "unknown");
}

const Driver &Driver::get() {
  static const Driver &started = start();
  return started;
}

} // namespace attn::cuda
