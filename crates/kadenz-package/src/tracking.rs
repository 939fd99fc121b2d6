//! Following a Stack's source: which revision it has now, and the address of that very revision.

use kadenz_api::{GitRef, GitSource, OciRef, OciSource, StackSource, build};
use kadenz_fetch::address;
use kadenz_fetch::git::{self, Ref};
use kadenz_fetch::oci::{self, Reference};
use kadenz_object::Problem;

use crate::Error;
use crate::downloads::{Downloads, highest};
use crate::format::parse_range;
use crate::lock::COMMIT;

/// A source whose fields make sense.
#[derive(Clone, Debug)]
pub struct Source {
    url: String,
    kind: Kind,
}

#[derive(Clone, Debug)]
enum Kind {
    Git(git::Address),
    /// With the range that chooses the tag, if it has none.
    Oci(Reference, Option<String>),
}

/// What a source has at one time.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Head {
    /// As Flux writes it: `main@sha1:…` or `1.2.0@sha256:…`.
    pub revision: String,
    /// The commit, or the digest.
    id: String,
}

impl Source {
    pub fn new(source: &StackSource) -> Result<Self, Error> {
        let (url, kind) = match (&source.git, &source.oci) {
            (Some(GitSource { url, reference, .. }), None) => (url, of_git(url, reference)?),
            (None, Some(OciSource { url, reference, .. })) => (url, of_oci(url, reference)?),
            _ => return Err(Problem::new("spec.source needs either git or oci").into()),
        };
        Ok(Self { url: url.clone(), kind })
    }

    /// Asks the server, unless the source names a commit or a digest. The same `downloads` spare
    /// later calls the greeting and the login.
    pub fn head(&self, downloads: &Downloads) -> Result<Head, Error> {
        let (name, id, mark) = match &self.kind {
            Kind::Git(address) => {
                let tip = downloads.tip(address)?;
                (tip.name, tip.commit, COMMIT)
            }
            Kind::Oci(Reference { digest: Some(digest), .. }, _) => {
                (String::new(), digest.clone(), "")
            }
            Kind::Oci(reference, None) => {
                (reference.tag.clone().unwrap_or_default(), downloads.digest(reference)?, "")
            }
            Kind::Oci(reference, Some(range)) => {
                let tags = downloads.tags(reference, false)?.unwrap_or_default();
                let versions = tags.iter().map(|tag| oci::version_of(tag)).collect();
                let none = || {
                    Problem::new(format!("no tag is in the range {range}"))
                        .in_file(reference.name())
                };
                let version =
                    highest(versions, &parse_range(range)?, String::as_str).ok_or_else(none)?;
                let digest = downloads.digest(&reference.clone().at_version(&version)?)?;
                (version, digest, "")
            }
        };
        let at = if name.is_empty() { "" } else { "@" };
        Ok(Head { revision: format!("{name}{at}{mark}{id}"), id })
    }

    /// The package argument for `path` at `head`, whatever the source has moved on to.
    pub fn argument(&self, head: &Head, path: &str) -> String {
        match &self.kind {
            Kind::Git(_) => {
                format!(
                    "{}?commit={}",
                    address::with_folder(&git::marked(&self.url), path),
                    head.id
                )
            }
            Kind::Oci(reference, _) => {
                address::with_folder(&format!("{}@{}", reference.name(), head.id), path)
            }
        }
    }
}

/// The `spec.source` and `spec.path` that a package argument stands for.
pub fn split_argument(argument: &str) -> Result<(StackSource, String), Error> {
    if oci::is_reference(argument) {
        let (url, folder) = address::split_folder(argument);
        refuse_login(address::split_login(url).1.is_some())?;
        let named = Reference::parse(url)?;
        let (tag, digest) = (named.tag.clone().unwrap_or_default(), named.digest.clone());
        let reference =
            digest.map_or_else(|| build!(OciRef { tag }), |digest| build!(OciRef { digest }));
        let oci = build!(OciSource { url: named.name(), reference });
        return Ok((build!(StackSource { oci }), address::decoded(folder)));
    }

    let address = git::Address::parse(argument)?;
    refuse_login(address.login.is_some())?;
    let reference = match address.reference {
        Ref::Default => GitRef::default(),
        Ref::Branch(branch) => build!(GitRef { branch }),
        Ref::Tag(tag) => build!(GitRef { tag }),
        Ref::Named(name) => build!(GitRef { name }),
        Ref::Semver(semver) => build!(GitRef { semver }),
        Ref::Commit(commit) => build!(GitRef { commit }),
    };
    let git = build!(GitSource { url: git::plain(git::split(argument).0), reference });
    Ok((build!(StackSource { git }), address.folder))
}

fn refuse_login(has_login: bool) -> Result<(), Problem> {
    let problem =
        Problem::new("the address holds a login, which all who may read the Stack would see");
    if has_login {
        Err(problem.hint("put it in a Secret, under the keys `username` and `password`"))
    } else {
        Ok(())
    }
}

/// The one field of `ref` that is set, if any is.
fn only<'a, const N: usize>(
    fields: [(&'static str, &'a String); N],
) -> Result<Option<(&'static str, &'a String)>, Problem> {
    let mut set = fields.into_iter().filter(|(_, value)| !value.is_empty());
    match (set.next(), set.next()) {
        (Some((first, _)), Some((second, _))) => {
            Err(Problem::new(format!("the source's ref has both {first} and {second}"))
                .hint("keep one"))
        }
        (first, _) => Ok(first),
    }
}

fn check_bare(is_bare: bool) -> Result<(), Problem> {
    let problem = Problem::new("the source's url must name the repository alone");
    if is_bare {
        Ok(())
    } else {
        Err(problem
            .hint("give a folder in spec.path, and a branch, tag or digest in the source's ref"))
    }
}

fn of_git(url: &str, reference: &GitRef) -> Result<Kind, Error> {
    let mut address = git::Address::parse(url)?;
    refuse_login(address.login.is_some())?;
    check_bare(git::split(url).0 == url)?;

    let GitRef { branch, tag, name, semver, commit, .. } = reference;
    let fields =
        [("branch", branch), ("tag", tag), ("name", name), ("semver", semver), ("commit", commit)];

    address.reference = match only(fields)? {
        None => Ref::Default,
        Some(("branch", name)) => Ref::Branch(name.clone()),
        Some(("tag", name)) => Ref::Tag(name.clone()),
        Some(("semver", range)) => parse_range(range).map(|_| Ref::Semver(range.clone()))?,
        Some(("commit", id)) => Ref::commit(id).map_err(Problem::new)?,
        Some((_, name)) => Ref::Named(name.clone()),
    };
    Ok(Kind::Git(address))
}

fn of_oci(url: &str, OciRef { tag, semver, digest, .. }: &OciRef) -> Result<Kind, Error> {
    refuse_login(address::split_login(url).1.is_some())?;
    check_bare(address::split_folder(url).0 == url)?;
    let named = Reference::parse(url)?;
    check_bare(!named.is_pinned())?;

    Ok(match only([("tag", tag), ("semver", semver), ("digest", digest)])? {
        None => Kind::Oci(named.at_version("latest")?, None),
        Some(("tag", tag)) => Kind::Oci(named.at_version(tag)?, None),
        Some(("semver", range)) => {
            parse_range(range).map(|_| Kind::Oci(named, Some(range.clone())))?
        }
        Some((_, digest)) => {
            Kind::Oci(Reference::parse(&format!("{}@{digest}", named.name()))?, None)
        }
    })
}
