// The flags of one call, read strictly as numbers, lists and names.
#pragma once

#include <dispatchplan/core/list.hpp>
#include <dispatchplan/device/presets.hpp>
#include <dispatchplan/launch/kernel.hpp>
#include <dispatchplan/launch/policy.hpp>
#include <map>
#include <set>
#include <stdexcept>
#include <string>
#include <vector>

namespace dp = dispatchplan;
using std::uint64_t;
using Numbers = std::vector<uint64_t>;

/// Wrong usage, as opposed to a request that the library refuses.
struct UsageError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

template <class T>
struct Named {
  const char* name;
  T value;
};

/// The parts of `text` between its separators, without the spaces around those. An empty text has
/// one part, which is empty.
std::vector<std::string> parts_of(const std::string& text, char separator);

/// The numbers between the commas or the x's of `text`, which is the value of `flag` or a part of
/// it.
Numbers decimals(const char* flag, const std::string& text);

/// A number of bytes, which may end in KiB, MiB, GiB or TiB.
uint64_t byte_count(const char* flag, const std::string& text);

/// Whether a user typed a known name, in any letter case and with any of '_', '-' and '.'.
bool same_name(std::string typed, std::string known);

/// Gives `name`, if it can be a part of a key, which scripts split at '='.
std::string key_name(const char* flag, const std::string& name);

std::string lowercase(std::string text);

/// Every reader throws `UsageError` for a value that is not exactly what it asks for.
class Flags {
 public:
  std::map<std::string, std::vector<std::string>> given;  ///< Each flag's values, in order.

  bool has(const char* flag);
  const std::string& text(const char* flag);

  /// From 0 to 2^63 - 1, in decimal digits, or a `byte_count` if the flag counts bytes.
  dp::OptionalSize optional_size(const char* flag);
  dp::Size size(const char* flag, dp::Size otherwise = 0);
  /// A size that this form of the command cannot do without.
  dp::Size needed_size(const char* flag);
  std::int64_t axis(const char* flag, std::int64_t otherwise);

  /// One or more numbers between commas, for each time that the flag is given.
  std::vector<Numbers> lists(const char* flag);
  /// Empty if the flag is not given.
  Numbers list(const char* flag);
  dp::Shape shape(const char* flag);
  dp::Sizes sizes(const char* flag, const dp::Sizes& otherwise = {});

  /// The entry with the flag's value as its `name`, in any letter case. By default, the first.
  template <class Entry, std::size_t Count>
  const Entry& pick(const char* flag, const Entry (&entries)[Count]) {
    if (!has(flag)) return entries[0];
    return named(flag, text(flag), entries);
  }

  /// The entry with this `name`, which is the value of `flag` or a part of it.
  template <class Entry, std::size_t Count>
  static const Entry& named(const char* flag, const std::string& name,
                            const Entry (&entries)[Count]) {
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

  /// The device's limits with --cores, and a policy from --index, --oversize, --loop-axes and
  /// --pieces.
  dp::Limits limits();
  dp::Policy policy(const dp::Limits& limits, dp::Oversize otherwise);

 private:
  std::set<std::string> read_;
};
