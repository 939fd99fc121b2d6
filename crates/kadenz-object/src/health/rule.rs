//! Health rules in CEL, at a bounded cost.
//!
//! Length and nesting are limited when an expression is compiled. Work is limited while it runs:
//! every read of a variable and every loop is rewritten to draw on a budget that grows with the
//! object. The parser and the interpreter recurse, so both run on a thread with a large stack,
//! which also contains a panic of theirs.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use cel::common::ast::{CallExpr, EntryExpr, Expr};
use cel::objects::{Key, Map};
use cel::{Context, Env, ExecutionError, IdedExpr, Value as Cel};
use kadenz_api::HealthRule;
use serde_json::Value;

use super::Health;
use super::rule_error::{ExpressionError, RuleError};

const MAX_LENGTH: usize = 2048;
const MAX_BRACKETS: u16 = 24;
const MAX_DEPTH: usize = 100;
const MAX_CACHED: usize = 1024;
const STACK_BYTES: usize = 64 << 20;
/// The budget, in units of about one value: this much, and `PASSES` times the object's weight.
const BASE_BUDGET: usize = 100_000;
const PASSES: usize = 50;

/// Names that no expression can spell.
const FUEL: &str = "@fuel";
const READ: &str = "@read";
const LOOP: &str = "@loop";

type Compiled = Result<Arc<IdedExpr>, ExpressionError>;

static ENV: LazyLock<Arc<Env>> = LazyLock::new(|| Arc::new(Env::stdlib()));
static CACHE: LazyLock<Mutex<HashMap<String, Compiled>>> = LazyLock::new(Mutex::default);

pub(super) fn check(rule: &HealthRule) -> Result<(), RuleError> {
    if rule.ready.is_empty() && rule.failed.is_empty() {
        return Err(RuleError::NoExpression);
    }
    for (field, source) in [("ready", &rule.ready), ("failed", &rule.failed)] {
        if !source.is_empty() {
            isolated(|| compile(source)).map_err(|cause| RuleError::Expression { field, cause })?;
        }
    }
    Ok(())
}

/// `None` if the rule has only `failed`, and that does not hold.
pub(super) fn judge(rule: &HealthRule, object: &Value) -> Option<Health> {
    let holds = |field: &str, source: &str| {
        if source.is_empty() {
            return Ok(false);
        }
        holds(source, object)
            .map_err(|fault| Health::Waiting(format!("its health rule `{field}` {fault}")))
    };
    let quote = |source: &str| source.split_whitespace().collect::<Vec<_>>().join(" ");
    match holds("failed", &rule.failed) {
        Ok(true) => Some(Health::Failed(format!("`{}` is true", quote(&rule.failed)))),
        Ok(false) if rule.ready.is_empty() => None,
        Ok(false) => Some(match holds("ready", &rule.ready) {
            Ok(true) => Health::Ready(format!("`{}` is true", quote(&rule.ready))),
            Ok(false) => Health::Waiting(format!("`{}` is not true yet", quote(&rule.ready))),
            Err(broken) => broken,
        }),
        Err(broken) => Some(broken),
    }
}

pub(super) fn holds(source: &str, object: &Value) -> Result<bool, ExpressionError> {
    isolated(|| evaluate(source, object))
}

fn isolated<T: Send>(
    work: impl FnOnce() -> Result<T, ExpressionError> + Send,
) -> Result<T, ExpressionError> {
    std::thread::scope(|scope| {
        std::thread::Builder::new()
            .stack_size(STACK_BYTES)
            .spawn_scoped(scope, work)
            .map_err(|error| ExpressionError::Thread(Arc::new(error)))?
            .join()
            .map_err(|_| ExpressionError::Interpreter)?
    })
}

fn compile(source: &str) -> Compiled {
    if source.len() > MAX_LENGTH {
        return Err(ExpressionError::TooLong { bytes: source.len(), limit: MAX_LENGTH });
    }
    let cache = || CACHE.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(compiled) = cache().get(source) {
        return compiled.clone();
    }
    let compiled = parse(source).map(Arc::new);
    let mut cache = cache();
    if cache.len() >= MAX_CACHED {
        cache.clear();
    }
    cache.insert(source.into(), compiled.clone());
    compiled
}

fn parse(source: &str) -> Result<IdedExpr, ExpressionError> {
    let parser = ENV.parser().max_recursion_depth(MAX_BRACKETS);
    let mut tree = parser.parse(source).map_err(|faults| match faults.errors.first() {
        Some(fault) => ExpressionError::Syntax { column: fault.pos.1, message: fault.msg.clone() },
        None => ExpressionError::Unparsable,
    })?;
    meter(&mut tree, &["self"], 0)?;
    Ok(tree)
}

/// The variable at the start of `a.b.c`, if it is at most `reach` fields away.
fn root(expression: &Expr, reach: usize) -> Option<&str> {
    match expression {
        Expr::Ident(name) => Some(name),
        Expr::Select(select) if !select.test => root(&select.operand.expr, reach.checked_sub(1)?),
        _ => None,
    }
}

