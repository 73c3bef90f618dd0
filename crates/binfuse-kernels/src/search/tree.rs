//! A static B+ tree whose nodes are cache lines and whose leaves are the keys themselves.
//!
//! A node of n separators has n + 1 children, found by arithmetic. Separator j is the last key
//! under child j, so the count of separators below a value is the child to visit.

use fearless_simd::Simd;

use super::count_in;
use crate::{Block, Number, prefetch};

const UNROLL: usize = 4;
const LINE_BYTES: usize = 64;

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
struct Line([u8; LINE_BYTES]);

pub(super) struct Tree<T> {
    /// The nodes above the leaves, root first.
    levels: Vec<Vec<Line>>,
    key_type: std::marker::PhantomData<T>,
}

impl<T: Number> Tree<T> {
    const WIDTH: usize = LINE_BYTES / size_of::<T>();

    pub(super) fn new(keys: &[T]) -> Self {
        let mut levels = Vec::new();
        let mut keys_per_child = Self::WIDTH;
        while keys_per_child < keys.len() {
            let keys_per_node = keys_per_child * (Self::WIDTH + 1);
            let mut level = vec![Line([0; LINE_BYTES]); keys.len().div_ceil(keys_per_node)];
            for (node, line) in level.iter_mut().enumerate() {
                let separators: &mut [T] = bytemuck::cast_slice_mut(std::slice::from_mut(line));
                for (child, separator) in separators.iter_mut().enumerate() {
                    let end = node * keys_per_node + (child + 1) * keys_per_child;
                    // Nothing may lead past the last child.
                    *separator = if end < keys.len() {
                        keys[end - 1]
                    } else {
                        T::TOP
                    };
                }
            }
            levels.push(level);
            keys_per_child = keys_per_node;
        }
        levels.reverse();
        Self {
            levels,
            key_type: std::marker::PhantomData,
        }
    }

    /// All values descend one level together, so that many cache misses are in flight.
    #[inline(always)]
    pub(super) fn search<S: Simd>(
        &self,
        simd: S,
        keys: &[T],
        x: &[Block<T>],
        out: &mut [Block<u32>],
    ) {
        let (x, out) = (x.as_flattened(), out.as_flattened_mut());
        let width = Self::WIDTH as u32;
        let last_leaf = keys.len() as u32 - width;
        out.fill(0);
        for (depth, level) in self.levels.iter().enumerate() {
            let children = self
                .levels
                .get(depth + 1)
                .map_or(keys.as_ptr().cast(), Vec::as_ptr);
            for (nodes, x) in out
                .as_chunks_mut::<UNROLL>()
                .0
                .iter_mut()
                .zip(x.as_chunks::<UNROLL>().0)
            {
                for (node, &x) in nodes.iter_mut().zip(x) {
                    let separators =
                        bytemuck::cast_slice(std::slice::from_ref(&level[*node as usize]));
                    *node = *node * (width + 1)
                        + count_in::<S, T::Window<S>>(simd, separators, 0, x)
                        + count_in::<S, T::Window<S>>(simd, separators, width / 2, x);
                    prefetch(children.wrapping_add(*node as usize));
                }
            }
        }
        for (leaf, &x) in out.iter_mut().zip(x) {
            let start = (*leaf * width).min(last_leaf);
            *leaf = start + count_in::<S, T::Line<S>>(simd, keys, start, x);
        }
    }
}
