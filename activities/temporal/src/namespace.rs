//! What rig needs of its namespace.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use rig_lifecycle::contract::{PHASE_ATTRIBUTE, WATCHES_ATTRIBUTE};
use temporalio_common::protos::temporal::api::{
    enums::v1::IndexedValueType,
    namespace::v1::NamespaceConfig,
    operatorservice::v1::AddSearchAttributesRequest,
    workflowservice::v1::{DescribeNamespaceRequest, UpdateNamespaceRequest},
};
use tonic::{Code, Request};

use crate::{Temporal, cloud};

const ATTRIBUTES: [(&str, IndexedValueType); 2] =
    [(PHASE_ATTRIBUTE, IndexedValueType::Keyword), (WATCHES_ATTRIBUTE, IndexedValueType::KeywordList)];

/// rig's search attributes, each with its type as Temporal's CLIs spell it.
pub fn search_attributes() -> [(&'static str, String); 2] {
    ATTRIBUTES.map(|(name, kind)| (name, format!("{kind:?}")))
}

impl Temporal {
    /// Fails unless the server answers and has the namespace.
    pub async fn check(&self) -> Result<()> {
        let Self { address, namespace, .. } = self;
        let request =
            Request::new(DescribeNamespaceRequest { namespace: namespace.clone(), ..Default::default() });
        match self.client.connection().workflow_service().describe_namespace(request).await {
            Ok(_) => Ok(()),
            Err(status) if status.code() == Code::NotFound => bail!(
                "Temporal has no namespace `{namespace}`; create it with\n  {}",
                cloud::how_to_create_namespace(address, namespace)
            ),
            Err(status) => bail!("Temporal at {address} does not answer: {}", status.message()),
        }
    }

    pub async fn register_search_attributes(&self) -> Result<()> {
        if self.has_search_attributes().await {
            return Ok(());
        }
        let Self { address, namespace, .. } = self;
        let search_attributes =
            ATTRIBUTES.iter().map(|(name, kind)| ((*name).to_owned(), (*kind).into())).collect();
        let request =
            Request::new(AddSearchAttributesRequest { namespace: namespace.clone(), search_attributes });
        match self.client.connection().operator_service().add_search_attributes(request).await {
            Err(status) if status.code() != Code::AlreadyExists => bail!(
                "rig may not register its search attributes ({}); have an administrator run\n  {}",
                status.message(),
                cloud::how_to_add_search_attributes(address, namespace)
            ),
            _ => {}
        }
        // The server's caches learn of new attributes a little later.
        let usable = async {
            while !self.has_search_attributes().await {
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        };
        (tokio::time::timeout(Duration::from_secs(120), usable).await)
            .context("Temporal took rig's search attributes, but does not search by them")
    }

    /// Asked by using them, which needs no operator's rights.
    async fn has_search_attributes(&self) -> bool {
        self.list(format!("{PHASE_ATTRIBUTE} = 'none' AND {WATCHES_ATTRIBUTE} = 'none'"), Some(1))
            .await
            .is_ok()
    }

    pub async fn keep_finished_workflows(&self, retention: Duration) -> Result<()> {
        let config = NamespaceConfig {
            workflow_execution_retention_ttl: Some(retention.try_into()?),
            ..Default::default()
        };
        let request = UpdateNamespaceRequest {
            namespace: self.namespace.clone(),
            config: Some(config),
            ..Default::default()
        };
        (self.client.connection().workflow_service().update_namespace(Request::new(request)).await)
            .context("cannot set how long Temporal keeps finished items")?;
        Ok(())
    }
}
