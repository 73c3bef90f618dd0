//! An index of keys that fit no lane: the 64 bits that best tell them apart, in the ordinary index.
//!
//! Edges that tie there form a group, whose own best bits make the next level. A level's word is
//! the group's number and then those bits, so one index serves all its groups.

mod window;

use std::ops::Range;

use arrow::buffer::ScalarBuffer;
use binfuse_kernels::{BLOCK, Block, Index, InstructionSet, Upcoming};
use binfuse_plan::exact::Keys;

use window::Window;

/// Fewer edges than this are sooner compared in full.
const SMALLEST_GROUP: usize = 4;
const MOST_LEVELS: usize = 8;
const TILE_BLOCKS: usize = 8;
const TILE: usize = TILE_BLOCKS * BLOCK;

pub(super) struct Prefixes {
    edges: Keys,
    levels: Vec<Level>,
}

struct Level {
    groups: Vec<Group>,
    /// One for each edge of each group.
    words: ScalarBuffer<u64>,
    index: Index<u64, ScalarBuffer<u64>>,
    /// For the first of some equal words, what tells their edges apart.
    ties: Vec<Tie>,
}

struct Group {
    window: Window,
    first_edge: u32,
    words: Range<u32>,
}

/// A group of the next level if the low bit is set, and otherwise a count of edges to compare.
#[derive(Clone, Copy)]
struct Tie(u32);

impl Tie {
    fn group(self) -> Result<u32, usize> {
        match self.0 & 1 {
            1 => Ok(self.0 >> 1),
            _ => Err(self.0 as usize >> 1),
        }
    }
}

/// A position among some keys, and its group.
type Member = (usize, u32);

impl Prefixes {
    /// For one sorted edge or more.
    pub(super) fn new(edges: &Keys, len: usize) -> Self {
        let (mut levels, mut spans) = (Vec::new(), Vec::from_iter(Some(0..len)));
        while !spans.is_empty() {
            let level;
            (level, spans) = Level::new(edges, &spans, levels.len() + 1 < MOST_LEVELS);
            levels.push(level);
        }
        Self {
            edges: edges.clone(),
            levels,
        }
    }

    /// The count for each value. `settle` gives that of a row from the edges that it ties with.
    pub(super) fn count_before(
        &self,
        x: &Keys,
        rows: usize,
        settle: impl Fn(usize, Range<usize>) -> u32,
    ) -> Vec<u32> {
        let mut counts = vec![0; rows];
        let (mut open, mut still_open) = (Vec::new(), Vec::new());
        for start in (0..rows).step_by(TILE) {
            let all = (start..rows.min(start + TILE)).map(|row| (row, 0));
            self.search(&self.levels[0], x, all, &mut counts, &mut open, &settle);
            for level in &self.levels[1..] {
                if open.is_empty() {
                    break;
                }
                self.search(
                    level,
                    x,
                    open.iter().copied(),
                    &mut counts,
                    &mut still_open,
                    &settle,
                );
                open.clear();
                std::mem::swap(&mut open, &mut still_open);
            }
        }
        counts
    }

    /// Counts for up to a tile of rows, and adds to `open` those that the next level must decide.
    fn search(
        &self,
        level: &Level,
        x: &Keys,
        rows: impl ExactSizeIterator<Item = Member> + Clone,
        counts: &mut [u32],
        open: &mut Vec<Member>,
        settle: impl Fn(usize, Range<usize>) -> u32,
    ) {
        let mut words: [Block<u64>; TILE_BLOCKS] = [[0; BLOCK]; TILE_BLOCKS];
        let mut below = [[0; BLOCK]; TILE_BLOCKS];
        write_words(
            &level.groups,
            &self.edges,
            x,
            rows.clone(),
            words.as_flattened_mut(),
        );
        let words = &words[..rows.len().div_ceil(BLOCK)];
        level.index.count_below(
            InstructionSet::best(),
            words,
            &mut below,
            &mut Upcoming::default(),
        );

        let (groups, known) = (&level.groups[..], &level.words[..]);
        let found = words.as_flattened().iter().zip(below.as_flattened());
        for ((row, group), (word, &below)) in rows.zip(found) {
            let Group {
                first_edge, words, ..
            } = &groups[group as usize];
            // Only edges out of order lead outside the group.
            let below = below.min(words.end).max(words.start);
            let mut count = first_edge + below - words.start;
            if known.get(below as usize) == Some(word) {
                match level.ties[below as usize].group() {
                    Ok(group) => open.push((row, group)),
                    Err(edges) => count = settle(row, count as usize..count as usize + edges),
                }
            }
            counts[row] = count;
        }
    }
}

impl Level {
    /// The level with a group for each span of edges, and the spans of the next.
    fn new(edges: &Keys, spans: &[Range<usize>], may_go_on: bool) -> (Self, Vec<Range<usize>>) {
        let (mut groups, mut members) = (Vec::new(), Vec::new());
        for (span, number) in spans.iter().zip(0..) {
            groups.push(Group {
                window: Window::new(edges, span),
                first_edge: span.start as u32,
                words: members.len() as u32..(members.len() + span.len()) as u32,
            });
            members.extend(span.clone().map(|edge| (edge, number)));
        }
        let mut words = vec![0; members.len()];
        write_words(&groups, edges, edges, members.iter().copied(), &mut words);

        let (mut ties, mut next) = (Vec::with_capacity(words.len()), Vec::new());
        for run in words.chunk_by(u64::eq) {
            let first = members[ties.len()].0;
            let span = first..first + run.len();
            if may_go_on
                && run.len() >= SMALLEST_GROUP
                && edges.compare(first, edges, span.end - 1).is_ne()
            {
                ties.extend(run.iter().map(|_| Tie((next.len() as u32) << 1 | 1)));
                next.push(span);
            } else {
                ties.extend((1..=run.len() as u32).rev().map(|left| Tie(left << 1)));
            }
        }
        let words = ScalarBuffer::from(words);
        let index = Index::new(words.clone());
        (
            Self {
                groups,
                words,
                index,
                ties,
            },
            next,
        )
    }
}

fn write_words(
    groups: &[Group],
    edges: &Keys,
    keys: &Keys,
    members: impl Iterator<Item = Member> + Clone,
    out: &mut [u64],
) {
    let windows = members
        .clone()
        .map(|(at, group)| (at, &groups[group as usize].window));
    window::read_all(edges, keys, windows, out);
    let group_bits = groups.len().next_power_of_two().ilog2();
    if group_bits > 0 {
        for (word, (_, group)) in out.iter_mut().zip(members) {
            *word = u64::from(group).rotate_right(group_bits) | *word >> group_bits;
        }
    }
}
