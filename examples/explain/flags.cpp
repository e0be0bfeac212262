#include "flags.hpp"

namespace {

bool ends_with(const std::string& text, const std::string& end) {
  return text.size() >= end.size() && text.compare(text.size() - end.size(), end.size(), end) == 0;
}

}  // namespace

bool Flags::has(const char* flag) {
  read_.insert(flag);
  return given.count(flag) != 0;
}

bool Flags::says(const char* flag) {
  if (!has(flag)) assumed[flag] = "0";
  return has(flag);
}

const std::string& Flags::text(const char* flag) {
  read_.insert(flag);
  return given.at(flag).front();
}

dp::OptionalSize Flags::optional_size(const char* flag) {
  if (!has(flag)) return {};
  if (ends_with(flag, "-bytes") || ends_with(flag, "-alignment"))
    return byte_count(flag, text(flag));
  return decimal(flag, text(flag));
}

dp::Size Flags::size(const char* flag, dp::Size otherwise) {
  return optional_size(flag).value_or(otherwise);
}

dp::Size Flags::size_or_assume(const char* flag, dp::Size otherwise) {
  // A default that is a fault comes from other flags, which the library then refuses.
  if (!has(flag) && otherwise.ok()) assumed[flag] = std::to_string(otherwise.value());
  return size(flag, otherwise);
}

dp::Size Flags::needed_size(const char* flag) {
  if (!has(flag)) throw UsageError{std::string{flag} + " is required"};
  return size(flag);
}

std::int64_t Flags::axis(const char* flag, std::int64_t otherwise) {
  return has(flag) ? decimal(flag, text(flag), true) : otherwise;
}

Numbers Flags::list(const char* flag) { return has(flag) ? decimals(flag, text(flag)) : Numbers{}; }

dp::Shape Flags::shape(const char* flag) {
  if (!has(flag)) return {};
  const Numbers numbers = dimensions(flag, text(flag));
  return {numbers.begin(), numbers.end()};
}

dp::Sizes Flags::sizes(const char* flag, const dp::Sizes& otherwise) {
  if (!has(flag)) return otherwise;
  Numbers numbers = dimensions(flag, text(flag));
  if (numbers.size() > 3) reject(flag, "one to three numbers");
  numbers.resize(3, 1);
  return {numbers[0], numbers[1], numbers[2]};
}

void Flags::reject(const char* flag, const std::string& wanted) {
  throw UsageError{std::string{flag} + ": '" + text(flag) + "' is not " + wanted};
}

void Flags::reject_unread() const {
  for (const auto& entry : given) {
    if (read_.count(entry.first) == 0) {
      throw UsageError{entry.first + " has no effect beside the other flags; see --help"};
    }
  }
}

const dp::devices::Preset& Flags::device() { return pick("--device", dp::devices::all); }

bool Flags::device_is(const char* family) {
  return std::string{device().name}.rfind(family, 0) == 0;
}

dp::Limits Flags::limits() {
  dp::Limits limits = *device().limits;
  limits.cores = size("--cores", limits.cores).value();
  return limits;
}

dp::Policy Flags::policy(const dp::Limits& limits, const char* oversize, const char* index) {
  using dp::IndexWidth;
  static constexpr Named<IndexWidth> widths[] = {
      {"i32", IndexWidth::i32}, {"u32", IndexWidth::u32}, {"i64", IndexWidth::i64}};
  static constexpr Named<dp::Oversize> strategies[] = {
      {"refuse", dp::Refuse}, {"fold", dp::Fold}, {"loop", dp::Loop}, {"split", dp::Split}};
  const bool is_shader = device_is("webgpu") || device_is("vulkan") || device_is("d3d12");
  const IndexWidth width = pick("--index", widths, is_shader ? "u32" : index).value;
  dp::Oversize strategy = pick("--oversize", strategies, oversize).value;
  if (strategy == dp::Loop) {
    if (!has("--loop-axes")) assumed["--loop-axes"] = "x,y,z";
    // The looping strategies number their axes as `Axes` does.
    strategy = static_cast<dp::Oversize>(axes("--loop-axes"));
  }
  dp::Policy policy{limits, width, strategy};
  if (has("--wide-offsets")) policy = policy.with_wide_offsets();
  return has("--pieces") ? policy.with_pieces() : policy;
}

dp::Axes Flags::axes(const char* flag) {
  if (!has(flag)) return dp::Axes::xyz;
  std::string names;
  for (const std::string& entry : entries_of(flag, text(flag))) {
    names += lowercase(entry);
  }
  const auto bit = [&](char name, dp::Axes axis) {
    return names.find(name) == names.npos ? 0 : static_cast<int>(axis);
  };
  const int bits = bit('x', dp::Axes::x) | bit('y', dp::Axes::y) | bit('z', dp::Axes::z);
  if (bits == 0 || names.find_first_not_of("xyz") != names.npos) reject(flag, "some of x, y and z");
  return static_cast<dp::Axes>(bits);
}
