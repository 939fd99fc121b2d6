//! The links between the Markdown files lead somewhere, and the README leads to every page.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use crate::markdown::anchor;
use crate::root;

/// The Markdown files in a folder, at any depth. Cargo marks its output with `CACHEDIR.TAG`.
fn pages(folder: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let (path, name) = (entry.path(), entry.file_name());
        let is_hidden = name.to_string_lossy().starts_with('.') && name != ".github";
        if is_hidden
            || name == "target"
            || name == "node_modules"
            || path.join("CACHEDIR.TAG").exists()
        {
            continue;
        }
        if entry.file_type().unwrap().is_dir() {
            found.extend(pages(&path));
        } else if path.extension().is_some_and(|it| it == "md") {
            found.push(path);
        }
    }
    found
}

/// The lines that are not in a fenced block.
fn prose(page: &str) -> impl Iterator<Item = &str> {
    let mut is_fenced = false;
    page.lines().filter(move |line| {
        let is_fence = line.trim_start().starts_with("```");
        is_fenced ^= is_fence;
        !is_fence && !is_fenced
    })
}

/// Where the links and pictures of a page lead, but for those to other sites.
fn relative_links(page: &str) -> Vec<String> {
    let mut links = Vec::new();
    for paragraph in prose(page).collect::<Vec<_>>().join("\n").split("\n\n") {
        let without_code: String = paragraph.split('`').step_by(2).collect();
        let without_code = without_code.replace(r"\]", "");
        let inline = without_code.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        let defined = without_code.lines().filter_map(|it| it.strip_prefix('[')?.split_once("]: "));
        let targets = inline.chain(defined.map(|(_, target)| target));
        // A title may follow the address.
        links.extend(targets.filter_map(|it| it.split_whitespace().next()).map(String::from));
    }
    links.retain(|link| !link.contains("://") && !link.starts_with("mailto:"));
    links
}

/// The fragments of a page's headings. One that repeats gets a number, as on GitHub.
fn anchors(page: &str) -> BTreeSet<String> {
    let headings = prose(page).filter_map(|line| line.strip_prefix('#'));
    let mut anchors = BTreeSet::new();
    for heading in headings.filter_map(|rest| rest.trim_start_matches('#').strip_prefix(' ')) {
        let first = anchor(heading.trim());
        let (mut free, mut repeats) = (first.clone(), 0);
        while !anchors.insert(free) {
            repeats += 1;
            free = format!("{first}-{repeats}");
        }
    }
    anchors
}

fn resolves(page: &Path, link: &str) -> bool {
    let (path, fragment) = link.split_once('#').unwrap_or((link, ""));
    let file = if path.is_empty() { page.to_owned() } else { page.with_file_name(path) };
    if fragment.is_empty() || file.extension().is_none_or(|it| it != "md") {
        return file.exists();
    }
    fs::read_to_string(file).is_ok_and(|text| anchors(&text).contains(fragment))
}

#[test]
fn every_relative_link_and_anchor_resolves() {
    let root = root();
    let pages = pages(&root);
    assert!(pages.contains(&root.join("docs/tutorial.md")));

    let mut broken = Vec::new();
    for page in pages {
        let links = relative_links(&fs::read_to_string(&page).unwrap());
        let name = page.strip_prefix(&root).unwrap().display();
        let unresolved = links.iter().filter(|link| !resolves(&page, link));
        broken.extend(unresolved.map(|link| format!("{name}: {link}")));
    }
    assert!(broken.is_empty(), "these links lead nowhere:\n{}", broken.join("\n"));
}

#[test]
fn the_readme_lists_every_page() {
    let readme = fs::read_to_string(root().join("README.md")).unwrap();
    let (_, manual) = readme.split_once("## Manual").unwrap();
    let rows: Vec<_> = manual.lines().filter(|line| line.starts_with('|')).collect();
    let listed: Vec<_> =
        relative_links(&rows.join("\n")).iter().map(|link| root().join(link)).collect();

    let mut missing = pages(&root().join("docs"));
    missing.retain(|page| !listed.contains(page));
    assert!(missing.is_empty(), "add these to the table of pages in README.md: {missing:?}");
}

#[test]
fn links_and_headings_are_found_in_prose_only() {
    let page = "# A\n[`b`](b.md#c \"B\") ![d](d.svg) [e](https://e.example) `[f](f)` \\[g\\](g)\n\
                ```sh\n# h [i](i)\n```\n## A\n[j]: j.md\n";
    assert_eq!(relative_links(page), ["b.md#c", "d.svg", "j.md"]);
    assert_eq!(Vec::from_iter(anchors(page)), ["a", "a-1"]);
}

#[test]
fn a_missing_file_or_heading_does_not_resolve() {
    let readme = root().join("README.md");
    for link in ["#manual", "examples", "docs/concepts.md#tree"] {
        assert!(resolves(&readme, link), "{link}");
    }
    for link in ["#absent", "absent", "docs/concepts.md#absent", "docs/absent.md#tree"] {
        assert!(!resolves(&readme, link), "{link}");
    }
}
