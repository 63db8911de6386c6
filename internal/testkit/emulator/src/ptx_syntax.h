// PTX as statements, before any has a meaning.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace emulator::ptx {

// A Statement is a directive, a label or an instruction. Commas part it into fields, unless they stand in brackets.
//
//   @!%p1 ld.global.v2.f32 {%f1, %f2}, [%rd1+8];   has the guard !%p1, a head and two fields
struct Statement {
  using Field = std::vector<std::string_view>;  // its words and opening brackets

  int line = 0;
  std::string_view guard, head;
  bool is_label = false;
  std::vector<Field> fields;
  std::vector<Statement> body;  // of a function, or of a block, which has no head
};

std::vector<Statement> parse(std::string_view text);

}  // namespace emulator::ptx
