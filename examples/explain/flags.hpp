// The flags of one call, read strictly as numbers, lists and names.
#pragma once

#include <dispatchplan/core/list.hpp>
#include <dispatchplan/device/presets.hpp>
#include <dispatchplan/launch/kernel.hpp>
#include <dispatchplan/launch/policy.hpp>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "spelling.hpp"

namespace dp = dispatchplan;

template <class T>
struct Named {
  const char* name;
  T value;
};

/// Every reader throws `UsageError` for a value that is not exactly what it asks for.
class Flags {
 public:
  std::map<std::string, std::vector<std::string>> given;  ///< Each flag's values, in order.
  /// The value that the tool took for each flag that it had to assume.
  std::map<std::string, std::string> assumed;

  bool has(const char* flag);
  /// Whether a flag without a value is given. If it is not, that counts as an assumption.
  bool says(const char* flag);
  const std::string& text(const char* flag);

  /// From 0 to 2^63 - 1, in decimal digits, or a `byte_count` if the flag counts bytes.
  dp::OptionalSize optional_size(const char* flag);
  dp::Size size(const char* flag, dp::Size otherwise = 0);
  /// Like `size`, where `otherwise` is the tool's assumption and not the library's default.
  dp::Size size_or_assume(const char* flag, dp::Size otherwise);
  /// A size that this form of the command cannot do without.
  dp::Size needed_size(const char* flag);
  std::int64_t axis(const char* flag, std::int64_t otherwise);

  /// A list and a shape are empty if the flag is not given. Only a shape may be written with x's.
  Numbers list(const char* flag);
  dp::Shape shape(const char* flag);
  dp::Sizes sizes(const char* flag, const dp::Sizes& otherwise = {});

  /// The entry with the flag's value as its `name`, in any letter case. Without the flag, the tool
  /// assumes the name `otherwise`, or else the first entry.
  template <class Entry, std::size_t Count>
  const Entry& pick(const char* flag, const Entry (&entries)[Count],
                    const char* otherwise = nullptr) {
    if (has(flag)) return named(flag, text(flag), entries);
    return named(flag, assumed[flag] = otherwise != nullptr ? otherwise : entries[0].name, entries);
  }

  /// The entry with this `name`, which is the value of `flag` or a part of it.
  template <class Entry, std::size_t Count>
  static const Entry& named(const char* flag, const std::string& name,
                            const Entry (&entries)[Count]) {
    for (const Entry& entry : entries) {
      if (name == entry.name) return entry;  // Another entry may have this as a second spelling.
    }
    for (const Entry& entry : entries) {
      if (same_name(name, entry.name)) return entry;
    }
    throw UsageError{std::string{flag} + ": '" + name + "' is not one of " + names_of(entries)};
  }

  /// The axes that a flag names, as in `y,z` or `yz`. By default, all three.
  dp::Axes axes(const char* flag);

  template <class Entry, std::size_t Count>
  static std::string names_of(const Entry (&entries)[Count]) {
    std::string names;
    for (const Entry& entry : entries) {
      names += (names.empty() ? "" : ",") + std::string{entry.name};
    }
    return names;
  }

  [[noreturn]] void reject(const char* flag, const std::string& wanted);

  /// A flag that the command never asked about has no effect, which is wrong usage too.
  void reject_unread() const;

  /// The preset of --device, and whether its name starts with `family`.
  const dp::devices::Preset& device();
  bool device_is(const char* family);

  /// The device's limits with --cores.
  dp::Limits limits();
  /// The policy that the flags of `with_policy` describe, with these defaults. A shader's index is
  /// u32 by default, whatever `index` is.
  dp::Policy policy(const dp::Limits& limits, const char* oversize, const char* index = "i64");

 private:
  std::set<std::string> read_;
};
