//! A parsed template, with helpers and scopes resolved. Unknown names fail here, in every branch.

use std::collections::VecDeque;

use handlebars::template::{BlockParam, HelperTemplate, Parameter, TemplateElement};
use handlebars::{PathSeg, TemplateErrorReason};
use kadenz_object::Problem;
use kadenz_object::yaml::Node;

use super::helpers::{self, Action, Helper};
use super::outline;
use crate::context::VARIABLES;

pub(crate) struct Template {
    pub(super) items: Vec<Item>,
    /// A helper that it names whose result differs from run to run.
    random: Option<&'static str>,
}

pub(super) enum Item {
    Text(String),
    Print { value: Expr, line: usize },
    Block(Block),
}

pub(super) struct Block {
    pub kind: BlockKind,
    pub subject: Expr,
    pub body: Vec<Item>,
    pub otherwise: Vec<Item>,
    pub line: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum BlockKind {
    If,
    Unless,
    Each,
    With,
}

pub(super) enum Expr {
    Literal(Node),
    Path(Path),
    Call(&'static Helper, Vec<Expr>),
}

pub(super) struct Path {
    pub start: Start,
    /// The `each` or `with` block that `start` refers to, counted from 1 at the outermost.
    pub frame: usize,
    pub keys: Vec<String>,
    pub written: String,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Start {
    Root,
    Item,
    /// A variable's name inside a block: the item's key if it has one, else the variable.
    ItemOrRoot,
    Key,
    Index,
    First,
    Last,
}

impl Template {
    pub(crate) fn parse(text: &str) -> Result<Self, Problem> {
        let chain_lines = outline::check(text)?;
        let parsed = std::panic::catch_unwind(|| handlebars::Template::compile(text))
            .map_err(|_| Problem::new("invalid Handlebars"))?
            .map_err(|error| invalid(&error, text))?;
        let mut resolver = Resolver { chain_lines, ..Resolver::default() };
        let items = resolver.items(&parsed, 1)?;
        Ok(Self { items, random: resolver.random })
    }

    /// A string of `operator.yaml`, which must give the same result every time.
    pub(crate) fn parse_value(text: &str) -> Result<Self, Problem> {
        let template = Self::parse(text).map_err(without_line)?;
        match template.random {
            None => Ok(template),
            Some(name) => Err(Problem::new(format!("`{name}` cannot be used in operator.yaml"))
                .hint("make the value in a Secret's template, and publish it as an output")),
        }
    }

    /// The expression, if the template is nothing else.
    pub(super) fn lone(&self) -> Option<&Expr> {
        match self.items.as_slice() {
            [Item::Print { value, .. }] => Some(value),
            _ => None,
        }
    }

    /// `X`, if the template is exactly `{{Params.X}}`.
    pub(super) fn lone_parameter(&self) -> Option<&str> {
        match self.lone()?.keys_under("Params")? {
            [name] => Some(name),
            _ => None,
        }
    }
}

impl Expr {
    /// The keys that follow `variable`, if this is a path that starts with it.
    pub fn keys_under(&self, variable: &str) -> Option<&[String]> {
        match self {
            Self::Path(Path { start: Start::Root | Start::ItemOrRoot, keys, .. }) => {
                keys.split_first().filter(|(first, _)| *first == variable).map(|(_, rest)| rest)
            }
            _ => None,
        }
    }
}

/// A line inside one string of a file would be taken for a line of that file.
pub(super) fn without_line(problem: Problem) -> Problem {
    Problem { line: None, column: None, ..problem }
}

fn invalid(error: &handlebars::TemplateError, text: &str) -> Problem {
    let line = error.pos().map(|(line, _)| line);
    let written =
        line.and_then(|line| text.lines().nth(line.saturating_sub(1))).unwrap_or_default();
    let looks_like_go = ["{{.", "{{-", " .", " | "].iter().any(|mark| written.contains(mark));
    let message = match error.reason() {
        TemplateErrorReason::InvalidSyntax(_) => "invalid Handlebars".to_owned(),
        reason => format!("invalid Handlebars: {reason}"),
    };
    let problem = Problem::new(message).hint(if looks_like_go {
        "this is not a Go template: write `{{Params.X}}` or `{{quote Params.X}}`, with no leading dot or pipe"
    } else {
        "a tag holds a name, or a helper and its arguments; write `\\{{` for a literal `{{`"
    });
    Problem { line, column: error.pos().map(|(_, column)| column), ..problem }
}

#[derive(Default)]
struct Resolver {
    frames: Vec<Frame>,
    /// The lines of the `{{else if}}` tags still to come.
    chain_lines: VecDeque<usize>,
    random: Option<&'static str>,
}

struct Frame {
    kind: BlockKind,
    /// From `as |item key|`.
    names: Vec<String>,
}

impl Resolver {
    fn items(
        &mut self,
        parsed: &handlebars::Template,
        outer_line: usize,
    ) -> Result<Vec<Item>, Problem> {
        let mut items = Vec::new();
        for (index, element) in parsed.elements.iter().enumerate() {
            let line = parsed.mapping.get(index).map_or(outer_line, |place| place.0);
            self.element(element, line, &mut items)
                .map_err(|problem| Problem { line: problem.line.or(Some(line)), ..problem })?;
        }
        Ok(items)
    }

