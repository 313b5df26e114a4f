use secrecy::ExposeSecret;

use super::*;

fn load(file: &str, variables: &[(&str, &str)]) -> (anyhow::Result<Config>, tempfile::TempDir) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("rig.toml"), file).unwrap();
    let environment = variables.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
    (Config::load(Some(&folder.path().join("rig.toml")), environment), folder)
}

fn error(file: &str) -> String {
    load(file, &[]).0.unwrap_err().root_cause().to_string()
}

#[test]
fn a_file_saved_on_windows_reads_like_a_clean_one() {
    let file = "\u{feff}repos = ['Acme/App']\r\n[repo.'ACME/app'.policy]\r\nci = 'none'\r\n[discord]\r\ntasks_channel = 12\r\n";
    let config = load(file, &[]).0.unwrap();
    assert_eq!(config.repos[0].as_str(), "acme/app");
    assert_eq!(config.policy_defaults(&config.repos[0])["ci"].as_str(), Some("none"));
    assert_eq!(config.discord.tasks_channel.as_deref(), Some("12"));
}

#[test]
fn the_environment_sets_any_key() {
    let variables = [
        ("RIG_TEMPORAL__ADDRESS", "temporal:7233"),
        ("RIG_WORKER__SLOTS", "7"),
        ("RIG_POLICY__APPROVAL", "auto"),
        ("RIG_REPOS", "a/b, c/d"),
        ("RIG_PORT", "tcp://a-service-called-rig:80"),
    ];
    let config = load("[temporal]\naddress = 'other:1'\nnamespace = 'kept'", &variables).0.unwrap();
    assert_eq!(
        (config.temporal.address.as_deref(), config.temporal.namespace.as_deref()),
        (Some("temporal:7233"), Some("kept"))
    );
    assert_eq!((config.worker.slots.get(), config.repos.len()), (7, 2));
    assert_eq!(config.policy["approval"].as_str(), Some("auto"));
}

#[test]
fn mistakes_are_named_with_their_cure() {
    assert_eq!(
        error("[temporal]\nadress = 'x'"),
        "unknown key `adress`; the nearest known key is `address` (in `temporal`)"
    );
    assert_eq!(
        error("[github]\ntoken = 'secret'"),
        "unknown key `token`; the nearest known key is `token_file` (in `github`)"
    );
    assert_eq!(error("[policy]\nbudget = 5"), "unknown key `budget`; the nearest known key is `budget_usd`");
    assert_eq!(error("repos = ['app']"), "`app` is not a repository; write it as owner/name (in `repos`)");
    assert!(error("[timing]\npoll = 5").starts_with("expected a duration"));
    assert!(error("[github.apps.review]\nid = 1\nkey_file = 'k'").starts_with("`github.apps` has no `dev`"));
}

#[test]
fn a_secret_comes_from_its_file_before_the_environment() {
    let (config, folder) =
        load("[github]\ntoken_file = 'token'", &[("GITHUB_TOKEN", "from-env"), ("DISCORD_TOKEN", "bot\n")]);
    let config = config.unwrap();
    std::fs::write(folder.path().join("token"), "\u{feff}from-file\r\n").unwrap();
    assert_eq!(config.github_token().unwrap()().expose_secret(), "from-file");
    assert_eq!(config.discord_token().unwrap().expose_secret(), "bot");
    assert!(!format!("{config:?}").contains("from-env"));
}

#[test]
fn a_secret_whose_file_is_replaced_is_read_again_and_masked() {
    let (config, folder) = load("[agent]\nbase_url = 'https://example.com'\nauth_token_file = 'token'", &[]);
    let (config, file) = (config.unwrap(), folder.path().join("token"));
    std::fs::write(&file, "the-first-secret").unwrap();
    let (ModelSecret::Bearer(current), mask) = (config.model_secret().unwrap(), config.mask()) else {
        panic!("not the gateway's")
    };
    for (written, expected) in [("", "the-first-secret"), ("the-second-secret\n", "the-second-secret")] {
        std::fs::write(&file, written).unwrap();
        assert_eq!(current().expose_secret(), expected);
    }
    assert_eq!(mask.text("the-first-secret the-second-secret"), "[secret] [secret]");
}

