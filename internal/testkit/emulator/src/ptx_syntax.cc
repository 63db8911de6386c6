#include "ptx_syntax.h"

#include <cctype>
#include <cstring>

#include "ptx.h"

namespace emulator::ptx {
namespace {

class Parser {
 public:
  explicit Parser(std::string_view text) : text_(text) { advance(); }

  // Reads up to the end of the text, or of the block.
  void statements(std::vector<Statement>& list) {
    while (!token_.empty() && token_ != "}") list.push_back(statement());
  }

 private:
  void block(std::vector<Statement>& list) {
    statements(list);
    if (!accept("}")) throw Invalid{"a block has no end"};
  }

  Statement statement() {
    Statement s;
    s.line = line_;
    if (accept("{")) return block(s.body), s;
    if (accept("@")) s.guard = take();
    while (accept(".visible") || accept(".weak")) continue;
    s.head = take();
    if ((s.is_label = accept(":"))) return s;
    if (s.head == ".version" || s.head == ".target" || s.head == ".address_size") {  // which have no semicolon
      s.fields = {{take()}};
      return s;
    }
    for (int depth = 0; !accept(";");) {
      if ((s.head == ".entry" || s.head == ".func") && accept("{")) return block(s.body), s;
      if (s.fields.empty()) s.fields.emplace_back();
      std::string_view token = take();
      if (token == "," && depth == 0) s.fields.emplace_back();
      else if (!strchr(",+|=]}", token[0])) s.fields.back().push_back(token);
      depth += bool(strchr("([{", token[0])) - bool(strchr(")]}", token[0]));
    }
    return s;
  }

  bool accept(std::string_view token) { return token_ == token && (advance(), true); }

  std::string_view take() {
    std::string_view token = token_;
    if (token.empty()) throw Invalid{"a statement has no end"};
    advance();
    return token;
  }

  void advance() {
    auto in_word = [](char c) { return isalnum(c) || strchr("_$%.-!", c); };
    text_.remove_prefix(token_.size());
    for (bool comment = false; !text_.empty(); text_.remove_prefix(1)) {
      if (text_[0] == '\n') line_++, comment = false;
      else if (text_.substr(0, 2) == "//") comment = true;
      else if (!comment && !isspace(text_[0])) break;
    }
    size_t length = 0;
    while (length < text_.size() && in_word(text_[length])) length++;
    token_ = text_.substr(0, length ? length : 1);
  }

  std::string_view text_, token_;
  int line_ = 1;
};

}  // namespace

std::vector<Statement> parse(std::string_view text) {
  std::vector<Statement> list;
  Parser(text).statements(list);
  return list;
}

}  // namespace emulator::ptx
