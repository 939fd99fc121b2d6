//! The objects of one kind, as the watches on the whole cluster or on single namespaces tell. Pure.

use std::collections::BTreeMap;
use std::sync::Arc;

use kadenz_api::ObjectId;
use kadenz_cluster::follow::News;
use kadenz_cluster::{Error, ErrorKind, WatchError};
use kadenz_object::text;
use serde_json::Value;

/// The scope of a watch on all namespaces.
pub(super) const EVERYWHERE: &str = "";

/// How far what is known of a namespace can be trusted.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Reach {
    /// The first list is not in yet.
    #[default]
    Starting,
    Live,
    /// This user may list and not watch, so it is up to a minute old.
    Unwatched,
    /// It is as it was before this error.
    Lost(String),
    Forbidden,
}

/// Objects are known by the Instance of their name and namespace.
type Items<T> = BTreeMap<ObjectId, Arc<T>>;

struct Scope<T> {
    reach: Reach,
    items: Items<T>,
    listing: Items<T>,
    /// What has succeeded since the last failure.
    progress: Progress,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Progress {
    None,
    Listed,
    Watching,
}

impl<T> Default for Scope<T> {
    fn default() -> Self {
        let (items, listing) = (Items::new(), Items::new());
        Self { reach: Reach::Starting, items, listing, progress: Progress::None }
    }
}

pub(super) struct Mirror<T> {
    scopes: BTreeMap<String, Scope<T>>,
}

impl<T> Default for Mirror<T> {
    fn default() -> Self {
        Self { scopes: [(EVERYWHERE.into(), Scope::default())].into() }
    }
}

impl<T> Mirror<T> {
    /// Takes in the news of the watch on `scope`, and tells whether a reader could see a difference.
    pub fn hear(&mut self, scope: &str, news: News, parse: impl Fn(&Value) -> Option<T>) -> bool {
        let scope = self.scopes.entry(scope.into()).or_default();
        let entry = |object: &Value| Some((key_of(object), Arc::new(parse(object)?)));
        let before = scope.reach.clone();

        match news {
            News::Bookmark(_) => {}
            News::Listing(object) => scope.listing.extend(entry(&object)),
            News::Listed(_) => {
                scope.items = std::mem::take(&mut scope.listing);
                scope.progress = Progress::Listed;
                scope.reach = if before == Reach::Unwatched { before } else { Reach::Live };
                return true;
            }
            News::Watching => (scope.reach, scope.progress) = (Reach::Live, Progress::Watching),
            News::Changed(object) => {
                scope.items.remove(&key_of(&object));
                scope.items.extend(entry(&object));
                return true;
            }
            News::Deleted(object) => return scope.items.remove(&key_of(&object)).is_some(),
            News::Down(error) => return scope.fail(&error) || scope.reach != before,
            News::Refused(_) => scope.refuse(),
        }
        scope.reach != before
    }

    pub fn forbid(&mut self, namespace: &str) {
        self.scopes.entry(namespace.into()).or_default().refuse();
    }

    /// For when the watch on the whole cluster serves again.
    pub fn forget_namespaces(&mut self) {
        self.scopes.retain(|scope, _| scope == EVERYWHERE);
    }

    pub fn is_forbidden_everywhere(&self) -> bool {
        self.scopes.get(EVERYWHERE).is_some_and(|scope| scope.reach == Reach::Forbidden)
    }

    fn scope_of(&self, namespace: &str) -> Option<&Scope<T>> {
        self.scopes.get(if self.is_forbidden_everywhere() { namespace } else { EVERYWHERE })
    }

    pub fn reach(&self, namespace: &str) -> &Reach {
        self.scope_of(namespace).map_or(&Reach::Starting, |scope| &scope.reach)
    }

    pub fn get(&self, id: &ObjectId) -> Option<&Arc<T>> {
        self.scope_of(&id.namespace)?.items.get(id)
    }

