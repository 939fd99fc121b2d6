//! Runs a parsed template, as Go's `text/template` does with `missingkey=error`.
//!
//! `gotmpl` has an executor too, but its maps cannot change, so `set` and `merge` could not work.

use gotmpl::parse::{
    BranchNode, Expr, ListNode, Node, Number, PipeNode, Pos, SmolStr, TemplateNode,
};
use kadenz_object::Problem;

use super::functions::{self, Call};
use super::parse::Template;
use super::run::Run;
use super::value::Value;
use super::{Options, Result, printf};

/// Blocks and `template` calls that are running at once.
const DEPTH: usize = 1_000;

pub fn execute(template: &Template, run: &Run, data: Value) -> Result<String> {
    let variables = vec![("$", data.clone())];
    let mut machine = Machine { template, run, variables, depth: 0, out: String::new() };
    machine.list(&template.main, &data)?;
    Ok(machine.out)
}

#[derive(PartialEq)]
enum Flow {
    Next,
    Break,
    Continue,
}

struct Machine<'a> {
    template: &'a Template,
    run: &'a Run<'a>,
    variables: Vec<(&'a str, Value)>,
    depth: usize,
    out: String,
}

/// Keeps the innermost line that is known.
fn at(position: Pos) -> impl Fn(Problem) -> Problem {
    move |problem| if problem.line.is_some() { problem } else { problem.at_line(position.line) }
}

impl<'a> Machine<'a> {
    fn list(&mut self, list: &'a ListNode, dot: &Value) -> Result<Flow> {
        if self.depth >= DEPTH {
            return Err(Problem::new(format!("templates nest more than {DEPTH} levels deep"))
                .hint("look for a `template` that calls itself without end"));
        }
        self.depth += 1;
        let mut flow = Flow::Next;
        for node in &list.nodes {
            flow = self.node(node, dot)?;
            if flow != Flow::Next {
                break;
            }
        }
        self.depth -= 1;
        Ok(flow)
    }

    fn node(&mut self, node: &'a Node, dot: &Value) -> Result<Flow> {
        match node {
            Node::Text(text) => self.run.push(&mut self.out, &text.text).map_err(at(text.pos))?,
            Node::Action(action) => self.action(&action.pipe, dot).map_err(at(action.pos))?,
            Node::Template(call) => self.include(call, dot).map_err(at(call.pos))?,
            Node::If(branch) => return self.choose(branch, dot, false).map_err(at(branch.pos)),
            Node::With(branch) => return self.choose(branch, dot, true).map_err(at(branch.pos)),
            Node::Range(branch) => return self.range(branch, dot).map_err(at(branch.pos)),
            Node::List(list) => return self.list(list, dot),
            Node::Break(_) => return Ok(Flow::Break),
            Node::Continue(_) => return Ok(Flow::Continue),
            Node::Define(_) => {}
        }
        Ok(Flow::Next)
    }

    fn action(&mut self, pipe: &'a PipeNode, dot: &Value) -> Result<()> {
        match self.pipeline(pipe, dot)? {
            _ if !pipe.decl.is_empty() => Ok(()),
            Value::Nil => self.run.push(&mut self.out, "<no value>"),
            Value::Str(text) => self.run.push(&mut self.out, &text),
            value => self.run.push(&mut self.out, &printf::show(self.run, &value)?),
        }
    }

    fn choose(&mut self, branch: &'a BranchNode, dot: &Value, moves_dot: bool) -> Result<Flow> {
        let scope = self.variables.len();
        let value = self.pipeline(&branch.pipe, dot)?;
        let flow = match &branch.else_body {
            _ if value.is_true() => {
                self.list(&branch.body, if moves_dot { &value } else { dot })?
            }
            Some(otherwise) => self.list(otherwise, dot)?,
            None => Flow::Next,
        };
        self.variables.truncate(scope);
        Ok(flow)
    }

