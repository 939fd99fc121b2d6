//! A forced server-side apply that ends as a create or an update of the same object would.
//!
//! An object is first sent as it is, so most cost one request. A refusal that only the way of
//! applying has caused is then dealt with, and the object is sent again. A dry run takes the same
//! course, so it tells what the real one would do.

use kadenz_object::{Target, builtin, fields, refusal, text, wire};
use serde_json::Value;

use super::{get, send, served};
use crate::connect::Connection;
use crate::request::{Request, Warnings};
use crate::{Error, Result, schema};

#[derive(Clone, Copy, Debug, Default)]
pub struct Apply {
    /// Fields that the kind lacks are dropped, where the server would refuse them.
    pub lenient: bool,
    pub dry_run: bool,
}

#[derive(Debug)]
pub struct Applied {
    pub object: Value,
    /// The server's warnings, and what was left out. They may quote the object's values.
    pub warnings: Vec<String>,
}

pub async fn apply(
    connection: &Connection,
    target: &Target,
    object: Value,
    options: Apply,
) -> Result<Applied> {
    let path = served(connection, target).await?.path(&target.id.namespace, &target.id.name)?;
    let (mut object, warnings) = wire::spell(object);
    if let Some(Value::Object(metadata)) = object.get_mut("metadata").filter(|_| options.dry_run) {
        // The live object was read for a rehearsal, and a change since then is no fault of this one.
        metadata.remove("resourceVersion");
    }
    let mut attempt = Attempt { connection, target, path, options, object, warnings };

    let mut reply = match attempt.send_pruned().await {
        Err(error) if error.reason() == "Invalid" => attempt.send_cleared(error).await?,
        other => other?,
    };
    // In a built-in kind, null and empty are the same.
    let is_custom = !builtin::is_builtin(&target.id.group);
    if is_custom && wire::refill_emptied(&mut reply, &attempt.object) && !options.dry_run {
        attempt.expect_version(text(&reply, "/metadata/resourceVersion"));
        reply = attempt.send().await?;
    }
    Ok(Applied { object: reply, warnings: attempt.warnings })
}

struct Attempt<'a> {
    connection: &'a Connection,
    target: &'a Target,
    path: String,
    options: Apply,
    object: Value,
    warnings: Vec<String>,
}

impl Attempt<'_> {
    async fn send(&mut self) -> Result<Value> {
        let request = Request::apply(self.path.clone(), &self.object);
        self.request(request.dry_run(self.options.dry_run)).await
    }

    async fn request(&mut self, request: Request) -> Result<Value> {
        let received = Warnings::default();
        let reply = send(self.connection, self.target, request.with_warnings(&received)).await?;
        for warning in received.take() {
            if !self.warnings.contains(&warning) {
                self.warnings.push(warning);
            }
        }
        Ok(reply)
    }

    /// Sends the object, without the fields and nulls that a create would drop. It shrinks with
    /// each round, so this ends.
    async fn send_pruned(&mut self) -> Result<Value> {
        loop {
            let error = match self.send().await {
                Err(error) => error,
                reply => return reply,
            };
            let is_pruned = if self.options.lenient && refusal::is_unknown_field(&error.to_string())
            {
                self.drop_unknown_fields().await?
            } else {
                wire::drop_refused_nulls(&mut self.object, error.status())
            };
            if !is_pruned {
                return Err(error);
            }
        }
    }

    async fn drop_unknown_fields(&mut self) -> Result<bool> {
        let api_version = self.target.api_version();
        let dropped = schema::prune(self.connection, &api_version, &mut self.object).await?;
        let warning = |path| format!("the unknown field {path} is left out");
        self.warnings.extend(dropped.iter().map(warning));
        Ok(!dropped.is_empty())
    }

    /// Sends the object once more, if something in the live one is what stood in its way.
    async fn send_cleared(&mut self, error: Error) -> Result<Value> {
        let Some(live) = get(self.connection, self.target).await? else { return Err(error) };
        let Some(clearance) = fields::clearance(&self.object, &live, error.status()) else {
            return Err(error);
        };
        let expected = text(&self.object, "/metadata/resourceVersion");
        if !expected.is_empty() && expected != text(&live, "/metadata/resourceVersion") {
            return Err(Error::as_if(409, "Conflict", format!("{} has changed", self.target.id)));
        }

        // Nothing is cleared for an object that has some other fault too.
        let trial = Request::json_patch(self.path.clone(), &clearance.trial).dry_run(true);
        let dry_run_result = self.request(trial).await?;
        if self.options.dry_run {
            return Ok(dry_run_result);
        }
        let cleared =
            self.request(Request::json_patch(self.path.clone(), &clearance.patch)).await?;
        self.expect_version(text(&cleared, "/metadata/resourceVersion"));
        self.send().await
    }

    /// Moves the object's precondition on, if it has one.
    fn expect_version(&mut self, version: &str) {
        if let Some(expected) = self.object.pointer_mut("/metadata/resourceVersion") {
            *expected = version.into();
        }
    }
}
