// Lays out named regions in one allocation of temporary memory.
//
// A workspace comes out short when its size is summed in one place and its offsets in another. Here
// both come from one layout, with checked arithmetic and the alignment of each region.
#pragma once

#include <cstddef>

#include "../core/checks.hpp"
#include "../core/list.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

/// The most regions that one `Workspace` can have.
inline constexpr uint32_t max_regions = 16;

/// A named range of bytes within a workspace, which is an allocation of temporary memory.
struct Region {
  const char* name = "";      ///< The region's name. The text is not copied, so use a literal.
  uint64_t offset_bytes = 0;  ///< The region's start in the allocation.
  uint64_t size_bytes = 0;    ///< The size of the region.
};

/// The layout of one allocation of temporary memory, as `WorkspaceBuilder::finish` returns it.
struct Workspace {
  /// The regions, in the order in which they were added.
  detail::PlannedList<Region, max_regions> regions = {};
  uint64_t required_bytes = 0;  ///< The offset at which the last region ends.
  /// The bytes to allocate: `required_bytes`, or the `floor_bytes` of `finish` if that is more.
  uint64_t total_bytes = 0;
  uint64_t alignment_bytes = 1;  ///< The alignment that the allocation must have.

  /// Returns the first region that has this name, or a refusal if none has.
  constexpr Result<Region> find(const char* name) const noexcept {
    for (const Region& region : regions) {
      if (detail::same_text(region.name, name)) return region;
    }
    return Error{ErrorCode::too_small, "number of regions of that name", 0, 1, "check the name"};
  }
};

namespace detail {

/// Computes the offsets and the length of a layout, but records no regions. A search that needs
/// only the length uses this in place of `WorkspaceBuilder`, which is why its calls take a name
/// too. Alignments are in bytes, and are powers of two.
class ByteCounter {
 public:
  /// Places a region behind all others, and gives its offset.
  constexpr uint64_t add(const char* /*name*/, Size bytes, uint64_t alignment) noexcept {
    const uint64_t offset = align_up(end_, alignment);
    start_ = offset & size_max;
    end_ = end_of(offset, bytes);
    return offset;
  }

  /// Places a region over that of the latest `add`, and gives its offset.
  constexpr uint64_t overlay(const char* /*name*/, Size bytes, uint64_t alignment) noexcept {
    const uint64_t offset = align_up(start_, alignment);
    end_ = larger(end_, end_of(offset, bytes));
    return offset;
  }

  /// Leaves the first `bytes` of an empty layout unused.
  constexpr void skip(uint64_t bytes) noexcept { start_ = end_ = bytes; }

  [[nodiscard]] constexpr uint64_t regions() const noexcept { return regions_; }
  [[nodiscard]] constexpr Size bytes() const noexcept { return end_ | (seen_ & ~size_max); }

 private:
  constexpr uint64_t end_of(uint64_t offset, Size bytes) noexcept {
    const uint64_t end = offset + (bytes.unchecked() & size_max);
    seen_ |= bytes.unchecked() | end;
    ++regions_;
    return end & size_max;
  }

  uint64_t start_ = 0;  // The offset of the latest region that was added.
  uint64_t end_ = 0;
  uint64_t regions_ = 0;
  // All sizes and ends so far, joined by OR. If one was a fault or overflowed, the top bit is set,
  // which makes `bytes()` a fault. That is quicker than a test for each region.
  uint64_t seen_ = 0;
};

constexpr void check_regions(Checks& checks, uint64_t regions) noexcept {
  checks.at_most(ErrorCode::too_large, "number of regions", regions, max_regions,
                 "nest one workspace in a region of another");
}

/// The bytes to allocate for a layout that ends at `required`.
constexpr uint64_t check_total(Checks& checks, Size required, Size floor,
                               uint64_t max_bytes) noexcept {
  return checks.at_most(ErrorCode::too_large, "workspace bytes",
                        max_of(required, checks.size("workspace floor", floor)), max_bytes,
                        "that much cannot be allocated; use a smaller problem");
}

}  // namespace detail

/// Lays out named regions in one allocation of temporary memory. A mistake in any call is
/// remembered, and `finish` then refuses with it.
///
///     auto layout = WorkspaceBuilder{}.add("keys", Size{n} * 4, 256).add("sums", 64, 16).finish();
///     allocate(layout->total_bytes);
class WorkspaceBuilder {
 public:
  constexpr WorkspaceBuilder() noexcept = default;

