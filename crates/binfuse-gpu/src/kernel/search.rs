//! Searches an index. [`crate::index`] describes its parts.

use std::array;

use binfuse_plan::program::Lane;

use super::code::{Code, Operand, Value, WORD, Words};
use super::memory::join;
use super::{Rows, THREAD_ROWS, number};
use crate::index::{
    CROWDED, FIELD_BITS, FIELDS_PER_WORD, FORKS, NODE_WORDS, PREFIX_BITS, Root, SHIFT_BITS,
};

/// A one in the lowest bit of each field of a word.
const FIELD_ONES: u64 =
    ((1 << (FIELD_BITS * FIELDS_PER_WORD as u32)) - 1) / ((1 << FIELD_BITS) - 1);

/// An index and its [`Header`](crate::index::Header), as the kernel sees them.
pub struct Search<'a> {
    pub index: Words<'a>,
    lowest: Value<'a>,
    highest: Value<'a>,
    shift: Value<'a>,
    root: Value<'a>,
    pub edges: Value<'a>,
    pub first_key: Value<'a>,
}

/// The answer is at least the first and at most the second.
type Bounds<'a> = [Value<'a>; 2];

/// A key's way through a branch.
pub struct Place<'a> {
    pub child: Value<'a>,
    /// The cell, followed by the prefix.
    pub position: Value<'a>,
    pub prefix: Value<'a>,
    pub shift: Value<'a>,
    pub dropped_bits: Value<'a>,
}

impl<'a> Search<'a> {
    /// Takes the next arguments as the header.
    pub fn new(code: &'a Code, index: Words<'a>, lane: Lane) -> Self {
        Self {
            index,
            lowest: number(code, lane),
            highest: number(code, lane),
            shift: code.argument(),
            root: code.argument(),
            edges: code.argument(),
            first_key: code.argument(),
        }
    }

    /// How many edges are below each key.
    ///
    /// Each stage is written for all rows before the next, so that their reads are in flight
    /// together.
    pub fn count_below(&self, keys: Rows<'a>) -> Rows<'a> {
        let code = self.lowest.code;
        let counts = keys.map(|_| code.variable(WORD));
        code.either(
            self.root.equals(Root::Absent as u64),
            || assign(&counts, &self.count_without_index(keys)),
            || assign(&counts, &self.count_with_index(keys)),
        );
        counts
    }

    /// All rows halve their ranges in step, so no thread waits for another.
    fn count_without_index(&self, keys: Rows<'a>) -> Rows<'a> {
        let counts = keys.map(|_| 0.beside(self.edges).changeable());
        // The answer is one of this many, from the count so far.
        let candidates = (self.edges + 1).changeable();
        let halve = || {
            let half = candidates >> 1;
            for (count, key) in counts.iter().zip(keys) {
                let more = *count + half;
                // Without an index, the keys start the buffer.
                let edge = join(&self.index.load(more - 1, self.key_words()));
                count.set(edge.below(key).select(more, *count));
            }
            candidates.set(candidates - half);
        };
        candidates.code.repeat_while(|| candidates.above(1), halve);
        counts
    }

    fn count_with_index(&self, keys: Rows<'a>) -> Rows<'a> {
        let code = self.lowest.code;
        let buckets = keys.map(|key| self.bucket(key));
        let bounds = keys.map(|_| [code.variable(WORD), code.variable(WORD)]);
        let through_leaves = || {
            let roots = buckets.map(|bucket| self.index.load(bucket, NODE_WORDS));
            let branches: [_; THREAD_ROWS] =
                array::from_fn(|row| self.pass_forks(keys[row], &roots[row]));
            for row in 0..THREAD_ROWS {
                assign(
                    &bounds[row],
                    &self.read_leaf(self.place(keys[row], &branches[row])),
                );
            }
        };
        let through_counts = || {
            for (bounds, bucket) in bounds.iter().zip(buckets) {
                assign(
                    bounds,
                    &[self.index.word(bucket), self.index.word(bucket + 1)],
                );
            }
        };
        code.either(
            self.root.equals(Root::Branches as u64),
            through_leaves,
            through_counts,
        );
        array::from_fn(|row| bisect(bounds[row], |edge| self.key(edge).below(keys[row])))
    }

    pub fn key_words(&self) -> usize {
        self.lowest.kind().size() / size_of::<u32>()
    }

    /// The key of the edge with this number.
    pub fn key(&self, edge: Value<'a>) -> Value<'a> {
        join(&self.index.load(self.first_key + edge, self.key_words()))
    }

    fn bucket(&self, key: Value<'a>) -> Value<'a> {
        ((key.max(self.lowest).min(self.highest) - self.lowest) >> self.shift).cast(WORD)
    }

    /// The branch above a key's leaf, and its way through that.
    pub fn locate(&self, key: Value<'a>) -> ([Value<'a>; NODE_WORDS], Place<'a>) {
        let branch = self.pass_forks(key, &self.index.load(self.bucket(key), NODE_WORDS));
        (branch, self.place(key, &branch))
    }

    /// The first branch on a key's way whose children are leaves.
    fn pass_forks(&self, key: Value<'a>, root: &[Value<'a>]) -> [Value<'a>; NODE_WORDS] {
        let branch = array::from_fn(|word| root[word].changeable());
        key.code.repeat_while(
            || branch[3].at_least(u64::from(FORKS)),
            || {
                assign(
                    &branch,
                    &self.index.load(self.place(key, &branch).child, NODE_WORDS),
                )
            },
        );
        branch
    }

    fn place(&self, key: Value<'a>, branch: &[Value<'a>]) -> Place<'a> {
        let (lowest, last_position) = (join(&branch[..self.key_words()]), branch[2]);
        let first_child = (branch[3] & u64::from(!FORKS)) >> u64::from(SHIFT_BITS);
        let shift = branch[3] & ((1_u64 << SHIFT_BITS) - 1);
        let prefix_bits = shift.min(u64::from(PREFIX_BITS));
        let dropped_bits = shift - prefix_bits;

        let position = (key.max(lowest) - lowest) >> dropped_bits;
        let position = position.min(last_position.cast(key.kind())).cast(WORD);
        let cell = position >> prefix_bits;
        Place {
            child: first_child + cell,
            position,
            prefix: position - (cell << prefix_bits),
            shift,
            dropped_bits,
        }
    }

    fn read_leaf(
        &self,
        Place {
            child,
            prefix,
            dropped_bits,
            ..
        }: Place<'a>,
    ) -> Bounds<'a> {
        let leaf = self.index.load(child, NODE_WORDS);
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
}

/// The first edge within bounds, which are variables, that is not before.
pub fn bisect<'a>(
    [low, high]: Bounds<'a>,
    is_before: impl FnOnce(Value<'a>) -> Value<'a>,
) -> Value<'a> {
    let halve = || {
        let middle = (low + high) >> 1;
        let is_before = is_before(middle);
        low.set(is_before.select(middle + 1, low));
        high.set(is_before.select(high, middle));
    };
    low.code.repeat_while(|| low.below(high), halve);
    low
}

fn assign<'a>(variables: &[Value<'a>], values: &[Value<'a>]) {
    for (variable, value) in variables.iter().zip(values) {
        variable.set(*value);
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