    /// The watches that count: the one on everything, or else those on single namespaces.
    fn serving(&self) -> impl Iterator<Item = (&String, &Scope<T>)> {
        let is_narrowed = self.is_forbidden_everywhere();
        self.scopes.iter().filter(move |(scope, _)| (*scope != EVERYWHERE) == is_narrowed)
    }

    pub fn reaches(&self) -> impl Iterator<Item = (&str, &Reach)> {
        self.serving().map(|(name, scope)| (name.as_str(), &scope.reach))
    }

    pub fn iter(&self) -> impl Iterator<Item = (&ObjectId, &Arc<T>)> {
        self.serving().flat_map(|(_, scope)| &scope.items)
    }
}

impl<T> Scope<T> {
    /// Tells whether objects went.
    fn fail(&mut self, error: &Error) -> bool {
        self.listing.clear();
        let progress = std::mem::replace(&mut self.progress, Progress::None);
        let watch = if let ErrorKind::Watch(it) = error.kind() { Some(it) } else { None };

        if error.is_not_found() || matches!(watch, Some(WatchError::NotServed)) {
            self.reach = Reach::Live;
            return !std::mem::take(&mut self.items).is_empty();
        }
        // Watches end for many harmless reasons. The list that follows at once will tell.
        let may_be_harmless =
            progress == Progress::Watching && !matches!(watch, Some(WatchError::Stalled));
        if !may_be_harmless && self.reach != Reach::Forbidden {
            self.reach = Reach::Lost(error.to_string());
        }
        false
    }

    fn refuse(&mut self) {
        self.listing.clear();
        if std::mem::replace(&mut self.progress, Progress::None) == Progress::Listed {
            self.reach = Reach::Unwatched;
        } else {
            (self.reach, self.items) = (Reach::Forbidden, Items::new());
        }
    }
}

fn key_of(object: &Value) -> ObjectId {
    ObjectId::instance(text(object, "/metadata/namespace"), text(object, "/metadata/name"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn tell(mirror: &mut Mirror<()>, scope: &str, news: impl IntoIterator<Item = News>) {
        for news in news {
            mirror.hear(scope, news, |_| Some(()));
        }
    }

    fn list(namespace: &str) -> [News; 2] {
        let object = json!({"metadata": {"namespace": namespace, "name": "web"}});
        [News::Listing(object), News::Listed("1".into())]
    }

    #[test]
    fn a_connection_is_lost_only_if_the_next_list_fails_too_and_what_was_known_stays() {
        let (mut mirror, down) = (Mirror::default(), || News::Down(Error::transient("down")));
        tell(&mut mirror, EVERYWHERE, list("a").into_iter().chain([News::Watching, down()]));
        assert_eq!(mirror.reach("a"), &Reach::Live);

        tell(&mut mirror, EVERYWHERE, [down()]);
        assert_eq!((mirror.reach("a"), mirror.iter().count()), (&Reach::Lost("down".into()), 1));

        tell(&mut mirror, EVERYWHERE, [News::Listed("2".into())]);
        assert_eq!((mirror.reach("a"), mirror.iter().count()), (&Reach::Live, 0));
    }

    #[test]
    fn single_namespaces_count_only_while_the_whole_cluster_is_forbidden() {
        let (mut mirror, refused) = (Mirror::default(), || News::Refused(Error::refusal("no")));
        tell(&mut mirror, EVERYWHERE, [refused()]);
        tell(&mut mirror, "a", list("a").into_iter().chain([refused()]));
        mirror.forbid("b");
        let reaches = ["a", "b", "c"].map(|it| mirror.reach(it).clone());
        assert_eq!(reaches, [Reach::Unwatched, Reach::Forbidden, Reach::Starting]);

        tell(&mut mirror, EVERYWHERE, list("b"));
        let known: Vec<_> = mirror.iter().map(|(id, _)| id.namespace.as_str()).collect();
        assert_eq!(known, ["b"]);
    }
}
