//! The conductor's gRPC service, with health and reflection. Those two need no token, and tell nothing private.

mod access;
mod approvals;
mod board;
mod costs;
mod fleet;
mod item;
mod log;
mod news;
mod proposals;
mod settings;
mod steer;

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use futures::future::BoxFuture;
use moka::sync::Cache;
use rig_effects::ledger::Ledger;
use rig_lifecycle::names::{Repo, RepoName};
use rig_proto::{
    conductor_server::{Conductor, ConductorServer},
    *,
};
use secrecy::SecretString;

use tokio::net::TcpListener;
use tonic::{
    Request, Response, Status,
    service::interceptor::InterceptedService,
    transport::{Identity, Server, ServerTlsConfig, server::TcpIncoming},
};

use crate::{Metrics, Roster, Supervisor, is_bearer};

/// Makes sure that rig can work in a repo, and makes it ready for that.
pub type RepoCheck = Box<dyn Fn(RepoName) -> BoxFuture<'static, Result<Repo>> + Send + Sync>;

pub struct Api {
    pub effects: rig_effects::Conductor,
    pub roster: Arc<Roster>,
    pub metrics: Arc<Metrics>,
    pub supervisor: Arc<Supervisor>,
    pub check_repo: RepoCheck,
    /// These are the GitHub logins of the admins.
    pub admins: Vec<String>,
    /// This is the URL of the workflow list in Temporal's UI.
    pub temporal_ui: Option<String>,
    pub caches: Caches,
}

/// Pages ask again every few seconds, and they share GitHub's and Temporal's limits with the items.
pub struct Caches {
    /// The key is a login and a repo id.
    standings: Cache<(String, u64), Option<access::Standing>>,
    boards: Cache<ListItemsRequest, ItemPage>,
    /// The key is an attempt's path.
    kin: Cache<String, rig_effects::Kin>,
    ledger: Ledger,
}

impl Default for Caches {
    fn default() -> Self {
        Self {
            standings: Cache::builder().time_to_live(Duration::from_secs(30)).build(),
            boards: Cache::builder().time_to_live(Duration::from_secs(2)).build(),
            kin: Cache::builder().time_to_live(Duration::from_secs(30)).build(),
            ledger: Ledger::default(),
        }
    }
}

impl Api {
    pub async fn serve(
        self: Arc<Self>,
        listener: TcpListener,
        token: SecretString,
        tls: Option<Identity>,
    ) -> Result<()> {
        let admit = move |request: Request<()>| {
            let why = "the token is missing or wrong; give every rig process the same RIG_API_TOKEN";
            let given = request.metadata().get("authorization").map(|value| value.as_bytes());
            is_bearer(given, &token).then_some(request).ok_or_else(|| Status::unauthenticated(why))
        };
        let (reporter, health) = tonic_health::server::health_reporter();
        reporter.set_serving::<ConductorServer<Self>>().await;
        let reflection = || {
            tonic_reflection::server::Builder::configure()
                .register_encoded_file_descriptor_set(rig_proto::DESCRIPTORS)
                .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
        };
        let mut server = Server::builder();
        if let Some(identity) = tls {
            server = server.tls_config(ServerTlsConfig::new().identity(identity))?;
        }
        let router = (server.add_service(InterceptedService::new(ConductorServer::from_arc(self), admit)))
            .add_service(health)
            .add_service(reflection().build_v1()?)
            .add_service(reflection().build_v1alpha()?);
        Ok(router.serve_with_incoming(TcpIncoming::from(listener)).await?)
    }

    /// An error that is already a [`Status`] is returned as it is. Any other becomes `unavailable`,
    /// with secrets masked.
    fn answer<T>(&self, outcome: Result<T>) -> Result<Response<T>, Status> {
        outcome.map(Response::new).map_err(|error| {
            error.downcast().unwrap_or_else(|error| {
                Status::unavailable(self.effects.store.mask().text(&format!("{error:#}")))
            })
        })
    }

    fn served(&self, name: &str) -> Result<Repo> {
        let found = self
            .effects
            .settings()
            .repos
            .iter()
            .find(|repo| repo.name.as_str().eq_ignore_ascii_case(name))
            .cloned();
        Ok(found.ok_or_else(|| Status::not_found(format!("rig does not serve {name}")))?)
    }
}

fn repo_name(typed: &str) -> Result<RepoName> {
    Ok(typed.parse::<RepoName>().map_err(|why| Status::invalid_argument(why.to_string()))?)
}

macro_rules! service {
    ($($call:ident($request:ident) -> $response:ident = $method:ident;)*) => {
        #[tonic::async_trait]
        impl Conductor for Api {
            $(async fn $call(&self, request: Request<$request>) -> Result<Response<$response>, Status> {
                self.answer(self.$method(request.into_inner()).await)
            })*
        }
    };
}

service! {
    heartbeat(HeartbeatRequest) -> HeartbeatResponse = hear;
    list_agents(ListAgentsRequest) -> ListAgentsResponse = agents;
    get_fleet(GetFleetRequest) -> Fleet = fleet;
    pause_fleet(PauseFleetRequest) -> Fleet = pause;
    get_access(GetAccessRequest) -> Access = access;
    list_items(ListItemsRequest) -> ItemPage = board;
    get_item(GetItemRequest) -> ItemDetail = item;
    read_log(ReadLogRequest) -> LogPage = log;
    steer(SteerRequest) -> SteerResponse = send;
    get_news(GetNewsRequest) -> News = news;
    list_approvals(ListApprovalsRequest) -> ApprovalList = approvals;
    get_change(GetChangeRequest) -> Change = change;
    read_screenshot(ReadScreenshotRequest) -> ScreenshotFile = screenshot;
    end_session(EndSessionRequest) -> Saved = sign_out;
    get_costs(GetCostsRequest) -> CostReport = costs;
    list_digests(ListDigestsRequest) -> DigestList = digests;
    read_digest_file(ReadDigestFileRequest) -> DigestFile = digest_file;
    list_proposals(ListProposalsRequest) -> ProposalList = proposals;
    get_settings(GetSettingsRequest) -> SettingsPage = settings;
    save_settings(SaveSettingsRequest) -> Saved = save;
    enable_repo(EnableRepoRequest) -> Saved = enable;
    get_guidance(GetGuidanceRequest) -> GuidanceHistory = guidance;
    edit_guidance(EditGuidanceRequest) -> Saved = edit;
    roll_back_guidance(RollBackGuidanceRequest) -> Saved = roll_back;
}
