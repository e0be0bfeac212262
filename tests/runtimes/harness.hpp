// What the shared checks need from a runtime. Each API's file defines `live_limits` and `run`, with
// the two kernels in its own language on the library's decodes, and adds the checks of its own.
#pragma once

#include <gtest/gtest.h>

#include <tuple>
#include <vector>

#include "cases.hpp"
#include "common.hpp"

/// Both kernels work on one buffer of 32-bit words, at the offsets in their arguments.
enum class Kernel {
  count,    ///< Adds 1 atomically to the word of each item.
  row_max,  ///< Writes the maximum of each tile of up to 192 floats, padded with `fill`.
};

inline const char* name_of(Kernel kernel) { return kernel == Kernel::count ? "count" : "row_max"; }

/// A kernel and its group size, for APIs that compile the size in.
using PipelineKey = std::tuple<Kernel, uint32_t, uint32_t, uint32_t>;

/// The shader languages lay this out alike: a scalar after each triple.
template <class Index>
struct Arguments {
  dp::Xyz<Index> tiles;
  Index oversize = 0;
  dp::Xyz<Index> tile;
  Index offset = 0;
  dp::Xyz<Index> extent;
  Index row_stride = 0;
  Index plane_stride = 0;
  Index output_offset = 0;
  Index output_stride = 0;
  uint32_t fill = 0;

  explicit Arguments(const dp::Launch& launch)
      : tiles(dp::as_index<Index>(launch.tiles)),
        oversize(launch.oversize),
        tile(dp::as_index<Index>(launch.tile)),
        extent(dp::as_index<Index>(launch.extent)) {}
};
static_assert(sizeof(Arguments<uint32_t>) == 64 && dp::Loop == 7 && dp::Fold == 8);

struct Call {
  dp::Launch launch;
  Arguments<uint32_t> arguments{launch};
};

using Words = std::vector<uint32_t>;

/// The limits of the device. Throws `NoDriver` if there is none.
dp::Limits live_limits();

/// Makes the calls in order on a buffer that starts as `words`, and returns what it holds then.
/// Throws if the API reports an error.
Words run(Kernel kernel, const std::vector<Call>& calls, Words words);

/// The API's complaint about a launch that no planner made, which has no items; "" if it has none.
std::string rejection_of(dp::Xyz<uint32_t> groups, dp::Xyz<uint32_t> group_size);

/// The text of a file in tests/runtimes/decodes.
std::string decodes_source(const char* name);

/// Runs the table of cases for the `wanted` decodes. `answer(words, groups)` launches a language's
/// kernel on the words, in so many groups of one thread.
template <class Answer>
void expect_answers(const std::vector<decodes::Decode>& wanted, const Answer& answer) {
  Words words = decodes::cases(wanted);
  answer(words, static_cast<uint32_t>(words.size() / decodes::case_words));
  EXPECT_EQ(decodes::first_mistake(wanted, words), "");
}

/// Expects that the device allows all that `preset` does.
void expect_at_least(const dp::Limits& preset);
