//! Reads and writes every storage as 32-bit words, the one type that all devices have.

use std::array;

use binfuse_plan::program::{Lane, Storage};
use cubecl::ir::Builtin;

use super::arithmetic::{extend_sign, resize};
use super::code::{Code, LONG, Value, WORD, Words};
use super::{Rows, THREAD_ROWS, TILE_THREADS};

/// How many threads' rows make one word of a bitmap.
const THREADS_PER_BITMAP_WORD: usize = 32 / THREAD_ROWS;

/// One value from its one or two words, low first.
pub fn join<'a>(words: &[Value<'a>]) -> Value<'a> {
    match *words {
        [low, high] => low.cast(LONG) | high.cast(LONG) << 32,
        _ => words[0],
    }
}

/// The words that [`join`] takes.
pub fn split(value: Value) -> Vec<Value> {
    match value.kind() == LONG {
        true => vec![value.cast(WORD), (value >> 32).cast(WORD)],
        false => vec![value],
    }
}

/// The value in the low bits of a word, in its lane.
fn widen(word: Value, storage: Storage) -> Value {
    let bits = word & ((1_u64 << storage.bits()) - 1);
    match storage {
        Storage::Bool => bits.differs(0),
        Storage::I8 | Storage::I16 => extend_sign(bits, storage.bits()),
        _ => bits,
    }
}

/// The value at any position of a table.
pub fn gather<'a>(table: Words<'a>, storage: Storage, position: Value<'a>) -> Value<'a> {
    let bits = storage.bits();
    if bits >= 32 {
        return join(&table.load(position, bits / 32));
    }
    let per_word = (32 / bits) as u64;
    let word = table.word(position / per_word);
    widen(word >> (position % per_word * bits as u64), storage)
}

/// A column or an output: its buffer, and the words before it there.
#[derive(Clone, Copy)]
pub struct Run<'a> {
    pub buffer: Words<'a>,
    pub offset: Value<'a>,
}

/// A thread's way to its own rows, which lie in one or two groups of consecutive ones.
pub struct RowAccess<'a> {
    code: &'a Code,
    thread: Value<'a>,
    groups: Vec<Value<'a>>,
}

impl<'a> RowAccess<'a> {
    /// For a kernel that reads and writes these storages.
    ///
    /// Four 64-bit rows take two accesses, each of which would touch only half of every line. So a
    /// thread takes two pairs, half a tile apart, unless some pair would be less than a word.
    pub fn new(code: &'a Code, storages: &[Storage]) -> Self {
        let thread = code.builtin(Builtin::AbsolutePosX);
        let bits = || storages.iter().map(|storage| storage.bits());
        let groups = match bits().max() == Some(64) && bits().all(|bits| bits >= 16) {
            true => {
                let first = thread + (thread & u64::from(!(TILE_THREADS as u32 - 1)));
                vec![first, first + TILE_THREADS as u64]
            }
            false => vec![thread],
        };
        Self {
            code,
            thread,
            groups,
        }
    }

    fn group_rows(&self) -> usize {
        THREAD_ROWS / self.groups.len()
    }

    /// The numbers of the rows, given that of the launch's first.
    pub fn numbers(&self, first: Value<'a>) -> Rows<'a> {
        let rows = self.group_rows();
        array::from_fn(|row| {
            first + self.groups[row / rows].cast(LONG) * rows as u64 + (row % rows) as u64
        })
    }

    pub fn load(&self, Run { buffer, offset }: Run<'a>, storage: Storage) -> Rows<'a> {
        let bits = storage.bits();
        let words = if storage == Storage::Bool {
            let threads = THREADS_PER_BITMAP_WORD as u64;
            let word = buffer.word(offset + self.thread / threads);
            vec![word >> (self.thread % threads * THREAD_ROWS as u64)]
        } else {
            let count = self.group_rows() * bits / 32;
            let load = |group: &Value<'a>| buffer.load(offset / count as u64 + *group, count);
            self.groups.iter().flat_map(load).collect()
        };
        array::from_fn(|row| match bits {
            32 | 64 => join(&words[row * bits / 32..][..bits / 32]),
            _ => widen(words[row * bits / 32] >> (row * bits % 32) as u64, storage),
        })
    }

    /// Writes numbers of a lane.
    pub fn store(
        &self,
        Run { buffer, offset }: Run<'a>,
        storage: Storage,
        lane: Lane,
        rows: Rows<'a>,
    ) {
        let bits = storage.bits();
        let rows = rows.map(|row| resize(row, lane, bits as u32));
        let words: Vec<_> = match bits {
            32 | 64 => rows.into_iter().flat_map(split).collect(),
            _ => rows
                .chunks(32 / bits)
                .map(|rows| pack(rows, bits))
                .collect(),
        };
        let count = words.len() / self.groups.len();
        for (group, words) in self.groups.iter().zip(words.chunks(count)) {
            buffer.store(offset / count as u64 + *group, words);
        }
    }

    /// Writes a bitmap. Neighbouring threads share each word, so they pass their bits through
    /// `exchange`, which has a word for each thread of the tile, to the first of them.
    pub fn store_bits(&self, Run { buffer, offset }: Run<'a>, exchange: Words<'a>, rows: Rows<'a>) {
        let (code, threads) = (self.code, THREADS_PER_BITMAP_WORD as u64);
        let place = self.thread % TILE_THREADS as u64;
        exchange.store(place, &[pack(&rows.map(|row| row.cast(WORD)), 1)]);
        code.barrier();
        code.when((place % threads).equals(0), || {
            let shares: Vec<_> = (0..threads)
                .map(|other| exchange.word(place + other))
                .collect();
            buffer.store(
                offset + self.thread / threads,
                &[pack(&shares, THREAD_ROWS)],
            );
        });
        code.barrier();
    }
}

/// The low `bits` bits of each value, side by side in one word.
fn pack<'a>(values: &[Value<'a>], bits: usize) -> Value<'a> {
    let field =
        |position: usize| (values[position] & ((1_u64 << bits) - 1)) << (position * bits) as u64;
    (1..values.len()).fold(field(0), |word, position| word | field(position))
}
