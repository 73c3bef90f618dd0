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

/// A thread's way to its own rows, which are consecutive. Offsets are in words.
pub struct RowAccess<'a> {
    code: &'a Code,
    columns: Words<'a>,
    outputs: Words<'a>,
    thread: Value<'a>,
}

impl<'a> RowAccess<'a> {
    /// Declares the buffers of the columns and the outputs.
    pub fn new(code: &'a Code) -> Self {
        Self {
            code,
            columns: code.input(),
            outputs: code.output(),
            thread: code.builtin(Builtin::AbsolutePosX),
        }
    }

    pub fn load(&self, offset: Value<'a>, storage: Storage) -> Rows<'a> {
        let bits = storage.bits();
        let words = if storage == Storage::Bool {
            let threads = THREADS_PER_BITMAP_WORD as u64;
            let word = self.columns.word(offset + self.thread / threads);
            vec![word >> (self.thread % threads * THREAD_ROWS as u64)]
        } else {
            let count = THREAD_ROWS * bits / 32;
            self.columns
                .load(offset / count as u64 + self.thread, count)
        };
        array::from_fn(|row| match bits {
            32 | 64 => join(&words[row * bits / 32..][..bits / 32]),
            _ => widen(words[row * bits / 32] >> (row * bits % 32) as u64, storage),
        })
    }

    /// Writes numbers of a lane.
    pub fn store(&self, offset: Value<'a>, storage: Storage, lane: Lane, rows: Rows<'a>) {
        let bits = storage.bits();
        let rows = rows.map(|row| resize(row, lane, bits as u32));
        let words: Vec<_> = match bits {
            64 => rows
                .iter()
                .flat_map(|&row| [row.cast(WORD), (row >> 32).cast(WORD)])
                .collect(),
            32 => rows.to_vec(),
            _ => rows
                .chunks(32 / bits)
                .map(|rows| pack(rows, bits))
                .collect(),
        };
        self.outputs
            .store(offset / words.len() as u64 + self.thread, &words);
    }

    /// Writes a bitmap. Neighbouring threads share each word, so they pass their bits through
    /// `exchange`, which has a word for each thread of the tile, to the first of them.
    pub fn store_bits(&self, offset: Value<'a>, exchange: Words<'a>, rows: Rows<'a>) {
        let (code, threads) = (self.code, THREADS_PER_BITMAP_WORD as u64);
        let place = self.thread % TILE_THREADS as u64;
        exchange.store(place, &[pack(&rows.map(|row| row.cast(WORD)), 1)]);
        code.barrier();
        code.when((place % threads).equals(0), || {
            let shares: Vec<_> = (0..threads)
                .map(|other| exchange.word(place + other))
                .collect();
            self.outputs.store(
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