/// Wraps reads and loop ranges in calls that charge for them, and checks names and depth.
fn meter(node: &mut IdedExpr, variables: &[&str], depth: usize) -> Result<(), ExpressionError> {
    if depth > MAX_DEPTH {
        return Err(ExpressionError::TooDeep(MAX_DEPTH));
    }
    if let Some(name) = root(&node.expr, MAX_DEPTH - depth) {
        let is_type = matches!(
            name,
            "bool"
                | "bytes"
                | "double"
                | "int"
                | "list"
                | "map"
                | "null_type"
                | "optional"
                | "string"
                | "type"
                | "uint"
        );
        if variables.contains(&name) {
            charge(node, READ);
        } else if !is_type && !name.starts_with('@') {
            return Err(ExpressionError::UnknownVariable(name.into()));
        }
        return Ok(());
    }
    let inner = |child: &mut IdedExpr| meter(child, variables, depth + 1);
    match &mut node.expr {
        Expr::Call(call) => {
            call.target.as_deref_mut().into_iter().chain(&mut call.args).try_for_each(inner)
        }
        Expr::Select(select) => inner(&mut select.operand),
        Expr::List(list) => list.elements.iter_mut().try_for_each(inner),
        Expr::Map(map) => map.entries.iter_mut().try_for_each(|entry| match &mut entry.expr {
            EntryExpr::MapEntry(entry) => inner(&mut entry.key).and(inner(&mut entry.value)),
            EntryExpr::StructField(field) => inner(&mut field.value),
        }),
        Expr::Comprehension(each) => {
            inner(&mut each.iter_range)?;
            charge(&mut each.iter_range, LOOP);
            let mut variables = variables.to_vec();
            variables.push(&each.iter_var);
            variables.extend(each.iter_var2.as_deref());
            meter(&mut each.loop_step, &variables, depth + 1)
        }
        Expr::Struct(_) => Err(ExpressionError::BuildsMessage),
        Expr::Ident(_) | Expr::Literal(_) | Expr::Unspecified => Ok(()),
    }
}

/// `x` becomes `function(@fuel(), x)`: with the budget spent, `x` is not even evaluated.
fn charge(node: &mut IdedExpr, function: &str) {
    let id = node.id;
    let call = |name: &str, args| IdedExpr {
        id,
        expr: Expr::Call(CallExpr { func_name: name.into(), target: None, args }),
    };
    *node = call(function, vec![call(FUEL, Vec::new()), std::mem::take(node)]);
}

fn evaluate(source: &str, object: &Value) -> Result<bool, ExpressionError> {
    let program = compile(source)?;
    let object = to_cel(object);
    let budget = weight(&object).saturating_mul(PASSES).saturating_add(BASE_BUDGET);
    let spent = Arc::new(AtomicUsize::new(0));
    let per_turn = 1 + source.len() / 16;

    let mut context = Context::with_env(ENV.clone());
    context.add_variable_from_value("self", object);
    let (fuel, reads, loops) = (spent.clone(), spent.clone(), spent.clone());
    let declared = [
        context.add_function(FUEL, move || -> Result<Cel, ExecutionError> {
            if fuel.load(Ordering::Relaxed) > budget {
                return Err(ExecutionError::function_error(FUEL, "spent"));
            }
            Ok(Cel::Bool(true))
        }),
        context.add_function(READ, move |_: bool, value: Cel| -> Result<Cel, ExecutionError> {
            reads.fetch_add(weight(&value), Ordering::Relaxed);
            Ok(value)
        }),
        context.add_function(LOOP, move |_: bool, range: Cel| -> Result<Cel, ExecutionError> {
            let turns = match &range {
                Cel::List(list) => list.len(),
                Cel::Map(map) => map.map.len(),
                _ => 0,
            };
            loops.fetch_add(turns.saturating_mul(per_turn), Ordering::Relaxed);
            Ok(range)
        }),
    ];
    if declared.iter().any(Result::is_err) {
        return Err(ExpressionError::Interpreter);
    }

    let result = context.resolve(&program);
    if spent.load(Ordering::Relaxed) > budget {
        return Err(ExpressionError::TooCostly);
    }
    // Most of the interpreter's errors quote values, which may be a Secret's.
    match result {
        Ok(Cel::Bool(holds)) => Ok(holds),
        Ok(_) => Err(ExpressionError::NotBoolean),
        Err(ExecutionError::NoSuchKey(_) | ExecutionError::IndexOutOfBounds(_)) => Ok(false),
        Err(ExecutionError::UndeclaredReference(name)) => {
            Err(ExpressionError::UnknownFunction(name.to_string()))
        }
        Err(ExecutionError::NoSuchOverload(fault)) => {
            Err(ExpressionError::NoOverload(fault.to_string()))
        }
        Err(_) => Err(ExpressionError::WrongValue),
    }
}

/// Whole numbers become `int`, as in Kubernetes' own CEL, and a null field is a missing one.
fn to_cel(value: &Value) -> Cel {
    match value {
        Value::Null => Cel::Null,
        Value::Bool(value) => Cel::Bool(*value),
        Value::Number(number) => number
            .as_i64()
            .map_or_else(|| Cel::Float(number.as_f64().unwrap_or_default()), Cel::Int),
        Value::String(text) => Cel::String(Arc::new(text.clone())),
        Value::Array(list) => Cel::List(Arc::new(list.iter().map(to_cel).collect())),
        Value::Object(map) => {
            let fields = map.iter().filter(|(_, value)| !value.is_null());
            let fields = fields.map(|(key, value)| (Key::from(key.clone()), to_cel(value)));
            Cel::Map(Map { map: Arc::new(fields.collect()) })
        }
    }
}

fn weight(value: &Cel) -> usize {
    let key = |key: &Key| if let Key::String(text) = key { text.len() / 32 } else { 0 };
    1 + match value {
        Cel::String(text) => text.len() / 32,
        Cel::Bytes(bytes) => bytes.len() / 32,
        Cel::List(list) => list.iter().map(weight).sum(),
        Cel::Map(map) => map.map.iter().map(|(name, value)| key(name) + weight(value)).sum(),
        _ => 0,
    }
}
