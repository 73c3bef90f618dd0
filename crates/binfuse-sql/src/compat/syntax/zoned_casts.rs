//! In a session without a time zone, DataFusion's `TIMESTAMPTZ` has none either. So it would not
//! compare with the instants of a file.

use datafusion::common::DataFusionError;
use datafusion::sql::sqlparser::ast::{DataType, Expr, TimezoneInfo, Value, VisitorMut};

use super::tree::Flow;

/// Puts such casts and literals in UTC, as declared columns are.
pub struct InUtc;

impl VisitorMut for InUtc {
    type Break = DataFusionError;

    fn post_visit_expr(&mut self, expr: &mut Expr) -> Flow {
        let data_type = match &*expr {
            Expr::Cast { data_type, .. } => data_type,
            Expr::TypedString(literal) => &literal.data_type,
            _ => return Flow::Continue(()),
        };
        if let DataType::Timestamp(None, TimezoneInfo::Tz | TimezoneInfo::WithTimeZone) = data_type
        {
            *expr = Expr::AtTimeZone {
                timestamp: Box::new(expr.clone()),
                time_zone: Box::new(Expr::value(Value::SingleQuotedString("UTC".into()))),
            };
        }
        Flow::Continue(())
    }
}
