// Runs the library's own templates on a symbolic integer, and asks Z3 about every path.
//
// A claim is a function without branches of its own. It takes inputs, assumes a precondition, calls
// a template on `Int`, and shows facts about the result. Each comparison of two `Int` forks: the
// claim is run again from the start for every outcome that is possible. Each operation must stay
// within 0 and the type's maximum, and may not divide by zero. Facts are written on `Number`, which
// has no bounds, so a specification cannot wrap.
#pragma once

#include <z3++.h>

#include <cstdint>
#include <functional>
#include <string>

namespace proof {

using Number = z3::expr;
using Fact = z3::expr;

/// Gives "proved", or the first of "refuted: WHAT", "unknown: WHAT" and "vacuous: WHAT". A
/// refutation is followed by " at " and its inputs. `effort` bounds each query in Z3's steps, so
/// the verdict does not depend on the machine's speed.
std::string prove(const std::function<void()>& claim, unsigned effort = 1000000);

inline std::string without_inputs(const std::string& verdict) {
  return verdict.substr(0, verdict.find(" at max="));
}

/// The maximum of `Int`. Unless a claim assumes more, it is any positive number.
Number type_max();

Number constant(std::uint64_t n);

/// Any number from `least` to `type_max()`.
Number input(const std::string& name, int least = 0);

/// Any number from `least` to 2^63 - 1. It makes `Int` a `uint64_t`.
Number size_input(const std::string& name, int least = 0);

/// n / d and n % d, for n >= 0 and d >= 1.
Number quotient(const Number& n, const Number& d);
Number remainder(const Number& n, const Number& d);

/// Narrows the inputs, from here on.
void assume(const Fact& fact);
void assume(bool holds);

/// Proves a fact, which later ones may build on. Some input must reach it.
void show(const std::string& what, const Fact& fact);

/// Whether `fact` holds on this path; the other outcome gets a path of its own.
bool branch(const Fact& fact);

/// An integer type with values from 0 to `type_max()`. It stands for a signed type too, since no
/// result may be negative.
class Int {
 public:
  Int(std::uint64_t n) : Int(constant(n)) {}

  Int(const Number& n) : value_(n) { show("no wrap", 0 <= n && n <= type_max()); }

  const Number& operator*() const { return value_; }

  friend Int operator+(const Int& a, const Int& b) { return *a + *b; }
  friend Int operator-(const Int& a, const Int& b) { return *a - *b; }
  friend Int operator*(const Int& a, const Int& b) { return *a * *b; }
  friend Int operator/(const Int& a, const Int& b) { return quotient(*a, *b); }
  friend Int operator%(const Int& a, const Int& b) { return remainder(*a, *b); }

  friend bool operator==(const Int& a, const Int& b) { return branch(*a == *b); }
  friend bool operator<(const Int& a, const Int& b) { return branch(*a < *b); }
  friend bool operator!=(const Int& a, const Int& b) { return !(a == b); }
  friend bool operator>(const Int& a, const Int& b) { return b < a; }
  friend bool operator<=(const Int& a, const Int& b) { return !(b < a); }
  friend bool operator>=(const Int& a, const Int& b) { return !(a < b); }

 private:
  Number value_;
};

}  // namespace proof

/// That a planted fault is caught, and by which fact.
#define EXPECT_REFUTED(verdict, what) \
  EXPECT_EQ(proof::without_inputs(verdict), std::string{"refuted: "} + (what))
