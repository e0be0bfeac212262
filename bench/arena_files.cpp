// Packs each file of lifetimes that is named on the command line, and prints its total over its
// peak.
//
// The files have MiniMalloc's format: a header, and then rows of id,lower,upper,size. A buffer is
// live from `lower` up to `upper`, but not at that time itself.
#include <cstdio>
#include <dispatchplan/device/presets.hpp>
#include <dispatchplan/layout/arena.hpp>
#include <dispatchplan/text/message.hpp>
#include <fstream>
#include <sstream>
#include <string>
#include <vector>

namespace dp = dispatchplan;

namespace {

/// Prints a file's figure, and returns what is wrong with the file, if anything is.
std::string score(const char* path) {
  std::ifstream file{path};
  std::string line;
  if (!std::getline(file, line) || line.rfind("id,lower,upper,size", 0) != 0)
    return "it must start with the header id,lower,upper,size";
  std::vector<dp::ArenaBuffer> buffers;
  while (std::getline(file >> std::ws, line)) {
    std::istringstream cells{line.substr(line.find(',') + 1)};
    std::int64_t lower = 0;
    std::int64_t upper = 0;
    std::int64_t bytes = 0;
    char comma = ',';
    if (!(cells >> lower >> comma >> upper >> comma >> bytes)) return "'" + line + "' is no row";
    buffers.push_back({"", bytes, lower, dp::Size{upper} - 1});
  }
  std::vector<dp::ArenaPlace> places(buffers.size());
  const auto layout =
      dp::plan_arena(dp::devices::cuda, {buffers.data(), buffers.size(), places.data()});
  if (!layout) return dp::message(layout.error()).c_str();
  if (layout->arenas == 0) return "it has no bytes";
  std::printf(
      "%s %.5f\n", path,
      static_cast<double>(layout->total_bytes) / static_cast<double>(layout->peak_live_bytes));
  return "";
}

}  // namespace

int main(int count, char** arguments) {
  for (int i = 1; i < count; ++i) {
    const std::string fault = score(arguments[i]);
    if (fault.empty()) continue;
    std::fprintf(stderr, "%s: %s\n", arguments[i], fault.c_str());
    return 1;
  }
}
