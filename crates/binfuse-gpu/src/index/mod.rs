//! Builds a search index on the host. `kernel/search.rs` reads it.
//!
//! Edges become unsigned keys of the same order. The index narrows a key to a range of edges,
//! nearly always an empty one, and a binary search finishes. A search is bound by its scattered
//! reads, so the aim is one read that misses the first-level cache.
//!
//! The *root* cuts the span of the keys into equal buckets. For a few edges that spread well, it
//! is all there is: one word per bucket, counting the edges before it.
//!
//! Otherwise each bucket is a *branch*, which cuts the span of its own keys into as many equal
//! cells as they need. Each cell is a *leaf* of 16 bytes: the count of edges before it, and the
//! leading bits of the place in the cell of up to nine edges. Only a tie on those bits, or a cell
//! with more edges, leaves anything to search. Where a branch's keys are too clustered for equal
//! cells, it *forks*: its cells are branches in turn.
//!
//! | Part | Words |
//! |---|---|
//! | Branch | lowest key (two words), last position, `FORKS` \| first child << 6 \| log2 of a cell's width |
//! | Leaf | edges before it, three words of fields |
//! | Crowded leaf | edges before it \| `CROWDED`, edges up to its end, two unused |
//!
//! The buffer holds the root, the other nodes and the keys, in that order.

mod cells;
mod nodes;

use binfuse_plan::program::{Column, Storage};

use crate::kernel::width;
use cells::Cells;

/// The words in a branch or a leaf.
pub const NODE_WORDS: usize = 4;
const NODE_BYTES: usize = NODE_WORDS * size_of::<u32>();

/// How many leading bits of an edge's place a leaf holds. A field has one more, for a carry.
pub const PREFIX_BITS: u32 = 9;
pub const FIELD_BITS: u32 = PREFIX_BITS + 1;
pub const FIELDS_PER_WORD: usize = (u32::BITS / FIELD_BITS) as usize;
const LEAF_EDGES: usize = (NODE_WORDS - 1) * FIELDS_PER_WORD;

/// Marks a leaf with more edges than fields.
pub const CROWDED: u32 = 1 << 31;

/// Counts stay below that mark, even when a leaf's unused fields add to them.
pub const MOST_EDGES: usize = CROWDED as usize - 1 - LEAF_EDGES;

/// Marks a branch whose children are branches.
pub const FORKS: u32 = 1 << 31;

/// The low bits of a branch's last word, which hold its shift.
pub const SHIFT_BITS: u32 = 6;

/// The most buckets in a root of counts and in a root of branches, as powers of two. Both stay
/// in the first-level cache.
const MOST_COUNT_BITS: u32 = 15;
const MOST_BRANCH_BITS: u32 = 11;

/// Nodes are numbered in the bits between a branch's mark and its shift. This leaves out the root's.
const MOST_SPARE_NODES: usize = (FORKS >> SHIFT_BITS) as usize - (4 << MOST_BRANCH_BITS);
const MOST_NODES_PER_EDGE: usize = 8;

/// What the kernel needs to enter an index.
#[derive(Clone, Copy, Debug, Default)]
pub struct Header {
    pub lowest: u64,
    pub highest: u64,
    /// log2 of a bucket's width.
    pub shift: u32,
    pub has_leaves: bool,
    /// Where the keys start, counted in keys.
    pub first_key: u32,
}

/// A search index, ready to upload.
pub struct Index {
    pub header: Header,
    pub words: Vec<u32>,
}

/// The size of the smallest index of a table: one with a single leaf per branch.
pub fn least_bytes(table: &Column) -> usize {
    let root = (size_of::<u32>() << MOST_COUNT_BITS).max((2 * NODE_BYTES) << MOST_BRANCH_BITS);
    let keys = (table.len + LEAF_EDGES) * width(table.storage.lane()) as usize / 8;
    // The node's worth covers a root's last count, and the alignment of the keys.
    root + NODE_BYTES + keys
}

