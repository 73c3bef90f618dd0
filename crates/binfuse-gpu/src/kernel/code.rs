//! Writes CubeCL instructions as Rust expressions.
//!
//! `#[cube]` fixes types when Rust compiles, and a program's lanes are known only when it runs.
//! So a [`Value`] carries its type, and each operator on it appends one instruction.

use std::cell::RefCell;
use std::ops;

use cubecl::ir::{
    Arithmetic, BinaryOperator, Bitwise, Branch, Builtin, Comparison, ConstantValue, ElemType,
    FloatKind, FmaOperator, If, IfElse, IndexAssignOperator, IndexOperator, Instruction, IntKind,
    Loop, Operation, Operator, Scope, Select, StorageType, Synchronization, Type, UIntKind,
    UnaryOperator, Variable, VectorInitOperator,
};
use cubecl::prelude::{KernelBuilder, KernelDefinition, KernelSettings};

use crate::limits::Dialect;

const fn scalar(element: ElemType) -> Type {
    Type::Scalar(StorageType::Scalar(element))
}

pub const BOOL: Type = scalar(ElemType::Bool);
pub const WORD: Type = scalar(ElemType::UInt(UIntKind::U32));
pub const LONG: Type = scalar(ElemType::UInt(UIntKind::U64));
pub const I32: Type = scalar(ElemType::Int(IntKind::I32));
pub const I64: Type = scalar(ElemType::Int(IntKind::I64));
pub const F32: Type = scalar(ElemType::Float(FloatKind::F32));
pub const F64: Type = scalar(ElemType::Float(FloatKind::F64));

/// The most words in one load or store.
const VECTOR_WORDS: usize = 4;

/// A kernel being written.
pub struct Code {
    builder: RefCell<KernelBuilder>,
    pub dialect: Dialect,
}

/// A value in each thread.
#[derive(Clone, Copy)]
pub struct Value<'a> {
    pub code: &'a Code,
    variable: Variable,
}

/// An array of words.
#[derive(Clone, Copy)]
pub struct Words<'a>(Value<'a>);

impl Code {
    pub fn new(dialect: Dialect) -> Self {
        Self {
            builder: RefCell::default(),
            dialect,
        }
    }

    pub fn finish(self, settings: KernelSettings) -> KernelDefinition {
        self.builder.into_inner().build(settings)
    }

    fn value(&self, variable: Variable) -> Value<'_> {
        Value {
            code: self,
            variable,
        }
    }

    fn append(&self, instruction: impl Into<Instruction>) {
        self.builder.borrow_mut().scope.register(instruction);
    }

    fn compute(&self, result: Type, operation: impl Into<Operation>) -> Value<'_> {
        let variable = *self.builder.borrow_mut().scope.create_local(result);
        self.append(Instruction::new(operation, variable));
        self.value(variable)
    }

    /// Declares the next buffer, to be read.
    pub fn input(&self) -> Words<'_> {
        Words(self.value(*self.builder.borrow_mut().input_array(WORD)))
    }

    /// Declares the next buffer, to be written.
    pub fn output(&self) -> Words<'_> {
        Words(self.value(*self.builder.borrow_mut().output_array(WORD)))
    }

    /// Declares memory that the threads of a tile share.
    pub fn shared(&self, words: usize) -> Words<'_> {
        let scope = &mut self.builder.borrow_mut().scope;
        Words(self.value(*scope.create_shared_array(WORD, words, None)))
    }

    /// Declares the next word of the arguments.
    pub fn argument(&self) -> Value<'_> {
        self.value(*self.builder.borrow_mut().scalar(WORD.storage_type()))
    }

    pub fn builtin(&self, builtin: Builtin) -> Value<'_> {
        self.value(Variable::builtin(builtin, WORD.storage_type()))
    }

    pub fn literal(&self, kind: Type, number: u64) -> Value<'_> {
        self.value(Variable::constant(ConstantValue::UInt(number), kind))
    }

    /// A value that [`Value::set`] can change.
    pub fn variable(&self, kind: Type) -> Value<'_> {
        let scope = &mut self.builder.borrow_mut().scope;
        let variable = *scope.create_local_restricted(kind);
        scope.add_local_mut(variable);
        self.value(variable)
    }

    /// Waits for all threads of the tile.
    pub fn barrier(&self) {
        self.append(Synchronization::SyncCube);
    }

    fn block(&self, body: impl FnOnce()) -> Scope {
        let swap = |scope| std::mem::replace(&mut self.builder.borrow_mut().scope, scope);
        let inner = self.builder.borrow_mut().scope.child();
        let outer = swap(inner);
        body();
        swap(outer)
    }

    pub fn when(&self, condition: Value, body: impl FnOnce()) {
        let (cond, scope) = (condition.variable, self.block(body));
        self.append(Branch::If(Box::new(If { cond, scope })));
    }

    pub fn either(&self, condition: Value, then: impl FnOnce(), otherwise: impl FnOnce()) {
        self.append(Branch::IfElse(Box::new(IfElse {
            cond: condition.variable,
            scope_if: self.block(then),
            scope_else: self.block(otherwise),
        })));
    }

    pub fn repeat_while<'a>(&'a self, condition: impl FnOnce() -> Value<'a>, body: impl FnOnce()) {
        let scope = self.block(|| {
            self.when(!condition(), || self.append(Branch::Break));
            body();
        });
        self.append(Branch::Loop(Box::new(Loop { scope })));
    }
}

