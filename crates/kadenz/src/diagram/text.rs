//! A diagram as an outline, for Graphviz, and for Mermaid. Arrows run in the order of installing.

use std::collections::HashMap;

use super::svg::{CRITICAL, colours};
use super::{Diagram, Node};
use crate::output::{self, clean_line};
use crate::tree::view;

pub fn tree(diagram: &Diagram) -> String {
    let nodes = &diagram.nodes;
    let mut first_parent = HashMap::new();
    for (parent, node) in nodes.iter().enumerate() {
        for &child in node.children.iter().filter(|&&child| child > parent) {
            first_parent.entry(child).or_insert(parent);
        }
    }
    let below = |parent: usize| {
        nodes[parent]
            .children
            .iter()
            .map(|it| (*it, first_parent.get(it) != Some(&parent)))
            .collect()
    };

    let names =
        |places: &[usize]| places.iter().map(|&at| nodes[at].name.as_str()).collect::<Vec<_>>();
    let is_live = nodes.iter().any(|node| node.state.is_some());
    let row = |row: view::Row| {
        let node = &nodes[row.place];
        let mut cells = vec![format!("{}{}", row.prefix, node.name), node.about()];
        cells.extend(is_live.then(|| node.progress()));
        cells.push(names(&node.needs).join(", "));
        cells
    };

    let header: &[&str] = if is_live {
        &["NAME", "PACKAGE", "STATE", "NEEDS"]
    } else {
        &["NAME", "PACKAGE", "NEEDS"]
    };

    let mut text = output::table(header, view::outline(0, below).into_iter().map(row));
    if !diagram.critical_path.is_empty() {
        text += &format!(
            "\nCritical path: {}\n",
            clean_line(&names(&diagram.critical_path).join(" → "))
        );
    }
    text
}

fn label(node: &Node, escape: fn(&str) -> String, line_break: &str) -> String {
    let lines = [node.name.clone(), node.about(), node.progress()];
    let lines = lines.iter().filter(|line| !line.is_empty()).map(|line| escape(&clean_line(line)));
    lines.collect::<Vec<_>>().join(line_break)
}

pub fn dot(diagram: &Diagram) -> String {
    let escape = |text: &str| text.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;");
    let mut text = String::from(
        "digraph kadenz {\n  rankdir=LR;\n  node [shape=box, style=\"rounded,filled\", fontname=\"sans-serif\"];\n",
    );

    for (place, node) in diagram.nodes.iter().enumerate() {
        let ((line, fill), label) = (colours(node.state), label(node, escape, "\\n"));
        text +=
            &format!("  n{place} [label=\"{label}\", color=\"{line}\", fillcolor=\"{fill}\"];\n");
    }

    for arrow in diagram.arrows() {
        let style = if arrow.critical {
            format!(" [color=\"{CRITICAL}\", penwidth=2]")
        } else {
            String::new()
        };
        text += &format!("  n{} -> n{}{style};\n", arrow.first, arrow.then);
    }
    text + "}\n"
}

pub fn mermaid(diagram: &Diagram) -> String {
    let escape = |text: &str| {
        let is_plain = |c: char| c.is_alphanumeric() || " -./·".contains(c);
        text.chars()
            .map(|c| if is_plain(c) { c.to_string() } else { format!("#{};", u32::from(c)) })
            .collect()
    };

    let mut text = String::from("flowchart LR\n");
    for (place, node) in diagram.nodes.iter().enumerate() {
        text += &format!("  n{place}(\"{}\")\n", label(node, escape, "<br/>"));
        if node.state.is_some() {
            let (line, fill) = colours(node.state);
            text += &format!("  style n{place} fill:{fill},stroke:{line},color:#1f2328\n");
        }
    }
    for arrow in diagram.arrows() {
        let line = if arrow.critical { "==>" } else { "-->" };
        text += &format!("  n{} {line} n{}\n", arrow.first, arrow.then);
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_stay_text_in_every_format() {
        let mut diagram = super::super::tests::shop();
        diagram.nodes[0].name = "a\"]; <b>&\\\n".into();
        assert!(dot(&diagram).contains(r#"label="a\"]; <b>&amp;\\ \nshop"#));
        assert!(mermaid(&diagram).contains("n0(\"a#34;#93;#59; #60;b#62;#38;#92; <br/>shop"));
        assert!(super::super::svg::draw(&diagram).contains(">a&quot;]; &lt;b&gt;&amp;\\ <"));
    }

    #[test]
    fn the_outline_of_a_live_tree_ends_with_the_critical_path() {
        let text = tree(&super::super::tests::shop());
        assert!(text.contains("ready 12s    zk, infra/certs\n"), "{text}");
        assert!(text.ends_with("\nCritical path: zk → kafka → shop\n"), "{text}");
    }
}
