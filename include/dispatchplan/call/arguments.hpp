// `Passed<Parameter, Given>` is one argument of a call, with the kernel's parameter for it. Its
// `enlist` adds it to the site, and `current` gives what the kernel gets in the current launch.
#pragma once

#include "site.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

namespace detail {

/// An argument that is the same in every launch.
template <class Parameter, class Given>
struct Passed {
  static_assert(!is_integer<Parameter> || !std::is_floating_point_v<Given>,
                "the kernel takes an integer, and would get this float cut short");
  static_assert(is_integer<Parameter> || !std::is_same_v<Given, Size>,
                "a Size needs an integer parameter");
  static_assert(
      std::is_same_v<Given, Size> || !((is_integer<Parameter> && std::is_class_v<Given>) ||
                                       (is_integer<Given> && std::is_class_v<Parameter>)),
      "a conversion between an integer and a class could narrow; write it out, or use through()");
  static_assert(!std::is_pointer_v<Parameter> || !std::is_class_v<Given>,
                "the kernel takes a pointer; wrap a tensor in on()");

  std::conditional_t<std::is_scalar_v<Given>, Given, const Given&> given;

  void enlist([[maybe_unused]] Site& site, [[maybe_unused]] int place) const noexcept {
    if constexpr (std::is_pointer_v<std::decay_t<const Given>>) {
      if (const auto pointer = given; pointer != nullptr) site.bare_pointer = place;
    } else if constexpr (std::is_same_v<Given, Size>) {
      if (!given.fits(largest<Parameter>()))
        site.misfit = {place, false, given, largest<Parameter>()};
    } else if constexpr (is_integer<Parameter> && (is_integer<Given> || std::is_enum_v<Given>)) {
      constexpr uint64_t most = largest<Parameter>();
      constexpr int64_t least = std::is_signed_v<Parameter> ? -static_cast<int64_t>(most) - 1 : 0;
      const auto n = static_cast<uint64_t>(+given);
      const bool is_negative = std::is_signed_v<decltype(+given)> && n > size_max;
      if (DISPATCHPLAN_UNLIKELY(is_negative ? static_cast<int64_t>(n) < least : n > most))
        site.misfit = {place, is_negative && least != 0, given, most};
    }
  }

  [[nodiscard]] Parameter current() const {
    if constexpr (std::is_same_v<Given, Size>) {
      return static_cast<Parameter>(given.raw());
    } else if constexpr (std::is_arithmetic_v<Given> && std::is_arithmetic_v<Parameter>) {
      return static_cast<Parameter>(given);
    } else {
      return given;
    }
  }
};

template <class Parameter>
struct Passed<Parameter, Number> : PassedNumber {
  static_assert(is_integer<Parameter>,
                "an extent, a base or a stride needs an integer parameter, or through()");

  explicit Passed(const Number& given) noexcept : PassedNumber(given, largest<Parameter>()) {}

  void enlist(Site& site, int its_place) noexcept {
    place = its_place;
    next = site.numbers;
    site.numbers = this;
  }

  [[nodiscard]] Parameter current() const noexcept { return static_cast<Parameter>(value); }
};

template <class Parameter, class Return, class Int>
struct Passed<Parameter, Converted<Return, Int>> : Passed<Int, Number> {
  static_assert(!std::is_arithmetic_v<Parameter> || std::is_same_v<Parameter, std::decay_t<Return>>,
                "the function of through() must return the type of the kernel's parameter");

  explicit Passed(const Converted<Return, Int>& given) noexcept
      : Passed<Int, Number>(given.number), convert(given.convert) {}

  [[nodiscard]] Parameter current() const { return convert(Passed<Int, Number>::current()); }

  Return (*convert)(Int);
};

/// What a pointer to `Taken` points to, if a tensor of `Data` can be passed as one.
template <class Taken, class Data>
constexpr Pointee pointee_of() noexcept {
  static_assert(std::is_pointer_v<Data>, "the kernel takes a pointer, and this tensor has none");
  using Given = std::remove_pointer_t<Data>;
  static_assert(std::is_const_v<Taken> || !std::is_const_v<Given>,
                "the kernel may write this tensor, but it is const");
  using Element = std::remove_cv_t<Taken>;
  if constexpr (std::is_void_v<Element>) {
    return {Pointee::anything};
  } else if constexpr (std::is_same_v<Element, char>) {
    return {Pointee::bytes};
  } else {
    using Own = std::conditional_t<std::is_void_v<Given>, Element, std::remove_cv_t<Given>>;
    static_assert(std::is_same_v<Own, Element> || sizeof(Own) < sizeof(Element),
                  "the kernel takes another type of element than this tensor has");
    return {Pointee::typed, alignof(Element), sizeof(Element) * 8};
  }
}

template <class Parameter, class Data>
constexpr Pointee pointee_for() noexcept {
  if constexpr (std::is_pointer_v<Parameter>) {
    return pointee_of<std::remove_pointer_t<Parameter>, Data>();
  } else {
    return {};
  }
}

/// Whether a tensor's `Data` is an address, whose alignment can be checked. A handle such as
/// `cl_mem` is a pointer too, but to a type that is incomplete or empty.
template <class Data, class = void>
inline constexpr bool is_address = std::is_same_v<Data, void*> || std::is_same_v<Data, const void*>;
template <class T>
inline constexpr bool
    is_address<T*, std::enable_if_t<sizeof(std::enable_if_t<!std::is_void_v<T>, T>) != 0>> =
        !std::is_empty_v<T>;

template <class Parameter, class Data, std::size_t Rank>
struct Passed<Parameter, TensorArgument<Data, Rank>> : Operand {
  static_assert(std::is_pointer_v<Parameter> || std::is_same_v<Parameter, BoundTensor<Data>>,
                "a tensor needs a pointer or a BoundTensor as its parameter; check the order of "
                "the arguments");

  explicit Passed(const TensorArgument<Data, Rank>& given) noexcept
      : Operand(given.layout, given.walks, Rank, pointee_for<Parameter, Data>()), data(given.data) {
    address = 0;
    if constexpr (std::is_pointer_v<Parameter> || is_address<Data>)
      address = reinterpret_cast<std::uintptr_t>(given.data);
  }

  void enlist(Site& site, int its_place) noexcept {
    place = its_place;
    next = site.tensors;
    site.tensors = this;
    ++site.tensor_count;
  }

  [[nodiscard]] Parameter current() const {
    if constexpr (std::is_pointer_v<Parameter>) {
      const void* first = data;
      if (first != nullptr) first = static_cast<const char*>(first) + bound_offset;
      return static_cast<Parameter>(const_cast<void*>(first));
    } else {
      return {data, {bound_offset, bound_size, bound_remainder}};
    }
  }

  std::conditional_t<std::is_pointer_v<Data>, Data, const Data&> data;
};

}  // namespace detail

DISPATCHPLAN_END_NAMESPACE