/// A value, or a number that takes the type of the value beside it.
pub trait Operand<'a> {
    fn beside(self, other: Value<'a>) -> Value<'a>;
}

impl<'a> Operand<'a> for Value<'a> {
    fn beside(self, _: Value<'a>) -> Value<'a> {
        self
    }
}

impl<'a> Operand<'a> for u64 {
    fn beside(self, other: Value<'a>) -> Value<'a> {
        other.code.literal(other.kind(), self)
    }
}

macro_rules! binary_methods {
    ($($name:ident: $operation:path $(=> $result:expr)?;)*) => {$(
        pub fn $name(self, other: impl Operand<'a>) -> Self {
            let result = [$($result,)? self.kind()][0];
            self.code.compute(result, $operation(self.paired_with(other)))
        }
    )*};
}

impl<'a> Value<'a> {
    pub fn kind(self) -> Type {
        self.variable.ty
    }

    fn alone(self) -> UnaryOperator {
        UnaryOperator {
            input: self.variable,
        }
    }

    fn paired_with(self, other: impl Operand<'a>) -> BinaryOperator {
        BinaryOperator {
            lhs: self.variable,
            rhs: other.beside(self).variable,
        }
    }

    binary_methods! {
        equals: Comparison::Equal => BOOL;
        differs: Comparison::NotEqual => BOOL;
        below: Comparison::Lower => BOOL;
        at_most: Comparison::LowerEqual => BOOL;
        above: Comparison::Greater => BOOL;
        at_least: Comparison::GreaterEqual => BOOL;
        min: Arithmetic::Min;
        max: Arithmetic::Max;
    }

    /// `then` where this holds, and `otherwise` elsewhere.
    pub fn select(self, then: Self, otherwise: impl Operand<'a>) -> Self {
        let select = Select {
            cond: self.variable,
            then: then.variable,
            or_else: otherwise.beside(then).variable,
        };
        self.code.compute(then.kind(), Operator::Select(select))
    }

    /// `self * factor + term`, rounded once.
    pub fn multiply_add(self, factor: Self, term: Self) -> Self {
        let [a, b, c] = [self, factor, term].map(|value| value.variable);
        self.code
            .compute(self.kind(), Arithmetic::Fma(FmaOperator { a, b, c }))
    }

    pub fn square_root(self) -> Self {
        self.code
            .compute(self.kind(), Arithmetic::Sqrt(self.alone()))
    }

    pub fn count_ones(self) -> Self {
        self.code.compute(WORD, Bitwise::CountOnes(self.alone()))
    }

    /// The same number in another type.
    pub fn cast(self, kind: Type) -> Self {
        if self.kind() == kind {
            return self;
        }
        self.code.compute(kind, Operator::Cast(self.alone()))
    }