#[test]
fn the_settings_in_force_have_every_source_and_no_secret_and_load_again() {
    let file = "repos = ['acme/app']\nagent.base_url = 'https://me:hunter2@example.com'\npolicy.budget_usd = 5\n\
                agent.dev.mcp = { a.url = 'https://example.com/hunter2', b.command = ['wiki', '--token', 'hunter2'] }\n\
             sandbox = { memory = '4GB', env = { NPM_TOKEN = 'short', CI = 'true' } }";
    let in_force = load(file, &[("RIG_TIMING__POLL", "5s")]).0.unwrap().in_force().unwrap().to_string();
    for line in [
        "budget_usd = 5.0",
        "max_repairs = 3",
        "poll = \"5s\"",
        "worker_lost = \"1m\"",
        "CI = \"true\"",
        "NPM_TOKEN = \"[secret]\"",
    ] {
        assert!(in_force.lines().any(|it| it == line), "{line} in {in_force}");
    }
    assert!(!in_force.contains("hunter2"));
    load(&in_force, &[]).0.unwrap();
}

#[test]
fn the_other_urls_follow_from_the_apis() {
    for (api, graphql, git) in [
        ("https://api.github.com", "https://api.github.com/graphql", "https://github.com/"),
        (
            "https://git.example.com/api/v3/",
            "https://git.example.com/api/graphql",
            "https://git.example.com/",
        ),
    ] {
        let github = load(&format!("github.api_url = '{api}'"), &[]).0.unwrap().github;
        assert_eq!((github.graphql_url().as_str(), github.git_url().as_str()), (graphql, git));
    }
}

#[test]
fn a_cap_is_a_size_as_people_write_it() {
    let memory = |typed: &str| {
        let sandbox: Result<crate::Sandbox, _> = toml::from_str(&format!("memory = {typed}"));
        sandbox.map(|it| it.memory.unwrap().0).map_err(|error| error.message().to_owned())
    };
    for (typed, bytes) in [("'4GB'", 4_000_000_000), ("' 1.5 gb'", 1_500_000_000), ("'512Mi'", 512 << 20)] {
        assert_eq!(memory(typed), Ok(bytes), "{typed}");
    }
    for typed in ["4", "'4'", "'lots'", "'-1GB'"] {
        assert_eq!(
            memory(typed),
            Err(r#"`memory` must be a size such as "4GB" or "500MB""#.into()),
            "{typed}"
        );
    }
}

#[test]
fn the_sandbox_is_off_only_where_that_is_written_and_a_repo_adds_to_its_grants() {
    assert!(load("sandbox = 'off'", &[]).0.unwrap().sandbox.is_off);
    let file = "[sandbox]\nhosts = ['*.example.com']\n[repo.'a/b'.sandbox]\nhosts = ['10.0.0.7:4873']\nread = ['sdk']";
    let (config, folder) = load(file, &[]);
    let config = config.unwrap();
    let grants = config.grants(Some(&"A/B".parse().unwrap()));
    assert_eq!(
        (grants.hosts.join(" "), grants.read),
        ("*.example.com 10.0.0.7:4873".into(), vec![folder.path().join("sdk")])
    );
    assert!(!config.sandbox.is_off && config.grants(None).read.is_empty());
    assert!(error("sandbox = false").starts_with("expected \"off\""));
    assert!(error("[sandbox]\nhost = []").contains("the nearest known key is `hosts`"));
}

#[test]
fn no_list_of_hosts_opens_this_machine_and_no_token_travels_in_the_clear() {
    for host in
        ["localhost:4873", "LOCALHOST", "127.0.0.1:80", "127.1", "127.0.0.2", "0.0.0.0:7233", "[::1]:80"]
    {
        assert!(
            error(&format!("sandbox.hosts = ['{host}']")).contains("would open this machine's"),
            "{host}"
        );
    }
    for host in ["*", "https://example.com", "a b", ""] {
        assert!(error(&format!("sandbox.hosts = ['{host}']")).contains("is not a host"), "{host}");
    }
    assert!(error("api.listen = '0.0.0.0:7281'").contains("needs TLS"));
    assert!(error("api.url = 'http://conductor:7281'").contains("https://"));
}
