//! What holds of the parsers, whatever the CLI, its shell or the provider sends.

use proptest::{collection::vec, prelude::*};
use rig_lifecycle::settings::model_choice::Role;

use super::{
    api::ResponsesApi,
    dialogue::{Thread, Turn},
};
use crate::{Ending, dialogue::Exit, properties::*};

const EVENTS: &str = r#"[
    {"id":"initialize","result":{}},
    {"id":"skills/list","result":{"data":[{"skills":[{"path":"a"}]}]}},
    {"id":"thread/start","result":{"thread":{"id":"1"}}},
    {"id":"thread/resume","error":{"message":"b"}},
    {"id":7,"method":"item/commandExecution/requestApproval"},
    {"method":"mcpServer/startupStatus/updated","params":{"name":"rig","status":"ready"}},
    {"method":"turn/started","params":{"turn":{"id":"2"}}},
    {"method":"item/started","params":{"item":{"type":"commandExecution","command":"sh -c 'ls'"}}},
    {"method":"item/completed","params":{"item":{"type":"mcpToolCall","result":{"content":[{"text":"c"}]}}}},
    {"method":"item/completed","params":{"item":{"type":"fileChange","changes":[{"path":"d","diff":"e"}]}}},
    {"method":"item/completed","params":{"item":{"type":"userMessage","clientId":"00000000-0000-0000-0000-000000000001"}}},
    {"method":"item/completed","params":{"item":{"type":"agentMessage","text":"{\"status\":\"ready\"}"}}},
    {"method":"thread/tokenUsage/updated"},
    {"method":"turn/completed","params":{"turn":{"status":"completed"}}}
]"#;
const REQUESTS: &str = r#"[
    {"store":false,"tools":[{"type":"namespace","tools":[{"type":"function"}]}],"input":[{"role":"user","content":"a"}]},
    {"store":false,"input":[{"type":"function_call_output","output":[{"type":"input_image","image_url":"data:b"}]}]},
    {"store":true,"tools":[{"type":"web_search"}],"input":{"type":"item_reference","file_id":"c"}}
]"#;
const REPLIES: &str = r#"[
    {"response":{"model":"gpt-6-sol","usage":{"input_tokens":9,"output_tokens":8,"input_tokens_details":{"cached_tokens":7,"cache_write_tokens":1}}}},
    {"delta":"a"},
    {"error":{"code":"usage_limit_reached","resets_at":1}}
]"#;

fn api() -> ResponsesApi {
    ResponsesApi::new(Some("https://example.com/v1"), &credential()).unwrap()
}

proptest! {
    #[test]
    fn a_stream_has_an_output_only_with_a_completed_turn_and_wins_a_reviewer_nothing(lines in vec(damaged(EVENTS), 0..16)) {
        with_run(Role::Reviewer, api(), |run| {
            let thread = Thread { id: None, clone: "/ws".into(), instructions: String::new(), has_old_instructions: true };
            let mut turn = Turn::new(run, thread, &["rig"], 1);
            assert!(converse(&mut turn, &lines).iter().all(|said| said["result"]["decision"].is_null()));
            let ending = turn.judge(Exit { is_clean: true, cut_short: None, errors: String::new() }).ending;
            assert!(lines.iter().any(|it| it.contains("turn/completed")) || !matches!(ending, Ending::Output(_)));
        });
    }

    #[test]
    fn any_request_is_judged_and_any_reply_priced(request in damaged(REQUESTS), reply in vec(damaged(REPLIES), 0..4)) {
        check_request(&api(), "/responses", &request, "https://example.com/v1/responses");
        check_reply(&api(), &reply);
    }
}
