//! `window_at`: one sample of a signal window.

use arrow::compute::cast;
use binfuse_plan::expression::NodeId;
use binfuse_plan::program::Lane;

use crate::lower::{Data, Lowering, Value};
use crate::types::decoded;
use crate::{Error, Result, Window};

pub(super) fn lower(
    lowering: &mut Lowering,
    window: &Window,
    i: NodeId,
    n: NodeId,
) -> Result<Value> {
    let (i, n) = (integer(lowering, i)?, integer(lowering, n)?);
    let (given, valid, mut faults) = lowering.pair(&i, &n)?;

    // As unsigned numbers, the negative ones are too large as well.
    let code = &mut lowering.code;
    let [unsigned_i, unsigned_n] = given.map(|slot| code.convert(slot, Lane::U64));
    let longest = code.constant(Window::MAX_LENGTH);
    let (is_too_long, is_inside) = (
        code.less(longest, unsigned_n),
        code.less(unsigned_i, unsigned_n),
    );
    let (bad_length, bad_sample) = (
        code.and(n.valid, is_too_long),
        code.and_not(valid, is_inside),
    );
    let bad = code.or(bad_length, bad_sample);
    let fault = lowering.fault(bad, given.to_vec(), |_, given| {
        let outside = |n| {
            Error::Invalid(format!(
                "i must be at least 0 and below n = {n}, not {}",
                given[0]
            ))
        };
        Window::checked_length(given[1])
            .map_or_else(|error| error, outside)
            .in_function("window_at")
    });
    let code = &mut lowering.code;
    faults.add(code, &fault);
    let [i, n] = given.map(|slot| code.convert(slot, Lane::I64));
    Ok(Value::new(window.sample(code, i, n), valid, faults))
}

/// An integer operand, which may be dictionary-encoded or of the null type.
fn integer(lowering: &mut Lowering, id: NodeId) -> Result<Value> {
    let value = lowering.value(id);
    match (value.data, decoded(lowering.expression.data_type(id))) {
        (Data::Lane(_), _) => Ok(value),
        (_, plain) if plain.is_null() => Ok(Value::new(
            lowering.code.constant(0_i64),
            value.valid,
            value.faults,
        )),
        (_, plain) => {
            let encoded = lowering.array(id)?;
            Ok(lowering.read(&encoded.with_array(cast(encoded.array(), plain)?)))
        }
    }
}
