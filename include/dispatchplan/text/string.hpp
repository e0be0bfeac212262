// Plans and errors as `std::string`. This header allocates and is slow to compile, so
// dispatchplan.hpp leaves it out. Also include dispatchplan.hpp, or the header in text/ for the
// type that you describe.
#pragma once

#include <string>

#include "error.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

/// Returns a plan, an error or a `Result` as `key=value` lines, as `describe` writes them. Of a
/// plan's launches, it shows number `launch`. If the plan has no such launch, the text is a refusal
/// that says so.
template <class T>
std::string to_string(const T& subject, Size launch = 0) {
  detail::Writer counter{nullptr, 0, launch.unchecked()};
  write(counter, subject);
  std::string text(static_cast<std::size_t>(counter.length()), '\0');
  const Result<uint64_t> written = describe(subject, text.data(), text.size() + 1, launch);
  return written ? text : to_string(written.error());
}

DISPATCHPLAN_END_NAMESPACE
