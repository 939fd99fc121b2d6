//! Finds the parameters, pipes and outputs that a template reads, in every branch.
//!
//! It follows the data through `with`, variables, `index` and named templates.

use std::collections::{BTreeMap, BTreeSet};

use gotmpl::parse::{BranchNode, CommandNode, Expr, ListNode, Node, PipeNode, SmolStr};

use super::parse::Template;
use crate::reads::{OutputReference, References};

/// How many of the enclosing tests are remembered.
const GUARDS: usize = 4;
/// A longer name is no parameter's or dependency's.
const NAME_BYTES: usize = 256;

/// Keys from the root of the data, or `None` for any other value.
type Path<'a> = Option<Vec<&'a str>>;

pub fn find(template: &Template) -> References {
    let mut finder = Finder::default();
    finder.template(&template.main, Some(Vec::new()));
    // A named template is read once for each dot that it is given; there are only a few.
    let mut seen = BTreeSet::new();
    while let Some((name, dot)) = finder.calls.pop() {
        if let Some(body) = template.named.get(name)
            && seen.insert((name, dot.clone()))
        {
            finder.template(body, dot);
        }
    }
    finder.found
}

#[derive(Default)]
struct Finder<'a> {
    found: References,
    /// The variables of each open block.
    scopes: Vec<BTreeMap<&'a str, Path<'a>>>,
    /// What is known to be true here: parameters and dependencies.
    guards: Vec<[&'a str; 2]>,
    calls: Vec<(&'a str, Path<'a>)>,
}

fn extended<'a>(path: Path<'a>, keys: impl IntoIterator<Item = &'a str>) -> Path<'a> {
    let keys = keys.into_iter().map(|key| &key[..key.floor_char_boundary(NAME_BYTES)]);
    Some(path?.into_iter().chain(keys).take(3).collect())
}

fn literal(expr: &Expr) -> Option<&str> {
    match expr {
        Expr::String(_, text) => Some(text),
        _ => None,
    }
}

fn callee(command: &CommandNode) -> Option<(&str, &[Expr])> {
    match command.args.split_first()? {
        (Expr::Identifier(_, name), args) => Some((name, args)),
        _ => None,
    }
}

impl<'a> Finder<'a> {
    fn template(&mut self, body: &'a ListNode, dot: Path<'a>) {
        self.scopes = vec![BTreeMap::from([("$", dot.clone())])];
        self.list(body, &dot);
    }

    fn list(&mut self, list: &'a ListNode, dot: &Path<'a>) {
        for node in &list.nodes {
            match node {
                Node::Action(action) => {
                    let path = self.pipe(&action.pipe, dot);
                    // A variable that holds all parameters reads none until it is used.
                    let held = !action.pipe.decl.is_empty() && !action.pipe.is_assign;
                    self.read(path.filter(|path| !held || path.len() > 1), action.pos.line);
                }
                Node::If(branch) | Node::With(branch) | Node::Range(branch) => {
                    self.branch(node, branch, dot);
                }
                Node::Template(call) => {
                    let path = call.pipe.as_ref().and_then(|pipe| self.pipe(pipe, dot));
                    self.read(path.clone().filter(|path| path.len() > 1), call.pos.line);
                    let whole =
                        |path: &Vec<&str>| matches!(path[..], [] | ["Params" | "Pipes" | "Deps"]);
                    self.calls.push((&call.name, path.filter(whole)));
                }
                Node::List(list) => self.list(list, dot),
                Node::Text(_) | Node::Define(_) | Node::Break(_) | Node::Continue(_) => {}
            }
        }
    }

    fn branch(&mut self, node: &Node, branch: &'a BranchNode, dot: &Path<'a>) {
        self.scopes.push(BTreeMap::new());
        let outer = self.guards.len();
        let path = self.pipe(&branch.pipe, dot);
        let ranges = matches!(node, Node::Range(_));
        self.read(path.clone().filter(|path| ranges || path.len() > 1), branch.pos.line);
        self.assume(&branch.pipe, dot);
        if ranges {
            self.declare(&branch.pipe, &None);
        }
        let inner = match node {
            Node::If(_) => dot,
            Node::With(_) => &path,
            _ => &None,
        };
        self.list(&branch.body, inner);
        self.guards.truncate(outer);
        branch.else_body.iter().for_each(|list| self.list(list, dot));
        self.scopes.pop();
    }

