// Compiled against two versions, and linked into one program. Their `index_max` differs, so if the
// linker merged the two inline functions, both lines of output would be the same.
#include <cstdio>

#include <dispatchplan/core/types.hpp>

namespace {

struct PrintAtStart {
  PrintAtStart() {
    const volatile auto width = dispatchplan::IndexWidth::i32;  // Forces a real call.
    std::printf("%u\n", static_cast<unsigned>(dispatchplan::index_max(width)));
  }
} const print_at_start;

}  // namespace
