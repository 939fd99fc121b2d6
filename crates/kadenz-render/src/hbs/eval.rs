//! Runs a parsed template, counting its steps and the bytes that it handles.

use std::borrow::Cow;

use kadenz_object::Problem;
use kadenz_object::yaml::{Kind, Node};
use serde_json::Value;

use super::helpers::{self, Action, Helper};
use super::syntax::{Block, BlockKind, Expr, Item, Path, Start, Template};
use crate::draws::Draws;
use crate::{Draw, Output, limits};

pub(super) struct Run<'a> {
    variables: &'a Node,
    steps: usize,
    work: usize,
    draws: Draws,
    /// A path is being tested, so no time goes into explaining its absence.
    testing: bool,
}

/// One turn of an `each`, or the inside of a `with`.
#[derive(Clone, Copy)]
struct Scope<'a> {
    outer: Option<&'a Scope<'a>>,
    frame: usize,
    item: &'a Node,
    key: Option<&'a str>,
    index: usize,
    last: bool,
}

/// Why an expression has no value.
enum Stop {
    /// A key is absent. Tests and `default` go on; anything else fails with this problem.
    Absent(Problem),
    Failed(Problem),
}

impl From<Problem> for Stop {
    fn from(problem: Problem) -> Self {
        Self::Failed(problem)
    }
}

impl From<Stop> for Problem {
    fn from(stop: Stop) -> Self {
        let (Stop::Absent(problem) | Stop::Failed(problem)) = stop;
        problem
    }
}

impl<'a> Run<'a> {
    pub fn new(variables: &'a Node) -> Self {
        Self { variables, steps: 0, work: 0, draws: Draws::default(), testing: false }
    }

    pub fn replaying(self, replay: &[Option<Draw>]) -> Self {
        Self { draws: Draws::new(replay), ..self }
    }

    pub fn render(&mut self, template: &Template) -> Result<Output, Problem> {
        let mut text = String::new();
        self.items(&template.items, &self.top(), &mut text)?;
        self.spend(text.len())?;
        let draws = std::mem::take(&mut self.draws.made);
        Ok(Output { text, repeatable: draws.is_empty(), draws })
    }

    /// A string, unless the template is one expression that gives a list, a map or a parameter.
    pub fn value(&mut self, template: &Template) -> Result<Node, Problem> {
        let Some(expression) = template.lone() else {
            return Ok(Node::string(&self.render(template)?.text));
        };
        let top = self.top();
        let value = self.eval(expression, &top)?;
        self.spend(value.weight())?;
        match helpers::text(&value) {
            Ok(text) if expression.keys_under("Params").is_none() => Ok(Node::string(text)),
            _ => Ok(value.into_owned()),
        }
    }

