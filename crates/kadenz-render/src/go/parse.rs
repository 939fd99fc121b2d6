//! Parses a template with `gotmpl`, and refuses what Go refuses before it runs anything:
//! unknown functions and variables, and a `break` outside a loop.

use std::collections::{BTreeMap, BTreeSet};

use gotmpl::TemplateError;
use gotmpl::parse::{BranchNode, Expr, ListNode, Node, Parser, PipeNode};
use kadenz_object::Problem;

use super::{Options, Result, blocks, functions};

pub struct Template {
    pub main: ListNode,
    pub named: BTreeMap<String, ListNode>,
}

pub fn parse(text: &str, options: Options) -> Result<Template> {
    let text = blocks::prepare(text)?;
    let (main, definitions) =
        Parser::new(&text, "{{", "}}").and_then(Parser::parse).map_err(syntax_problem)?;
    Names::new(options).list(&main)?;
    let mut named = BTreeMap::<String, ListNode>::new();
    for definition in definitions {
        Names::new(options).list(&definition.body)?;
        if named.get(definition.name.as_str()).is_none_or(ListNode::is_empty_tree) {
            named.insert(definition.name.to_string(), definition.body);
        } else if !definition.body.is_empty_tree() {
            let message = format!("template `{}` is defined twice", definition.name);
            return Err(Problem::new(message).at_line(definition.pos.line));
        }
    }
    Ok(Template { main, named })
}

fn syntax_problem(error: TemplateError) -> Problem {
    match error {
        TemplateError::Parse { line: 0, message, .. } => Problem::new(message),
        TemplateError::Parse { line, message, .. } | TemplateError::Lex { line, message, .. } => {
            Problem::new(message).at_line(line)
        }
        other => Problem::new(other.to_string()),
    }
}

struct Names<'a> {
    options: Options<'a>,
    /// The variables of each open block.
    scopes: Vec<BTreeSet<&'a str>>,
    loops: usize,
}

impl<'a> Names<'a> {
    fn new(options: Options<'a>) -> Self {
        Self { options, scopes: vec![BTreeSet::from(["$"])], loops: 0 }
    }

    fn list(&mut self, list: &'a ListNode) -> Result<()> {
        list.nodes.iter().try_for_each(|node| match node {
            Node::Action(action) => self.pipe(&action.pipe),
            Node::If(branch) | Node::With(branch) => self.branch(branch, 0),
            Node::Range(branch) => self.branch(branch, 1),
            Node::Template(call) => call.pipe.iter().try_for_each(|pipe| self.pipe(pipe)),
            Node::List(list) => self.list(list),
            Node::Break(at) | Node::Continue(at) if self.loops == 0 => {
                Err(Problem::new("`break` or `continue` is outside a `range`").at_line(at.line))
            }
            Node::Text(_) | Node::Define(_) | Node::Break(_) | Node::Continue(_) => Ok(()),
        })
    }

    fn branch(&mut self, branch: &'a BranchNode, loops: usize) -> Result<()> {
        self.scopes.push(BTreeSet::new());
        self.pipe(&branch.pipe)?;
        self.loops += loops;
        self.list(&branch.body)?;
        self.loops -= loops;
        branch.else_body.iter().try_for_each(|list| self.list(list))?;
        self.scopes.pop();
        Ok(())
    }

    fn pipe(&mut self, pipe: &'a PipeNode) -> Result<()> {
        if let Some(scope) = self.scopes.last_mut() {
            scope.extend(pipe.decl.iter().map(|name| name.as_str()));
        }
        pipe.commands.iter().flat_map(|command| &command.args).try_for_each(|e| self.expr(e))
    }

    fn expr(&mut self, expr: &'a Expr) -> Result<()> {
        match expr {
            Expr::Identifier(at, name) => {
                functions::find(name, self.options).map(drop).map_err(|e| e.at_line(at.line))
            }
            Expr::Variable(at, name, _)
                if !self.scopes.iter().any(|scope| scope.contains(name.as_str())) =>
            {
                let problem = Problem::new(format!("undefined variable `{name}`")).at_line(at.line);
                Err(problem.suggesting(name, self.scopes.iter().flatten().copied()))
            }
            Expr::Pipe(_, pipe) => self.pipe(pipe),
            Expr::Chain(_, inner, _) => self.expr(inner),
            _ => Ok(()),
        }
    }
}
