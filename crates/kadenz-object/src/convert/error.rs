//! Why an object of a dropped API version cannot be converted.

/// `api_version` and `kind` are the object's own.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ConvertError {
    #[error("Kubernetes has removed {api_version} {kind}; use {replacement} instead")]
    Removed { api_version: String, kind: String, replacement: &'static str },
    #[error("no conversion is known for {api_version} {kind}")]
    Unknown { api_version: String, kind: String },
    #[error("Kubernetes has removed {api_version} {kind}, and {cause}; rewrite it as {successor}")]
    Incomplete {
        api_version: String,
        kind: String,
        successor: &'static str,
        #[source]
        cause: MissingField,
    },
}

/// What the current version demands, and the object does not say.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum MissingField {
    #[error("this one has no spec")]
    Spec,
    #[error("this one names no version")]
    Version,
    #[error("this one names no signer")]
    Signer,
    #[error("this one has neither a selector nor pod labels to make one from")]
    Selector,
    #[error("webhook {0} does not set sideEffects to None or NoneOnDryRun")]
    SideEffects(String),
}
