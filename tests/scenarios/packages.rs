//! Small packages for each package manager, published on a site of the test's own.

use base64::{Engine, prelude::BASE64_STANDARD};
use rig_world::{Authority, Site};
use serde_json::json;
use sha2::{Digest, Sha256, Sha512};

use crate::story::{Story, printed};

/// No sandbox may ever see it.
pub const TOKEN: &str = "dummy-token-of-the-registry";
/// `me:TOKEN`.
pub const LOGIN: &str = "Basic bWU6ZHVtbXktdG9rZW4tb2YtdGhlLXJlZ2lzdHJ5";

/// A company's network: its own certificate authority, and a proxy that is the only way to any host with a name.
pub struct Company {
    pub authority: Authority,
    pub proxy: Site,
}

impl Story {
    /// Nothing that rig or a package manager does can then leave the test's own servers.
    pub async fn join_a_company(&mut self) -> Company {
        let company =
            Company { authority: Authority::new(self.dir()), proxy: Site::start("127.0.0.1").await };
        self.set_variable("HTTPS_PROXY", &company.proxy.url);
        self.set_variable("NO_PROXY", "127.0.0.1");
        self.set_variable("npm_config_cafile", company.authority.file.display());
        company
    }

    /// In the home folder of the worker's user.
    pub fn write_home(&self, path: &str, text: &str) {
        let file = self.dir().join("home").join(path);
        std::fs::create_dir_all(file.parent().unwrap()).unwrap();
        std::fs::write(file, text).unwrap();
    }

