//! Writes out the bare keys and the `*` of a `SELECT`.

use std::convert::Infallible;
use std::ops::ControlFlow;

use datafusion::common::{Result, not_impl_err, plan_err};
use datafusion::logical_expr::planner::RelationPlannerContext;
use datafusion::sql::sqlparser::ast::{
    Distinct, ExcludeSelectItem, Expr, Ident, ObjectNamePart, OrderByExpr, Query, Select,
    SelectItem, VisitMut, VisitorMut, WildcardAdditionalOptions,
};

/// A column of a `FROM` clause.
#[derive(Clone)]
pub(super) struct Column {
    pub name: String,
    /// How it is written without doubt.
    pub expr: Expr,
    pub is_key: bool,
}

impl Column {
    fn item(&self) -> SelectItem {
        match &self.expr {
            Expr::Identifier(_) | Expr::CompoundIdentifier(_) => {
                SelectItem::UnnamedExpr(self.expr.clone())
            }
            computed => self.item_from(computed),
        }
    }

    fn item_from(&self, expr: &Expr) -> SelectItem {
        SelectItem::ExprWithAlias {
            expr: expr.clone(),
            alias: Ident::with_quote('"', &self.name),
        }
    }
}

pub(super) struct Scope<'a> {
    columns: &'a [Column],
    context: &'a dyn RelationPlannerContext,
    /// How many subqueries and lambdas, which have names of their own, the visit is within.
    depth: usize,
}

impl<'a> Scope<'a> {
    pub(super) fn new(columns: &'a [Column], context: &'a dyn RelationPlannerContext) -> Self {
        Self {
            columns,
            context,
            depth: 0,
        }
    }

    pub(super) fn write_out(
        &mut self,
        select: &mut Select,
        order_by: &mut [OrderByExpr],
    ) -> Result<()> {
        for mut item in std::mem::take(&mut select.projection) {
            if let SelectItem::UnnamedExpr(expr) = &item
                && let Some(key) = self.key(expr)
            {
                item = key.item();
            }
            self.write_keys(&mut item);
            match item {
                SelectItem::Wildcard(options) => select.projection.extend(self.expand(&options)?),
                other => select.projection.push(other),
            }
        }
        self.write_keys(&mut select.selection);
        self.write_keys(&mut select.group_by);
        self.write_keys(&mut select.having);
        self.write_keys(&mut select.qualify);
        let distinct_on = match &mut select.distinct {
            Some(Distinct::On(keys)) => &mut keys[..],
            _ => &mut [],
        };
        for key in order_by
            .iter_mut()
            .map(|key| &mut key.expr)
            .chain(distinct_on)
        {
            if !self.names_output(key, &select.projection) {
                self.write_keys(key);
            }
        }
        Ok(())
    }

    pub(super) fn write_keys(&mut self, syntax: &mut impl VisitMut) {
        let ControlFlow::Continue(()) = syntax.visit(self);
    }

    fn name(&self, ident: &Ident) -> String {
        self.context.normalize_ident(ident.clone())
    }

    /// The key for which a bare name stands, unless another column has that name too.
    fn key(&self, expr: &Expr) -> Option<&'a Column> {
        let Expr::Identifier(bare) = expr else {
            return None;
        };
        let name = self.name(bare);
        let mut found = self.columns.iter().filter(|column| column.name == name);
        found
            .next()
            .filter(|column| column.is_key && found.next().is_none())
    }

    /// A sort key that is just an alias means that column of the result.
    fn names_output(&self, key: &Expr, items: &[SelectItem]) -> bool {
        let Expr::Identifier(bare) = key else {
            return false;
        };
        let names = items.iter().filter_map(|item| match item {
            SelectItem::ExprWithAlias { alias, .. } => Some(alias),
            SelectItem::UnnamedExpr(Expr::CompoundIdentifier(parts)) => parts.last(),
            _ => None,
        });
        names
            .filter(|name| self.name(name) == self.name(bare))
            .count()
            == 1
    }

    fn expand(&self, options: &WildcardAdditionalOptions) -> Result<Vec<SelectItem>> {
        if options.opt_ilike.is_some()
            || options.opt_rename.is_some()
            || options.opt_alias.is_some()
        {
            return not_impl_err!("*{options}");
        }
        let mut items = Vec::from_iter(self.columns.iter().map(|column| Some(column.item())));
        for replacement in options
            .opt_replace
            .iter()
            .flat_map(|replace| &replace.items)
        {
            let at = self.position(&replacement.column_name)?;
            items[at] = Some(self.columns[at].item_from(&replacement.expr));
        }
        for name in excluded(options)? {
            items[self.position(name)?] = None;
        }
        Ok(items.into_iter().flatten().collect())
    }

    fn position(&self, ident: &Ident) -> Result<usize> {
        let name = self.name(ident);
        let mut found = (0..self.columns.len()).filter(|&at| self.columns[at].name == name);
        match (found.next(), found.next()) {
            (Some(at), None) => Ok(at),
            _ => plan_err!("{ident} is not the name of exactly one column"),
        }
    }
}

fn excluded(options: &WildcardAdditionalOptions) -> Result<Vec<&Ident>> {
    let names = match &options.opt_exclude {
        Some(ExcludeSelectItem::Single(name)) => std::slice::from_ref(name),
        Some(ExcludeSelectItem::Multiple(names)) => names,
        None => &[],
    };
    let names = names.iter().map(|name| match &name.0[..] {
        [ObjectNamePart::Identifier(bare)] => Ok(bare),
        _ => plan_err!("EXCLUDE takes bare column names, not {name}"),
    });
    let excepted = (options.opt_except.iter()).flat_map(|except| {
        [&except.first_element]
            .into_iter()
            .chain(&except.additional_elements)
    });
    names.chain(excepted.map(Ok)).collect()
}

impl VisitorMut for Scope<'_> {
    type Break = Infallible;

    fn pre_visit_query(&mut self, _: &mut Query) -> ControlFlow<Infallible> {
        self.depth += 1;
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &mut Query) -> ControlFlow<Infallible> {
        self.depth -= 1;
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Infallible> {
        self.depth += usize::from(matches!(expr, Expr::Lambda(_)));
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Infallible> {
        self.depth -= usize::from(matches!(expr, Expr::Lambda(_)));
        if let Some(key) = self.key(expr).filter(|_| self.depth == 0) {
            *expr = key.expr.clone();
        }
        ControlFlow::Continue(())
    }
}
