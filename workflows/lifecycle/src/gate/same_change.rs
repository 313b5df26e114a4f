//! Whether two heads make the same change, so that an approval of one holds for the other.

/// One file of a PR's diff, as GitHub gives it.
#[derive(Clone, Debug)]
pub struct FileChange {
    pub path: String,
    pub old_path: Option<String>,
    pub status: String,
    pub blob: Option<String>,
    /// As git writes it, such as `100755`. A diff of GitHub's does not show it, and a deleted file has none.
    pub mode: Option<String>,
    /// GitHub gives no patch for a large or binary file.
    pub patch: Option<String>,
}

/// Line numbers may shift when the base changes the same file. Nothing else may differ, not even the context.
pub fn is_same_change(before: &[FileChange], after: &[FileChange]) -> bool {
    fn lines(patch: &str) -> Vec<&str> {
        patch.split('\n').map(|line| if line.starts_with("@@") { "@@" } else { line }).collect()
    }
    let is_same = |(a, b): (&FileChange, &FileChange)| {
        (&a.path, &a.old_path, &a.status, &a.mode) == (&b.path, &b.old_path, &b.status, &b.mode)
            && match (&a.patch, &b.patch) {
                (Some(a), Some(b)) => lines(a) == lines(b),
                _ => a.blob.is_some() && a.blob == b.blob,
            }
    };
    before.len() == after.len() && before.iter().zip(after).all(is_same)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(blob: &str, patch: Option<&str>) -> FileChange {
        FileChange {
            mode: Some("100644".into()),
            path: "a".into(),
            old_path: None,
            status: "modified".into(),
            blob: Some(blob.into()),
            patch: patch.map(Into::into),
        }
    }

    #[test]
    fn only_line_numbers_may_differ() {
        let approved = [file("1", Some("@@ -1 +1,2 @@\n kept\n+added"))];
        assert!(is_same_change(&approved, &[file("2", Some("@@ -7 +7,2 @@ fn main\n kept\n+added"))]));
        assert!(!is_same_change(&approved, &[file("2", Some("@@ -1 +1,2 @@\n kept\n+added too"))]));
        assert!(!is_same_change(&approved, &[file("2", Some("@@ -1 +1,2 @@\n other\n+added"))]));
        assert!(!is_same_change(&approved, &[approved[0].clone(), file("3", None)]));
        assert!(is_same_change(&[file("1", None)], &[file("1", None)]));
        assert!(!is_same_change(&[file("1", None)], &[file("2", None)]));
    }

    #[test]
    fn a_file_that_has_become_executable_is_another_change() {
        let before = file("1", Some("+a"));
        let after = FileChange { mode: Some("100755".into()), ..before.clone() };
        assert!(!is_same_change(&[before], &[after]));
    }
}
