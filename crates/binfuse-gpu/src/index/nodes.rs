//! Builds the branches and leaves of an index.

use std::iter::successors;

use super::cells::Cells;
use super::{
    CROWDED, FIELD_BITS, FIELDS_PER_WORD, FORKS, LEAF_EDGES, NODE_WORDS, PREFIX_BITS, SHIFT_BITS,
    split,
};

/// A fork's children, and how many forks a search may pass.
const MOST_FORK_CHILDREN: usize = 256;
const MOST_FORK_DEPTH: usize = 4;

/// A position, which is a cell and a prefix, fits one word.
const MOST_LEAVES_PER_BRANCH: usize = 1 << (u32::BITS - PREFIX_BITS);

/// A branch is cut finer until its leaves place all but one edge in this many. Stricter bounds
/// cost more in cache misses than they save in searches.
const EDGES_PER_UNPLACED_EDGE: usize = 12;

type Node = [u32; NODE_WORDS];

/// Consecutive edges of the table.
#[derive(Clone, Copy)]
struct Edges<'a> {
    before: usize,
    keys: &'a [u64],
}

/// The root's branches, one per bucket, and all under them: a leaf each and at most `spare` more.
pub fn build(buckets: Cells, keys: &[u64], spare: usize) -> Vec<u32> {
    let mut nodes = Vec::new();
    add_branches(&mut nodes, buckets, Edges { before: 0, keys }, spare, 0);
    nodes.into_flattened()
}

/// Adds a branch for each cell, and then all that lies under them: a leaf each, and at most
/// `spare` more nodes, which they share by their numbers of edges.
fn add_branches(nodes: &mut Vec<Node>, cells: Cells, edges: Edges, spare: usize, depth: usize) {
    let first = nodes.len();
    nodes.resize(first + cells.count(), Node::default());
    for (cell, (earlier, keys)) in cells.split(edges.keys).enumerate() {
        let share = (keys.len() as u64 * spare as u64 / edges.keys.len() as u64) as usize;
        let before = edges.before + earlier;
        nodes[first + cell] = branch(nodes, Edges { before, keys }, 1 + share, depth);
    }
}

/// Adds at most `room` nodes for these edges, and returns the branch that leads to them.
fn branch(nodes: &mut Vec<Node>, edges: Edges, room: usize, depth: usize) -> Node {
    let Edges { before, keys } = edges;
    let [first, last] = [keys.first(), keys.last()].map(|key| key.copied().unwrap_or(0));
    // The kernel clamps keys to the span, which must therefore end above the last edge. A margin
    // of two prefixes or more also keeps clamped keys from tying with the outer edges.
    let margin = ((last - first) >> (PREFIX_BITS - 2)) + 1;
    let (lowest, highest) = (first.saturating_sub(margin), last.saturating_add(margin));
    let cut = |count: usize| Cells::at_most(count, lowest, highest);

    let most = room.min(keys.len() + 1).min(MOST_LEAVES_PER_BRANCH);
    let fewest = (2 * keys.len() / LEAF_EDGES + 1).min(most);
    let counts = successors(Some(fewest), |count| {
        (*count < most).then(|| most.min(2 * count))
    });
    let fitting = counts.map(cut).find(|cells| cells.place_most_of(keys));
    let children = MOST_FORK_CHILDREN.min(2 * keys.len()).min(room / 4);
    let forks = fitting.is_none() && depth < MOST_FORK_DEPTH && children > 1;
    let cells = fitting.unwrap_or_else(|| cut(if forks { children } else { most }));

    let mut link = (nodes.len() as u32) << SHIFT_BITS | cells.shift;
    if forks {
        link |= FORKS;
        add_branches(nodes, cells, edges, room - 2 * cells.count(), depth + 1);
    } else {
        let leaves = cells.split(keys);
        nodes.extend(leaves.map(|(earlier, cell)| leaf(cells, before + earlier, cell)));
    }
    let [low, high] = split(lowest);
    [low, high, cells.position(highest) as u32, link]
}

/// A field holds the complement of an edge's prefix, so that adding a greater prefix carries
/// out of it. An unused field is zero.
fn leaf(cells: Cells, before: usize, cell: &[u64]) -> Node {
    if cells.are_crowded(cell) {
        return [before as u32 | CROWDED, (before + cell.len()) as u32, 0, 0];
    }
    let mut leaf = [before as u32, 0, 0, 0];
    for (field, key) in cell.iter().take(LEAF_EDGES).enumerate() {
        let place = (key - cells.lowest) & ((1 << cells.shift) - 1);
        let prefix = (place >> cells.dropped_bits()) as u32;
        let complement = (1 << PREFIX_BITS) - 1 - prefix;
        let offset = (field % FIELDS_PER_WORD) as u32 * FIELD_BITS;
        leaf[1 + field / FIELDS_PER_WORD] |= complement << offset;
    }
    leaf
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

    /// Whether leaves of this width would spare most searches a look at the keys.
    fn place_most_of(self, keys: &[u64]) -> bool {
        let unplaced = self.split(keys).map(|(_, cell)| {
            if self.are_crowded(cell) {
                return cell.len();
            }
            let ties = |pair: &&[u64]| self.position(pair[0]) == self.position(pair[1]);
            if self.dropped_bits() == 0 {
                0
            } else {
                cell.windows(2).filter(ties).count()
            }
        });
        unplaced.sum::<usize>() * EDGES_PER_UNPLACED_EDGE <= keys.len()
    }

    /// Whether a leaf cannot describe these keys. In a cell one key wide, none is below another.
    fn are_crowded(self, keys: &[u64]) -> bool {
        keys.len() > LEAF_EDGES && self.shift > 0
    }
}
