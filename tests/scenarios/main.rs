//! Scenarios: the real `rig`, Temporal, git, sandbox and agents' CLIs, against the stand-ins.

/// Tells each of these stories once in Discord, and once in Slack.
macro_rules! in_both_chats {
    ($($story:ident),* $(,)?) => {
        in_both_chats!(discord Discord: $($story)*);
        in_both_chats!(slack Slack: $($story)*);
    };
    ($module:ident $service:ident: $($story:ident)*) => {
        mod $module {
            $(#[tokio::test]
            async fn $story() {
                super::$story(rig_world::Options { chat: rig_world::ChatService::$service, ..crate::story::apps() }).await;
            })*
        }
    };
}

/// Tells each of these stories with the defaults, and as a slow test in each of the other [`variants`].
macro_rules! also_with {
    ($($variant:ident)+: $($story:ident),* $(,)?) => {
        also_with!(@each [$($variant)+] [$($story)*]);
        $(mod $story {
            #[tokio::test]
            async fn by_default() {
                super::$story().await;
            }
        })*
    };
    (@each [$($variant:ident)+] $stories:tt) => {
        $(also_with!(@one $variant $stories);)+
    };
    (@one $variant:ident [$($story:ident)*]) => {
        mod $variant {
            $(#[tokio::test]
            #[ignore = "slow"]
            async fn $story() {
                crate::variants::choose(crate::variants::$variant);
                super::$story().await;
            })*
        }
    };
}

mod agent;
mod agents;
mod backup;
mod bad_input;
mod browser;
mod chat;
mod choice;
mod confinement;
mod containers;
mod convoy;
mod cost;
mod crashes;
mod dashboard;
mod digest;
mod doctor;
mod driver;
mod endings;
mod evidence;
mod fleet;
mod gate;
mod incidents;
mod intake;
mod layers;
mod learn;
mod limits;
mod linear;
mod main_job;
mod manual;
mod meddling;
mod operator;
mod order;
mod outcomes;
mod packages;
mod people;
mod pipeline;
mod plans;
mod projects;
mod proposals;
mod pushes;
mod real_projects;
mod registries;
mod release;
mod repair;
mod replay;
mod repos;
mod requests;
mod review;
mod review_page;
mod routines;
mod rules;
mod sessions;
mod shared_temporal;
mod signals;
mod sitting;
mod smoke;
mod stack;
mod start_up;
mod story;
mod stuck;
mod takeover;
mod telemetry;
mod times;
mod tls;
mod tools;
mod train;
mod trust;
mod upgrade;
mod variants;
mod workers;
mod workflow_worker;
mod working_copy;
mod workplace;