    fn element(
        &mut self,
        element: &TemplateElement,
        line: usize,
        items: &mut Vec<Item>,
    ) -> Result<(), Problem> {
        match element {
            TemplateElement::RawString(text) if !text.is_empty() => {
                items.push(Item::Text(text.clone()));
            }
            TemplateElement::Expression(tag) | TemplateElement::HtmlExpression(tag) => {
                items.push(Item::Print { value: self.expression(tag)?, line });
            }
            TemplateElement::HelperBlock(tag) if tag.name.as_name() == Some("raw") => {
                items.extend(self.branch(tag.template.as_ref(), line)?);
            }
            TemplateElement::HelperBlock(tag) => items.push(Item::Block(self.block(tag, line)?)),
            // Comments. The outline has refused partials and decorators.
            _ => {}
        }
        Ok(())
    }

    fn branch(
        &mut self,
        parsed: Option<&handlebars::Template>,
        line: usize,
    ) -> Result<Vec<Item>, Problem> {
        parsed.map_or(Ok(Vec::new()), |parsed| self.items(parsed, line))
    }

    fn block(&mut self, tag: &HelperTemplate, line: usize) -> Result<Block, Problem> {
        let name = tag.name.as_name().unwrap_or_default();
        let kind = match name {
            "if" => BlockKind::If,
            "unless" => BlockKind::Unless,
            "each" => BlockKind::Each,
            "with" => BlockKind::With,
            _ => {
                return Err(Problem::new(format!("unknown block `#{name}`"))
                    .hint("the blocks are #if, #unless, #each and #with")
                    .suggesting(name, ["if", "unless", "each", "with"]));
            }
        };

        let ([subject], true) = (tag.params.as_slice(), tag.hash.is_empty()) else {
            return Err(Problem::new(format!("`#{name}` takes one argument"))
                .hint(format!("put a helper in parentheses: `{{{{#{name} (helper a b)}}}}`")));
        };
        let subject = self.argument(subject)?;

        let outer = self.frames.len();
        if matches!(kind, BlockKind::Each | BlockKind::With) {
            let names = match &tag.block_param {
                Some(BlockParam::Single(item)) => vec![item],
                Some(BlockParam::Pair((item, key))) => vec![item, key],
                _ => Vec::new(),
            };
            let names = names.into_iter().filter_map(Parameter::as_name).map(str::to_owned);
            self.frames.push(Frame { kind, names: names.collect() });
        }
        let body = self.branch(tag.template.as_ref(), line)?;
        self.frames.truncate(outer);

        let is_chain = |next: &&handlebars::Template| next.mapping.len() < next.elements.len();
        let chained =
            tag.inverse.as_ref().filter(is_chain).and_then(|_| self.chain_lines.pop_front());
        let otherwise = self.branch(tag.inverse.as_ref(), chained.unwrap_or(line))?;
        Ok(Block { kind, subject, body, otherwise, line })
    }

    fn expression(&mut self, tag: &HelperTemplate) -> Result<Expr, Problem> {
        match &tag.name {
            Parameter::Name(name) if !tag.hash.is_empty() => {
                Err(Problem::new(format!("`{name}` takes no `name=value` arguments")))
            }
            Parameter::Name(name) => self.call(name, &tag.params),
            other => self.argument(other),
        }
    }

    fn argument(&mut self, argument: &Parameter) -> Result<Expr, Problem> {
        match argument {
            Parameter::Literal(value) => Ok(Expr::Literal(value.into())),
            Parameter::Path(path) => self.path(path).map(Expr::Path),
            Parameter::Subexpression(inner) => match inner.as_element() {
                TemplateElement::Expression(tag) => match tag.name.as_name() {
                    Some(name) if tag.params.is_empty() && helpers::find(name).is_some() => {
                        self.call(name, &[])
                    }
                    _ => self.expression(tag),
                },
                _ => Err(Problem::new("invalid Handlebars")),
            },
            _ => Err(Problem::new("invalid Handlebars")),
        }
    }