    fn range(&mut self, branch: &'a BranchNode, dot: &Value) -> Result<Flow> {
        let outer = self.variables.len();
        let over = self.pipeline(&branch.pipe, dot)?;
        let items: Box<dyn Iterator<Item = (Value, Value)>> = match &over {
            Value::List(list) => Box::new((0..).map(Value::Int).zip(list.items.iter().cloned())),
            Value::Map(map) => {
                Box::new(self.run.entries(map)?.into_iter().map(|(k, v)| (Value::Str(k), v)))
            }
            Value::Int(n) | Value::Int64(n) => {
                Box::new((0..*n).map(|i| (Value::Int(i), Value::Int(i))))
            }
            Value::Nil => Box::new(std::iter::empty()),
            other => {
                return Err(Problem::new(format!("cannot `range` over {}", other.described()))
                    .hint("a parameter is a string unless its type is `array` or `map`"));
            }
        };

        let inner = self.variables.len();
        let mut otherwise = branch.else_body.as_ref();
        for (key, item) in items {
            otherwise = None;
            self.run.step()?;
            for (name, value) in branch.pipe.decl.iter().rev().zip([item.clone(), key]) {
                *self.variable(name)? = value;
            }
            let flow = self.list(&branch.body, &item)?;
            self.variables.truncate(inner);
            if flow == Flow::Break {
                break;
            }
        }

        let flow = otherwise.map_or(Ok(Flow::Next), |list| self.list(list, dot))?;
        self.variables.truncate(outer);
        Ok(flow)
    }

    fn include(&mut self, call: &'a TemplateNode, dot: &Value) -> Result<()> {
        self.run.step()?;
        let named = &self.template.named;
        let body = named.get(call.name.as_str()).ok_or_else(|| {
            let problem = Problem::new(format!("template `{}` is not defined", call.name))
                .hint("each file is rendered alone, so `define` it in this file");
            problem.suggesting(&call.name, named.keys().map(String::as_str))
        })?;
        let dot = call.pipe.as_ref().map_or(Ok(Value::Nil), |pipe| self.pipeline(pipe, dot))?;
        let callers = std::mem::replace(&mut self.variables, vec![("$", dot.clone())]);
        self.list(body, &dot)?;
        self.variables = callers;
        Ok(())
    }

    fn variable(&mut self, name: &str) -> Result<&mut Value> {
        self.run.work(self.variables.len() / 8)?;
        let found = self.variables.iter_mut().rev().find(|(known, _)| *known == name);
        found.map(|(_, value)| value).ok_or_else(|| {
            Problem::new(format!("undefined variable `{name}`")).hint("declare it with `:=`")
        })
    }

    fn pipeline(&mut self, pipe: &'a PipeNode, dot: &Value) -> Result<Value> {
        let mut piped = None;
        for command in &pipe.commands {
            if let Some((head, args)) = command.args.split_first() {
                if matches!(head, Expr::Nil(_)) {
                    return Err(Problem::new("`nil` is not a command"));
                }
                piped = Some(self.command(head, args, piped, dot).map_err(at(head.pos()))?);
            }
        }
        let value = piped.unwrap_or(Value::Nil);
        for name in &pipe.decl {
            if pipe.is_assign {
                *self.variable(name)? = value.clone();
            } else {
                self.variables.push((name, value.clone()));
            }
        }
        Ok(value)
    }

    fn operand(&mut self, expr: &'a Expr, dot: &Value) -> Result<Value> {
        self.command(expr, &[], None, dot).map_err(at(expr.pos()))
    }

    fn arguments(
        &mut self,
        args: &'a [Expr],
        piped: Option<Value>,
        dot: &Value,
    ) -> Result<Vec<Value>> {
        args.iter().map(|arg| self.operand(arg, dot)).chain(piped.map(Ok)).collect()
    }

