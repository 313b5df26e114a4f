use super::*;
use crate::proxy::Zone;

/// Every secret in these settings has the word `hush` in it, or is its encoding.
fn read(files: &[(&str, &str)], variables: &[(&str, &str)]) -> Registries {
    let home = tempfile::tempdir().unwrap();
    for (path, text) in files {
        crate::folders::write_readable(&home.path().join(path), text).unwrap();
    }
    let variables = variables.iter().copied().chain([("HOME", home.path().to_str().unwrap())]);
    let found = Registries::read(&variables.map(|(name, value)| (name.into(), value.into())).collect());
    assert_eq!(found.unreadable, [] as [PathBuf; 0]);
    assert!(!given(&found).contains("hush") && !given(&found).contains("aHVzaA"), "{}", given(&found));
    found
}

fn given(found: &Registries) -> String {
    let variables = found.variables.iter().map(|(name, value)| format!("{name}={value}"));
    found.files(1, None).into_values().chain(variables).collect::<Vec<_>>().join("\n")
}

fn sent(found: &Registries, learned: &Learned, url: &str) -> String {
    let Some((_, value)) = found.credential_for(&url.parse().unwrap(), learned) else { return String::new() };
    match value.to_str().unwrap().strip_prefix("Basic ") {
        Some(login) => String::from_utf8(BASE64_STANDARD.decode(login).unwrap()).unwrap(),
        None => value.to_str().unwrap().to_owned(),
    }
}

#[test]
fn each_tools_settings_give_the_sandbox_the_address_and_the_proxy_the_credential() {
    const MAVEN: &str = "<settings xmlns='http://maven.apache.org/SETTINGS/1.0.0'>
        <servers><server><id>a</id><username>me</username><password>${env.TOKEN}</password></server></servers>
        <mirrors><mirror><id>a</id><mirrorOf>*</mirrorOf><url>https://example.com/r</url></mirror></mirrors>
        <profiles><profile><id>p</id><properties><gpg.passphrase>hush</gpg.passphrase></properties></profile></profiles>
        </settings>";
    const NUGET: &str = "\u{feff}<?xml version='1.0' encoding='utf-8'?><configuration>
        <packageSources><add key='My Feed' value='https://example.com/r/index.json'/></packageSources>
        <packageSourceCredentials><My_x0020_Feed><add key='Username' value='me'/>
        <add key='ClearTextPassword' value='%TOKEN%'/></My_x0020_Feed></packageSourceCredentials>
        <apikeys><add key='https://example.com' value='hush'/></apikeys></configuration>";
    let file =
        |path, text| read(&[(path, text)], &[("TOKEN", "hush"), ("UV_INDEX_OUR_OWN_PASSWORD", "hush")]);
    let variables = |variables| read(&[], variables);
    let cases = [
        (
            file(".npmrc", "registry=https://example.com/r/\n//example.com/r/:_authToken=${TOKEN}"),
            "Bearer hush",
        ),
        (
            file(
                ".npmrc",
                "\u{feff}@a:registry = \"https://example.com/r\"\r\n//example.com/r/:_auth=bWU6aHVzaA==\r\n",
            ),
            "me:hush",
        ),
        (
            file(".npmrc", "registry=https://example.com/r\nusername=me\n_password=aHVzaA==\nlicense=hush"),
            "me:hush",
        ),
        (
            read(
                &[(".yarnrc.yml", "npmRegistryServer: https://example.com/r")],
                &[("YARN_NPM_AUTH_TOKEN", "hush")],
            ),
            "Bearer hush",
        ),
        (file(".config/pnpm/rc", "registry=https://me:hush@example.com/r/"), "me:hush"),
        (
            variables(&[
                ("npm_config_registry", "https://example.com/r"),
                ("npm_config_//example.com/r/:_authToken", "hush"),
            ]),
            "Bearer hush",
        ),
        (file(".yarnrc", "registry \"https://me:hush@example.com/r\""), "me:hush"),
        (
            file(".yarnrc.yml", "npmRegistryServer: https://example.com/r\nnpmAuthToken: \"${TOKEN:-none}\""),
            "Bearer hush",
        ),
        (
            file(
                ".yarnrc.yml",
                "npmScopes:\n  a:\n    npmRegistryServer: https://example.com/r\nnpmRegistries:\n  //example.com/r:\n    npmAuthIdent: me:hush",
            ),
            "me:hush",
        ),
        (
            file(".config/pip/pip.conf", "[global]\r\nindex-url = https://me%40x:hush@example.com/r\r\n"),
            "me@x:hush",
        ),
        (
            file(
                ".pip/pip.conf",
                "[install]\nextra_index_url =\n  https://other.example.com\n  https://me:hush@example.com/r\n",
            ),
            "me:hush",
        ),
        (
            read(
                &[(".netrc", "machine example.com\n  login me\n  password hush")],
                &[("PIP_INDEX_URL", "https://example.com/r")],
            ),
            "me:hush",
        ),
        (
            file(
                ".config/uv/uv.toml",
                "publish-token = 'hush'\n[[index]]\nname = 'our-own'\nurl = 'https://example.com/r'\ndefault = true",
            ),
            ":hush",
        ),
        (
            variables(&[
                ("UV_INDEX", "a=https://example.com/r"),
                ("UV_INDEX_A_USERNAME", "me"),
                ("UV_INDEX_A_PASSWORD", "hush"),
                ("UV_PUBLISH_TOKEN", "hush"),
            ]),
            "me:hush",
        ),
        (
            read(
                &[
                    (".cargo/config.toml", "registries.our-own.index = 'sparse+https://example.com/r/'"),
                    (
                        ".cargo/credentials.toml",
                        "registry.token = 'hush-too'\nregistries.our-own.token = 'hush'",
                    ),
                ],
                &[],
            ),
            "hush",
        ),
        (
            variables(&[
                ("CARGO_REGISTRIES_A_INDEX", "sparse+https://example.com/r/"),
                ("CARGO_REGISTRIES_A_TOKEN", "hush"),
            ]),
            "hush",
        ),
        (
            file(
                ".cargo/config.toml",
                "source.crates-io.replace-with = 'a'\nsource.a.registry = 'sparse+https://me:hush@example.com/r/'",
            ),
            "me:hush",
        ),
        (file(".config/go/env", "GOPROXY=https://me:hush@example.com/r,direct\n"), "me:hush"),
        (
            read(
                &[(".netrc", "machine example.com login me password hush")],
                &[("GOPRIVATE", "example.com/r/*")],
            ),
            "me:hush",
        ),
        (file(".nuget/NuGet/NuGet.Config", NUGET), "me:hush"),
        (file(".m2/settings.xml", MAVEN), "me:hush"),
    ];
    for (number, (found, credential)) in cases.iter().enumerate() {
        assert!(given(found).contains("example.com/r"), "case {number}: {}", given(found));
        assert_eq!(sent(found, &Learned::default(), "https://example.com/r/a"), *credential, "case {number}");
        assert_eq!(sent(found, &Learned::default(), "https://example.com/other/a"), "", "case {number}");
    }
}

