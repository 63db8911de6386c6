#include "module.h"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>

#include "context.h"
#include "stream.h"
#include "threads.h"

struct CUfunc_st {
  CUmodule module;
  const emulator::Kernel* kernel;
};

struct CUmod_st {
  void* library;
  size_t tls_id, shared_bytes;
  emulator::Range image;
};

// Returns the calling thread's copy of a module's thread-local variables.
extern "C" void* __tls_get_addr(size_t id_and_offset[2]);

namespace emulator {
namespace {

constexpr size_t max_static_shared = 48 << 10;
constexpr unsigned max_grid_blocks = 0x7fffffff;

Handles<CUmod_st> modules(counts.modules);

void* open_library(const Elf64_Ehdr* image) {
  const char* directory = getenv("TMPDIR");
  std::string path = std::string(directory && *directory ? directory : "/tmp") + "/skiff-module-XXXXXX";
  int file = mkstemp(path.data());
  require(file >= 0, CUDA_ERROR_OUT_OF_MEMORY);
  ssize_t size = image->e_shoff + image->e_shnum * image->e_shentsize;  // the section table comes last
  bool written = write(file, image, size) == size;
  close(file);
  // A Go program that is built with -race has hooks of the same names as the emulator's.
  void* library = written ? dlopen(path.c_str(), RTLD_NOW | RTLD_DEEPBIND) : nullptr;
  unlink(path.c_str());
  if (written && !library) fprintf(stderr, "emulator: %s\n", dlerror());
  require(library, CUDA_ERROR_INVALID_IMAGE);
  return library;
}

CUmod_st load(const Elf64_Ehdr* image) {
  require(image && !strncmp((const char*)image, ELFMAG, SELFMAG), CUDA_ERROR_INVALID_IMAGE);
  require(image->e_machine == EM_X86_64, CUDA_ERROR_NO_BINARY_FOR_GPU);
  require(setting("DRIVER_VERSION", cuda_version) / 1000 >= cuda_version / 1000, CUDA_ERROR_INVALID_IMAGE);

  CUmod_st module = {open_library(image), 0, 0, {}};
  link_map* mapped;
  dlinfo(module.library, RTLD_DI_LINKMAP, &mapped);
  dlinfo(module.library, RTLD_DI_TLS_MODID, &module.tls_id);
  auto* segments = (const Elf64_Phdr*)((const char*)image + image->e_phoff);
  for (auto* segment = segments; segment < segments + image->e_phnum; segment++) {
    if (segment->p_type == PT_TLS) module.shared_bytes = segment->p_memsz;
    if (segment->p_type == PT_LOAD) module.image = {mapped->l_addr, segment->p_vaddr + segment->p_memsz};
  }
  return module;
}

Range shared_memory(const CUmod_st& module) {
  if (!module.shared_bytes) return {};
  size_t start[2] = {module.tls_id, 0};
  return {uintptr_t(__tls_get_addr(start)), module.shared_bytes};
}

}  // namespace

void destroy_modules() {
  modules.each([](CUmod_st& module) { dlclose(module.library); });
  modules.destroy_all();
}

}  // namespace emulator

using namespace emulator;

EXPORT CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  return in_context([&] {
    CUmod_st loaded = load((const Elf64_Ehdr*)image);
    *module = modules.create();
    **module = loaded;
  });
}

EXPORT CUresult cuModuleUnload(CUmodule module) {
  return in_context([&] {
    dlclose(modules[module].library);
    modules.destroy(module);
  });
}

EXPORT CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  return in_context([&] {
    auto* kernel = (const Kernel*)dlsym(modules[module].library, (std::string("emulator_kernel_") + name).c_str());
    require(kernel, CUDA_ERROR_NOT_FOUND);
    *function = new CUfunc_st{module, kernel};
  });
}

EXPORT CUresult cuLaunchKernel(CUfunction function, unsigned blocks, unsigned grid_y, unsigned grid_z, unsigned threads,
                               unsigned block_y, unsigned block_z, unsigned dynamic_shared, CUstream stream,
                               void** parameters, void** extra) {
  return in_context([&] {
    require(function, CUDA_ERROR_INVALID_HANDLE);
    CUmodule module = function->module;
    require(modules[module].shared_bytes <= max_static_shared);
    const Kernel* kernel = function->kernel;
    require(blocks >= 1 && blocks <= max_grid_blocks);
    require(threads >= 1 && threads <= std::min(kernel->max_threads, max_block_threads));
    require(grid_y == 1 && grid_z == 1 && block_y == 1 && block_z == 1 && !dynamic_shared && !extra, CUDA_ERROR_NOT_SUPPORTED);
    require(parameters || !kernel->arguments);

    Launch launch = {kernel, blocks, threads, {}, {}, module->image};
    for (int i = 0; i < kernel->arguments; i++) launch.arguments.push_back(*(const Word*)parameters[i]);
    counts.launches++;
    enqueue(stream, [module, launch]() mutable {
      if (!module->library) return fault(CUDA_ERROR_LAUNCH_FAILED, "a module was unloaded before its kernel ran");
      launch.shared = shared_memory(*module);
      run_grid(launch);
    });
  });
}
