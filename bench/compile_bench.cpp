// What including the library costs a translation unit, beside <string>.
#include <cstdlib>
#include <stdexcept>

#include "harness.hpp"

namespace {

const char* const one_call = "../bench/call_site.cpp";

int compile(const std::string& header) {
  const std::string flag = header == one_call ? "-DDISPATCHPLAN_COMPILED_SOLVER" : "";
  const std::string command = "echo '#include <" + header + ">' | '" COMPILER "' -std=c++17 -O2 " +
                              flag + " -I'" INCLUDE_DIR "' -xc++ -c - -o /dev/null";
  if (std::system(command.c_str()) != 0) throw std::runtime_error("failed: " + command);
  return 0;
}

using Headers = std::vector<std::string>;
const char* const string = "compiling <string>";

const bool registered[] = {
    bench::time(string, Headers{"string"}, compile),
    bench::compare({130, "compiling the policy header", string, 0.4},
                   Headers{"dispatchplan/launch/policy.hpp"}, compile),
    bench::compare({131, "compiling the umbrella header", string, 1.5},
                   Headers{"dispatchplan/dispatchplan.hpp"}, compile),
    bench::compare({132, "compiling one call, without the solver", string, 2.5}, Headers{one_call},
                   compile),
};

}  // namespace
