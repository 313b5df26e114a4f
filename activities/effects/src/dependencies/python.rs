//! The steps for Python, where a project may list its dependencies in any of half a dozen ways.
//!
//! All but uv install into the home folder, where no formatter or linter of the project's comes across them.

use toml::{Table, Value};

use super::{
    Step,
    plan::{Files, Plan, is_aside, is_named, quote, step},
};

/// The extras, groups and requirements files that working on a project needs.
const FOR_DEVELOPMENT: [&str; 7] = ["dev", "develop", "development", "lint", "test", "testing", "tests"];
const FOR_RUNNING: [&str; 6] = ["", "base", "common", "main", "prod", "production"];
const LOCKS: [&str; 3] = ["uv.lock", "poetry.lock", "Pipfile.lock"];
const MANIFESTS: [&str; 4] = ["Pipfile", "pyproject.toml", "setup.py", "setup.cfg"];

pub(super) fn add(plan: &mut Plan, files: &Files) {
    let (mut has_top, mut is_locked, mut is_first) = (false, true, true);
    for folder in files.folders() {
        let steps = steps_in(folder, files, is_first);
        let has_lock = LOCKS.iter().any(|name| files.ids.contains_key(&format!("{folder}{name}")));
        if !steps.is_empty() && (has_lock || !(has_top || is_aside(folder))) {
            (has_top, is_locked) = (has_top || folder.is_empty(), is_locked && has_lock);
            is_first = false;
            plan.steps.extend(steps);
        }
    }
    plan.depend_on(files, |path| {
        let is_one_of = |names: &[&str]| names.iter().any(|name| is_named(path, name));
        is_one_of(&LOCKS) || (!is_locked && (is_one_of(&MANIFESTS) || is_a_list(path)))
    });
}

pub(super) fn is_a_list(path: &str) -> bool {
    path.ends_with(".txt") && (path.contains("requirements") || path.contains("constraints"))
}

/// A `setup` may use the worker's own packages, or install with `--user`.
pub(super) fn environment_for_setup() -> Step {
    step("a Python environment", "", "python3", "python3 -m venv --system-site-packages ~/.venv")
}

/// Only a repo's first project has the shared environment, since another may pin other versions.
fn steps_in(folder: &str, files: &Files, is_shared: bool) -> Vec<Step> {
    let has = |name: &str| files.ids.contains_key(&format!("{folder}{name}"));
    let environment = if is_shared {
        "~/.venv".into()
    } else {
        format!("~/.venvs/{}", quote(folder.trim_end_matches('/')))
    };
    let with = |name: &str, tool: &str, command: String| {
        if tool == "uv" {
            return step(&format!("{folder}{name}"), folder, tool, &command);
        }
        let place = if is_shared { String::new() } else { format!(", into {environment}") };
        let enter = format!(
            "[ -x {environment}/bin/python ] || python3 -m venv {environment}\n. {environment}/bin/activate"
        );
        step(&format!("{folder}{name}{place}"), folder, tool, &format!("{enter}\n{command}"))
    };
    let text = files.texts.get(&format!("{folder}pyproject.toml"));
    let project = Value::from(
        text.and_then(|it| it.trim_start_matches('\u{feff}').parse::<Table>().ok()).unwrap_or_default(),
    );
    let (extras, groups) = (at(&project, "project.optional-dependencies"), at(&project, "dependency-groups"));
    let flags = |flag: &str, table: Option<&Value>| -> String {
        for_development(table).map(|(name, _)| format!(" {flag} {name}")).collect()
    };
    if has("uv.lock") {
        return vec![with(
            "uv.lock",
            "uv",
            format!("uv sync --frozen{}{}", flags("--extra", extras), flags("--group", groups)),
        )];
    }
    if has("poetry.lock") {
        let extras = flags("--extras", extras.or(at(&project, "tool.poetry.extras")));
        return vec![with("poetry.lock", "poetry", format!("poetry install --no-interaction{extras}"))];
    }
    for (name, command) in
        [("Pipfile.lock", "pipenv sync --dev"), ("Pipfile", "pipenv install --dev --skip-lock")]
    {
        if has(name) {
            return vec![with(name, "pipenv", command.into())];
        }
    }

    let pip =
        |name: &str, arguments: String| with(name, "python3", format!("pip install --quiet {arguments}"));
    let mut steps: Vec<_> =
        requirements_files(folder, files).iter().map(|it| pip(it, format!("-r {}", quote(it)))).collect();
    let mut wanted: Vec<_> =
        for_development(groups).flat_map(|(_, list)| requirements(list, groups, 0)).collect();
    let of_poetry =
        for_development(at(&project, "tool.poetry.group")).filter_map(|(_, it)| it.get("dependencies"));
    let of_poetry = of_poetry.chain(at(&project, "tool.poetry.dev-dependencies")).filter_map(Value::as_table);
    wanted.extend(of_poetry.flat_map(|table| table.keys().map(String::as_str)));
    // pip passes over an extra that the package does not have.
    let editable = format!(".[{}]", FOR_DEVELOPMENT.join(","));
    if has("setup.py") || project.get("build-system").is_some() {
        wanted.extend(["-e", &editable]);
    } else {
        // An application that is not a package may not be installable at all.
        let lists =
            at(&project, "project.dependencies").into_iter().chain(for_development(extras).map(|it| it.1));
        wanted.extend(lists.flat_map(|list| requirements(list, None, 0)));
    }
    if !wanted.is_empty() {
        let arguments: Vec<_> = wanted.into_iter().map(quote).collect();
        steps.push(pip(if has("setup.py") { "setup.py" } else { "pyproject.toml" }, arguments.join(" ")));
    }
    steps
}

/// Relative to the folder. Those for running come first, since the others often only add to them.
fn requirements_files(folder: &str, files: &Files) -> Vec<String> {
    let mut found = Vec::new();
    for below in ["", "requirements/", "test/", "tests/"] {
        for path in files.within(&format!("{folder}{below}")).map(|path| &path[folder.len()..]) {
            let Some(stem) =
                path[below.len()..].strip_suffix(".txt").filter(|_| path.contains("requirements"))
            else {
                continue;
            };
            let purpose = stem.replace("requirements", "");
            let purpose = purpose.trim_matches(['-', '_', '.']);
            if FOR_RUNNING.contains(&purpose) || FOR_DEVELOPMENT.contains(&purpose) {
                found.push((FOR_DEVELOPMENT.contains(&purpose), path.to_owned()));
            }
        }
    }
    found.sort();
    found.into_iter().map(|(_, path)| path).collect()
}

fn at<'a>(value: &'a Value, path: &str) -> Option<&'a Value> {
    path.split('.').try_fold(value, |value, key| value.get(key))
}

fn for_development(table: Option<&Value>) -> impl Iterator<Item = (&'static str, &Value)> {
    FOR_DEVELOPMENT.into_iter().filter_map(move |name| Some((name, table?.get(name)?)))
}

/// A dependency group may include others, and by mistake itself.
fn requirements<'a>(list: &'a Value, groups: Option<&'a Value>, depth: u8) -> Vec<&'a str> {
    let included = |entry: &Value| groups?.get(entry.get("include-group")?.as_str()?).filter(|_| depth < 3);
    let expand = |entry: &'a Value| match included(entry) {
        Some(list) => requirements(list, groups, depth + 1),
        None => entry.as_str().into_iter().collect(),
    };
    list.as_array().into_iter().flatten().flat_map(expand).collect()
}