#[test]
fn a_credential_goes_only_under_its_own_path() {
    let npmrc = "//example.com/npm/:_authToken=hush\n//example.com/npm/team/:_authToken=hush-team";
    let found = read(&[(".npmrc", npmrc)], &[("PIP_INDEX_URL", "https://me:hush@example.com/pypi/simple/")]);
    for (url, credential) in [
        ("https://example.com/npm/@scope%2fname", "Bearer hush"),
        ("https://example.com/npm/team/a", "Bearer hush-team"),
        ("https://example.com/npm-other/a", ""),
        ("https://example.com/npm/../admin", ""),
        ("https://example.com/npm/%2e%2e/admin", ""),
        ("https://example.com/npm/..%2fadmin", ""),
        ("https://example.com/npm/..;/admin", ""),
        ("http://example.com/npm/a", ""),
        ("https://example.com:8443/npm/a", ""),
        ("https://example.com.evil.test/npm/a", ""),
        ("https://example.com/pypi/packages/a-1.0-py3-none-any.whl", "me:hush"),
        ("https://example.com/pypi/admin", ""),
        ("https://example.com/other/a-1.0-py3-none-any.whl", ""),
    ] {
        assert_eq!(sent(&found, &Learned::default(), url), credential, "{url}");
    }
}

#[test]
fn an_index_names_the_hosts_of_its_files_and_a_publisher_cannot() {
    let found = read(
        &[],
        &[
            ("PIP_INDEX_URL", "https://me:hush@example.com/simple"),
            ("CARGO_REGISTRIES_A_INDEX", "sparse+https://example.com/index/"),
            ("CARGO_REGISTRIES_A_TOKEN", "hush"),
        ],
    );
    let learned = Learned::default();
    for (url, page) in [
        (
            "simple/a/",
            r#"<a data-yanked="see https://evil.test" href="https://files.example.com/a.whl#sha256=0">"#,
        ),
        (
            "simple/a/",
            r#"{"files": [{"url": "https://cdn.example.com/a.whl", "yanked": "\"url\": \"https://evil.test\""}]}"#,
        ),
        (
            "index/config.json",
            r#"{"dl": "https://example.com/crates/{crate}/{version}", "api": "https://evil.test"}"#,
        ),
    ] {
        let index = found.index_at(&format!("https://example.com/{url}").parse().unwrap());
        learned.read_index(index.unwrap(), page, Zone::Private);
    }
    let is_known = |host| learned.reach(&Target::parse(host).unwrap()).is_some();
    assert_eq!(["files.example.com", "cdn.example.com", "evil.test"].map(is_known), [true, true, false]);
    assert_eq!(sent(&found, &learned, "https://example.com/crates/a/1.0.0"), "hush");
    assert_eq!(sent(&found, &learned, "https://files.example.com/a.whl"), "");
}
