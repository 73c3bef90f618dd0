//! Finishes a search index on the device. [`crate::index`] describes its parts.

use binfuse_plan::program::{Lane, NanOrder};
use cubecl::ir::Builtin;

use super::code::{Code, Operand, Value, WORD};
use super::memory::{join, split};
use super::search::{Search, bisect};
use super::{TILE_THREADS, order, width};
use crate::index::{CROWDED, FIELD_BITS, FIELDS_PER_WORD, LEAF_EDGES, NODE_WORDS, PREFIX_BITS};

/// A stage of the work. Its one buffer is the index, and its arguments are the header and the
/// range of its items.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Indexing {
    /// Turns each edge into its key, in place, and pads the keys.
    Keys,
    /// Fills each leaf with the edges that a search would take to it.
    Leaves,
}

impl Indexing {
    pub(super) fn write(self, code: &Code, lane: Lane) {
        let search = Search::new(code, code.output(), lane);
        let (edges, first, end) = (search.edges, code.argument(), code.argument());
        let item = (first + code.builtin(Builtin::AbsolutePosX)).changeable();
        let threads = code.builtin(Builtin::CubeCountX) * TILE_THREADS as u64;
        let work = || {
            match self {
                Self::Keys => write_key(&search, lane, edges, item),
                Self::Leaves => write_leaf(&search, edges, item),
            }
            item.set(item + threads);
        };
        code.repeat_while(|| item.below(end), work);
    }
}

fn write_key<'a>(search: &Search<'a>, lane: Lane, edges: Value<'a>, edge: Value<'a>) {
    let key = order::key(search.key(edge), lane, NanOrder::Greatest);
    let key = edge
        .below(edges)
        .select(key, u64::MAX >> (64 - width(lane)));
    search.index.store(search.first_key + edge, &split(key));
}

/// A field holds the complement of an edge's prefix, so that adding a greater prefix carries out
/// of it. An unused field is zero.
fn write_leaf<'a>(search: &Search<'a>, edges: Value<'a>, leaf: Value<'a>) {
    let (code, zero) = (leaf.code, 0.beside(leaf));
    let leaf_of = |edge: Value<'a>| search.locate(search.key(edge)).1.child;
    let before = bisect([zero, edges].map(Value::changeable), |edge| {
        leaf_of(edge).below(leaf)
    });

    let fields = [zero; NODE_WORDS - 1].map(Value::changeable);
    let (count, is_crowded) = (zero.changeable(), zero.changeable());
    let is_next_inside = || {
        let edge = before + count;
        let key = search.key(edge.min(edges - 1));
        let (branch, place) = search.locate(key);
        let is_inside = edge.below(edges) & place.child.equals(leaf);
        // Where no bits are dropped a prefix is taken for exact, which that of a clamped key is not.
        let is_clamped =
            key.below(join(&branch[..search.key_words()])) | place.position.equals(branch[2]);
        // In a cell one key wide, no edge is below another.
        let is_over = count.equals(LEAF_EDGES as u64) & place.shift.above(0);
        let has_field = is_inside & count.below(LEAF_EDGES as u64);
        let crowds = is_inside & (is_over | is_clamped & place.dropped_bits.equals(0));
        is_crowded.set(is_crowded | crowds.cast(WORD));
        let offset = count % FIELDS_PER_WORD as u64 * u64::from(FIELD_BITS);
        let field = (place.prefix ^ ((1_u64 << PREFIX_BITS) - 1)) << offset;
        for (number, word) in fields.iter().enumerate() {
            let is_here = has_field & (count / FIELDS_PER_WORD as u64).equals(number as u64);
            word.set(*word | is_here.select(field, 0));
        }
        has_field
    };
    code.repeat_while(is_next_inside, || count.set(count + 1));

    let is_crowded = is_crowded.differs(0);
    let bounds = [before, is_crowded.select(edges, before)].map(Value::changeable);
    let end = bisect(bounds, |edge| leaf_of(edge).at_most(leaf));
    let first = is_crowded.select(before | u64::from(CROWDED), before);
    let second = is_crowded.select(end, fields[0]);
    search
        .index
        .store(leaf, &[first, second, fields[1], fields[2]]);
}
