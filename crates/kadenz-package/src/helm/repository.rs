//! Charts in HTTP repositories and OCI registries.

use kadenz_render::{Problem, yaml};
use url::Url;

use crate::graph::sha256;
use crate::source::oci;
use crate::{Error, Package, archive, http, version};

/// One version of a chart.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Entry {
    pub version: String,
    /// Empty in a registry, whose tags do not tell.
    pub app_version: String,
    /// Where its archive is: `http://`, `https://` or `oci://`.
    pub url: String,
    /// The SHA-256 of the archive, in hex; empty if unknown.
    pub digest: String,
}

/// The versions of `chart`, newest first. Either `repo` is given, or `chart` starts with `oci://`.
pub fn versions(chart: &str, repo: Option<&str>) -> Result<Vec<Entry>, Error> {
    let mut entries = match repo {
        _ if oci::is_reference(chart) => in_registry(chart)?,
        Some(repo) if oci::is_reference(repo) => {
            in_registry(&format!("{}/{chart}", repo.trim_end_matches('/')))?
        }
        Some(repo) if http::is_url(repo) => in_index(chart, repo)?,
        _ => {
            return Err(Problem::new(format!("the chart {chart:?} needs the address of its repository"))
                .hint("set `repo` to an https:// or oci:// address, or start a local chart's path with ./")
                .into());
        }
    };
    entries.sort_by(|left, right| version::compare(&right.version, &left.version));
    Ok(entries)
}

/// Downloads a chart, and checks it against the entry's digest. Also gives the archive's digest.
pub fn fetch(entry: &Entry) -> Result<(Package, String), Error> {
    let origin = http::redacted(&entry.url);
    let bytes = if oci::is_reference(&entry.url) {
        oci::pull(&entry.url, None)?
    } else {
        http::get(&entry.url)?
    };
    let digest = sha256(&bytes);
    let expected = entry.digest.trim_start_matches("sha256:");
    if !expected.is_empty() && !expected.eq_ignore_ascii_case(&digest) {
        let problem = Problem::new(format!(
            "the chart has the digest {digest}, but {expected} was expected"
        ))
        .in_file(origin)
        .hint("it changed after it was indexed or locked; ask its publisher before you trust it");
        return Err(Error::failed(problem));
    }
    Ok((super::from_files(archive::read(&bytes, &origin)?, &origin)?, digest))
}

fn in_registry(reference: &str) -> Result<Vec<Entry>, Error> {
    let entry = |version: String| {
        Ok(Entry { url: oci::with_version(reference, &version)?, version, ..Entry::default() })
    };
    oci::tags(reference)?.into_iter().map(entry).collect()
}

fn in_index(chart: &str, repo: &str) -> Result<Vec<Entry>, Error> {
    let mut index = Url::parse(repo).map_err(|cause| {
        Problem::new(format!("the repository's address is not a valid URL: {cause}"))
    })?;
    index.set_path(&format!("{}/index.yaml", index.path().trim_end_matches('/')));
    let file = http::redacted(index.as_str());
    let entries =
        yaml::decode(&http::get(index.as_str())?).and_then(|text| read_index(&text, chart, &index));
    entries.map_err(|problem| problem.in_file(file).into())
}

fn read_index(text: &str, chart: &str, index: &Url) -> Result<Vec<Entry>, Problem> {
    let document = yaml::document(excerpt(text, chart).as_deref().unwrap_or(text))?;
    let Some(charts) = document.get("entries") else {
        return Err(Problem::new("not the index of a Helm repository: it has no `entries`"));
    };
    let Some(versions) = charts.get(chart).and_then(yaml::Node::as_list) else {
        let known = charts.as_map().into_iter().flatten().map(|(key, _)| key.text.as_str());
        return Err(
            Problem::new(format!("the repository has no chart {chart:?}")).suggesting(chart, known)
        );
    };
    let entry = |node: &yaml::Node| {
        let field = |key| {
            node.get(key)
                .filter(|node| !node.is_null())
                .and_then(yaml::Node::text)
                .unwrap_or_default()
                .to_owned()
        };
        let url = located(node.get("urls")?.as_list()?.first()?.text()?, index)?;
        Some(Entry {
            version: field("version"),
            app_version: field("appVersion"),
            url,
            digest: field("digest"),
        })
    };
    Ok(versions
        .iter()
        .filter_map(entry)
        .filter(|entry| version::parse(&entry.version).is_some())
        .collect())
}

/// A large index cut down to the versions of `chart`, or else to the names of its charts.
///
/// Public indexes run to tens of megabytes, past what the YAML reader accepts. They are all in the
/// layout that Helm writes, where a chart's name is a line indented by two spaces.
fn excerpt(text: &str, chart: &str) -> Option<String> {
    if text.len() < 1 << 20 {
        return None;
    }
    let mut kept = String::from("entries:\n");
    let mut wanted = false;
    let lines = text.lines().skip_while(|line| line.trim_end() != "entries:").skip(1);
    for line in lines.take_while(|line| line.is_empty() || line.starts_with([' ', '#'])) {
        let name = line
            .strip_prefix("  ")
            .filter(|rest| !rest.is_empty() && !rest.starts_with([' ', '-', '#']));
        if let Some(name) = name {
            wanted = name.trim_end().trim_end_matches(':').trim_matches(['"', '\'']) == chart;
        }
        if wanted || name.is_some() {
            kept.extend([line, "\n"]);
        }
    }
    (kept.lines().count() > 1).then_some(kept)
}

/// An archive's full address. The repository's credentials go with it only to the same server.
fn located(written: &str, index: &Url) -> Option<String> {
    let mut url =
        index.join(written).ok().filter(|url| matches!(url.scheme(), "http" | "https" | "oci"))?;
    if url.origin() == index.origin() && url.username().is_empty() {
        url.set_username(index.username()).and(url.set_password(index.password())).ok()?;
        if url.query().is_none() {
            url.set_query(index.query());
        }
    }
    Some(url.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_follow_an_archive_only_to_the_same_server() {
        let index = Url::parse("https://me:pw@a.example/charts/index.yaml").unwrap();
        for (written, expected) in [
            ("web.tgz", Some("https://me:pw@a.example/charts/web.tgz")),
            ("https://a.example/web.tgz", Some("https://me:pw@a.example/web.tgz")),
            ("https://b.example/web.tgz", Some("https://b.example/web.tgz")),
            ("http://a.example/web.tgz", Some("http://a.example/web.tgz")),
            ("file:///web.tgz", None),
        ] {
            assert_eq!(located(written, &index).as_deref(), expected);
        }
    }

    #[test]
    fn a_chart_is_found_in_a_very_large_index() {
        let chart = |n| {
            format!(
                "  chart-{n}:\n  - version: 1.10\n    description: |\n      a\n\n      b\n    urls:\n    - {n}.tgz\n"
            )
        };
        let text = format!(
            "apiVersion: v1\nentries:\n{}generated: now\n",
            (0..20_000).map(chart).collect::<String>()
        );
        let index = Url::parse("https://a.example/index.yaml").unwrap();
        let found = read_index(&text, "chart-777", &index).unwrap();
        assert_eq!(
            found,
            [Entry {
                version: "1.10".into(),
                url: "https://a.example/777.tgz".into(),
                ..Entry::default()
            }]
        );
    }
}
