//! Every operation, on every lane and storage.

use binfuse_plan::program::{Binary, Builder, Lane, Output, Relation, Storage, Table, Unary};

use super::harness::*;

const FLOATS: [Lane; 2] = [Lane::F32, Lane::F64];
const ARITHMETIC: [Binary; 4] = [
    Binary::Add,
    Binary::Subtract,
    Binary::Multiply,
    Binary::Divide,
];
const LOGIC: [Binary; 3] = [Binary::And, Binary::Or, Binary::Xor];

#[test]
fn every_storage_is_loaded_gathered_and_stored() {
    let (mut builder, mut random) = (Builder::default(), seeded());
    let positions: Vec<_> = (0..1500).chain(awkward(Storage::U32)).collect();
    let position = builder.load(column(Storage::U32, &positions));
    let mut outputs = Vec::new();
    for storage in STORAGES {
        let values = [awkward(storage), noise(&mut random, positions.len())].concat();
        let loaded = builder.load(column(storage, &values[..positions.len()]));
        let gathered = builder.gather(&Table::new(column(storage, &values[..1001])), position);
        for slot in [loaded, gathered] {
            outputs
                .extend([storage, storage.lane().into()].map(|storage| Output { slot, storage }));
        }
        outputs.dedup();
    }
    let narrow = [Storage::U8, Storage::I16];
    outputs.extend(narrow.map(|storage| Output {
        slot: position,
        storage,
    }));
    check(&builder.finish(&outputs), Wgpu::Exact);
}

#[test]
fn logic() {
    let mut builder = Builder::default();
    let [left, right] = load_pairs(&mut builder, Lane::Bool);
    let (yes, no) = (builder.constant(true), builder.constant(false));
    let mut slots = vec![yes, no, builder.not(left), builder.select(left, right, yes)];
    slots.extend(LOGIC.map(|op| builder.binary(op, left, right)));
    check(&finish(&builder, &slots), Wgpu::Exact);
}

#[test]
fn comparisons_and_choices() {
    for lane in NUMBERS {
        let mut builder = Builder::default();
        let [left, right] = load_pairs(&mut builder, lane);
        let mut slots = vec![builder.minimum(left, right), builder.maximum(left, right)];
        for relation in [Relation::Equal, Relation::Less, Relation::LessOrEqual] {
            slots.extend(ORDERS.map(|order| builder.compare(relation, order, left, right)));
        }
        slots.dedup();
        let constant = builder.constant_from_bits(lane, awkward(lane.into())[7]);
        let (is_less, negated) = (
            builder.less(left, right),
            builder.unary(Unary::Negate, left),
        );
        slots.extend([negated, builder.select(is_less, constant, right)]);
        check(&finish(&builder, &slots), Wgpu::Exact);
    }
}

#[test]
fn integer_arithmetic() {
    for lane in NUMBERS.into_iter().filter(|lane| !lane.is_float()) {
        let mut builder = Builder::default();
        let [left, right] = load_pairs(&mut builder, lane);
        let ops = ARITHMETIC
            .into_iter()
            .chain(LOGIC)
            .chain([Binary::Remainder, Binary::ShiftLeft]);
        let slots: Vec<_> = ops.map(|op| builder.binary(op, left, right)).collect();
        check(&finish(&builder, &slots), Wgpu::Exact);
    }
}

#[test]
fn float_arithmetic() {
    for lane in FLOATS {
        let mut builder = Builder::default();
        let [left, right] = load_pairs(&mut builder, lane);
        let mut slots = vec![builder.unary(Unary::SquareRoot, left)];
        slots.extend(ARITHMETIC.map(|op| builder.binary(op, left, right)));
        check(&finish(&builder, &slots), Wgpu::Rounded);
    }
}

#[test]
fn each_float_step_rounds_by_itself() {
    let (mut builder, mut random) = (Builder::default(), seeded());
    let mut slots = Vec::new();
    for lane in FLOATS {
        let [a, b, c] =
            [(); 3].map(|()| builder.load(column(lane.into(), &modest(&mut random, lane, 3000))));
        let product = builder.multiply(a, b);
        let sum = builder.add(product, c);
        let root = builder.unary(Unary::SquareRoot, sum);
        slots.extend([sum, root, builder.divide(c, root)]);
    }
    check(&finish(&builder, &slots), Wgpu::Rounded);
}

#[test]
fn polynomials() {
    let mut builder = Builder::default();
    let values = [
        awkward(Storage::F64),
        modest(&mut seeded(), Lane::F64, 2000),
    ]
    .concat();
    let x = builder.load(column(Storage::F64, &values));
    let coefficients = [1.5, 0.1, 0.7, 1.0 / 3.0, 1e-3, 1e-9];
    let slots = [1, 2, 6].map(|terms| builder.polynomial(x, &coefficients[..terms]));
    check(&finish(&builder, &slots), Wgpu::Rounded);
}

#[test]
fn conversions() {
    for from in NUMBERS {
        let (mut builder, storage) = (Builder::default(), Storage::from(from));
        let x = builder.load(column(
            storage,
            &[awkward(storage), noise(&mut seeded(), 2000)].concat(),
        ));
        let targets = NUMBERS.into_iter().filter(|to| *to != from);
        let allowed = targets
            .clone()
            .filter(|to| to.is_float() || !from.is_float());
        let converted: Vec<_> = allowed.map(|to| builder.convert(x, to)).collect();
        check(&finish(&builder, &converted), Wgpu::Rounded);

        let as_wide = targets.filter(|to| Storage::from(*to).bits() == storage.bits());
        let reinterpreted: Vec<_> = as_wide.map(|to| builder.reinterpret(x, to)).collect();
        check(&finish(&builder, &reinterpreted), Wgpu::Exact);
    }
}
