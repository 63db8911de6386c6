// NVRTC, played by g++. Compiled kernels are cached beside the library, by content.
#include <dlfcn.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>

#include "context.h"

struct _nvrtcProgram {
  std::string source, log, image;
  bool ptx = false;  // the target is a virtual architecture
};

using namespace emulator;

namespace {

constexpr int architectures[] = {75, 80, 86, 89, 90};

const char* result_name(nvrtcResult result) {
  switch (result) {
    EMULATOR_NVRTC_RESULTS(EMULATOR_NAME_CASE)
    default: return "NVRTC_ERROR unknown";
  }
}

std::string own_directory() {
  Dl_info info;
  dladdr((void*)own_directory, &info);
  std::string path = info.dli_fname;
  return path.substr(0, path.rfind('/'));
}

std::string read_all(FILE* file) {
  std::string text;
  char buffer[4096];
  while (size_t n = fread(buffer, 1, sizeof buffer, file)) text.append(buffer, n);
  return text;
}

// Returns nothing for a file that is missing.
std::string read_file(const std::string& path) {
  FILE* file = fopen(path.c_str(), "rbe");
  if (!file) return "";
  std::string text = read_all(file);
  fclose(file);
  return text;
}

void write_file(const std::string& path, const std::string& text) {
  FILE* file = fopen(path.c_str(), "wbe");
  if (!file) return perror(path.c_str());
  fwrite(text.data(), 1, text.size(), file);
  fclose(file);
}

std::string quoted(const std::string& word) {
  std::string text = "'";
  for (char c : word) text += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return text + "'";
}

// Returns an EMULATOR_EXPORT for each `extern "C" __global__ void [__launch_bounds__(bounds)] name(`.
std::string exports(const std::string& source) {
  const std::string start = "extern \"C\" __global__ void ", attribute = "__launch_bounds__(";
  std::string lines = "\n";
  for (size_t at = source.find(start); at != source.npos; at = source.find(start, at)) {
    at += start.size();
    std::string bounds;
    if (!source.compare(at, attribute.size(), attribute)) {
      size_t open = at + attribute.size(), close = source.find(')', open);
      bounds = ", " + source.substr(open, close - open);
      at = close + 1;
    }
    lines += "EMULATOR_EXPORT(" + source.substr(at, source.find('(', at) - at) + bounds + ")\n";
  }
  return lines;
}

// Compiles into the file at path, which appears whole or not at all, and returns the compiler's messages.
std::string compile(const std::string& source, const std::string& path) {
  std::string stem = path + "-XXXXXX";
  close(mkstemp(stem.data()));
  write_file(stem, source + exports(source));
  std::string command = "sh " + quoted(own_directory() + "/compile.sh") + " " + quoted(stem) + " " + quoted(path) + " 2>&1";
  FILE* output = popen(command.c_str(), "re");
  if (!output) return "the compiler could not be started";
  std::string log = read_all(output);
  pclose(output);
  return log;
}

bool is_known_option(const std::string& option) {
  for (int arch : architectures)
    for (const char* flag : {"--gpu-architecture=sm_", "--gpu-architecture=compute_"})
      if (option == flag + std::to_string(arch)) return true;
  for (const char* flag : {"--fmad=", "--modify-stack-limit="})
    if (option == flag + std::string("true") || option == flag + std::string("false")) return true;
  return option == "--std=c++17";
}

nvrtcResult copy_out(const std::string& text, size_t size, char* out) {
  memcpy(out, text.c_str(), size);
  return NVRTC_SUCCESS;
}

}  // namespace

EXPORT nvrtcResult nvrtcVersion(int* major, int* minor) {
  *major = cuda_version / 1000;
  *minor = cuda_version % 1000 / 10;
  return NVRTC_SUCCESS;
}

EXPORT nvrtcResult nvrtcGetNumSupportedArchs(int* count) {
  *count = std::size(architectures);
  return NVRTC_SUCCESS;
}

EXPORT nvrtcResult nvrtcGetSupportedArchs(int* supported) {
  memcpy(supported, architectures, sizeof architectures);
  return NVRTC_SUCCESS;
}

EXPORT const char* nvrtcGetErrorString(nvrtcResult result) { return result_name(result); }

EXPORT nvrtcResult nvrtcCreateProgram(nvrtcProgram* program, const char* source, const char* /* name */, int headers,
                                      const char* const*, const char* const*) {
  if (!source || headers) return NVRTC_ERROR_INVALID_INPUT;
  *program = new _nvrtcProgram{source, "", ""};
  return NVRTC_SUCCESS;
}

EXPORT nvrtcResult nvrtcDestroyProgram(nvrtcProgram* program) {
  delete *program;
  *program = nullptr;
  return NVRTC_SUCCESS;
}

EXPORT nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int count, const char* const* options) {
  for (int i = 0; i < count; i++)
    if (!is_known_option(options[i])) {
      program->log = std::string("unknown option ") + options[i];
      return NVRTC_ERROR_INVALID_OPTION;
    }
  for (int i = 0; i < count; i++) program->ptx |= strstr(options[i], "=compute_") != nullptr;
  locked([] { counts.compiles++; });

  char name[40];
  snprintf(name, sizeof name, "/%016zx-%zu", std::hash<std::string>()(program->source), program->source.size());
  std::string path = own_directory() + "/kernels" + name + ".so";
  if (access(path.c_str(), R_OK)) program->log = compile(program->source, path);
  program->image = read_file(path);
  if (program->image.empty()) return NVRTC_ERROR_COMPILATION;

  const char* record = getenv("SKIFF_EMULATOR_RECORD");
  if (record && *record) write_file(std::string(record) + name + ".cu", program->source);
  return NVRTC_SUCCESS;
}

EXPORT nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram program, size_t* size) {
  *size = program->log.size() + 1;
  return NVRTC_SUCCESS;
}

EXPORT nvrtcResult nvrtcGetProgramLog(nvrtcProgram program, char* log) {
  return copy_out(program->log, program->log.size() + 1, log);
}

// A virtual architecture has no cubin.
EXPORT nvrtcResult nvrtcGetCUBINSize(nvrtcProgram program, size_t* size) {
  *size = program->ptx ? 0 : program->image.size();
  return NVRTC_SUCCESS;
}

EXPORT nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char* image) {
  return copy_out(program->image, program->ptx ? 0 : program->image.size(), image);
}

// The host's code stands in for PTX too.
EXPORT nvrtcResult nvrtcGetPTXSize(nvrtcProgram program, size_t* size) {
  *size = program->image.size() + 1;
  return NVRTC_SUCCESS;
}

EXPORT nvrtcResult nvrtcGetPTX(nvrtcProgram program, char* ptx) {
  return copy_out(program->image, program->image.size() + 1, ptx);
}