impl Index {
    /// Indexes a sorted table that is not empty, in at most `most_bytes`.
    pub fn build(table: &Column, most_bytes: usize) -> Self {
        let keys = ordered_keys(table);
        let (lowest, highest) = (keys[0], keys[keys.len() - 1]);
        let key_words = width(table.storage.lane()) as usize / 32;
        let (buckets, has_leaves, mut words) = match spreading_buckets(&keys) {
            Some(buckets) => {
                let starts = buckets.split(&keys).map(|(before, _)| before);
                let counts = starts.chain([keys.len()]).map(|count| count as u32);
                (buckets, false, counts.collect())
            }
            None => {
                let count = (2 * keys.len()).min(1 << MOST_BRANCH_BITS);
                let buckets = Cells::at_most(count, lowest, highest);
                let room = most_bytes.saturating_sub(least_bytes(table)) / NODE_BYTES;
                let spare = room
                    .min(MOST_SPARE_NODES)
                    .min(MOST_NODES_PER_EDGE * keys.len());
                (buckets, true, nodes::build(buckets, &keys, spare))
            }
        };

        words.resize(words.len().next_multiple_of(key_words), 0);
        let first_key = (words.len() / key_words) as u32;
        // A leaf's unused fields can tie, and so stretch a range past the last edge.
        let padded = keys.into_iter().chain([u64::MAX; LEAF_EDGES]);
        words.extend(padded.flat_map(|key| split(key).into_iter().take(key_words)));
        let header = Header {
            lowest,
            highest,
            shift: buckets.shift,
            has_leaves,
            first_key,
        };
        Self { header, words }
    }
}

/// The low and high words.
pub fn split(bits: u64) -> [u32; 2] {
    [bits as u32, (bits >> 32) as u32]
}

/// The host's half of `kernel::order::key`.
fn ordered_keys(table: &Column) -> Vec<u64> {
    fn map<T: bytemuck::Pod>(table: &Column, key: impl Fn(T) -> u64) -> Vec<u64> {
        let values: &[T] = bytemuck::cast_slice(&table.bytes[..table.len * size_of::<T>()]);
        values.iter().map(|value| key(*value)).collect()
    }
    let sign = 1_u64 << (width(table.storage.lane()) - 1);
    let signed = |value: i64| sign.wrapping_add_signed(value);
    let float = |bits: u64| {
        if bits < sign {
            sign + bits
        } else {
            sign - (bits - sign)
        }
    };
    match table.storage {
        Storage::Bool => (0..table.len)
            .map(|row| u64::from(table.bytes[row / 8] >> (row % 8) & 1))
            .collect(),
        Storage::I8 => map(table, |value: i8| signed(value.into())),
        Storage::U8 => map(table, |value: u8| signed(value.into())),
        Storage::I16 => map(table, |value: i16| signed(value.into())),
        Storage::U16 => map(table, |value: u16| signed(value.into())),
        Storage::I32 => map(table, |value: i32| signed(value.into())),
        Storage::I64 => map(table, signed),
        Storage::U32 => map::<u32>(table, u64::from),
        Storage::U64 => map::<u64>(table, u64::from),
        Storage::F32 => map(table, |bits: u32| float(bits.into())),
        Storage::F64 => map(table, float),
    }
}

/// Buckets so fine that an edge seldom shares one, if a root of counts can have them.
fn spreading_buckets(keys: &[u64]) -> Option<Cells> {
    let (lowest, highest) = (keys[0], keys[keys.len() - 1]);
    let sizes = keys.len().ilog2() + 3..=MOST_COUNT_BITS;
    let mut choices = sizes.map(|bits| Cells::at_most(1 << bits, lowest, highest));
    choices.find(|buckets| {
        let sizes = buckets.split(keys).map(|(_, bucket)| bucket.len());
        let neighbours: usize = sizes.map(|size| size * size.saturating_sub(1)).sum();
        2 * neighbours <= keys.len()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_index_keeps_within_its_room() {
        let clustered = (0..100_000_u64).map(|edge| (edge / 50) << 52 | (edge % 50).pow(5));
        let table = Column::from_values(Storage::U64, clustered.collect::<Vec<_>>());
        let size = |room| Index::build(&table, room).words.len() * size_of::<u32>();
        let least = least_bytes(&table);
        for room in [least, least + 100_000, 2 * least] {
            assert!(size(room) <= room);
        }
        assert!(size(usize::MAX) > least);
    }
}
