#include "prover.hpp"

#include <map>
#include <utility>
#include <vector>

namespace proof {
namespace {

// The state of one call of `prove`.
struct Search {
  z3::context z3;
  unsigned effort = 0;
  std::string verdict = "proved";
  std::map<std::string, bool> reached;            // For each fact shown, whether an input does.
  std::vector<std::vector<bool>> pending = {{}};  // The outcomes that lead to each unvisited path.
};

// The state of one run of a claim.
struct Path {
  std::vector<bool> outcomes;
  std::size_t forks = 0;
  std::vector<Fact> facts = {};
  std::vector<Number> inputs = {};
  std::map<std::pair<unsigned, unsigned>, Number> quotients = {};
  bool live = true;  // Some input takes this path, and nothing has failed.
};

Search* search = nullptr;
Path* path = nullptr;

void stop(const std::string& verdict) {
  search->verdict = verdict;
  search->pending.clear();
  path->live = false;
}

// Whether some input on this path satisfies `fact`. A seed that leads nowhere is not the last.
bool possible(const std::string& what, const Fact& fact, std::string* example = nullptr) {
  for (unsigned attempt = 0; attempt < 4; ++attempt) {
    z3::solver solver{search->z3, z3::solver::simple{}};
    solver.set("rlimit", search->effort);
    solver.set("random_seed", attempt);
    solver.set("arith.nl.delay", 5U);  // Turn to the complete nonlinear procedure early.
    for (const Fact& known : path->facts) {
      solver.add(known);
    }
    solver.add(fact);
    const z3::check_result answer = solver.check();
    if (answer == z3::unknown) continue;
    if (answer == z3::sat && example != nullptr) {
      for (const Number& input : path->inputs) {
        *example +=
            " " + input.to_string() + "=" + solver.get_model().eval(input, true).to_string();
      }
    }
    return answer == z3::sat;
  }
  stop("unknown: " + what);
  return false;
}

// Before its last given outcome, a path only repeats what an earlier one has settled.
bool is_new() { return path->live && path->forks >= path->outcomes.size(); }

}  // namespace

std::string prove(const std::function<void()>& claim, unsigned effort) {
  Search state;
  state.effort = effort;
  search = &state;
  while (!state.pending.empty()) {
    Path run{state.pending.back()};
    state.pending.pop_back();
    path = &run;
    input("max", 1);
    claim();
    path = nullptr;
  }
  search = nullptr;
  if (state.verdict != "proved") return state.verdict;
  for (const auto& [what, reached] : state.reached) {
    if (!reached) return "vacuous: " + what;
  }
  return state.reached.empty() ? "vacuous: nothing is shown" : "proved";
}

Number type_max() { return search->z3.int_const("max"); }

Number constant(std::uint64_t n) { return search->z3.int_val(n); }

Number input(const std::string& name, int least) {
  Number n = search->z3.int_const(name.c_str());
  path->inputs.push_back(n);
  assume(least <= n && n <= type_max());
  return n;
}

Number size_input(const std::string& name, int least) {
  Number n = input(name, least);
  assume(type_max() == constant(UINT64_MAX) && n <= constant(INT64_MAX));
  return n;
}

// A quotient is a new variable with its defining bounds, which Z3 handles better than its `div`.
Number quotient(const Number& n, const Number& d) {
  const auto known = path->quotients.find({n.id(), d.id()});
  if (known != path->quotients.end()) return known->second;
  show("no division by zero", n >= 0 && d >= 1);
  Number q = search->z3.int_const(("q" + std::to_string(path->quotients.size())).c_str());
  path->facts.push_back(0 <= q && q <= n && q * d <= n && n < q * d + d);
  path->quotients.emplace(std::pair{n.id(), d.id()}, q);
  return q;
}

Number remainder(const Number& n, const Number& d) { return n - quotient(n, d) * d; }

void assume(const Fact& fact) {
  if (is_new() && !possible("a precondition", fact)) path->live = false;
  path->facts.push_back(fact);
}

void assume(bool holds) { assume(search->z3.bool_val(holds)); }

void show(const std::string& what, const Fact& fact) {
  search->reached[what] |= path->live;
  std::string example;
  if (is_new() && possible(what, !fact, &example)) stop("refuted: " + what + " at" + example);
  path->facts.push_back(fact);
}

bool branch(const Fact& fact) {
  if (path->forks == path->outcomes.size()) {
    const bool can_hold = path->live && possible("a branch", fact);
    if (can_hold && possible("a branch", !fact)) {
      search->pending.push_back(path->outcomes);
      search->pending.back().push_back(false);
    }
    path->outcomes.push_back(can_hold);
  }
  const bool holds = path->outcomes[path->forks++];
  path->facts.push_back(holds ? fact : !fact);
  return holds;
}

}  // namespace proof
