//! `lookup`: the value of the range that holds `x`.

use binfuse_plan::program::Binary;

use super::Search;
use crate::edges::{Lists, Rule, Ties};
use crate::lower::Value;
use crate::{RangeEnd, Result, Side};

pub(super) fn lower(
    search: &mut Search,
    starts: &Lists,
    values: &Lists,
    ends: Option<(&Lists, RangeEnd)>,
) -> Result<Value> {
    search.require_bounds(starts)?;
    search.require_of_pair(Rule::SameLength, starts, values)?;
    let begun = search.position(starts, Ties::All(Side::Right))?;
    let ended = match ends {
        None => search.code().constant(0_u32),
        Some((ends, end)) => {
            search.require([Rule::NoNulls, Rule::NoNan], ends)?;
            for rule in [
                Rule::SameLength,
                Rule::EndsFollowStarts,
                Rule::NoOverlap(end),
            ] {
                search.require_of_pair(rule, starts, ends)?;
            }
            let side = if end == RangeEnd::Included {
                Side::Left
            } else {
                Side::Right
            };
            search.position(ends, Ties::All(side))?
        }
    };
    let inside = search.code().less(ended, begun);
    let last_begun = search.code().with(Binary::Subtract, begun, 1_u32);
    search.item_where(inside, values, last_begun)
}
