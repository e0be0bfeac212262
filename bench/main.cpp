// Prints the speed table: each row's time beside its baseline's, both from this run.
#include <algorithm>
#include <cstdio>
#include <map>

#include "harness.hpp"

namespace {

/// Keeps the fastest repetition of each benchmark, since noise only ever adds time.
class Fastest : public benchmark::BenchmarkReporter {
 public:
  std::map<std::string, double> nanoseconds;

  bool ReportContext(const Context& /*context*/) override { return true; }

  void ReportRuns(const std::vector<Run>& runs) override {
    for (const Run& run : runs) {
      if (run.run_type != Run::RT_Iteration) continue;
      const double time = run.GetAdjustedRealTime();
      double& best = nanoseconds.try_emplace(run.run_name.function_name, time).first->second;
      best = std::min(best, time);
    }
  }
};

}  // namespace

int main(int argc, char** argv) {
  std::string defaults[] = {"--benchmark_repetitions=40", "--benchmark_min_time=0.002",
                            "--benchmark_enable_random_interleaving=true"};
  std::vector<char*> arguments = {argv[0], defaults[0].data(), defaults[1].data(),
                                  defaults[2].data()};
  arguments.insert(arguments.end(), argv + 1, argv + argc);
  int count = static_cast<int>(arguments.size());
  benchmark::Initialize(&count, arguments.data());
  if (benchmark::ReportUnrecognizedArguments(count, arguments.data())) return 2;
  Fastest fastest;
  benchmark::RunSpecifiedBenchmarks(&fastest);

  std::puts("| Work | ns | Beside | ns | Ratio | At most |\n|---|---|---|---|---|---|");
  for (const auto& [place, row] : bench::rows()) {
    const double work = fastest.nanoseconds[row.work];
    const double beside = fastest.nanoseconds[row.beside];
    if (work == 0 || beside == 0) continue;  // Filtered out.
    std::printf("| %s | %.1f | %s | %.1f | %.2f |", row.work.c_str(), work, row.beside.c_str(),
                beside, work / beside);
    if (row.at_most != 0) {
      std::printf(" %g%s", row.at_most, work > row.at_most * beside ? ", MISSED" : "");
    }
    std::puts(" |");
  }
}