    /// A shell script on the worker's `PATH`.
    pub fn add_program(&mut self, name: &str, script: &str) {
        let file = self.dir().join("bin").join(name);
        std::fs::create_dir_all(file.parent().unwrap()).unwrap();
        std::fs::write(&file, format!("#!/bin/sh\n{script}\n")).unwrap();
        std::fs::set_permissions(&file, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
        self.add_to_path(file.parent().unwrap());
    }

    pub fn add_to_path(&mut self, folder: &std::path::Path) {
        let own =
            self.env.iter().rfind(|it| it.0 == "PATH").map_or(&self.description().env["PATH"], |it| &it.1);
        self.set_variable("PATH", format!("{}:{own}", folder.display()));
    }
}

fn archive(files: &[(&str, &str)], is_zip: bool) -> Vec<u8> {
    const ZIP: &str =
        "import sys, zipfile\nwith zipfile.ZipFile('archive', 'w') as z: [z.write(f) for f in sys.argv[1:]]";
    let folder = tempfile::tempdir().unwrap();
    for (path, text) in files {
        std::fs::create_dir_all(folder.path().join(path).parent().unwrap()).unwrap();
        std::fs::write(folder.path().join(path), text).unwrap();
    }
    let (program, flags) = if is_zip { ("python3", ["-c", ZIP]) } else { ("tar", ["-czf", "archive"]) };
    let mut command = std::process::Command::new(program);
    let output = command.args(flags).args(files.iter().map(|it| it.0)).current_dir(&folder).output().unwrap();
    assert!(output.status.success(), "{}", printed(&output));
    std::fs::read(folder.path().join("archive")).unwrap()
}

/// It exports its own name. `base` is the registry's URL, as its users know it.
pub fn publish_npm(site: &Site, base: &str, name: &str) {
    let (path, mut manifest) =
        (url::Url::parse(base).unwrap().path().to_owned(), json!({ "name": name, "version": "1.0.0" }));
    let code = format!("module.exports = '{name}'");
    let tarball =
        archive(&[("package/package.json", &manifest.to_string()), ("package/index.js", &code)], false);
    let integrity = format!("sha512-{}", BASE64_STANDARD.encode(Sha512::digest(&tarball)));
    manifest["dist"] =
        json!({ "integrity": integrity, "tarball": format!("{base}{name}/-/{name}-1.0.0.tgz") });
    let document =
        json!({ "name": name, "dist-tags": { "latest": "1.0.0" }, "versions": { "1.0.0": manifest } });
    site.put(&format!("{path}{name}"), document.to_string());
    site.put(&format!("{path}{name}/-/{name}-1.0.0.tgz"), tarball);
}

/// Its module has `NAME`. The index is at `/simple/`.
pub fn publish_wheel(index: &Site, files: &Site, name: &str) {
    let (info, file) = (format!("{name}-1.0.dist-info"), format!("{name}-1.0-py3-none-any.whl"));
    let wheel = archive(
        &[
            (&format!("{name}.py"), &format!("NAME = '{name}'")),
            (&format!("{info}/METADATA"), &format!("Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")),
            (&format!("{info}/WHEEL"), "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"),
            (&format!("{info}/RECORD"), ""),
        ],
        true,
    );
    let link = format!("{}/files/{file}#sha256={}", files.url, hex::encode(Sha256::digest(&wheel)));
    index.put(&format!("/simple/{name}/"), format!(r#"<!DOCTYPE html><a href="{link}">{file}</a>"#));
    files.put(&format!("/files/{file}"), wheel);
}

/// The crate `greeting`, in a registry at `/cargo/index/` that wants a token.
pub fn publish_crate(site: &Site) {
    let manifest = "package = { name = 'greeting', version = '1.0.0', edition = '2021' }";
    let code = "pub const TWO: u8 = 2;";
    let file =
        archive(&[("greeting-1.0.0/Cargo.toml", manifest), ("greeting-1.0.0/src/lib.rs", code)], false);
    let checksum = hex::encode(Sha256::digest(&file));
    let entry = json!({ "name": "greeting", "vers": "1.0.0", "deps": [], "cksum": checksum, "features": {}, "yanked": false });
    let config = json!({ "dl": format!("{}/cargo/crates", site.url), "auth-required": true });
    site.put("/cargo/index/config.json", config.to_string());
    site.put("/cargo/index/gr/ee/greeting", entry.to_string());
    site.put("/cargo/crates/greeting/1.0.0/download", file);
    site.lock("/cargo", TOKEN);
}

/// The module `example.com/greeting`, in a proxy at `/go`.
pub fn publish_go_module(site: &Site) {
    let (module, code) = ("module example.com/greeting\n", "package greeting\nconst Name = \"greeting\"\n");
    let files = [("example.com/greeting@v1.0.0/go.mod", module), ("example.com/greeting@v1.0.0/a.go", code)];
    let at = |file: &str| format!("/go/example.com/greeting/@v/{file}");
    site.put(&at("list"), "v1.0.0\n");
    site.put(&at("v1.0.0.info"), r#"{"Version":"v1.0.0"}"#);
    site.put(&at("v1.0.0.mod"), module);
    site.put(&at("v1.0.0.zip"), archive(&files, true));
}

/// The empty package `greeting`, in a feed at `/nuget/index.json`.
pub fn publish_nuget(site: &Site) {
    let specification = "<package><metadata><id>greeting</id><version>1.0.0</version><authors>acme</authors>\
        <description>Nothing</description></metadata></package>";
    let resource = json!({ "@id": format!("{}/flat/", site.url), "@type": "PackageBaseAddress/3.0.0" });
    site.put("/nuget/index.json", json!({ "version": "3.0.0", "resources": [resource] }).to_string());
    site.put("/flat/greeting/index.json", r#"{"versions":["1.0.0"]}"#);
    site.put(
        "/flat/greeting/1.0.0/greeting.1.0.0.nupkg",
        archive(&[("greeting.nuspec", specification)], true),
    );
}

/// The POM `acme:parent:1`, in a repository at `/maven`.
pub fn publish_pom(site: &Site) {
    let pom = "<project><modelVersion>4.0.0</modelVersion><groupId>acme</groupId><artifactId>parent</artifactId>\
        <version>1</version><packaging>pom</packaging></project>";
    site.put("/maven/acme/parent/1/parent-1.pom", pom);
}
