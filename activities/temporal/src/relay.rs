//! A relay between the SDK's workflow worker and Temporal, which keeps the machines' queries from the SDK.
//!
//! Every step of the driver is a local activity, and the SDK's core (0.10) mishandles a query that meets one. It may
//! record a step in one workflow task and hand it over in the next, or keep a step that it took only for the query.
//! Either can leave a history that does not replay.

use std::sync::Arc;

use anyhow::Result;
use prost::Message;
use rig_lifecycle::contract::Machine;
use temporalio_client::{
    Client, ClientOptions, ConnectionOptions, NamespacedClient, Url,
    callback_based::{CallbackBasedGrpcService, GrpcRequest, GrpcSuccessResponse},
};
use temporalio_common::protos::temporal::api::workflowservice::v1::PollWorkflowTaskQueueResponse as Task;
use tonic::{Extensions, Request, Status, metadata::MetadataMap};

use crate::Temporal;

impl Temporal {
    /// Returns the client that a workflow worker must use.
    pub async fn client_for_workflows(&self) -> Result<Client> {
        let temporal = Arc::new(self.clone());
        let callback = Arc::new(move |call| Box::pin(temporal.clone().relay(call)) as _);
        // The address is never dialled, since every call goes to the callback.
        let options = ConnectionOptions::new(Url::parse("http://relay.invalid")?)
            .identity(self.client.identity())
            .dns_load_balancing(None)
            .service_override(CallbackBasedGrpcService { callback })
            .build();
        Ok(Client::connect(options, ClientOptions::new(&self.namespace).build()).await?)
    }

    async fn relay(self: Arc<Self>, call: GrpcRequest) -> Result<GrpcSuccessResponse, Status> {
        let mut server = self.client.connection().workflow_service();
        macro_rules! send {
            ($method:ident) => {
                server.$method(request(&call)?).await?.into_inner()
            };
        }
        let proto = match call.rpc.as_str() {
            // To the SDK, an empty answer means that the poll found no work.
            "PollWorkflowTaskQueue" => {
                self.without_queries(send!(poll_workflow_task_queue)).unwrap_or_default().encode_to_vec()
            }
            "RespondWorkflowTaskCompleted" => {
                let mut answer = send!(respond_workflow_task_completed);
                answer.workflow_task = answer.workflow_task.and_then(|next| self.without_queries(next));
                answer.encode_to_vec()
            }
            "DescribeNamespace" => send!(describe_namespace).encode_to_vec(),
            "GetSystemInfo" => send!(get_system_info).encode_to_vec(),
            "GetWorkflowExecutionHistory" => send!(get_workflow_execution_history).encode_to_vec(),
            "PollActivityTaskQueue" => send!(poll_activity_task_queue).encode_to_vec(),
            "PollNexusTaskQueue" => send!(poll_nexus_task_queue).encode_to_vec(),
            "RecordActivityTaskHeartbeat" => send!(record_activity_task_heartbeat).encode_to_vec(),
            "RecordWorkerHeartbeat" => send!(record_worker_heartbeat).encode_to_vec(),
            "RespondActivityTaskCanceled" => send!(respond_activity_task_canceled).encode_to_vec(),
            "RespondActivityTaskCompleted" => send!(respond_activity_task_completed).encode_to_vec(),
            "RespondActivityTaskFailed" => send!(respond_activity_task_failed).encode_to_vec(),
            "RespondNexusTaskCompleted" => send!(respond_nexus_task_completed).encode_to_vec(),
            "RespondNexusTaskFailed" => send!(respond_nexus_task_failed).encode_to_vec(),
            "RespondQueryTaskCompleted" => send!(respond_query_task_completed).encode_to_vec(),
            "RespondWorkflowTaskFailed" => send!(respond_workflow_task_failed).encode_to_vec(),
            "ShutdownWorker" => send!(shutdown_worker).encode_to_vec(),
            other => return Err(Status::unimplemented(format!("rig does not relay {other}"))),
        };
        Ok(GrpcSuccessResponse { headers: Default::default(), proto })
    }

    /// Returns what is left for the SDK to do.
    fn without_queries(self: Arc<Self>, mut task: Task) -> Option<Task> {
        let is_a_machines = task.workflow_type.as_ref().is_some_and(|it| Machine::run_by(&it.name).is_some());
        if is_a_machines && task.query.is_some() {
            tokio::spawn(async move { self.answer_query(task).await });
            return None;
        }
        // Temporal keeps the queries that a workflow task leaves unanswered, and sends each by itself afterwards.
        task.queries.clear();
        Some(task)
    }
}

fn request<T: Message + Default>(call: &GrpcRequest) -> Result<Request<T>, Status> {
    let message = T::decode(call.proto.clone()).map_err(|error| Status::internal(error.to_string()))?;
    Ok(Request::from_parts(MetadataMap::from_headers(call.headers.clone()), Extensions::default(), message))
}
