//! Keeps large whole numbers whole on their way into a chart.
//!
//! Helm reads every number of a values file as a float, so a template prints `1000000` as `1e+06`.
//! Only `--set` gives integers, and a command line is no place for values. So when the values hold
//! such a number, the chart gets one more template, which prints nothing and turns it back.

use serde_json::Value;

use super::{chart, values};

/// From this size on, Go prints a float with an exponent.
const LARGE: u64 = 1_000_000;

/// Replaces, at any depth of `.value`, each float that equals one of the numbers in `.given`.
const RESTORE: &str = r#"
{{- define "kadenz.integers" }}
  {{- if kindIs "map" .value }}
    {{- range $key, $item := .value }}
      {{- $inner := dict "value" $item "given" $.given }}
      {{- $_ := include "kadenz.integers" $inner }}
      {{- $_ := set $.value $key $inner.value }}
    {{- end }}
  {{- else if kindIs "slice" .value }}
    {{- $items := list }}
    {{- range .value }}
      {{- $inner := dict "value" . "given" $.given }}
      {{- $_ := include "kadenz.integers" $inner }}
      {{- $items = append $items $inner.value }}
    {{- end }}
    {{- $_ := set . "value" $items }}
  {{- else if kindIs "float64" .value }}
    {{- $float := .value }}
    {{- range .given }}
      {{- if eq (float64 .) $float }}{{ $_ := set $ "value" (int64 .) }}{{ end }}
    {{- end }}
  {{- end }}
{{- end }}
"#;

/// The name and text of the template, if `values` need it.
pub(super) fn template(values: &Value) -> Option<(String, String)> {
    let numbers = values::scalars(values).filter_map(Value::as_i64);
    let given: String = numbers
        .filter(|number| number.unsigned_abs() >= LARGE)
        .map(|number| format!(" \"{number}\""))
        .collect();
    // Helm runs the template with the deepest path first, and all templates share one `.Values`.
    let name = format!("templates/{}integers.yaml", "z/".repeat(3 * chart::DEPTH));
    let call = format!(
        r#"{{{{- $_ := include "kadenz.integers" (dict "value" .Values "given" (list{given})) }}}}"#
    );
    (!given.is_empty()).then(|| (name, format!("{RESTORE}{call}")))
}
