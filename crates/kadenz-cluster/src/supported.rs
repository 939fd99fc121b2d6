//! Which versions of Kubernetes kadenz works with.

use crate::{Error, ErrorKind, Result};

/// The first whose servers all refuse unknown fields on request, and publish OpenAPI v3.
const OLDEST: (u32, u32) = (1, 27);

/// Takes a server's `gitVersion`, such as `v1.34.1-eks-1`. One that tells no version is tried.
pub fn check_supported(version: &str) -> Result<()> {
    let mut numbers = version.trim_start_matches('v').split('.').map(|part| part.parse().ok());
    match numbers.next().flatten().zip(numbers.next().flatten()) {
        Some(found @ (1.., _)) if found < OLDEST => {
            let too_old = ErrorKind::OldCluster { oldest: OLDEST, found: version.into() };
            Err(Error::from(too_old).hint("upgrade the cluster"))
        }
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_server_that_is_known_to_be_too_old_is_refused() {
        for good in ["v1.27.0", "v1.34.1-eks-1", "v1.100.0+k3s1", "v0.0.0-master", ""] {
            assert!(check_supported(good).is_ok(), "{good}");
        }
        for old in ["v1.26.15", "v1.9.11-gke.2"] {
            assert!(
                check_supported(old).unwrap_err().to_string().contains("1.27 or later"),
                "{old}"
            );
        }
    }
}
