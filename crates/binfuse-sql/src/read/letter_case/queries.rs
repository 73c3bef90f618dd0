//! The columns that each clause of a query can see, and those that the query gives.

use datafusion::sql::sqlparser::ast::{
    ExcludeSelectItem, Expr, Ident, Join, JoinConstraint, JoinOperator, OrderBy, OrderByKind,
    Query, Select, SelectItem, SetExpr, TableAlias, TableFactor, TableWithJoins,
    WildcardAdditionalOptions,
};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::parser::Parser;

use super::{Relation, Resolver, last_part};

fn unnamed(columns: Vec<String>) -> Relation {
    let name = None;
    Relation { name, columns }
}

impl Resolver {
    /// Respells a query, and gives its columns.
    pub fn query(&mut self, query: &mut Query) -> Vec<String> {
        let outer = self.common_tables.len();
        if let Some(with) = &mut query.with {
            for table in &mut with.cte_tables {
                if with.recursive {
                    let columns = self.query(&mut table.query.clone());
                    let relation = self.aliased(unnamed(columns), Some(&table.alias));
                    self.common_tables.push(relation);
                }
                let columns = self.query(&mut table.query);
                let relation = self.aliased(unnamed(columns), Some(&table.alias));
                self.common_tables.push(relation);
            }
        }
        let columns = match &mut *query.body {
            SetExpr::Select(select) => self.select(select, query.order_by.as_mut()),
            body => {
                let columns = self.body(body);
                self.scopes.push(vec![unnamed(columns.clone())]);
                self.expressions(&mut query.order_by);
                self.scopes.pop();
                columns
            }
        };
        self.common_tables.truncate(outer);
        columns
    }

    fn body(&mut self, mut body: &mut SetExpr) -> Vec<String> {
        // A long chain of UNIONs is deep on its left.
        while let SetExpr::SetOperation { left, right, .. } = body {
            self.body(right);
            body = left;
        }
        match body {
            SetExpr::Select(select) => self.select(select, None),
            SetExpr::Query(query) => self.query(query),
            other => {
                self.expressions(other);
                Vec::new()
            }
        }
    }

    fn select(&mut self, select: &mut Select, order: Option<&mut OrderBy>) -> Vec<String> {
        self.scopes.push(Vec::new());
        select.from.iter_mut().for_each(|from| self.from(from));
        let (mut columns, mut aliases) = (Vec::new(), Vec::new());
        for item in &mut select.projection {
            let before = self.changes;
            columns.extend(self.item(item));
            // In `"Rate" * 2 AS rate ... GROUP BY rate`, that is the alias, as DataFusion has it.
            if self.changes == before && matches!(item, SelectItem::ExprWithAlias { .. }) {
                aliases.extend(columns.last().cloned());
            }
        }
        self.expressions(&mut select.selection);
        self.expressions(&mut select.named_window);
        self.scopes
            .insert(self.scopes.len() - 1, vec![unnamed(columns.clone())]);
        self.add(unnamed(aliases));
        self.expressions(&mut select.distinct);
        self.expressions(&mut select.group_by);
        self.expressions(&mut select.having);
        self.expressions(&mut select.qualify);
        if let Some(OrderByKind::Expressions(keys)) = order.map(|order| &mut order.kind) {
            let output = [unnamed(columns.clone())];
            for key in keys {
                let is_output = match &mut key.expr {
                    Expr::Identifier(name) => self.respell(name, &output),
                    _ => false,
                };
                if !is_output {
                    self.expressions(key);
                }
            }
        }
        self.scopes.truncate(self.scopes.len() - 2);
        columns
    }

    fn scope(&self) -> Vec<Relation> {
        self.scopes.last().cloned().unwrap_or_default()
    }

    fn add(&mut self, relation: Relation) {
        if let Some(scope) = self.scopes.last_mut() {
            scope.push(relation);
        }
    }

    /// The columns that it gives. One that is respelled keeps the name that was typed, so a result
    /// does not change with the capitals of a file.
    fn item(&mut self, item: &mut SelectItem) -> Vec<String> {
        match item {
            SelectItem::UnnamedExpr(expr) => {
                let typed = column_name(expr).cloned();
                self.expressions(expr);
                let (Some(typed), Some(found)) = (typed, column_name(expr)) else {
                    return Vec::new();
                };
                if typed.value == found.value {
                    return vec![self.normal(found)];
                }
                let (expr, alias) = (expr.clone(), Ident::with_quote('"', &typed.value));
                *item = SelectItem::ExprWithAlias { expr, alias };
                vec![typed.value]
            }
            SelectItem::ExprWithAlias { expr, alias } => {
                self.expressions(expr);
                vec![self.normal(alias)]
            }
            SelectItem::Wildcard(options) => self.wildcard(options, self.scope()),
            SelectItem::QualifiedWildcard(kind, options) => {
                use datafusion::sql::sqlparser::ast::SelectItemQualifiedWildcardKind::ObjectName;
                let relation = match kind {
                    ObjectName(name) => last_part(name).and_then(|name| self.relation(name)),
                    _ => None,
                };
                self.wildcard(options, Vec::from_iter(relation))
            }
            SelectItem::ExprWithAliases { .. } => Vec::new(),
        }
    }

