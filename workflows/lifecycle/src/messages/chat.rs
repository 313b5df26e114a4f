//! These are the chat-only messages, and the chat's wording of an item's notifications.

use rig_proto::Status;

use super::{Subject, cost, post};
use crate::{
    calls::{Assignment, Post, Thread, Unheard},
    names::{ARCHITECT_NAME, Attempt, Item, REVIEWER_NAME, digest},
    reasons::{Block, Ending, Notification, WaitReason},
    settings::Service,
    text::{clip, code},
};

/// Each mark follows the service's name, as in `discord-review-msg-id`.
pub const THREAD_ID_MARK: &str = "review-msg-id";
pub const THREAD_CHANNEL_MARK: &str = "review-channel";
pub const CUT_SHORT: &str = "[cut here: it is too long for the chat]";

/// Words a notification like [`post`], but under the name of the agent that it comes from, and with a link to GitHub.
pub fn chat_post(cause: &str, notice: &Notification, subject: &Subject) -> Post {
    let (mut post, link) = (post(cause, notice, subject), format!("<{}>", subject.url));
    let developer = Some(if subject.is_planning { ARCHITECT_NAME } else { subject.platform.dev_name() });
    let head = subject.head();
    let (speaker, own_words) = match notice {
        Notification::TurnStarted { worker, resumed: false, .. } => {
            (developer, Some(format!("At work on {}.", code(worker))))
        }
        Notification::TurnStarted { worker, .. } => {
            (developer, Some(format!("Back at work on {}.", code(worker))))
        }
        Notification::Question(_) => (developer, Some("I have a question.".into())),
        Notification::Reply(_) | Notification::Remark(_) | Notification::Progress(_) => {
            (developer, Some(String::new()))
        }
        Notification::Needs(WaitReason::Block(Block::AgentBlocked(_))) => {
            (developer, Some("I cannot go on.".into()))
        }
        Notification::Needs(WaitReason::Block(Block::AgentSeesNoChange(_))) => {
            (developer, Some("I see nothing to change.".into()))
        }
        Notification::Needs(WaitReason::PlanApproval { .. }) => (Some(ARCHITECT_NAME), None),
        Notification::Opened => (developer, Some(format!("{} {link}", post.text))),
        Notification::Pushed(_) => (developer, Some(format!("Pushed {head}. {link}"))),
        Notification::Reviewed { .. } => (Some(REVIEWER_NAME), Some(format!("{} {link}", post.text))),
        _ => (None, None),
    };
    (post.speaker, post.text) = (speaker.map(String::from), own_words.unwrap_or(post.text));
    if let Some(action) = post.action.as_ref().filter(|_| !matches!(notice, Notification::Warning(_))) {
        let place = if subject.chat_listens { "Here, or on GitHub" } else { "On GitHub" };
        post.action =
            Some(format!("{}\n-# {place}: {link}", action.replace("Answer in a comment", "Answer")));
    }
    Post { needs: notice.needs_an_answer().then(|| subject.starter.to_owned()), ..post }
}

/// Tells the conductor's channel which worker an item went to, or how it ended and what it cost.
pub fn conductor_post(cause: &str, notice: &Notification, status: &Status) -> Post {
    let what = match notice {
        Notification::TurnStarted { worker, resumed: false, .. } => format!("went to {}", code(worker)),
        Notification::TurnStarted { worker, .. } => {
            format!("moved to {}, having cost {}", code(worker), cost(status))
        }
        Notification::Ended(Ending::Merged) => format!("was merged, and cost {}", cost(status)),
        Notification::Ended(Ending::NothingToDo) => "had nothing to change".into(),
        Notification::Ended(Ending::Drained(count)) => format!("is done, with its {count} sub-issues"),
        Notification::Ended(Ending::Reverted) => format!("was reverted, and cost {}", cost(status)),
        _ => format!("ended without a merge, and cost {}", cost(status)),
    };
    Post { cause: cause.to_owned(), text: format!("**{}** {what}.", status.item), ..Post::default() }
}

/// Returns a thread's name and first message. The link to the status comment makes that message unique to the attempt.
pub fn chat_thread(attempt: &Attempt, assignment: &Assignment) -> (String, Post) {
    let Assignment { title, url, status_comment, .. } = assignment;
    let text = format!("**{}** {}\n<{url}#issuecomment-{status_comment}>", attempt.item, code(title));
    let opening = Post { cause: digest(&attempt.key("thread").0), text, ..Post::default() };
    (clip(&format!("#{} {title}", attempt.item.number), 100), opening)
}

/// Adds the item to the speaker's name, because with only a webhook all items share one channel.
pub fn outside_a_thread(item: &Item, post: Post) -> Post {
    let speaker = post.speaker.as_ref().map_or_else(|| item.to_string(), |name| format!("{name} on {item}"));
    Post { speaker: Some(speaker), ..post }
}

pub fn thread_replaced(opening: &Post, gone: &Thread) -> Post {
    let text = format!("{}\nThis goes on from <{}>, which was deleted or locked.", opening.text, gone.url);
    Post { cause: digest(&text), text, ..Post::default() }
}

/// Returns one post for the old thread and one for the new.
pub fn thread_moved(opening: &Post, from: &Thread, to: &Thread) -> [Post; 2] {
    let onward = format!("This goes on in the pull request's thread, {}. Answers count in either.", to.url);
    [onward, format!("{}\nIt began in {}.", opening.text, from.url)].map(|text| Post {
        cause: digest(&text),
        text,
        ..Post::default()
    })
}

/// Links to the chat thread, and adds the hidden lines by which the team's pipeline finds it.
pub(super) fn thread_is_here(service: Service, thread: Option<&Thread>) -> String {
    let (name, key) = (service.name(), service.key());
    let text = |Thread { id, channel, url, .. }: &Thread| {
        format!(
            "This pull request has [a thread in {name}]({url}).\n\n<!-- {key}-{THREAD_ID_MARK}:{} -->\n<!-- {key}-{THREAD_CHANNEL_MARK}:{channel} -->",
            Thread::first_message(id)
        )
    };
    thread.map(text).unwrap_or_default()
}

pub fn unheard(why: &Unheard) -> String {
    match why {
        Unheard::NotMapped { name, id, service } => format!(
            "The agent does not hear {}, because rig does not know who that is on GitHub. The operator can add {} to `rig.toml`.",
            code(name),
            code(&format!("people.LOGIN.{} = \"{id}\"", service.key()))
        ),
        Unheard::NotAWriter { login } => {
            format!("The agent does not hear {}, who has no write access to this repo.", code(login))
        }
        Unheard::NoText => "rig saw no text or image in that message. If there was one, the operator \
            should run `rig doctor`."
            .into(),
    }
}
