//! Builds a search index. `kernel/search.rs` reads it.
//!
//! Edges become unsigned keys of the same order. The index narrows a key to a range of edges,
//! nearly always an empty one, and a binary search finishes. A search is bound by its scattered
//! reads, so the aim is one read that misses the first-level cache.
//!
//! A very short table has no index, and a binary search does all.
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
//! The buffer holds the root, the other branches, the leaves and the keys, in that order.
//!
//! The host plans the branches from a sample of the edges, and the device fills the leaves. So the
//! host's work does not grow with the table, which need never leave the device. Any plan gives the
//! right answers, since keys beyond a branch's span go to its outer leaves.

mod branches;
mod cells;
mod sample;

use binfuse_plan::program::{Column, Lane};

use crate::Error;
use crate::card::Strided;
use crate::device::{Device, Memory, Part};
use crate::kernel::{Indexing, Kernel, Launch, TILE_THREADS, width};
use cells::Cells;
use sample::Sample;

/// The words in a branch or a leaf.
pub const NODE_WORDS: usize = 4;
const NODE_BYTES: usize = NODE_WORDS * size_of::<u32>();

/// How many leading bits of an edge's place a leaf holds. A field has one more, for a carry.
pub const PREFIX_BITS: u32 = 9;
pub const FIELD_BITS: u32 = PREFIX_BITS + 1;
pub const FIELDS_PER_WORD: usize = (u32::BITS / FIELD_BITS) as usize;
pub const LEAF_EDGES: usize = (NODE_WORDS - 1) * FIELDS_PER_WORD;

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

/// Up to here a binary search takes fewer instructions than any index.
const MOST_UNINDEXED: usize = 32;

/// What an index starts with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Root {
    #[default]
    Absent,
    Counts,
    Branches,
}

/// What the kernel needs to enter an index.
#[derive(Clone, Copy, Debug, Default)]
pub struct Header {
    pub lowest: u64,
    pub highest: u64,
    /// log2 of a bucket's width.
    pub shift: u32,
    pub root: Root,
    pub edges: u32,
    /// Where the keys start, counted in keys.
    pub first_key: u32,
}

impl Header {
    /// As a kernel's arguments.
    pub fn words(self, lane: Lane) -> impl Iterator<Item = u32> {
        let ends = words_of(self.lowest, lane).chain(words_of(self.highest, lane));
        ends.chain([self.shift, self.root as u32, self.edges, self.first_key])
    }
}

/// The size of the smallest index of a table: one with a single leaf per branch.
pub fn least_bytes(table: &Column) -> usize {
    let root = (size_of::<u32>() << MOST_COUNT_BITS).max((2 * NODE_BYTES) << MOST_BRANCH_BITS);
    let keys = (table.len + LEAF_EDGES) * width(table.storage.lane()) as usize / 8;
    // The node's worth covers a root's last count, and the alignment of the keys.
    root + NODE_BYTES + keys
}

/// The part of an index that the host writes.
struct Plan {
    header: Header,
    words: Vec<u32>,
    leaves: usize,
}

impl Plan {
    /// For a table that is not empty, and an index of at most `most_bytes`.
    fn new(table: &Column, sample: &Sample, most_bytes: usize) -> Self {
        let keys = &sample.keys;
        let (lowest, highest) = (keys[0], keys[keys.len() - 1]);
        let is_short = table.len <= MOST_UNINDEXED;
        let spreading = sample
            .whole()
            .filter(|_| !is_short)
            .and_then(spreading_buckets);
        let (root, buckets, words, leaves) = match spreading {
            None if is_short => (Root::Absent, Cells::at_most(2, 0, 0), Vec::new(), 0),
            Some(buckets) => {
                let mut counts = Vec::with_capacity(buckets.count() + 1);
                for (before, key) in keys.iter().enumerate() {
                    counts.resize(buckets.of(*key) + 1, before as u32);
                }
                counts.push(keys.len() as u32);
                (Root::Counts, buckets, counts, 0)
            }
            None => {
                let count = (2 * keys.len()).min(1 << MOST_BRANCH_BITS);
                let buckets = Cells::at_most(count, lowest, highest);
                let room = most_bytes.saturating_sub(least_bytes(table)) / NODE_BYTES;
                let spare = room
                    .min(MOST_SPARE_NODES)
                    .min(MOST_NODES_PER_EDGE * table.len);
                let (words, leaves) = branches::plan(buckets, sample, spare);
                (Root::Branches, buckets, words, leaves)
            }
        };
        let key_words = width(table.storage.lane()) as usize / 32;
        let header = Header {
            lowest,
            highest,
            shift: buckets.shift,
            root,
            edges: table.len as u32,
            first_key: (words.len() + leaves * NODE_WORDS).div_ceil(key_words) as u32,
        };
        Self {
            header,
            words,
            leaves,
        }
    }
}

