//! Finds what a template reads, and under which conditions.

use std::collections::BTreeSet;

use super::helpers::Action;
use super::syntax::{BlockKind, Expr, Item, Start, Template};
use crate::reads::{OutputReference, References};

pub(crate) fn references(template: &Template) -> References {
    let mut walk = Walk::default();
    walk.items(&template.items, &Known::default());
    walk.found
}

#[derive(Default)]
struct Walk<'a> {
    found: References,
    /// For each enclosing `each` or `with`, the full path of its item, where that is known.
    frames: Vec<Option<Vec<&'a str>>>,
}

/// What must hold for a place to be reached.
#[derive(Clone, Default)]
struct Known<'a> {
    dependencies_on: BTreeSet<&'a str>,
    params_true: BTreeSet<&'a str>,
}

#[derive(Clone, Copy, PartialEq)]
enum Use {
    Value,
    /// It may be absent.
    Optional,
    /// Only its presence and truth matter.
    Test,
}

impl<'a> Walk<'a> {
    fn items(&mut self, items: &'a [Item], known: &Known<'a>) {
        for item in items {
            match item {
                Item::Text(_) => {}
                Item::Print { value, line } => self.expression(value, Use::Value, known, *line),
                Item::Block(block) => {
                    let usage = if block.kind == BlockKind::Each { Use::Value } else { Use::Test };
                    self.expression(&block.subject, usage, known, block.line);
                    let enters = block.kind != BlockKind::Unless;
                    let inside = self.given(known, &block.subject, enters);
                    let outer = self.frames.len();
                    match block.kind {
                        BlockKind::With => self.frames.push(self.full_path(&block.subject)),
                        BlockKind::Each => self.frames.push(None),
                        BlockKind::If | BlockKind::Unless => {}
                    }
                    self.items(&block.body, &inside);
                    self.frames.truncate(outer);
                    self.items(&block.otherwise, &self.given(known, &block.subject, !enters));
                }
            }
        }
    }

    fn expression(&mut self, expression: &'a Expr, usage: Use, known: &Known<'a>, line: usize) {
        let Expr::Call(helper, arguments) = expression else {
            if let Some(path) = self.full_path(expression) {
                self.record(&path, usage, known, line);
            }
            return;
        };
        let mut known = known.clone();
        for (index, argument) in arguments.iter().enumerate() {
            let usage = match helper.action {
                Action::And | Action::Or | Action::Not => Use::Test,
                Action::Default if index == 1 => Use::Optional,
                _ => Use::Value,
            };
            self.expression(argument, usage, &known, line);
            if matches!(helper.action, Action::And | Action::Or) {
                self.learn(&mut known, argument, matches!(helper.action, Action::And));
            }
        }
    }

    fn record(&mut self, path: &[&str], usage: Use, known: &Known, line: usize) {
        let whole = usage != Use::Test;
        match path {
            [] => {
                self.found.all_params |= whole;
                self.found.all_deps |= whole;
            }
            ["Params"] => self.found.all_params |= whole,
            ["Deps"] => self.found.all_deps |= whole,
            ["Params", name, ..] => self.found.add_param(name, line),
            ["Pipes", name, ..] => drop(self.found.pipes.insert((*name).to_owned())),
            ["Deps", dependency, rest @ ..] => self.found.outputs.push(OutputReference {
                dependency: (*dependency).to_owned(),
                output: rest.first().map(|output| (*output).to_owned()),
                guarded: usage != Use::Value || known.dependencies_on.contains(dependency),
                when: known.params_true.iter().map(|name| (*name).to_owned()).collect(),
                line,
            }),
            _ => {}
        }
    }

    /// The keys that lead from the variables to `expression`.
    fn full_path(&self, expression: &'a Expr) -> Option<Vec<&'a str>> {
        let Expr::Path(path) = expression else { return None };
        let mut keys = match path.start {
            Start::Root | Start::ItemOrRoot => Vec::new(),
            Start::Item => self.frames.get(path.frame.checked_sub(1)?)?.clone()?,
            _ => return None,
        };
        keys.extend(path.keys.iter().map(String::as_str));
        Some(keys)
    }

    fn given(&self, known: &Known<'a>, test: &'a Expr, truth: bool) -> Known<'a> {
        let mut known = known.clone();
        self.learn(&mut known, test, truth);
        known
    }

    /// Adds what follows from `test` having come out as `truth`.
    fn learn(&self, known: &mut Known<'a>, test: &'a Expr, truth: bool) {
        if let Expr::Call(helper, arguments) = test {
            let each = match (&helper.action, truth) {
                (Action::And, true) | (Action::Or, false) => truth,
                (Action::Not, _) => !truth,
                _ => return,
            };
            return arguments.iter().for_each(|argument| self.learn(known, argument, each));
        }
        match self.full_path(test).as_deref() {
            Some(["Deps", name, ..]) if truth => drop(known.dependencies_on.insert(name)),
            Some(["Params", name]) if truth => drop(known.params_true.insert(name)),
            _ => {}
        }
    }
}
