//! The operations that a back end implements.

/// The type of a value inside a program. Narrower integers are widened as they are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Lane {
    Bool,
    I32,
    U32,
    I64,
    U64,
    F32,
    F64,
}

impl Lane {
    /// Whether this is `F32` or `F64`.
    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }
}

/// The result of an earlier step, by its position in the program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Slot(pub usize);

/// Where NaN stands among floats. In every order, -0.0 equals 0.0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum NanOrder {
    /// Every comparison with a NaN is false.
    Unordered,
    /// All NaNs are equal and above infinity.
    Greatest,
    /// IEEE 754's total order, as in DataFusion: a negative NaN is below everything.
    BySign,
}

/// A comparison. The other three are these with operands swapped or the result negated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum Relation {
    Equal,
    Less,
    LessOrEqual,
}

/// An operation on one value, which keeps its lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unary {
    /// `Bool` only.
    Not,
    /// Numbers. Integers wrap, and floats flip the sign bit.
    Negate,
    /// Floats, correctly rounded.
    SquareRoot,
}

/// An operation on two values of one lane, which it keeps. Integers wrap, and floats round once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Binary {
    Add,
    Subtract,
    Multiply,
    /// Integers truncate. A zero divisor gives 0, and `MIN / -1` gives `MIN`.
    Divide,
    /// Integers only, with the sign of the dividend. A divisor of 0 or -1 gives 0.
    Remainder,
    /// `if a < b { a } else { b }`
    Minimum,
    /// `if a > b { a } else { b }`
    Maximum,
    /// `Bool` and integers.
    And,
    /// `Bool` and integers.
    Or,
    /// `Bool` and integers.
    Xor,
    /// Integers. The count is taken modulo the width.
    ShiftLeft,
}

/// One operation over all rows. None can fail, whatever its operands hold: nulls and faults are
/// `Bool` values that the program computes like any other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// The row's value in `columns[n]`.
    Load(usize),
    /// `constants[n]`.
    Constant(usize),
    /// As `U32`, how many values of the sorted table are below `x`. The table has `x`'s lane, is
    /// not empty and holds no NaN. A NaN `x` is above all of it or, if negative under
    /// [`NanOrder::BySign`], below.
    #[allow(missing_docs)]
    Search {
        table: usize,
        x: Slot,
        order: NanOrder,
    },
    /// The table's value at a `U32` position, or its last when past the end. It is not empty.
    #[allow(missing_docs)]
    Gather { table: usize, position: Slot },
    /// `then` where the `Bool` condition holds, and `otherwise` elsewhere.
    #[allow(missing_docs)]
    Select {
        condition: Slot,
        then: Slot,
        otherwise: Slot,
    },
    /// Compares two numbers of one lane, giving `Bool`.
    #[allow(missing_docs)]
    Compare {
        relation: Relation,
        order: NanOrder,
        left: Slot,
        right: Slot,
    },
    /// See [`Unary`].
    Unary(Unary, Slot),
    /// See [`Binary`].
    Binary(Binary, Slot, Slot),
    /// Horner's rule on `F64` with one fused multiply-add a term. The coefficients are
    /// `constants[first..first + terms]`, highest power first, and there is at least one.
    #[allow(missing_docs)]
    Polynomial { x: Slot, first: usize, terms: usize },
    /// Rust's `as` into the step's lane: from an integer to any number, or between floats.
    Convert(Slot),
    /// The same bits in the step's lane, which is a number of the same width.
    Reinterpret(Slot),
}

impl Op {
    /// The slots that this reads.
    pub fn operands(mut self) -> impl Iterator<Item = Slot> {
        self.operands_mut()
            .map(|slot| slot.copied())
            .into_iter()
            .flatten()
    }

    pub(super) fn operands_mut(&mut self) -> [Option<&mut Slot>; 3] {
        match self {
            Self::Load(_) | Self::Constant(_) => [None, None, None],
            Self::Search { x: only, .. }
            | Self::Gather { position: only, .. }
            | Self::Unary(_, only)
            | Self::Polynomial { x: only, .. }
            | Self::Convert(only)
            | Self::Reinterpret(only) => [Some(only), None, None],
            Self::Compare { left, right, .. } | Self::Binary(_, left, right) => {
                [Some(left), Some(right), None]
            }
            Self::Select {
                condition,
                then,
                otherwise,
            } => [Some(condition), Some(then), Some(otherwise)],
        }
    }
}

/// An operation and the lane of its result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub struct Step {
    pub op: Op,
    pub lane: Lane,
}
