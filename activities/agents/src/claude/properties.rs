//! What holds of the parsers, whatever the CLI, its shell or the provider sends.

use proptest::{collection::vec, prelude::*};
use rig_lifecycle::settings::model_choice::Role;

use super::{api::MessagesApi, dialogue::Turn, events::Events};
use crate::{Ending, dialogue::Exit, properties::*};

const EVENTS: &str = r#"[
    {"type":"system","subtype":"init","mcp_servers":[{"name":"wiki","status":"failed"}]},
    {"type":"assistant","message":{"content":[{"type":"text","text":"a"},{"type":"tool_use","name":"Bash","input":{"command":"ls"}}]}},
    {"type":"user","message":{"content":[{"type":"tool_result","is_error":true,"content":[{"type":"text","text":"b"}]}]}},
    {"type":"control_request","request_id":"1","request":{"subtype":"mcp_message","server_name":"rig","message":{"id":1}}},
    {"type":"result","is_error":false,"terminal_reason":"completed","num_turns":2,"structured_output":{"status":"ready"},
     "errors":["c"],"user_message_uuids":["00000000-0000-0000-0000-000000000001"]}
]"#;
const REQUESTS: &str = r#"[
    {"system":[{"type":"text","text":"a"}],"tools":[{"name":"Bash"},{"type":"custom"}],"messages":[{"role":"user","content":"b"}]},
    {"messages":[{"content":[{"type":"tool_result","content":[{"type":"image","source":{"type":"base64","data":""}}]}]}]},
    {"tools":[{"type":"web_fetch_20250910"}],"speed":"fast","messages":[{"content":{"source":{"type":"url","url":"c"}}}]}
]"#;
const REPLIES: &str = r#"[
    {"message":{"model":"claude-haiku-5-5","usage":{"input_tokens":9,"cache_read_input_tokens":8,"cache_creation_input_tokens":7,
     "cache_creation":{"ephemeral_1h_input_tokens":6}}}},
    {"delta":{"text":"a"},"usage":{"output_tokens":5}},
    {"error":{"message":"Your credit balance is too low"}}
]"#;

fn api() -> MessagesApi {
    MessagesApi::new(Some("https://example.com"), &credential()).unwrap()
}

proptest! {
    #[test]
    fn a_stream_has_an_output_only_with_a_completed_result(lines in vec(damaged(EVENTS), 0..8)) {
        with_run(Role::Developer, api(), |run| {
            let mut turn = Turn { events: Events::default(), tools: &Default::default(), log: run.log };
            converse(&mut turn, &lines);
            let ending = turn.events.judge(Exit { is_clean: true, cut_short: None, errors: String::new() }).ending;
            let has_completed = lines.iter().any(|it| it.contains(r#""result""#) && it.contains("completed"));
            assert!(has_completed || !matches!(ending, Ending::Output(_)));
        });
    }

    #[test]
    fn any_request_is_judged_and_any_reply_priced(request in damaged(REQUESTS), reply in vec(damaged(REPLIES), 0..4)) {
        check_request(&api(), "/v1/messages", &request, "https://example.com/v1/messages");
        check_reply(&api(), &reply);
    }
}
