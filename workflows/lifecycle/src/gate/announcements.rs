//! Which commit a person meant, when their command names none.

use jiff::{SignedDuration, Timestamp};

use crate::names::Sha;

/// An announcement is a comment in which rig named a head. Comment id 0 stands for the opening of the PR.
#[derive(Clone, Debug)]
pub struct Announcement {
    pub comment: u64,
    pub at: Timestamp,
    pub head: Sha,
}

/// The announcements are ordered oldest first.
#[derive(Clone, Debug, Default)]
pub struct Announcements(pub Vec<Announcement>);

impl Announcements {
    /// The last head that rig had announced when a comment was written. It is unclear if that head
    /// replaced another less than `notice` before: the person may still have had the old one on screen.
    pub fn head_meant(&self, comment: u64, at: Timestamp, notice: SignedDuration) -> Option<Sha> {
        let earlier: Vec<_> = self.0.iter().filter(|it| it.comment < comment && it.at <= at).collect();
        let head = &earlier.last()?.head;
        let replaced = earlier.iter().rposition(|it| it.head != *head);
        // GitHub's times are whole seconds.
        let too_new =
            replaced.is_some_and(|old| at.duration_since(earlier[old + 1].at).as_secs() < notice.as_secs());
        (!too_new).then(|| head.clone())
    }

    /// Whether digits typed in a comment name `head`. The agent can make a commit whose id begins as it likes,
    /// so a short id names one of its commits only if rig had shown that commit, and none other like it.
    pub fn is_named(&self, head: &Sha, is_agents: bool, typed: &str, comment: u64, at: Timestamp) -> bool {
        let was_shown = self.0.iter().any(|it| it.head == *head && it.comment < comment && it.at <= at);
        let has_a_twin = self.0.iter().any(|it| it.head != *head && it.head.is_named_by(typed));
        head.is_named_by(typed)
            && (typed.len() == head.as_str().len() || (!has_a_twin && (was_shown || !is_agents)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_binds_to_what_its_author_could_have_seen() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let (a, b): (Sha, Sha) = ("a".repeat(40).parse().unwrap(), "b".repeat(40).parse().unwrap());
        let announcements = Announcements(vec![
            Announcement { comment: 0, at: at(100), head: a.clone() },
            Announcement { comment: 10, at: at(200), head: b.clone() },
            Announcement { comment: 20, at: at(300), head: b.clone() },
        ]);
        let meant =
            |comment, second| announcements.head_meant(comment, at(second), SignedDuration::from_secs(30));
        assert_eq!(meant(1, 99), None, "before the PR was opened");
        assert_eq!(meant(2, 100), Some(a.clone()), "the first head replaced none");
        assert_eq!(meant(9, 200), Some(a), "in the same second as the push, but before it");
        assert_eq!(meant(11, 229), None, "moments after the push");
        assert_eq!(meant(12, 230), Some(b.clone()));
        assert_eq!(meant(21, 300), Some(b), "a second mention of the same head is no news");
    }

    #[test]
    fn a_short_id_names_no_commit_that_the_agent_made_to_match_it() {
        let (at, short) = (Timestamp::UNIX_EPOCH, "a".repeat(7));
        let (first, twin): (Sha, Sha) =
            ("a".repeat(40).parse().unwrap(), format!("{short}{}", "b".repeat(33)).parse().unwrap());
        let shown = |heads: &[(u64, &Sha)]| {
            Announcements(
                heads
                    .iter()
                    .map(|(comment, head)| Announcement { comment: *comment, at, head: (*head).clone() })
                    .collect(),
            )
        };
        assert!(shown(&[(0, &first)]).is_named(&first, true, &short, 5, at));
        assert!(shown(&[]).is_named(&first, false, &short, 5, at), "a person's own push");
        assert!(!shown(&[(9, &twin)]).is_named(&twin, true, &short, 5, at), "pushed after the approval");
        assert!(!shown(&[(0, &first), (4, &twin)]).is_named(&twin, true, &short, 5, at));
        assert!(shown(&[(0, &first), (4, &twin)]).is_named(&twin, true, twin.as_str(), 5, at));
    }
}
