// Modules and launches. The image of a module is a shared library for the host.
#pragma once

namespace emulator {

void destroy_modules();

}  // namespace emulator
