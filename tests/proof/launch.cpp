// The claims about tiles, clusters, folds, loops, splits and offsets. Either `type_max()` or an
// input `max_index` is any positive number, so they hold for every index type.
#include <gtest/gtest.h>

#include <dispatchplan/launch/decode.hpp>
#include <dispatchplan/launch/dispatch.hpp>
#include <dispatchplan/launch/grid.hpp>
#include <dispatchplan/launch/split.hpp>

#include "prover.hpp"

namespace proof {
namespace {

namespace dp = dispatchplan;
using Point = dp::Xyz<Int>;

Point point_input(const std::string& name, int least) {
  return {input(name + ".x", least), input(name + ".y", least), input(name + ".z", least)};
}

Number volume(const Point& box) { return *box.x * *box.y * *box.z; }
Fact inside(const Point& p, const Point& box) {
  return *p.x < *box.x && *p.y < *box.y && *p.z < *box.z;
}
Fact at_most(const Point& p, const Point& box) {
  return *p.x <= *box.x && *p.y <= *box.y && *p.z <= *box.z;
}
Fact same(const Point& a, const Point& b) { return *a.x == *b.x && *a.y == *b.y && *a.z == *b.z; }

/// The place of a point in a box, with x fastest.
Number flat(const Point& p, const Point& box) { return *p.x + *box.x * (*p.y + *box.y * *p.z); }

using Pairwise = Point (*)(const Point&, const Point&);

std::string is_cover(Pairwise cover) {
  return prove([&] {
    const Point all = point_input("all", 0);
    const Point each = point_input("each", 1);
    const Point parts = cover(all, each);
    for (int axis = 0; axis < 3; ++axis) {
      show("they are enough", *parts[axis] * *each[axis] >= *all[axis]);
      show("one less is not", (*parts[axis] - 1) * *each[axis] < *all[axis]);
    }
  });
}

// The fast path runs this template on `uint32_t`, and the full rules on `uint64_t`.
TEST(Tiles, CoverRoundsUpOnEachAxis) {
  EXPECT_EQ(is_cover(dp::detail::cover<Int>), "proved");
  const auto by_sum = [](const Point& all, const Point& each) {
    return Point{(all.x + each.x - 1) / each.x};
  };
  EXPECT_REFUTED(is_cover(by_sum), "no wrap");
  const auto wrong_axis = [](const Point& all, const Point& each) {
    return dp::detail::cover(all, {each.x, each.y, each.y});
  };
  EXPECT_REFUTED(is_cover(wrong_axis), "they are enough");
}

std::string rounds_to_clusters(Pairwise round) {
  return prove([&] {
    const auto sizes = [](const std::string& name) {
      return Point{size_input(name + ".x", 1), size_input(name + ".y", 1),
                   size_input(name + ".z", 1)};
    };
    const Point tiles = sizes("tiles");
    const Point cluster = sizes("cluster");
    const Point groups = round(tiles, cluster);
    const Point clusters = dp::detail::cover(tiles, cluster);
    for (int axis = 0; axis < 3; ++axis) {
      show("each tile has a group", *groups[axis] >= *tiles[axis]);
      show("less than a cluster is idle", *groups[axis] - *tiles[axis] < *cluster[axis]);
      show("the clusters are whole", *groups[axis] == *clusters[axis] * *cluster[axis]);
    }
  });
}

TEST(Clusters, TilesAreRoundedUpToWholeOnes) {
  const auto shipped = [](const Point& tiles, const Point& cluster) {
    return dp::detail::groups_of(dp::detail::cover(tiles, cluster), cluster);
  };
  EXPECT_EQ(rounds_to_clusters(shipped), "proved");
  EXPECT_REFUTED(rounds_to_clusters([](const Point& tiles, const Point&) { return tiles; }),
                 "the clusters are whole");
  EXPECT_REFUTED(rounds_to_clusters(dp::detail::cover<Int>), "each tile has a group");
}

std::string is_most_clusters(Pairwise clusters_within) {
  return prove([&] {
    const Point limit = point_input("limit", 1);
    const Point cluster = point_input("cluster", 1);
    const Point most = clusters_within(limit, cluster);
    const Point groups = dp::detail::groups_of(most, cluster);
    for (int axis = 0; axis < 3; ++axis) {
      show("there is a cluster", *most[axis] >= 1);
      show("they fit if one does",
           *groups[axis] <= *limit[axis] || (*most[axis] == 1 && *cluster[axis] > *limit[axis]));
      show("one more does not", *groups[axis] + *cluster[axis] > *limit[axis]);
    }
  });
}

TEST(Clusters, TheMostOnEachAxisFit) {
  EXPECT_EQ(is_most_clusters(dp::detail::clusters_within<Int>), "proved");
  const auto maybe_none = [](const Point& limit, const Point& cluster) {
    return Point{limit.x / cluster.x, limit.y / cluster.y, limit.z / cluster.z};
  };
  EXPECT_REFUTED(is_most_clusters(maybe_none), "there is a cluster");
}

// `fold_groups` and `cap_groups` are proved below to stay within their limits, and a fold to have
// enough. This carries those facts from clusters over to groups.
std::string scales(Pairwise groups_of) {
  return prove([&] {
    const Point cluster = point_input("cluster", 1);
    const Point limit = point_input("limit", 1);
    const Point clusters = point_input("clusters", 1);
    const Point most = dp::detail::clusters_within(limit, cluster);
    assume(at_most(cluster, limit) && at_most(clusters, most));
    const Point groups = groups_of(clusters, cluster);
    show("the groups are within the limits", at_most(groups, limit));
    show("their count is that of the clusters' groups",
         volume(groups) == volume(clusters) * volume(cluster));
    const Number total = input("total");
    show("a cap on clusters keeps the total",
         implies(volume(clusters) <= quotient(total, volume(cluster)), volume(groups) <= total));
  });
}

TEST(Clusters, LegalClustersMakeLegalGroups) {
  EXPECT_EQ(scales(dp::detail::groups_of<Int>), "proved");
  const auto fold_is_enough = [] {
    const Point tiles = point_input("tiles", 1);
    const Point cluster = point_input("cluster", 1);
    const Point needed = dp::detail::cover(tiles, cluster);
    const Number folded = input("folded");
    const Number layer = *needed.x * *cluster.x * *needed.y * *cluster.y;
    show("x has room", *needed.x * *cluster.x >= *tiles.x);
    show("y has room", *needed.y * *cluster.y >= *tiles.y);
    show("z has room", *needed.z * *cluster.z >= *tiles.z);
    show("a layer has room", layer >= *tiles.x * *tiles.y);
    show("the clusters have room", volume(needed) * volume(cluster) >= volume(tiles));
    assume(folded >= volume(needed));
    show("as many in a fold have room", folded * volume(cluster) >= volume(tiles));
  };
  EXPECT_EQ(prove(fold_is_enough), "proved");
  const auto only_x = [](const Point& clusters, const Point& cluster) {
    return dp::detail::groups_of(clusters, {cluster.x, 1, 1});
  };
  EXPECT_REFUTED(scales(only_x), "their count is that of the clusters' groups");
}

std::string spreads(Point (*fold)(Int, const Point&)) {
  return prove([&] {
    const Number count = input("count", 1);
    const Point most = point_input("most", 1);
    assume(2 * count <= type_max() && count <= volume(most));
    const Point groups = fold(count, most);
    for (int axis = 0; axis < 3; ++axis) {
      show("it is within the limits", 1 <= *groups[axis] && *groups[axis] <= *most[axis]);
    }
    show("there are enough groups", volume(groups) >= count);
    show("fewer than y * z are idle", volume(groups) - count < *groups.y * *groups.z);
    show("fewer than half are idle", volume(groups) < 2 * count);
  });
}

TEST(Fold, GroupsAreEnoughAndLegal) {
  EXPECT_EQ(spreads(dp::detail::fold_groups<Int>), "proved");
  const auto never_z = [](Int count, const Point& most) {
    const Int rows = dp::detail::divide_up(count, most.x);
    return Point{dp::detail::divide_up(count, rows), rows};
  };
  EXPECT_REFUTED(spreads(never_z), "it is within the limits");
}

// With the next claim, this makes a fold exact: both sides number their box 0, 1, 2 and so on, and
// the group of number n computes the tile of number n.
TEST(Fold, FlatNumbersAreOneToOne) {
  const auto distinct = [] {
    const Point box = point_input("box", 1);
    const Point a = point_input("a", 0);
    const Point b = point_input("b", 0);
    assume(inside(a, box) && inside(b, box));
    show("a number is below the volume", flat(a, box) < volume(box));
    assume(flat(a, box) == flat(b, box));
    show("it has one row", *a.y + *box.y * *a.z == *b.y + *box.y * *b.z);
    show("it has one point", same(a, b));
  };
  const auto complete = [] {
    const Point box = point_input("box", 1);
    const Int n = input("n");
    assume(*n < volume(box));
    const Point p = {n % box.x, n / box.x % box.y, n / box.x / box.y};
    show("each number has a point", inside(p, box) && flat(p, box) == *n);
  };
  EXPECT_EQ(prove(distinct), "proved");
  EXPECT_EQ(prove(complete), "proved");
}

using Decode = dp::FoldedTile<Int> (*)(const Point& id, const Point& groups, const Point& tiles);

std::string keeps_numbers(Decode decode) {
  return prove([&] {
    const Point id = point_input("id", 0);
    const Point groups = point_input("groups", 1);
    const Point tiles = point_input("tiles", 1);
    assume(inside(id, groups));
    assume(volume(tiles) <= type_max() && volume(groups) - 1 <= type_max());
    const auto [idle, tile] = decode(id, groups, tiles);
    const Fact has_work = flat(id, groups) < volume(tiles);
    show("just the surplus is idle", idle ? !has_work : has_work);
    assume(!idle);
    show("the tile exists", inside(tile, tiles));
    show("it has the group's number", flat(tile, tiles) == flat(id, groups));
  });
}

TEST(Fold, GroupNComputesTileN) {
  EXPECT_EQ(keeps_numbers(dp::fold_tile<Int>), "proved");
  const auto never_idle = [](const Point& id, const Point& groups, const Point& tiles) {
    return dp::FoldedTile<Int>{false, dp::fold_tile(id, groups, tiles).tile};
  };
  EXPECT_REFUTED(keeps_numbers(never_idle), "just the surplus is idle");
}

std::string loops_once(Int (*trips_of)(Int id, Int groups, Int tiles)) {
  return prove([&] {
    const Number tiles = input("tiles", 1);
    const Number groups = input("groups", 1);
    const Number id = input("id");
    const Number trip = input("trip");
    const Number tile = input("tile");
    assume(id < groups && tile < tiles);
    const Fact is_owner = id == remainder(tile, groups) && trip == quotient(tile, groups);
    const Number trips = *trips_of(id, groups, tiles);
    show("the trip of each tile is made", implies(is_owner, trip < trips));
    assume(trip < trips);
    const Number computed = *dp::loop_tile<Int>(id, groups, trip);
    show("each trip has a tile", computed < tiles);
    show("a tile has that trip alone", (computed == tile) == is_owner);
  });
}

TEST(Loop, EachTileHasOneTrip) {
  EXPECT_EQ(loops_once(dp::loop_trips<Int>), "proved");
  EXPECT_REFUTED(loops_once([](Int /*id*/, Int groups, Int tiles) { return tiles / groups; }),
                 "the trip of each tile is made");
  const auto by_stride = [](Int id, Int groups, Int tiles) {
    return id < tiles ? (tiles - id - 1 + groups) / groups : Int{0};
  };
  EXPECT_REFUTED(loops_once(by_stride), "no wrap");
}

using Cap = Point (*)(Point tiles, const Point& most, Int total, dp::Oversize axes);

std::string caps(Cap cap, dp::Oversize axes) {
  return prove([&] {
    const Point tiles = point_input("tiles", 1);
    const Point most = point_input("most", 1);
    const Number total = input("total");
    const Point groups = cap(tiles, most, total, axes);
    Number fixed = constant(1);
    for (int axis = 0; axis < 3; ++axis) {
      const bool loops = (axes >> axis & 1) != 0;
      const Number& count = *groups[axis];
      show("looping axes are legal, and others stay",
           loops ? 1 <= count && count <= *most[axis] && count <= *tiles[axis]
                 : count == *tiles[axis]);
      fixed = loops ? fixed : fixed * count;
    }
    assume(fixed <= total);
    show("the total is legal", volume(groups) <= total);
    for (int axis = 0; axis < 3; ++axis) {
      const Number& count = *groups[axis];
      const Number others = *groups[(axis + 1) % 3] * *groups[(axis + 2) % 3];
      show("no axis has room for one more",
           count == *tiles[axis] || count == *most[axis] || (count + 1) * others > total);
    }
  });
}

TEST(Loop, GroupsAreLegal) {
  for (int axes = dp::Refuse; axes <= dp::Loop; ++axes) {
    EXPECT_EQ(caps(dp::detail::cap_groups<Int>, static_cast<dp::Oversize>(axes)), "proved") << axes;
  }
  const auto no_total = [](Point tiles, const Point& most, Int /*total*/, dp::Oversize axes) {
    return dp::detail::cap_groups<Int>(std::move(tiles), most, type_max(), axes);
  };
  EXPECT_REFUTED(caps(no_total, dp::LoopX), "the total is legal");
}

using Fewer = Point (*)(const Point& tiles, const Point& groups, dp::Oversize oversize);

// A short piece has no more tiles on any axis than a full one. So it has no more in all than a full
// fold has groups, and no more than the groups on an axis that neither folds nor loops.
std::string stays_legal(Fewer fewer, dp::Oversize oversize) {
  return prove([&] {
    const Point tiles = point_input("tiles", 1);
    const Point full = point_input("full", 1);
    if (oversize == dp::Fold)
      assume(volume(tiles) <= volume(full) && 2 * volume(tiles) <= type_max());
    const Point groups = fewer(tiles, full, oversize);
    for (int axis = 0; axis < 3; ++axis) {
      const Number& count = *groups[axis];
      show("no axis grows", 1 <= count && count <= *full[axis]);
      if (oversize == dp::Fold) continue;
      show("an axis has its tiles, or stays",
           count == ite(*tiles[axis] <= *full[axis], *tiles[axis], *full[axis]));
    }
    if (oversize == dp::Fold) show("there are enough groups", volume(groups) >= volume(tiles));
  });
}

TEST(Pieces, AShortOneStaysLegal) {
  for (int oversize = dp::Refuse; oversize <= dp::Split; ++oversize) {
    EXPECT_EQ(stays_legal(dp::detail::groups_within<Int>, static_cast<dp::Oversize>(oversize)),
              "proved")
        << oversize;
  }
  const auto never_folds = [](const Point& tiles, const Point& full, dp::Oversize /*oversize*/) {
    return dp::detail::groups_within(tiles, full, dp::Loop);
  };
  EXPECT_REFUTED(stays_legal(never_folds, dp::Fold), "there are enough groups");
  const auto one_each = [](const Point& tiles, const Point&, dp::Oversize) { return tiles; };
  EXPECT_REFUTED(stays_legal(one_each, dp::Loop), "no axis grows");
}

using LoopReach = Int (*)(Int tiles, Int groups, Int tile);

// The kernel is the usual `for (i = id * tile + lane; i < end; i += groups * tile)`, whose end is
// the extent or the padded one.
std::string increments_fit(LoopReach reach) {
  return prove([&] {
    const Number tiles = input("tiles", 1);
    const Number groups = input("groups", 1);
    const Number tile = input("tile", 1);
    const Number max_index = input("max_index", 1);
    assume((tiles + groups) * tile <= type_max());
    assume(*reach(tiles, groups, tile) <= max_index);
    const Number id = input("id");
    const Number lane = input("lane");
    const Number i = input("i");
    assume(id < groups && lane < tile && i < tiles * tile);
    show("the first counter and the stride fit",
         id * tile + lane <= max_index && groups * tile <= max_index);
    show("each increment fits", i + groups * tile <= max_index);
  });
}

TEST(Loop, TheLastIncrementFitsTheIndex) {
  EXPECT_EQ(increments_fit(dp::detail::loop_reach<Int>), "proved");
  const auto no_increment = [](Int tiles, Int groups, Int tile) {
    return dp::detail::larger(tiles, groups) * tile;
  };
  EXPECT_REFUTED(increments_fit(no_increment), "each increment fits");
}

std::string is_most_looping(Int (*most_groups)(Int tiles, Int tile, Int max_index)) {
  return prove([&] {
    const Number tiles = input("tiles", 1);
    const Number groups = input("groups", 1);
    const Number tile = input("tile", 1);
    const Number max_index = input("max_index", 1);
    assume(tiles * tile <= max_index && (tiles + groups) * tile <= type_max());
    const Number most = *most_groups(tiles, tile, max_index);
    const Number reach = *dp::detail::loop_reach<Int>(tiles, groups, tile);
    show("the cap is exact", (groups <= most) == (reach <= max_index));
  });
}

TEST(Loop, TheCapOnGroupsAgreesWithTheGuard) {
  EXPECT_EQ(is_most_looping(dp::detail::most_looping_groups<Int>), "proved");
  EXPECT_REFUTED(is_most_looping([](Int /*tiles*/, Int tile, Int last) { return last / tile; }),
                 "the cap is exact");
}

using SpanOf = Int (*)(const Point& part, const Point& whole);

// The guard runs this template on `Size`, whose overflow is refused. Since nothing wraps here while
// the count is within the type, that refusal is never needless.
std::string counts_offsets(SpanOf span_of) {
  return prove([&] {
    const Point part = point_input("part", 1);
    const Point whole = point_input("whole", 1);
    assume(at_most(part, whole));
    const Number count = flat({part.x - 1, part.y - 1, part.z - 1}, whole) + 1;
    assume(count <= type_max());
    const Number span = *span_of(part, whole);
    show("it is one more than the last offset", span == count);
    show("for the whole job it is the volume", implies(same(part, whole), span == volume(whole)));
  });
}

TEST(Offsets, TheSpanCountsThroughTheLastOne) {
  EXPECT_EQ(counts_offsets(dp::detail::dense_span<Int>), "proved");
  const auto own_strides = [](const Point& part, const Point& /*whole*/) {
    return dp::detail::dense_span(part, part);
  };
  EXPECT_REFUTED(counts_offsets(own_strides), "it is one more than the last offset");
  const auto last_offset = [](const Point& part, const Point& whole) {
    return dp::detail::dense_span(part, whole) - 1;
  };
  EXPECT_REFUTED(counts_offsets(last_offset), "it is one more than the last offset");
}

// Here `Int` is the kernel's type, and the host has found that the span fits it. The kernel's width
// and height may be the true or the padded ones. A short piece has only some of these threads.
std::string offsets_fit(Pairwise padded) {
  return prove([&] {
    const Point tiles = point_input("tiles", 1);
    const Point tile = point_input("tile", 1);
    const Point whole = point_input("whole", 1);
    const Point id = point_input("id", 0);
    const Point lane = point_input("lane", 0);
    const Point shape = point_input("shape", 1);
    for (int axis = 0; axis < 3; ++axis) {
      assume(*tiles[axis] * *tile[axis] <= *whole[axis]);
    }
    assume(inside(id, tiles) && inside(lane, tile) && at_most(shape, whole));
    const Point part = padded(tiles, tile);
    const Point last = {part.x - 1, part.y - 1, part.z - 1};
    assume(flat(last, whole) + 1 <= type_max());
    const auto coordinate = [&](int axis) {
      Int at = id[axis] * tile[axis] + lane[axis];
      show("a thread is within the part", *at <= *last[axis]);
      return at;
    };
    const Point at = {coordinate(0), coordinate(1), coordinate(2)};
    show("so is its layer", *at.z * *shape.y <= *last.z * *whole.y);
    show("so is its row",
         (*at.z * *shape.y + *at.y) * *shape.x <= (*last.z * *whole.y + *last.y) * *whole.x);
    const Int offset = (at.z * shape.y + at.y) * shape.x + at.x;
    show("the offsets can be counted", *offset + 1 <= type_max());
  });
}

TEST(Offsets, NoThreadWrapsIfThePaddedSpanFits) {
  EXPECT_EQ(offsets_fit(dp::detail::groups_of<Int>), "proved");
  const auto no_padding = [](const Point& tiles, const Point& tile) {
    return Point{(tiles.x - 1) * tile.x + 1, tiles.y * tile.y, tiles.z * tile.z};
  };
  EXPECT_REFUTED(offsets_fit(no_padding), "a thread is within the part");
}

std::string splits(Int (*most_tiles)(Int tile, Int max_index, bool loops), bool loops) {
  return prove([&] {
    const Number extent = size_input("extent", 1);
    const Number tile = size_input("tile", 1);
    const Number max_index = size_input("max_index", 1);
    assume((loops ? 2 : 1) * tile <= max_index);
    const Number most = *most_tiles(tile, max_index, loops);
    show("a launch has room for a tile", most >= 1);

    // The limits of the device, the offsets and the alignment only shorten a box.
    const Number box = input("box", 1);
    assume(box <= most && box <= *dp::detail::divide_up<Int>(extent, tile));
    const Number boxes = *dp::detail::split_count<Int>(extent, tile, box);
    show("the boxes are the parts of `nth_span`",
         boxes * (box * tile) >= extent && (boxes - 1) * (box * tile) < extent);

    const Number i = input("i");
    assume(i < boxes);
    const Int items = dp::detail::split_items<Int>(extent, tile, box, i).count;
    const Number tiles = *dp::detail::divide_up<Int>(items, tile);
    show("a launch has 1 to `box` tiles", 1 <= tiles && tiles <= box);
    show("its last padded coordinate fits the index", tiles * tile - 1 <= max_index);
    show("so does the count of its padded items", tiles * tile <= max_index);
    if (loops) show("a loop has room for a group for each tile", 2 * tiles * tile <= max_index);
  });
}

TEST(Split, LaunchesCoverTheExtentWithinTheIndex) {
  EXPECT_EQ(splits(dp::detail::indexable_tiles<Int>, false), "proved");
  EXPECT_EQ(splits(dp::detail::indexable_tiles<Int>, true), "proved");
  // In an `int`, this allows exactly 2^31 items, of which each has a coordinate.
  const auto one_more = [](Int tile, Int last, bool /*loops*/) { return (last + 1) / tile; };
  EXPECT_REFUTED(splits(one_more, false), "so does the count of its padded items");
  const auto no_padding = [](Int tile, Int last, bool /*loops*/) {
    return dp::detail::divide_up(last, tile);
  };
  EXPECT_REFUTED(splits(no_padding, false), "its last padded coordinate fits the index");
  const auto no_increment = [](Int tile, Int last, bool /*loops*/) { return last / tile; };
  EXPECT_REFUTED(splits(no_increment, true), "a loop has room for a group for each tile");
}

}  // namespace
}  // namespace proof
