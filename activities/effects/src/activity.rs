//! Makes a Temporal activity of each of the conductor's calls: named by its struct, heartbeating, with errors that
//! people can read. None is long, so each runs to its end even if it is cancelled, and its outcome is known.

use std::{
    collections::HashMap,
    marker::PhantomData,
    pin::pin,
    sync::{Arc, Mutex, Weak},
    time::Duration,
};

use futures::{
    FutureExt,
    future::{BoxFuture, join_all},
};
use rig_lifecycle::{
    calls::{Batch, BatchedCall, Call, CapturePulls, ListPulls},
    mask::Mask,
};
use serde_json::Value;
use temporalio_common::ActivityDefinition;
use temporalio_sdk::{
    ApplicationFailure,
    activities::{ActivityContext, ActivityError, ExecutableActivity},
};
use tracing::{Instrument, Span};

use crate::{Conductor, trace};

/// The SDK passes on only as many of these as the worker allows.
const HEARTBEAT: Duration = Duration::from_secs(1);

/// How long the other calls of a batch wait for a slow one before their results are returned.
const BATCH_TIMEOUT: Duration = Duration::from_secs(10);

/// A digest makes these for all its repos at once. They post nothing.
const SIDE_BY_SIDE: [&str; 2] = [ListPulls::NAME, CapturePulls::NAME];

/// One for each call that runs. After a freeze Temporal tries a call again while its first try goes on here, and
/// both would find nothing posted yet.
#[derive(Default)]
pub struct CallLocks(Mutex<HashMap<(String, String), Weak<Lock>>>);

type Lock = tokio::sync::Mutex<()>;

impl CallLocks {
    fn of(&self, item: &str, call: &str) -> Arc<Lock> {
        let mut locks = self.0.lock().expect("never poisoned");
        locks.retain(|_, lock| lock.strong_count() > 0);
        let known = locks.entry((item.to_owned(), call.to_owned())).or_default();
        let lock = known.upgrade().unwrap_or_default();
        *known = Arc::downgrade(&lock);
        lock
    }
}

/// Makes the conductor's method for each call into an activity.
macro_rules! register {
    ($($call:ident => $method:ident,)*) => {
        impl Conductor {
            fn dispatch<'a>(&'a self, name: &'a str, input: serde_json::Value) -> futures::future::BoxFuture<'a, anyhow::Result<serde_json::Value>> {
                match name {
                    $($call::NAME => Box::pin(async move {
                        let output: <$call as Call>::Output = self.$method(serde_json::from_value(input)?).await?;
                        Ok(serde_json::to_value(output)?)
                    }),)*
                    _ => Box::pin(async move { anyhow::bail!("there is no call {name}") }),
                }
            }
        }

        impl temporalio_sdk::activities::ActivityImplementer for Conductor {
            fn register_all(self: Arc<Self>, definitions: &mut temporalio_sdk::activities::ActivityDefinitions) {
                $(definitions.register_activity::<$crate::activity::Activity<$call>>(self.clone());)*
                definitions.register_activity::<$crate::activity::Activity<Batch>>(self);
            }
        }
    };
}
pub(crate) use register;

impl Conductor {
    async fn perform(&self, workflow: &str, name: &str, input: Value) -> anyhow::Result<Value> {
        let lock = if SIDE_BY_SIDE.contains(&name) { Arc::default() } else { self.calls.of(workflow, name) };
        let _alone = lock.lock_owned().await;
        self.dispatch(name, input).await
    }

    /// A call that fails or is slow is left out of the answer. Its machine then makes it again by itself, with retries.
    async fn batch(&self, workflow: &str, input: Value) -> anyhow::Result<Value> {
        let calls = serde_json::from_value::<Batch>(input)?.calls.into_iter();
        let outputs = calls.map(async |BatchedCall { id, name, input }| {
            let call = self
                .perform(workflow, &name, input)
                .instrument(tracing::info_span!("call", otel.name = name));
            Some((id.to_string(), tokio::time::timeout(BATCH_TIMEOUT, call).await.ok()?.ok()?))
        });
        Ok(Value::Object(join_all(outputs).await.into_iter().flatten().collect()))
    }
}

pub struct Activity<C>(PhantomData<C>);

impl<C: Call> ActivityDefinition for Activity<C> {
    type Input = Value;
    type Output = Value;

    fn name(&self) -> &str {
        C::NAME
    }
}

impl<C: Call> ExecutableActivity for Activity<C> {
    type Implementer = Conductor;
    const REQUIRES_INSTANCE: bool = true;

    fn definition() -> Self {
        Self(PhantomData)
    }

    fn execute(
        host: Option<Arc<Conductor>>,
        ctx: ActivityContext,
        input: Value,
    ) -> BoxFuture<'static, Result<Value, ActivityError>> {
        let item = ctx.info().workflow_id.clone().unwrap_or_default();
        let span = trace::span_of_call(C::NAME, &item, &input);
        async move {
            let host = host.expect("registered with its host");
            let mut work = pin!(async {
                if C::NAME == Batch::NAME { host.batch(&item, input).await } else { host.perform(&item, C::NAME, input).await }
            });
            loop {
                tokio::select! {
                    done = &mut work => return done.map_err(|error| {
                        let (message, wait) = explain(C::NAME, &item, &error, host.store.mask());
                        ActivityError::application(ApplicationFailure::builder(message).maybe_next_retry_delay(wait).build())
                    }),
                    () = tokio::time::sleep(HEARTBEAT) => ctx.record_heartbeat(()).await?,
                }
            }
        }
        .instrument(span)
        .boxed()
    }
}

/// Logs a call's failure. Answers with its message, and with how long GitHub said to wait.
pub(crate) fn explain(
    name: &str,
    item: &str,
    error: &anyhow::Error,
    mask: &Mask,
) -> (String, Option<Duration>) {
    let message = mask.text(&format!("{error:#}")).into_owned();
    Span::current().record("otel.status_code", "error");
    tracing::warn!(item, "{name} failed: {message}");
    match error.downcast_ref() {
        Some(rig_github::Error::RateLimited { wait } | rig_github::Error::InDoubt { wait, .. }) => {
            (message, Some(*wait))
        }
        _ => (message, None),
    }
}
