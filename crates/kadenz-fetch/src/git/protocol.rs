//! The two questions that are put to `git-upload-pack`, in whichever version of the protocol it speaks.

use std::collections::BTreeMap;
use std::io::Read;
use std::ops::ControlFlow;
use std::sync::{Arc, OnceLock};

use gix_hash::ObjectId;
use gix_protocol::fetch::{Arguments, Response};
use gix_protocol::handshake::Ref;
use gix_protocol::ls_refs::RefPrefixes;
use gix_protocol::{Command, Handshake, LsRefsCommand};
use gix_transport::client::blocking_io::Transport;
use gix_transport::{Protocol, Service};
use gix_utils::progress::Discard;

use super::{HEADS, TAGS, Tip, broken, excerpt};
use crate::{Cause, GitError};

fn greet(transport: &mut dyn Transport) -> Result<Handshake, Cause> {
    gix_protocol::handshake(transport, Service::UploadPack, |_| Ok(None), Vec::new(), &mut Discard)
        .map_err(broken)
}

/// The refs that start with one of `prefixes`, by their full names. An older server gives all.
pub(super) fn list(
    transport: &mut dyn Transport,
    prefixes: &[String],
) -> Result<BTreeMap<String, Tip>, Cause> {
    let Handshake { refs, capabilities, .. } = greet(transport)?;
    let refs = match refs {
        Some(refs) => refs,
        None => {
            let mut wanted = RefPrefixes::new();
            wanted.extend(prefixes.iter().map(|prefix| prefix.as_str().into()));
            let command = LsRefsCommand::new(Some(wanted), &capabilities, agent());
            command.invoke_blocking(transport, &mut Discard, false).map_err(broken)?
        }
    };
    Ok(refs.iter().filter_map(tip).collect())
}

fn agent() -> (&'static str, Option<String>) {
    ("agent", Some(format!("git/{}", crate::http::USER_AGENT)))
}

fn tip(listed: &Ref) -> Option<(String, Tip)> {
    let (full, target, commit) = match listed {
        Ref::Direct { full_ref_name, object } | Ref::Peeled { full_ref_name, object, .. } => {
            (full_ref_name, full_ref_name, object)
        }
        Ref::Symbolic { full_ref_name, target, object, .. } => (full_ref_name, target, object),
        Ref::Unborn { .. } => return None,
    };
    let target = target.to_string();
    let name = target.strip_prefix(HEADS).or(target.strip_prefix(TAGS)).unwrap_or(&target);
    Some((full.to_string(), Tip { name: excerpt(name), commit: commit.to_string() }))
}

/// A pack of at most `limit` bytes, with the commit and its files.
pub(super) fn fetch(
    mut transport: &mut dyn Transport,
    commit: ObjectId,
    limit: u64,
) -> Result<Vec<u8>, Cause> {
    let handshake = greet(transport)?;
    let version = handshake.server_protocol_version;
    let mut reply = request(&handshake, commit).send(&mut transport, true).map_err(broken)?;
    if !Response::from_line_reader(version, &mut reply, true, false).map_err(broken)?.has_pack() {
        return Err(GitError::Protocol("it sent no pack".into()).into());
    }

    let complaint = Arc::new(OnceLock::new());
    let noted = Arc::clone(&complaint);
    reply.set_progress_handler(Some(Box::new(move |is_error, text| {
        if is_error {
            noted.get_or_init(|| excerpt(&String::from_utf8_lossy(text)));
        }
        ControlFlow::Continue(())
    })));

    let mut pack = Vec::new();
    let read = reply.take(limit + 1).read_to_end(&mut pack);
    match complaint.get() {
        Some(complaint) => Err(GitError::Protocol(complaint.clone()).into()),
        None if pack.len() as u64 > limit => Err(Cause::TooLarge(limit)),
        None => read.map(|_| pack).map_err(broken),
    }
}

fn request(handshake: &Handshake, commit: ObjectId) -> Arguments {
    let version = handshake.server_protocol_version;
    let mut features = Command::Fetch.default_features(version, &handshake.capabilities);
    features.retain(|(name, _)| *name != "sideband-all");
    features.push(agent());
    let mut arguments = Arguments::new(version, features, false);

    let (wanted, is_enough) = match &handshake.refs {
        Some(refs) if version != Protocol::V2 => among_tips(handshake, refs, commit),
        _ => (vec![commit], true),
    };
    wanted.iter().for_each(|id| arguments.want(id));
    if is_enough && arguments.can_use_deepen() {
        arguments.deepen(1);
    }
    arguments
}

/// An older server may give only what it has listed. Then the whole history is needed to find
/// another commit, and `false` says so.
fn among_tips(handshake: &Handshake, refs: &[Ref], commit: ObjectId) -> (Vec<ObjectId>, bool) {
    let listed = refs.iter().map(Ref::unpack).filter_map(|(name, id, peeled)| {
        Some((name.to_string(), id?.to_owned(), peeled.or(id)?.to_owned()))
    });
    let listed: Vec<_> = listed.collect();

    if let Some((_, id, _)) = listed.iter().find(|(.., peeled)| *peeled == commit) {
        return (vec![*id], true);
    }
    if listed.is_empty() || handshake.capabilities.contains("allow-reachable-sha1-in-want") {
        return (vec![commit], true);
    }
    let history =
        listed.iter().filter(|(name, ..)| name.starts_with(HEADS) || name.starts_with(TAGS));
    (history.map(|(_, id, _)| *id).collect(), false)
}
