//! Every Handlebars template of `operators/` and `examples/` renders to objects.

use std::fs;
use std::path::{Path, PathBuf};

use kadenz_object::yaml;
use kadenz_object::yaml::Node;
use kadenz_render::{Context, Param, Site, params, references, render};

fn templates(folder: &Path, found: &mut Vec<PathBuf>) {
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            templates(&path, found);
        } else if path.extension().is_some_and(|extension| extension == "hbs") {
            found.push(path);
        }
    }
}

/// The package's defaults, and a made-up value for each output and pipe that `text` reads.
fn context_for(path: &Path, text: &str) -> Context {
    let package = path.ancestors().find(|folder| folder.join("operator.yaml").exists()).unwrap();
    let declared = fs::read_to_string(package.join("params.yaml")).unwrap_or_default();
    let declared = yaml::document(&declared).unwrap();
    let mut context = crate::context(&[]);
    for parameter in declared.get("parameters").and_then(Node::as_list).unwrap_or_default() {
        let kind =
            parameter.get("type").map(|kind| serde_json::from_value(kind.to_value()).unwrap());
        let default = parameter.get("default").map(params::text_of).unwrap_or_default();
        let name = params::text_of(parameter.get("name").unwrap());
        context.params.insert(name, Param::new(default, kind.unwrap_or_default()));
    }
    let read = references::of("t.hbs", text).unwrap();
    for reference in read.outputs {
        let outputs = context.deps.entry(reference.dependency).or_default();
        outputs.extend(reference.output.map(|name| (name, "value".into())));
    }
    let pipes = read.pipes.into_iter().map(|key| (key, "value".into())).collect();
    Context { site: Some(Site { pipes, ..Site::default() }), ..context }
}

#[test]
fn our_own_templates_render_with_their_defaults() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let mut found = Vec::new();
    ["operators", "examples"].iter().for_each(|name| templates(&root.join(name), &mut found));
    assert!(!found.is_empty());
    for path in found {
        let (file, text) = (path.display().to_string(), fs::read_to_string(&path).unwrap());
        let output = render(&file, &text, &context_for(&path, &text)).unwrap();
        yaml::objects(&output.text).unwrap_or_else(|problem| panic!("{file}: {problem}"));
    }
}
