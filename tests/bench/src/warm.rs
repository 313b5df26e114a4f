//! A first and a later workspace of a project with real dependencies, from the registries that this machine uses.

use rig_world::{Options, eventually};

use crate::{Figure, median, rig::Rig};

const PROJECTS: [(&str, &str, &str); 3] = [
    ("one npm package", "package.json", r#"{ "dependencies": { "ms": "2.1.3" } }"#),
    (
        "ESLint, Jest, TypeScript and webpack",
        "package.json",
        r#"{ "devDependencies": { "eslint": "9.30.0", "jest": "29.7.0", "typescript": "5.8.3", "webpack": "5.99.9" } }"#,
    ),
    ("Django, pandas and pytest", "requirements.txt", "django==5.2\npandas==2.2.3\npytest==8.3.5\n"),
];

pub async fn measure() -> Vec<Figure> {
    let mut figures = Vec::new();
    for (name, file, text) in PROJECTS {
        let rig = Rig::up(Options::default(), "").await;
        rig.maintainer().put_file("main", file, text).await;
        let (first, mut later) = (rig.time_a_workspace().await, Vec::new());
        // This one has to wait for its copy to be made.
        let at_once = rig.time_a_workspace().await;
        for _ in 0..3 {
            eventually("a spare copy", async || rig.files_under("spare").pop()).await;
            later.push(rig.time_a_workspace().await);
        }
        rig.stop().await;
        figures.extend([
            Figure::new(format!("The first workspace with {name}"), first, "s"),
            Figure::new("A second, asked for at once", at_once, "s").at_most(first / 5.0),
            Figure::new("A later one, median", median(&later), "s").at_most(first / 5.0),
        ]);
    }
    figures
}