    fn command(
        &mut self,
        head: &'a Expr,
        args: &'a [Expr],
        piped: Option<Value>,
        dot: &Value,
    ) -> Result<Value> {
        self.run.step()?;
        let (mut value, base, fields): (_, &str, &[SmolStr]) = match head {
            Expr::Identifier(_, name) => return self.call(name, args, piped, dot),
            Expr::Field(_, fields) => (dot.clone(), "", fields),
            Expr::Variable(_, name, fields) => (self.variable(name)?.clone(), name, fields),
            Expr::Chain(_, inner, fields) => (self.operand(inner, dot)?, "(…)", fields),
            Expr::Pipe(_, pipe) => (self.pipeline(pipe, dot)?, "", &[]),
            Expr::Dot(_) => (dot.clone(), "", &[]),
            literal => (constant(self.run, literal)?, "", &[]),
        };

        let args = self.arguments(args, piped, dot)?;
        if fields.is_empty() && !args.is_empty() {
            return Err(not_a_function());
        }

        for (i, field) in fields.iter().enumerate() {
            self.run.work(field.len())?;
            let call =
                Call { run: self.run, args: if i + 1 == fields.len() { &args } else { &[] } };
            value = member(&value, field, &call).map_err(|mut problem| {
                problem.message = format!("{base}.{}: {}", fields.join("."), problem.message);
                problem
            })?;
        }
        Ok(value)
    }

    fn call(
        &mut self,
        name: &str,
        args: &'a [Expr],
        piped: Option<Value>,
        dot: &Value,
    ) -> Result<Value> {
        let function = functions::find(name, Options { environment: self.run.environment })?;
        if let ("and" | "or", false) = (name, args.is_empty()) {
            let mut last = Value::Nil;
            for arg in args {
                last = self.operand(arg, dot)?;
                if last.is_true() == (name == "or") {
                    return Ok(last);
                }
            }
            return Ok(piped.unwrap_or(last));
        }
        function.invoke(&Call { run: self.run, args: &self.arguments(args, piped, dot)? })
    }
}

fn constant(run: &Run, literal: &Expr) -> Result<Value> {
    Ok(match literal {
        Expr::String(_, text) => {
            run.work(text.len())?;
            Value::from(&**text)
        }
        Expr::Bool(_, value) => Value::Bool(*value),
        Expr::Number(_, Number::Int(n)) => Value::Int(*n),
        Expr::Number(_, Number::Float(n)) => Value::Float(*n),
        Expr::Number(_, Number::Uint(n)) => {
            return Err(Problem::new(format!("{n} is too large for an integer")));
        }
        _ => Value::Nil,
    })
}

fn not_a_function() -> Problem {
    Problem::new("only a function takes arguments")
        .hint("a function comes first, as in `eq .A .B`; put an inner call in parentheses")
}

/// A map's entry, a struct's field, or the result of a method.
fn member(value: &Value, name: &str, call: &Call) -> Result<Value> {
    let found = match (value, name) {
        (Value::Time(time), _) => functions::dates::method(time, name, call)?,
        (Value::Version(version), _) => functions::versions::method(version, name, call)?,
        _ if !call.args.is_empty() => return Err(not_a_function()),
        (Value::Map(map), _) => {
            return map.get(name).ok_or_else(|| {
                let problem = Problem::new(format!("map has no entry for key \"{name}\""));
                problem.suggesting(name, map.entries.borrow().keys().map(|key| &**key).take(5_000))
            });
        }
        (Value::Certificate(pair), "Cert") => Some(pair.cert.as_str().into()),
        (Value::Certificate(pair), "Key") => Some(pair.key.as_str().into()),
        _ => None,
    };
    let found = found.ok_or_else(|| {
        let problem = Problem::new(format!("{} has no field `{name}`", value.described()));
        match name {
            "Params" | "Name" | "Namespace" => {
                problem.hint(format!("inside `range` and `with`, write `$.{name}`"))
            }
            _ => problem,
        }
    })?;
    call.run.visit(&found, 0)?;
    Ok(found)
}
