// Rows of the speed table: each times some work beside what an engine would otherwise write.
#pragma once

#include <benchmark/benchmark.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

namespace bench {

/// A row of the table. Both sides are names of benchmarks.
struct Row {
  int place;
  std::string work;
  std::string beside;
  double at_most;                        // 0 for a row without a target.
  std::uint64_t most_instructions = 0;   // The budget for one call, or 0 for a row without one.
  std::function<void()> call_each = {};  // Does the work once for each input.
  std::size_t inputs = 0;
};

/// All rows, by their place.
inline std::map<int, Row>& rows() {
  static std::map<int, Row> all;
  return all;
}

/// Registers a benchmark of `call(input)`, over the inputs in turn. The compiler sees neither the
/// inputs nor through the call, and the whole result is written to memory.
template <class Input, class Output>
bool time(const std::string& name, const std::vector<Input>& inputs, Output (*call)(const Input&)) {
  benchmark::RegisterBenchmark(name.c_str(), [=](benchmark::State& state) {
    auto* volatile hidden = call;
    auto* const function = hidden;
    const Input* const first = inputs.data();
    const Input* const end = first + inputs.size();
    const Input* input = first;
    for (auto _ : state) {
      const Output output = function(*input);
      benchmark::DoNotOptimize(&output);
      input = input + 1 == end ? first : input + 1;
    }
  });
  return true;
}

/// The name of the usual baseline: three unchecked (n + d - 1) / d with run-time divisors.
inline constexpr const char* unchecked = "unchecked 3-D ceiling division";

/// Like `time`, and adds the row that holds it against the benchmark `beside`.
template <class Input, class Output>
bool compare(Row row, const std::vector<Input>& inputs, Output (*call)(const Input&)) {
  row.inputs = inputs.size();
  row.call_each = [=] {
    auto* volatile hidden = call;
    for (const Input& input : inputs) {
      const Output output = hidden(input);
      benchmark::DoNotOptimize(&output);
    }
  };
  if (!rows().emplace(row.place, row).second)
    throw std::logic_error(row.work + " has a taken place");
  return time(row.work, inputs, call);
}

}  // namespace bench