    /// The same bits in another type.
    pub fn reinterpret(self, kind: Type) -> Self {
        self.code.compute(kind, Operator::Reinterpret(self.alone()))
    }

    /// A [`Code::variable`] that starts as this.
    pub fn changeable(self) -> Self {
        let variable = self.code.variable(self.kind());
        variable.set(self);
        variable
    }

    /// Assigns to a [`Code::variable`].
    pub fn set(self, value: Self) {
        self.code.append(Instruction::new(
            Operation::Copy(value.variable),
            self.variable,
        ));
    }

    fn element(self, index: Self, result: Type, vector_size: usize) -> Self {
        let operator = IndexOperator {
            list: self.variable,
            index: index.variable,
            vector_size,
            unroll_factor: 1,
        };
        self.code
            .compute(result, Operator::UncheckedIndex(operator))
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident: $operation:path $(, on Bool $logical:path)?;)*) => {$(
        impl<'a, T: Operand<'a>> ops::$trait<T> for Value<'a> {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                $(if self.kind() == BOOL {
                    return self.code.compute(BOOL, $logical(self.paired_with(other)));
                })?
                self.code.compute(self.kind(), $operation(self.paired_with(other)))
            }
        }
    )*};
}

operators! {
    Add add: Arithmetic::Add;
    Sub sub: Arithmetic::Sub;
    Mul mul: Arithmetic::Mul;
    Div div: Arithmetic::Div;
    Rem rem: Arithmetic::Modulo;
    Shl shl: Bitwise::ShiftLeft;
    Shr shr: Bitwise::ShiftRight;
    BitAnd bitand: Bitwise::BitwiseAnd, on Bool Operator::And;
    BitOr bitor: Bitwise::BitwiseOr, on Bool Operator::Or;
    BitXor bitxor: Bitwise::BitwiseXor, on Bool Comparison::NotEqual;
}

impl ops::Not for Value<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self.code.compute(BOOL, Operator::Not(self.alone()))
    }
}

impl<'a> Words<'a> {
    /// The accesses that cover group number `group` of `count` words: how many words each takes,
    /// and their indexes in units of that many.
    fn accesses(self, group: Value<'a>, count: usize) -> (usize, Vec<Value<'a>>) {
        let most = if self.0.code.dialect.has_vector_access {
            VECTOR_WORDS
        } else {
            1
        };
        let size = count.min(most);
        let indexes = match (count / size) as u64 {
            1 => vec![group],
            accesses => {
                let first = group * accesses;
                (0..accesses).map(|access| first + access).collect()
            }
        };
        (size, indexes)
    }

    pub fn word(self, index: Value<'a>) -> Value<'a> {
        self.0.element(index, WORD, 0)
    }

    /// The `count` words from `group * count`, where `count` is a power of two.
    pub fn load(self, group: Value<'a>, count: usize) -> Vec<Value<'a>> {
        let (size, indexes) = self.accesses(group, count);
        let load = |index| {
            if size == 1 {
                return vec![self.word(index)];
            }
            let vector = self.0.element(index, WORD.with_vector_size(size), size);
            let word = |position| vector.element(self.0.code.literal(WORD, position), WORD, 0);
            (0..size as u64).map(word).collect()
        };
        indexes.into_iter().flat_map(load).collect()
    }

    /// Writes the words that [`Self::load`] would read.
    pub fn store(self, group: Value<'a>, words: &[Value<'a>]) {
        let code = self.0.code;
        let (size, indexes) = self.accesses(group, words.len());
        for (index, words) in indexes.into_iter().zip(words.chunks(size)) {
            let (value, vector_size) = if let [word] = words {
                (*word, 0)
            } else {
                let inputs = words.iter().map(|word| word.variable).collect();
                let vector = Operator::InitVector(VectorInitOperator { inputs });
                (code.compute(WORD.with_vector_size(size), vector), size)
            };
            let store = Operator::UncheckedIndexAssign(IndexAssignOperator {
                index: index.variable,
                value: value.variable,
                vector_size,
                unroll_factor: 1,
            });
            code.append(Instruction::new(store, self.0.variable));
        }
    }
}
