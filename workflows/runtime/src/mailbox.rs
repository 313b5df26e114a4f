//! The signals that the handlers have received, until the driver reads them.

use rig_lifecycle::contract::{Input, MAX_SIGNAL_BYTES};
use rig_proto::Signal;
use serde_json::Value;
use temporalio_common::data_converters::RawValue;

pub trait HasMailbox {
    fn mailbox(&self) -> &Mailbox;
    fn mailbox_mut(&mut self) -> &mut Mailbox;
}

#[derive(Default)]
pub struct Mailbox {
    pub unread: Vec<Input>,
}

impl Mailbox {
    pub fn receive(&mut self, name: Signal, raw: &RawValue) {
        let input = Input::Signal { name, payload: signal_payload(raw) };
        if !self.unread.iter().any(|earlier| input.repeats(earlier)) {
            self.unread.push(input);
        }
    }
}

fn signal_payload(raw: &RawValue) -> Result<Value, String> {
    match &raw.payloads[..] {
        [_, _, ..] => Err("it has more than one input".into()),
        [only] if only.data.len() > MAX_SIGNAL_BYTES => {
            Err(format!("its payload is over {MAX_SIGNAL_BYTES} bytes"))
        }
        _ => json_in(raw).map_err(|error| format!("its payload is not JSON: {error}")),
    }
}

pub fn json_in(raw: &RawValue) -> serde_json::Result<Value> {
    match raw.payloads.first().filter(|payload| !payload.data.is_empty()) {
        Some(payload) => serde_json::from_slice(&payload.data),
        None => Ok(Value::Null),
    }
}
