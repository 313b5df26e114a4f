//! The Prometheus client. It makes no decisions.

use std::{collections::BTreeMap, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::Value;
use url::Url;

const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_SERIES: usize = 50;

pub struct Prometheus {
    http: reqwest::Client,
    endpoint: Url,
    token: Option<SecretString>,
}

#[derive(Deserialize)]
struct Reply {
    data: Option<Data>,
    error: Option<String>,
}

#[derive(Deserialize)]
#[serde(tag = "resultType", content = "result", rename_all = "lowercase")]
enum Data {
    Vector(Vec<Sample>),
    Scalar((f64, String)),
    #[serde(untagged)]
    Other(serde::de::IgnoredAny),
}

#[derive(Deserialize)]
struct Sample {
    metric: BTreeMap<String, Value>,
    value: (f64, String),
}

impl Prometheus {
    pub fn new(url: &Url, token: Option<SecretString>) -> Result<Self> {
        let mut endpoint = url.clone();
        endpoint.set_path(&format!("{}/api/v1/query", url.path().trim_end_matches('/')));
        let http = reqwest::Client::builder().timeout(TIMEOUT).build().context("cannot set up TLS")?;
        Ok(Self { http, endpoint, token })
    }

    /// Returns each series' value at that time, by its labels. A value that is not a finite number is left out.
    pub async fn query(&self, query: &str, at: Timestamp) -> Result<BTreeMap<String, f64>> {
        let mut request =
            self.http.post(self.endpoint.clone()).form(&[("query", query), ("time", &at.to_string())]);
        if let Some(token) = &self.token {
            request = request.bearer_auth(token.expose_secret());
        }
        // The URL may hold a password.
        let reply =
            request.send().await.map_err(reqwest::Error::without_url).context("cannot reach Prometheus")?;
        let status = reply.status();
        let Reply { data, error } = reply.json().await.map_err(reqwest::Error::without_url).with_context(|| {
            format!("the answer, with status {status}, is not Prometheus's; check `prometheus.url` and its token")
        })?;
        let samples = match (error, data) {
            (None, Some(Data::Vector(samples))) => samples,
            (None, Some(Data::Scalar(value))) => vec![Sample { metric: BTreeMap::new(), value }],
            (None, _) => {
                bail!("it gives no single number for each series; wrap a range in `rate` or `avg_over_time`")
            }
            (Some(why), _) => bail!("Prometheus refused it: {why}"),
        };
        ensure!(
            samples.len() <= MAX_SERIES,
            "it gives {} series, and may give {MAX_SERIES}; narrow it with `sum by` or `topk`",
            samples.len()
        );
        let value_of = |Sample { metric, value: (_, value) }| {
            let labels: Vec<_> = metric.iter().map(|(name, value)| format!("{name}={value}")).collect();
            Some((
                format!("{{{}}}", labels.join(", ")),
                value.parse().ok().filter(|it: &f64| it.is_finite())?,
            ))
        };
        Ok(samples.into_iter().filter_map(value_of).collect())
    }
}
