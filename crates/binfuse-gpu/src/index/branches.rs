//! Plans the branches of an index.

use std::iter::successors;

use super::cells::Cells;
use super::sample::Sample;
use super::{FORKS, LEAF_EDGES, NODE_WORDS, PREFIX_BITS, SHIFT_BITS};

/// A fork's children, and how many forks a search may pass.
const MOST_FORK_CHILDREN: usize = 256;
const MOST_FORK_DEPTH: usize = 4;

/// A position, which is a cell and a prefix, fits one word.
const MOST_LEAVES_PER_BRANCH: usize = 1 << (u32::BITS - PREFIX_BITS);

/// A branch is cut finer until its leaves place all but one edge in this many. Stricter bounds
/// cost more in cache misses than they save in searches.
const EDGES_PER_UNPLACED_EDGE: usize = 12;

/// With more random edges to a leaf than this, on average, more than that share go unplaced.
const MOST_MEAN_EDGES: f64 = 5.0;

/// How far edges are taken to lie beyond the outer samples, in gaps between samples.
const MARGIN_GAPS: u64 = 4;

type Node = [u32; NODE_WORDS];

/// The edges that lie between two keys.
#[derive(Clone, Copy)]
struct Edges<'a> {
    bounds: [u64; 2],
    /// The samples among them, and how many come earlier.
    keys: &'a [u64],
    earlier: usize,
    /// About how many they are.
    count: usize,
}

struct Planner<'a> {
    sample: &'a Sample,
    branches: Vec<Node>,
    /// They are numbered in the order of their keys.
    leaves: usize,
}

/// The words of the root's branches, one per bucket, and of all under them, and the number of
/// leaves: one each, and at most `spare` more nodes.
pub fn plan(buckets: Cells, sample: &Sample, spare: usize) -> (Vec<u32>, usize) {
    let mut planner = Planner {
        sample,
        branches: Vec::new(),
        leaves: 0,
    };
    planner.add_branches(buckets, &sample.keys, 0, spare, 0);
    let first_leaf = planner.branches.len() as u32;
    for [.., link] in &mut planner.branches {
        if *link < FORKS {
            *link += first_leaf << SHIFT_BITS;
        }
    }
    (planner.branches.into_flattened(), planner.leaves)
}