    fn call(&mut self, name: &str, arguments: &[Parameter]) -> Result<Expr, Problem> {
        let helper = helpers::find(name).ok_or_else(|| {
            Problem::new(format!("unknown helper `{name}`"))
                .hint("blocks start with `#`; write `\\{{` for a literal `{{`")
                .suggesting(name, helpers::names())
        })?;
        if !helper.takes(arguments.len()) {
            return Err(Problem::new(format!(
                "`{name}` cannot take {} arguments",
                arguments.len()
            ))
            .hint(format!("write `{}`", helper.usage)));
        }
        if matches!(helper.action, Action::Random(_)) {
            self.random = Some(helper.name());
        }

        let arguments = arguments.iter().map(|argument| self.argument(argument));
        let mut arguments = arguments.collect::<Result<Vec<_>, _>>()?;
        if let (Action::Lookup, [Expr::Path(path), Expr::Literal(key)]) =
            (&helper.action, arguments.as_mut_slice())
            && let Some(key) = key.text()
            && !path.keys.is_empty()
        {
            path.keys.push(key.to_owned());
            path.written = format!("{}.[{key}]", path.written);
            return Ok(arguments.swap_remove(0));
        }
        Ok(Expr::Call(helper, arguments))
    }

    fn path(&self, path: &handlebars::Path) -> Result<Path, Problem> {
        let (segments, written) = match path {
            handlebars::Path::Local((up, name, written)) => return self.local(*up, name, written),
            handlebars::Path::Relative(parts) => parts,
        };
        let mut keys: Vec<_> = segments
            .iter()
            .filter_map(|segment| match segment {
                PathSeg::Named(key) => Some(key.clone()),
                _ => None,
            })
            .collect();

        let up = written.len().saturating_sub(written.trim_start_matches("../").len()) / 3;
        let explicit = ["this.", "this/", "./"].iter().any(|mark| written.starts_with(mark));
        let first = keys.first().filter(|_| !explicit).map_or("", String::as_str);
        let named = self.frames.iter().enumerate().rev().find_map(|(index, frame)| {
            Some((index + 1, frame.names.iter().position(|name| name == first)?))
        });

        let (start, frame) = match (named, self.frames.len().checked_sub(up)) {
            _ if written.starts_with("@root") => (Start::Root, 0),
            (Some((frame, position)), _) if up == 0 => {
                keys.remove(0);
                (if position == 0 { Start::Item } else { Start::Key }, frame)
            }
            (_, None) => {
                return Err(Problem::new(format!("`{written}` goes up too far"))
                    .hint("only #each and #with need a `../`"));
            }
            (_, Some(0)) => (Start::Root, 0),
            (_, Some(frame)) if VARIABLES.contains(&first) => (Start::ItemOrRoot, frame),
            (_, Some(frame)) => (Start::Item, frame),
        };

        match keys.first() {
            Some(name) if start == Start::Root && !VARIABLES.contains(&name.as_str()) => {
                Err(Problem::new(format!("unknown variable `{name}`"))
                    .hint(format!(
                        "a parameter is `Params.{name}`; write `\\{{{{` for a literal `{{{{`"
                    ))
                    .suggesting(name, VARIABLES))
            }
            _ => Ok(Path { start, frame, keys, written: written.clone() }),
        }
    }

    fn local(&self, up: usize, name: &str, written: &str) -> Result<Path, Problem> {
        let path = |start, frame| Path { start, frame, keys: Vec::new(), written: written.into() };
        let start = match name {
            "root" => return Ok(path(Start::Root, 0)),
            "key" => Start::Key,
            "index" => Start::Index,
            "first" => Start::First,
            "last" => Start::Last,
            _ => {
                return Err(Problem::new(format!("unknown variable `{written}`"))
                    .suggesting(written, ["@root", "@key", "@index", "@first", "@last"]));
            }
        };
        let mut loops =
            self.frames.iter().enumerate().rev().filter(|(_, frame)| frame.kind == BlockKind::Each);
        let (index, _) = loops
            .nth(up)
            .ok_or_else(|| Problem::new(format!("`{written}` has no #each around it")))?;
        Ok(path(start, index + 1))
    }
}
