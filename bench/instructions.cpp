// Counts the instructions of each row that has a budget, and fails if one is above it. Unlike a
// time, a count is the same on a busy machine. The program runs itself under callgrind, which
// reports after each row.
#include <algorithm>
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

/// The instructions of each run of `counted_calls`, in order, and then a 0 for the program's exit.
/// The list is empty if callgrind failed.
std::vector<std::uint64_t> count_instructions(const std::string& program) {
  // Callgrind counts each byte of a `rep stosb` as an instruction, so `memset` must not use that.
  const std::string command =
      "GLIBC_TUNABLES=glibc.cpu.x86_rep_stosb_threshold=1000000 valgrind -q --tool=callgrind "
      "--toggle-collect=counted_calls --dump-after=counted_calls --combine-dumps=yes "
      "--callgrind-out-file=/dev/stdout '" +
      program + "' --run";
  std::FILE* const output = popen(command.c_str(), "r");
  if (output == nullptr) return {};
  const std::string label = "totals: ";
  std::vector<std::uint64_t> totals;
  for (char text[1024]; std::fgets(text, sizeof text, output) != nullptr;) {
    const std::string line = text;
    if (line.rfind(label, 0) == 0) totals.push_back(std::stoull(line.substr(label.size())));
  }
  if (pclose(output) != 0) return {};
  return totals;
}

}  // namespace

int main(int argc, char** argv) {
  std::vector<bench::Row> rows;
  for (const auto& [place, row] : bench::rows()) {
    if (row.most_instructions != 0) rows.push_back(row);
  }
  if (argc == 2 && argv[1] == std::string{"--run"}) {
    for (const bench::Row& row : rows) {
      row.call_each();  // The first calls also pay for the dynamic linker.
      counted_calls(row);
    }
    return 0;
  }
  const std::vector<std::uint64_t> totals = count_instructions(argv[0]);
  if (totals.size() != rows.size() + 1 || std::count(totals.begin(), totals.end(), 0U) != 1) {
    std::fprintf(stderr, "valgrind is missing, or `%s --run` failed under it\n", argv[0]);
    return 2;
  }
  bool is_over = false;
  std::puts("\n| Work | Instructions | Budget |\n|---|---|---|");
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const bench::Row& row = rows[i];
    const std::uint64_t count = totals[i] / row.inputs;
    const bool is_above = has_budgets && count > row.most_instructions;
    std::printf("| %s | %" PRIu64 " | %" PRIu64 "%s |\n", row.work.c_str(), count,
                row.most_instructions, is_above ? ", EXCEEDED" : "");
    is_over = is_over || is_above;
  }
  if (!has_budgets) std::puts("The budgets hold only for GCC 12 on x86-64, so none was checked.");
  return is_over ? 1 : 0;
}
