// A tensor as an argument of `call`. `on` makes one from a tensor and its walks, which say for each
// dimension, outermost first, how the kernel moves through it:
//
//     along_x    The kernel's x coordinate indexes it. Likewise along_y and along_z.
//     whole      Any group may touch any entry.
//     a number   As `whole`, and the dimension has exactly that length.
//
// The first walk also takes all dimensions before it, so `on(x, along_x, width)` suits a tensor of
// any rank whose rows are evenly spaced. An axis may walk several dimensions, if the kernel takes
// that coordinate apart itself.
#pragma once

#include <cstddef>

#include "../planner/tensor.hpp"
#include "number.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

/// Where a tensor's elements lie, for `on`.
template <class Data>
struct Storage {
  Data data;          ///< A pointer, or the handle of a buffer. In a dry run it may be null.
  Size offset_bytes;  ///< Where the tensor starts, counted from `data`.
  Size element_bits;  ///< The bits of one element or quantization block: 4, or a multiple of 8.
};

/// Lets `Storage{pointer, 0, 32}` leave out the pointer's type.
template <class Data>
Storage(Data, Size, Size) -> Storage<Data>;

/// One dimension of an engine's tensor, for `on`.
struct Dimension {
  Size length;  ///< The number of entries.
  Size stride;  ///< The elements from one entry to the next.
};

/// One dimension of a tensor whose engine counts strides in bytes, as ggml and NumPy do.
struct DimensionInBytes {
  Size length;        ///< The number of entries.
  Size stride_bytes;  ///< The bytes from one entry to the next, which must be whole elements.
};

namespace detail {

/// How a kernel moves through one dimension: an `Along` or a number, as `on` keeps it.
struct Walk {
  /// `axis` is 0, 1 or 2 for x, y or z, or else one of these.
  enum : uint32_t {
    any = 3,  ///< The walk is `whole`.
    exactly,  ///< The walk is a number, which is the dimension's length.
    foreign,  ///< The walk is an axis of some `Problem`, which a call refuses.
  };

  constexpr Walk() noexcept = default;
  constexpr explicit Walk(Size length) noexcept : axis(exactly), number(length) {}
  constexpr explicit Walk(const Along& along) noexcept : number(along.items), pad(along.pad) {
    if (!along.is_whole()) axis = along.names_grid_axis && along.axis < 3 ? along.axis : foreign;
  }

  [[nodiscard]] DISPATCHPLAN_INLINE constexpr bool has_axis() const noexcept { return axis < any; }

  uint32_t axis = any;
  Size number = 1;  ///< The length for `exactly`, or else the argument of `Along::per`.
  Size pad = 1;     ///< The argument of `Along::padded_to`.
};

/// A `Dimension` as the raw values of its sizes.
struct RawDimension {
  int64_t length;
  int64_t stride;
};

/// A tensor as its engine describes it.
struct Layout {
  /// Makes the layout of a tensor that is absent.
  Layout() noexcept : is_present(false), is_plain(false) {}

  Layout(Size element_bits, Size offset, Size count, bool in_bytes) noexcept
      : bits(element_bits),
        offset_bytes(offset),
        rank(count),
        has_byte_strides(in_bytes),
        is_plain(offset == 0) {}

  Size bits = 8;
  Size offset_bytes = 0;
  Size rank = 0;
  Size vector = 1;
  OffsetLimit limit = OffsetLimit::policy;
  bool has_padding = true;
  bool is_present = true;
  bool has_byte_strides = false;
  bool is_plain;  ///< Whether it has no offset, and `TensorArgument::changed` has set no field.
  // Only the first `rank` are set, since clearing the rest would double the cost of `on`. The union
  // is what makes it legal to copy them all.
  union {
    RawDimension dimensions[max_rank];
  };
};

}  // namespace detail

