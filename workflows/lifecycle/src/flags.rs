//! What in a change deserves a look before it is approved. These go by names and patterns, so they only point.

use std::{collections::BTreeSet, sync::LazyLock};

use regex::Regex;

use crate::{facts::ChangedFile, gate::is_same_change, settings::policy::Policy};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flag {
    NewDependency,
    DeletedTest,
    SkippedTest,
    Migration,
    ProtectedPath,
}

/// The pattern of a manifest's path, and that of a line in it that names a dependency.
const MANIFESTS: [(&str, &str); 10] = [
    (
        r"(package|composer)\.json",
        r#"^\s*"([^"]+)":\s*"(?:[~^<>=v]*\d|\*|latest|dev-|(?:workspace|npm|github|git\+\w+|file|catalog):)"#,
    ),
    (
        r"Cargo\.toml",
        r#"^(?:\[.*dependencies\.([\w-]+)\]|([\w-]+)(?:\.workspace\s*=|\s*=\s*(?:\{|"[~^=<>]*[\d*])))"#,
    ),
    (r"go\.mod", r"^\s*(?:require\s+)?(\S+\.\S+)\s+v\d[^/]*$"),
    (r"[^/]*requirements[^/]*\.(txt|in)|requirements/[^/]+\.txt", r"^([A-Za-z][\w.-]*)"),
    (
        r"pyproject\.toml|Pipfile",
        r#"^\s*"([A-Za-z][\w.-]*)(?:\[.*\])?\s*(?:[<>=~!;][^"]*)?",?\s*$|^([\w.-]+)\s*=\s*"[~^*]"#,
    ),
    (r"Gemfile|Podfile", r#"^\s*(?:gem|pod)\s+['"]([^'"]+)"#),
    (r"pom\.xml", r"<artifactId>([^<]+)"),
    (r"[^/]+\.gradle(\.kts)?", r#"['"]([\w.-]+:[\w.-]+):[^'"]+['"]"#),
    (r"[^/]+\.([cf]sproj|props)", r#"<Package(?:Reference|Version)\s+Include="([^"]+)"#),
    (r"Package\.swift", r#"\.package\(.*url:\s*"([^"]+)"#),
];
/// A manifest's own keys, which look like dependencies.
const NO_DEPENDENCIES: [&str; 12] = [
    "edition",
    "license",
    "node",
    "npm",
    "opt-level",
    "php",
    "publish",
    "python",
    "repository",
    "resolver",
    "rust-version",
    "version",
];
const TEST_FILE: &str =
    r"(^|/)(tests?|__tests__|spec|Tests)/|(^|/)test_[^/]+$|[._](test|spec|tests)\.\w+$|Tests?\.\w+$";
const TEST: &str = r#"^\s*(?:(?:async\s+)?def\s+test|func\s+[tT]est|(?:it|test)(?:\.\w+)?\s*\(?\s*['"`]|#\[(?:\w+::)?test\b|@Test\b|\[(?:Fact|Theory|Test|TestMethod)\b)"#;
const SKIP: &str = r#"#\[ignore|\b(?:it|test|describe)\.(?:skip|only|todo)\b|\bx(?:it|describe|test)\s*[('"]|\bmark\.(?:skip|xfail)|\b(?:pytest|unittest)\.skip|\bskipTest\(|\bt\.Skip|@(?:Disabled|Ignore)\b|\bXCTSkip|\[Ignore\b|\bSkip\s*=\s*""#;
const MIGRATION: &str =
    r"(?i)(^|/)(migrations?|migrate|alembic/versions|changelog/db)/|(^|/)V\d[\d_.]*__[^/]+\.sql$";

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}

/// Each flag comes with the dependencies or the paths that it is about.
pub fn of(files: &[ChangedFile], policy: &Policy) -> Vec<(Flag, Vec<String>)> {
    static PATTERNS: LazyLock<[Regex; 4]> = LazyLock::new(|| [TEST_FILE, TEST, SKIP, MIGRATION].map(pattern));
    let [test_file, test, skip, migration] = &*PATTERNS;
    let paths = |is_it: &dyn Fn(&ChangedFile) -> bool| {
        files.iter().filter(|it| is_it(it)).map(|it| it.path.clone()).collect()
    };
    let count = |file: &ChangedFile, sign, pattern: &Regex| {
        file.lines(sign).filter(|line| pattern.is_match(line)).count()
    };
    let loses_a_test = |it: &ChangedFile| {
        (it.status == "removed" && test_file.is_match(&it.path))
            || count(it, '-', test) > count(it, '+', test)
    };
    let is_protected =
        |it: &ChangedFile| [&it.path].into_iter().chain(&it.old_path).any(|path| policy.protects(path));
    let all: [(Flag, Vec<String>); 5] = [
        (Flag::NewDependency, new_dependencies(files)),
        (Flag::DeletedTest, paths(&loses_a_test)),
        (Flag::SkippedTest, paths(&|it| count(it, '+', skip) > count(it, '-', skip))),
        (Flag::Migration, paths(&|it| migration.is_match(&it.path))),
        (Flag::ProtectedPath, paths(&is_protected)),
    ];
    all.into_iter().filter(|(_, names)| !names.is_empty()).collect()
}

fn new_dependencies(files: &[ChangedFile]) -> Vec<String> {
    static PATTERNS: LazyLock<[(Regex, Regex); 10]> =
        LazyLock::new(|| MANIFESTS.map(|(path, line)| (pattern(&format!("(^|/)({path})$")), pattern(line))));
    let mut added = BTreeSet::new();
    for file in files {
        let Some((_, line)) = PATTERNS.iter().find(|(path, _)| path.is_match(&file.path)) else { continue };
        let name = |text| Some(line.captures(text)?.iter().skip(1).flatten().next()?.as_str());
        let names = |sign| file.lines(sign).filter_map(name).collect::<BTreeSet<_>>();
        added.extend(&names('+') - &names('-'));
    }
    added.into_iter().filter(|name| !NO_DEPENDENCIES.contains(name)).map(String::from).collect()
}

/// The paths whose part in a PR's own diff is not what it was.
pub fn changed_since(before: &[ChangedFile], now: &[ChangedFile]) -> BTreeSet<String> {
    let part = |files: &[ChangedFile], path: &str| {
        files.iter().filter(|it| it.path == path).map(ChangedFile::as_change).collect::<Vec<_>>()
    };
    let paths = before.iter().chain(now).map(|it| &it.path);
    paths.filter(|path| !is_same_change(&part(before, path), &part(now, path))).cloned().collect()
}

#[cfg(test)]
mod tests {
    use super::{Flag::*, *};

    fn file(path: &str, patch: &str) -> ChangedFile {
        let status = if patch.is_empty() { "removed" } else { "modified" }.into();
        ChangedFile { path: path.into(), status, patch: Some(patch.into()), ..ChangedFile::default() }
    }

    #[test]
    fn a_dependency_is_flagged_when_it_is_new_and_not_when_its_version_changes() {
        for (path, patch, new) in [
            (
                "web/package.json",
                "-  \"react\": \"^18.0.0\"\n+  \"react\": \"^19.0.0\",\n+  \"@scope/pad\": \"~1.3.0\"\n+  \"test\": \"jest\",\n+  \"version\": \"1.2.0\",",
                "@scope/pad",
            ),
            (
                "Cargo.toml",
                "+version = \"0.2.0\"\n+name = \"app\"\n+jiff = { version = \"1\" }\n+hex.workspace = true\n+[dev-dependencies.insta]",
                "hex insta jiff",
            ),
            (
                "go.mod",
                "+go 1.24\n+\texample.com/pad v1.2.3\n+\texample.com/deep v0.1.0 // indirect",
                "example.com/pad",
            ),
            ("requirements-dev.txt", "-flask==2.0\n+flask==3.0\n+# tools\n+ruff", "ruff"),
            (
                "pyproject.toml",
                "+  \"httpx[http2]>=0.27\",\n+description = \"An app\"\n+rich = \"^13\"",
                "httpx rich",
            ),
            ("Gemfile", "+gem 'rack', '~> 3'", "rack"),
            ("pom.xml", "+      <artifactId>guava</artifactId>", "guava"),
            ("app/build.gradle.kts", "+    implementation(\"com.acme:pad:1.0\")", "com.acme:pad"),
            ("App/App.csproj", "+    <PackageReference Include=\"Polly\" Version=\"8\" />", "Polly"),
            (
                "Package.swift",
                "+  .package(url: \"https://example.com/pad\", from: \"1.0.0\"),",
                "https://example.com/pad",
            ),
            ("docs/package.json.md", "+  \"pad\": \"1.0.0\"", ""),
        ] {
            assert_eq!(new_dependencies(&[file(path, patch)]).join(" "), new, "{path}");
        }
    }

    #[test]
    fn lost_tests_migrations_and_protected_paths_are_flagged() {
        for (path, patch, flag) in [
            ("tests/test_a.py", "", Some(DeletedTest)),
            ("src/old.py", "", None),
            ("src/a.rs", "-    #[tokio::test]\n-    async fn adds() {}", Some(DeletedTest)),
            ("a.test.ts", "-  it('adds', () => {\n+  it('sums', () => {", None),
            ("a.test.ts", "-  it('adds', () => {\n+  it.skip('adds', () => {", Some(SkippedTest)),
            ("tests/test_a.py", "+@pytest.mark.xfail", Some(SkippedTest)),
            ("a_test.go", "+\tt.Skip(\"slow\")", Some(SkippedTest)),
            ("src/a.rs", "+    let rest = all.skip(1); exit(1)", None),
            ("db/migrate/2030_add.rb", "+x", Some(Migration)),
            ("sql/V2__add.sql", "+x", Some(Migration)),
            ("docs/CLAUDE.md", "+x", Some(ProtectedPath)),
        ] {
            let expected = Vec::from_iter(flag.map(|flag| (flag, vec![path.to_owned()])));
            assert_eq!(of(&[file(path, patch)], &Policy::default()), expected, "{path}: {patch}");
        }
    }

    #[test]
    fn only_a_change_of_the_prs_own_lines_is_news() {
        let before = [file("moved", "@@ -1 +1 @@\n+a"), file("edited", "+a"), file("dropped", "+a")];
        let now = [file("moved", "@@ -9 +9 @@\n+a"), file("edited", "+b"), file("new", "+a")];
        assert_eq!(Vec::from_iter(changed_since(&before, &now)), ["dropped", "edited", "new"]);
    }
}
