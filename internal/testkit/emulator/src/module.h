// Modules and launches. The image of a module is a shared library for the host, or PTX.
#pragma once

namespace emulator {

void destroy_modules();

}  // namespace emulator
