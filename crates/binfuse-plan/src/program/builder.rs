//! Writes a program, sharing equal steps and dropping the ones that change nothing.

use std::sync::Arc;

use foldhash::HashMap;

use super::{
    Binary, Column, Lane, NanOrder, Op, Output, Program, Relation, Slot, Step, Table, Unary,
};

/// A Rust value that can be a program's constant.
pub trait Scalar: Copy {
    /// The lane of this type.
    const LANE: Lane;
    /// The value as [`Program::constants`] holds it.
    fn bits(self) -> u64;
}

macro_rules! scalars {
    ($($type:ty: $lane:ident = $bits:expr;)*) => {$(
        impl Scalar for $type {
            const LANE: Lane = Lane::$lane;
            fn bits(self) -> u64 {
                $bits(self)
            }
        }
    )*};
}

scalars! {
    bool: Bool = u64::from;
    i32: I32 = |value: i32| u64::from(value.cast_unsigned());
    u32: U32 = u64::from;
    i64: I64 = i64::cast_unsigned;
    u64: U64 = std::convert::identity;
    f32: F32 = |value: f32| u64::from(value.to_bits());
    f64: F64 = f64::to_bits;
}

/// A program being written. Callers give operands of the lanes that [`Op`] states.
#[derive(Debug, Default)]
pub struct Builder {
    program: Program,
    written: HashMap<Step, Slot>,
    constants: HashMap<(Lane, u64), Slot>,
}

macro_rules! binary_methods {
    ($($name:ident: $op:ident),*) => {$(
        #[doc = concat!("See [`Binary::", stringify!($op), "`].")]
        pub fn $name(&mut self, left: Slot, right: Slot) -> Slot {
            self.binary(Binary::$op, left, right)
        }
    )*};
}

impl Builder {
    fn push(&mut self, op: Op, lane: Lane) -> Slot {
        let step = Step { op, lane };
        *self.written.entry(step).or_insert_with(|| {
            self.program.steps.push(step);
            Slot(self.program.steps.len() - 1)
        })
    }

    /// The lane of an earlier result.
    pub fn lane(&self, slot: Slot) -> Lane {
        self.program.steps[slot.0].lane
    }

    /// The bits of a slot that is a constant.
    pub fn constant_bits(&self, slot: Slot) -> Option<u64> {
        match self.program.steps[slot.0].op {
            Op::Constant(index) => Some(self.program.constants[index]),
            _ => None,
        }
    }

    /// The value of a `Bool` slot that is a constant.
    pub fn known(&self, slot: Slot) -> Option<bool> {
        self.constant_bits(slot).map(|bits| bits != 0)
    }

    /// A constant.
    pub fn constant<T: Scalar>(&mut self, value: T) -> Slot {
        self.constant_from_bits(T::LANE, value.bits())
    }

    /// A constant, given as [`Program::constants`] holds it.
    pub fn constant_from_bits(&mut self, lane: Lane, bits: u64) -> Slot {
        *self.constants.entry((lane, bits)).or_insert_with(|| {
            let op = Op::Constant(self.program.constants.len());
            self.program.constants.push(bits);
            self.program.steps.push(Step { op, lane });
            Slot(self.program.steps.len() - 1)
        })
    }

    /// See [`Op::Load`].
    pub fn load(&mut self, column: Column) -> Slot {
        let lane = column.storage.lane();
        self.program.columns.push(column);
        self.push(Op::Load(self.program.columns.len() - 1), lane)
    }

    fn table(&mut self, table: &Arc<Table>) -> usize {
        let tables = &mut self.program.tables;
        let known = tables.iter().position(|other| Arc::ptr_eq(other, table));
        known.unwrap_or_else(|| {
            tables.push(Arc::clone(table));
            tables.len() - 1
        })
    }

    /// See [`Op::Search`]. The table may be empty.
    pub fn search(&mut self, table: &Arc<Table>, x: Slot, order: NanOrder) -> Slot {
        if table.column.len == 0 {
            return self.constant(0_u32);
        }
        let table = self.table(table);
        self.push(Op::Search { table, x, order }, Lane::U32)
    }

    /// See [`Op::Gather`]. An empty table gives zero.
    pub fn gather(&mut self, table: &Arc<Table>, position: Slot) -> Slot {
        let lane = table.column.storage.lane();
        if table.column.len == 0 {
            return self.constant_from_bits(lane, 0);
        }
        let table = self.table(table);
        self.push(Op::Gather { table, position }, lane)
    }

    /// See [`Op::Select`].
    pub fn select(&mut self, condition: Slot, then: Slot, otherwise: Slot) -> Slot {
        match self.known(condition) {
            Some(true) => then,
            Some(false) => otherwise,
            None if then == otherwise => then,
            None => {
                let op = Op::Select {
                    condition,
                    then,
                    otherwise,
                };
                self.push(op, self.lane(then))
            }
        }
    }

    /// See [`Op::Compare`].
    pub fn compare(
        &mut self,
        relation: Relation,
        order: NanOrder,
        left: Slot,
        right: Slot,
    ) -> Slot {
        let lane = self.lane(left);
        // Checks on constant lengths and divisors should cost nothing.
        let compares_as_bits = matches!(lane, Lane::U32 | Lane::U64)
            || (relation == Relation::Equal && !lane.is_float());
        if let (true, Some(left), Some(right)) = (
            compares_as_bits,
            self.constant_bits(left),
            self.constant_bits(right),
        ) {
            return self.constant(match relation {
                Relation::Equal => left == right,
                Relation::Less => left < right,
                Relation::LessOrEqual => left <= right,
            });
        }
        let op = Op::Compare {
            relation,
            order: if lane.is_float() {
                order
            } else {
                NanOrder::Unordered
            },
            left,
            right,
        };
        self.push(op, Lane::Bool)
    }

