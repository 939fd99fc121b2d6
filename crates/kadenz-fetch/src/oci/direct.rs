//! The few requests of a pull and a push, where oci-client cannot make them.
//!
//! It takes neither a verifier nor an HTTP client of ours. So it refuses a certificate that is its
//! own authority, shows no client certificate, and follows redirects to any address. It also pings
//! an open registry before each request.

use reqwest::header::{
    ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue, LOCATION,
};
use reqwest::{Method, Response};
use serde_json::Value;
use url::Url;

use super::{MANIFEST, PAGE, Reference, digest_of, refusal};
use crate::{Access, Cause, Client, ProtocolError, address, http};

pub(super) struct Direct {
    http: Client,
    access: Access,
    token: Option<HeaderValue>,
    /// `https://host/v2/repository/`
    base: Url,
}

impl Direct {
    pub(super) fn new(
        http: &Client,
        access: Access,
        token: Option<HeaderValue>,
        base: Url,
    ) -> Self {
        let http = if base.scheme() == "https" { http.clone().https_only() } else { http.clone() };
        Self { http, access, token, base }
    }

    /// The page of tags that follows `last`.
    pub(super) async fn tags(&self, last: Option<&str>) -> Result<Vec<String>, Cause> {
        let mut url = self.url("tags/list")?;
        url.query_pairs_mut()
            .append_pair("n", &PAGE.to_string())
            .extend_pairs(last.map(|last| ("last", last)));
        let page: Value = serde_json::from_slice(&self.get(&url, None).await?)
            .map_err(ProtocolError::BadTagList)?;
        let tags = page["tags"].as_array().into_iter().flatten();
        Ok(tags.filter_map(Value::as_str).map(str::to_owned).collect())
    }

    pub(super) async fn manifest(&self, reference: &Reference) -> Result<Vec<u8>, Cause> {
        self.get(&self.manifest_url(reference)?, reference.digest.as_deref()).await
    }

    pub(super) async fn digest(&self, reference: &Reference) -> Result<String, Cause> {
        let url = self.manifest_url(reference)?;
        let answer = self.http.follow(Method::HEAD, &url, &self.access, self.headers()).await?;
        let header = HeaderName::from_static("docker-content-digest");
        match http::text(accepted(answer).await?.headers(), header) {
            Some(digest) => Ok(digest),
            // Older registries need not send it.
            None => Ok(digest_of(&self.manifest(reference).await?)),
        }
    }

    pub(super) async fn blob(&self, digest: &str) -> Result<Vec<u8>, Cause> {
        self.get(&self.url(&format!("blobs/{digest}"))?, Some(digest)).await
    }

    pub(super) async fn push_blob(&self, content: Vec<u8>, digest: &str) -> Result<(), Cause> {
        const BYTES: &str = "application/octet-stream";
        let begun = self.send(Method::POST, self.url("blobs/uploads/")?, BYTES, Vec::new()).await?;
        let url = http::text(begun.headers(), LOCATION).and_then(|it| begun.url().join(&it).ok());
        let mut url = url.ok_or(ProtocolError::NoUploadLocation)?;
        url.query_pairs_mut().append_pair("digest", digest);
        self.send(Method::PUT, url, BYTES, content).await.map(drop)
    }

    pub(super) async fn push_manifest(&self, at: &Reference, text: String) -> Result<(), Cause> {
        self.send(Method::PUT, self.manifest_url(at)?, MANIFEST, text.into()).await.map(drop)
    }

    fn url(&self, path: &str) -> Result<Url, Cause> {
        self.base.join(path).map_err(Cause::BadUrl)
    }

    fn manifest_url(&self, Reference { digest, tag, .. }: &Reference) -> Result<Url, Cause> {
        self.url(&format!("manifests/{}", digest.as_deref().or(tag.as_deref()).unwrap_or_default()))
    }

    fn authorization(&self) -> HeaderMap {
        self.token.iter().map(|token| (AUTHORIZATION, token.clone())).collect()
    }

    fn headers(&self) -> HeaderMap {
        let mut headers = self.authorization();
        for media_type in [MANIFEST, "*/*"] {
            headers.append(ACCEPT, HeaderValue::from_static(media_type));
        }
        headers
    }

    async fn get(&self, url: &Url, digest: Option<&str>) -> Result<Vec<u8>, Cause> {
        let answer = self.http.request(url, &self.access, self.headers()).await?;
        let mut body = Vec::new();
        self.http.copy(accepted(answer).await?, &mut body).await?;
        if digest.is_some_and(|digest| digest != digest_of(&body)) {
            return Err(ProtocolError::WrongDigest.into());
        }
        Ok(body)
    }

    async fn send(
        &self,
        method: Method,
        url: Url,
        media_type: &str,
        body: Vec<u8>,
    ) -> Result<Response, Cause> {
        let mut request = self.http.begin(method, &url, &self.access.passed(&self.base, &url))?;
        if address::is_same_server(&self.base, &url) {
            request = request.headers(self.authorization());
        }
        accepted(request.header(CONTENT_TYPE, media_type).body(body).send().await?).await
    }
}

async fn accepted(mut answer: Response) -> Result<Response, Cause> {
    if answer.status().is_success() {
        return Ok(answer);
    }
    let start = answer.chunk().await.ok().flatten().unwrap_or_default();
    Err(refusal(answer.status().as_u16(), &start))
}
