//! Makes a Temporal activity of each of the conductor's calls: named by its struct, heartbeating, with errors that
//! people can read. None is long, so each runs to its end even if it is cancelled, and its outcome is known.

use std::{
    collections::HashMap,
    marker::PhantomData,
    pin::pin,
    sync::{Arc, Mutex, Weak},
    time::Duration,
};

use futures::{FutureExt, future::BoxFuture};
use rig_lifecycle::{
    calls::{Call, CapturePulls, ListPulls},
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

/// A cancel arrives only in the reply to a heartbeat.
pub(crate) const HEARTBEAT: Duration = Duration::from_secs(1);

/// A digest makes these for all its repos at once. They post nothing.
const SIDE_BY_SIDE: [&str; 2] = [ListPulls::NAME, CapturePulls::NAME];

/// One for each call that runs. After a freeze Temporal tries a call again while its first try goes on here, and
/// both would find nothing posted yet.
#[derive(Default)]
pub struct CallLocks(Mutex<HashMap<(String, &'static str), Weak<Lock>>>);

type Lock = tokio::sync::Mutex<()>;

impl CallLocks {
    pub(crate) fn of(&self, item: &str, call: &'static str) -> Arc<Lock> {
        let mut locks = self.0.lock().expect("never poisoned");
        locks.retain(|_, lock| lock.strong_count() > 0);
        let known = locks.entry((item.to_owned(), call)).or_default();
        let lock = known.upgrade().unwrap_or_default();
        *known = Arc::downgrade(&lock);
        lock
    }
}

pub trait Perform<C: Call> {
    fn perform(&self, call: C) -> BoxFuture<'_, anyhow::Result<C::Output>>;
}

macro_rules! register {
    ($($call:ident => $method:ident,)*) => {
        $(impl $crate::activity::Perform<$call> for Conductor {
            fn perform(&self, call: $call) -> futures::future::BoxFuture<'_, anyhow::Result<<$call as Call>::Output>> {
                Box::pin(self.$method(call))
            }
        })*

        impl temporalio_sdk::activities::ActivityImplementer for Conductor {
            fn register_all(self: Arc<Self>, definitions: &mut temporalio_sdk::activities::ActivityDefinitions) {
                $(definitions.register_activity::<$crate::activity::Activity<$call>>(self.clone());)*
            }
        }
    };
}
pub(crate) use register;

pub struct Activity<C>(PhantomData<C>);

impl<C: Call> ActivityDefinition for Activity<C> {
    type Input = Value;
    type Output = C::Output;

    fn name(&self) -> &str {
        C::NAME
    }
}

impl<C: Call> ExecutableActivity for Activity<C>
where
    Conductor: Perform<C>,
{
    type Implementer = Conductor;
    const REQUIRES_INSTANCE: bool = true;

    fn definition() -> Self {
        Self(PhantomData)
    }

    fn execute(
        host: Option<Arc<Conductor>>,
        ctx: ActivityContext,
        input: Value,
    ) -> BoxFuture<'static, Result<C::Output, ActivityError>> {
        let item = ctx.info().workflow_id.clone().unwrap_or_default();
        let span = trace::span_of_call(C::NAME, &item, &input);
        async move {
            let host = host.expect("registered with its host");
            let mut work = pin!(async {
                let lock = if SIDE_BY_SIDE.contains(&C::NAME) { Arc::default() } else { host.calls.of(&item, C::NAME) };
let _alone = lock.lock_owned().await;

                host.perform(serde_json::from_value(input)?).await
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