    fn wildcard(
        &mut self,
        options: &mut WildcardAdditionalOptions,
        from: Vec<Relation>,
    ) -> Vec<String> {
        self.expressions(options);
        let mut left_out = match &mut options.opt_exclude {
            Some(ExcludeSelectItem::Single(name)) => Vec::from_iter(last_part(name)),
            Some(ExcludeSelectItem::Multiple(names)) => {
                names.iter_mut().filter_map(last_part).collect()
            }
            None => Vec::new(),
        };
        if let Some(except) = &mut options.opt_except {
            left_out.push(&mut except.first_element);
            left_out.extend(&mut except.additional_elements);
        }
        let mut columns = Vec::from_iter(from.iter().flat_map(|it| &it.columns).cloned());
        for name in left_out {
            self.respell(name, &from);
            columns.retain(|column| *column != self.normal(name));
        }
        for replaced in options.opt_replace.iter_mut().flat_map(|it| &mut it.items) {
            self.respell(&mut replaced.column_name, &from);
        }
        columns
    }

    /// Adds its relations to the innermost scope.
    fn from(&mut self, from: &mut TableWithJoins) {
        let relation = self.factor(&mut from.relation);
        self.add(relation);
        for join in &mut from.joins {
            let mut right = self.factor(&mut join.relation);
            self.using(join, &mut right);
            self.add(right);
            self.expressions(&mut join.join_operator);
        }
    }

    fn factor(&mut self, factor: &mut TableFactor) -> Relation {
        match factor {
            TableFactor::Table {
                name,
                alias,
                args: None,
                ..
            } => self.aliased(self.table(name), alias.as_ref()),
            TableFactor::Derived {
                subquery, alias, ..
            } => {
                let columns = self.query(subquery);
                self.aliased(unnamed(columns), alias.as_ref())
            }
            TableFactor::NestedJoin {
                table_with_joins,
                alias,
            } => {
                let before = self.scope().len();
                self.from(table_with_joins);
                let within = self
                    .scope()
                    .into_iter()
                    .skip(before)
                    .flat_map(|it| it.columns);
                self.aliased(unnamed(within.collect()), alias.as_ref())
            }
            _ => {
                let columns = self.calls.get(&factor.to_string()).cloned();
                self.expressions(factor);
                let alias = match factor {
                    TableFactor::Table { alias, .. }
                    | TableFactor::Function { alias, .. }
                    | TableFactor::UNNEST { alias, .. } => alias.as_ref(),
                    _ => None,
                };
                self.aliased(unnamed(columns.unwrap_or_default()), alias)
            }
        }
    }

    fn aliased(&self, relation: Relation, alias: Option<&TableAlias>) -> Relation {
        let Some(alias) = alias else { return relation };
        Relation {
            name: Some(self.normal(&alias.name)),
            columns: match alias.columns.is_empty() {
                true => relation.columns,
                false => alias
                    .columns
                    .iter()
                    .map(|it| self.normal(&it.name))
                    .collect(),
            },
        }
    }

    /// `USING` needs one spelling on both sides, so the right side's column is renamed.
    fn using(&mut self, join: &mut Join, right: &mut Relation) {
        let Some(JoinConstraint::Using(keys)) = constraint(&mut join.join_operator) else {
            return;
        };
        for key in keys.iter_mut().filter_map(last_part) {
            let mut on_right = key.clone();
            let is_in_both = self.respell(key, &self.scope())
                && self.respell(&mut on_right, std::slice::from_ref(right));
            let (wanted, found) = (self.normal(key), self.normal(&on_right));
            if is_in_both
                && wanted != found
                && let Some(renamed) = renamed(&join.relation, right, &found, &wanted)
            {
                join.relation = renamed;
                right.columns.retain(|column| *column != found);
                right.columns.push(wanted);
            }
        }
    }
}

fn column_name(expr: &Expr) -> Option<&Ident> {
    match expr {
        Expr::Identifier(name) => Some(name),
        Expr::CompoundIdentifier(parts) => parts.last(),
        _ => None,
    }
}

fn renamed(factor: &TableFactor, relation: &Relation, old: &str, new: &str) -> Option<TableFactor> {
    let [old, new] = [old, new].map(|name| Ident::with_quote('"', name));
    let alias = relation
        .name
        .as_ref()
        .map(|name| format!("AS {}", Ident::with_quote('"', name)));
    let alias = alias.unwrap_or_default();
    let text = format!("(SELECT * EXCLUDE ({old}), {old} AS {new} FROM {factor}) {alias}");
    let parser = Parser::new(&GenericDialect).try_with_sql(&text);
    parser.ok()?.parse_table_factor().ok()
}

fn constraint(operator: &mut JoinOperator) -> Option<&mut JoinConstraint> {
    use JoinOperator::*;
    match operator {
        Join(it)
        | Inner(it)
        | Left(it)
        | LeftOuter(it)
        | Right(it)
        | RightOuter(it)
        | FullOuter(it)
        | Semi(it)
        | LeftSemi(it)
        | RightSemi(it)
        | Anti(it)
        | LeftAnti(it)
        | RightAnti(it)
        | AsOf { constraint: it, .. } => Some(it),
        _ => None,
    }
}
