//! Lists typed resources.

use kube::Api;
use kube::api::ListParams;

/// The HTTP status of a refused request.
pub(crate) fn code(error: &kube::Error) -> Option<u16> {
    if let kube::Error::Api(status) = error { Some(status.code) } else { None }
}

/// Every object that `params` selects, page by page. A kind that is not served has none.
pub async fn list<K>(api: &Api<K>, params: ListParams) -> kube::Result<Vec<K>>
where
    K: Clone + serde::de::DeserializeOwned + std::fmt::Debug,
{
    let (mut params, mut all) = (params.limit(500), Vec::new());
    loop {
        let page = match api.list(&params).await {
            Err(error) if code(&error) == Some(404) => return Ok(all),
            page => page?,
        };
        all.extend(page.items);
        params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
        if params.continue_token.is_none() {
            return Ok(all);
        }
    }
}
