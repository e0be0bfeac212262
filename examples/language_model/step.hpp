// Records the launches of one step, and finds from them the size and the lifetime of each buffer.
#pragma once

#include <algorithm>
#include <dispatchplan/model.hpp>
#include <map>
#include <set>

#include "../runtimes/common.hpp"

namespace llm {

/// Maps the names of a plan's tensors to the names of the step's buffers, where the two differ.
using Names = std::map<std::string, std::string>;

/// The buffer of one of a launch's tensors.
struct Use {
  std::string name;
  /// The buffer's number in `Step::temporaries`, or -1 for one that outlives the step, such as a
  /// weight, the cache or an input.
  int temporary = -1;
};

/// One launch, with a `Use` for each of its tensors and the constants of its kernel.
struct Call {
  dp::KernelLaunch next;
  std::vector<Use> uses;
  std::string constants;
};

/// Declares numbers as constants of a kernel.
inline std::string constants(const std::map<std::string, dp::Size>& numbers) {
  std::string text;
  for (const auto& [name, number] : numbers) {
    text +=
        "const " + name + " = " + std::to_string(planned(dp::narrow<uint32_t>(number))) + "u;\n";
  }
  return text;
}

/// Where the temporaries of a step lie.
struct Packing {
  dp::ArenaLayout layout;
  std::vector<dp::ArenaPlace> places;
  std::vector<uint64_t> arena_bytes;
};

class Step {
 public:
  std::vector<Call> calls;
  std::vector<dp::ArenaBuffer> temporaries;

  /// Appends the launches of a plan, and throws its refusal. A tensor that the plan overwrites is a
  /// new temporary, so layers can reuse names. A name that was never written outlives the step.
  template <class Plan>
  void add(const dp::Result<Plan>& plan, const Names& names = {},
           const std::string& constants = "") {
    std::set<std::string> seen;
    for (const dp::KernelLaunch& next : dp::launches(planned(plan))) {
      Call call{next, {}, constants};
      for (const dp::TensorRange& range : next.tensors) {
        const auto renamed = names.find(range.name);
        std::string name = renamed == names.end() ? range.name : renamed->second;
        if (range.is_workspace) name = "workspace";
        if (seen.insert(name).second && (range.is_workspace || range.access == dp::Access::write)) {
          latest_[name] = static_cast<int>(temporaries.size());
          temporaries.push_back({range.name, 0, calls.size(), calls.size(), true});
        }
        call.uses.push_back({name, latest_.count(name) == 0 ? -1 : latest_[name]});
        if (call.uses.back().temporary < 0) continue;
        dp::ArenaBuffer& buffer = temporaries[call.uses.back().temporary];
        buffer.bytes = dp::max_of(buffer.bytes, end_of(range));
        buffer.last_launch = calls.size();
      }
      calls.push_back(call);
    }
  }

  /// Keeps a temporary until the step has ended, so that the host can read it, and gives its
  /// number.
  int keep(const std::string& name) {
    temporaries[latest_.at(name)].last_launch = dp::size_max;
    return latest_.at(name);
  }

  /// Lays out the temporaries.
  [[nodiscard]] Packing pack(const dp::Limits& limits) const {
    Packing packing{{}, std::vector<dp::ArenaPlace>(temporaries.size()), {}};
    const dp::ArenaRequest request{temporaries.data(), temporaries.size(), packing.places.data()};
    packing.layout = planned(dp::plan_arena(limits, request));
    for (uint64_t arena = 0; arena < packing.layout.arenas; ++arena) {
      packing.arena_bytes.push_back(dp::arena_bytes(request, arena));
    }
    return packing;
  }

  /// The bytes that a buffer needs for this range to be bound.
  static dp::Size end_of(const dp::TensorRange& range) {
    return dp::Size{range.binding.offset_bytes} + range.binding.size_bytes;
  }

 private:
  std::map<std::string, int> latest_;
};

}  // namespace llm
