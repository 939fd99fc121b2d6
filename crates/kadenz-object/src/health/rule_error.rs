//! What can be wrong with a health rule in CEL. No error quotes a value of the object.

use std::sync::Arc;

/// Why a rule is refused before it meets an object.
#[derive(Clone, Debug, thiserror::Error)]
pub enum RuleError {
    #[error("a health rule needs a `kind`")]
    NoKind,
    #[error("a health rule needs `ready`, `failed` or both")]
    NoExpression,
    #[error("`{field}` {cause}")]
    Expression {
        field: &'static str,
        #[source]
        cause: ExpressionError,
    },
}

/// Reads as the end of a sentence that starts with the expression's field.
#[derive(Clone, Debug, thiserror::Error)]
pub enum ExpressionError {
    #[error("could not be evaluated")]
    Interpreter,
    #[error("is not valid CEL")]
    Unparsable,
    #[error("builds a message, which a health rule cannot use")]
    BuildsMessage,
    #[error("is too costly for this object")]
    TooCostly,
    #[error("does not give a boolean")]
    NotBoolean,
    #[error("failed on a value of the wrong type or range")]
    WrongValue,
    #[error("could not be run: {0}")]
    Thread(#[source] Arc<std::io::Error>),
    #[error("is {bytes} bytes long, and the limit is {limit}")]
    TooLong { bytes: usize, limit: usize },
    #[error("is not valid CEL at column {column}: {message}")]
    Syntax { column: isize, message: String },
    #[error("is nested more than {0} deep")]
    TooDeep(usize),
    #[error("reads `{0}`, which is not defined; the object is `self`")]
    UnknownVariable(String),
    #[error("uses `{0}`, which is not defined")]
    UnknownFunction(String),
    #[error("failed: {0}")]
    NoOverload(String),
}
