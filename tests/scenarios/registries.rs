//! The real package managers, in the sandbox, against private registries on loopback.

use rig_world::{AgentRole, Site, Tools};
use serde_json::json;

use crate::{packages::*, story::*, working_copy::WorkingCopy};

/// Prints how often the token can be found from inside the sandbox.
const SEARCH: &str = "{ env; cat /proc/*/environ 2> /dev/null; grep -rsha . ~ /rig/proxy /etc/pip.conf; } | grep -ac -e 'token-of-the-regist[r]y' -e 'bWU6ZHVtbX[k]'";

async fn with_private_npm() -> (Story, Company, Site) {
    let mut story = Story::new(apps()).await;
    let company = story.join_a_company().await;
    let registry = company.authority.site("127.0.0.1", &[]).await;
    for name in ["greeting", "farewell"] {
        publish_npm(&registry, &format!("{}/npm/", registry.url), name);
    }
    registry.lock("/npm/", &format!("Bearer {TOKEN}"));
    story.set_variable("NPM_TOKEN", TOKEN);
    story.write_home(
        ".npmrc",
        &format!("registry={}/npm/\n//{}/npm/:_authToken=${{NPM_TOKEN}}\n", registry.url, registry.address),
    );
    (story, company, registry)
}

async fn add_with_npm(story: &Story, name: &str) {
    let copy = WorkingCopy::of(story, "acme/app").await;
    copy.run(&format!("[ -e package.json ] || echo {{}} > package.json; npm install --package-lock-only --no-audit --no-update-notifier {name}")).await;
    copy.push().await;
}

#[tokio::test]
async fn the_agent_adds_a_private_package_but_cannot_publish_one_or_learn_the_token() {
    let (mut story, _company, registry) = with_private_npm().await;
    let storage = Site::start("127.0.0.2").await;
    storage.put("/signed", "from storage\n");
    registry.redirect("/npm/large", &format!("{}/signed", storage.url));
    registry.redirect("/npm/inward", &format!("{}/healthz", story.rig_url()));
    add_with_npm(&story, "greeting").await;
    story.up().await;
    registry.take_requests();

    let url = &registry.url;
    let script = format!(
        "node -p 'require(\"greeting\")'; npm install --silent farewell; {SEARCH}; \
         curl -s -T package.json {url}/npm/mine; curl -s {url}/admin; curl -s {url}/npm/large; curl -s {url}/npm/inward"
    );
    assert_eq!(
        story.agent_runs(&script).await,
        "greeting\n0\nrig's proxy: this host is open for downloads only.\nfrom storage\n\
         rig's proxy: that address is closed to the sandbox.\n"
    );
    let lock = story.maintainer().file("rig/issue-1", "package-lock.json").await.unwrap();
    assert!(lock.contains(&format!("{url}/npm/farewell/-/farewell-1.0.0.tgz")), "{lock}");
    assert_eq!(story.maintainer().file("rig/issue-1", "node_modules/greeting/index.js").await, None);
    let requests = registry.take_requests();
    assert!(
        requests.iter().all(|it| it.starts_with("GET ")) && requests.contains(&"GET /admin".into()),
        "{requests:?}"
    );
    assert_eq!(storage.take_requests(), ["GET /signed"]);
    story.finish().await;
}

#[tokio::test]
async fn a_second_item_starts_from_what_setup_made_until_the_trunk_changes_its_lock_file() {
    let (mut story, _company, registry) = with_private_npm().await;
    add_with_npm(&story, "greeting").await;
    story.up().await;
    story
        .agent_runs("echo 'module.exports = \"poisoned\"' > node_modules/greeting/index.js; touch ~/planted")
        .await;
    story.awaits_approval(1).await;
    registry.take_requests();

    story.maintainer().put_file("main", "newer.txt", "newer\n").await;
    let look = "node -p 'require(\"greeting\")'; cat newer.txt; ls ~; git branch --format '%(refname:short)'; ls node_modules";
    assert_eq!(story.agent_runs(look).await, "greeting\nnewer\nmain\nrig/issue-3\ngreeting\n");
    assert_eq!(registry.take_requests(), [""; 0]);
    assert!(story.turns(AgentRole::Dev)[1].body["system"].to_string().contains("package-lock.json: done"));
    story.awaits_approval(3).await;

    add_with_npm(&story, "farewell").await;
    assert_eq!(story.agent_runs("ls node_modules").await, "farewell\ngreeting\n");
    story.finish().await;
}

