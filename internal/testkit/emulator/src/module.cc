#include "module.h"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <string>

#include "context.h"
#include "ptx.h"
#include "stream.h"
#include "threads.h"

struct CUfunc_st {
  CUmodule module;
  emulator::Kernel kernel;
  const emulator::ptx::Function* ptx;
};

struct CUmod_st {
  void* library;
  size_t tls_id, shared_bytes;
  emulator::Range image;
  std::shared_ptr<emulator::ptx::Module> ptx;  // in place of a library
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

CUmod_st load_ptx(const char* text) try {
  require(strstr(text, ".version"), CUDA_ERROR_INVALID_IMAGE);
  auto module = std::make_shared<ptx::Module>();
  ptx::translate(*module, text);
  if (module->arch > setting("ARCH", 80)) throw ptx::Invalid{"its target is newer than the GPU"};
  if (module->shared_bytes > max_static_shared) throw ptx::Invalid{"it has too much shared memory"};
  return {nullptr, 0, module->shared_bytes, {uintptr_t(module->data.data()), module->data.size()}, module};
} catch (const ptx::Invalid& invalid) {
  explain("invalid PTX: " + invalid.cause);
  throw CUDA_ERROR_INVALID_PTX;
}

CUmod_st load(const Elf64_Ehdr* image) {
  require(image);
  if (strncmp((const char*)image, ELFMAG, SELFMAG)) return load_ptx((const char*)image);
  const char* force_ptx = getenv("CUDA_FORCE_PTX_JIT");  // which has a driver ignore machine code
  require(image->e_machine == EM_X86_64 && !(force_ptx && !strcmp(force_ptx, "1")), CUDA_ERROR_NO_BINARY_FOR_GPU);
  require(setting("DRIVER_VERSION", cuda_version) / 1000 >= cuda_version / 1000, CUDA_ERROR_INVALID_IMAGE);

  CUmod_st module = {open_library(image), 0, 0, {}, nullptr};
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
  alignas(16) static char of_ptx[max_static_shared];
  if (module.ptx) return {uintptr_t(of_ptx), module.shared_bytes};
  size_t start[2] = {module.tls_id, 0};
  return {uintptr_t(__tls_get_addr(start)), module.shared_bytes};
}

CUfunc_st find_function(CUmodule module, const std::string& name) {
  if (const auto& translated = modules[module].ptx) {
    require(translated->kernels.count(name), CUDA_ERROR_NOT_FOUND);
    const ptx::Function& f = translated->kernels.at(name);
    return {module, {nullptr, f.arguments, f.max_threads}, &f};
  }
  auto* kernel = (const Kernel*)dlsym(module->library, ("emulator_kernel_" + name).c_str());
  require(kernel, CUDA_ERROR_NOT_FOUND);
  return {module, *kernel, nullptr};
}

void unload(CUmod_st& module) {
  if (module.library) dlclose(module.library);
}

}  // namespace

void destroy_modules() {
  modules.each(unload);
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
    unload(modules[module]);
    modules.destroy(module);
  });
}

EXPORT CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  return in_context([&] { *function = new CUfunc_st(find_function(module, name)); });
}

EXPORT CUresult cuLaunchKernel(CUfunction function, unsigned blocks, unsigned grid_y, unsigned grid_z, unsigned threads,
                               unsigned block_y, unsigned block_z, unsigned dynamic_shared, CUstream stream,
                               void** parameters, void** extra) {
  return in_context([&] {
    require(function, CUDA_ERROR_INVALID_HANDLE);
    CUmodule module = function->module;
    require(modules[module].shared_bytes <= max_static_shared);
    const Kernel* kernel = &function->kernel;
    require(blocks >= 1 && blocks <= max_grid_blocks);
    require(threads >= 1 && threads <= std::min(kernel->max_threads, max_block_threads));
    require(grid_y == 1 && grid_z == 1 && block_y == 1 && block_z == 1 && !dynamic_shared && !extra, CUDA_ERROR_NOT_SUPPORTED);
    require(parameters || !kernel->arguments);

    Launch launch = {kernel, function->ptx, blocks, threads, {}, {}, module->image};
    for (int i = 0; i < kernel->arguments; i++) launch.arguments.push_back(*(const Word*)parameters[i]);
    counts.launches++;
    enqueue(stream, [module, launch]() mutable {
      if (!module->library && !module->ptx) return fault(CUDA_ERROR_LAUNCH_FAILED, "a module was unloaded before its kernel ran");
      launch.shared = shared_memory(*module);
      run_grid(launch);
    });
  });
}
