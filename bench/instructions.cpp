// Counts the instructions of each row that has a budget, and fails if one is above it. Unlike a
// time, a count is the same on a busy machine. The program runs itself under callgrind once for
// each row.
#include <cinttypes>
#include <cstdio>

#include "harness.hpp"

/// Callgrind counts only inside this function.
extern "C" [[gnu::noinline]] void counted_calls(const bench::Row& row) {
  row.call_each();
  benchmark::ClobberMemory();  // The call above may not become a jump.
}

namespace {

// Another compiler makes other code, so its counts are only printed.
#if defined(__x86_64__) && !defined(__clang__) && __GNUC__ == 12
constexpr bool has_budgets = true;
#else
constexpr bool has_budgets = false;
#endif

/// The mean instructions of one call of a row's work, or 0 if they could not be counted.
std::uint64_t count_instructions(const std::string& program, const bench::Row& row) {
  // Callgrind counts each byte of a `rep stosb` as an instruction, so `memset` must not use that.
  const std::string command =
      "GLIBC_TUNABLES=glibc.cpu.x86_rep_stosb_threshold=1000000 "
      "valgrind --tool=callgrind --toggle-collect=counted_calls --callgrind-out-file=/dev/null '" +
      program + "' " + std::to_string(row.place) + " 2>&1";
  std::FILE* const output = popen(command.c_str(), "r");
  if (output == nullptr) return 0;
  const std::string label = "Collected : ";
  std::uint64_t total = 0;
  for (char text[1024]; std::fgets(text, sizeof text, output) != nullptr;) {
    const std::string line = text;
    const std::size_t at = line.find(label);
    if (at != line.npos) total = std::stoull(line.substr(at + label.size()));
  }
  return pclose(output) == 0 ? total / row.inputs : 0;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc == 2) {
    const bench::Row& row = bench::rows().at(std::stoi(argv[1]));
    row.call_each();  // The first calls also pay for the dynamic linker.
    counted_calls(row);
    return 0;
  }
  bool is_over = false;
  std::puts("\n| Work | Instructions | Budget |\n|---|---|---|");
  for (const auto& [place, row] : bench::rows()) {
    if (row.most_instructions == 0) continue;
    const std::uint64_t count = count_instructions(argv[0], row);
    if (count == 0) {
      std::fprintf(stderr, "valgrind is missing, or `%s %d` failed under it\n", argv[0], place);
      return 2;
    }
    const bool is_above = has_budgets && count > row.most_instructions;
    std::printf("| %s | %" PRIu64 " | %" PRIu64 "%s |\n", row.work.c_str(), count,
                row.most_instructions, is_above ? ", EXCEEDED" : "");
    is_over = is_over || is_above;
  }
  if (!has_budgets) std::puts("The budgets hold only for GCC 12 on x86-64, so none was checked.");
  return is_over ? 1 : 0;
}
