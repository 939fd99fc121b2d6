//! Internal to kadenz: templates, and YAML read as Kubernetes reads it