    fn top(&self) -> Scope<'a> {
        Scope { outer: None, frame: 0, item: self.variables, key: None, index: 0, last: false }
    }

    /// Counts one step that handles `bytes`.
    fn spend(&mut self, bytes: usize) -> Result<(), Problem> {
        self.steps += 1;
        self.work += bytes;
        let message = if self.steps > limits::TEMPLATE_STEPS {
            format!("the template takes more than {} steps", limits::TEMPLATE_STEPS)
        } else if self.work > limits::TEMPLATE_WORK_BYTES {
            format!("the template handles more than {} MiB", limits::TEMPLATE_WORK_BYTES >> 20)
        } else {
            return Ok(());
        };
        Err(Problem::new(message).hint("check the sizes of its loops"))
    }

    fn items(&mut self, items: &[Item], scope: &Scope, out: &mut String) -> Result<(), Problem> {
        for item in items {
            let (result, line) = match item {
                Item::Text(text) => (push(out, text), None),
                Item::Print { value, line } => (self.print(value, scope, out), Some(*line)),
                Item::Block(block) => (self.block(block, scope, out), Some(block.line)),
            };
            result.map_err(|problem| Problem { line: problem.line.or(line), ..problem })?;
        }
        Ok(())
    }

    fn print(&mut self, expression: &Expr, scope: &Scope, out: &mut String) -> Result<(), Problem> {
        let value = self.eval(expression, scope)?;
        let text = helpers::text(&value).map_err(|_| {
            Problem::new(format!("`{}` is {}, not text", shown(expression), value.describe()))
                .hint("write it with `toJson` or `toYaml`, or loop over it with #each")
        })?;
        push(out, text)
    }

    fn block(&mut self, block: &Block, scope: &Scope, out: &mut String) -> Result<(), Problem> {
        if block.kind == BlockKind::Each {
            return self.each(block, scope, out);
        }
        match (block.kind, self.test(&block.subject, scope)?) {
            (BlockKind::If, Some(_)) | (BlockKind::Unless, None) => {
                self.items(&block.body, scope, out)
            }
            (BlockKind::With, Some(item)) => {
                let inner =
                    Scope { outer: Some(scope), frame: scope.frame + 1, item: &item, ..*scope };
                self.items(&block.body, &inner, out)
            }
            _ => self.items(&block.otherwise, scope, out),
        }
    }

    fn each(&mut self, block: &Block, scope: &Scope, out: &mut String) -> Result<(), Problem> {
        let subject = self.eval(&block.subject, scope)?;
        let mut turns: Vec<_> = match &subject.kind {
            Kind::List(items) => items.iter().map(|item| (None, item)).collect(),
            Kind::Map(entries) => {
                entries.iter().map(|(key, item)| (Some(&*key.text), item)).collect()
            }
            Kind::Scalar { value: Value::Null, .. } => Vec::new(),
            Kind::Scalar { .. } => {
                let (name, found) = (shown(&block.subject), subject.describe());
                return Err(Problem::new(format!(
                    "#each needs a list or a map, but `{name}` is {found}"
                ))
                .hint("declare the parameter's type, or count with `(range N)`"));
            }
        };

        if turns.is_empty() {
            return self.items(&block.otherwise, scope, out);
        }

        turns.sort_by_key(|(key, _)| *key);
        for (index, &(key, item)) in turns.iter().enumerate() {
            self.spend(key.map_or(0, str::len) + block.body.len())?;
            let last = index + 1 == turns.len();
            let inner =
                Scope { outer: Some(scope), frame: scope.frame + 1, item, key, index, last };
            self.items(&block.body, &inner, out)?;
        }
        Ok(())
    }

    /// The value, if it counts as true. A dependency that is on is true even with no outputs.
    fn test<'s>(
        &mut self,
        expression: &'s Expr,
        scope: &Scope<'s>,
    ) -> Result<Option<Cow<'s, Node>>, Problem>
    where
        'a: 's,
    {
        let is_dependency = matches!(expression.keys_under("Deps"), Some([_]));
        Ok(self
            .optional(expression, scope)?
            .filter(|value| is_dependency || helpers::is_true(value)))
    }

    fn optional<'s>(
        &mut self,
        expression: &'s Expr,
        scope: &Scope<'s>,
    ) -> Result<Option<Cow<'s, Node>>, Problem>
    where
        'a: 's,
    {
        self.testing = matches!(expression, Expr::Path(_));
        let result = self.eval(expression, scope);
        self.testing = false;
        match result {
            Ok(value) => Ok(Some(value)),
            Err(Stop::Absent(_)) => Ok(None),
            Err(Stop::Failed(problem)) => Err(problem),
        }
    }

    fn eval<'s>(&mut self, expression: &'s Expr, scope: &Scope<'s>) -> Result<Cow<'s, Node>, Stop>
    where
        'a: 's,
    {
        self.spend(0)?;
        match expression {
            Expr::Literal(value) => Ok(Cow::Borrowed(value)),
            Expr::Path(path) => self.follow(path, scope),
            Expr::Call(helper, arguments) => self.call(helper, arguments, scope),
        }
    }

    fn call<'s>(
        &mut self,
        helper: &Helper,
        arguments: &'s [Expr],
        scope: &Scope<'s>,
    ) -> Result<Cow<'s, Node>, Stop>
    where
        'a: 's,
    {
        let flag = |value| Ok(Cow::Owned(helpers::flag(value)));
        match (&helper.action, arguments) {
            (Action::And | Action::Or, _) => {
                let decisive = matches!(helper.action, Action::Or);
                for argument in arguments {
                    if self.test(argument, scope)?.is_some() == decisive {
                        return flag(decisive);
                    }
                }
                flag(!decisive)
            }
            (Action::Not, [value]) => flag(self.test(value, scope)?.is_none()),
            (Action::Default | Action::Required, [first, value]) => {
                match self.optional(value, scope)?.filter(|value| !helpers::is_empty(value)) {
                    Some(value) => Ok(value),
                    None if matches!(helper.action, Action::Default) => {
                        Ok(self.eval(first, scope).map_err(Problem::from)?)
                    }
                    None => {
                        let message = self.eval(first, scope).map_err(Problem::from)?;
                        Err(Problem::new(message.text().unwrap_or_default())
                            .hint(format!("`{}` is empty", shown(value)))
                            .into())
                    }
                }
            }
            (Action::Lookup, [subject, key]) => {
                let key = self.eval(key, scope).map_err(Problem::from)?;
                let found = self.eval(subject, scope).map_err(Problem::from)?;
                let key = key.text().unwrap_or_default();
                let value = self.child(&found, key).ok_or_else(|| {
                    Stop::Absent(Problem::new(format!(
                        "`lookup` found no such key in `{}`",
                        shown(subject)
                    )))
                })?;
                self.spend(value.weight())?;
                Ok(Cow::Owned(value.clone()))
            }
            (Action::Compute(function) | Action::Random(function), _) => {
                let mut values = Vec::new();
                for argument in arguments {
                    let value = self.eval(argument, scope).map_err(Problem::from)?;
                    self.spend(value.weight())?;
                    values.push(value.into_owned());
                }
                let mut result =
                    function(&values).map_err(|cause| failed(helper, arguments, &cause))?;
                if let Action::Random(_) = helper.action {
                    if let Some([text]) = self.draws.replayed(helper.name(), "") {
                        result = Node::string(text);
                    }
                    let text = result.text().unwrap_or_default().into();
                    self.draws.note(helper.name(), String::new(), vec![text]);
                }
                self.spend(result.weight())?;
                if result.depth() > kadenz_object::yaml::limits::YAML_DEPTH {
                    return Err(failed(helper, arguments, "the result is nested too deeply").into());
                }
                Ok(Cow::Owned(result))
            }
            _ => Err(failed(helper, arguments, "wrong number of arguments").into()),
        }
    }

    fn follow<'s>(&mut self, path: &Path, mut scope: &Scope<'s>) -> Result<Cow<'s, Node>, Stop>
    where
        'a: 's,
    {
        while let Some(outer) = scope.outer.filter(|_| scope.frame > path.frame) {
            scope = outer;
        }
        let in_item = || path.keys.first().is_some_and(|key| scope.item.get(key).is_some());
        let mut node = match (path.start, scope.key) {
            (Start::Item, _) => scope.item,
            (Start::ItemOrRoot, _) if in_item() => scope.item,
            (Start::Root | Start::ItemOrRoot, _) => self.variables,
            _ if !path.keys.is_empty() => {
                return Err(Problem::new(format!("`{}` does not exist", path.written)).into());
            }
            (Start::Key, Some(key)) => {
                self.spend(key.len())?;
                return Ok(Cow::Owned(Node::string(key)));
            }
            (Start::Key | Start::Index, _) => {
                return Ok(Cow::Owned((&Value::from(scope.index)).into()));
            }
            (Start::First, _) => return Ok(Cow::Owned(helpers::flag(scope.index == 0))),
            (Start::Last, _) => return Ok(Cow::Owned(helpers::flag(scope.last))),
        };

        if path.start == Start::ItemOrRoot {
            self.spend(scope.item.as_map().map_or(0, <[_]>::len))?;
        }
        for key in &path.keys {
            node = self.child(node, key).ok_or_else(|| self.absent(path, node, key))?;
        }
        Ok(Cow::Borrowed(node))
    }

    fn child<'n>(&mut self, node: &'n Node, key: &str) -> Option<&'n Node> {
        self.work += node.as_map().map_or(1, <[_]>::len) * key.len().max(1);
        match node.as_list() {
            Some(items) => key.parse().ok().and_then(|index: usize| items.get(index)),
            None => node.get(key),
        }
    }

    /// Parameters and pipes are all declared, so an unknown one is a mistake even in a test.
    fn absent(&self, path: &Path, parent: &Node, key: &str) -> Stop {
        let is = |name| self.variables.get(name).is_some_and(|node| std::ptr::eq(node, parent));
        let known = parent.as_map().unwrap_or_default().iter().map(|(key, _)| key.text.as_str());
        let problem = |message: String, hint: &str| {
            Problem::new(message).hint(hint).suggesting(key, known.take(1000))
        };
        if std::ptr::eq(parent, self.variables) {
            Stop::Failed(Problem::new(format!("`{key}` is not available here")).hint(
                "only the templates of a plan's tasks have a plan, a phase, a step and pipes",
            ))
        } else if is("Params") {
            Stop::Failed(problem(format!("unknown parameter `{key}`"), "declare it in params.yaml"))
        } else if is("Pipes") {
            Stop::Failed(problem(
                format!("unknown pipe `{key}`"),
                "a Pipe task of this plan must have that key",
            ))
        } else if self.testing {
            Stop::Absent(Problem::default())
        } else if is("Deps") {
            let hint = format!("if it can be off, read it inside `{{{{#if Deps.{key}}}}}`");
            Stop::Absent(problem(format!("dependency `{key}` is unknown or switched off"), &hint))
        } else {
            let message = format!("`{}` does not exist: there is no `{key}`", path.written);
            Stop::Absent(problem(message, "test for it with #if, or give it a `default`"))
        }
    }
}

fn push(out: &mut String, text: &str) -> Result<(), Problem> {
    if out.len() + text.len() > limits::RENDERED_BYTES {
        let limit = limits::RENDERED_BYTES >> 20;
        return Err(Problem::new(format!("the template's output is larger than {limit} MiB")));
    }
    out.push_str(text);
    Ok(())
}

fn failed(helper: &Helper, arguments: &[Expr], cause: &str) -> Problem {
    let arguments: Vec<_> = arguments.iter().map(shown).collect();
    Problem::new(format!("`{} {}`: {cause}", helper.name(), arguments.join(" ")))
        .hint(format!("write `{}`", helper.usage))
}

/// An expression for a message. It holds no value but the template's own numbers.
fn shown(expression: &Expr) -> String {
    match expression {
        Expr::Path(path) => path.written.clone(),
        Expr::Call(helper, _) => format!("({} …)", helper.name()),
        Expr::Literal(value) if value.is_number() => value.to_json(),
        Expr::Literal(_) => "\"…\"".to_owned(),
    }
}
