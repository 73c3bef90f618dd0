//! The names within expressions.

use std::collections::HashSet;
use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{AccessExpr, Expr, Ident, Query, VisitMut, VisitorMut};

use super::{Relation, Resolver};

impl Resolver {
    /// Respells the names in a part of a statement, and in its subqueries.
    pub fn expressions(&mut self, part: &mut impl VisitMut) {
        let _ = part.visit(&mut Names {
            resolver: self,
            depth: 0,
            fields: HashSet::new(),
        });
    }

    /// The innermost query that has such a column decides.
    fn column(&mut self, name: &mut Ident) {
        let scopes = std::mem::take(&mut self.scopes);
        let _ = scopes.iter().rev().any(|scope| self.respell(name, scope));
        self.scopes = scopes;
    }

    pub fn relation(&self, name: &Ident) -> Option<Relation> {
        let name = Some(self.normal(name));
        let relations = self.scopes.iter().flatten();
        relations.rev().find(|it| it.name == name).cloned()
    }

    /// `table.column`, `schema.table.column` or `column.field`.
    fn dotted(&mut self, mut parts: Vec<&mut Ident>) {
        for at in 1..parts.len() {
            if let Some(relation) = self.relation(parts[at - 1]) {
                self.respell(parts[at], &[relation]);
                return;
            }
        }
        if let Some(first) = parts.first_mut() {
            self.column(first);
        }
    }
}

struct Names<'a> {
    resolver: &'a mut Resolver,
    /// The visitor goes on into a subquery that the resolver has done.
    depth: usize,
    /// The addresses of the names in `a.b[1].c`, which it also comes to one by one.
    fields: HashSet<usize>,
}

fn address(name: &Ident) -> usize {
    std::ptr::from_ref(name).addr()
}

impl Names<'_> {
    fn access(&mut self, root: &mut Expr, chain: &mut [AccessExpr]) {
        let mut parts = Vec::new();
        let mut is_leading = matches!(root, Expr::Identifier(_));
        if let Expr::Identifier(name) = root {
            self.fields.insert(address(name));
            parts.push(name);
        }
        for access in chain {
            if let AccessExpr::Dot(Expr::Identifier(name)) = access {
                self.fields.insert(address(name));
                parts.extend(is_leading.then_some(name));
            } else {
                is_leading = false;
            }
        }
        self.resolver.dotted(parts);
    }
}

impl VisitorMut for Names<'_> {
    type Break = ();

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<()> {
        if self.depth == 0 {
            self.resolver.query(query);
        }
        self.depth += 1;
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &mut Query) -> ControlFlow<()> {
        self.depth -= 1;
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<()> {
        match expr {
            _ if self.depth > 0 => {}
            Expr::Identifier(name) if !self.fields.contains(&address(name)) => {
                self.resolver.column(name);
            }
            Expr::CompoundIdentifier(parts) => self.resolver.dotted(parts.iter_mut().collect()),
            Expr::CompoundFieldAccess { root, access_chain } => self.access(root, access_chain),
            Expr::Lambda(lambda) => {
                let names = lambda
                    .params
                    .iter()
                    .map(|it| self.resolver.normal(&it.name));
                let columns = names.collect();
                self.resolver.scopes.push(vec![Relation {
                    name: None,
                    columns,
                }]);
            }
            _ => {}
        }
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<()> {
        if self.depth == 0 && matches!(expr, Expr::Lambda(_)) {
            self.resolver.scopes.pop();
        }
        ControlFlow::Continue(())
    }
}