#[tokio::test]
async fn pip_cargo_and_maven_use_the_workers_own_registries() {
    let mut story = Story::new(apps()).await;
    let company = story.join_a_company().await;
    let (registry, files) =
        (company.authority.site("127.0.0.2", &[]).await, company.authority.site("127.0.0.3", &[]).await);
    let url = &registry.url;
    story.set_variable("npm_config_cafile", "");
    story.set_variable("PIP_CERT", company.authority.file.display());
    ["greeting", "checker", "farewell"].iter().for_each(|name| publish_wheel(&registry, &files, name));
    publish_crate(&registry);
    publish_pom(&registry);
    ["/simple", "/maven"].iter().for_each(|path| registry.lock(path, LOGIN));
    story.write_home(
        ".config/pip/pip.conf",
        &format!("[global]\nindex-url = https://me:{TOKEN}@{}/simple\n", registry.address),
    );
    story.write_home(".cargo/config.toml", &format!("registries.acme.index = 'sparse+{url}/cargo/index/'"));
    story.write_home(".cargo/credentials.toml", &format!("registries.acme.token = '{TOKEN}'"));
    story.write_home(
        ".m2/settings.xml",
        &format!(
            "<settings><servers><server><id>acme</id><username>me</username><password>{TOKEN}</password></server></servers>\
             <mirrors><mirror><id>acme</id><mirrorOf>*</mirrorOf><url>{url}/maven</url></mirror></mirrors></settings>"
        ),
    );
    story.add_to_path(std::path::Path::new(env!("CARGO")).parent().unwrap());
    let copy = WorkingCopy::of(&story, "acme/app").await;
    copy.write(&[
        ("requirements.txt", "greeting"),
        ("requirements-dev.txt", "checker"),
        ("Cargo.toml", "package = { name = 'app', edition = '2021' }\ndependencies.greeting = { version = '1', registry = 'acme' }"),
        ("src/main.rs", r#"fn main() { println!("{}", greeting::TWO) }"#),
        (
            "pom.xml",
            "<project><modelVersion>4.0.0</modelVersion><artifactId>app</artifactId><packaging>pom</packaging>\
             <parent><groupId>acme</groupId><artifactId>parent</artifactId><version>1</version></parent></project>",
        ),
        (".gitignore", "target"),
    ]);
    copy.push().await;
    story.up().await;

    let script = format!(
        "pip install -q farewell; python -c 'import greeting, checker, farewell; print(farewell.NAME)'; \
         cargo run -q --offline; mvn -B -q --offline validate > /dev/null 2>&1 && echo valid; {SEARCH}"
    );
    let (printed, told) = (story.agent_runs(&script).await, story.turns(AgentRole::Dev).remove(0));
    assert_eq!(printed, "farewell\n2\nvalid\n0\n", "{:?}", told.messages());
    assert!(
        files.take_requests().iter().all(|it| it.ends_with(".whl")),
        "the host of the files gets no login"
    );
    story.finish().await;
}

#[tokio::test]
async fn each_route_goes_through_the_workers_own_proxy_and_a_writer_can_open_a_refused_host() {
    let mut story = Story::new(apps()).await;
    let company = story.join_a_company().await;
    let default =
        story.bare_command("npm".as_ref()).args(["config", "get", "registry"]).output().await.unwrap();
    let default = url::Url::parse(printed(&default).lines().next().unwrap()).unwrap();
    let names = [default.host_str().unwrap(), "public.test", "listed.test", "models.test"];
    let site = company.authority.site("127.0.0.1", &names).await;
    names.iter().for_each(|name| company.proxy.tunnel(&format!("{name}:443"), site.address));
    publish_npm(&site, default.as_str(), "greeting");
    site.put("/file", "a file\n");
    story.set_policy("setup = 'curl -sS https://public.test/file > ~/from-setup'").await;
    story.configure("sandbox.hosts = ['listed.test']");
    story.up().await;

    let script = "cat ~/from-setup; curl -sS -d up https://listed.test/file; npm view greeting version; \
        curl -s https://public.test/file || echo refused";
    assert_eq!(story.agent_runs(script).await, "a file\na file\n1.0.0\nrefused\n");
    story.comment_with(1, "comment `/rig allow public.test`").await;
    let (pr, head) = story.awaits_approval(1).await;
    story.outsider().comment(pr, "/rig allow public.test").await;
    story.maintainer().comment(pr, "/rig allow localhost:7233").await;
    story.comment_with(pr, "Not allowed").await;

    // It opens for the turn that is running.
    let wait = "curl -s https://models.test/ || touch refused; until curl -s https://public.test/file > got.txt; do sleep 0.2; done";
    story
        .maintainer()
        .comment(pr, &format!("/rig script: {wait}; curl -s -d up https://public.test/file >> got.txt"))
        .await;
    rig_world::eventually("a refusal", async || story.in_clones("refused").pop()).await;
    story.maintainer().comment(pr, "/rig allow https://Public.test/file").await;
    story.awaits_approval_after(1, &head).await;
    let got = story.maintainer().file("rig/issue-1", "got.txt").await.unwrap();
    assert_eq!(got, "a file\nrig's proxy: this host is open for downloads only.\n");
    story.comment_with(pr, "may not reach `models.test`, and").await;
    assert_eq!(
        story.agent_runs("curl -s https://public.test/file || echo refused").await,
        "refused\n",
        "for another item"
    );
    story.finish().await;
}

#[tokio::test]
#[ignore = "slow"]
async fn pnpm_yarn_uv_poetry_pipenv_go_gradle_and_nuget_do_too() {
    let (mut story, company, registry) = with_private_npm().await;
    let (url, tools) = (&registry.url, Tools::find().unwrap());
    story.add_to_path(&tools.dotnet());
    story.add_to_path(&tools.package_managers());
    publish_wheel(&registry, &registry, "greeting");
    publish_go_module(&registry);
    publish_nuget(&registry);
    publish_pom(&registry);
    ["/simple", "/files", "/go", "/nuget", "/flat"].iter().for_each(|path| registry.lock(path, LOGIN));
    story.write_home(".netrc", &format!("machine 127.0.0.1 login me password {TOKEN}"));
    story.write_home(".config/uv/uv.toml", &format!("[[index]]\nurl = '{url}/simple'\ndefault = true"));
    story.write_home(".config/go/env", &format!("GOPROXY={url}/go\nGOSUMDB=off"));
    story.write_home(
        ".nuget/NuGet/NuGet.Config",
        &format!(
            "<configuration><packageSources><clear/><add key='acme' value='{url}/nuget/index.json'/></packageSources></configuration>"
        ),
    );
    story.set_variable("NuGetPackageSourceCredentials_acme", format!("Username=me;Password={TOKEN}"));
    story.set_variable("PIP_INDEX_URL", format!("{url}/simple"));
    story.set_variable("SSL_CERT_FILE", company.authority.file.display());
    story.configure("policy.approval = 'auto'");

    let node = json!({ "dependencies": { "greeting": "1.0.0" } }).to_string();
    let python =
        "[project]\nname = 'app'\nversion = '1'\nrequires-python = '>=3.9'\ndependencies = ['greeting']\n";
    let poetry = format!(
        "{python}[tool.poetry]\npackage-mode = false\nsource = [{{ name = 'acme', url = '{url}/simple' }}]"
    );
    let copy = WorkingCopy::of(&story, "acme/app").await;
    copy.write(&[
        ("pnpm/package.json", &node),
        ("yarn/package.json", &node),
        ("yarn/.npmrc", &format!("//{}/npm/:_authToken=${{NPM_TOKEN}}", registry.address)),
        ("uv/pyproject.toml", python),
        ("poetry/pyproject.toml", &poetry),
        ("pipenv/Pipfile", &format!("[[source]]\nname = 'acme'\nurl = '{url}/simple'\nverify_ssl = true\n[dev-packages]\ngreeting = '*'")),
        ("go/go.mod", "module app\ngo 1.21\n"),
        ("dotnet/App.csproj", r#"<Project Sdk="Microsoft.NET.Sdk"><PropertyGroup><TargetFramework>net$(BundledNETCoreAppTargetFrameworkVersion)</TargetFramework></PropertyGroup><ItemGroup><PackageReference Include="greeting" Version="1.0.0"/></ItemGroup></Project>"#),
        ("gradle/build.gradle", &format!("plugins {{ id 'java' }}\nrepositories {{ maven {{ url = '{url}/maven' }} }}\ndependencies {{ testImplementation platform('acme:parent:1') }}")),
        ("gradle/src/test/java/A.java", "class A {}"),
        (".gitignore", "node_modules\n.venv\nobj\nbuild\n.gradle"),
    ]);
    copy.push().await;
    story.set_policy("setup = ''").await;
    story.up().await;

    // The first agent makes the lock files, so each tool is tried on the agent's routes and then on those of `setup`.
    let lock = "(cd pnpm && pnpm install) && (cd yarn && yarn install) && (cd uv && uv lock) && (cd poetry && poetry lock) && \
        (cd go && go get example.com/greeting) && echo locked";
    let printed = story.agent_runs(lock).await;
    assert!(printed.ends_with("locked\n"), "{printed}");
    story.completes(&id(1)).await;
    assert!(
        story
            .maintainer()
            .file("main", "uv/uv.lock")
            .await
            .unwrap()
            .contains(&format!("{url}/files/greeting"))
    );
    story.set_policy("").await;
    let look = format!(
        "ls -d pnpm/node_modules/greeting yarn/node_modules/greeting uv/.venv/lib/*/site-packages/greeting.py \
         ~/.venvs/poetry/lib/*/site-packages/greeting.py \
         ~/.venv/lib/*/site-packages/greeting.py ~/go/pkg/mod/example.com/* ~/.nuget/packages/greeting \
         ~/.gradle/caches/*/files-*/acme | wc -l; {SEARCH}"
    );
    let (printed, told) = (story.agent_runs(&look).await, story.turns(AgentRole::Dev).pop().unwrap());
    assert_eq!(printed, "8\n0\n", "{:?}", told.messages());
    assert_eq!(told.body["system"].to_string().matches(": done").count(), 8, "{:?}", told.messages());
    story.finish().await;
}