    /// `left == right`, false for NaN.
    pub fn equal(&mut self, left: Slot, right: Slot) -> Slot {
        self.compare(Relation::Equal, NanOrder::Unordered, left, right)
    }

    /// `left < right`, false for NaN.
    pub fn less(&mut self, left: Slot, right: Slot) -> Slot {
        self.compare(Relation::Less, NanOrder::Unordered, left, right)
    }

    /// See [`Op::Unary`].
    pub fn unary(&mut self, op: Unary, x: Slot) -> Slot {
        match (op, self.known(x), self.program.steps[x.0].op) {
            (Unary::Not, Some(value), _) => self.constant(!value),
            (Unary::Not, _, Op::Unary(Unary::Not, inner)) => inner,
            _ => self.push(Op::Unary(op, x), self.lane(x)),
        }
    }

    /// See [`Unary::Not`].
    pub fn not(&mut self, x: Slot) -> Slot {
        self.unary(Unary::Not, x)
    }

    /// See [`Op::Binary`].
    pub fn binary(&mut self, op: Binary, left: Slot, right: Slot) -> Slot {
        let lane = self.lane(left);
        match (
            lane,
            op,
            self.constant_bits(left),
            self.constant_bits(right),
        ) {
            (Lane::Bool, Binary::And | Binary::Or, ..) if left == right => left,
            (Lane::Bool, Binary::And, Some(0), _)
            | (Lane::Bool, Binary::And, _, Some(1))
            | (Lane::Bool, Binary::Or, Some(1), _)
            | (Lane::Bool, Binary::Or, _, Some(0))
            | (Lane::U32, Binary::Add | Binary::Subtract, _, Some(0)) => left,
            (Lane::Bool, Binary::And | Binary::Or, Some(_), _)
            | (Lane::Bool, Binary::And | Binary::Or, _, Some(_)) => right,
            (Lane::U32, Binary::Add, Some(left), Some(right)) => {
                self.constant((left as u32).wrapping_add(right as u32))
            }
            _ => self.push(Op::Binary(op, left, right), lane),
        }
    }

    binary_methods!(
        add: Add, subtract: Subtract, multiply: Multiply, divide: Divide,
        minimum: Minimum, maximum: Maximum, and: And, or: Or
    );

    /// `left && !right`
    pub fn and_not(&mut self, left: Slot, right: Slot) -> Slot {
        let negated = self.not(right);
        self.and(left, negated)
    }

    /// An operation whose right operand is a constant.
    pub fn with<T: Scalar>(&mut self, op: Binary, left: Slot, right: T) -> Slot {
        let right = self.constant(right);
        self.binary(op, left, right)
    }

    /// See [`Op::Polynomial`]. Here the constant term comes first.
    pub fn polynomial(&mut self, x: Slot, coefficients: &[f64]) -> Slot {
        let (first, terms) = (self.program.constants.len(), coefficients.len());
        let highest_first = coefficients.iter().rev().map(|value| value.to_bits());
        self.program.constants.extend(highest_first);
        self.push(Op::Polynomial { x, first, terms }, Lane::F64)
    }

    /// See [`Op::Convert`]. `Bool` converts to the integers 0 and 1 too.
    pub fn convert(&mut self, x: Slot, lane: Lane) -> Slot {
        match self.lane(x) {
            from if from == lane => x,
            Lane::Bool => {
                let (one, zero) = (self.constant(1_i32), self.constant(0_i32));
                let number = self.select(x, one, zero);
                self.convert(number, lane)
            }
            Lane::I64 | Lane::U64 if matches!(lane, Lane::I64 | Lane::U64) => {
                self.reinterpret(x, lane)
            }
            _ => self.push(Op::Convert(x), lane),
        }
    }

    /// See [`Op::Reinterpret`].
    pub fn reinterpret(&mut self, x: Slot, lane: Lane) -> Slot {
        match self.constant_bits(x) {
            Some(bits) => self.constant_from_bits(lane, bits),
            None if self.lane(x) == lane => x,
            None => self.push(Op::Reinterpret(x), lane),
        }
    }

    /// The steps that lead to `outputs`, as a program.
    pub fn finish(&self, outputs: &[Output]) -> Program {
        let all = &self.program.steps;
        let mut needed = vec![false; all.len()];
        for output in outputs {
            needed[output.slot.0] = true;
        }
        for (position, step) in all.iter().enumerate().rev() {
            if needed[position] {
                step.op.operands().for_each(|slot| needed[slot.0] = true);
            }
        }
        let mut moved_to = Vec::with_capacity(all.len());
        let mut steps = Vec::with_capacity(all.len());
        for (mut step, needed) in all.iter().copied().zip(needed) {
            moved_to.push(Slot(steps.len()));
            if needed {
                for slot in step.op.operands_mut().into_iter().flatten() {
                    *slot = moved_to[slot.0];
                }
                steps.push(step);
            }
        }
        let outputs = outputs.iter().map(|output| Output {
            slot: moved_to[output.slot.0],
            storage: output.storage,
        });
        Program {
            steps,
            outputs: outputs.collect(),
            constants: self.program.constants.clone(),
            columns: self.program.columns.clone(),
            tables: self.program.tables.clone(),
        }
    }
}
