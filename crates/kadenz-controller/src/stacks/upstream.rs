//! A Stack's source, with all that it takes to poll it and to load a revision.

use std::sync::Arc;
use std::time::Duration;

use kadenz_api::{SourceRevision, Stack, build, parse_duration, reason};
use kadenz_fetch::{Allowed, Cache};
use kadenz_object::{Problem, hash};
use kadenz_package::downloads::{Downloads, Settings};
use kadenz_package::tracking::{Head, Source};
use kadenz_package::{Graph, HostEnv, Keys};

use super::failure::Failure;
use super::{Context, credentials};

pub const USUAL_INTERVAL: Duration = Duration::from_secs(60);
const SHORTEST_INTERVAL: Duration = Duration::from_secs(1);
const LONGEST_INTERVAL: Duration = Duration::from_secs(366 * 24 * 3600);
/// How long a source may take to name its revision, and how long one download may take.
const POLL_LIMIT: Duration = Duration::from_secs(30);
const DOWNLOAD_LIMIT: Duration = Duration::from_secs(120);
/// What the caches of all namespaces may hold together.
const CACHE_BYTES: u64 = 256 << 20;

pub struct Upstream {
    pub interval: Duration,
    source: Source,
    /// Kept between polls, so that each is one request.
    polls: Downloads,
    settings: Settings,
    age_keys: Vec<String>,
}

impl Upstream {
    /// Checks the spec, and reads its Secrets.
    pub async fn open(context: &Context, stack: &Stack) -> Result<Self, Failure> {
        let options = &context.options;
        let invalid = |problem| Failure::new(reason::INVALID_SPEC, &[problem]);
        let actor = context.actor(stack)?;
        let interval = interval_of(stack).map_err(invalid)?;
        let source = Source::new(&stack.spec.source);
        let source =
            source.map_err(|error| Failure::new(reason::INVALID_SPEC, &error.problems()))?;

        let credentials = credentials::read(&actor, stack, &options.path).await?;
        let is_open = options.allowed_sources.is_empty() && !options.multi_tenant;
        let settings = Settings {
            cache: options.caches.as_ref().map(|it| it.join(stack.namespace_name())),
            proxies: options.proxies.clone(),
            given: credentials.given,
            allowed: if is_open {
                Allowed::Everything
            } else {
                Allowed::Only(options.allowed_sources.clone())
            },
            time_limit: Some(DOWNLOAD_LIMIT),
            pools: context.pools.clone(),
            ..Settings::default()
        };
        let polls = Downloads::new(Settings {
            time_limit: Some(POLL_LIMIT),
            is_polled: true,
            ..settings.clone()
        });
        Ok(Self { interval, source, polls, settings, age_keys: credentials.age_keys })
    }

    pub async fn head(self: &Arc<Self>) -> Result<Head, Failure> {
        let upstream = Arc::clone(self);
        let head = blocking(move || upstream.source.head(&upstream.polls)).await;
        head.map_err(|failure| Failure { reason: reason::FETCH_FAILED, ..failure })
    }

    /// Loads the very package argument that `kadenz apply` would be given for this revision.
    pub async fn load(
        &self,
        context: &Context,
        stack: &Stack,
        head: &Head,
    ) -> Result<(Graph, SourceRevision), Failure> {
        let mut host = HostEnv::default().with_variables([("PATH", &context.options.path)]);
        host.keys = Keys::given(&self.age_keys);
        let options = kadenz_package::Options {
            name: stack.name().into(),
            environment: Some(stack.spec.environment.clone()).filter(|name| !name.is_empty()),
            ..kadenz_package::Options::new(host, Downloads::new(self.settings.clone()))
        };

        let argument = self.source.argument(head, &stack.spec.path);
        let caches = context.options.caches.clone();
        let graph = blocking(move || {
            let graph = kadenz_package::resolve(&argument, &options);
            caches.iter().for_each(|folder| Cache::trim_all_in(folder, CACHE_BYTES));
            graph
        });
        let graph = graph.await?;
        let source =
            build!(SourceRevision { revision: &*head.revision, content: content_of(&graph) });
        Ok((graph, source))
    }
}

/// Anyone who may read the status sees the hash, so decrypted values go into it under their salt.
fn content_of(graph: &Graph) -> String {
    let environment = graph.environment.as_ref();
    let parameters = environment.iter().flat_map(|it| &it.parameters).map(|(name, it)| {
        let key = it.secret.is_some().then_some(it.salt.as_bytes());
        (name, hash::of(key, it.text.as_bytes()))
    });
    let parameters: Vec<_> = parameters.collect();
    hash::short(None, &(&graph.root().spec.digest, environment.map(|it| &it.name), parameters))
}

fn interval_of(stack: &Stack) -> Result<Duration, Problem> {
    let written = &stack.spec.interval;
    let interval = if written.is_empty() { Some(USUAL_INTERVAL) } else { parse_duration(written) };
    interval.filter(|it| (SHORTEST_INTERVAL..=LONGEST_INTERVAL).contains(it)).ok_or_else(|| {
        Problem::new(format!(
            "spec.interval is {written:?}, and must be a time from a second to a year"
        ))
        .hint("write it as 30s, 5m or 1h")
    })
}

/// Each source waits on a thread of its own, so that a slow one holds up no other.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, kadenz_package::Error> + Send + 'static,
) -> Result<T, Failure> {
    let (answer, answered) = tokio::sync::oneshot::channel();
    // The runtime's own blocking threads would hold up its shutdown, and are limited in number.
    let _ = std::thread::Builder::new().spawn(move || answer.send(work()));
    let internal = |_| {
        let problem = Problem::new("kadenz met an internal error").hint("please report it");
        Failure::new(reason::FETCH_FAILED, &[problem])
    };
    answered.await.map_err(internal)?.map_err(|error| Failure::of_package(&error))
}