  /// Starts the workspace `offset_bytes` into its buffer, as behind an output that shares it. Every
  /// offset and total still counts from the start of the buffer.
  constexpr explicit WorkspaceBuilder(Size offset_bytes) noexcept {
    counter_.skip(checks_.size("workspace offset", offset_bytes));
    is_at_start_ = false;
  }

  /// Adds a region of `bytes` behind all others, at a multiple of `alignment_bytes`, which must be
  /// a power of two. Only the region that starts the buffer may leave the alignment out.
  constexpr WorkspaceBuilder& add(const char* name, Size bytes,
                                  OptionalSize alignment_bytes = {}) & noexcept {
    is_at_start_ = is_at_start_ && counter_.regions() == 0;
    return record(name, bytes, counter_.add(name, bytes, align(alignment_bytes)));
  }

  /// Adds a region that shares its memory with the region of the latest `add`, for data that are
  /// never in use at the same time. It starts where that region does, or at the next multiple of
  /// its own alignment.
  constexpr WorkspaceBuilder& overlay(const char* name, Size bytes,
                                      OptionalSize alignment_bytes = {}) & noexcept {
    return record(name, bytes, counter_.overlay(name, bytes, align(alignment_bytes)));
  }

  /// On a temporary builder, `add` returns a copy, so that no reference can dangle.
  constexpr WorkspaceBuilder add(const char* name, Size bytes,
                                 OptionalSize alignment_bytes = {}) && noexcept {
    return add(name, bytes, alignment_bytes);
  }

  /// On a temporary builder, `overlay` returns a copy, so that no reference can dangle.
  constexpr WorkspaceBuilder overlay(const char* name, Size bytes,
                                     OptionalSize alignment_bytes = {}) && noexcept {
    return overlay(name, bytes, alignment_bytes);
  }

  /// Gives the layout, with a total of at least `floor_bytes`. A total past `max_bytes` is refused;
  /// by default that is what the host's `size_t` holds.
  constexpr Result<Workspace> finish(Size floor_bytes = 0,
                                     uint64_t max_bytes = SIZE_MAX) const noexcept {
    Checks checks = checks_;
    detail::check_regions(checks, counter_.regions());
    Workspace layout = layout_;
    layout.required_bytes = counter_.bytes().unchecked();
    layout.total_bytes = detail::check_total(checks, counter_.bytes(), floor_bytes, max_bytes);
    return checks.result(layout);
  }

 private:
  constexpr uint64_t align(OptionalSize alignment_bytes) noexcept {
    checks_.of_entry("region", layout_.regions.given(), [&] {
      checks_.required("alignment", alignment_bytes.given() || is_at_start_,
                       "it may start at any byte otherwise; pass what its kernel needs, such as "
                       "256, or 1 for none");
    });
    const uint64_t alignment =
        checks_.power_of_two("region alignment", alignment_bytes.value_or(1));
    layout_.alignment_bytes = detail::larger(layout_.alignment_bytes, alignment);
    return alignment;
  }

  constexpr WorkspaceBuilder& record(const char* name, Size bytes, uint64_t offset) noexcept {
    checks_.of_entry("region", layout_.regions.given(),
                     [&] { checks_.size("size in bytes", bytes); });
    layout_.regions.push_back({name, offset, bytes.unchecked()});
    return *this;
  }

  Workspace layout_{};
  detail::ByteCounter counter_{};
  bool is_at_start_ = true;  // Whether the latest `add` lies at byte 0, whatever the sizes are.
  Checks checks_{};
};

/// Succeeds if a caller's buffer can serve as this workspace: not null, long enough and aligned.
/// A workspace of no bytes needs no buffer.
inline Result<> check_buffer(const Workspace& workspace, const void* buffer, Size bytes) noexcept {
  if (workspace.total_bytes == 0) return Done{};
  Checks checks;
  checks.storage("workspace buffer bytes", buffer, bytes, workspace.total_bytes);
  const uint64_t alignment = checks.positive("workspace alignment", workspace.alignment_bytes);
  checks.multiple("workspace address", reinterpret_cast<std::uintptr_t>(buffer) & size_max,
                  alignment, "allocate the buffer with this alignment");
  return checks.result();
}

DISPATCHPLAN_END_NAMESPACE