/// Indexes a sorted table that is not empty. Its values are `resident`, or else in its column.
pub fn build(
    device: &dyn Device,
    table: &Column,
    resident: Option<&Memory>,
) -> Result<(Memory, Header), Error> {
    let (lane, limits) = (table.storage.lane(), device.limits());
    let key_bytes = width(lane) as usize / 8;
    let on_card = |values: &Memory, step: usize| Strided {
        address: values.start,
        width: table.storage.bits() / 8,
        axes: vec![(
            table.len.div_ceil(step),
            (step * table.storage.bits() / 8) as isize,
        )],
    };
    let sample = Sample::new(table, |step| {
        let Some(values) = resident else {
            return Ok(None);
        };
        let array = on_card(values, step);
        let mut words = vec![0_u64; array.rows()];
        let bytes = &mut bytemuck::cast_slice_mut(&mut words)[..array.rows() * array.width];
        // SAFETY: these rows are among the table's.
        unsafe { device.card()?.read_array(&array, bytes) }?;
        Ok(Some(words.into()))
    })?;
    let Plan {
        header,
        words,
        leaves,
    } = Plan::new(table, &sample, limits.most_buffer_bytes);

    // A leaf's unused fields can tie, and so stretch a range past the last edge.
    let (offset, padded) = (
        header.first_key as usize * key_bytes,
        table.len + LEAF_EDGES,
    );
    let keys: Option<Vec<u32>> = sample.whole().map(|keys| {
        let padded = keys.iter().chain(&[u64::MAX; LEAF_EDGES]);
        padded.flat_map(|key| words_of(*key, lane)).collect()
    });
    let values = match (&keys, resident) {
        (Some(keys), _) => bytemuck::cast_slice(keys),
        (None, None) => &table.bytes[..table.len * key_bytes],
        (None, Some(_)) => &[],
    };
    let parts = [(0, bytemuck::cast_slice(&words)), (offset, values)];
    let parts = parts.map(|(offset, bytes)| Part { offset, bytes });
    let index = device.upload(offset + padded * key_bytes, &parts)?;
    if let (None, Some(values)) = (&keys, resident) {
        // SAFETY: the index has room for as many keys, which are as wide as the values.
        unsafe {
            (device.card()?).copy(&index.at(offset), &on_card(values, 1), 0..table.len, true)
        }?;
    }

    let launch = |stage, first: usize, count: usize| Launch {
        kernel: Kernel::Indexing(stage, lane, limits.dialect),
        buffers: vec![index.clone()],
        arguments: (header.words(lane))
            .chain([first, first + count].map(|number| number as u32))
            .collect(),
        tiles: count
            .div_ceil(TILE_THREADS)
            .min(limits.most_tiles)
            .min(1 << 16) as u32,
    };
    let stages = [
        keys.is_none().then(|| launch(Indexing::Keys, 0, padded)),
        (leaves > 0).then(|| launch(Indexing::Leaves, words.len() / NODE_WORDS, leaves)),
    ];
    let stages: Vec<_> = stages.into_iter().flatten().collect();
    if !stages.is_empty() {
        device.run(&stages)?;
    }
    Ok((index, header))
}

/// The one or two words of a number in a lane, low first.
pub fn words_of(bits: u64, lane: Lane) -> impl Iterator<Item = u32> {
    let words = [bits as u32, (bits >> 32) as u32];
    words.into_iter().take(width(lane) as usize / 32)
}

/// Buckets so fine that an edge seldom shares one, if a root of counts can have them.
fn spreading_buckets(keys: &[u64]) -> Option<Cells> {
    let (lowest, highest) = (keys[0], keys[keys.len() - 1]);
    let sizes = keys.len().ilog2() + 3..=MOST_COUNT_BITS;
    let mut choices = sizes.map(|bits| Cells::at_most(1 << bits, lowest, highest));
    choices.find(|buckets| {
        let shared = keys.chunk_by(|a, b| buckets.of(*a) == buckets.of(*b));
        let neighbours: usize = shared.map(|keys| keys.len() * (keys.len() - 1)).sum();
        2 * neighbours <= keys.len()
    })
}

#[cfg(test)]
mod tests {
    use binfuse_plan::program::Storage;

    use super::*;

    #[test]
    fn an_index_keeps_within_its_room() {
        let clustered = (0..100_000_u64).map(|edge| (edge / 500) << 52 | (edge % 500).pow(5));
        let table = Column::from_values(Storage::U64, clustered.collect::<Vec<_>>());
        let sample = Sample::new(&table, |_| Ok(None)).unwrap();
        let size = |room| {
            let keys = Plan::new(&table, &sample, room).header.first_key as usize;
            (keys + table.len + LEAF_EDGES) * size_of::<u64>()
        };
        let least = least_bytes(&table);
        for room in [least, least + 100_000, 2 * least] {
            assert!(size(room) <= room);
        }
        assert!(size(usize::MAX) > least);
    }
}
