// Prints a picture that has its argument in each place for text. The tool's own names are too
// strict to reach the escaping, so pictures.py tests it through this program.
#include <cstdio>

#include "../pictures/svg.hpp"

int main(int /*argc*/, char** argv) {
  Svg svg{argv[1]};
  svg.box({}, "free", argv[1]);
  return std::fputs(svg.finish().c_str(), stdout) < 0 ? 1 : 0;
}
