//! Searches an index. [`crate::index`] describes its parts.

use super::Rows;
use super::code::{Value, WORD, Words};
use super::memory::join;
use crate::index::{CROWDED, FIELD_BITS, FIELDS_PER_WORD, NODE_WORDS, PREFIX_BITS, SHIFT_BITS};

/// A one in the lowest bit of each field of a word.
const FIELD_ONES: u64 =
    ((1 << (FIELD_BITS * FIELDS_PER_WORD as u32)) - 1) / ((1 << FIELD_BITS) - 1);

/// An index and its [`Header`](crate::index::Header), as the kernel sees them.
pub struct Search<'a> {
    pub index: Words<'a>,
    pub lowest: Value<'a>,
    pub highest: Value<'a>,
    pub shift: Value<'a>,
    pub has_leaves: Value<'a>,
    pub first_key: Value<'a>,
}

/// The answer is at least the first and at most the second.
type Bounds<'a> = [Value<'a>; 2];

impl<'a> Search<'a> {
    /// How many edges are below each key.
    pub fn count_below(&self, keys: Rows<'a>) -> Rows<'a> {
        let code = self.lowest.code;
        let rows = keys.map(|key| {
            let bucket = (key.max(self.lowest).min(self.highest) - self.lowest) >> self.shift;
            (key, bucket.cast(WORD), [code.variable(), code.variable()])
        });
        // All rows are narrowed before any is finished, so that their reads are in flight together.
        let narrow = |by: &dyn Fn(Value<'a>, Value<'a>) -> Bounds<'a>| {
            for (key, bucket, [low, high]) in rows {
                let [first, last] = by(key, bucket);
                low.set(first);
                high.set(last);
            }
        };
        code.either(
            self.has_leaves,
            || narrow(&|key, bucket| self.descend(key, bucket)),
            || narrow(&|_, bucket| [self.index.word(bucket), self.index.word(bucket + 1)]),
        );
        rows.map(|(key, _, bounds)| self.bisect(key, bounds))
    }

    fn key_words(&self) -> usize {
        self.lowest.kind().size() / size_of::<u32>()
    }

    /// Goes through a bucket's branch to a leaf.
    fn descend(&self, key: Value<'a>, bucket: Value<'a>) -> Bounds<'a> {
        let branch = self.index.load(bucket, NODE_WORDS);
        let (lowest, last_position) = (join(&branch[..self.key_words()]), branch[2]);
        let first_leaf = branch[3] >> u64::from(SHIFT_BITS);
        let shift = branch[3] & ((1_u64 << SHIFT_BITS) - 1);
        let prefix_bits = shift.min(u64::from(PREFIX_BITS));
        let dropped_bits = shift - prefix_bits;

        let position = (key.max(lowest) - lowest) >> dropped_bits;
        let position = position.min(last_position.cast(key.kind())).cast(WORD);
        let cell = position >> prefix_bits;
        let prefix = position - (cell << prefix_bits);

        let leaf = self.index.load(first_leaf + cell, NODE_WORDS);
        let (before, fields) = (leaf[0], &leaf[1..]);
        let low = before + fields_below(fields, prefix);
        // An edge with the same prefix can be below the key only if bits were dropped.
        let high = before + fields_below(fields, prefix + dropped_bits.min(1));
        let is_crowded = before.at_least(u64::from(CROWDED));
        [
            is_crowded.select(before - u64::from(CROWDED), low),
            is_crowded.select(leaf[1], high),
        ]
    }

    /// Closes bounds that are variables.
    fn bisect(&self, key: Value<'a>, [low, high]: Bounds<'a>) -> Value<'a> {
        let halve = || {
            let middle = (low + high) >> 1;
            let edge = join(&self.index.load(self.first_key + middle, self.key_words()));
            let is_below = edge.below(key);
            low.set(is_below.select(middle + 1, low));
            high.set(is_below.select(high, middle));
        };
        key.code.repeat_while(|| low.below(high), halve);
        low
    }
}

/// How many of a leaf's prefixes are below `prefix`: one addition per word, and a count of the
/// fields that carried.
fn fields_below<'a>(fields: &[Value<'a>], prefix: Value<'a>) -> Value<'a> {
    let repeated = prefix * FIELD_ONES;
    let carries =
        |word: usize| ((fields[word] + repeated) & (FIELD_ONES << PREFIX_BITS)) >> word as u64;
    (1..fields.len())
        .fold(carries(0), |all, word| all | carries(word))
        .count_ones()
}
