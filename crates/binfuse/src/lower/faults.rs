//! Errors as masks of rows.

use binfuse_plan::program::{Builder, Lane, Output, Slot, Storage};

use super::{Fault, Lowering};
use crate::{Error, cpu};

type Describe = dyn Fn(usize, &[i128]) -> Error;

/// Why rows fail.
pub(super) struct Cause {
    /// The integers that the message quotes.
    operands: Vec<Slot>,
    describe: Box<Describe>,
}

/// The rows on which each cause has struck, in the order in which a host would meet the causes.
#[derive(Clone, Debug, Default)]
pub(crate) struct Faults(pub(super) Vec<(usize, Slot)>);

impl Faults {
    /// Adds the faults of another value.
    pub(crate) fn add(&mut self, code: &mut Builder, other: &Self) {
        for &(cause, rows) in &other.0 {
            match self.0.binary_search_by_key(&cause, |(known, _)| *known) {
                Ok(at) => self.0[at].1 = code.or(self.0[at].1, rows),
                Err(_) if code.known(rows) == Some(false) => {}
                Err(at) => self.0.insert(at, (cause, rows)),
            }
        }
    }

    /// Adds the faults of a value that only the `chosen` rows use.
    pub(super) fn add_where(&mut self, code: &mut Builder, chosen: Slot, other: &Self) {
        let limited = other
            .0
            .iter()
            .map(|&(cause, rows)| (cause, code.and(chosen, rows)));
        let limited = Self(limited.collect());
        self.add(code, &limited);
    }
}

impl Lowering<'_> {
    /// A fault on `rows`. `describe` gets the first of them and the `operands` there.
    pub(crate) fn fault(
        &mut self,
        rows: Slot,
        operands: Vec<Slot>,
        describe: impl Fn(usize, &[i128]) -> Error + 'static,
    ) -> Faults {
        self.causes.push(Cause {
            operands,
            describe: Box::new(describe),
        });
        Faults(vec![(self.causes.len() - 1, rows)])
    }

    /// The error for a row. The values that it quotes were never written out, so they are
    /// computed again.
    pub(crate) fn error(&mut self, Fault { cause, row }: Fault) -> Error {
        let Cause { operands, describe } = &self.causes[cause];
        let operands = operands.iter().map(|&slot| {
            let is_unsigned = self.code.lane(slot) == Lane::U64;
            let slot = self.code.convert(slot, Lane::I64);
            let program = self.code.finish(&[Output {
                slot,
                storage: Storage::I64,
            }]);
            let value: i64 =
                cpu::Machine::new(&program).run(&program, &program.columns, row + 1, None)[0]
                    .typed_data()[row];
            if is_unsigned {
                value.cast_unsigned().into()
            } else {
                value.into()
            }
        });
        describe(row, &operands.collect::<Vec<i128>>())
    }
}