impl Planner<'_> {
    /// Adds a branch for each cell, and then all that lies under them: a leaf each, and at most
    /// `spare` more nodes, which they share by their numbers of edges.
    fn add_branches(
        &mut self,
        cells: Cells,
        keys: &[u64],
        earlier: usize,
        spare: usize,
        depth: usize,
    ) {
        let edges = |(cell, (before, keys)): (usize, (usize, _))| {
            let (bounds, earlier, keys): (_, _, &[u64]) =
                (cells.bounds(cell), earlier + before, keys);
            let end = (self.sample).rank(bounds[1].saturating_add(1), earlier + keys.len());
            let count = end.saturating_sub(self.sample.rank(bounds[0], earlier));
            Edges {
                bounds,
                keys,
                earlier,
                count: count.max(keys.len()),
            }
        };
        let all: Vec<_> = cells.split(keys).enumerate().map(edges).collect();
        let total: u64 = all.iter().map(|edges| edges.count as u64).sum();
        let first = self.branches.len();
        self.branches.resize(first + all.len(), Node::default());
        for (cell, edges) in all.into_iter().enumerate() {
            let share = (edges.count as u64 * spare as u64 / total.max(1)) as usize;
            self.branches[first + cell] = self.branch(edges, 1 + share, depth);
        }
    }

    /// Adds at most `room` nodes for these edges, and returns the branch that leads to them.
    fn branch(&mut self, edges: Edges, room: usize, depth: usize) -> Node {
        if edges.count == 0 {
            // All keys are clamped into one leaf.
            self.leaves += 1;
            return [0, 0, 0, (self.leaves as u32 - 1) << SHIFT_BITS];
        }
        let [lowest, highest] = self.span(edges);
        let cut = |count: usize| Cells::at_most(count, lowest, highest);
        let most = room.min(edges.count + 1).min(MOST_LEAVES_PER_BRANCH);
        let fewest = (2 * edges.count / LEAF_EDGES + 1).min(most);
        let counts = successors(Some(fewest), |count| {
            (*count < most).then(|| most.min(2 * count))
        });
        let fitting = counts
            .map(cut)
            .find(|cells| self.places_most(*cells, edges));
        let children = MOST_FORK_CHILDREN.min(2 * edges.keys.len()).min(room / 4);
        let forks = fitting.is_none() && depth < MOST_FORK_DEPTH && children > 2;
        let cells = fitting.unwrap_or_else(|| cut(if forks { children } else { most }));

        let link = if forks {
            let first_child = self.branches.len() as u32;
            let spare = room - 2 * cells.count();
            self.add_branches(cells, edges.keys, edges.earlier, spare, depth + 1);
            FORKS | first_child << SHIFT_BITS
        } else {
            self.leaves += cells.count();
            ((self.leaves - cells.count()) as u32) << SHIFT_BITS
        };
        let last_position = cells.position(highest) as u32;
        [
            lowest as u32,
            (lowest >> 32) as u32,
            last_position,
            link | cells.shift,
        ]
    }

    /// The keys for a branch to cut. The kernel clamps keys to them, so they should end above the
    /// last edge.
    fn span(&self, Edges { bounds, keys, .. }: Edges) -> [u64; 2] {
        let [first, last] = [keys.first(), keys.last()].map(|key| key.copied().unwrap_or(0));
        if self.sample.step == 1 {
            // A margin of two prefixes or more keeps clamped keys from tying with the outer edges.
            let margin = ((last - first) >> (PREFIX_BITS - 2)) + 1;
            return [first.saturating_sub(margin), last.saturating_add(margin)];
        }
        let [lowest, highest] = match *keys {
            [_, second, ..] => {
                let margin = |gap: u64| gap.saturating_add(1).saturating_mul(MARGIN_GAPS);
                [
                    first.saturating_sub(margin(second - first)),
                    last.saturating_add(margin(last - keys[keys.len() - 2])),
                ]
            }
            _ => bounds,
        };
        [
            lowest.max(bounds[0]),
            highest.min(bounds[1]).saturating_add(1),
        ]
    }

    /// Whether leaves of this width would spare most searches a look at the keys. In a cell one
    /// key wide, no edge is below another.
    fn places_most(&self, cells: Cells, Edges { keys, count, .. }: Edges) -> bool {
        if cells.shift == 0 {
            return true;
        }
        let unplaced: usize = if self.sample.step == 1 {
            let ties = |pair: &&[u64]| {
                cells.dropped_bits() > 0 && cells.position(pair[0]) == cells.position(pair[1])
            };
            let unplaced = |cell: &[u64]| match cell.len() > LEAF_EDGES {
                true => cell.len(),
                false => cell.windows(2).filter(ties).count(),
            };
            let shared = keys.chunk_by(|a, b| cells.of(*a) == cells.of(*b));
            shared.map(unplaced).sum()
        } else if count as f64 > MOST_MEAN_EDGES * cells.count() as f64 {
            return false;
        } else {
            let least_gap =
                (1_u64 << cells.shift) as f64 * self.sample.step as f64 / MOST_MEAN_EDGES;
            let is_dense = |pair: &&[u64]| pair[1] - pair[0] < least_gap as u64;
            keys.windows(2).filter(is_dense).count()
        };
        unplaced * EDGES_PER_UNPLACED_EDGE <= keys.len()
    }
}

/// Cells as leaves.
impl Cells {
    /// The low bits of a key that a leaf has no room for.
    fn dropped_bits(self) -> u32 {
        self.shift.saturating_sub(PREFIX_BITS)
    }

    /// A key's cell, followed by its prefix.
    fn position(self, key: u64) -> u64 {
        (key - self.lowest) >> self.dropped_bits()
    }
}
