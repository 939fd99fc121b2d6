//! The functions that a template can call: Go's own, Sprig 2.22, and `toYaml`.

mod builtins;
mod cases;
mod certificates;
mod crypto;
pub mod dates;
mod dicts;
mod encodings;
mod environment;
mod keys;
mod lists;
mod numbers;
mod patterns;
mod random;
mod replay;
mod strings;
mod types;
mod urls;
pub mod versions;

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::LazyLock;

use kadenz_object::Problem;

use super::run::Run;
use super::value::{Map, Value};
use super::{Options, Result, printf};

pub struct Function {
    name: &'static str,
    /// How many arguments it needs.
    arity: usize,
    /// Whether more may follow.
    variadic: bool,
    body: fn(&Call) -> Result<Value>,
}

const fn fixed(name: &'static str, arity: usize, body: fn(&Call) -> Result<Value>) -> Function {
    Function { name, arity, variadic: false, body }
}

const fn variadic(name: &'static str, arity: usize, body: fn(&Call) -> Result<Value>) -> Function {
    Function { name, arity, variadic: true, body }
}

static OFFERED: LazyLock<BTreeMap<&str, &Function>> = LazyLock::new(|| {
    let groups = [
        builtins::FUNCTIONS,
        cases::FUNCTIONS,
        certificates::FUNCTIONS,
        crypto::FUNCTIONS,
        dates::FUNCTIONS,
        dicts::FUNCTIONS,
        encodings::FUNCTIONS,
        keys::FUNCTIONS,
        lists::FUNCTIONS,
        numbers::FUNCTIONS,
        patterns::FUNCTIONS,
        random::FUNCTIONS,
        strings::FUNCTIONS,
        types::FUNCTIONS,
        urls::FUNCTIONS,
        versions::FUNCTIONS,
    ];
    groups.into_iter().flatten().map(|function| (function.name, function)).collect()
});

/// Every function's name, those of `@TEMPLATE@` files included.
#[cfg(test)]
pub fn names() -> impl Iterator<Item = &'static str> {
    OFFERED.keys().copied().chain(environment::FUNCTIONS.iter().map(|function| function.name))
}

pub fn find(name: &str, options: Options) -> Result<&'static Function> {
    if let Some(function) = OFFERED.get(name) {
        return Ok(function);
    }
    let local = environment::FUNCTIONS.iter().find(|function| function.name == name);
    let problem = Problem::new(format!("function `{name}` is not defined"));
    Err(match (local, name) {
        (Some(function), _) if options.environment.is_some() => return Ok(function),
        (Some(_), _) => {
            problem.hint("a package's templates have no environment or paths; use a parameter")
        }
        (_, "getHostByName") => Problem::new("function `getHostByName` is refused")
            .hint("templates have no network; pass the address as a parameter"),
        (_, "include" | "tpl" | "required" | "lookup" | "fromYaml" | "fromJson" | "toToml") => {
            problem.hint("only Helm charts have it")
        }
        _ => problem.suggesting(name, OFFERED.keys().copied()),
    })
}

impl Function {
    pub fn invoke(&self, call: &Call) -> Result<Value> {
        self.checked(call).map_err(|mut problem| {
            problem.message = format!("{}: {}", self.name, problem.message);
            problem
        })
    }

    fn checked(&self, call: &Call) -> Result<Value> {
        let (needs, given) = (self.arity, call.args.len());
        if given < needs || (given > needs && !self.variadic) {
            let bound = if self.variadic { "at least " } else { "" };
            let plural = if needs == 1 { "" } else { "s" };
            return Err(Problem::new(format!(
                "takes {bound}{needs} argument{plural}, not {given}"
            )));
        }
        call.run.work(call.args.iter().filter_map(Value::as_bytes).map(<[u8]>::len).sum())?;
        let result = replay::call(self, call)?;
        let size = result.as_bytes().map_or(0, <[u8]>::len);
        call.run.fits(size)?;
        call.run.work(size)?;
        Ok(result)
    }
}

/// One call's arguments, with the piped value last.
pub struct Call<'a> {
    pub run: &'a Run<'a>,
    pub args: &'a [Value],
}

impl<'a> Call<'a> {
    fn value(&self, i: usize) -> &'a Value {
        self.args.get(i).unwrap_or(&Value::Nil)
    }

    fn rest(&self, from: usize) -> &'a [Value] {
        self.args.get(from..).unwrap_or_default()
    }

    fn wrong(&self, i: usize, wanted: &str) -> Problem {
        let given = self.value(i).described();
        Problem::new(format!("argument {} must be {wanted}, not {given}", i + 1))
    }

    fn str(&self, i: usize) -> Result<&'a str> {
        match self.value(i) {
            Value::Str(text) => Ok(text),
            _ => Err(self.wrong(i, "text").hint("convert it with `toString`")),
        }
    }

    fn bytes(&self, i: usize) -> Result<&'a [u8]> {
        self.value(i).as_bytes().map_or_else(|| self.str(i).map(str::as_bytes), Ok)
    }

    fn int(&self, i: usize) -> Result<i64> {
        if let Some(n) = self.value(i).as_float()
            && n.fract() == 0.0
        {
            return Ok(n as i64);
        }
        self.value(i)
            .as_int()
            .ok_or_else(|| self.wrong(i, "an integer").hint("convert it with `int`"))
    }

    fn count(&self, i: usize) -> Result<usize> {
        usize::try_from(self.int(i)?)
            .map_err(|_| Problem::new(format!("argument {} must not be negative", i + 1)))
    }

    fn items(&self, i: usize) -> Result<&'a [Value]> {
        match self.value(i) {
            Value::List(list) => Ok(&list.items),
            _ => Err(self.wrong(i, "a list")),
        }
    }

    /// Nil, which a map parameter without a value is, counts as an empty map.
    fn map(&self, i: usize) -> Result<Rc<Map>> {
        match self.value(i) {
            Value::Map(map) => Ok(map.clone()),
            Value::Nil => self.run.new_map(false),
            _ => Err(self.wrong(i, "a map")),
        }
    }

    fn show(&self, value: &Value) -> Result<String> {
        printf::show(self.run, value)
    }

    /// Joins pieces, within the limit on the size of text.
    fn join(
        &self,
        pieces: impl IntoIterator<Item = Result<String>>,
        between: &str,
    ) -> Result<Value> {
        let mut out = String::new();
        for (i, piece) in pieces.into_iter().enumerate() {
            self.run.push(&mut out, if i > 0 { between } else { "" })?;
            self.run.push(&mut out, &piece?)?;
        }
        Ok(out.into())
    }
}
