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
//! cells as they need. That follows skew, clusters and outliers. Each cell is a *leaf* of 16
//! bytes: the count of edges before it, and the leading bits of the place in the cell of up to
//! nine edges. Only a tie on those bits, or a cell with more edges, leaves anything to search.
//!
//! | Part | Words |
//! |---|---|
//! | Branch | lowest key (two words), last position, first leaf << 6 \| log2 of a cell's width |
//! | Leaf | edges before it, three words of fields |
//! | Crowded leaf | edges before it \| `CROWDED`, edges up to its end, two unused |
//!
//! The buffer holds the root, the leaves and the keys, in that order.

use binfuse_plan::program::{Column, Storage};

use crate::kernel::width;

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

/// The low bits of a branch's last word, which hold its shift.
pub const SHIFT_BITS: u32 = 6;

/// The most buckets in a root of counts and in a root of branches, as powers of two. Both stay
/// in the first-level cache.
const MOST_COUNT_BITS: u32 = 15;
const MOST_BRANCH_BITS: u32 = 11;

/// Leaves are numbered in the bits that a branch's shift leaves free.
const MOST_LEAVES: usize = 1 << (u32::BITS - SHIFT_BITS - 1);

/// A position, which is a cell and a prefix, fits one word.
const MOST_LEAVES_PER_BRANCH: usize = 1 << (u32::BITS - PREFIX_BITS);

/// A branch is cut finer until at most one edge in this many lies in a crowded leaf.
const EDGES_PER_CROWDED_EDGE: usize = 12;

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
                let bits = (keys.len() / LEAF_EDGES)
                    .max(2)
                    .ilog2()
                    .min(MOST_BRANCH_BITS);
                let buckets = Cells::at_most(1 << bits, lowest, highest);
                let room = most_bytes.saturating_sub(least_bytes(table)) / NODE_BYTES;
                let leaves = room.min(MOST_LEAVES).min(keys.len());
                (buckets, true, branches_and_leaves(&keys, buckets, leaves))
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

/// A span of keys, cut into cells whose width is a power of two.
#[derive(Clone, Copy)]
struct Cells {
    lowest: u64,
    span: u64,
    shift: u32,
}

impl Cells {
    /// The narrowest cells of which `count`, or two, cover the span.
    fn at_most(count: usize, lowest: u64, highest: u64) -> Self {
        let span = highest - lowest;
        let shift = (0..63)
            .find(|shift| span >> shift < count as u64)
            .unwrap_or(63);
        Self {
            lowest,
            span,
            shift,
        }
    }

    fn count(self) -> usize {
        (self.span >> self.shift) as usize + 1
    }

    fn of(self, key: u64) -> usize {
        ((key - self.lowest) >> self.shift) as usize
    }

    /// For every cell, the number of keys before it and the keys in it.
    fn split(self, keys: &[u64]) -> impl Iterator<Item = (usize, &[u64])> {
        let mut end = 0;
        (0..self.count()).map(move |cell| {
            let start = end;
            end += keys[start..]
                .iter()
                .take_while(|key| self.of(**key) == cell)
                .count();
            (start, &keys[start..end])
        })
    }

    /// Whether a leaf cannot describe these keys. In a cell one key wide, none is below another.
    fn are_crowded(self, keys: &[u64]) -> bool {
        keys.len() > LEAF_EDGES && self.shift > 0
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

/// A branch per bucket and then their leaves, of which there are about `most_leaves` at most.
fn branches_and_leaves(keys: &[u64], buckets: Cells, most_leaves: usize) -> Vec<u32> {
    let mut nodes = vec![[0; NODE_WORDS]; buckets.count()];
    for (branch, (before, bucket)) in buckets.split(keys).enumerate() {
        let share = (bucket.len() as u64 * most_leaves as u64 / keys.len() as u64) as usize;
        let cells = leaf_cells(bucket, share.clamp(1, MOST_LEAVES_PER_BRANCH));
        let dropped_bits = cells.shift.saturating_sub(PREFIX_BITS);
        let [low, high] = split(cells.lowest);
        let last_position = (cells.span >> dropped_bits) as u32;
        nodes[branch] = [
            low,
            high,
            last_position,
            (nodes.len() as u32) << SHIFT_BITS | cells.shift,
        ];
        let leaves = cells.split(bucket);
        nodes.extend(leaves.map(|(earlier, cell)| leaf(cells, before + earlier, cell)));
    }
    nodes.into_flattened()
}

/// The widest cells that leave few of a bucket's edges crowded.
fn leaf_cells(bucket: &[u64], most: usize) -> Cells {
    let (Some(&lowest), Some(&highest)) = (bucket.first(), bucket.last()) else {
        return Cells::at_most(1, 0, 0);
    };
    // The kernel clamps keys to the span, which must therefore end above the last edge.
    let with = |count: usize| Cells::at_most(count.min(most), lowest, highest.saturating_add(1));
    let crowded_edges = |cells: Cells| -> usize {
        let crowded = cells
            .split(bucket)
            .filter(|(_, cell)| cells.are_crowded(cell));
        crowded.map(|(_, cell)| cell.len()).sum()
    };
    let mut count = (2 * bucket.len()).div_ceil(LEAF_EDGES);
    while count < most && crowded_edges(with(count)) * EDGES_PER_CROWDED_EDGE > bucket.len() {
        count *= 2;
    }
    with(count)
}

/// A field holds the complement of an edge's prefix, so that adding a greater prefix carries
/// out of it. An unused field is zero.
fn leaf(cells: Cells, before: usize, cell: &[u64]) -> [u32; NODE_WORDS] {
    if cells.are_crowded(cell) {
        return [before as u32 | CROWDED, (before + cell.len()) as u32, 0, 0];
    }
    let mut leaf = [before as u32, 0, 0, 0];
    for (field, key) in cell.iter().take(LEAF_EDGES).enumerate() {
        let place = (key - cells.lowest) & ((1 << cells.shift) - 1);
        let prefix = (place >> cells.shift.saturating_sub(PREFIX_BITS)) as u32;
        let complement = (1 << PREFIX_BITS) - 1 - prefix;
        let offset = (field % FIELDS_PER_WORD) as u32 * FIELD_BITS;
        leaf[1 + field / FIELDS_PER_WORD] |= complement << offset;
    }
    leaf
}
