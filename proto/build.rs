use std::{env, error::Error, fs, path::PathBuf};

use prost::Message;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo:rerun-if-changed=rig");
    let descriptors = protox::compile(["rig/v1/conductor.proto", "rig/v1/signal.proto"], ["."])?;
    let encoded = descriptors.encode_to_vec();
    fs::write(PathBuf::from(env::var("OUT_DIR")?).join("descriptors.binpb"), &encoded)?;
    tonic_prost_build::configure().compile_fds(descriptors)?;

    let json = |folder: &str| -> Result<pbjson_build::Builder, Box<dyn Error>> {
        let out = PathBuf::from(env::var("OUT_DIR")?).join(folder);
        fs::create_dir_all(&out)?;
        let mut builder = pbjson_build::Builder::new();
        builder.register_descriptors(&encoded)?.out_dir(out).preserve_proto_field_names().emit_fields();
        Ok(builder)
    };
    // A misspelt `head` must not turn a word about one commit into a word about any commit.
    json("strict")?.build(&[".rig.v1.SignalPayload"])?;
    // An older reader must cope with a newer status.
    json("lenient")?.ignore_unknown_fields().build(&[
        ".rig.v1.Status",
        ".rig.v1.ApprovalBrief",
        ".rig.v1.EvidenceLine",
        ".rig.v1.Screenshot",
        ".rig.v1.Agent",
        ".rig.v1.ListAgentsResponse",
    ])?;
    Ok(())
}
