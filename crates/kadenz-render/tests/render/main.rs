//! Tests of YAML, parameters and Handlebars, through the crate's interface.
#![cfg(test)]

mod handlebars;
mod packages;
mod params;
mod properties;
mod references;

use kadenz_api::ParameterType;
use kadenz_render::{Context, Param};

fn context(params: &[(&str, ParameterType, &str)]) -> Context {
    let params = params.iter().map(|(name, kind, text)| ((*name).into(), Param::new(*text, *kind)));
    Context {
        name: "shop".into(),
        namespace: "prod".into(),
        params: params.collect(),
        deps: [
            ("db".into(), [("host".into(), "db.prod".into())].into()),
            ("silent".into(), [].into()),
        ]
        .into(),
        ..Context::default()
    }
}