/// The argument that `on` makes. The kernel gets it as a pointer or a binding that starts at the
/// current launch's first element. A default one is an optional tensor that is absent, which the
/// kernel gets as null.
///
/// Dimensions are numbered as the walks are. The numbers that `size`, `stride` and `remainder` give
/// refer to this object by its address, so keep it in a variable, and pass that variable too.
template <class Data, std::size_t Rank>
struct TensorArgument {
  /// Gives a copy for a kernel that loads or stores n elements of the innermost dimension at once.
  /// The address, the length of that dimension and all other strides must be multiples of n.
  [[nodiscard]] TensorArgument in_vectors(Size n) const noexcept {
    return changed(&detail::Layout::vector, n);
  }

  /// Gives a copy whose offsets have another type than the target's index.
  [[nodiscard]] TensorArgument with_limit(OffsetLimit offsets) const noexcept {
    return changed(&detail::Layout::limit, offsets);
  }

  /// Gives a copy for a kernel that tests each coordinate before it computes an offset. Such a
  /// kernel may have a tail on this tensor's axes, even if it is not passed their extents.
  [[nodiscard]] TensorArgument without_padding() const noexcept {
    return changed(&detail::Layout::has_padding, false);
  }

  /// The length of a dimension in the current launch.
  [[nodiscard]] constexpr Number size(int dimension) const noexcept {
    return {Number::Kind::length, dimension, {&layout}};
  }

  /// The stride of a dimension in elements. Passing it is what allows that dimension to have gaps.
  /// If the kernel uses the same stride for one or two `others`, name them, and they must agree.
  template <class... Others>
  [[nodiscard]] constexpr Number stride(int dimension, const Others&... others) const noexcept {
    static_assert(sizeof...(Others) <= 2, "a stride can serve at most three tensors");
    return {Number::Kind::stride, dimension, {&layout, &others.layout...}};
  }

  /// A dimension's stride in bytes. The tensor's offsets in bytes must then fit the index type.
  template <class... Others>
  [[nodiscard]] constexpr Number stride_bytes(int dimension,
                                              const Others&... others) const noexcept {
    return detail::with(stride(dimension, others...), &Number::counts_bytes, true);
  }

  /// The elements from the start of the bound range to the launch's first one. Passing it is what
  /// allows the tensor to start between the offsets at which the device binds buffers.
  [[nodiscard]] constexpr Number remainder() const noexcept {
    return {Number::Kind::remainder, 0, {&layout}};
  }

  /// The `remainder` in bytes. The tensor's offsets in bytes must then fit the index type.
  [[nodiscard]] constexpr Number remainder_bytes() const noexcept {
    return {Number::Kind::remainder, 0, {&layout}, true};
  }

  TensorArgument() = default;

  /// @cond
  template <class... Walks>
  TensorArgument(const Storage<Data>& storage, Size rank, bool in_bytes, const Walks&... given)
      : data(storage.data),
        layout(storage.element_bits, storage.offset_bytes, rank, in_bytes),
        walks{detail::Walk(given)...} {}

  Data data = {};
  detail::Layout layout;
  detail::Walk walks[Rank];
  /// @endcond

 private:
  template <class Field>
  [[nodiscard]] TensorArgument changed(Field detail::Layout::* field, Field value) const noexcept {
    TensorArgument copy = *this;
    copy.layout.*field = value;
    copy.layout.is_plain = false;
    return copy;
  }
};

/// Makes an argument of any engine's tensor. `dimension(d)` gives a `Dimension` or a
/// `DimensionInBytes` for each d below `rank`, outermost first. An engine wraps this once:
///
///     template <class... Walks>
///     auto on(const MyTensor& t, Walks... walks) {
///       return dp::on(dp::Storage{t.data, t.offset_bytes, t.bits}, t.rank,
///                     [&](int d) { return dp::Dimension{t.shape[d], t.strides[d]}; }, walks...);
///     }
template <class Data, class DimensionAt, class... Walks,
          class Given = std::invoke_result_t<const DimensionAt&, int>>