    /// Notes what holds once `condition` is true.
    fn assume(&mut self, condition: &'a PipeNode, dot: &Path<'a>) {
        let [command] = condition.commands.as_slice() else { return };
        let is_true = |expr| literal(expr) == Some("true");
        let path = match (callee(command), command.args.as_slice()) {
            (Some(("and", args)), _) => {
                for arg in args {
                    if let Expr::Pipe(_, inner) = arg {
                        self.assume(inner, dot);
                    }
                }
                return;
            }
            (Some(("eq", [a, b])), _) if is_true(b) => self.plain(a, dot),
            (Some(("eq", [a, b])), _) if is_true(a) => self.plain(b, dot),
            (Some(("hasKey" | "index", [map, key])), _) => {
                extended(self.plain(map, dot), literal(key)).filter(|p| p.first() == Some(&"Deps"))
            }
            (None, [Expr::Pipe(_, inner)]) => return self.assume(inner, dot),
            _ => None,
        };
        if let Some([root, name]) = path.as_deref() {
            self.guards.push([root, name]);
        }
    }

    fn declare(&mut self, pipe: &'a PipeNode, path: &Path<'a>) {
        if let Some(scope) = self.scopes.last_mut() {
            scope.extend(pipe.decl.iter().map(|name| (name.as_str(), path.clone())));
        }
    }

    /// The path of the pipeline's value, which the caller has still to `read`.
    fn pipe(&mut self, pipe: &'a PipeNode, dot: &Path<'a>) -> Path<'a> {
        let mut path = None;
        for command in &pipe.commands {
            self.read(path, pipe.pos.line);
            path = self.command(command, dot);
        }
        if !pipe.is_assign {
            self.declare(pipe, &path);
        }
        path
    }

    fn command(&mut self, command: &'a CommandNode, dot: &Path<'a>) -> Path<'a> {
        match (callee(command), command.args.as_slice()) {
            (Some((name @ ("index" | "hasKey"), [map, keys @ ..])), _) => {
                let map = self.expr(map, dot);
                let path = extended(map, keys.iter().map_while(literal));
                self.read_all(keys, dot);
                // Neither fails on an absent key, so this is how a template asks if one is there.
                match path.as_deref() {
                    Some(["Deps", dependency]) => {
                        self.output(dependency, None, true, command.pos.line)
                    }
                    Some(["Params" | "Pipes", _]) if name == "hasKey" => {}
                    _ if name == "index" && keys.iter().all(|key| literal(key).is_some()) => {
                        return path;
                    }
                    _ => self.read(path.clone(), command.pos.line),
                }
                path.filter(|_| name == "index" && keys.iter().all(|key| literal(key).is_some()))
            }
            (_, [only]) => self.expr(only, dot),
            (_, args) => {
                self.read_all(args, dot);
                None
            }
        }
    }

    fn read_all(&mut self, args: &'a [Expr], dot: &Path<'a>) {
        for arg in args {
            let path = self.expr(arg, dot);
            self.read(path, arg.pos().line);
        }
    }

    fn expr(&mut self, expr: &'a Expr, dot: &Path<'a>) -> Path<'a> {
        match expr {
            Expr::Pipe(_, pipe) => self.pipe(pipe, dot),
            Expr::Chain(_, inner, fields) => {
                extended(self.expr(inner, dot), fields.iter().map(SmolStr::as_str))
            }
            _ => self.plain(expr, dot),
        }
    }

    /// The path of a field or a variable.
    fn plain(&self, expr: &'a Expr, dot: &Path<'a>) -> Path<'a> {
        let (start, fields) = match expr {
            Expr::Dot(_) => return dot.clone(),
            Expr::Field(_, fields) => (dot, fields),
            Expr::Variable(_, name, fields) => {
                (self.scopes.iter().rev().find_map(|scope| scope.get(name.as_str()))?, fields)
            }
            _ => return None,
        };
        extended(start.clone(), fields.iter().map(SmolStr::as_str))
    }

    fn read(&mut self, path: Path<'a>, line: usize) {
        match path.as_deref() {
            Some([]) => (self.found.all_params, self.found.all_deps) = (true, true),
            Some(["Params"]) => self.found.all_params = true,
            Some(["Deps"]) => self.found.all_deps = true,
            Some(["Params", name, ..]) => self.found.add_param(name, line),
            Some(["Pipes", name, ..]) => drop(self.found.pipes.insert(name.to_string())),
            Some(["Deps", dependency, output @ ..]) => {
                let last = self.found.outputs.last();
                let just_tested = output.is_empty()
                    && last.is_some_and(|r| {
                        r.guarded && r.line == line && r.dependency == *dependency
                    });
                if !just_tested {
                    self.output(dependency, output.first().copied(), false, line);
                }
            }
            _ => {}
        }
    }

    fn output(&mut self, dependency: &str, output: Option<&str>, tests: bool, line: usize) {
        let guards = || self.guards.iter().rev().take(GUARDS);
        let when = guards().filter(|[root, _]| *root == "Params");
        self.found.outputs.push(OutputReference {
            dependency: dependency.into(),
            output: output.map(Into::into),
            guarded: tests || guards().any(|guard| *guard == ["Deps", dependency]),
            when: when.map(|[_, name]| name.to_string()).collect::<BTreeSet<_>>(),
            line,
        });
    }
}
