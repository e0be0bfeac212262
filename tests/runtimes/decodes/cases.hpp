// The one table of cases that the decodes of every language run. A kernel in each language takes
// the table as an array of words, and fills in the answer of each case.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace decodes {

/// The function that a case calls. The kernels spell these values as numbers. Only the kernels in
/// C++ and WGSL have the gather's map, and OpenCL has no indirect dispatch.
enum Decode : std::uint32_t {
  fold_tile,        ///< Takes id, groups and tiles. Gives idle and, if that is 0, the tile.
  indirect_groups,  ///< Takes tiles and max_groups. Gives the groups.
  loop_trips,       ///< Takes id, groups and tiles. Gives the trips.
  loop_tile,        ///< Takes id, groups and trip. Gives the tile.
  tile_items,       ///< Takes index, tile and extent. Gives first and count.
  gather,           ///< Takes an element and an i32 index. Gives position, row and source.
  gather_i64,       ///< Is like `gather`, but takes the index as a low and a high word.
};

/// A case has this many words: its `Decode`, its arguments from word 1 on, a gather's map from word
/// 12 on, and its answer from word 32 on. A kernel computes one case in each group.
inline constexpr std::uint32_t case_words = 48;

/// Gives the cases of the decodes that a language has. No answer is filled in.
std::vector<std::uint32_t> cases(const std::vector<Decode>& wanted);

/// Describes the first wrong answer in what a kernel made of `cases(wanted)`, or gives "".
std::string first_mistake(const std::vector<Decode>& wanted,
                          const std::vector<std::uint32_t>& answered);

/// Every language has these decodes, but for the indirect dispatch in OpenCL.
inline const std::vector<Decode> of_grids = {fold_tile, indirect_groups, loop_trips, loop_tile,
                                             tile_items};

/// C++ and WGSL have these decodes.
inline const std::vector<Decode> all = {fold_tile,  indirect_groups, loop_trips, loop_tile,
                                        tile_items, gather,          gather_i64};

}  // namespace decodes