[[nodiscard]] DISPATCHPLAN_INLINE inline TensorArgument<Data, sizeof...(Walks)> on(
    const Storage<Data>& storage, Size rank, const DimensionAt& dimension, const Walks&... walks) {
  static_assert(sizeof...(Walks) >= 1, "give the tensor its walks, such as along_x or whole");
  static_assert(sizeof...(Walks) <= max_rank, "a tensor has at most 8 walks");
  constexpr bool in_bytes = std::is_same_v<std::decay_t<Given>, DimensionInBytes>;
  TensorArgument<Data, sizeof...(Walks)> tensor{storage, rank, in_bytes, walks...};
  for (int d = 0; rank.fits(max_rank) && d < rank.raw(); ++d) {
    const auto [length, stride] = dimension(d);
    tensor.layout.dimensions[d] = {length.raw(), stride.raw()};
  }
  return tensor;
}

namespace detail {

template <class Data>
Storage<Data> storage_of(const Storage<Data>& storage) noexcept {
  return storage;
}

template <class T>
Storage<T*> storage_of(T* elements) noexcept {
  static_assert(!std::is_void_v<T>, "say how wide an element is: Storage{pointer, 0, bits}");
  return {elements, 0, sizeof(T) * 8};
}

/// A list of sizes in braces. Before version 11, GCC converts integers in the braces to `Size` only
/// if the element type depends on `Count`. Clang does so only if it does not.
template <std::size_t Count>
#if defined(__GNUC__) && !defined(__clang__) && __GNUC__ < 11
using SizeList = const std::enable_if_t<Count != 0, Size>[Count];
#else
using SizeList = const Size[Count];
#endif

/// The stride of dimension d in a contiguous tensor.
template <class Length>
Size contiguous_stride(const Length* shape, int rank, int d) noexcept {
  Size stride = 1;
  while (++d < rank) {
    stride = stride * shape[d];
  }
  return stride;
}

}  // namespace detail

/// Makes an argument of a contiguous tensor, from a typed pointer or a `Storage`, and a shape:
/// `on(x, {rows, width}, along_x, whole)`.
template <class Where, std::size_t Rank, class... Walks>
[[nodiscard]] auto on(Where&& where, detail::SizeList<Rank>& shape,
                      const Walks&... walks) noexcept {
  const auto dimension = [&](int d) {
    return Dimension{shape[d], detail::contiguous_stride(shape, int{Rank}, d)};
  };
  return dispatchplan::on(detail::storage_of(where), Rank, dimension, walks...);
}

/// Makes an argument of a tensor with strides, which count elements:
/// `on(x, {rows, width}, {row_stride, 1}, along_x, whole)`.
template <class Where, std::size_t Rank, std::size_t Strides, class... Walks>
[[nodiscard]] auto on(Where&& where, detail::SizeList<Rank>& shape,
                      detail::SizeList<Strides>& strides, const Walks&... walks) noexcept {
  static_assert(Strides == Rank, "give one stride for each dimension");
  const auto dimension = [&](int d) { return Dimension{shape[d], strides[d]}; };
  return dispatchplan::on(detail::storage_of(where), Rank, dimension, walks...);
}

/// Makes an argument of DLPack's `DLTensor`. As a template, this needs no header of DLPack's.
template <class DlTensor, class... Walks,
          class = decltype(static_cast<const DlTensor*>(nullptr)->dtype.lanes)>
[[nodiscard]] auto on(const DlTensor& t, const Walks&... walks) noexcept {
  const auto dimension = [&](int d) {
    return Dimension{t.shape[d], t.strides != nullptr
                                     ? Size{t.strides[d]}
                                     : detail::contiguous_stride(t.shape, t.ndim, d)};
  };
  return dispatchplan::on(Storage{t.data, t.byte_offset, Size{t.dtype.bits} * t.dtype.lanes},
                          t.ndim, dimension, walks...);
}

DISPATCHPLAN_END_NAMESPACE
